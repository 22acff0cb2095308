//! Dense values by columns or by rows, with a stride.

use axeb_core::{Result, require};

/// How the values of a matrix lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Columns start so many elements apart.
    ByColumns(usize),
    /// Rows start so many elements apart.
    ByRows(usize),
}

impl Storage {
    /// The length and the number of the lines, and their stride.
    fn lines(self, (rows, columns): (usize, usize)) -> (usize, usize, usize) {
        match self {
            Self::ByColumns(stride) => (rows, columns, stride),
            Self::ByRows(stride) => (columns, rows, stride),
        }
    }

    /// The elements from the first entry of a matrix of this shape to past its last.
    pub fn extent(self, shape: (usize, usize)) -> usize {
        match self.lines(shape) {
            (0, ..) | (_, 0, _) => 0,
            (len, count, stride) => (count - 1).saturating_mul(stride).saturating_add(len),
        }
    }

    /// An error unless so many elements hold a matrix of this shape.
    pub fn check(self, shape: (usize, usize), elements: usize) -> Result<()> {
        let ((len, _, stride), (rows, columns)) = (self.lines(shape), shape);
        require!(
            stride >= len,
            "a stride of {stride} is less than the {len} entries that it spans"
        );
        let needed = self.extent(shape);
        require!(
            needed <= elements,
            "{rows} x {columns} entries at a stride of {stride} need {needed} elements, not {elements}"
        );
        Ok(())
    }
}
