//! Eliminates the pivots of a tile, a window at a time, in the forms that choose them.

use super::factor::{TILE_THREADS, Tile};
use super::form::Twist;
use super::product::{Band, Fragments, Sheet};
use super::threads::Threads;
use super::window::{Findings, WINDOW, Window};
use super::{Form, Verdict};
use crate::Scalar;
use crate::ptr::strided;
use crate::simt;

/// A window's columns are padded with zeros to a multiple of this.
const RUN: usize = 8;

/// The window that is being eliminated.
#[derive(Clone, Copy)]
struct Columns<T> {
    /// Its first column of the tile, and its number of pivots.
    first: usize,
    len: usize,
    /// Its columns of this tile, and of the diagonal tile on the other side.
    own: Sheet<T>,
    other: Sheet<T>,
}

impl<T: Scalar, const IS_TENSOR: bool, const IS_PIVOTED: bool> Tile<'_, T, IS_TENSOR, IS_PIVOTED> {
    /// Finishes the tile's part of the panel, and tells those who wait for it.
    #[inline(always)]
    pub unsafe fn eliminate_windows(&self, negated: &mut Fragments<T>) {
        let (is_diagonal, above) = (self.down == self.across, Sheet::<T>::whole());
        let own = above.from(0, 2 * WINDOW);
        if !is_diagonal {
            self.fetch_diagonal_tile(above);
        }
        for first in strided(0, self.pivots(), WINDOW) {
            let other = match (is_diagonal, self.has_both_sides()) {
                (false, _) => above.from(0, first),
                (true, true) => above,
                (true, false) => own,
            };
            let columns = Columns { first, len: (self.pivots() - first).min(WINDOW), own, other };
            let pivot = self
                .load_pivots(self.corner().1 + first, if is_diagonal { 0 } else { columns.len });
            self.lay_out(columns, negated);
            let negatives = match is_diagonal {
                true => self.factor_window(columns, above.from(0, WINDOW)),
                false => self.negatives(pivot),
            };
            self.finish_columns(columns, negatives);
            if first + columns.len == self.pivots() && simt::thread() < self.sides() {
                let counter = self.counter(self.side + simt::thread(), self.down);
                simt::store_release(counter, self.across as u32 + 1);
            }
            let quarter_end = Fragments::<T>::corner().1 + Fragments::<T>::SIDE;
            if self.has_quarter() && quarter_end > first + columns.len {
                let twist = Twist::new(self.form(), negatives);
                for run in strided(0, columns.len, RUN) {
                    let (a, b) = (own.from(0, run), other.from(0, run));
                    negated.add_product::<RUN, IS_TENSOR>(a, b, twist.from(run));
                }
            }
            simt::sync_block();
        }
    }

    /// Moves the window's columns from registers to shared memory, and its rows if they are kept.
    #[inline(always)]
    unsafe fn lay_out(
        &self,
        Columns { first, len, own, other }: Columns<T>,
        negated: &mut Fragments<T>,
    ) {
        let padded = first..first + len.next_multiple_of(RUN);
        let value = |line: usize, entry: T| if line < first + len { -entry } else { T::ZERO };
        negated.for_each(
            |strip| padded.contains(&strip),
            #[inline(always)]
            |row, column, entry| own.set(row, column - first, value(column, *entry)),
        );
        if self.has_both_sides() {
            negated.for_each(
                |_| true,
                #[inline(always)]
                |row, column, entry| {
                    if padded.contains(&row) {
                        other.set(column, row - first, value(row, *entry));
                    }
                },
            );
        }
        simt::sync_block();
    }

    /// Leaves its factors in its place. Returns a bit for each negative pivot.
    #[inline(always)]
    unsafe fn factor_window(
        &self,
        Columns { first, len, own, other }: Columns<T>,
        matrix: Sheet<T>,
    ) -> u32 {
        let (form, row) = (self.form(), simt::lane());
        let (left, right) = (own.from(first, 0), other.from(first, 0));
        let entries = Threads::gather(
            #[inline(always)]
            |column| {
                let is_mirrored = form != Form::General && row < column;
                let entry = left.mirrored_if(is_mirrored, row, column).get(0, 0);
                if is_mirrored { form.mirror(entry) } else { entry }
            },
        );
        simt::sync_block();
        Threads::scatter(
            entries,
            #[inline(always)]
            |column, entry| {
                let identity = if row == column { T::ONE } else { T::ZERO };
                matrix.set(row, column, entry);
                left.set_if(row < len, row, column, identity);
                right.set_if(row < len, row, column, identity);
            },
        );
        simt::sync_block();

        let first_column = self.front.first_column as usize + self.corner().1 + first;
        let pivots = self.kernel.pivots.at(first_column);
        let window = Window { hands: Threads, form, len, matrix, left, right, pivots };
        let Findings { negatives, perturbed, least } = window.factor();
        if simt::thread() == 0 {
            Verdict::of_window(perturbed, least).add_to(self.kernel.verdict);
        }
        negatives
    }

    /// Multiplies the rows outside the window by the inverse of the other side's factor of it, and
    /// stores them in the panel.
    #[inline(always)]
    unsafe fn finish_columns(
        &self,
        Columns { first, len, own, other }: Columns<T>,
        negatives: u32,
    ) {
        let (is_diagonal, end) = (self.down == self.across, self.extent().0.min(Self::SIZE));
        let (outside, band) =
            (if is_diagonal { first + len } else { 0 }..end, Band::<T>::corner().0);
        let is_busy = band + Band::<T>::ROWS > outside.start && band < outside.end;
        for turn in 0..self.sides() {
            let (own, other) = if turn == 0 { (own, other) } else { (other, own) };
            let mut product = Band::<T>::ZERO;
            for run in strided(0, if is_busy { len } else { 0 }, RUN) {
                let (a, b) = (own.from(0, run), other.from(first, run));
                product.add_product::<RUN, IS_TENSOR>(a, b, Twist::new(self.form(), 0));
            }
            simt::sync_block();
            product.for_each(
                |strip| is_busy && strip < len,
                #[inline(always)]
                |row, column, entry| {
                    if outside.contains(&row) && column < len {
                        own.set(
                            row,
                            column,
                            Twist { negatives, conjugates: false }.from(column).apply(*entry),
                        );
                    }
                },
            );
            simt::sync_block();
            self.store_columns(self.side + turn, own, [first, len], end);
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn store_columns(
        &self,
        side: usize,
        sheet: Sheet<T>,
        [first, len]: [usize; 2],
        rows: usize,
    ) {
        let ((top, left), row) = (self.corner(), simt::thread() % Self::SIZE);
        let (target, pitch) = self.panel(side, top + row, left + first);
        let len = if row < rows { len } else { 0 };
        let step = TILE_THREADS / Self::SIZE;
        for run in strided(simt::thread() / Self::SIZE, len, RUN) {
            let mut entries = [T::ZERO; RUN];
            for turn in 0..RUN / step {
                entries[turn] = sheet.get(row, run + turn * step);
            }
            for turn in 0..RUN / step {
                if run + turn * step < len {
                    simt::offset(target, (run + turn * step) as u32, pitch as u32)
                        .set(0, entries[turn]);
                }
            }
        }
    }
}
