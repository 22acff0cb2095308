//! A solver whose rows are shared among ranks.

pub(crate) mod binding;
mod choice;
mod rank_report;
mod symmetry;

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::Instant;

use axeb_comm::Shares;
use axeb_core::{memory, require};
use axeb_iterative::{Sharing, Values};

use crate::given::Given;
use crate::{
    Buffer, Cause, Communicator, Device, DeviceChoice, Error, Extras, HistoryEntry, Milliseconds,
    Options, Progress, Report, Result, Scalar, Solver, SparseMatrix,
};
use binding::Binding;
use rank_report::Ledger;
pub use rank_report::RankReport;

/// Runs work that every rank runs. If it fails on any, it fails on all, with the error of the first such
/// rank. The calls of a [`DistributedSolver`] do so by themselves; this is for the steps around them.
pub fn together<R>(ranks: &Communicator, work: impl FnOnce() -> Result<R>) -> Result<R> {
    ranks.together(|| match work() {
        // A solve falls short on all ranks alike.
        Err(Error::Failed(cause)) if ranks.size() > 1 => Err(with_row_apart(cause)),
        outcome => Ok(outcome),
    })?
}

/// Other ranks are sent an error as text, in which a row could not be renumbered.
fn with_row_apart(cause: Cause) -> Cause {
    let (what, precision, row) = match cause {
        Cause::EntryNotFinite { row, precision, .. } => ("the matrix", precision, row),
        Cause::VectorNotFinite { vector, row, precision } => (vector, precision, row),
        other => return other,
    };
    let message = format!("{what} has a value that is not a finite {precision} number");
    Cause::Located { place: String::new(), kind: cause.kind(), message, row: Some(row) }
}

/// One rank's part of a solver. It has a run of the rows, which follows that of the rank before, and the
/// same rows of each vector. All ranks make each call that takes `&mut self`, in the same order.
///
/// ```
/// use axeb::{Communicator, DistributedSolver, Options, SparseMatrix};
///
/// let solve = |ranks: Communicator| -> axeb::Result<f64> {
///     // A row each of [[2, -1], [-1, 2]], with global columns.
///     let values = if ranks.rank() == 0 { vec![2.0, -1.0] } else { vec![-1.0, 2.0] };
///     let rows = SparseMatrix::from_csr((1, 2), vec![0, 2], vec![0, 1], values)?;
///     Ok(DistributedSolver::new(&ranks, &rows, &Options::default())?.solve(&[1.0])?[0])
/// };
/// std::thread::scope(|scope| {
///     for ranks in Communicator::threads(2) {
///         scope.spawn(move || assert!((solve(ranks).unwrap() - 1.0).abs() < 1e-8));
///     }
/// });
/// ```
pub struct DistributedSolver<T: Scalar> {
    solver: Solver<T>,
    ranks: Communicator,
    rows: Range<usize>,
    ledger: Ledger,
}

impl<T: Scalar> DistributedSolver<T> {
    /// Analyses and factors. `rows` are this rank's, with the columns of the whole matrix.
    #[inline(never)]
    pub fn new(ranks: &Communicator, rows: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        together(ranks, || {
            let (began, traffic, size) = (Instant::now(), ranks.traffic(), rows.block_size());
            let shares = Shares::new(ranks, rows.pattern().rows())?;
            let options = choice::agreed_options(ranks, rows, options)?;
            let (total, columns) = (shares.total() * size, rows.columns());
            require!(
                total == columns,
                "the ranks have {total} rows in all, but the matrix has {columns} columns"
            );
            let [values] = ranks.total([rows.values().len() as f64], 0)?;
            let binding = Binding::new(ranks, &options, values as usize)?;
            let start = Milliseconds::since(began);

            let (decision, options) = choice::decide(ranks, (rows, &shares), options)?;
            let options = Options {
                device: DeviceChoice::Open(binding.device.clone()),
                gpu_memory: binding.budget,
                ..options
            };
            let sharing = Arc::new(Sharing::new(ranks, &shares, rows.pattern())?);
            let interior = Given::whole(Cow::Owned(sharing.interior(size)?));
            let given = Given { sharing: Some(sharing), ..interior };
            let mut solver = Solver::set_up(&given, &decision, &options, &Extras::default(), None)?;
            let report = &mut solver.report;
            (report.n, report.nnz, report.why) =
                (total, values as usize, format!("{}; {}", decision.why, binding.why));
            (report.ms.start, report.ms.analyze) =
                (start, Milliseconds::since(began).zip(start).map(|(all, start)| all - start));
            solver.lasting_why = report.why.len();
            solver.load(Values::Matrix(rows), 0.0)?;

            let rows = shares.own().start * size..shares.own().end * size;
            let ledger = Ledger::new(ranks, &binding, (rows.len(), traffic))?;
            ledger.publish(ranks, &mut solver)?;
            Ok(Self { solver, ranks: ranks.clone(), rows, ledger })
        })
    }

    /// The scalar rows of the whole matrix that this rank has.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// The ranks.
    pub fn ranks(&self) -> &Communicator {
        &self.ranks
    }

    /// Where this rank runs. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.solver.device()
    }

    /// What has been done so far. Its device and its times are this rank's, and `ranks` has those of all.
    pub fn report(&self) -> &Report {
        self.solver.report()
    }

    /// As [`Solver::history`].
    pub fn history(&self) -> &[HistoryEntry] {
        self.solver.history()
    }

    /// As [`Solver::on_progress`], for this rank alone. If it breaks, the solve ends on all.
    pub fn on_progress(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        self.solver.on_progress(observer);
    }

    fn call(&mut self, name: &str, work: impl FnOnce(&mut Solver<T>) -> Result<()>) -> Result<()> {
        let Self { solver, ranks, ledger, .. } = self;
        together(ranks, || {
            ranks.check_same("the call", name)?;
            let mut outcome = work(solver);
            if let Err(Error::Failed(_)) = outcome {
                return outcome;
            }
            ledger.publish(ranks, solver)?;
            if let Err(Error::NotSolved(unsolved)) = &mut outcome {
                unsolved.report = solver.report.clone();
            }
            outcome
        })
    }

    /// No rank touches its values until all have found that the new ones fit.
    fn take(&mut self, values: Values<T>) -> Result<()> {
        together(&self.ranks.clone(), || {
            self.solver.method.system().check_fit(values)?;
            self.call("update", |solver| solver.take(values, 0.0))
        })
    }

    /// Takes this rank's rows, with the same pattern and new values. Errors leave the solver as those of
    /// [`Solver::update`] do.
    pub fn update(&mut self, rows: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(rows))
    }

    /// [`DistributedSolver::update`] from the values alone.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values))
    }

    /// [`DistributedSolver::update_values`] from this rank's device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values))
    }

    /// Solves `A x = b`, starting from 0. Both are this rank's rows.
    pub fn solve(&mut self, b: &[T]) -> Result<Vec<T>> {
        let mut x = Vec::new();
        let len = self.rows.len();
        match self.call("solve", |solver| {
            x = memory::zeros(len)?;
            solver.solve_into(b, &mut x)
        }) {
            Ok(()) => Ok(x),
            Err(error) => Err(error.with_best_x(x)),
        }
    }

    /// [`DistributedSolver::solve`] into the caller's memory. If it falls short, `x` is the best found.
    pub fn solve_into(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        self.call("solve", |solver| solver.solve_into(b, x))
    }

    /// [`DistributedSolver::solve_into`], starting from what `x` holds.
    pub fn solve_into_from(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        self.call("solve from", |solver| solver.solve_into_from(b, x))
    }

    /// [`DistributedSolver::solve_into`] on this rank's device.
    pub fn solve_on_device(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.call("solve", |solver| solver.solve_on_device(b, x))
    }

    /// [`DistributedSolver::solve_on_device`], starting from what `x` holds.
    pub fn solve_on_device_from(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.call("solve from", |solver| solver.solve_on_device_from(b, x))
    }
}
