//! The threads that factor one block row together.

use crate::block::{Awaited, BlockSize, Ready, Source};
use crate::ptr::{Strided, strided};
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

/// A team deals out the columns of each block. It may also split into *ways*, which take turns
/// at the blocks of a long row. All teams of a warp reach `sync` and `any` together.
pub(super) trait Team: Copy {
    /// How the finished blocks of other rows are read.
    type Others: Source;

    /// This member's columns.
    fn columns(self, size: impl BlockSize) -> Strided;
    /// This member's columns of the diagonal block, which the first way alone works on.
    fn diagonal_columns(self, size: impl BlockSize) -> Strided;
    /// This member's share of `0..count`.
    fn share(self, count: usize) -> Strided;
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
    fn columns(self, size: impl BlockSize) -> Strided {
        strided(0, size.get(), 1)
    }

    #[inline(always)]
    fn diagonal_columns(self, size: impl BlockSize) -> Strided {
        self.columns(size)
    }

    #[inline(always)]
    fn share(self, count: usize) -> Strided {
        strided(0, count, 1)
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
    fn columns(self, size: impl BlockSize) -> Strided {
        strided(self.first_column, size.get(), WARP)
    }

    #[inline(always)]
    fn diagonal_columns(self, size: impl BlockSize) -> Strided {
        strided(if self.way == 0 { self.first_column } else { size.get() }, size.get(), WARP)
    }

    #[inline(always)]
    fn share(self, count: usize) -> Strided {
        strided(self.way, count, self.ways)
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
