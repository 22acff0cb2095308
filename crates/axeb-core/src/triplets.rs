//! Assembly of a sparse matrix from scalar entries in any order.

use std::sync::Arc;

use crate::pattern::{block_shape, check_block_count};
use crate::{Pattern, Result, Scalar, SparseMatrix, memory, require};

/// One scalar entry, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triplet<T> {
    /// Its row.
    pub row: u32,
    /// Its column.
    pub column: u32,
    /// Its value.
    pub value: T,
}

impl<T> Triplet<T> {
    /// The entry `A[row, column] = value`.
    pub fn new(row: u32, column: u32, value: T) -> Self {
        Self { row, column, value }
    }
}

pub(crate) fn assemble<T: Scalar>(
    shape: (usize, usize),
    block_size: usize,
    triplets: impl Iterator<Item = Triplet<T>> + Clone,
) -> Result<SparseMatrix<T>> {
    let pattern = block_pattern(shape, block_size, triplets.clone())?;
    let len = pattern.columns.len().saturating_mul(block_size.pow(2));
    let mut values: Vec<T> = memory::zeros(len)?;
    let size = block_size as u32;
    for Triplet { row, column, value } in triplets {
        let block_row = (row / size) as usize;
        let within_row = pattern.row(block_row).partition_point(|&other| other < column / size);
        let entry = pattern.entries(block_row).start + within_row;
        let line = entry * block_size + (row % size) as usize;
        let sum = &mut values[line * block_size + (column % size) as usize];
        // Adding to the initial zero would lose the sign of a stored -0.
        *sum = if *sum == T::ZERO { value } else { *sum + value };
    }
    SparseMatrix::on_pattern(Arc::new(pattern), block_size, values)
}

/// The blocks that hold at least one entry: a counting sort by row, then a sort of each row.
fn block_pattern<T>(
    shape: (usize, usize),
    block_size: usize,
    triplets: impl Iterator<Item = Triplet<T>> + Clone,
) -> Result<Pattern> {
    let (block_rows, column_count) = block_shape(shape, block_size)?;
    let size = block_size as u32;

    let mut cursors: Vec<usize> = memory::zeros(block_rows + 1)?;
    for Triplet { row, column, .. } in triplets.clone() {
        require!(
            (row as usize) < shape.0 && (column as usize) < shape.1,
            "the entry in row {row}, column {column} lies outside a {} x {} matrix counted from 0",
            shape.0,
            shape.1
        );
        cursors[(row / size) as usize + 1] += 1;
    }
    for row in 0..block_rows {
        cursors[row + 1] += cursors[row];
    }
    let mut columns: Vec<u32> = memory::zeros(cursors[block_rows])?;
    for Triplet { row, column, .. } in triplets {
        let cursor = &mut cursors[(row / size) as usize];
        columns[*cursor] = column / size;
        *cursor += 1;
    }

    // Each cursor now stands at the end of its row.
    let mut row_starts: Vec<u32> = memory::zeros(block_rows + 1)?;
    let (mut start, mut kept) = (0, 0);
    for (row, &end) in cursors[..block_rows].iter().enumerate() {
        columns[start..end].sort_unstable();
        let first_kept = kept;
        for entry in start..end {
            if kept == first_kept || columns[entry] != columns[kept - 1] {
                columns[kept] = columns[entry];
                kept += 1;
            }
        }
        check_block_count(kept)?;
        row_starts[row + 1] = kept as u32;
        start = end;
    }
    columns.truncate(kept);
    columns.shrink_to_fit();
    Ok(Pattern { column_count, row_starts, columns })
}
