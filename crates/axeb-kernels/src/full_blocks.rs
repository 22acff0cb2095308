//! Regroups a CSR matrix whose entries come in whole square blocks, as those of finite elements do.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::{Kernel, Ptr, Scalar, Sums};

/// An item is a block row of a pattern that has passed its check.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindBlocks {
    /// Those of the scalar rows.
    pub row_starts: Ptr<u32>,
    /// That of each entry.
    pub columns: Ptr<u32>,
    /// Receives those of the block rows, but for the first, which is 0.
    pub block_starts: Ptr<u32>,
    /// Receives that of each block.
    pub block_columns: Ptr<u32>,
    /// Receives 0 if all blocks are whole. If not, the two arrays hold anything.
    pub result: Ptr<Sums>,
}

impl Kernel for FindBlocks {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, block_row: usize, sums: &mut Sums) {
        let (b, starts) = (size.get(), self.row_starts.at(block_row * size.get()));
        let first = starts.index(0);
        let (first_block, blocks) = (quotient(first, b * b), quotient(starts.index(1) - first, b));
        let mut is_whole = true;
        for line in 1..b + 1 {
            is_whole &= starts.index(line) == first + line * blocks * b;
        }
        let mut block = 0;
        while is_whole && block < blocks {
            let columns = self.columns.at(first + block * b);
            let column = quotient(columns.index(0), b);
            // Columns ascend, so the two ends of each line tell.
            for line in 0..b {
                let own = columns.at(line * blocks * b);
                is_whole &= (own.index(0) == column * b) & (own.index(b - 1) == column * b + b - 1);
            }
            self.block_columns.set(first_block + block, column as u32);
            block += 1;
        }
        self.block_starts.set(block_row + 1, (first_block + blocks) as u32);
        sums.raise(0, f64::from(u8::from(!is_whole)));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("find_blocks": FindBlocks);

/// An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RegroupValues<T> {
    /// Those that [`FindBlocks`] gave.
    pub block_starts: Ptr<u32>,
    /// Row by row.
    pub scalars: Ptr<T>,
    /// Receives them block by block.
    pub blocks: Ptr<T>,
}

impl<T: Scalar> Kernel for RegroupValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let (b, block_row) = (size.get(), quotient(row, size.get()));
        let (line, first) = (row - block_row * b, self.block_starts.index(block_row));
        let count = self.block_starts.index(block_row + 1) - first;
        let (from, to) = (
            self.scalars.at((first * b + line * count) * b),
            self.blocks.at((first * b + line) * b),
        );
        for block in 0..count {
            for column in 0..b {
                to.set(block * b * b + column, from.get(block * b + column));
            }
        }
    }
}

declare!("regroup_values": RegroupValues<T>);
