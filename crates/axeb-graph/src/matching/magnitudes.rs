//! The logarithms of a matrix's moduli, in fixed point.
//!
//! They are read from the bits of each value, so nothing is stored, and all sums and ties are exact.

use axeb_core::{Result, Scalar, SparseMatrix};

const FRACTION_BITS: u32 = 3;
/// The logarithm of 2.
pub const OCTAVE: i64 = 1 << FRACTION_BITS;
/// The logarithm of the largest entry where there is none, and the scale of such a row or column.
pub const EMPTY: i64 = i64::MIN;

/// The exponent and the first bits of the fraction: at most 0.22 octaves below the logarithm.
#[inline]
pub fn logarithm(modulus: f64) -> i64 {
    (modulus.to_bits() >> (52 - FRACTION_BITS)) as i64 - 1023 * OCTAVE
}

/// The nonzero entries of a square matrix, or of a principal submatrix.
#[derive(Clone, Copy)]
pub struct Magnitudes<'a, T> {
    a: &'a SparseMatrix<T>,
    /// The rows and columns that count as empty. None, if it is empty itself.
    is_left_out: &'a [bool],
}

impl<'a, T: Scalar> Magnitudes<'a, T> {
    pub fn of(a: &'a SparseMatrix<T>) -> Result<Self> {
        a.square_pattern()?;
        Ok(Self { a, is_left_out: &[] })
    }

    pub fn without(self, is_left_out: &'a [bool]) -> Self {
        Self { is_left_out, ..self }
    }

    pub fn len(&self) -> usize {
        self.a.rows()
    }

    /// The stored entries of a row, zeros included.
    #[inline]
    pub fn row_len(&self, row: u32) -> usize {
        self.a.row_len(row as usize)
    }

    pub fn mean_row_len(&self) -> usize {
        self.a.values().len().div_ceil(self.len().max(1))
    }

    /// The modulus of a diagonal entry.
    #[inline]
    pub fn diagonal(&self, row: u32) -> f64 {
        self.a.get(row as usize, row as usize).map_or(0.0, T::abs)
    }

    /// Visits the column and the logarithm of each nonzero entry of a row.
    #[inline(always)]
    pub fn for_each(&self, row: u32, mut visit: impl FnMut(usize, i64)) {
        let is_kept = |node: usize| self.is_left_out.get(node) != Some(&true);
        if self.a.block_size() == 1 && self.is_left_out.is_empty() {
            let entries = self.a.pattern().entries(row as usize);
            let columns = &self.a.pattern().columns()[entries.clone()];
            for (&column, &value) in columns.iter().zip(&self.a.values()[entries]) {
                if value != T::ZERO {
                    visit(column as usize, logarithm(value.abs()));
                }
            }
        } else if is_kept(row as usize) {
            (self.a.row(row as usize))
                .filter(|&(column, value)| value != T::ZERO && is_kept(column))
                .for_each(|(column, value)| visit(column, logarithm(value.abs())));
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
