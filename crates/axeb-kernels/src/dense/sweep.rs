//! Solves with a dense triangle for one right-hand side. A block takes [`STEP`] rows.

use super::{STEP, THREADS, Triangular, View, WARPS, triangle_shared_bytes};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The shared memory of a block.
pub const fn sweep_shared_bytes<T>() -> usize {
    triangle_shared_bytes::<T>() + THREADS * size_of::<T>()
}

/// A lane has a row, and the warps take the squares left of the diagonal in turn.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sweep<T> {
    /// The triangle.
    pub triangle: Triangular<T>,
    /// The right-hand side, which becomes the solution.
    pub column: View<T>,
    /// Receives the solution too. It starts out pending.
    pub published: Ptr<T>,
    /// A counter that is 0 between calls.
    pub ticket: Ptr<u32>,
}

impl<T: Scalar> Kernel for Sweep<T> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let (top, lane) = (simt::block_rank(self.ticket) * STEP, simt::lane());
        let (is_there, row) =
            (top + lane < self.column.rows, (top + lane).min(self.column.rows - 1));
        self.triangle.stage::<THREADS>(top);
        let mut rest =
            if is_there && simt::warp() == 0 { self.column.get(row, 0) } else { T::ZERO };
        for left in strided(simt::warp() * STEP, top, WARPS * STEP) {
            rest = rest - self.product(row, left, top - left > 2 * WARPS * STEP);
        }
        let share = |warp: usize| {
            simt::shared_address::<T>(warp * STEP + lane) + triangle_shared_bytes::<T>() as u32
        };
        simt::store_shared(share(simt::warp()), if is_there { rest } else { T::ZERO });
        simt::sync_block();
        if simt::warp() > 0 {
            return;
        }
        rest = T::ZERO;
        for warp in 0..WARPS {
            rest = rest + simt::load_shared(share(warp));
        }
        let mut entries = [T::ZERO; STEP];
        for pivot in 0..STEP {
            entries[pivot] = Triangular::staged(lane, pivot);
        }
        let inverse = Triangular::staged(lane, lane);
        for pivot in 0..STEP {
            let solved = simt::shuffle(rest * inverse, pivot);
            rest = if lane > pivot { (-entries[pivot]).mul_add(solved, rest) } else { rest };
        }
        if is_there {
            simt::publish(self.published.at(row), rest * inverse);
            self.column.at(row, 0).set(0, rest * inverse);
        }
    }
}

impl<T: Scalar> Sweep<T> {
    /// That of a row's entries in one square. They are loaded before the wait.
    #[inline(always)]
    unsafe fn product(&self, row: usize, left: usize, is_far: bool) -> T {
        let mut entries = [T::ZERO; STEP];
        for column in 0..STEP {
            entries[column] = self.triangle.square.get(row, left + column);
        }
        let solved = loop {
            let solved = simt::load_relaxed(self.published.at(left + simt::lane()));
            if !simt::any_waits(simt::is_pending(solved)) {
                break solved;
            }
            if is_far {
                simt::nap();
            }
        };
        let mut sums = [T::ZERO; 4];
        for column in 0..STEP {
            sums[column % 4] =
                entries[column].mul_add(simt::shuffle(solved, column), sums[column % 4]);
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}

declare!("dense_sweep": Sweep<T>);
