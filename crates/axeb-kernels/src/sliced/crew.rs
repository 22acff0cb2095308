//! Kernels whose items are scalar rows. On a GPU, a whole warp shares a row that is very long.

use super::Layout;
use crate::Sums;
use crate::block::BlockSize;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};

/// A row with more blocks is shared.
pub const LONG_ROW: usize = 512;

/// The threads that work on a row.
#[derive(Clone, Copy)]
pub(crate) struct Crew {
    pub rank: usize,
    pub size: usize,
}

impl Crew {
    pub const ALONE: Self = Self { rank: 0, size: 1 };

    /// Leaves the total in rank 0. `join` is given a lane whose part to take in.
    #[inline(always)]
    pub fn gather(self, mut join: impl FnMut(usize)) {
        for round in 0..self.size.trailing_zeros() {
            join(self.rank ^ (1 << round));
        }
    }
}

pub(crate) trait RowKernel {
    /// A thread's part of the work on a scalar row.
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums);

    /// A GPU thread's work, in one of so many thread blocks that share the rows.
    #[inline(always)]
    unsafe fn share_rows<S: BlockSize>(
        &self,
        layout: &Layout,
        size: S,
        rows: usize,
        [block, blocks]: [usize; 2],
        sums: &mut Sums,
    ) {
        let (first, step) = (block * simt::threads(), blocks * simt::threads());
        if !layout.has_long_rows {
            for row in strided(first + simt::thread(), rows, step) {
                self.row(size, row, Crew::ALONE, sums);
            }
            return;
        }
        for first in strided(first + simt::warp() * WARP, rows, step) {
            let (mut row, mut crew) = (first + simt::lane(), Crew::ALONE);
            let entries =
                layout.entries(layout.row_at.index(quotient(row.min(rows - 1), size.get())));
            let is_long = entries.upper.end - entries.lower.start > LONG_ROW;
            // Each lane takes its own row if that is short, and then all take each long one.
            let mut lanes = simt::ballot(row < rows && is_long);
            loop {
                if crew.size > 1 || (row < rows && !is_long) {
                    self.row(size, row, crew, sums);
                }
                if lanes == 0 {
                    break;
                }
                (row, crew) = (
                    first + lanes.trailing_zeros() as usize,
                    Crew { rank: simt::lane(), size: WARP },
                );
                lanes &= lanes - 1;
            }
        }
    }
}

/// The two loops of a [`crate::Kernel`] that is a [`RowKernel`] on the layout in these fields.
macro_rules! row_loops {
    ($($field:ident).+) => {
        #[inline(always)]
        unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, sums: &mut Sums) {
            // A kernel that is not compiled for each size would spend most of a scalar on loops and divisions.
            match size.get() {
                1 if !S::IS_FIXED => self.row($crate::block::Fixed::<1>, scalar_row, Crew::ALONE, sums),
                _ => self.row(size, scalar_row, Crew::ALONE, sums),
            }
        }

        #[inline(always)]
        unsafe fn gpu_thread<S: BlockSize>(&self, size: S, rows: usize, sums: &mut Sums) {
            let place = [$crate::simt::block(), $crate::simt::blocks()];
            self.share_rows(&self.$($field).+, size, rows, place, sums);
        }
    };
}

pub(super) use row_loops;
