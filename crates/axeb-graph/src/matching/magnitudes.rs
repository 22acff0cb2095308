//! The logarithms of a matrix's moduli, in fixed point, so that all sums and ties are exact.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory, require};
use axeb_kernels::scaling::{FRACTION_BITS, weight_of};
use rayon::prelude::*;

/// The logarithm of 2.
pub const OCTAVE: i64 = 1 << FRACTION_BITS;
/// The logarithm of the largest entry where there is none, and the scale of such a row or column.
pub const EMPTY: i64 = i64::MIN;

/// Fewer values are not worth another thread.
const SHARE_VALUES: usize = 1 << 15;

/// That of a weight other than 0: at most 0.22 octaves below the true one.
#[inline]
fn logarithm(weight: u16) -> i64 {
    i64::from(weight) - 1 - 1023 * OCTAVE
}

/// All that a matching needs of a square matrix: its pattern, and [`weight_of`] each value.
pub struct Weights {
    pattern: Arc<Pattern>,
    block_size: usize,
    weights: Vec<u16>,
}

impl Weights {
    /// Those of a matrix on the host.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let mut weights = memory::zeros(a.values().len())?;
        let shares = weights.par_chunks_mut(SHARE_VALUES).zip(a.values().par_chunks(SHARE_VALUES));
        shares.for_each(|(weights, values)| {
            weights.iter_mut().zip(values).for_each(|(weight, &value)| *weight = weight_of(value));
        });
        Self::new(a.square_pattern()?, a.block_size(), weights)
    }

    /// From weights in the order of the values.
    pub fn new(pattern: &Arc<Pattern>, block_size: usize, weights: Vec<u16>) -> Result<Self> {
        let (len, stored) = (weights.len(), pattern.columns().len() * block_size.pow(2));
        require!(len == stored, "there are {len} weights for {stored} values");
        Ok(Self { pattern: Arc::clone(pattern), block_size, weights })
    }

    /// That of a scalar row and column: 0 if it is not stored.
    #[inline]
    fn get(&self, row: usize, column: usize) -> u16 {
        let size = self.block_size;
        let found = self.pattern.row(row / size).binary_search(&((column / size) as u32));
        found.map_or(0, |within| {
            let entry = self.pattern.entries(row / size).start + within;
            self.weights[(entry * size + row % size) * size + column % size]
        })
    }

    /// Whether its blocks are larger than 1.
    pub(super) fn has_blocks(&self) -> bool {
        self.block_size > 1
    }

    /// For scalars: the geometric means of mirror images, and the share of the nonzeros off the
    /// diagonal that have a nonzero image.
    pub(super) fn mirrored_means(&self) -> Result<(Self, f64)> {
        let (mut means, mut nonzeros, mut mutual) = (Vec::new(), 0, 0);
        memory::reserve(&mut means, self.weights.len())?;
        for row in 0..self.pattern.rows() {
            let weights = &self.weights[self.pattern.entries(row)];
            for (&column, &weight) in self.pattern.row(row).iter().zip(weights) {
                let mirror = self.get(column as usize, row);
                let (is_off, is_mutual) = (column as usize != row, weight.min(mirror) > 0);
                nonzeros += usize::from(is_off && weight > 0);
                mutual += usize::from(is_off && is_mutual);
                means.push(if is_mutual { weight.midpoint(mirror) } else { 0 });
            }
        }
        let share = if nonzeros == 0 { 1.0 } else { mutual as f64 / nonzeros as f64 };
        Ok((Self::new(&self.pattern, 1, means)?, share))
    }
}

/// The nonzero entries of a square matrix, or of a principal submatrix.
#[derive(Clone, Copy)]
pub struct Magnitudes<'a> {
    a: &'a Weights,
    /// The rows and columns that count as empty. None, if it is empty itself.
    is_left_out: &'a [bool],
}

impl<'a> Magnitudes<'a> {
    pub fn of(a: &'a Weights) -> Self {
        Self { a, is_left_out: &[] }
    }

    pub fn without(self, is_left_out: &'a [bool]) -> Self {
        Self { is_left_out, ..self }
    }

    pub fn len(&self) -> usize {
        self.a.pattern.rows() * self.a.block_size
    }

    /// The stored entries of a row, zeros included.
    #[inline]
    pub fn row_len(&self, row: u32) -> usize {
        self.a.pattern.entries(row as usize / self.a.block_size).len() * self.a.block_size
    }

    pub fn mean_row_len(&self) -> usize {
        self.a.weights.len().div_ceil(self.len().max(1))
    }

    /// The logarithm of a diagonal entry, unless that is zero.
    #[inline]
    pub fn diagonal(&self, row: u32) -> Option<i64> {
        let weight = self.a.get(row as usize, row as usize);
        (weight > 0).then(|| logarithm(weight))
    }

    /// Its modulus, at most an eighth too small.
    #[inline]
    pub fn diagonal_modulus(&self, row: u32) -> f64 {
        let weight = self.a.get(row as usize, row as usize);
        f64::from_bits(u64::from(weight.saturating_sub(1)) << (52 - FRACTION_BITS))
    }

    /// Visits the column and the logarithm of each nonzero entry of a row.
    #[inline(always)]
    pub fn for_each(&self, row: u32, mut visit: impl FnMut(usize, i64)) {
        let is_kept = |node: usize| self.is_left_out.get(node) != Some(&true);
        let (row, size) = (row as usize, self.a.block_size);
        let Weights { pattern, weights, .. } = self.a;
        if size == 1 && self.is_left_out.is_empty() {
            for (&column, &weight) in pattern.row(row).iter().zip(&weights[pattern.entries(row)]) {
                if weight > 0 {
                    visit(column as usize, logarithm(weight));
                }
            }
        } else if is_kept(row) {
            for (entry, &block) in pattern.entries(row / size).zip(pattern.row(row / size)) {
                let line = &weights[(entry * size + row % size) * size..][..size];
                for (column, &weight) in (block as usize * size..).zip(line) {
                    if weight > 0 && is_kept(column) {
                        visit(column, logarithm(weight));
                    }
                }
            }
        }
    }

    /// The scale that brings the largest entry of a row to 1, given the scale of each column.
    #[inline(always)]
    pub fn row_scale(&self, row: u32, column_scale: impl Fn(usize) -> i64) -> i64 {
        let mut largest = EMPTY;
        self.for_each(row, |column, size| {
            let scale = column_scale(column);
            largest = largest.max(if scale == EMPTY { EMPTY } else { size + scale });
        });
        // `EMPTY` is its own negative.
        largest.wrapping_neg()
    }
}
