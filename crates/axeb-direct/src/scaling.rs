//! The scaled copy of a matrix that LDL' and LU factor.

use axeb_core::{Pattern, Result, Scalar};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::compressed::Compressed;
use axeb_kernels::frontal::Form;
use axeb_kernels::scaling::{ScaleRows, ScaleValues};

use crate::Symbolic;

/// Each factorisation starts from the analysis's scales, and fits them to its own values.
pub(crate) struct Scaling<T> {
    is_symmetric: bool,
    block_size: usize,
    row_starts: Buffer<u32>,
    columns: Buffer<u32>,
    analyzed: Buffer<f64>,
    /// For a symmetric matrix, which takes two steps.
    halfway: Buffer<f64>,
    rows: Buffer<f64>,
    pub values: Buffer<T>,
}

impl<T: Scalar> Scaling<T> {
    pub fn new(
        device: &Device,
        symbolic: &Symbolic,
        (pattern, block_size): (&Pattern, usize),
    ) -> Result<Self> {
        let is_symmetric = symbolic.form() != Form::General;
        let mut scaling = Self {
            is_symmetric,
            block_size,
            row_starts: device.upload(pattern.row_starts())?,
            columns: device.upload(pattern.columns())?,
            analyzed: device.upload(&symbolic.pivoting.scales)?,
            halfway: device.zeros(if is_symmetric { symbolic.rows() } else { 0 })?,
            rows: device.zeros(symbolic.rows())?,
            values: device.zeros(symbolic.stored_values)?,
        };
        if device.is_rehearsal() {
            // SAFETY: a rehearsal touches no memory.
            unsafe { scaling.load(Ptr::NULL)? };
        }
        Ok(scaling)
    }

    /// Those of the rows, and those of the columns.
    pub fn scales(&self) -> [&Buffer<f64>; 2] {
        [&self.rows, if self.is_symmetric { &self.rows } else { &self.analyzed }]
    }

    /// Has later loads start from other scales. Returns those that they replace.
    pub fn start_from(&mut self, scales: &[f64]) -> Result<Vec<f64>> {
        let replaced = self.analyzed.to_vec()?;
        self.analyzed.write(scales)?;
        Ok(replaced)
    }

    /// # Safety
    ///
    /// `values` are those of the analysed pattern, on the device.
    pub unsafe fn load(&mut self, values: Ptr<T>) -> Result<()> {
        let Self { is_symmetric, block_size, .. } = *self;
        let (device, len) = (self.rows.device(), self.rows.len());
        let matrix =
            Compressed { row_starts: self.row_starts.ptr(), columns: self.columns.ptr(), values };
        // SAFETY, throughout: the caller's contract, and the rest was sized for the pattern.
        let step = |from: &Buffer<f64>, to: &Buffer<f64>| unsafe {
            let kernel =
                ScaleRows { matrix, column_scales: from.ptr(), row_scales: to.ptr(), is_symmetric };
            Launch::new(kernel, len).block_size(block_size).run(device)
        };
        if is_symmetric {
            step(&self.analyzed, &self.halfway)?;
        }
        step(if is_symmetric { &self.halfway } else { &self.analyzed }, &self.rows)?;
        let [row_scales, column_scales] = self.scales().map(Buffer::ptr);
        let kernel = ScaleValues { matrix, row_scales, column_scales, scaled: self.values.ptr() };
        unsafe { Launch::new(kernel, len).block_size(block_size).run(device) }
    }
}
