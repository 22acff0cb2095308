//! A solver for dense matrices.

mod bench;
mod examination;
mod figures;
mod mixed;
mod recovery;
mod set_up;
mod solving;

use std::time::Instant;

use axeb_core::require;
use axeb_dense::{DealtMatrix, Factors, Form, Operation, System};
use axeb_kernels::sliced::asymmetry_tolerance;

use crate::{
    Buffer, Cause, DenseMatrix, Device, FactorPrecision, Method, Milliseconds, Options, Report,
    Result, Scalar, Solver,
};
pub use bench::run_dense;
use examination::Examination;
pub use figures::{lu, lu_with};

/// A dense square matrix and its LU or Cholesky factor, on the CPU, a GPU or several GPUs.
///
/// ```
/// use axeb::{DenseMatrix, DenseSolver, Options, Part};
///
/// let a = DenseMatrix::new(2, 2, vec![0.0, 2.0, 1.0, 3.0])?;
/// let mut solver = DenseSolver::new(&a, &Options::default())?;
/// assert_eq!(solver.solve(&[2.0, 8.0])?, [1.0, 2.0]);
/// assert_eq!(solver.solve_with(Part::Transpose, &[4.0, 7.0])?, [1.0, 2.0]);
/// assert_eq!(solver.lu_factors()?.pivots, [1, 1]);
/// # Ok::<(), axeb::Error>(())
/// ```
pub struct DenseSolver<T: Scalar> {
    system: System<T>,
    options: Options,
    /// Where a vector of the host's waits on the device, and its image.
    vectors: [Buffer<T>; 2],
    /// Made when the factor is first in doubt.
    examination: Option<Examination>,
    /// Made when the factor first fails a small system.
    rescuer: Option<Box<Solver<T>>>,
    /// How many more right-hand sides a factor in single precision is worth keeping for.
    narrow_solves: usize,
    /// Whether such a factor has failed: for these values, or under `auto` for any.
    has_narrow_failed: bool,
    why_device: String,
    report: Report,
}

impl<T: Scalar> DenseSolver<T> {
    /// Factors a square matrix. The options must [suit](Options::suits_dense) a dense one.
    pub fn new(a: &DenseMatrix<T>, options: &Options) -> Result<Self> {
        let (rows, columns) = (a.rows(), a.columns());
        require!(rows == columns, "the matrix is {rows} x {columns}, but it must be square");
        let mut solver = Self::with_rows(rows, options)?;
        solver.update(a)?;
        Ok(solver)
    }

    /// Takes the memory for a matrix of zeros, which [`DenseSolver::update_with`] is to fill.
    pub fn with_rows(rows: usize, options: &Options) -> Result<Self> {
        Ok(set_up::place_solver(rows, options)?)
    }

    /// The same with the columns dealt out to open devices, whatever device the options name.
    pub fn on_devices(devices: &[Device], rows: usize, options: &Options) -> Result<Self> {
        Ok(set_up::solver_on(devices, rows, options, "the devices were given")?)
    }

    /// Takes new values, and factors them.
    pub fn update(&mut self, a: &DenseMatrix<T>) -> Result<()> {
        let (rows, columns, n) = (a.rows(), a.columns(), self.report.n);
        require!([rows, columns] == [n; 2], "the matrix is {rows} x {columns}, not {n} x {n}");
        self.update_with(|matrix| matrix.write_block(0..n, 0..n, a.values(), n))
    }

    /// Lets `write` change any of the values, and factors the result. If that fails, the solver
    /// refuses to solve until an update succeeds.
    pub fn update_with(
        &mut self,
        write: impl FnOnce(&mut DealtMatrix<T>) -> std::result::Result<(), Cause>,
    ) -> Result<()> {
        let began = Instant::now();
        self.options.cancel.check()?;
        (self.examination, self.rescuer, self.report.singular) = (None, None, None);
        write(self.system.matrix_mut())?;
        self.has_narrow_failed &= self.options.factor_precision == FactorPrecision::Auto;
        self.factor(true)?;
        self.report.ms.factor = Milliseconds::since(began);
        Ok(())
    }

    #[inline(never)]
    fn factor(&mut self, may_narrow: bool) -> std::result::Result<(), Cause> {
        let why = self.choose_and_factor(may_narrow)?;
        let Factors { form, is_narrow, .. } = *self.system.factors()?;
        self.report.record_dense::<T>(form, is_narrow);
        self.report.why = format!("{why}; {}", self.why_device);
        self.report_precision(is_narrow);
        self.look_at_pivots()
    }

    /// Cholesky if it serves, and else LU, unless one of them is named. Returns why.
    fn choose_and_factor(&mut self, may_narrow: bool) -> std::result::Result<String, Cause> {
        let symmetric = if T::IS_COMPLEX { "Hermitian" } else { "symmetric" };
        let why_lu = match self.options.method {
            Method::Lu => "dense LU was asked for".to_owned(),
            method => match self.try_cholesky(may_narrow) {
                Ok(()) if method == Method::Cholesky => {
                    return Ok("dense Cholesky was asked for".to_owned());
                }
                Ok(()) => {
                    let why = format!(
                        "Cholesky, as the matrix is dense, {symmetric} and positive definite"
                    );
                    return Ok(why);
                }
                Err(Cause::NotHermitian { .. } | Cause::NotPositiveDefinite { .. })
                    if method != Method::Cholesky =>
                {
                    format!("LU, as the matrix is dense, and not {symmetric} positive definite")
                }
                Err(cause) => return Err(cause),
            },
        };
        self.factor_as(Form::Lu, may_narrow)?;
        Ok(why_lu)
    }

    fn try_cholesky(&mut self, may_narrow: bool) -> std::result::Result<(), Cause> {
        self.system.sizes(Operation::Plain)?;
        let diagonal = self.system.diagonal()?;
        if self.options.method != Method::Cholesky
            && let Some(row) = diagonal.iter().position(|entry| entry.re() <= 0.0)
        {
            return Err(Cause::NotPositiveDefinite { row });
        }
        if let Some((row, column)) =
            self.system.find_asymmetry(&diagonal, asymmetry_tolerance::<T>())?
        {
            let needed_by = Method::Cholesky.title();
            return Err(Cause::NotHermitian { row, column, is_complex: T::IS_COMPLEX, needed_by });
        }
        self.factor_as(Form::Cholesky, may_narrow)
    }

    /// The matrix, from which any block can be read.
    pub fn matrix(&self) -> &DealtMatrix<T> {
        self.system.matrix()
    }

    /// The first of its devices. Vectors that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.system.device()
    }

    /// What has been done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }
}
