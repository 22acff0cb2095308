//! Eliminates Cholesky's pivots in a tile, a strip of columns at a time: by substitution within the
//! strip, and by a product for the columns after it. Nothing is inverted but single pivots.

use super::Verdict;
use super::factor::{TILE_THREADS, Tile};
use super::form::Twist;
use super::product::{Fragments, Sheet};
use crate::Scalar;
use crate::ptr::strided;
use crate::simt::{self, WARP};

const STRIP: usize = 8;

/// The strip that is being eliminated.
#[derive(Clone, Copy)]
struct Strip<T> {
    /// Its first column of the tile, and how many of its columns are pivots.
    first: usize,
    pivots: usize,
    /// What the earlier columns have left of it.
    given: Sheet<T>,
    /// Receives the factor's columns, and zeros in place of those that are not pivots.
    solved: Sheet<T>,
}

impl<T: Scalar, const IS_TENSOR: bool, const IS_PIVOTED: bool> Tile<'_, T, IS_TENSOR, IS_PIVOTED> {
    /// Finishes the tile's part of the panel, and tells those who wait for it.
    #[inline(always)]
    pub unsafe fn eliminate(&self, negated: &mut Fragments<T>) {
        let (is_diagonal, above) = (self.down == self.across, Sheet::<T>::whole());
        let (given, solved) = (above.from(0, Self::SIZE), above.from(0, Self::SIZE + STRIP));
        if !is_diagonal {
            self.fetch_diagonal_tile(above);
            let pivot = simt::thread();
            if pivot < self.pivots() {
                above.set(pivot, pivot, T::from_real(1.0 / above.get(pivot, pivot).re()));
            }
        }
        for first in strided(0, self.pivots(), STRIP) {
            negated.for_each(
                |strip| strip == first,
                #[inline(always)]
                |row, column, entry| given.set(row, column % STRIP, -*entry),
            );
            simt::sync_block();
            let strip = Strip { first, pivots: self.pivots() - first, given, solved };
            if is_diagonal {
                self.factor_strip(strip);
            } else if simt::thread() < Self::SIZE {
                self.solve_strip(strip, above.from(first, first));
            }
            simt::sync_block();
            if strip.pivots <= STRIP && simt::thread() == 0 {
                simt::store_release(self.counter(0, self.down), self.across as u32 + 1);
            }
            let quarter_end = Fragments::<T>::corner().1 + Fragments::<T>::SIDE;
            if self.has_quarter() && quarter_end > first + strip.pivots.min(STRIP) {
                let right = if is_diagonal { solved } else { above.from(0, first) };
                negated.add_product::<STRIP, IS_TENSOR>(solved, right, Twist::NONE);
            }
        }
    }

    /// A thread takes a row. The triangle has the inverses of its pivots in their place.
    #[inline(always)]
    unsafe fn solve_strip(&self, strip: Strip<T>, triangle: Sheet<T>) {
        let (row, mut entries) = (simt::thread(), [T::ZERO; STRIP]);
        for column in 0..STRIP {
            let mut rest = strip.given.get(row, column);
            for earlier in 0..column {
                rest = (-entries[earlier]).mul_add(triangle.get(column, earlier).conj(), rest);
            }
            let entry = rest.scaled(triangle.get(column, column).re());
            entries[column] = if column < strip.pivots { entry } else { T::ZERO };
        }
        self.store_row(strip, row, entries);
    }

    /// Each warp factors the strip's own rows in its first lanes, and takes a quarter of the tile's
    /// rows along in the next.
    #[inline(always)]
    unsafe fn factor_strip(&self, strip: Strip<T>) {
        let (lane, share) = (simt::lane(), Self::SIZE * WARP / TILE_THREADS);
        let row =
            if lane < STRIP { strip.first + lane } else { simt::warp() * share + lane % share };
        let mut entries = [T::ZERO; STRIP];
        for column in 0..STRIP {
            entries[column] = strip.given.get(row, column);
        }
        let mut root = 0.0;
        for column in 0..STRIP {
            let inverse = simt::inverse_root(simt::shuffle(entries[column].re(), column));
            let mut entry = entries[column].scaled(inverse);
            if row == strip.first + column {
                (root, entry) = (entry.re(), T::from_real(entry.re()));
            }
            let is_kept = column < strip.pivots && row >= strip.first + column;
            entries[column] = if is_kept { entry } else { T::ZERO };
            for later in 0..STRIP {
                if later > column {
                    let mirrored = simt::shuffle(entries[column], later).conj();
                    entries[later] = (-entries[column]).mul_add(mirrored, entries[later]);
                }
            }
        }
        if (STRIP..STRIP + share).contains(&lane) {
            self.store_row(strip, row, entries);
        } else if simt::thread() < strip.pivots.min(STRIP) && !root.is_finite() {
            // A pivot that is not positive has a root of NaN.
            let column = self.front.first_column as usize + self.corner().1 + row;
            Verdict::of_fault(column).add_to(self.kernel.verdict);
        }
    }

    #[inline(always)]
    unsafe fn store_row(&self, strip: Strip<T>, row: usize, entries: [T; STRIP]) {
        let (top, left) = self.corner();
        let (first, pitch) = self.panel(0, top + row, left + strip.first);
        for column in 0..STRIP {
            strip.solved.set(row, column, entries[column]);
            if column < strip.pivots && row < self.extent().0 {
                first.set(column * pitch, entries[column]);
            }
        }
    }
}
