//! A lower triangle: SpSV and SpSM.
//!
//! SAFETY, throughout: as for block matrices.

use std::ffi::c_int;

use axeb::{Buffer, Device, Layout, RightSides, SparseMatrix};
use cudarc::driver::CudaContext;

use super::Real;
use super::cusparse::{
    ALG_DEFAULT, NON_TRANSPOSE, NON_UNIT_LOWER, ORDER_COLUMN, ORDER_ROW, TRANSPOSE,
};
use super::library::{Owned, call};
use super::matrix::Matrix;
use super::scalars::{Operands, Triangle};
use crate::triangular::{Substitution, synchronized_ms};
use crate::{GPU, Result};

/// A device on the default stream, where cuSPARSE works.
pub fn default_stream() -> Result<Device> {
    // This makes the primary context current on this thread, and the device keeps it alive.
    let _context = CudaContext::new(GPU)?;
    Ok(unsafe { Device::on_stream(std::ptr::null_mut())? })
}

pub struct Peer<T> {
    a: Matrix<T>,
    operation: c_int,
}

impl<T: Real> Peer<T> {
    pub fn new(device: &Device, lower: &SparseMatrix<T>, is_transposed: bool) -> Result<Self> {
        let operation = if is_transposed { TRANSPOSE } else { NON_TRANSPOSE };
        Ok(Self { a: Matrix::upload(device, lower)?, operation })
    }

    fn analyze(&self) -> Result<Triangle> {
        Triangle::analyze(&self.a, NON_UNIT_LOWER, self.operation)
    }

    #[rustfmt::skip]
    fn spsm_ms(&self, b: &Buffer<T>, x: &Buffer<T>, sides: RightSides<T>) -> Result<f64> {
        let (a, api, operation) = (&self.a, &self.a.api, self.operation);
        let (rows, count) = (i64::from(a.block_rows), sides.count as i64);
        let (stride, order) = match sides.layout {
            Layout::ColumnMajor => (rows, ORDER_COLUMN),
            Layout::RowMajor => (count, ORDER_ROW),
        };
        let dense = |buffer: &Buffer<T>| unsafe {
            let create = |out| call!(api, create_dn_mat(
                out, rows, count, stride, buffer.address().cast(), T::DATA_TYPE, order,
            ));
            Owned::new(create, api.destroy_dn_mat)
        };
        let (matrix, device) = (Operands::of_triangle(a, NON_UNIT_LOWER)?.matrix, b.device());
        let (b, x, mut bytes) = (dense(b)?, dense(x)?, 0);
        unsafe {
            let analysis =
                Owned::new(|out| call!(api, create_spsm_descr(out)), api.destroy_spsm_descr)?;
            call!(api, spsm_buffer_size(
                a.handle.raw, operation, NON_TRANSPOSE, &T::ONE, matrix.raw, b.raw, x.raw,
                T::DATA_TYPE, ALG_DEFAULT, analysis.raw, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes)?;
            call!(api, spsm_analysis(
                a.handle.raw, operation, NON_TRANSPOSE, &T::ONE, matrix.raw, b.raw, x.raw,
                T::DATA_TYPE, ALG_DEFAULT, analysis.raw, workspace.address().cast(),
            ))?;
            synchronized_ms(device, || call!(api, spsm_solve(
                a.handle.raw, operation, NON_TRANSPOSE, &T::ONE, matrix.raw, b.raw, x.raw,
                T::DATA_TYPE, ALG_DEFAULT, analysis.raw,
            )))
        }
    }
}

impl<T: Real> Substitution<T> for Peer<T> {
    fn analysis_ms(&self) -> Result<f64> {
        synchronized_ms(self.a.values.device(), || self.analyze())
    }

    fn solve_ms(&mut self, b: &Buffer<T>, x: &mut Buffer<T>, sides: RightSides<T>) -> Result<f64> {
        if sides.count > 1 {
            return self.spsm_ms(b, x, sides);
        }
        let triangle = self.analyze()?;
        synchronized_ms(b.device(), || triangle.solve(&self.a, b, x))
    }
}
