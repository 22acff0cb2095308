//! Finds the block size that a pattern has.
//!
//! How full the blocks would be does not tell: a reservoir Jacobian without its zeros fills 39% of
//! its 3 x 3 blocks, and a scalar stencil fills 50% of any 2 x 2 ones. But true blocks have edges.
//! A grid of blocks that is shifted along the diagonal cuts each of them in four, whereas a
//! stencil, a band or a mesh needs as many blocks in one position as in another.

use std::ops::RangeInclusive;

use crate::random::Random;
use crate::regroup::find_blocks;
use crate::{Result, Scalar, SparseMatrix};

/// The sizes whose blocks the kernels keep in registers.
const SIZES: RangeInclusive<usize> = 2..=8;
/// With emptier blocks, a solve would mostly move zeros.
const LEAST_FILL: f64 = 1.0 / 3.0;
/// How many times more blocks every shifted grid must need. Public matrices without blocks reach
/// 1.13, and those with blocks start at 1.41.
const LEAST_CONTRAST: f64 = 1.25;
/// The sample has as many block rows as hold about this many entries, within `SAMPLE_ROWS`.
const SAMPLE_ENTRIES: usize = 1 << 13;
const SAMPLE_ROWS: RangeInclusive<usize> = 32..=512;
/// Longer rows, such as those of wells and constraints, would outweigh the rest of a sample.
const LONGEST_ROW: usize = 1 << 11;

impl<T: Scalar> SparseMatrix<T> {
    /// The block size for [`SparseMatrix::with_block_size`]: the one up to 8 that the pattern shows
    /// most clearly, even if the zeros in its blocks are not stored. It is 1 where there are no
    /// blocks, or where they would be under a third full. A matrix in blocks keeps its size.
    ///
    /// It reads a fixed sample of the pattern, so its cost does not grow with the number of rows.
    pub fn detect_block_size(&self) -> Result<usize> {
        let is_dense = self.rows().checked_mul(self.columns()) == Some(self.values.len());
        if self.block_size > 1 || self.values.is_empty() || is_dense {
            return Ok(self.block_size);
        }
        let divides =
            |&size: &usize| self.rows().is_multiple_of(size) && self.columns().is_multiple_of(size);
        let (mut best_size, mut best_contrast) = (1, 1.0);
        for size in SIZES.rev().filter(divides) {
            let sample = Sample::new(self, size);
            if sample.has_grid_lines() {
                return Ok(1);
            }
            if let Some(contrast) = sample.contrast_above(best_contrast)? {
                (best_size, best_contrast) = (size, contrast);
            }
        }
        Ok(best_size)
    }
}

/// Some block rows of a scalar matrix, for one block size.
struct Sample<'a, T> {
    a: &'a SparseMatrix<T>,
    size: usize,
    block_rows: Vec<usize>,
    /// How many block rows of the matrix each stands for.
    weight: f64,
}

impl<'a, T: Scalar> Sample<'a, T> {
    /// One block row at random from each of equal parts: a fixed stride could follow a grid's edge.
    fn new(a: &'a SparseMatrix<T>, size: usize) -> Self {
        let all = a.rows() / size;
        let affordable = SAMPLE_ENTRIES / a.values.len().div_ceil(all);
        let parts = affordable.clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end()).min(all);
        let mut random = Random::new(0);
        let drawn = (0..parts).map(|part| {
            let (start, end) = (part * all / parts, (part + 1) * all / parts);
            start + random.below(end - start)
        });
        // A shifted block row reaches into the next.
        let is_short = |&block_row: &usize| {
            let mut rows = block_row * size..(block_row + 2) * size;
            rows.all(|row| a.row_len(row % a.rows()) <= LONGEST_ROW)
        };
        Self {
            a,
            size,
            block_rows: drawn.filter(is_short).collect(),
            weight: all as f64 / parts as f64,
        }
    }

    /// Whether the blocks are the lines of a narrow grid. Those have edges too, but within them
    /// each row is coupled to the next and to no other. Below size 4 that is common in true blocks.
    fn has_grid_lines(&self) -> bool {
        let mut is_linked = [false; *SIZES.end()];
        for row in self.aligned_rows() {
            for (column, _) in self.a.row(row) {
                let (i, j) = (row % self.size, column % self.size);
                match i.abs_diff(j) {
                    0 => {}
                    1 => is_linked[i.min(j)] = true,
                    _ => return false,
                }
            }
        }
        self.size >= 4 && !is_linked[..self.size - 1].contains(&false)
    }

    /// How many times more blocks the best shifted grid needs, if the blocks are worth having and
    /// that is above `to_beat`.
    fn contrast_above(&self, to_beat: f64) -> Result<Option<f64>> {
        let entries: usize = self.aligned_rows().map(|row| self.a.row_len(row)).sum();
        // The sample says nothing of a matrix whose entries lie mostly in long rows.
        if 2.0 * self.weight * (entries as f64) < self.a.values.len() as f64 {
            return Ok(None);
        }
        let aligned = self.count_blocks(0)?;
        let places = aligned * self.size.pow(2);
        if (entries as f64) < LEAST_FILL * places as f64 {
            return Ok(None);
        }
        // Full blocks cost nothing, so any edge will do. Otherwise allow for the block row that
        // wraps around, which holds the blocks of both ends.
        let wrapping = 2.0 * self.size as f64 / self.a.rows() as f64;
        let least =
            if entries == places { to_beat } else { to_beat.max(LEAST_CONTRAST + wrapping) };
        let mut contrast = f64::INFINITY;
        for shift in 1..self.size {
            contrast = contrast.min(self.count_blocks(shift)? as f64 / aligned as f64);
            if contrast <= least {
                return Ok(None);
            }
        }
        Ok(Some(contrast))
    }

    fn aligned_rows(&self) -> impl Iterator<Item = usize> {
        self.block_rows.iter().flat_map(|&block_row| self.rows(block_row, 0))
    }

    fn rows(&self, block_row: usize, shift: usize) -> impl Iterator<Item = usize> {
        let first = block_row * self.size + shift;
        (first..first + self.size).map(|row| row % self.a.rows())
    }

    /// The blocks that hold an entry, in a grid that starts at (`shift`, `shift`) and wraps around.
    fn count_blocks(&self, shift: usize) -> Result<usize> {
        let (size, shift_by) = (self.size as u32, shift as u32);
        let last = (self.a.columns() / self.size - 1) as u32;
        let block_of = |column: u32| column.checked_sub(shift_by).map_or(last, |from| from / size);
        let (mut count, mut blocks) = (0, Vec::new());
        for &block_row in &self.block_rows {
            find_blocks(self.a, self.rows(block_row, shift), block_of, &mut blocks)?;
            count += blocks.len();
        }
        Ok(count)
    }
}
