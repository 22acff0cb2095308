//! A matrix on the GPU as cuSPARSE takes it, and what the block and scalar routines share.

use std::ffi::c_int;

use axeb::{Buffer, Device, SparseMatrix};
use cudarc::driver::result::memcpy_dtod_async;

use super::Real;
use super::cusparse::Cusparse;
use super::library::{Owned, call};
use crate::Result;

/// BSR arrays, room for their factor, and a cuSPARSE handle on the default stream.
pub struct Matrix<T> {
    pub api: Cusparse<T>,
    pub handle: Owned,
    /// Describes a general matrix that counts from 0.
    pub general: Owned,
    pub block_rows: c_int,
    pub blocks: c_int,
    pub block_size: c_int,
    pub row_starts: Buffer<u32>,
    pub columns: Buffer<u32>,
    pub values: Buffer<T>,
    /// L and U, on the same pattern.
    pub factor: Buffer<T>,
    /// The vector between the two triangular solves.
    pub between: Buffer<T>,
    /// A second vector, for the analyses that ask for an input and an output.
    pub spare: Buffer<T>,
}

impl<T: Real> Matrix<T> {
    pub fn upload(device: &Device, a: &SparseMatrix<T>) -> Result<Self> {
        let api = Cusparse::load()?;
        let pattern = a.pattern();
        let matrix = Self {
            // SAFETY: a constructor with its destructor.
            handle: unsafe { Owned::new(|out| call!(api, create(out)), api.destroy)? },
            general: new_description(&api)?,
            api,
            block_rows: pattern.rows().try_into()?,
            blocks: pattern.columns().len().try_into()?,
            block_size: a.block_size().try_into()?,
            row_starts: device.upload(pattern.row_starts())?,
            columns: device.upload(pattern.columns())?,
            values: device.upload(a.values())?,
            factor: device.upload(a.values())?,
            between: device.zeros(a.rows())?,
            spare: device.zeros(a.rows())?,
        };
        device.synchronize()?;
        Ok(matrix)
    }

    /// The row starts and the columns. All are below 2^31, so they read the same as signed.
    pub fn indices(&self) -> (*mut c_int, *mut c_int) {
        (self.row_starts.ptr().0.cast(), self.columns.ptr().0.cast())
    }

    /// A buffer for cuSPARSE's own use.
    pub fn workspace(&self, bytes: usize) -> Result<Buffer<u8>> {
        // An empty buffer has no device address.
        Ok(self.values.device().zeros(bytes.max(1))?)
    }

    /// Queues a copy of the values into the factor, as cuSPARSE factors in place.
    pub fn reset_factor(&self) -> Result<()> {
        let (to, from) = (self.factor.ptr().0 as u64, self.values.ptr().0 as u64);
        let bytes = self.values.len() * size_of::<T>();
        // SAFETY: both buffers have this size.
        unsafe { memcpy_dtod_async(to, from, bytes, std::ptr::null_mut())? };
        Ok(())
    }
}

/// A `cusparseMatDescr_t` with its defaults.
pub fn new_description<T>(api: &Cusparse<T>) -> Result<Owned> {
    // SAFETY: a constructor with its destructor.
    unsafe { Owned::new(|out| call!(api, create_mat_descr(out)), api.destroy_mat_descr) }
}
