//! Builds a sparse matrix in parallel, straight into its final arrays.

use axeb_core::{MAX_BLOCKS, MAX_ROWS, Result, Scalar, SparseMatrix, memory, require};
use rayon::prelude::*;

use crate::parallel::tabulate;

const ROWS_PER_TASK: usize = 1024;

/// Refuses a problem that is too large, before any work. The counts may have saturated.
pub fn check_size(rows: usize, blocks: usize) -> Result<()> {
    require!(rows <= MAX_ROWS, "the problem is past the limit of {MAX_ROWS} rows");
    require!(
        blocks <= MAX_BLOCKS,
        "the problem is past the limit of {MAX_BLOCKS} stored entries or blocks"
    );
    Ok(())
}

/// The part of the arrays that a task has yet to fill.
pub struct Output<'a, T> {
    columns: &'a mut [u32],
    values: &'a mut [T],
    block_len: usize,
}

impl<'a, T: Scalar> Output<'a, T> {
    /// Splits off the next `blocks` blocks.
    fn take(&mut self, blocks: usize) -> Self {
        let (columns, other_columns) = std::mem::take(&mut self.columns).split_at_mut(blocks);
        let (values, other_values) =
            std::mem::take(&mut self.values).split_at_mut(blocks * self.block_len);
        (self.columns, self.values) = (other_columns, other_values);
        Self { columns, values, block_len: self.block_len }
    }

    /// Appends a row-major block of zeros, for the caller to fill.
    pub fn block(&mut self, column: usize) -> &'a mut [T] {
        let block = self.take(1);
        block.columns[0] = column as u32;
        // A fresh page that is read before it is written faults twice.
        block.values.fill(T::ZERO);
        block.values
    }

    /// Appends an entry, at block size 1.
    pub fn entry(&mut self, column: usize, value: T) {
        self.block(column)[0] = value;
    }
}

/// A square matrix whose size has passed [`check_size`]. `write_row` appends the `row_len(row)`
/// blocks of a block row, in column order.
pub fn build<T: Scalar>(
    block_rows: usize,
    block_size: usize,
    row_len: impl Fn(usize) -> usize + Sync,
    write_row: impl Fn(usize, &mut Output<T>) + Sync,
) -> Result<SparseMatrix<T>> {
    let row_starts = row_starts(block_rows, row_len)?;
    let blocks = row_starts[block_rows] as usize;
    let block_len = block_size.saturating_mul(block_size);
    let mut values = memory::zeros(blocks.saturating_mul(block_len))?;
    let mut columns = memory::zeros(blocks)?;

    let mut rest = Output { columns: &mut columns, values: &mut values, block_len };
    let tasks = memory::collect((0..block_rows).step_by(ROWS_PER_TASK).map(|first| {
        let end = block_rows.min(first + ROWS_PER_TASK);
        (first..end, rest.take((row_starts[end] - row_starts[first]) as usize))
    }))?;
    tasks.into_par_iter().for_each(|(rows, mut output)| {
        rows.for_each(|row| write_row(row, &mut output));
        debug_assert!(output.columns.is_empty(), "the rows are shorter than announced");
    });

    let rows = block_rows * block_size;
    SparseMatrix::from_bsr((rows, rows), block_size, row_starts, columns, values)
}

fn row_starts(rows: usize, row_len: impl Fn(usize) -> usize + Sync) -> Result<Vec<u32>> {
    let mut starts = tabulate(rows + 1, |end| if end == 0 { 0 } else { row_len(end - 1) as u32 })?;
    for row in 0..rows {
        starts[row + 1] = starts[row + 1].saturating_add(starts[row]);
    }
    check_size(rows, starts[rows] as usize)?;
    Ok(starts)
}
