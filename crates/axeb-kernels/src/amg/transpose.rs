//! Transposes a pattern on a GPU.

use super::{Lane, Rows};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums, simt};

/// An item is an entry.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountColumns {
    /// The column of each entry.
    pub columns: Ptr<u32>,
    /// Zeros, which receive the number of entries in each column.
    pub counts: Ptr<u32>,
    /// Receives each entry's place in its column, in any order.
    pub places: Ptr<u32>,
    /// Receives the highest count.
    pub result: Ptr<Sums>,
}

impl Kernel for CountColumns {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, entry: usize, sums: &mut Sums) {
        let place = simt::atomic_add(self.counts.at(self.columns.index(entry)), 1);
        self.places.set(entry, place);
        sums.raise(0, f64::from(place + 1));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("amg_count_columns": CountColumns);

/// An item is a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScatterEntries {
    /// The pattern.
    pub rows: Rows,
    /// As [`CountColumns`] left them.
    pub places: Ptr<u32>,
    /// The transpose, which receives its columns in that order.
    pub unsorted: Rows,
    /// Receives the entry that each comes from.
    pub sources: Ptr<u32>,
}

impl Kernel for ScatterEntries {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, _: &mut Sums) {
        for entry in self.rows.entries(row) {
            let first = self.unsorted.starts.index(self.rows.columns.index(entry));
            self.unsorted.columns.set(first + self.places.index(entry), row as u32);
            self.sources.set(first + self.places.index(entry), entry as u32);
        }
    }
}

declare!("amg_scatter_entries": ScatterEntries);

/// Sorts each row of the transpose, by counting the smaller columns. An item is a lane of such a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RankEntries {
    /// What has run before.
    pub scattered: ScatterEntries,
    /// Receives the columns.
    pub columns: Ptr<u32>,
    /// Receives the entry that each comes from.
    pub sources: Ptr<u32>,
    /// There are `1 << lanes_log` threads for each row, which may span warps.
    pub lanes_log: u32,
}

impl Kernel for RankEntries {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let ScatterEntries { unsorted, sources, .. } = self.scattered;
        let lane = Lane { rank: item & ((1 << self.lanes_log) - 1), lanes_log: self.lanes_log };
        let entries = unsorted.entries(item >> self.lanes_log);
        for entry in lane.share(entries.clone()) {
            let (own, mut place) = (unsorted.columns.get(entry), entries.start);
            for other in entries.clone() {
                place += usize::from(unsorted.columns.get(other) < own);
            }
            self.columns.set(place, own);
            self.sources.set(place, sources.get(entry));
        }
    }
}

declare!("amg_rank_entries": RankEntries);
