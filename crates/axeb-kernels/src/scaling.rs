//! Scales a matrix by powers of two, so that the largest entry of each row is near 1.

use crate::block::BlockSize;
use crate::frontal::size_of_entry;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::{normalizer, plain_max, sqrt};
use crate::{Kernel, Ptr, Scalar, Sums};

/// A matrix in the caller's layout.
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
    unsafe fn for_each(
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
}

/// Finds the scales of the rows from those of the columns. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleRows<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// The scales of the columns.
    pub column_scales: Ptr<f64>,
    /// Receives those of the rows.
    pub row_scales: Ptr<f64>,
    /// Whether they go only half of the way, as they will serve the columns too.
    pub is_symmetric: bool,
}

impl<T: Scalar> Kernel for ScaleRows<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let mut largest = 0.0;
        self.matrix.for_each(
            size,
            row,
            #[inline(always)]
            |place, column| {
                let entry = size_of_entry(self.matrix.values.get(place));
                largest = plain_max(entry * self.column_scales.get(column), largest);
            },
        );
        let own = self.column_scales.get(row);
        let scale = match (largest > 0.0, self.is_symmetric) {
            (false, _) => own,
            (true, false) => normalizer(largest),
            (true, true) => normalizer(sqrt(largest) / sqrt(own)),
        };
        self.row_scales.set(row, scale);
    }
}

declare!("scale_rows": ScaleRows<T>);

/// An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleValues<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// The scales of its rows.
    pub row_scales: Ptr<f64>,
    /// Those of its columns.
    pub column_scales: Ptr<f64>,
    /// Receives the values.
    pub scaled: Ptr<T>,
}

impl<T: Scalar> Kernel for ScaleValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let scale = self.row_scales.get(row);
        self.matrix.for_each(
            size,
            row,
            #[inline(always)]
            |place, column| {
                let value = self.matrix.values.get(place).cast::<T::Wide>();
                self.scaled
                    .set(place, value.scaled(self.column_scales.get(column)).scaled(scale).cast());
            },
        );
    }
}

declare!("scale_values": ScaleValues<T>);
