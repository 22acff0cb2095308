//! Looks for a stable pivot, starting from one fully summed column.

use std::ops::Range;

use axeb_core::{Result, Scalar, require};
use axeb_kernels::scalar::larger;

use super::eliminate::Elimination;
use super::front::Axis;

/// No multiplier may exceed this, which is the reciprocal of the threshold `u`.
const MOST_GROWTH: f64 = 10.0;
/// A diagonal entry that keeps them under this is taken with no look at other pivots. If neither of
/// two does, their 2 x 2 pivot can pass its test only with a determinant that is safe to form.
const GOOD_GROWTH: f64 = 2.0;

/// The lines of the Schur complement that are at hand.
#[derive(Clone, Copy)]
pub(super) enum Fetched {
    /// The pivot's column.
    Column,
    /// The pivot's row, or the second column of a 2 x 2 pivot.
    Partner,
    Spare,
}

/// A pivot whose lines have been fetched.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    Entry { row: usize, column: usize },
    Diagonal(usize),
    Pair(usize, usize),
}

/// The largest of some entries. Its size is 0 if there are none.
#[derive(Clone, Copy)]
struct Largest {
    at: usize,
    size: f64,
}

impl<T: Scalar> Elimination<'_, T> {
    pub fn search(&mut self, column: usize) -> Result<Option<Choice>> {
        if !self.fetch_column(column, Fetched::Column) {
            Ok(None)
        } else if self.front.is_symmetric() {
            self.search_symmetric(column)
        } else {
            self.search_general(column)
        }
    }

    /// A fully summed entry that is large enough beside the rest of its column, and of its row. The
    /// row does not matter to stability, but a singular matrix needs `U` to be well conditioned.
    fn search_general(&mut self, column: usize) -> Result<Option<Choice>> {
        let best = self.largest(Fetched::Column, self.front.candidates(Axis::Rows), &[])?;
        if self.largest_below(Fetched::Column, Axis::Rows)? > MOST_GROWTH * best.size {
            return Ok(None);
        }
        let (Largest { at: row, size }, column) = self.search_rook(best, column)?;
        for (fetched, axis, line) in
            [(Fetched::Column, Axis::Rows, row), (Fetched::Partner, Axis::Columns, column)]
        {
            if self.largest_below(fetched, axis)? > self.allowed_growth(axis, line) * size {
                return Ok(None);
            }
        }
        Ok(Some(Choice::Entry { row, column }))
    }

    /// Moves to ever larger fully summed entries, until one is the largest in both its row and its
    /// column. Returns it and that column.
    fn search_rook(&mut self, mut best: Largest, mut column: usize) -> Result<(Largest, usize)> {
        let [rows, columns] = [Axis::Rows, Axis::Columns].map(|axis| self.front.candidates(axis));
        self.fetch(Axis::Rows, best.at, Fetched::Partner);
        loop {
            let in_row = self.largest(Fetched::Partner, columns.clone(), &[column])?;
            if in_row.size <= best.size || !self.fetch_column(in_row.at, Fetched::Spare) {
                return Ok((best, column));
            }
            let in_column = self.largest(Fetched::Spare, rows.clone(), &[])?;
            // Rounding may differ between an entry's row and its column.
            if in_column.size <= best.size {
                return Ok((best, column));
            }
            self.move_to(Fetched::Spare);
            if in_column.at != best.at {
                self.fetch(Axis::Rows, in_column.at, Fetched::Partner);
            }
            (best, column) = (in_column, in_row.at);
        }
    }

    /// Duff and Reid's tests, on two columns whose coupling is the largest fully summed one of both.
    /// Of their diagonal entries and their 2 x 2 pivot, it takes that with the least multipliers.
    fn search_symmetric(&mut self, mut line: usize) -> Result<Option<Choice>> {
        let candidates = self.front.candidates(Axis::Rows);
        let mut own = self.diagonal_growth(Fetched::Column, line)?;
        while own > GOOD_GROWTH {
            let Largest { at: partner, size } =
                self.largest(Fetched::Column, candidates.clone(), &[line])?;
            if size == 0.0 || !self.fetch_column(partner, Fetched::Partner) {
                break;
            }
            let other = self.diagonal_growth(Fetched::Partner, partner)?;
            let onward = self.largest(Fetched::Partner, candidates.clone(), &[line, partner])?;
            let is_last = other <= GOOD_GROWTH || onward.size <= size;
            if is_last && other > GOOD_GROWTH {
                let both = self.pair_growth(line, partner)?;
                if both < own.min(other) {
                    let is_allowed = self.is_allowed(both, &[line, partner]);
                    return Ok(is_allowed.then_some(Choice::Pair(line, partner)));
                }
            }
            if !is_last || other < own {
                self.move_to(Fetched::Partner);
                (line, own) = (partner, other);
            }
            if is_last {
                break;
            }
        }
        Ok(self.is_allowed(own, &[line]).then_some(Choice::Diagonal(line)))
    }

    fn is_allowed(&self, growth: f64, lines: &[usize]) -> bool {
        lines.iter().all(|&line| growth <= self.allowed_growth(Axis::Rows, line))
    }

    /// Multipliers a little over 1 can compound from front to front, until the pivots form a block
    /// that is singular to working precision. So a line that has grown much may not pass on more.
    fn allowed_growth(&self, axis: Axis, line: usize) -> f64 {
        let can_wait = self.front.below > 0;
        if can_wait && self.noise.has_grown(&self.front.lines(axis)[line]) {
            1.0
        } else {
            MOST_GROWTH
        }
    }

    /// The largest multiplier of a 1 x 1 pivot in a column that is not 0, or 1 if that is more.
    fn diagonal_growth(&self, fetched: Fetched, line: usize) -> Result<f64> {
        let largest = self.largest(fetched, self.front.active(Axis::Rows), &[])?;
        Ok(largest.size / self.work.fetched[fetched as usize][line].abs())
    }

    /// A bound on the multipliers of a 2 x 2 pivot: `|D^-1|` times the largest other entries.
    fn pair_growth(&self, first: usize, second: usize) -> Result<f64> {
        let outside =
            |fetched| self.largest(fetched, self.front.active(Axis::Rows), &[first, second]);
        let sizes = [outside(Fetched::Column)?.size, outside(Fetched::Partner)?.size];
        let inverse = self.pair(first, second).inverse(self.front.symmetry);
        let bounds = inverse.map(|row| row[0].abs() * sizes[0] + row[1].abs() * sizes[1]);
        let bound = larger(bounds[0], bounds[1]);
        Ok(if bound.is_nan() { f64::INFINITY } else { bound })
    }

    /// Makes another fetched column that of the pivot.
    fn move_to(&mut self, column: Fetched) {
        self.work.fetched.swap(Fetched::Column as usize, column as usize);
    }

    /// Returns whether it holds more than rounding errors.
    fn fetch_column(&mut self, column: usize, into: Fetched) -> bool {
        self.fetch(Axis::Columns, column, into);
        let rows = self.front.active(Axis::Rows);
        let entries = self.work.fetched[into as usize][rows.clone()].iter().copied();
        let line = &self.front.lines(Axis::Columns)[column];
        !self.noise.covers_all(entries, line, &self.front.lines(Axis::Rows)[rows])
    }

    /// Among the entries in the `crossing` lines that are not fully summed.
    fn largest_below(&self, fetched: Fetched, crossing: Axis) -> Result<f64> {
        let below = self.front.candidates(crossing).end..self.front.len(crossing);
        Ok(self.largest(fetched, below, &[])?.size)
    }

    fn largest(&self, fetched: Fetched, among: Range<usize>, except: &[usize]) -> Result<Largest> {
        let (mut at, mut most) = (among.start, 0.0);
        for (place, entry) in among.clone().zip(&self.work.fetched[fetched as usize][among]) {
            let square = entry.abs_squared();
            if square <= most || except.contains(&place) {
                continue;
            }
            require!(square.is_finite(), "the factorisation overflows in {}", T::NAME);
            (at, most) = (place, square);
        }
        Ok(Largest { at, size: f64::sqrt(most) })
    }
}
