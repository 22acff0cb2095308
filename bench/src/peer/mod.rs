//! Measures cuSPARSE, and checks its answers.
//!
//! It works on the default stream of the primary context, in memory that axeb allocates.

#![allow(unsafe_code)]

mod bicgstab;
mod blocks;
mod cublas;
pub mod cudss;
pub mod cusolver;
mod cusparse;
mod library;
mod matrix;
mod scalars;
pub mod triangular;

use std::ffi::c_int;
use std::time::Instant;

use axeb::{Buffer, C32, C64, Device, Options, Preconditioner, Random, Residual, Scalar, norm};

use self::bicgstab::Bicgstab;
use self::blocks::{BlockIlu, BlockProduct};
use self::cublas::Blas;
use self::matrix::Matrix;
use self::scalars::{ScalarIlu, ScalarProduct};
use crate::Result;
use crate::measurement::Measurement;
use crate::problem::System;
use crate::triangular::synchronized_ms;

/// The timed solve gets about this long.
const SOLVE_MS: f64 = 1000.0;
const WARM_UP_ITERATIONS: u32 = 3;

/// A scalar type, as the CUDA libraries name it.
pub trait CudaScalar: Scalar {
    /// The `cudaDataType`.
    const DATA_TYPE: c_int;
    /// The letter in the names of functions.
    const LETTER: &str;
}

impl CudaScalar for f32 {
    const DATA_TYPE: c_int = 0;
    const LETTER: &str = "S";
}

impl CudaScalar for f64 {
    const DATA_TYPE: c_int = 1;
    const LETTER: &str = "D";
}

impl CudaScalar for C32 {
    const DATA_TYPE: c_int = 4;
    const LETTER: &str = "C";
}

impl CudaScalar for C64 {
    const DATA_TYPE: c_int = 5;
    const LETTER: &str = "Z";
}

/// A precision in which cuSPARSE is measured.
pub trait Real: CudaScalar {}

impl Real for f32 {}
impl Real for f64 {}

trait Product<T> {
    /// Queues `y = A x`.
    fn multiply(&self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()>;
}

/// ILU(0), analysed.
trait Ilu<T> {
    /// Queues all that it takes to go from the matrix's values to a usable factor.
    fn refactor(&self) -> Result<()>;
    /// Queues `output = U^-1 L^-1 d`.
    fn apply(&self, d: &Buffer<T>, output: &mut Buffer<T>) -> Result<()>;
}

/// The peer's times, and how its preconditioner compares with ours.
pub struct Checked {
    pub measurement: Measurement,
    /// The relative difference between the two, applied to one random vector.
    pub apply_difference: f64,
    pub apply_agrees: bool,
}

pub fn measure<T: Real>(system: &System<T>, options: &Options) -> Result<Checked> {
    let device = &triangular::default_stream()?;
    let run = Run { device, system, options };
    let a = Matrix::upload(device, &system.a)?;
    if a.block_size == 1 {
        run.measure(&ScalarProduct::new(&a)?, || ScalarIlu::analyze(&a))
    } else {
        run.measure(&BlockProduct(&a), || BlockIlu::analyze(&a))
    }
}

struct Run<'a, T> {
    device: &'a Device,
    system: &'a System<T>,
    options: &'a Options,
}

impl<T: Real> Run<'_, T> {
    fn measure<I: Ilu<T>>(
        &self,
        product: &dyn Product<T>,
        analyze: impl Fn() -> Result<I>,
    ) -> Result<Checked> {
        let System { a, b } = self.system;
        let probe = Random::new(0).vector::<T>(a.rows())?;
        let (input, mut output) = (self.device.upload(&probe)?, self.device.zeros(a.rows())?);

        let analysis = synchronized_ms(self.device, &analyze)?;
        let ilu = analyze()?;
        let refactor = synchronized_ms(self.device, || ilu.refactor())?;
        let spmv = synchronized_ms(self.device, || product.multiply(&input, &mut output))?;
        let apply = synchronized_ms(self.device, || ilu.apply(&input, &mut output))?;
        let ours = Preconditioner::new(a, self.options)?.apply(&probe)?;
        let apply_difference = relative_difference(&output.to_vec()?, &ours);

        let blas = Blas::open()?;
        let rtol = self.options.tolerance::<T>()?.rtol;
        let timed_solve = |max_iterations| -> Result<_> {
            let mut method = Bicgstab::new(self.device, b)?;
            let began = Instant::now();
            let outcome = method.solve(&blas, product, &ilu, rtol, max_iterations)?;
            self.device.synchronize()?;
            Ok((began.elapsed().as_secs_f64() * 1e3, outcome, method.x))
        };
        timed_solve(WARM_UP_ITERATIONS)?;
        let affordable = (SOLVE_MS / (2.0 * (apply + spmv))).ceil() as u32;
        let (solve, outcome, x) = timed_solve(affordable.min(self.options.max_iter))?;

        let measurement = Measurement {
            analysis,
            refactor,
            apply,
            spmv,
            solve,
            iterations: outcome.iterations,
            residual: Residual::of(a, &x.to_vec()?, b)?.relative,
            converged: outcome.converged,
        };
        // Rounding grows with the condition of the factor, but a wrong factor differs by about 1.
        let apply_agrees = apply_difference <= T::EPSILON.powf(0.25);
        Ok(Checked { measurement, apply_difference, apply_agrees })
    }
}

pub fn relative_difference<T: Scalar>(vector: &[T], reference: &[T]) -> f64 {
    let difference: Vec<T> = vector.iter().zip(reference).map(|(&a, &b)| a - b).collect();
    Residual::ratio(norm(&difference), norm(reference))
}
