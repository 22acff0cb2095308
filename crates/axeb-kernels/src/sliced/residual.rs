//! The true residual, which decides whether a solve succeeded.

use super::Layout;
use super::crew::{Crew, RowKernel, row_loops};
use crate::block::BlockSize;
use crate::compensated::RowResidual;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::{Kernel, Ptr, Scalar, Sums};

/// `r = scale (b - A x)`, in twice the precision of `f64`. An item is a scalar row.
///
/// It shares no loop with [`super::Multiply`], so a fault there cannot pass for a solution.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TrueResidual<T> {
    /// The layout.
    pub layout: Layout,
    /// A block for each slot.
    pub values: Ptr<T>,
    /// The row weights `W`.
    pub weights: Ptr<f64>,
    /// The right-hand side.
    pub b: Ptr<T>,
    /// Optional: the solution, or else 0.
    pub x: Ptr<T>,
    /// The scaled residual.
    pub r: Ptr<T>,
    /// Brings `b` near 1.
    pub scale: f64,
    /// Brings `W b` near 1.
    pub weight_scale: f64,
    /// Receives `|r|inf`, `|x|inf`, `|r|^2` and `|weight_scale W (b - A x)|^2`.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> TrueResidual<T> {
    /// With `AS_GIVEN`, `b` and `x` are in the caller's order, and there is no `r`.
    #[inline(always)]
    pub(super) unsafe fn measure_row<const AS_GIVEN: bool>(
        &self,
        size: impl BlockSize,
        scalar_row: usize,
        crew: Crew,
        sums: &mut Sums,
    ) {
        let position = quotient(scalar_row, size.get());
        let line = scalar_row - position * size.get();
        let own = match AS_GIVEN {
            true => self.layout.row_at.index(position) * size.get() + line,
            false => scalar_row,
        };
        let mut r = RowResidual::new(if crew.rank == 0 { self.b.get(own) } else { T::ZERO });
        if self.x.is_given() {
            let row = self.layout.row(position);
            row.share_blocks(
                crew,
                #[inline(always)]
                |part, entry, source| {
                    let is_diagonal = Some(source) == row.entries.diagonal();
                    let slot = part.panel_slot(entry) + row.within;
                    let neighbor = match AS_GIVEN {
                        true => self.layout.row_columns.index(source),
                        false if is_diagonal => position,
                        false => self.layout.columns.index(slot),
                    };
                    let block = part.block(size, self.values, entry, row.within);
                    for column in 0..size.get() {
                        r.subtract(
                            block.column(column).get(line),
                            self.x.get(neighbor * size.get() + column),
                        );
                    }
                },
            );
            crew.gather(
                #[inline(always)]
                |lane| r.take_in::<T>(lane),
            );
            sums.raise(1, self.x.get(own).abs());
        }
        if crew.rank > 0 {
            return;
        }
        if !AS_GIVEN {
            self.r.set(scalar_row, r.value().scaled(self.scale).cast());
        }
        let magnitude = r.magnitude::<T>() * self.scale;
        let weighted = r.magnitude::<T>() * self.weights.get(scalar_row) * self.weight_scale;
        sums.raise(0, magnitude);
        sums.0[2] += magnitude * magnitude;
        sums.0[3] += weighted * weighted;
    }
}

impl<T: Scalar> RowKernel for TrueResidual<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums) {
        self.measure_row::<false>(size, scalar_row, crew, sums);
    }
}

impl<T: Scalar> Kernel for TrueResidual<T> {
    const SUMS: usize = 4;
    const MAXIMA: usize = 2;

    row_loops!(layout);

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("true_residual": TrueResidual<T>, sized);
