//! cuBLAS's vector operations, with scalars on the host.

use std::ffi::c_int;

use axeb::Buffer;

use super::Real;
use super::library::{self, Opaque, Owned, call, functions};
use crate::Result;

functions! {
    /// The part of `cublas_api.h` that is used.
    Cublas {
        create = "cublasCreate_v2"(handle: *mut Opaque);
        destroy = "cublasDestroy_v2"(handle: Opaque);
        dot = "cublas?dot_v2"(
            handle: Opaque, n: c_int, x: *const T, x_step: c_int, y: *const T, y_step: c_int,
            result: *mut T,
        );
        nrm2 = "cublas?nrm2_v2"(handle: Opaque, n: c_int, x: *const T, step: c_int, result: *mut T);
        axpy = "cublas?axpy_v2"(
            handle: Opaque, n: c_int, alpha: *const T, x: *const T, x_step: c_int, y: *mut T,
            y_step: c_int,
        );
        scal = "cublas?scal_v2"(handle: Opaque, n: c_int, alpha: *const T, x: *mut T, step: c_int);
    }
}

/// A cuBLAS handle on the default stream.
pub struct Blas<T> {
    api: Cublas<T>,
    handle: Owned,
}

// SAFETY, throughout: each pointer is to a host scalar, or to a buffer of the length given.
impl<T: Real> Blas<T> {
    pub fn open() -> Result<Self> {
        // The loader may not find this dependency alone. If it is missing, the next load fails.
        let _ = library::open("libcublasLt.so.13");
        let api = Cublas::find_in(library::open("libcublas.so.13")?)?;
        let handle = unsafe { Owned::new(|out| call!(api, create(out)), api.destroy)? };
        Ok(Self { api, handle })
    }

    pub fn dot(&self, x: &Buffer<T>, y: &Buffer<T>) -> Result<f64> {
        let (n, mut dot) = (common_len(x, y), T::ZERO);
        unsafe { call!(self.api, dot(self.handle.raw, n, x.ptr().0, 1, y.ptr().0, 1, &mut dot))? };
        Ok(dot.re())
    }

    pub fn norm(&self, x: &Buffer<T>) -> Result<f64> {
        let (n, mut norm) = (x.len() as c_int, T::ZERO);
        unsafe { call!(self.api, nrm2(self.handle.raw, n, x.ptr().0, 1, &mut norm))? };
        Ok(norm.re())
    }

    /// `y += alpha x`.
    pub fn axpy(&self, alpha: f64, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        let (n, alpha) = (common_len(x, y), T::from_real(alpha));
        unsafe { call!(self.api, axpy(self.handle.raw, n, &alpha, x.ptr().0, 1, y.ptr().0, 1)) }
    }

    /// `x *= alpha`.
    pub fn scale(&self, alpha: f64, x: &mut Buffer<T>) -> Result<()> {
        let (n, alpha) = (x.len() as c_int, T::from_real(alpha));
        unsafe { call!(self.api, scal(self.handle.raw, n, &alpha, x.ptr().0, 1)) }
    }
}

fn common_len<T: Real>(x: &Buffer<T>, y: &Buffer<T>) -> c_int {
    assert_eq!(x.len(), y.len());
    x.len() as c_int
}
