//! Views of a front's parts in host memory.

use std::ops::Range;

use axeb_core::Scalar;
use axeb_faer::Block;
use axeb_kernels::Ptr;
use axeb_kernels::frontal::Trapezoid;

/// A panel or an update, addressed by the rows and columns of its front.
#[derive(Clone, Copy)]
pub(super) struct Stored<T> {
    pub first: Ptr<T>,
    pub layout: Trapezoid,
    /// The front's row and column of its first entry.
    pub corner: usize,
}

impl<T: Scalar> Stored<T> {
    /// Where a column's entry in row 0 would be.
    pub fn column(self, column: usize) -> Ptr<T> {
        self.first.at(self.layout.at(0, column - self.corner)).back(self.corner)
    }

    /// Some rows of a column.
    ///
    /// # Safety
    ///
    /// They are stored, and nothing writes to them meanwhile.
    pub unsafe fn entries<'a>(self, rows: Range<usize>, column: usize) -> &'a [T] {
        // SAFETY: the caller's contract.
        unsafe { std::slice::from_raw_parts(self.column(column).at(rows.start).0, rows.len()) }
    }

    /// The columns are in one block.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Block<T> {
        let pitch = self.layout.pitch(columns.start - self.corner);
        Block::by_columns(
            self.column(columns.start).at(rows.start).0,
            (rows.len(), columns.len()),
            pitch,
        )
    }
}
