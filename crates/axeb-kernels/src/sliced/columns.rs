//! The true residuals of many columns, in one launch and in the caller's order.

use super::TrueResidual;
use super::crew::{Crew, RowKernel};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::sums::reduce_block;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// An item is a part of the rows of one column, and on a GPU a thread block. The items of a part are
/// neighbours, so they share its entries in the cache.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MeasureColumns<T> {
    /// Its `b` and `x` are the first columns. Its `result` receives two sums for each item: those
    /// of `x = 0`, and those of its `x`. It has no `r`.
    pub residual: TrueResidual<T>,
    /// The scalar rows.
    pub rows: usize,
    /// The number of columns, which follow one another.
    pub count: usize,
    /// The parts of each.
    pub parts: usize,
}

struct Column<T>(TrueResidual<T>);

impl<T: Scalar> RowKernel for Column<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums) {
        self.0.measure_row::<true>(size, scalar_row, crew, sums);
    }
}

impl<T: Scalar> MeasureColumns<T> {
    /// Stores the sums that `measure` gives for an item's part, without its `x` and with it.
    #[inline(always)]
    unsafe fn both(&self, item: usize, stores: bool, measure: impl Fn(Column<T>, usize) -> Sums) {
        let (part, residual) = (quotient(item, self.count), self.residual);
        let first = (item - part * self.count) * self.rows;
        for side in 0..2 {
            let x = if side == 0 { Ptr::NULL } else { residual.x.at(first) };
            let sums =
                measure(Column(TrueResidual { b: residual.b.at(first), x, ..residual }), part);
            if stores {
                residual.result.set(2 * item + side, sums);
            }
        }
    }
}

impl<T: Scalar> Kernel for MeasureColumns<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, item: usize, _: &mut Sums) {
        self.both(
            item,
            true,
            #[inline(always)]
            |column, part| {
                let mut sums = Sums::ZERO;
                for row in self.rows * part / self.parts..self.rows * (part + 1) / self.parts {
                    column.row(size, row, Crew::ALONE, &mut sums);
                }
                sums
            },
        );
    }

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, _: usize, _: &mut Sums) {
        self.both(
            simt::block(),
            simt::thread() == 0,
            #[inline(always)]
            |column, part| {
                let mut sums = Sums::ZERO;
                column.share_rows(&column.0.layout, size, self.rows, [part, self.parts], &mut sums);
                // The reduction before may still be reading shared memory.
                simt::sync_block();
                reduce_block::<TrueResidual<T>>(sums)
            },
        );
    }
}

declare!("measure_columns": MeasureColumns<T>, sized);
