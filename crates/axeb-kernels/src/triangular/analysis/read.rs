//! Reads the caller's pattern into [`ShortRows`]. An item is a row.

use super::{SHORT_ROW, ShortRows, continues_chain};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::triangular::{Entry, Reading, StoredRow, source};
use crate::{Kernel, Ptr, Sums, simt};

/// The caller's pattern, and what to take from it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StoredTriangle {
    /// Each block row's first block, and the end of the last.
    pub row_starts: Ptr<u32>,
    /// The column of each block.
    pub columns: Ptr<u32>,
    /// The size of a block.
    pub block_size: usize,
    /// Which entries count.
    pub reading: Reading,
    /// Whether the rows to make are the stored columns.
    pub is_transposed: bool,
}

impl StoredTriangle {
    #[inline(always)]
    unsafe fn row(&self, row: usize) -> StoredRow<'_> {
        let block_row = quotient(row, self.block_size);
        let first_block = self.row_starts.index(block_row);
        let len = self.row_starts.index(block_row + 1) - first_block;
        let blocks = core::slice::from_raw_parts(self.columns.at(first_block).0, len);
        StoredRow { blocks, first_block, block_size: self.block_size, row }
    }
}

/// Leaves each row's length in `rows.starts`, which start out 0, and fills `rows.diagonal`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountEntries {
    /// What to read.
    pub stored: StoredTriangle,
    /// What to make.
    pub rows: ShortRows,
    /// Receives how many entries of each stored row must be 0.
    pub stray_starts: Ptr<u32>,
    /// Receives 1 if a row is long or lacks its diagonal entry, and otherwise 0; then the numbers
    /// of entries, and of those that must be 0.
    pub result: Ptr<Sums>,
}

impl Kernel for CountEntries {
    const SUMS: usize = 3;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let (row, rows) = (self.stored.row(index), &self.rows);
        let parts = row.parts(self.stored.reading);
        let (len, strays) = (parts.inside.len(), parts.strays.len());
        if len.max(strays) > SHORT_ROW || parts.diagonal == source::ZERO {
            return sums.raise(0, 1.0);
        }
        sums.0[1] += len as f64;
        sums.0[2] += strays as f64;
        self.stray_starts.set(index, strays as u32);
        rows.diagonal.set(rows.renumber(index), parts.diagonal);
        if !self.stored.is_transposed {
            return rows.starts.set(rows.renumber(index), len as u32);
        }
        for place in parts.inside {
            let length = rows.starts.at(rows.renumber(row.entry(place).column as usize));
            if simt::atomic_add(length, 1) as usize >= SHORT_ROW {
                sums.raise(0, 1.0);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("triangular_count": CountEntries);

/// Fills `rows.entries`, in any order within a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GatherEntries {
    /// What to read.
    pub stored: StoredTriangle,
    /// What to make.
    pub rows: ShortRows,
    /// A zero for each row, to count with.
    pub cursors: Ptr<u32>,
    /// Where each stored row's part of `strays` starts.
    pub stray_starts: Ptr<u32>,
    /// Receives the places of the entries that must be 0.
    pub strays: Ptr<u32>,
}

impl Kernel for GatherEntries {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let (row, rows) = (self.stored.row(index), &self.rows);
        let parts = row.parts(self.stored.reading);
        let (own, len) = (rows.renumber(index), parts.inside.len());
        for turn in 0..len {
            let Entry { column, source } = row.entry(parts.inside.start + turn);
            let other = rows.renumber(column as usize);
            let (to, place, column) = match self.stored.is_transposed {
                true => (other, simt::atomic_add(self.cursors.at(other), 1) as usize, own),
                false => (own, if rows.is_reversed { len - 1 - turn } else { turn }, other),
            };
            let entry = Entry { column: column as u32, source };
            rows.entries.set(rows.starts.index(to) + place, entry);
        }
        for turn in 0..parts.strays.len() {
            let source = row.entry(parts.strays.start + turn).source;
            self.strays.set(self.stray_starts.index(index) + turn, source);
        }
    }
}

declare!("triangular_gather": GatherEntries);

/// Sorts each row, and marks where chains start.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindChains {
    /// The rows.
    pub rows: ShortRows,
    /// For each row, receives the next row if that starts a chain, and otherwise 0.
    pub heads: Ptr<u32>,
}

impl Kernel for FindChains {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, _: &mut Sums) {
        let ShortRows { starts, entries, .. } = self.rows;
        let (first, end) = (starts.index(row), starts.index(row + 1));
        for sorted in first + 1..end {
            let (entry, mut place) = (entries.get(sorted), sorted);
            while place > first && entries.get(place - 1).column > entry.column {
                entries.set(place, entries.get(place - 1));
                place -= 1;
            }
            if place < sorted {
                entries.set(place, entry);
            }
        }
        if row > 0 {
            let after = starts.index(self.rows.count.min(row + 2));
            let continues = end > first
                && entries.get(end - 1).column as usize == row - 1
                && continues_chain([first - starts.index(row - 1), end - first, after - end]);
            self.heads.set(row - 1, if continues { 0 } else { row as u32 });
        }
    }
}

declare!("triangular_chains": FindChains);
