//! Finds single blocks of a sliced matrix by their row and column.

use core::ops::Range;

use super::{Layout, Row};
use crate::block::{Block, BlockSize};
use crate::{Ptr, Scalar};

/// Finds a column by bisection, and drops the entries before it from `entries`.
#[inline(always)]
pub(crate) unsafe fn seek(
    columns: Ptr<u32>,
    entries: &mut Range<usize>,
    column: u32,
) -> Option<usize> {
    let mut end = entries.end;
    while entries.start < end {
        let middle = (entries.start + end) / 2;
        if columns.get(middle) < column { entries.start = middle + 1 } else { end = middle }
    }
    (end < entries.end && columns.get(end) == column).then_some(end)
}

/// A matrix in the sliced layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sliced<T> {
    /// The layout.
    pub layout: Layout,
    /// A block for each slot.
    pub values: Ptr<T>,
}

impl<T: Scalar> Sliced<T> {
    /// The position of the column of a block, given its index in the caller's arrays.
    #[inline(always)]
    pub(crate) unsafe fn neighbor(&self, source: usize) -> usize {
        self.layout.position_of.index(self.layout.row_columns.index(source))
    }

    /// The diagonal block at a position. It is zeros if the pattern lacks it.
    #[inline(always)]
    pub(crate) unsafe fn diagonal(&self, size: impl BlockSize, position: usize) -> Block<T> {
        let row = self.layout.row(position);
        row.diagonal.block(size, self.values, 0, row.within)
    }

    /// The block of `row` in one of the caller's block columns, or [`Block::NULL`].
    #[inline(always)]
    pub(crate) unsafe fn find(&self, size: impl BlockSize, row: &Row, column: usize) -> Block<T> {
        let (lower, upper) = (&row.entries.lower, &row.entries.upper);
        let block = |part: super::Part, entry| part.block(size, self.values, entry, row.within);
        match seek(self.layout.row_columns, &mut (lower.start..upper.end), column as u32) {
            None => Block::NULL,
            Some(source) if source < lower.end => block(row.lower, lower.end - 1 - source),
            Some(source) if source < upper.start => block(row.diagonal, 0),
            Some(source) => block(row.upper, source - upper.start),
        }
    }
}

impl<T: Scalar> Block<T> {
    /// An entry of a block that [`Sliced::find`] gave: 0 if there is none.
    #[inline(always)]
    pub(crate) unsafe fn entry_or_zero(self, row: usize, column: usize) -> T {
        if self.first.is_given() { self.column(column).get(row) } else { T::ZERO }
    }
}
