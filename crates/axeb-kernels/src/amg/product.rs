//! `C = A B` on a GPU, for a `B` whose rows are short and sorted. Nothing is hashed, so no row of `C`
//! is too long and no sum changes its order.

use super::{Blocks, Lane, NONE, Rows, across_team, for_teams, split, team_sum};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::sliced::seek;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The pattern: a team merges the rows of `B` that a row of `A` names. An item is that row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MergeRows {
    /// `A`.
    pub left: Rows,
    /// `B`.
    pub right: Rows,
    /// Optional: row starts. The rows that are empty there are left empty.
    pub wanted: Ptr<u32>,
    /// `C`. Without columns it receives the length of each row, and otherwise the columns.
    pub product: Rows,
    /// There are `1 << lanes_log` lanes in a team.
    pub lanes_log: u32,
    /// Receives the number of entries.
    pub result: Ptr<Sums>,
}

impl MergeRows {
    /// The least column from `floor` on, in a lane's rows.
    #[inline(always)]
    unsafe fn next(&self, row: usize, lane: Lane, floor: u32) -> u32 {
        let mut least = NONE;
        for entry in lane.share(self.left.entries(row)) {
            let mut rest = self.right.entries(self.left.columns.index(entry));
            seek(self.right.columns, &mut rest, floor);
            if !rest.is_empty() {
                least = least.min(self.right.columns.get(rest.start));
            }
        }
        least
    }

    #[inline(always)]
    unsafe fn merge(&self, row: Option<usize>, lane: Lane, sums: &mut Sums) {
        let is_wanted = |&row: &usize| {
            !self.wanted.is_given() || self.wanted.get(row) < self.wanted.get(row + 1)
        };
        let (mut own, mut len) = (NONE, 0);
        if let Some(row) = row.filter(is_wanted) {
            own = self.next(row, lane, 0);
        }
        let (writes, at) = (lane.rank == 0 && self.product.columns.is_given(), row.unwrap_or(0));
        let first = if writes { self.product.starts.index(at) } else { 0 };
        while simt::any(own != NONE) {
            let least = across_team(
                own,
                lane.lanes_log,
                #[inline(always)]
                |least, lane| least.min(simt::shuffle_bits(least, lane)),
            );
            if least != NONE {
                if writes {
                    self.product.columns.set(first + len, least);
                }
                len += 1;
                if own == least {
                    own = self.next(at, lane, least + 1);
                }
            }
        }
        if row.is_some() && lane.rank == 0 && !writes {
            self.product.starts.set(at, len as u32);
            sums.0[0] += len as f64;
        }
    }
}

impl Kernel for MergeRows {
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, rows: usize, sums: &mut Sums) {
        for_teams(
            rows,
            self.lanes_log,
            #[inline(always)]
            |row, rank| {
                let lane = Lane { rank, lanes_log: self.lanes_log };
                self.merge((row < rows).then_some(row), lane, sums);
            },
        );
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("amg_merge_rows": MergeRows);

/// A matrix, or the adjoint of one whose values are not moved.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Adjoint<T> {
    /// Its own pattern and shape, and the values as they are stored.
    pub blocks: Blocks<T>,
    /// For an adjoint: the stored block for each entry.
    pub sources: Ptr<u32>,
}

impl<T: Scalar> Adjoint<T> {
    /// One value of a block.
    #[inline(always)]
    pub unsafe fn get(&self, entry: usize, line: usize, column: usize) -> T {
        let Blocks { values, height, width, .. } = self.blocks;
        match self.sources.is_given() {
            true => values.get((self.sources.index(entry) * width + column) * height + line).conj(),
            false => self.blocks.line(entry, line).get(column),
        }
    }
}

/// The values. Each is summed by itself, from the rows of `B` that have its column.
///
/// An item is a lane of a scalar row of `C`, which takes whole lines of blocks in turn with the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MultiplyEntries<T> {
    /// `A`.
    pub left: Adjoint<T>,
    /// `B`.
    pub right: Blocks<T>,
    /// `C`.
    pub product: Blocks<T>,
    /// There are `1 << spread_log` items for each scalar row.
    pub spread_log: u32,
    /// And `1 << lanes_log` lanes for each item, which share the row of `A`.
    pub lanes_log: u32,
}

/// The values in a line that one search serves.
const STRIP: usize = 3;

impl<T: Scalar> MultiplyEntries<T> {
    /// `LEN` values of a line, from column `first` on. Those past its end are anything.
    #[inline(always)]
    unsafe fn strip<const LEN: usize>(
        &self,
        (row, line): (usize, usize),
        (column, first): (u32, usize),
        lane: Lane,
    ) -> [T; LEN] {
        let (left, right, mut sums) = (self.left, self.right, [T::ZERO; LEN]);
        for entry in lane.share(left.blocks.rows.entries(row)) {
            let mut entries = right.rows.entries(left.blocks.rows.columns.index(entry));
            let Some(found) = seek(right.rows.columns, &mut entries, column) else { continue };
            for inner in 0..right.height {
                let (factor, values) = (left.get(entry, line, inner), right.line(found, inner));
                for within in 0..LEN {
                    let value = values.get((first + within).min(right.width - 1));
                    sums[within] = factor.mul_add(value, sums[within]);
                }
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn multiply<const LEN: usize>(&self, item: Option<usize>, lane: Lane) {
        let (product, spread) = (self.product, 1 << self.spread_log);
        let place = split(item.unwrap_or(0) >> self.spread_log, product.height);
        let entries = product.rows.entries(place.0);
        let mut entry = item.map_or(entries.end, |item| entries.start + (item & (spread - 1)));
        while simt::any(entry < entries.end) {
            for first in crate::ptr::strided(0, product.width, LEN) {
                let mut sums = [T::ZERO; LEN];
                if entry < entries.end {
                    sums = self.strip(place, (product.rows.columns.get(entry), first), lane);
                }
                for within in 0..LEN {
                    let sum = team_sum(sums[within], lane.lanes_log);
                    if entry < entries.end && lane.rank == 0 && first + within < product.width {
                        product.line(entry, place.1).set(first + within, sum);
                    }
                }
            }
            entry += spread;
        }
    }
}

impl<T: Scalar> Kernel for MultiplyEntries<T> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, items: usize, _: &mut Sums) {
        let scalars = Self {
            left: Adjoint { blocks: self.left.blocks.shaped(1, 1), ..self.left },
            right: self.right.shaped(1, 1),
            product: self.product.shaped(1, 1),
            ..*self
        };
        for_teams(
            items,
            self.lanes_log,
            #[inline(always)]
            |item, rank| {
                let (item, lane) =
                    ((item < items).then_some(item), Lane { rank, lanes_log: self.lanes_log });
                match self.left.blocks.is_scalar() && self.right.is_scalar() {
                    true => scalars.multiply::<1>(item, lane),
                    false => self.multiply::<STRIP>(item, lane),
                }
            },
        );
    }
}

declare!("amg_multiply": MultiplyEntries<T>);
