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
const SAMPLE_ENTRIES: usize = 1 << 15;
const SAMPLE_ROWS: RangeInclusive<usize> = 32..=512;
/// Longer rows, such as those of wells and constraints, would outweigh the rest of a sample.
const LONGEST_ROW: usize = 1 << 11;

impl<T: Scalar> SparseMatrix<T> {
    /// The block size for [`SparseMatrix::with_block_size`]: the largest, up to 8, that the pattern
    /// has, even if the zeros in its blocks are not stored. It is 1 where there are no blocks, or
    /// where they would be under a third full. A matrix that is stored in blocks keeps its size.
    ///
    /// It reads a fixed sample of the pattern, so its cost does not grow with the number of rows.
    pub fn detect_block_size(&self) -> Result<usize> {
        if self.block_size > 1 || self.values.is_empty() {
            return Ok(self.block_size);
        }
        for size in SIZES.rev() {
            let divides = self.rows().is_multiple_of(size) && self.columns().is_multiple_of(size);
            if divides && Sample::new(self, size).has_blocks()? {
                return Ok(size);
            }
        }
        Ok(1)
    }
}

/// Some block rows of a scalar matrix, for one block size.
struct Sample<'a, T> {
    a: &'a SparseMatrix<T>,
    size: usize,
    block_rows: Vec<usize>,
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
        Self { a, size, block_rows: drawn.filter(is_short).collect() }
    }

    fn has_blocks(&self) -> Result<bool> {
        let rows = self.block_rows.iter().flat_map(|&block_row| self.rows(block_row, 0));
        let entries: usize = rows.map(|row| self.a.row_len(row)).sum();
        let aligned = self.count_blocks(0)?;
        let places = aligned * self.size.pow(2);
        if (entries as f64) < LEAST_FILL * places as f64 {
            return Ok(false);
        }
        // Full blocks cost nothing, so any edge will do. Otherwise allow for the block row that
        // wraps around, which holds the blocks of both ends.
        let wrapping = 2.0 * self.size as f64 / self.a.rows() as f64;
        let contrast = if entries == places { 1.0 } else { LEAST_CONTRAST + wrapping };
        for shift in 1..self.size {
            if self.count_blocks(shift)? as f64 <= contrast * aligned as f64 {
                return Ok(false);
            }
        }
        Ok(true)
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
