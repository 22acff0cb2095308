//! Gathers a tile of a front: the matrix's entries, and then each child's, so in a fixed order.

use super::factor::{TILE_THREADS, Tile};
use super::product::{Fragments, Sheet};
use super::{Child, Trapezoid};
use crate::ptr::strided;
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

const WARPS: usize = TILE_THREADS / WARP;
/// A warp loads so many of a child's columns at once.
const BATCH: usize = 8;
/// The rows of a tile that a lane takes, at most.
const MOST_ROWS: usize = 2;

/// The rows and the columns of a child's update that land in a tile: the first and the end of each.
#[derive(Clone, Copy)]
struct Share {
    child: Child,
    rows: [u32; 2],
    columns: [u32; 2],
}

impl Share {
    /// That of a lane.
    #[inline(always)]
    unsafe fn of_lane(self, lane: usize) -> Self {
        let word = |bits: u32| simt::shuffle_bits(bits, lane);
        let Child { update, rows, first_relative, .. } = self.child;
        let update = u64::from(word(update as u32)) | u64::from(word((update >> 32) as u32)) << 32;
        Self {
            child: Child {
                update,
                rows: word(rows),
                first_relative: word(first_relative),
                first_cut: 0,
            },
            rows: [word(self.rows[0]), word(self.rows[1])],
            columns: [word(self.columns[0]), word(self.columns[1])],
        }
    }
}

impl<T: Scalar, const IS_TENSOR: bool, const IS_PIVOTED: bool> Tile<'_, T, IS_TENSOR, IS_PIVOTED> {
    const LANE_ROWS: usize = Self::SIZE / WARP;

    /// Returns minus the tile.
    #[inline(always)]
    pub unsafe fn assemble(&self) -> Fragments<T> {
        let (sheet, children) = (Sheet::<T>::whole(), self.front.children as usize);
        let (entries, mut share) = (self.entry_range(self.side), self.share(simt::lane()));
        for turn in 0..Self::SIZE * Self::SIZE / TILE_THREADS {
            let index = turn * TILE_THREADS + simt::thread();
            sheet.set(index % Self::SIZE, index / Self::SIZE, T::ZERO);
        }
        simt::sync_block();
        self.place_entries(sheet, entries, false);
        if self.has_both_sides() {
            self.place_entries(sheet, self.entry_range(1), true);
        }
        for first in strided(0, children, WARP) {
            if first > 0 {
                share = self.share(first + simt::lane());
            }
            let Share { rows, columns, .. } = share;
            let mut lanes = simt::ballot(rows[0] < rows[1] && columns[0] < columns[1]);
            while lanes != 0 {
                let share = share.of_lane(lanes.trailing_zeros() as usize);
                for turn in 0..self.sides() {
                    self.add_child(sheet, share, turn == 1);
                }
                lanes &= lanes - 1;
            }
        }
        simt::sync_block();
        let mut negated = Fragments::ZERO;
        negated.for_each(
            |_| true,
            #[inline(always)]
            |row, column, entry: &mut T| *entry = -sheet.get(row, column),
        );
        simt::sync_block();
        negated
    }

    /// The first and the end of the matrix's entries in the tile's columns.
    #[inline(always)]
    unsafe fn entry_range(&self, side: usize) -> [usize; 2] {
        let first = side * self.kernel.second_side.columns + self.front.first_column as usize;
        let starts = self.kernel.entry_starts.at(first + self.corner().1);
        if self.pivots() == 0 { [0; 2] } else { [starts.index(0), starts.index(self.pivots())] }
    }

    #[inline(always)]
    unsafe fn place_entries(&self, sheet: Sheet<T>, [first, end]: [usize; 2], is_above: bool) {
        for index in strided(first + simt::thread(), end, TILE_THREADS) {
            let entry = self.kernel.entries.get(index);
            if entry.row() / Self::SIZE == self.down {
                let value = self.form().mirror(self.kernel.values.get(entry.source as usize));
                let (row, column) = (entry.row() % Self::SIZE, entry.place as usize % Self::SIZE);
                sheet.mirrored_if(is_above, row, column).set(0, 0, value);
            }
        }
    }

    /// Empty if there is no such child.
    #[inline(always)]
    unsafe fn share(&self, number: usize) -> Share {
        let mut child = Child { update: 0, rows: 0, first_relative: 0, first_cut: 0 };
        if number < self.front.children as usize {
            child = self.kernel.children.get(self.front.first_child as usize + number);
        }
        if child.rows == 0 || self.front.rows as usize <= Self::SIZE {
            return Share { child, rows: [0, child.rows], columns: [0, child.rows] };
        }
        let cuts = self.kernel.cuts.at(child.first_cut as usize);
        let range = |tile: usize| [cuts.get(tile), cuts.get(tile + 1)];
        Share { child, rows: range(self.down), columns: range(self.across) }
    }

    /// Warps take the columns in turn, and lanes the rows. With `is_above`, the second side
    /// goes above the diagonal.
    #[inline(always)]
    unsafe fn add_child(
        &self,
        sheet: Sheet<T>,
        Share { child, rows, columns }: Share,
        is_above: bool,
    ) {
        let relative = self.kernel.relative.at(child.first_relative as usize);
        let in_tile =
            |index: u32, end: u32| relative.get(index.min(end - 1) as usize) % Self::SIZE as u32;
        let (lane, warp) = (simt::lane() as u32, simt::warp() as u32);
        let lane_column = in_tile(columns[0] + warp + lane * WARPS as u32, columns[1]);
        let row = |turn: usize| rows[0] + lane + (turn * WARP) as u32;
        let mut tile_rows = [0; MOST_ROWS];
        for turn in 0..Self::LANE_ROWS {
            tile_rows[turn] = in_tile(row(turn), rows[1]) as usize;
        }
        let layout = Trapezoid::new::<T>(child.rows as usize, Self::SIZE);
        let update: Ptr<T> =
            self.arena(self.side + usize::from(is_above)).at(child.update as usize);

        for first in strided(0, (columns[1] - columns[0]).div_ceil(WARPS as u32) as usize, BATCH) {
            let column = |step: usize| columns[0] + warp + ((first + step) * WARPS) as u32;
            let is_there = |step, turn| {
                column(step) < columns[1]
                    && (column(step) + u32::from(is_above)..rows[1]).contains(&row(turn))
            };
            let mut values = [[T::ZERO; MOST_ROWS]; BATCH];
            for step in 0..BATCH {
                let top = update
                    .at(layout.at(row(0) as usize, column(step).min(columns[1] - 1) as usize));
                for turn in 0..Self::LANE_ROWS {
                    if is_there(step, turn) {
                        values[step][turn] = simt::load_streaming(top.at(turn * WARP));
                    }
                }
            }
            if first == 0 {
                simt::sync_block();
            }
            for step in 0..BATCH {
                let across = simt::shuffle_bits(lane_column, first + step) as usize;
                for turn in 0..Self::LANE_ROWS {
                    if is_there(step, turn) {
                        let place = sheet.mirrored_if(is_above, tile_rows[turn], across);
                        place.set(0, 0, place.get(0, 0) + values[step][turn]);
                    }
                }
            }
        }
    }
}
