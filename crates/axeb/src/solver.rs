//! A solver that is analysed once and used many times.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use axeb_core::{memory, require};
use axeb_direct::{WholeMatrix, WholePattern};
use axeb_iterative::{Krylov, Observer, Start, Stopping};

use crate::direct::Direct;
use crate::selection::Selection;
use crate::{
    Buffer, Cancel, Device, Error, Extras, Factor, HistoryEntry, Milliseconds, Operator, Options,
    Progress, Report, Result, Scalar, SparseMatrix, Stop, Tolerance, Unsolved, choice,
};

/// A matrix, analysed and factored on a device.
///
/// Updates and solves repeat no analysis, and take no more of the device's memory, but for the
/// scratch in which Cholesky solves for several right-hand sides.
pub struct Solver<T: Scalar> {
    pub(crate) method: Krylov<T>,
    pub(crate) is_matrix_free: bool,
    /// The values with the triangle mirrored and the diagonal shifted, where the method needs them.
    pub(crate) whole: Option<WholeMatrix<T>>,
    /// That of an update that names none.
    pub(crate) shift: f64,
    pub(crate) direct: Option<Direct<T>>,
    /// Where host vectors wait on the device.
    pub(crate) b: Buffer<T>,
    pub(crate) x: Buffer<T>,
    tolerance: Tolerance,
    pub(crate) cancel: Cancel,
    observer: Box<Observer>,
    pub(crate) report: Report,
}

/// Where a solve starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Beginning {
    Scratch,
    /// What `x` holds.
    Given,
    /// What the complete factor, if there is one, has already left in our own `x`.
    Guess,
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
        let began = Instant::now();
        let needs_whole = !selection.recipe.takes_host_values;
        let pattern = needs_whole
            .then(|| WholePattern::new(a, options.triangle).map(Arc::new))
            .transpose()?;
        let stand_in = pattern.as_ref().map_or(Ok(None), |pattern| pattern.stand_in())?;
        let pattern_ms = Milliseconds::since(began);

        let a = stand_in.as_ref().unwrap_or(a);
        let (([b, x], whole, method), mut report) =
            choice::analyze(a, options, selection, |system| {
                let device = system.device();
                let vector = || device.zeros(a.rows());
                Ok((
                    [vector()?, vector()?],
                    pattern
                        .as_ref()
                        .map(|pattern| WholeMatrix::new(device, pattern))
                        .transpose()?,
                    Krylov::new(system, selection.krylov, stopping.clone())?,
                ))
            })?;
        report.ms.analyze = report.ms.analyze.zip(pattern_ms).map(|(late, early)| late + early);
        let (Stopping { tolerance, cancel, .. }, shift) = (stopping, options.shift);
        let direct = selection.factor.clone().map(Direct::new);
        let observer = Box::new(|_| ControlFlow::Continue(()));
        Ok(Self {
            method,
            is_matrix_free: false,
            whole,
            shift,
            direct,
            b,
            x,
            tolerance,
            cancel,
            observer,
            report,
        })
    }

    /// The complete factor, if the method has one.
    pub fn factor(&mut self) -> Result<Factor<'_, T>> {
        let (method, system) = (self.report.method, self.method.system());
        let missing = || {
            crate::Cause::Invalid(format!(
                "the method {method} has no complete factor: cholesky has"
            ))
        };
        let shared = &self.direct.as_ref().ok_or_else(missing)?.factor;
        Ok(Factor { shared, spare: &mut self.x, norm: system.norm() })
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
        self.run(Some((b, x)), Beginning::Scratch)
    }

    /// [`Solver::solve_on_device`], starting from what `x` holds.
    pub fn solve_on_device_from(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Some((b, x)), Beginning::Given)
    }

    pub(crate) fn solve_host(&mut self, b: &[T], x0: Option<&[T]>) -> Result<Vec<T>> {
        let began = Instant::now();
        write_vector("b", b, &mut self.b)?;
        if let Some(x0) = x0 {
            write_vector("x0", x0, &mut self.x)?;
        }
        match self.run(None, if x0.is_some() { Beginning::Given } else { Beginning::Scratch }) {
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
    pub(crate) fn run(
        &mut self,
        vectors: Option<(&Buffer<T>, &mut Buffer<T>)>,
        from: Beginning,
    ) -> Result<()> {
        let began = Instant::now();
        if let Some(direct) = &self.direct {
            direct.factor.with(|factor| factor.check_factored())?;
            if from == Beginning::Scratch {
                direct.factor.solve(vectors.as_ref().map_or(&self.b, |(b, _)| b), &mut self.x)?;
            }
        }
        let (b, x, guess) = match vectors {
            Some((b, x)) => (b, x, Some(&self.x)),
            None => (&self.b, &mut self.x, None),
        };
        let start = match from {
            Beginning::Given => Start::Given,
            _ if self.direct.is_some() => Start::Guess(guess),
            _ => Start::Zero,
        };
        let mut outcome = self.method.solve(b, x, start, &mut *self.observer)?;
        b.device().synchronize()?;
        self.report.record(&outcome);
        if let (Some(direct), Some(whole)) = (&mut self.direct, &self.whole)
            && !matches!(outcome.stop, Stop::Converged | Stop::Cancelled)
            && let Some(condition) = direct.excuse(whole, b, x)?
        {
            outcome.stop = Stop::Converged;
            (self.report.stop, self.report.equilibrated_condition) =
                (Some(outcome.stop), Some(condition));
        }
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
