//! Schedules a triangle on the GPU, if its rows are short enough to need no partial sums.
//!
//! A *chain* is a run of rows of which each depends on the one before. Its groups are its rows,
//! [`GROUP_ROWS`] at a time. Groups of one level and shape share a *bin*, which is cut into slices.
//! Their order within a bin is left to chance, and has no effect on any result.

mod bins;
mod levels;
mod read;

pub use bins::{Bin, BinPlace, CountBins, FillSlices, LEVEL_BINS};
pub use levels::{EndGroups, FindLevels, Group, LinkGroups};
pub use read::{CountEntries, FindChains, GatherEntries, StoredTriangle};

use super::{Entry, LANE_ENTRIES};
use crate::Ptr;
use crate::simt::WARP;

/// Up to this size a group's dense triangle costs little, however empty it is.
pub const GROUP_ROWS: usize = 4;
/// The most entries of a short row.
pub const SHORT_ROW: usize = WARP / GROUP_ROWS * LANE_ENTRIES;

/// Whether a row that depends on the one before continues its chain, by the lengths of that row,
/// itself and the next. A supernode, whose rows grow by one each, starts a chain of its own.
#[inline(always)]
pub fn continues_chain([before, own, next]: [usize; 3]) -> bool {
    own == before + 1 || next != own + 1
}

/// The rows in the order of substitution. Each refers to earlier ones, in ascending order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ShortRows {
    /// Each row's first entry, and the end of the last.
    pub starts: Ptr<u32>,
    /// The entries.
    pub entries: Ptr<Entry>,
    /// The source of each diagonal entry.
    pub diagonal: Ptr<u32>,
    /// The number of rows.
    pub count: usize,
    /// Whether the first row here is the caller's last.
    pub is_reversed: bool,
}

impl ShortRows {
    /// The caller's number for a row, and the reverse.
    #[inline(always)]
    fn renumber(&self, row: usize) -> usize {
        if self.is_reversed { self.count - 1 - row } else { row }
    }
}
