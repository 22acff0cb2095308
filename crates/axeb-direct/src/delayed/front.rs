//! A dense front, whose rows and columns are called lines.

use std::ops::Range;

use axeb_core::Scalar;

use super::Symmetry;
use super::line::{Line, Noise};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Axis {
    Rows,
    Columns,
}

impl Axis {
    pub fn crossing(self) -> Self {
        if self == Self::Rows { Self::Columns } else { Self::Rows }
    }
}

/// Along each axis come the eliminated lines, the other fully summed ones, and then those that the
/// tree has below the front's pivots.
pub(super) struct Front<T: Scalar> {
    pub symmetry: Symmetry,
    /// By columns. Of a symmetric front, only the lower triangle counts.
    pub values: Vec<T>,
    /// For each of [`Symmetry::axes`].
    pub lines: [Vec<Line<T>>; 2],
    /// The pivots so far.
    pub done: usize,
    /// The lines of each axis that are not fully summed.
    pub below: usize,
}

impl<T: Scalar> Front<T> {
    pub fn is_symmetric(&self) -> bool {
        self.symmetry != Symmetry::General
    }

    /// Where things that are kept for each of [`Symmetry::axes`] are found.
    pub fn slot(&self, axis: Axis) -> usize {
        if self.is_symmetric() { 0 } else { axis as usize }
    }

    pub fn lines(&self, axis: Axis) -> &[Line<T>] {
        &self.lines[self.slot(axis)]
    }

    pub fn lines_mut(&mut self, axis: Axis) -> &mut [Line<T>] {
        &mut self.lines[self.slot(axis)]
    }

    pub fn len(&self, axis: Axis) -> usize {
        self.lines(axis).len()
    }

    /// The lines that are not eliminated.
    pub fn active(&self, axis: Axis) -> Range<usize> {
        self.done..self.len(axis)
    }

    /// Those of them that are fully summed.
    pub fn candidates(&self, axis: Axis) -> Range<usize> {
        self.done..self.len(axis) - self.below
    }

    /// Those of them that the parent takes over.
    pub fn delayed(&self, axis: Axis) -> impl Iterator<Item = usize> {
        self.candidates(axis).filter(move |&line| !self.lines(axis)[line].is_dropped)
    }

    /// The entry where a line of `axis` meets a crossing one.
    #[inline]
    pub fn entry(&self, axis: Axis, line: usize, crossing: usize) -> T {
        let (row, column) = if axis == Axis::Rows { (line, crossing) } else { (crossing, line) };
        let pitch = self.len(Axis::Rows);
        if self.is_symmetric() && row < column {
            self.symmetry.mirror(self.values[row * pitch + column])
        } else {
            self.values[column * pitch + row]
        }
    }

    /// Copies the active entries of a line to the same places of `target`.
    pub fn read(&self, axis: Axis, line: usize, target: &mut [T]) {
        let Range { start, end } = self.active(axis.crossing());
        let first_contiguous = match axis {
            Axis::Rows => end,
            Axis::Columns if self.is_symmetric() => line,
            Axis::Columns => start,
        };
        for (crossing, value) in (start..).zip(&mut target[start..first_contiguous]) {
            *value = self.entry(axis, line, crossing);
        }
        if first_contiguous < end {
            let column = &self.values[line * end..][..end];
            target[first_contiguous..end].copy_from_slice(&column[first_contiguous..]);
        }
    }

    /// Exchanges two active lines, of both axes if the front is symmetric.
    pub fn swap(&mut self, axis: Axis, first: usize, second: usize) {
        self.lines_mut(axis).swap(first, second);
        if self.is_symmetric() {
            return self.swap_in_triangle(first.min(second), first.max(second));
        }
        let pitch = self.len(Axis::Rows);
        let (between, along) = if axis == Axis::Rows { (1, pitch) } else { (pitch, 1) };
        for start in self.active(axis.crossing()).map(|crossing| crossing * along) {
            self.values.swap(start + first * between, start + second * between);
        }
    }

    fn swap_in_triangle(&mut self, low: usize, high: usize) {
        let (rows, symmetry) = (self.len(Axis::Rows), self.symmetry);
        let (values, at) = (&mut self.values, |row: usize, column: usize| column * rows + row);
        (self.done..low).for_each(|column| values.swap(at(low, column), at(high, column)));
        (high + 1..rows).for_each(|row| values.swap(at(row, low), at(row, high)));
        values.swap(at(low, low), at(high, high));
        // The entries between the two cross the diagonal.
        values[at(high, low)] = symmetry.mirror(values[at(high, low)]);
        for between in low + 1..high {
            let (left, lower) = (at(between, low), at(high, between));
            (values[left], values[lower]) =
                (symmetry.mirror(values[lower]), symmetry.mirror(values[left]));
        }
    }

    /// Drops the fully summed lines that hold only rounding errors.
    pub fn drop_negligible(&mut self, noise: Noise) {
        for &axis in self.symmetry.axes() {
            for line in self.candidates(axis) {
                let entries = self.active(axis.crossing()).map(|at| self.entry(axis, line, at));
                let crossing = &self.lines(axis.crossing())[self.done..];
                let is_negligible = noise.covers_all(entries, &self.lines(axis)[line], crossing);
                self.lines_mut(axis)[line].is_dropped = is_negligible;
            }
        }
    }
}
