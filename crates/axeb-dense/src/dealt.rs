//! A dense matrix whose columns are dealt out to devices.

use std::ops::Range;

use axeb_core::{DenseMatrix, Result, Scalar, memory, require};
use axeb_device::{Buffer, Device, DeviceMatrix, Storage};
use axeb_kernels::dense::{CopyBlock, View};

use crate::deal::{Deal, Run};
use crate::routines;

/// Values that are stored by rows reach a device in pieces of about so many, and are turned there.
const STAGED_VALUES: usize = 1 << 22;

/// Tiles of columns go to each device in turn. Blocks are as those of a [`DeviceMatrix`], and may
/// span any of the devices.
pub struct DealtMatrix<T> {
    pub(crate) deal: Deal,
    pub(crate) parts: Vec<DeviceMatrix<T>>,
}

impl<T: Scalar> DealtMatrix<T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.parts[0].rows()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.deal.columns
    }

    pub(crate) fn device(&self, owner: usize) -> &Device {
        self.parts[owner].buffer().device()
    }

    /// All the columns of a device.
    pub(crate) fn part(&self, owner: usize) -> View<T> {
        let part = &self.parts[owner];
        View::by_columns(part.buffer().ptr(), (part.rows(), part.columns()), part.stride())
    }

    pub(crate) fn view(&self, run: &Run) -> View<T> {
        self.part(run.owner).some_columns(run.local.clone())
    }

    /// The runs of a block, and where each starts among `len` elements whose columns are `stride` apart.
    fn runs_at(
        &self,
        columns: Range<usize>,
        stride: usize,
        len: usize,
    ) -> Result<impl Iterator<Item = (Run, usize)> + use<T>> {
        require!(
            columns.start <= columns.end && columns.end <= self.columns(),
            "columns {columns:?} are outside a matrix of {}",
            self.columns()
        );
        let first = columns.start;
        Ok(self.deal.runs(columns).map(move |run| {
            let start = (run.columns.start - first).saturating_mul(stride).min(len);
            (run, start)
        }))
    }

    /// Overwrites a block with host data whose columns start `stride` elements apart.
    pub fn write_block(
        &mut self,
        rows: Range<usize>,
        columns: Range<usize>,
        data: &[T],
        stride: usize,
    ) -> Result<()> {
        self.runs_at(columns, stride, data.len())?.try_for_each(|(run, start)| {
            self.parts[run.owner].write_block(rows.clone(), run.local, &data[start..], stride)
        })
    }

    /// Waits for the work so far, and reads a block.
    pub fn read_block(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        data: &mut [T],
        stride: usize,
    ) -> Result<()> {
        self.runs_at(columns, stride, data.len())?.try_for_each(|(run, start)| {
            self.parts[run.owner].read_block(rows.clone(), run.local, &mut data[start..], stride)
        })
    }

    /// Copies a block of a matrix on any device, so that its first entry lands at `(row, column)`.
    pub fn copy_block(
        &mut self,
        (row, column): (usize, usize),
        source: &DeviceMatrix<T>,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<()> {
        let targets = column..column.saturating_add(columns.len());
        self.runs_at(targets, 1, usize::MAX)?.try_for_each(|(run, start)| {
            let taken = columns.start + start..columns.start + start + run.columns.len();
            self.parts[run.owner].copy_block((row, run.local.start), source, rows.clone(), taken)
        })
    }

    /// Overwrites it with values on the host.
    pub fn write(&mut self, values: &[T], storage: Storage) -> Result<()> {
        let (cpu, first) = (Device::cpu(None)?, values.as_ptr().cast_mut());
        // SAFETY: the values outlive the call, which only reads them, and on the CPU has then finished.
        self.copy_from(&unsafe { Buffer::borrow(&cpu, first, values.len())? }, storage)
    }

    /// The same from any device.
    pub fn copy_from(&mut self, values: &Buffer<T>, storage: Storage) -> Result<()> {
        let (shape, source) = ((self.rows(), self.columns()), values.device());
        storage.check(shape, values.len())?;
        let (given, is_by_rows) = match storage {
            Storage::ByColumns(stride) => (View::by_columns(values.ptr(), shape, stride), false),
            Storage::ByRows(stride) => (View::by_rows(values.ptr(), shape, stride), true),
        };
        for run in self.deal.runs(0..shape.1) {
            let (device, to) = (self.device(run.owner), self.view(&run));
            let from = given.some_columns(run.columns);
            let is_at_hand = device == source || device.gpu_info().or(source.gpu_info()).is_none();
            // SAFETY, throughout: each view is inside its buffer.
            if is_at_hand && (is_by_rows || device.gpu_info().is_none()) {
                unsafe { routines::copy(device, CopyBlock::new(to, from))? };
            } else if !is_by_rows {
                unsafe { routines::send((device, to), (source, from))? };
            } else {
                unsafe { turn_in_pieces((device, to), (source, from))? };
            }
        }
        Ok(())
    }

    /// [`DealtMatrix::read_block`] for the whole matrix.
    pub fn to_host(&self) -> Result<DenseMatrix<T>> {
        let (rows, columns) = (self.rows(), self.columns());
        let mut values = memory::zeros(rows * columns)?;
        self.read_block(0..rows, 0..columns, &mut values, rows)?;
        DenseMatrix::new(rows, columns, values)
    }
}

/// Copies from a view that is stored by rows, on another device, through as much room as can be had.
unsafe fn turn_in_pieces<T: Scalar>(
    (device, to): (&Device, View<T>),
    (source, from): (&Device, View<T>),
) -> Result<()> {
    let mut height = STAGED_VALUES.div_ceil(to.columns).min(to.rows).max(1);
    let room = loop {
        match device.unwritten::<T>(height * to.columns) {
            Err(axeb_core::Error::OutOfGpuMemory { .. }) if height > 1 => height /= 2,
            room => break room?,
        }
    };
    for rows in (0..to.rows).step_by(height).map(|top| top..to.rows.min(top + height)) {
        let staged = View::by_rows(room.ptr(), (rows.len(), to.columns), to.columns);
        // SAFETY: the caller vouches for both views, and the room holds a piece.
        unsafe {
            routines::send((device, staged), (source, from.some_rows(rows.clone())))?;
            routines::copy(device, CopyBlock::new(to.some_rows(rows), staged))?;
        }
    }
    Ok(())
}
