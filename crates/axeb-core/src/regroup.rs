//! The same matrix in blocks of another size. Each stretch of block rows is made on its own.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::pattern::{block_shape, check_block_count};
use crate::{Pattern, Result, Scalar, SparseMatrix, memory};

const STRETCH_ROWS: usize = 1 << 10;

/// Replaces `blocks` with the distinct values of `block_of(column)` in some scalar rows, ascending.
pub(crate) fn find_blocks<T: Scalar>(
    a: &SparseMatrix<T>,
    rows: impl Iterator<Item = usize>,
    block_of: impl Fn(u32) -> u32,
    blocks: &mut Vec<u32>,
) -> Result<()> {
    blocks.clear();
    for row in rows {
        memory::reserve(blocks, a.row_len(row))?;
        a.row(row).for_each(|(column, _)| {
            let block = block_of(column as u32);
            if blocks.last() != Some(&block) {
                blocks.push(block);
            }
        });
    }
    blocks.sort_unstable();
    blocks.dedup();
    Ok(())
}

pub(crate) fn regroup<T: Scalar>(a: &SparseMatrix<T>, size: usize) -> Result<SparseMatrix<T>> {
    if size == a.block_size {
        return a.with_values(memory::collect(a.values.iter().copied())?);
    }
    let pattern = regrouped_pattern(a, size)?;
    let mut values: Vec<T> = memory::zeros(pattern.columns.len().saturating_mul(size.pow(2)))?;

    let mut rest = &mut values[..];
    let stretches = (0..pattern.rows()).step_by(STRETCH_ROWS).map(|first| {
        let block_rows = first..pattern.rows().min(first + STRETCH_ROWS);
        let blocks = pattern.row_starts[block_rows.end] - pattern.row_starts[first];
        let (own, later) = std::mem::take(&mut rest).split_at_mut(blocks as usize * size.pow(2));
        rest = later;
        (block_rows, own)
    });
    let stretches = memory::collect(stretches)?.into_par_iter();
    stretches.for_each(|(block_rows, values)| copy_values(a, &pattern, size, block_rows, values));
    Ok(SparseMatrix { pattern: Arc::new(pattern), block_size: size, values })
}

fn regrouped_pattern<T: Scalar>(a: &SparseMatrix<T>, size: usize) -> Result<Pattern> {
    let (block_rows, column_count) = block_shape((a.rows(), a.columns()), size)?;
    // At first, the length of each row stands in place of its end.
    let mut row_starts: Vec<u32> = memory::zeros(block_rows + 1)?;
    let stretches = row_starts[1..].par_chunks_mut(STRETCH_ROWS).enumerate();
    let stretches = stretches.map(|(stretch, lengths)| {
        let (mut columns, mut blocks) = (Vec::new(), Vec::new());
        for (block_row, length) in (stretch * STRETCH_ROWS..).zip(lengths) {
            let rows = block_row * size..(block_row + 1) * size;
            find_blocks(a, rows, |column| column / size as u32, &mut blocks)?;
            memory::reserve(&mut columns, blocks.len())?;
            columns.extend_from_slice(&blocks);
            *length = blocks.len() as u32;
        }
        Ok(columns)
    });
    let stretches: Vec<Vec<u32>> = stretches.collect::<Result<_>>()?;

    let block_count = stretches.iter().map(Vec::len).sum();
    check_block_count(block_count)?;
    let mut columns = Vec::new();
    memory::reserve(&mut columns, block_count)?;
    stretches.into_iter().for_each(|stretch| columns.extend(stretch));
    for row in 0..block_rows {
        row_starts[row + 1] += row_starts[row];
    }
    Ok(Pattern { column_count, row_starts, columns })
}

/// Fills `values`, which are those of `block_rows` alone, by merging each row into its blocks.
fn copy_values<T: Scalar>(
    a: &SparseMatrix<T>,
    pattern: &Pattern,
    size: usize,
    block_rows: Range<usize>,
    values: &mut [T],
) {
    let first_entry = pattern.row_starts[block_rows.start] as usize;
    for block_row in block_rows {
        for line in 0..size {
            let mut entry = pattern.entries(block_row).start;
            a.row(block_row * size + line).for_each(|(column, value)| {
                while (pattern.columns[entry] as usize + 1) * size <= column {
                    entry += 1;
                }
                let within = column - pattern.columns[entry] as usize * size;
                values[((entry - first_entry) * size + line) * size + within] = value;
            });
        }
    }
}
