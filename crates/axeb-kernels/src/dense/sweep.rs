//! Solves with a dense triangle for one right-hand side. A block takes [`STEP`] rows.

use super::{STEP, THREADS, Triangular, View, WARPS, triangle_shared_bytes};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The lanes of a warp across a square, and down it.
const ACROSS: usize = 4;
const DOWN: usize = STEP / ACROSS;

/// The shared memory of a block.
pub const fn sweep_shared_bytes<T>() -> usize {
    triangle_shared_bytes::<T>() + THREADS * size_of::<T>()
}

/// The first warp takes the square on the diagonal, and the others take those left of it in turn.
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
        let top = simt::block_rank(self.ticket) * STEP;
        self.triangle.stage::<THREADS>(top);
        simt::sync_block();
        if simt::warp() == 0 { self.substitute(top) } else { self.multiply(top) }
    }
}

impl<T: Scalar> Sweep<T> {
    /// Where a warp leaves its sum for a row.
    #[inline(always)]
    unsafe fn share(warp: usize, row: usize) -> u32 {
        simt::shared_address::<T>(warp * STEP + row) + triangle_shared_bytes::<T>() as u32
    }

    /// A lane has a row. All but the chain from one row to the next is done before the wait.
    #[inline(always)]
    unsafe fn substitute(&self, top: usize) {
        let (lane, mut entries) = (simt::lane(), [T::ZERO; STEP]);
        let (row, inverse) = (top + lane, Triangular::<T>::staged(lane, lane));
        for pivot in 0..STEP {
            entries[pivot] = simt::pin_scalar(-Triangular::<T>::staged(lane, pivot) * inverse);
        }
        let mut rest = if row < self.column.rows { self.column.get(row, 0) } else { T::ZERO };
        simt::sync_block();
        for warp in 1..WARPS {
            rest = rest - simt::load_shared(Self::share(warp, lane));
        }
        let mut solved = rest * inverse;
        for pivot in 0..STEP - 1 {
            let known = simt::shuffle(solved, pivot);
            solved = if lane > pivot { entries[pivot].mul_add(known, solved) } else { solved };
        }
        if row < self.column.rows {
            simt::publish(self.published.at(row), solved);
            self.column.at(row, 0).set(0, solved);
        }
    }

    /// [`ACROSS`] lanes share some rows, so that loads fill whole sectors however the triangle is stored.
    #[inline(always)]
    unsafe fn multiply(&self, top: usize) {
        let (down, across) = (simt::lane() / ACROSS, simt::lane() % ACROSS);
        let mut sums = [T::ZERO; ACROSS];
        for left in strided((simt::warp() - 1) * STEP, top, (WARPS - 1) * STEP) {
            let mut entries = [[T::ZERO; DOWN]; ACROSS];
            for own in 0..ACROSS {
                let row = (top + own * DOWN + down).min(self.column.rows - 1);
                for turn in 0..DOWN {
                    entries[own][turn] =
                        self.triangle.square.get(row, left + turn * ACROSS + across);
                }
            }
            let solved = self.await_square(left, top - left > 2 * WARPS * STEP);
            // Each square is summed by itself, which keeps the rounding errors small.
            let mut parts = [T::ZERO; ACROSS];
            for turn in 0..DOWN {
                let known = simt::shuffle(solved, turn * ACROSS + across);
                for own in 0..ACROSS {
                    parts[own] = entries[own][turn].mul_add(known, parts[own]);
                }
            }
            for own in 0..ACROSS {
                sums[own] = sums[own] + parts[own];
            }
        }
        for own in 0..ACROSS {
            let mut sum = sums[own];
            for round in 0..ACROSS.ilog2() {
                sum = sum + simt::shuffle(sum, simt::lane() ^ (1 << round));
            }
            simt::store_shared_if(across == 0, Self::share(simt::warp(), own * DOWN + down), sum);
        }
        simt::sync_block();
    }

    /// The lane's entry of the solution, from column `left` on.
    #[inline(always)]
    unsafe fn await_square(&self, left: usize, is_far: bool) -> T {
        loop {
            let solved = simt::load_relaxed(self.published.at(left + simt::lane()));
            if !simt::any_waits(simt::is_pending(solved)) {
                return solved;
            }
            if is_far {
                simt::nap();
            }
        }
    }
}

declare!("dense_sweep": Sweep<T>);
