//! Dense matrices on a device, and copies of their blocks.

use std::ops::Range;

use axeb_core::{DenseMatrix, Result, Scalar, memory, require};

use crate::copy::copy;
use crate::transfer::{Side, Transfer};
use crate::{Buffer, Device, Storage};

/// A column-major dense matrix on a device. Entry `(i, j)` is element `i + j * stride` of its buffer.
///
/// A block is a range of rows and a range of columns. On the host it is column-major too, with a
/// stride of its own, so it can be part of a larger matrix.
#[derive(Debug)]
pub struct DeviceMatrix<T> {
    buffer: Buffer<T>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<T: Scalar> DeviceMatrix<T> {
    /// A matrix of zeros, whose stride is its number of rows.
    pub fn zeros(device: &Device, (rows, columns): (usize, usize)) -> Result<Self> {
        Self::from_buffer(device.zeros(rows.saturating_mul(columns))?, (rows, columns), rows)
    }

    /// A copy of a host matrix.
    pub fn upload(device: &Device, matrix: &DenseMatrix<T>) -> Result<Self> {
        let shape = (matrix.rows(), matrix.columns());
        Self::from_buffer(device.upload(matrix.values())?, shape, matrix.rows())
    }

    /// A matrix in a buffer, which may be borrowed.
    pub fn from_buffer(buffer: Buffer<T>, shape: (usize, usize), stride: usize) -> Result<Self> {
        Storage::ByColumns(stride).check(shape, buffer.len())?;
        Ok(Self { buffer, rows: shape.0, columns: shape.1, stride })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The elements from the start of one column to that of the next.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The memory.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The memory, without the shape.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// Where a block starts, which must be inside the matrix.
    fn side(&self, rows: &Range<usize>, columns: &Range<usize>) -> Result<Side> {
        let is_within = |range: &Range<usize>, end| range.start <= range.end && range.end <= end;
        require!(
            is_within(rows, self.rows) && is_within(columns, self.columns),
            "rows {rows:?} and columns {columns:?} are outside a matrix of {} x {}",
            self.rows,
            self.columns
        );
        let offset = columns.start.saturating_mul(self.stride).saturating_add(rows.start);
        Ok(Side::new(self.buffer.ptr().at(offset).0, self.stride))
    }

    fn transfer(to: Side, from: Side, rows: Range<usize>, columns: Range<usize>) -> Transfer {
        Transfer::new(to, from, rows.len().saturating_mul(size_of::<T>()), columns.len())
    }

    /// Overwrites a block with host data whose columns start `stride` elements apart.
    pub fn write_block(
        &mut self,
        rows: Range<usize>,
        columns: Range<usize>,
        data: &[T],
        stride: usize,
    ) -> Result<()> {
        let to = self.side(&rows, &columns)?;
        Storage::ByColumns(stride).check((rows.len(), columns.len()), data.len())?;
        let transfer = Self::transfer(to, Side::new(data.as_ptr(), stride), rows, columns);
        // SAFETY: both sides were checked just now.
        unsafe { copy(Some(self.buffer.device()), None, transfer) }
    }

    /// Waits for the work so far, and reads a block. What lies between its columns in `data` stays.
    pub fn read_block(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        data: &mut [T],
        stride: usize,
    ) -> Result<()> {
        let from = self.side(&rows, &columns)?;
        Storage::ByColumns(stride).check((rows.len(), columns.len()), data.len())?;
        let transfer = Self::transfer(Side::new(data.as_mut_ptr(), stride), from, rows, columns);
        // SAFETY: both sides were checked just now.
        unsafe { copy(None, Some(self.buffer.device()), transfer) }
    }

    /// Copies a block of a matrix on any device, so that its first entry lands at `(row, column)`.
    pub fn copy_block(
        &mut self,
        (row, column): (usize, usize),
        source: &Self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<()> {
        let from = source.side(&rows, &columns)?;
        let moved = |first: usize, range: &Range<usize>| first..first.saturating_add(range.len());
        let to = self.side(&moved(row, &rows), &moved(column, &columns))?;
        let transfer = Self::transfer(to, from, rows, columns);
        // SAFETY: both sides were checked just now.
        unsafe { copy(Some(self.buffer.device()), Some(source.buffer.device()), transfer) }
    }

    /// [`DeviceMatrix::read_block`] for the whole matrix.
    pub fn to_host(&self) -> Result<DenseMatrix<T>> {
        let mut values = memory::zeros(self.rows * self.columns)?;
        self.read_block(0..self.rows, 0..self.columns, &mut values, self.rows)?;
        DenseMatrix::new(self.rows, self.columns, values)
    }
}
