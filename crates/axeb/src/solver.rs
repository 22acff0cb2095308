//! A solver that is analysed once and used many times.

use std::time::Instant;

use axeb_core::require;
use axeb_iterative::{Bicgstab, Stopping, Values};

use crate::{
    Buffer, Cancel, Device, Error, Milliseconds, Options, Progress, Report, Result, Scalar,
    SparseMatrix, Stop, Tolerance, Unsolved, choice,
};

/// A matrix, analysed and factored on a device.
///
/// Updates and solves repeat no analysis, and take no more of the device's memory.
pub struct Solver<T> {
    method: Bicgstab<T>,
    /// Where host vectors wait on the device.
    b: Buffer<T>,
    x: Buffer<T>,
    tolerance: Tolerance,
    cancel: Cancel,
    observer: Box<dyn FnMut(Progress) + Send>,
    report: Report,
}

impl<T: Scalar> Solver<T> {
    /// Analyses and factors a square matrix.
    pub fn new(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let mut solver = Self::analyze(a, options)?;
        solver.update(a)?;
        Ok(solver)
    }

    pub(crate) fn analyze(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let stopping = options.stopping::<T>()?;
        let ((b, x, method), report) = choice::analyze(a, options, |system| {
            let vector = || system.device().zeros(a.rows());
            Ok((vector()?, vector()?, Bicgstab::new(system, stopping.clone())?))
        })?;
        let Stopping { tolerance, cancel, .. } = stopping;
        Ok(Self { method, b, x, tolerance, cancel, observer: Box::new(|_| {}), report })
    }

    /// Where the solver runs. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.method.system().device()
    }

    /// What has been done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Has `observer` called every few iterations of each solve.
    pub fn on_progress(&mut self, observer: impl FnMut(Progress) + Send + 'static) {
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
        self.cancel.check()?;
        let began = Instant::now();
        self.method.update(values)?;
        self.report.replaced_pivots = self.method.system().replaced_pivots();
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

    fn solve_host(&mut self, b: &[T], x0: Option<&[T]>) -> Result<Vec<T>> {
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
        let outcome = self.method.solve(b, x, from_x, &mut self.observer)?;
        self.device().synchronize()?;
        self.report.record(&outcome);
        self.report.ms.solve = Milliseconds::since(began);
        if outcome.stop == Stop::Converged {
            return Ok(());
        }
        Err(Unsolved::new(self.report.clone(), &self.tolerance, &outcome.residual).into())
    }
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
