//! Sparse factorisations by cuDSS 1.0, with its defaults and its threading layer, on the default stream.
//!
//! SAFETY, throughout: the calls follow `cudss.h`, and each buffer outlives the work on it.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::time::Instant;

use axeb::{Buffer, Device, SparseMatrix};

use super::CudaScalar;
use super::library::{Opaque, Owned, call, open};
use crate::Result;
use crate::direct::{Factorization, Figures};
use crate::kind::Kind;

const ANALYSIS: c_int = 0b11;
const FACTORIZATION: c_int = 1 << 2;
const REFACTORIZATION: c_int = 1 << 3;
const SOLVE: c_int = 0b11_1111 << 4;
const INDEX_32: c_int = 10;
const GENERAL: c_int = 0;
const SYMMETRIC: c_int = 1;
const HERMITIAN: c_int = 2;
const SYMMETRIC_DEFINITE: c_int = 3;
const HERMITIAN_DEFINITE: c_int = 4;
const FULL_VIEW: c_int = 0;
const LOWER_VIEW: c_int = 1;
const FROM_ZERO: c_int = 0;
const BY_COLUMNS: c_int = 0;
const FACTOR_ENTRIES: c_int = 1;
const MEMORY_ESTIMATES: c_int = 13;

type Function<A> = unsafe extern "C" fn(A) -> c_int;

/// The library's functions.
pub struct Cudss<T> {
    create: Function<*mut Opaque>,
    destroy: Function<Opaque>,
    create_config: Function<*mut Opaque>,
    destroy_config: Function<Opaque>,
    destroy_matrix: Function<Opaque>,
    create_data: unsafe extern "C" fn(Opaque, *mut Opaque) -> c_int,
    destroy_data: unsafe extern "C" fn(Opaque, Opaque) -> c_int,
    set_threading: unsafe extern "C" fn(Opaque, *const c_char) -> c_int,
    set_values: unsafe extern "C" fn(Opaque, Opaque) -> c_int,
    get: unsafe extern "C" fn(Opaque, Opaque, c_int, *mut c_void, usize, *mut usize) -> c_int,
    execute: unsafe extern "C" fn(Opaque, c_int, Opaque, Opaque, Opaque, Opaque, Opaque) -> c_int,
    create_dense: unsafe extern "C" fn(*mut Opaque, i64, i64, i64, Opaque, c_int, c_int) -> c_int,
    create_csr: CreateCsr,
    scalar: PhantomData<T>,
}

#[rustfmt::skip]
type CreateCsr = unsafe extern "C" fn(
    *mut Opaque, i64, i64, i64, Opaque, Opaque, Opaque, Opaque, c_int, c_int, c_int, c_int, c_int,
    c_int,
) -> c_int;

impl<T: CudaScalar> Cudss<T> {
    pub fn load() -> Result<Self> {
        let library = open("libcudss.so.1")?;
        unsafe {
            Ok(Self {
                create: *library.get("cudssCreate")?,
                destroy: *library.get("cudssDestroy")?,
                create_config: *library.get("cudssConfigCreate")?,
                destroy_config: *library.get("cudssConfigDestroy")?,
                destroy_matrix: *library.get("cudssMatrixDestroy")?,
                create_data: *library.get("cudssDataCreate")?,
                destroy_data: *library.get("cudssDataDestroy")?,
                set_threading: *library.get("cudssSetThreadingLayer")?,
                set_values: *library.get("cudssMatrixSetValues")?,
                get: *library.get("cudssDataGet")?,
                execute: *library.get("cudssExecute")?,
                create_dense: *library.get("cudssMatrixCreateDn")?,
                create_csr: *library.get("cudssMatrixCreateCsr")?,
                scalar: PhantomData,
            })
        }
    }

    /// Puts the matrix on the GPU: its lower triangle, if that is enough.
    pub fn with_matrix(self, device: &Device, a: &SparseMatrix<T>, kind: Kind) -> Result<Peer<T>> {
        let (given, view) = match kind {
            Kind::General => (a.with_block_size(1)?, FULL_VIEW),
            _ => (crate::triangular::lower_triangle(a)?, LOWER_VIEW),
        };
        let handle = unsafe { Owned::new(|out| call!(self, create(out)), self.destroy)? };
        unsafe { call!(self, set_threading(handle.raw, c"libcudss_mtlayer_gomp.so.1".as_ptr()))? };
        Ok(Peer {
            config: unsafe {
                Owned::new(|out| call!(self, create_config(out)), self.destroy_config)?
            },
            handle,
            row_starts: device.upload(given.pattern().row_starts())?,
            columns: device.upload(given.pattern().columns())?,
            values: device.upload(given.values())?,
            vector: device.zeros(given.rows())?,
            given,
            matrix_type: matrix_type::<T>(kind),
            view,
            api: self,
        })
    }
}

fn matrix_type<T: CudaScalar>(kind: Kind) -> c_int {
    match kind {
        Kind::PositiveDefinite if T::IS_COMPLEX => HERMITIAN_DEFINITE,
        Kind::PositiveDefinite => SYMMETRIC_DEFINITE,
        Kind::Hermitian if T::IS_COMPLEX => HERMITIAN,
        Kind::Hermitian | Kind::ComplexSymmetric => SYMMETRIC,
        Kind::General => GENERAL,
    }
}

pub struct Peer<T> {
    api: Cudss<T>,
    config: Owned,
    handle: Owned,
    given: SparseMatrix<T>,
    matrix_type: c_int,
    view: c_int,
    row_starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<T>,
    /// Stands for `b` and `x` until there are any.
    vector: Buffer<T>,
}

impl<T: CudaScalar> Peer<T> {
    /// The values that cuDSS takes.
    pub fn values(&self) -> &[T] {
        self.given.values()
    }

    /// Analyses and factors.
    #[rustfmt::skip]
    pub fn factor(&self) -> Result<Factored<'_, T>> {
        let (api, rows, began) = (&self.api, self.given.rows() as i64, Instant::now());
        let create = |out| unsafe {
            call!(api, create_csr(
                out, rows, rows, self.values.len() as i64, self.row_starts.address().cast(),
                null_mut(), self.columns.address().cast(), self.values.address().cast(), INDEX_32,
                INDEX_32, T::DATA_TYPE, self.matrix_type, self.view, FROM_ZERO,
            ))
        };
        let matrix = unsafe { Owned::new(create, api.destroy_matrix)? };
        let mut factored = Factored { peer: self, matrix, data: null_mut(), analysis_ms: 0.0 };
        unsafe { call!(api, create_data(self.handle.raw, &mut factored.data))? };
        factored.execute(ANALYSIS, &self.vector, &self.vector)?;
        self.vector.device().synchronize()?;
        factored.analysis_ms = began.elapsed().as_secs_f64() * 1e3;
        factored.execute(FACTORIZATION, &self.vector, &self.vector)?;
        Ok(factored)
    }
}

pub struct Factored<'a, T> {
    peer: &'a Peer<T>,
    matrix: Owned,
    data: Opaque,
    analysis_ms: f64,
}

impl<T: CudaScalar> Factored<'_, T> {
    fn execute(&self, phase: c_int, b: &Buffer<T>, x: &Buffer<T>) -> Result<()> {
        let (Peer { api, handle, config, .. }, rows) = (self.peer, self.peer.given.rows() as i64);
        let dense = |vectors: &Buffer<T>| unsafe {
            let (count, first) = (vectors.len() as i64 / rows, vectors.address().cast());
            let create = |out| {
                call!(api, create_dense(out, rows, count, rows, first, T::DATA_TYPE, BY_COLUMNS))
            };
            Owned::new(create, api.destroy_matrix)
        };
        let (b, x) = (dense(b)?, dense(x)?);
        unsafe {
            call!(
                api,
                execute(handle.raw, phase, config.raw, self.data, self.matrix.raw, x.raw, b.raw)
            )
        }
    }

    fn numbers<const N: usize>(&self, which: c_int) -> Result<[i64; N]> {
        let (Peer { api, handle, .. }, mut numbers, mut written) = (self.peer, [0; N], 0);
        let (first, bytes) = (numbers.as_mut_ptr().cast(), size_of::<[i64; N]>());
        unsafe { call!(api, get(handle.raw, self.data, which, first, bytes, &mut written))? };
        Ok(numbers)
    }
}

impl<T: CudaScalar> Factorization<T> for Factored<'_, T> {
    fn refactor(&mut self, values: &Buffer<T>) -> Result<()> {
        unsafe { call!(self.peer.api, set_values(self.matrix.raw, values.address().cast()))? };
        self.execute(REFACTORIZATION, &self.peer.vector, &self.peer.vector)
    }

    fn solve(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.execute(SOLVE, b, x)
    }

    fn figures(&self) -> Result<Figures> {
        let ([nnz], [_, peak, ..]) =
            (self.numbers(FACTOR_ENTRIES)?, self.numbers::<16>(MEMORY_ESTIMATES)?);
        Ok(Figures {
            analysis_ms: self.analysis_ms,
            nnz: nnz as f64,
            flops: None,
            peak_bytes: peak as f64,
        })
    }
}

impl<T> Drop for Factored<'_, T> {
    fn drop(&mut self) {
        unsafe { (self.peer.api.destroy_data)(self.peer.handle.raw, self.data) };
    }
}
