//! The stored factor, and the substitutions with it.

use std::ops::Range;

use axeb_core::{Result, Scalar, memory};

use super::Symmetry;
use super::front::Axis;
use super::line::Line;
use super::pivot::{Pivot, with_offsets};
use super::products::{Columns, subtract_multiple};

/// Some columns of `L`, or of `U^T`, which have a unit diagonal.
pub(super) struct Trapezoid<T> {
    /// The lines of the matrix that it covers, starting with those of its pivots.
    indices: Vec<u32>,
    /// The entries under the diagonal, column by column.
    values: Vec<T>,
}

impl<T: Scalar> Trapezoid<T> {
    /// From columns whose last rows are `lines`.
    pub fn new(lines: &[Line<T>], columns: Columns<T>) -> Result<Self> {
        let (first, mut values) = (columns.rows - lines.len(), Vec::new());
        memory::reserve(&mut values, entries_before(columns.count, lines.len()))?;
        for column in 0..columns.count {
            values.extend_from_slice(&columns.column(column)[first + column + 1..]);
        }
        Ok(Self { indices: memory::collect(lines.iter().map(|line| line.index))?, values })
    }

    /// `U^T`, from `(D U)^T`.
    pub fn divided_by(mut self, pivots: &[Pivot<T>]) -> Self {
        for (column, pivot) in with_offsets(pivots) {
            if let Pivot::Single(pivot) = pivot {
                let (inverse, span) = (pivot.recip(), self.span(column));
                self.values[span].iter_mut().for_each(|value| *value = *value * inverse);
            }
        }
        self
    }

    fn span(&self, column: usize) -> Range<usize> {
        let rows = self.indices.len();
        entries_before(column, rows)..entries_before(column + 1, rows)
    }

    fn column(&self, column: usize) -> &[T] {
        &self.values[self.span(column)]
    }

    fn gather<'a>(&self, x: &[T], work: &'a mut [T]) -> &'a mut [T] {
        work.iter_mut().zip(&self.indices).for_each(|(to, &index)| *to = x[index as usize]);
        &mut work[..self.indices.len()]
    }

    fn scatter(&self, work: &[T], x: &mut [T]) {
        work.iter().zip(&self.indices).for_each(|(&value, &index)| x[index as usize] = value);
    }
}

fn entries_before(column: usize, rows: usize) -> usize {
    column * rows - column * (column + 1) / 2
}

/// Consecutive pivots of a front. It lists its own lines, so later exchanges do not touch it.
pub(super) struct Panel<T> {
    /// The lines that its pivots take.
    pub width: usize,
    pub pivots: Vec<Pivot<T>>,
    pub lower: Trapezoid<T>,
    /// `None` if it mirrors `lower`.
    pub upper: Option<Trapezoid<T>>,
}

impl<T: Scalar> Panel<T> {
    fn side(&self, axis: Axis) -> &Trapezoid<T> {
        self.upper.as_ref().filter(|_| axis == Axis::Columns).unwrap_or(&self.lower)
    }

    /// The rows or the columns that it covers, whichever are more.
    pub fn lines(&self) -> usize {
        self.lower.indices.len().max(self.side(Axis::Columns).indices.len())
    }

    pub fn entries(&self) -> usize {
        let upper = self.upper.as_ref().map_or(0, |upper| upper.values.len());
        self.width + self.lower.values.len() + upper
    }

    /// The row and the column of each pivot.
    pub fn pivot_places(&self) -> impl Iterator<Item = (&u32, &u32)> {
        self.lower.indices[..self.width].iter().zip(&self.side(Axis::Columns).indices)
    }

    /// Writes the factors of the determinant at the rows of its pivots.
    pub fn write_pivots(&self, symmetry: Symmetry, by_row: &mut [T]) {
        for (offset, pivot) in with_offsets(&self.pivots) {
            let row = |step: usize| self.lower.indices[offset + step] as usize;
            match pivot {
                Pivot::Single(value) => by_row[row(0)] = value,
                Pivot::Pair(pair) => [by_row[row(0)], by_row[row(1)]] = pair.factors(symmetry),
            }
        }
    }

    /// Its part of `b <- D^-1 L^-1 b`. If the equations are the columns, `U^T` stands for `L`.
    pub fn forward(&self, equations: Axis, symmetry: Symmetry, b: &mut [T], work: &mut [T]) {
        let side = self.side(equations);
        let work = side.gather(b, work);
        for column in 0..self.width {
            let known = work[column];
            subtract_multiple(&mut work[column + 1..], known, side.column(column));
        }
        for (at, pivot) in with_offsets(&self.pivots) {
            match pivot {
                Pivot::Single(value) => work[at] = work[at] * value.recip(),
                Pivot::Pair(pair) => {
                    [work[at], work[at + 1]] =
                        pair.inverse(symmetry).map(|row| row[0] * work[at] + row[1] * work[at + 1]);
                }
            }
        }
        side.scatter(work, b);
    }

    /// Its part of `x <- U^-1 b`. If the equations are the columns, `L^T` stands for `U`.
    pub fn backward(
        &self,
        equations: Axis,
        symmetry: Symmetry,
        b: &[T],
        x: &mut [T],
        work: &mut [T],
    ) {
        let unknowns = self.side(equations.crossing());
        let work = unknowns.gather(x, work);
        for (column, &equation) in
            self.side(equations).indices[..self.width].iter().enumerate().rev()
        {
            let terms = unknowns.column(column).iter().zip(&work[column + 1..]);
            let sum =
                terms.fold(T::ZERO, |sum, (&entry, &known)| sum + symmetry.mirror(entry) * known);
            work[column] = b[equation as usize] - sum;
        }
        unknowns.scatter(&work[..self.width], x);
    }
}
