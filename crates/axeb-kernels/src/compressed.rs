//! A CSR or BSR matrix in the caller's layout, read by scalar rows.

use crate::block::BlockSize;
use crate::ptr::quotient;
use crate::sliced::seek;
use crate::{Ptr, Scalar};

/// Sorted compressed rows of blocks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Compressed<T> {
    /// Each block row's first block, and the end of the last.
    pub row_starts: Ptr<u32>,
    /// The column of each block.
    pub columns: Ptr<u32>,
    /// The blocks, each row by row.
    pub values: Ptr<T>,
}

impl<T: Scalar> Compressed<T> {
    /// Gives the place and the column of each entry of a scalar row.
    #[inline(always)]
    pub(crate) unsafe fn for_each(
        self,
        size: impl BlockSize,
        row: usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        let (size, block_row) = (size.get(), quotient(row, size.get()));
        for block in self.row_starts.index(block_row)..self.row_starts.index(block_row + 1) {
            let first = (block * size + row - block_row * size) * size;
            for within in 0..size {
                visit(first + within, self.columns.index(block) * size + within);
            }
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn entry_or_zero(&self, size: usize, row: usize, column: usize) -> T {
        let (block_row, wanted) = (quotient(row, size), quotient(column, size));
        let mut blocks = self.row_starts.index(block_row)..self.row_starts.index(block_row + 1);
        let Some(block) = seek(self.columns, &mut blocks, wanted as u32) else { return T::ZERO };
        self.values.get((block * size + row - block_row * size) * size + column - wanted * size)
    }
}
