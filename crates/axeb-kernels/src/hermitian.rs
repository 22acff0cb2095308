//! Makes a whole Hermitian matrix of the values that the caller gives.

use bytemuck::{Pod, Zeroable};

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::{Kernel, Ptr, Scalar, Sums};

/// The caller's blocks that make a block of the whole matrix.
#[repr(C, align(8))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct BlockSources {
    /// The one in the same place, or [`BlockSources::NONE`].
    pub own: u32,
    /// The one whose adjoint stands in for the entries of `own` that are 0, or the same.
    pub mirror: u32,
}

impl BlockSources {
    /// A block of zeros.
    pub const NONE: u32 = u32::MAX;
}

/// An item is a value of the whole matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MirrorValues<T> {
    /// The caller's values.
    pub given: Ptr<T>,
    /// Those of each block.
    pub sources: Ptr<BlockSources>,
    /// Receives the values.
    pub values: Ptr<T>,
    /// Which side of a diagonal block is mirrored.
    pub is_lower: bool,
    /// Whether a mirror image is conjugated.
    pub conjugates: bool,
}

impl<T: Scalar> Kernel for MirrorValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, _: &mut Sums) {
        let size = size.get();
        let (line, block) = (quotient(index, size), quotient(index, size * size));
        let (row, column) = (line - block * size, index - line * size);
        let BlockSources { own, mirror } = self.sources.get(block);
        let entry = |block: u32, row: usize, column: usize| match block {
            BlockSources::NONE => T::ZERO,
            _ => self.given.get((block as usize * size + row) * size + column),
        };
        let is_given_side =
            own == mirror && if self.is_lower { row >= column } else { row <= column };
        let value = entry(own, row, column);
        let is_kept = is_given_side || value != T::ZERO;
        let image = || entry(mirror, column, row);
        let value = match (is_kept, self.conjugates) {
            (true, _) => value,
            (false, true) => image().conj(),
            (false, false) => image(),
        };
        self.values.set(index, value);
    }
}

declare!("mirror": MirrorValues<T>);

/// Where the diagonal entry of a scalar row is, given the diagonal block of each block row.
#[inline(always)]
pub unsafe fn diagonal_place(blocks: Ptr<u32>, size: impl BlockSize, row: usize) -> usize {
    let (size, block_row) = (size.get(), quotient(row, size.get()));
    let within = row - block_row * size;
    (blocks.index(block_row) * size + within) * size + within
}

/// An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ShiftDiagonal<T> {
    /// The diagonal block of each block row.
    pub blocks: Ptr<u32>,
    /// The values.
    pub values: Ptr<T>,
    /// What to add.
    pub shift: f64,
}

impl<T: Scalar> Kernel for ShiftDiagonal<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let entry = self.values.at(diagonal_place(self.blocks, size, row));
        entry.set(0, entry.get(0) + T::from_real(self.shift));
    }
}

declare!("shift": ShiftDiagonal<T>);
