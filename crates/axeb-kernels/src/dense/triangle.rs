//! Triangles, and their diagonal blocks in shared memory.

use super::{STEP, View};
use crate::ptr::strided;
use crate::{Scalar, simt};

/// `1 / pivot`, or 0 if that is not a number. An unknown without a pivot thus becomes 0.
#[inline(always)]
pub fn inverse_or_zero<T: Scalar>(pivot: T) -> T {
    let inverse = pivot.recip();
    if inverse.is_finite() { inverse } else { T::ZERO }
}

/// A lower triangle. An upper one is that of a reversed view.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Triangular<T> {
    /// The square that holds it.
    pub square: View<T>,
    /// Whether its diagonal is 1, whatever the square holds.
    pub is_unit: bool,
}

/// The shared memory that a diagonal block takes.
pub const fn triangle_shared_bytes<T>() -> usize {
    STEP * PITCH * size_of::<T>()
}

const PITCH: usize = STEP + 1;

impl<T: Scalar> Triangular<T> {
    /// Has a block of `THREADS` copy [`STEP`] rows and columns from `first` on to the start of shared
    /// memory, with the inverses on the diagonal, and zeros past the end. A barrier must follow.
    #[inline(always)]
    pub(super) unsafe fn stage<const THREADS: usize>(&self, first: usize) {
        let (len, mut entries) = (self.square.rows - first, [T::ZERO; STEP]);
        let place = |turn: usize| (turn * THREADS / STEP + simt::warp(), simt::lane());
        for turn in 0..STEP * STEP / THREADS {
            let (row, column) = place(turn);
            if row < len && column < row {
                entries[turn] = self.square.get(first + row, first + column);
            }
        }
        for pivot in strided(simt::thread(), STEP, THREADS) {
            let inverse = match (pivot < len, self.is_unit) {
                (true, false) => inverse_or_zero(self.square.get(first + pivot, first + pivot)),
                _ => T::ONE,
            };
            simt::store_shared(simt::shared_address::<T>(pivot * PITCH + pivot), inverse);
        }
        for turn in 0..STEP * STEP / THREADS {
            let (row, column) = place(turn);
            let address = simt::shared_address::<T>(row * PITCH + column);
            simt::store_shared_if(column != row, address, entries[turn]);
        }
    }

    /// An entry of the staged block.
    #[inline(always)]
    pub(super) unsafe fn staged(row: usize, column: usize) -> T {
        simt::load_shared(simt::shared_address::<T>(row * PITCH + column))
    }
}
