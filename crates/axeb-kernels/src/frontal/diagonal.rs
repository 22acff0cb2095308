//! Reads the diagonal of a Cholesky factor out of its panels.

use super::{SolveTask, Trapezoid, tile_size};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::simt::WARP;
use crate::{Kernel, Ptr, Scalar, Sums};

/// An item is a lane of a task.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ReadDiagonal<T> {
    /// One for each strand of pivots.
    pub tasks: Ptr<SolveTask>,
    /// The panels.
    pub arena: Ptr<T>,
    /// Receives the diagonal.
    pub diagonal: Ptr<T>,
}

impl<T: Scalar> Kernel for ReadDiagonal<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let task = self.tasks.get(index / WARP);
        let pivot = task.strands[0] as usize * WARP + index % WARP;
        if pivot < task.pivots as usize {
            let place = Trapezoid::new::<T>(task.rows as usize, tile_size::<T>()).at(pivot, pivot);
            self.diagonal.set(
                task.first_column as usize + pivot,
                self.arena.get(task.panel as usize + place),
            );
        }
    }
}

declare!("frontal_diagonal": ReadDiagonal<T>);

/// Finds how much of a diagonal entry of the matrix its elimination has cancelled, at most. An
/// item is a column of the factor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MostCancelled<T> {
    /// The factor's diagonal.
    pub roots: Ptr<T>,
    /// The matrix's row for each column.
    pub order: Ptr<u32>,
    /// The diagonal block of each block row.
    pub blocks: Ptr<u32>,
    /// The matrix's values.
    pub values: Ptr<T>,
    /// Receives the largest `a_jj / l_jj^2`.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for MostCancelled<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, column: usize, sums: &mut Sums) {
        let place = crate::hermitian::diagonal_place(self.blocks, size, self.order.index(column));
        let root = self.roots.get(column).re();
        sums.raise(0, self.values.get(place).re() / root / root);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("frontal_cancelled": MostCancelled<T>);
