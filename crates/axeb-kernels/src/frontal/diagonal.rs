//! Reads the diagonal of a factor out of its panels.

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
