//! Views of dense matrices.

use std::ops::Range;

use faer::{Conj, MatMut, MatRef};

/// A matrix in host memory, at any strides. It is only an address: every use of it is unsafe.
#[derive(Clone, Copy)]
pub struct Block<T> {
    first: *mut T,
    rows: usize,
    columns: usize,
    strides: [usize; 2],
    is_conjugated: bool,
}

// SAFETY: a block is only an address.
unsafe impl<T> Send for Block<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Block<T> {}

impl<T: Copy> Block<T> {
    /// With so many elements from one row to the next, and from one column to the next.
    pub fn strided(first: *mut T, (rows, columns): (usize, usize), strides: [usize; 2]) -> Self {
        Self { first, rows, columns, strides, is_conjugated: false }
    }

    /// Columns that start `pitch` elements apart.
    pub fn by_columns(first: *mut T, (rows, columns): (usize, usize), pitch: usize) -> Self {
        Self::strided(first, (rows, columns), [1, pitch])
    }

    /// Rows that follow one another.
    pub fn by_rows(first: *mut T, (rows, columns): (usize, usize)) -> Self {
        Self::strided(first, (rows, columns), [columns, 1])
    }

    /// Some of its rows.
    #[must_use]
    pub fn rows(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.rows);
        Self {
            first: self.first.wrapping_add(range.start * self.strides[0]),
            rows: range.len(),
            ..self
        }
    }

    /// Its transpose.
    #[must_use]
    pub fn transposed(self) -> Self {
        let Self { rows, columns, strides: [down, across], .. } = self;
        Self { rows: columns, columns: rows, strides: [across, down], ..self }
    }

    /// Its complex conjugate, to read from.
    #[must_use]
    pub fn conjugated(self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self }
    }

    /// Its conjugate transpose, to read from.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.transposed().conjugated()
    }

    pub(crate) fn conj(self) -> Conj {
        if self.is_conjugated { Conj::Yes } else { Conj::No }
    }

    pub(crate) unsafe fn read<'a>(self) -> MatRef<'a, T> {
        let [down, across] = self.strides.map(|stride| stride as isize);
        // SAFETY: the contract of `Dense`.
        unsafe { MatRef::from_raw_parts(self.first, self.rows, self.columns, down, across) }
    }

    pub(crate) unsafe fn write<'a>(self) -> MatMut<'a, T> {
        let [down, across] = self.strides.map(|stride| stride as isize);
        // SAFETY: the contract of `Dense`.
        unsafe { MatMut::from_raw_parts_mut(self.first, self.rows, self.columns, down, across) }
    }
}
