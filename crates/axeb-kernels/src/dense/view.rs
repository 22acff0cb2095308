//! A dense matrix at any strides.

use core::ops::Range;

use crate::{Ptr, Scalar};

/// Only an address and a shape: every use of the entries is unsafe.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct View<T> {
    /// The first entry.
    pub first: Ptr<T>,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The elements from one row to the next. It wraps if the view is reversed.
    pub down: usize,
    /// The same from one column to the next.
    pub across: usize,
    /// Whether entries are conjugated as they are read.
    pub is_conjugated: bool,
}

impl<T: Scalar> View<T> {
    /// Columns that start `pitch` elements apart.
    #[inline(always)]
    pub fn by_columns(first: Ptr<T>, (rows, columns): (usize, usize), pitch: usize) -> Self {
        Self { first, rows, columns, down: 1, across: pitch, is_conjugated: false }
    }

    /// Rows that start `pitch` elements apart.
    #[inline(always)]
    pub fn by_rows(first: Ptr<T>, (rows, columns): (usize, usize), pitch: usize) -> Self {
        Self::by_columns(first, (columns, rows), pitch).transposed()
    }

    /// Whether it has no entries.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    /// The address of an entry.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Ptr<T> {
        self.first.at(row.wrapping_mul(self.down)).at(column.wrapping_mul(self.across))
    }

    /// Reads an entry.
    #[inline(always)]
    pub unsafe fn get(self, row: usize, column: usize) -> T {
        let value = self.at(row, column).get(0);
        if self.is_conjugated { value.conj() } else { value }
    }

    /// Some of its rows and columns.
    #[inline(always)]
    #[must_use]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        debug_assert!(rows.end <= self.rows && columns.end <= self.columns);
        let first = self.at(rows.start, columns.start);
        Self { first, rows: rows.len(), columns: columns.len(), ..self }
    }

    /// Some of its rows.
    #[inline(always)]
    #[must_use]
    pub fn some_rows(self, rows: Range<usize>) -> Self {
        self.block(rows, 0..self.columns)
    }

    /// Some of its columns.
    #[inline(always)]
    #[must_use]
    pub fn some_columns(self, columns: Range<usize>) -> Self {
        self.block(0..self.rows, columns)
    }

    /// Its diagonal, as a column.
    #[inline(always)]
    #[must_use]
    pub fn diagonal(self) -> Self {
        Self {
            rows: self.rows.min(self.columns),
            columns: 1,
            down: self.down + self.across,
            ..self
        }
    }

    /// Its transpose.
    #[inline(always)]
    #[must_use]
    pub fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            down: self.across,
            across: self.down,
            ..self
        }
    }

    /// Its complex conjugate, to read from, or else itself.
    #[inline(always)]
    #[must_use]
    pub fn conjugated_if(self, condition: bool) -> Self {
        Self { is_conjugated: self.is_conjugated != condition, ..self }
    }

    /// Its conjugate transpose, to read from.
    #[inline(always)]
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.transposed().conjugated_if(true)
    }

    /// With its last row first.
    #[inline(always)]
    #[must_use]
    pub fn upside_down(self) -> Self {
        let first = self.at(self.rows.saturating_sub(1), 0);
        Self { first, down: self.down.wrapping_neg(), ..self }
    }
}
