//! cuSOLVER's dense LU and Cholesky, on the default stream.
//!
//! SAFETY, throughout: the calls follow `cusolverDn.h`, and each buffer has the size that is given.

use std::ffi::c_int;

use axeb::Buffer;

use super::CudaScalar;
use super::library::{self, Opaque, Owned, call, functions};
use crate::Result;

const LOWER: c_int = 0;
const PLAIN: c_int = 0;

functions! {
    /// The part of `cusolverDn.h` that is used.
    Api {
        create = "cusolverDnCreate"(handle: *mut Opaque);
        destroy = "cusolverDnDestroy"(handle: Opaque);
        getrf_size = "cusolverDn?getrf_bufferSize"(
            handle: Opaque, m: c_int, n: c_int, a: *mut T, stride: c_int, size: *mut c_int,
        );
        getrf = "cusolverDn?getrf"(
            handle: Opaque, m: c_int, n: c_int, a: *mut T, stride: c_int, work: *mut T,
            pivots: *mut c_int, info: *mut c_int,
        );
        getrs = "cusolverDn?getrs"(
            handle: Opaque, operation: c_int, n: c_int, sides: c_int, a: *const T, stride: c_int,
            pivots: *const c_int, b: *mut T, b_stride: c_int, info: *mut c_int,
        );
        potrf_size = "cusolverDn?potrf_bufferSize"(
            handle: Opaque, side: c_int, n: c_int, a: *mut T, stride: c_int, size: *mut c_int,
        );
        potrf = "cusolverDn?potrf"(
            handle: Opaque, side: c_int, n: c_int, a: *mut T, stride: c_int, work: *mut T,
            size: c_int, info: *mut c_int,
        );
        potrs = "cusolverDn?potrs"(
            handle: Opaque, side: c_int, n: c_int, sides: c_int, a: *const T, stride: c_int,
            b: *mut T, b_stride: c_int, info: *mut c_int,
        );
    }
}

/// A handle, and the work space for one size of matrix.
pub struct Cusolver<T> {
    api: Api<T>,
    handle: Owned,
    n: c_int,
    is_cholesky: bool,
    work: Buffer<T>,
    pivots: Buffer<c_int>,
    info: Buffer<c_int>,
}

impl<T: CudaScalar> Cusolver<T> {
    pub fn new(a: &Buffer<T>, rows: usize, is_cholesky: bool) -> Result<Self> {
        // The loader may not find these dependencies alone. If one is missing, the last load fails.
        for needed in
            ["libcublasLt.so.13", "libcublas.so.13", "libnvJitLink.so.13", "libcusparse.so.12"]
        {
            let _ = library::open(needed);
        }
        let api = Api::find_in(library::open("libcusolver.so.12")?)?;
        let handle = unsafe { Owned::new(|out| call!(api, create(out)), api.destroy)? };
        let (device, n, mut size) = (a.device(), c_int::try_from(rows)?, 0);
        match is_cholesky {
            true => unsafe {
                call!(api, potrf_size(handle.raw, LOWER, n, a.address(), n, &mut size))?
            },
            false => unsafe {
                call!(api, getrf_size(handle.raw, n, n, a.address(), n, &mut size))?
            },
        }
        let (work, pivots, info) =
            (device.zeros(size.try_into()?)?, device.zeros(rows)?, device.zeros(1)?);
        Ok(Self { api, handle, n, is_cholesky, work, pivots, info })
    }

    pub fn factor(&self, a: &mut Buffer<T>) -> Result<()> {
        let (handle, n, a) = (self.handle.raw, self.n, a.address());
        let (work, size, info) =
            (self.work.address(), self.work.len() as c_int, self.info.address());
        match self.is_cholesky {
            true => unsafe { call!(self.api, potrf(handle, LOWER, n, a, n, work, size, info)) },
            false => unsafe {
                call!(self.api, getrf(handle, n, n, a, n, work, self.pivots.address(), info))
            },
        }
    }

    pub fn solve(&self, factor: &Buffer<T>, b: &mut Buffer<T>) -> Result<()> {
        let (handle, n, a, b) = (self.handle.raw, self.n, factor.address(), b.address());
        let (pivots, info) = (self.pivots.address(), self.info.address());
        match self.is_cholesky {
            true => unsafe { call!(self.api, potrs(handle, LOWER, n, 1, a, n, b, n, info)) },
            false => unsafe {
                call!(self.api, getrs(handle, PLAIN, n, 1, a, n, pivots, b, n, info))
            },
        }
    }
}
