//! `C = A B` on a GPU, for a `B` whose rows are short and sorted. Nothing is hashed, so no row of `C`
//! is too long and no sum changes its order.

use core::ops::Range;

use super::{Blocks, Lane, NONE, Rows, across_team, for_teams_or_warps, split, team_sum};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::sliced::seek;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// A lane keeps its place in so many rows of `B`.
pub const HELD_ROWS: usize = 8;

/// Whether a row of `A` has far more entries than a team has cursors.
#[inline(always)]
unsafe fn is_long(left: Rows, row: usize, lanes_log: u32) -> bool {
    left.entries(row).len() > (3 * HELD_ROWS) << lanes_log && lanes_log < simt::WARP.ilog2()
}

/// A place in a row of `B`.
#[derive(Clone, Copy)]
struct Cursor {
    entry: u32,
    end: u32,
    /// That of the entry, or [`NONE`] at the end.
    column: u32,
}

impl Cursor {
    /// At column `floor` or the next, in the rows that a lane's first [`HELD_ROWS`] entries of `A` name.
    #[inline(always)]
    unsafe fn all(
        [left, right]: [Rows; 2],
        entries: &Range<usize>,
        lane: Lane,
        floor: u32,
    ) -> [Self; HELD_ROWS] {
        let mut cursors = [Self { entry: 0, end: 0, column: NONE }; HELD_ROWS];
        for held in 0..HELD_ROWS {
            let entry = lane.entry(entries, held);
            if entry < entries.end {
                let row = right.entries(left.columns.index(entry));
                (cursors[held].entry, cursors[held].end) = (row.start as u32, row.end as u32);
            }
        }
        for held in 0..HELD_ROWS {
            let cursor = &mut cursors[held];
            if floor > 0 {
                let mut rest = cursor.entry as usize..cursor.end as usize;
                seek(right.columns, &mut rest, floor);
                cursor.entry = rest.start as u32;
            }
            if cursor.entry < cursor.end {
                cursor.column = right.columns.get(cursor.entry as usize);
            }
        }
        cursors
    }

    /// Moves on, if it is at this column.
    #[inline(always)]
    unsafe fn pass(&mut self, right: Rows, column: u32) {
        let is_there = self.column == column;
        self.entry += u32::from(is_there);
        self.column = if is_there { NONE } else { self.column };
        if is_there & (self.entry < self.end) {
            self.column = right.columns.get(self.entry as usize);
        }
    }
}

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
    /// The least column from `floor` on, in a lane's share of the rows that have no cursor.
    #[inline(always)]
    unsafe fn next(&self, entries: Range<usize>, lane: Lane, floor: u32) -> u32 {
        let mut least = NONE;
        for entry in lane.share(entries) {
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
        let entries = row.filter(is_wanted).map_or(0..0, |row| self.left.entries(row));
        let mut cursors = Cursor::all([self.left, self.right], &entries, lane, 0);
        let others = entries.start + (HELD_ROWS << lane.lanes_log)..entries.end;
        let (mut of_others, mut len) = (self.next(others.clone(), lane, 0), 0);
        let (writes, at) = (lane.rank == 0 && self.product.columns.is_given(), row.unwrap_or(0));
        let first = if writes { self.product.starts.index(at) } else { 0 };
        loop {
            let mut own = of_others;
            for held in 0..HELD_ROWS {
                own = own.min(cursors[held].column);
            }
            if !simt::any(own != NONE) {
                break;
            }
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
                for held in 0..HELD_ROWS {
                    cursors[held].pass(self.right, least);
                }
                if of_others == least {
                    of_others = self.next(others.clone(), lane, least + 1);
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
        for_teams_or_warps(
            (rows, self.lanes_log),
            #[inline(always)]
            |row| is_long(self.left, row, self.lanes_log),
            #[inline(always)]
            |row, lane| self.merge(row, lane, sums),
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

/// The values, by the same merge. An item is a piece of a scalar row of `C`.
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

/// The values in a line that one merge serves.
const STRIP: usize = 3;

impl<T: Scalar> MultiplyEntries<T> {
    /// Sums the `LEN` values from column `first` on, in one line of some blocks of `C`, over the entries
    /// of `A` that the team can hold. With `adds`, there were earlier ones.
    #[inline(always)]
    unsafe fn merge<const LEN: usize>(
        &self,
        (piece, line, first): (Range<usize>, usize, usize),
        (entries, adds): (&Range<usize>, bool),
        lane: Lane,
    ) {
        let (Self { left, right, product, .. }, is_scalar) = (*self, LEN == 1);
        let column_at =
            |entry: usize| if entry < piece.end { product.rows.columns.get(entry) } else { NONE };
        let (mut entry, mut column) = (piece.start, column_at(piece.start));
        let floor = if self.spread_log > 0 { column } else { 0 };
        let mut cursors = Cursor::all([left.blocks.rows, right.rows], entries, lane, floor);
        let mut factors = [T::ZERO; HELD_ROWS];
        for held in 0..HELD_ROWS {
            if is_scalar && lane.entry(entries, held) < entries.end {
                factors[held] = left.get(lane.entry(entries, held), 0, 0);
            }
        }
        while simt::any(column != NONE) {
            let (mut sums, mut terms) = ([T::ZERO; LEN], [T::ZERO; HELD_ROWS]);
            let (next, sought) = (column_at(entry + 1), column.min(NONE - 1));
            // All loads of a scalar step are under way together.
            for held in 0..HELD_ROWS {
                let found = cursors[held].entry as usize;
                match cursors[held].column == sought {
                    false => {}
                    true if is_scalar => terms[held] = right.values.get(found),
                    true => self.add(&mut sums, (lane.entry(entries, held), line), (found, first)),
                }
                cursors[held].pass(right.rows, sought);
            }
            for held in 0..if is_scalar { HELD_ROWS } else { 0 } {
                sums[0] = factors[held].mul_add(terms[held], sums[0]);
            }
            for within in 0..LEN {
                let sum = team_sum(sums[within], lane.lanes_log);
                if column != NONE && lane.rank == 0 && first + within < product.width {
                    let place = product.line(entry, line).at(first + within);
                    place.set(0, if adds { place.get(0) + sum } else { sum });
                }
            }
            (entry, column) = (entry + 1, next);
        }
    }

    /// Adds a line of a block of `A` times some columns of one of `B`. Those past its end are anything.
    #[inline(always)]
    unsafe fn add<const LEN: usize>(
        &self,
        sums: &mut [T; LEN],
        (entry, line): (usize, usize),
        (found, first): (usize, usize),
    ) {
        for inner in 0..self.right.height {
            let (factor, values) =
                (self.left.get(entry, line, inner), self.right.line(found, inner));
            for within in 0..LEN {
                let value = values.get((first + within).min(self.right.width - 1));
                sums[within] = factor.mul_add(value, sums[within]);
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply<const LEN: usize>(&self, item: Option<usize>, lane: Lane) {
        let (product, pieces) = (self.product, 1 << self.spread_log);
        let (row, line) = split(item.unwrap_or(0) >> self.spread_log, product.height);
        let whole = item.map_or(0..0, |_| product.rows.entries(row));
        let each = (whole.len() + pieces - 1) >> self.spread_log;
        let start = whole.start + each * (item.unwrap_or(0) & (pieces - 1));
        let piece = start..whole.end.min(start + each);
        let mut entries = if piece.is_empty() { 0..0 } else { self.left.blocks.rows.entries(row) };
        let mut adds = false;
        while simt::any(!entries.is_empty()) {
            let piece = if entries.is_empty() { 0..0 } else { piece.clone() };
            for first in crate::ptr::strided(0, product.width, LEN) {
                self.merge::<LEN>((piece.clone(), line, first), (&entries, adds), lane);
            }
            (entries.start, adds) = (entries.start + (HELD_ROWS << lane.lanes_log), true);
        }
    }
}

impl<T: Scalar> Kernel for MultiplyEntries<T> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, items: usize, _: &mut Sums) {
        let square = |size| Self {
            left: Adjoint { blocks: self.left.blocks.shaped(size, size), ..self.left },
            right: self.right.shaped(size, size),
            product: self.product.shaped(size, size),
            ..*self
        };
        for_teams_or_warps(
            (items, self.lanes_log),
            #[inline(always)]
            |item| {
                let (row, _) = split(item >> self.spread_log, self.product.height);
                is_long(self.left.blocks.rows, row, self.lanes_log)
            },
            #[inline(always)]
            |item, lane| match [self.product.height, self.right.height, self.product.width] {
                [1, 1, 1] => square(1).multiply::<1>(item, lane),
                [3, 3, 3] => square(3).multiply::<STRIP>(item, lane),
                _ => self.multiply::<STRIP>(item, lane),
            },
        );
    }
}

declare!("amg_multiply": MultiplyEntries<T>);
