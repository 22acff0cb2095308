//! Solves with a triangular matrix, or with a Cholesky factor from any library.

use axeb_core::memory;
use axeb_graph::Levels;
use axeb_iterative::Values;
use axeb_iterative::triangular::{GivenPattern, Triangular, TriangularPlan};
use rayon::prelude::*;

use crate::cost::Forecast;
use crate::placement::{Placed, place};
use crate::{
    Buffer, Cancel, Cause, Device, DeviceChoice, DevicePattern, Layout, Options, Result,
    RightSides, Scalar, SparseMatrix, TriangularForm,
};

/// Fewer values are not worth another thread.
const CHUNK_VALUES: usize = 1 << 16;

/// A triangular matrix that is analysed once and used many times.
///
/// It is a building block, as [`crate::Preconditioner`] is: substitution is backward stable, and no
/// residual is computed. Updates behave as those of [`crate::Solver`] do.
///
/// ```
/// use axeb::{Operation, Options, SparseMatrix, Triangle, TriangularForm, TriangularSolver};
///
/// let u = SparseMatrix::from_csr((2, 2), vec![0, 2, 3], vec![0, 1, 1], vec![2.0, 1.0, 4.0])?;
/// let form = TriangularForm::new(Triangle::Upper);
/// assert_eq!(TriangularSolver::new(&u, &form, &Options::default())?.solve(&[4.0, 8.0])?, [1.0, 2.0]);
///
/// // U' U x = b
/// let pair = TriangularForm { operation: Operation::Pair, ..form };
/// assert_eq!(TriangularSolver::new(&u, &pair, &Options::default())?.solve(&[8.0, 36.0])?, [1.0, 2.0]);
/// # Ok::<(), axeb::Error>(())
/// ```
pub struct TriangularSolver<T> {
    triangular: Triangular<T>,
    cancel: Cancel,
    why: String,
}

impl<T: Scalar> TriangularSolver<T> {
    /// Analyses a square matrix, and takes its values. Of the options, those of the method do not
    /// count.
    pub fn new(a: &SparseMatrix<T>, form: &TriangularForm, options: &Options) -> Result<Self> {
        let mut solver = Self::analyze(a, form, options)?;
        solver.update(a)?;
        Ok(solver)
    }

    /// [`TriangularSolver::new`] for the pattern alone. An update must follow.
    #[inline(never)]
    pub fn analyze(a: &SparseMatrix<T>, form: &TriangularForm, options: &Options) -> Result<Self> {
        options.validate()?;
        let forecast = || Ok(Forecast::of_substitution(a, &Levels::of(a)?, options));
        let pattern = GivenPattern::Host(a.square_pattern()?.clone(), a.block_size());
        Self::place(&pattern, form, options, forecast)
    }

    /// [`TriangularSolver::analyze`] on the device where the pattern already is, whatever device the
    /// options name. The solver keeps the pattern, to name the place of a bad value.
    #[inline(never)]
    pub fn analyze_on_device(
        pattern: &DevicePattern,
        form: &TriangularForm,
        options: &Options,
    ) -> Result<Self> {
        let options = Options {
            device: DeviceChoice::Open(pattern.columns().device().clone()),
            ..options.clone()
        };
        options.validate()?;
        Self::place(&GivenPattern::Device(pattern.clone()), form, &options, || {
            unreachable!("the device is given")
        })
    }

    fn place(
        pattern: &GivenPattern,
        form: &TriangularForm,
        options: &Options,
        forecast: impl FnOnce() -> std::result::Result<Forecast, Cause>,
    ) -> Result<Self> {
        let Placed { work: (triangular, _), why, .. } = place(options, forecast, |device| {
            let plan = TriangularPlan::new(device, options.gpu_memory, pattern.clone(), form)?;
            device.set_up("setting up the triangular solver", options.gpu_memory, |device| {
                options.cancel.check()?;
                Triangular::analyze(device, &plan)
            })
        })?;
        Ok(Self { triangular, cancel: options.cancel.clone(), why })
    }

    /// Where it runs. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.triangular.device()
    }

    /// Why it runs there.
    pub fn why(&self) -> &str {
        &self.why
    }

    /// Takes a matrix with the same pattern and new values.
    pub fn update(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(a))
    }

    /// [`TriangularSolver::update`] from the values alone, ordered as [`SparseMatrix::values`] is.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values))
    }

    /// [`TriangularSolver::update_values`] from the device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values))
    }

    #[inline(never)]
    fn take(&mut self, values: Values<T>) -> Result<()> {
        self.cancel.check()?;
        Ok(self.triangular.update(values)?)
    }

    /// Solves for one right-hand side.
    pub fn solve(&mut self, b: &[T]) -> Result<Vec<T>> {
        let mut x = memory::zeros(self.triangular.rows())?;
        self.solve_into(b, &mut x, RightSides::default())?;
        Ok(x)
    }

    /// Solves for any number of right-hand sides. A NaN in `b`, or an overflow, is an error.
    pub fn solve_into(&mut self, b: &[T], x: &mut [T], sides: RightSides<T>) -> Result<()> {
        self.solve_on_host(Some(b), x, sides)
    }

    /// [`TriangularSolver::solve_into`] over the right-hand sides. Only an overflow or a failure of
    /// the device can leave them changed and unsolved.
    pub fn solve_in_place(&mut self, x: &mut [T], sides: RightSides<T>) -> Result<()> {
        self.solve_on_host(None, x, sides)
    }

    #[inline(never)]
    fn solve_on_host(&mut self, b: Option<&[T]>, x: &mut [T], sides: RightSides<T>) -> Result<()> {
        self.cancel.check()?;
        self.triangular.check_len("b", b.unwrap_or(x).len(), sides.count)?;
        // Any value of `b` that is not finite shows in `x`, so it is looked for only if need be.
        let check_b = |b: &[T]| match self.first_not_finite(b, sides) {
            Some(row) => Err(Cause::VectorNotFinite { vector: "b", row, precision: T::NAME }),
            None => Ok(()),
        };
        if b.is_none() {
            check_b(x)?;
        }
        self.triangular.solve_on_host(b, x, sides)?;
        let Some(row) = self.first_not_finite(x, sides) else { return Ok(()) };
        b.map(check_b).transpose()?;
        Err(Cause::SolutionOverflow { row, precision: T::NAME }.into())
    }

    /// The row of the first such value.
    fn first_not_finite(&self, vectors: &[T], sides: RightSides<T>) -> Option<usize> {
        let is_finite = |chunk: &[T]| chunk.iter().fold(true, |all, value| all & value.is_finite());
        if self.device().install(vectors.len(), || vectors.par_chunks(CHUNK_VALUES).all(is_finite))
        {
            return None;
        }
        let index = vectors.iter().position(|value| !value.is_finite())?;
        Some(match sides.layout {
            Layout::ColumnMajor => index % self.triangular.rows(),
            Layout::RowMajor => index / sides.count,
        })
    }

    /// Queues [`TriangularSolver::solve_into`] on the device, without waiting for it. A NaN in `b`
    /// or an overflow therefore shows in `x`, and is no error.
    pub fn solve_on_device(
        &mut self,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        sides: RightSides<T>,
    ) -> Result<()> {
        Ok(self.triangular.solve(Some(b), x, sides)?)
    }

    /// [`TriangularSolver::solve_on_device`] over the right-hand sides.
    pub fn solve_in_place_on_device(
        &mut self,
        x: &mut Buffer<T>,
        sides: RightSides<T>,
    ) -> Result<()> {
        Ok(self.triangular.solve(None, x, sides)?)
    }
}
