//! Moves values out of the sliced layout.

use super::Sliced;
use super::crew::{Crew, RowKernel, row_loops};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::{Kernel, Ptr, Scalar, Sums};

/// The reverse of [`super::LoadValues`]. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct UnloadValues<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// Receives its values in the caller's order.
    pub target: Ptr<T>,
}

impl<T: Scalar> RowKernel for UnloadValues<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, _: &mut Sums) {
        let (b, position) = (size.get(), quotient(scalar_row, size.get()));
        let (row, line) = (self.matrix.layout.row(position), scalar_row - position * b);
        row.share_blocks(
            crew,
            #[inline(always)]
            |part, entry, source| {
                let block = part.block(size, self.matrix.values, entry, row.within);
                for column in 0..b {
                    self.target
                        .set((source * b + line) * b + column, block.column(column).get(line));
                }
            },
        );
    }
}

impl<T: Scalar> Kernel for UnloadValues<T> {
    row_loops!(matrix.layout);
}

declare!("unload_values": UnloadValues<T>);
