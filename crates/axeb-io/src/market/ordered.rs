//! The short way for entries that are listed as CSR or BSR stores them, which is how Dune, SciPy
//! and axeb write. They need no sorting or summing, and all threads can copy them.

use axeb_core::{MAX_BLOCKS, Scalar, SparseMatrix, Triplet, memory};
use rayon::prelude::*;

use super::header::Header;
use crate::error::Result;
use crate::parallel::tabulate;

/// Whether the entries are whole row-major blocks, in ascending order and with none repeated.
pub fn is_in_storage_order<T: Scalar>(entries: &[Triplet<T>], block_size: usize) -> bool {
    let block_len = block_size.saturating_mul(block_size);
    if !entries.len().is_multiple_of(block_len) || entries.len() / block_len > MAX_BLOCKS {
        return false;
    }
    let place = |entry: &Triplet<T>| (entry.row as usize, entry.column as usize);
    entries.par_chunks_exact(block_len).enumerate().all(|(index, block)| {
        let (top, left) = place(&block[0]);
        let is_aligned = top.is_multiple_of(block_size) && left.is_multiple_of(block_size);
        let ascends = index == 0 || place(&entries[(index - 1) * block_len]) < (top, left);
        let is_whole = (top..).zip(block.chunks(block_size)).all(|(row, line)| {
            (left..).zip(line).all(|(column, entry)| place(entry) == (row, column))
        });
        is_aligned && ascends && is_whole
    })
}

/// The matrix of entries that pass [`is_in_storage_order`].
pub fn from_storage_order<T: Scalar>(
    header: &Header,
    entries: &[Triplet<T>],
) -> Result<SparseMatrix<T>> {
    let size = header.block_size;
    let block_len = size.saturating_mul(size);
    let column = |block: usize| entries[block * block_len].column / size as u32;

    let row_starts = row_starts(entries.iter().step_by(block_len), header.shape.0 / size, size)?;
    let columns = tabulate(entries.len() / block_len, column)?;
    let values = tabulate(entries.len(), |index| entries[index].value)?;
    Ok(SparseMatrix::from_bsr(header.shape, size, row_starts, columns, values)?)
}

/// Takes the first entry of each block.
fn row_starts<'a, T: Scalar>(
    corners: impl Iterator<Item = &'a Triplet<T>>,
    block_rows: usize,
    block_size: usize,
) -> Result<Vec<u32>> {
    let mut starts = Vec::new();
    memory::reserve(&mut starts, block_rows + 1)?;
    let mut blocks = 0;
    for corner in corners {
        while starts.len() * block_size <= corner.row as usize {
            starts.push(blocks);
        }
        blocks += 1;
    }
    starts.resize(block_rows + 1, blocks);
    Ok(starts)
}
