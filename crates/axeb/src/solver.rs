//! A solver that is analysed once and used many times.

use std::ops::ControlFlow;
use std::time::Instant;

use axeb_core::{memory, require};
use axeb_iterative::{Krylov, Observer, Stopping, Values};

use crate::selection::Selection;
use crate::{
    Buffer, Cancel, Device, Error, Extras, HistoryEntry, Milliseconds, Operator, Options, Progress,
    Report, Result, Scalar, SparseMatrix, Stop, Tolerance, Unsolved, choice,
};

/// A matrix, analysed and factored on a device.
///
/// Updates and solves repeat no analysis, and take no more of the device's memory.
pub struct Solver<T: Scalar> {
    method: Krylov<T>,
    is_matrix_free: bool,
    /// Where host vectors wait on the device.
    b: Buffer<T>,
    x: Buffer<T>,
    tolerance: Tolerance,
    cancel: Cancel,
    observer: Box<Observer>,
    pub(crate) report: Report,
}

impl<T: Scalar> Solver<T> {
    /// Analyses and factors a square matrix.
    pub fn new(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        Self::with_extras(a, options, &Extras::default())
    }

    /// [`Solver::new`] with a known null space, or with the caller's own preconditioner.
    pub fn with_extras(a: &SparseMatrix<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        let mut solver =
            Self::analyze(a, options, &Selection::new(a.rows(), options, extras, None)?)?;
        solver.update(a)?;
        Ok(solver)
    }

    /// A solver for an `A` that is known only by its products. Success is checked with one more.
    ///
    /// ```
    /// use axeb::{Extras, Operator, Options, Solver};
    ///
    /// let a = Operator::on_host(2, |x: &[f64], y| {
    ///     y.copy_from_slice(&[2.0 * x[0] + x[1], 4.0 * x[1]]);
    ///     Ok(())
    /// });
    /// let mut solver = Solver::matrix_free(&a, &Options::default(), &Extras::default())?;
    /// let x = solver.solve(&[3.0, 4.0])?;
    /// assert!((x[0] - 1.0).abs() < 1e-7 && (x[1] - 1.0).abs() < 1e-7);
    /// # Ok::<(), axeb::Error>(())
    /// ```
    pub fn matrix_free(a: &Operator<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        let selection = Selection::new(a.rows(), options, extras, Some(a))?;
        let stand_in = identity(a.rows())?;
        let mut solver = Self::analyze(&stand_in, options, &selection)?;
        solver.update(&stand_in)?;
        (solver.is_matrix_free, solver.report.nnz) = (true, 0);
        Ok(solver)
    }

    pub(crate) fn analyze(
        a: &SparseMatrix<T>,
        options: &Options,
        selection: &Selection<T>,
    ) -> Result<Self> {
        let stopping = options.stopping::<T>()?;
        let ((b, x, method), report) = choice::analyze(a, options, selection, |system| {
            let vector = || system.device().zeros(a.rows());
            Ok((vector()?, vector()?, Krylov::new(system, selection.krylov, stopping.clone())?))
        })?;
        let Stopping { tolerance, cancel, .. } = stopping;
        let observer = Box::new(|_| ControlFlow::Continue(()));
        Ok(Self { method, is_matrix_free: false, b, x, tolerance, cancel, observer, report })
    }

    /// Where the solver runs. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.method.system().device()
    }

    /// What has been done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The residual at the start of the last solve, and after each iteration or half step.
    pub fn history(&self) -> &[HistoryEntry] {
        self.method.history()
    }

    /// Has `observer` called during each solve: after every iteration on the CPU, and every 2 to 16
    /// on a GPU. If it breaks, the solve ends with its best `x`, as [`Stop::Cancelled`].
    pub fn on_progress(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        self.observer = Box::new(observer);
    }

    /// Takes a matrix with the same pattern and new values.
    ///
    /// Another pattern is an error that leaves the solver as it was. If the new values cannot be
    /// factored, the solver refuses to solve until an update succeeds.
    pub fn update(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(a))
    }

    /// [`Solver::update`] from the values alone, ordered as [`SparseMatrix::values`] is.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values))
    }

    /// [`Solver::update_values`] from the solver's device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values))
    }

    fn take(&mut self, values: Values<T>) -> Result<()> {
        require!(!self.is_matrix_free, "the solver has an operator, and no values to update");
        self.cancel.check()?;
        let began = Instant::now();
        self.method.update(values)?;
        self.report.replaced_pivots = self.method.system().replaced_pivots();
        self.report.shift = self.method.system().shift();
        self.report.ms.factor = Milliseconds::since(began);
        Ok(())
    }

    /// Solves `A x = b`, starting from 0.
    pub fn solve(&mut self, b: &[T]) -> Result<Vec<T>> {
        self.solve_host(b, None)
    }

    /// Solves `A x = b`, starting from `x0`.
    pub fn solve_from(&mut self, b: &[T], x0: &[T]) -> Result<Vec<T>> {
        self.solve_host(b, Some(x0))
    }

    /// [`Solver::solve`] on the solver's device. If it falls short, `x` is the best found.
    pub fn solve_on_device(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Some((b, x)), false)
    }

    /// [`Solver::solve_on_device`], starting from what `x` holds.
    pub fn solve_on_device_from(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Some((b, x)), true)
    }

    pub(crate) fn solve_host(&mut self, b: &[T], x0: Option<&[T]>) -> Result<Vec<T>> {
        let began = Instant::now();
        write_vector("b", b, &mut self.b)?;
        if let Some(x0) = x0 {
            write_vector("x0", x0, &mut self.x)?;
        }
        match self.run(None, x0.is_some()) {
            Ok(()) => {
                let x = self.x.to_vec()?;
                self.report.ms.solve = Milliseconds::since(began);
                Ok(x)
            }
            Err(Error::NotSolved(mut unsolved)) => {
                unsolved.best_x = Some(Box::new(self.x.to_vec()?));
                Err(Error::NotSolved(unsolved))
            }
            Err(error) => Err(error),
        }
    }

    /// Solves on the caller's buffers, or else on our own.
    fn run(&mut self, vectors: Option<(&Buffer<T>, &mut Buffer<T>)>, from_x: bool) -> Result<()> {
        let began = Instant::now();
        let (b, x) = vectors.unwrap_or((&self.b, &mut self.x));
        let outcome = self.method.solve(b, x, from_x, &mut *self.observer)?;
        self.device().synchronize()?;
        self.report.record(&outcome);
        if self.is_matrix_free {
            self.report.backward_error = None;
        }
        self.report.ms.solve = Milliseconds::since(began);
        if outcome.stop == Stop::Converged {
            return Ok(());
        }
        Err(Unsolved::new(self.report.clone(), &self.tolerance, &outcome.residual).into())
    }
}

fn identity<T: Scalar>(rows: usize) -> Result<SparseMatrix<T>> {
    axeb_core::check_shape((rows, rows))?;
    let counting = |len: usize| memory::collect(0..len as u32);
    let ones = memory::collect(std::iter::repeat_n(T::ONE, rows))?;
    Ok(SparseMatrix::from_csr((rows, rows), counting(rows + 1)?, counting(rows)?, ones)?)
}

/// Copies the caller's vector, called `name`, into a buffer of the matrix's size.
pub(crate) fn write_vector<T: Scalar>(
    name: &str,
    vector: &[T],
    buffer: &mut Buffer<T>,
) -> Result<()> {
    let (len, rows) = (vector.len(), buffer.len());
    require!(len == rows, "{name} has {len} rows, but the matrix has {rows}");
    Ok(buffer.write(vector)?)
}
