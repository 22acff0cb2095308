//! The threads that factor one block row together.

use bytemuck::Zeroable;

use crate::block::{Awaited, BlockSize, Ready, Source, batch_within};
use crate::ptr::{Strided, strided};
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

/// A team deals out the columns of each block. It may also split into *ways*, which take turns
/// at the blocks of a long row. All teams of a warp reach `sync` and `any` together.
pub(super) trait Team: Copy {
    /// How the finished blocks of other rows are read.
    type Others: Source;

    /// How many strips of this size a member asks for at once.
    fn batch(strip_bytes: usize) -> usize;
    /// This member's way.
    fn way(self) -> usize;
    /// The number of ways.
    fn ways(self) -> usize;
    /// This member's columns, for a loop with a `sync` in it. At a fixed block size every lane
    /// has one, which may be past the last.
    fn synchronized_columns(self, size: impl BlockSize) -> Strided;
    /// Copies memory, together with all teams that sync with this one.
    unsafe fn copy<E: Copy + Zeroable>(self, from: Ptr<E>, to: Ptr<E>, len: usize);
    /// This member's columns.
    fn columns(self, size: impl BlockSize) -> Strided;
    /// This member's columns of the diagonal block, which the first way alone works on.
    fn diagonal_columns(self, size: impl BlockSize) -> Strided;
    /// This member's share of `0..count`.
    #[inline(always)]
    fn share(self, count: usize) -> Strided {
        strided(self.way(), count, self.ways())
    }
    /// Makes the members' writes visible to each other.
    unsafe fn sync(self);
    /// Whether `vote` holds for any team that syncs with this one.
    unsafe fn any(self, vote: bool) -> bool;
    /// Stores a value that other rows wait for.
    unsafe fn publish<T: Scalar>(self, to: Ptr<T>, value: T);
}

/// One CPU thread.
#[derive(Clone, Copy)]
pub(super) struct Solo;

impl Team for Solo {
    type Others = Ready;

    #[inline(always)]
    fn batch(_: usize) -> usize {
        1
    }

    #[inline(always)]
    fn way(self) -> usize {
        0
    }

    #[inline(always)]
    fn ways(self) -> usize {
        1
    }

    #[inline(always)]
    fn synchronized_columns(self, size: impl BlockSize) -> Strided {
        self.columns(size)
    }

    #[inline(always)]
    unsafe fn copy<E: Copy + Zeroable>(self, from: Ptr<E>, to: Ptr<E>, len: usize) {
        core::ptr::copy_nonoverlapping(from.0, to.0, len);
    }

    #[inline(always)]
    fn columns(self, size: impl BlockSize) -> Strided {
        strided(0, size.get(), 1)
    }

    #[inline(always)]
    fn diagonal_columns(self, size: impl BlockSize) -> Strided {
        self.columns(size)
    }

    #[inline(always)]
    unsafe fn sync(self) {}

    #[inline(always)]
    unsafe fn any(self, vote: bool) -> bool {
        vote
    }

    #[inline(always)]
    unsafe fn publish<T: Scalar>(self, to: Ptr<T>, value: T) {
        to.set(0, value);
    }
}

/// One lane of a warp. A lane that is left over has a first column past the last.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub first_column: usize,
    pub way: usize,
    pub ways: usize,
}

impl Team for Lane {
    type Others = Awaited;

    #[inline(always)]
    fn batch(strip_bytes: usize) -> usize {
        batch_within(96, strip_bytes).min(6)
    }

    #[inline(always)]
    fn way(self) -> usize {
        self.way
    }

    #[inline(always)]
    fn ways(self) -> usize {
        self.ways
    }

    #[inline(always)]
    fn synchronized_columns(self, _: impl BlockSize) -> Strided {
        strided(self.first_column, self.first_column + 1, 1)
    }

    #[inline(always)]
    unsafe fn copy<E: Copy + Zeroable>(self, from: Ptr<E>, to: Ptr<E>, len: usize) {
        const IN_FLIGHT: usize = 10;
        let in_flight = if size_of::<E>() > 8 { IN_FLIGHT / 2 } else { IN_FLIGHT };
        for first in strided(simt::lane(), len, in_flight * WARP) {
            let (from, to, left) =
                (from.at(first), to.at(first), (len - first).min(IN_FLIGHT * WARP) as u32);
            let mut held = [E::zeroed(); IN_FLIGHT];
            for turn in 0..in_flight {
                if ((turn * WARP) as u32) < left {
                    held[turn] = from.get(turn * WARP);
                }
            }
            for turn in 0..in_flight {
                if ((turn * WARP) as u32) < left {
                    to.set(turn * WARP, held[turn]);
                }
            }
        }
    }

    #[inline(always)]
    fn columns(self, size: impl BlockSize) -> Strided {
        strided(self.first_column, size.get(), WARP)
    }

    #[inline(always)]
    fn diagonal_columns(self, size: impl BlockSize) -> Strided {
        strided(if self.way == 0 { self.first_column } else { size.get() }, size.get(), WARP)
    }

    #[inline(always)]
    unsafe fn sync(self) {
        simt::sync_warp();
    }

    #[inline(always)]
    unsafe fn any(self, vote: bool) -> bool {
        simt::any(vote)
    }

    #[inline(always)]
    unsafe fn publish<T: Scalar>(self, to: Ptr<T>, value: T) {
        simt::publish(to, value);
    }
}
