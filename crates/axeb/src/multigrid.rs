//! A solver's multigrid: its memory, its place in the report, and when it is built again.

use axeb_core::{first_failing, lock, memory, require};
use axeb_iterative::{Coarsening, Outcome};

use crate::auto::Fallback;
use crate::{Budget, Cause, Device, Precond, Preconditioner, Report, Scalar, Solver, Stop};

/// The next update builds again once a solve takes so many times the iterations that it would have
/// with the values of the last build, and so many more.
const WORN: (f64, f64) = (1.3, 2.0);
/// The same for a solve that stops to build at once.
const SPENT: (f64, f64) = (2.5, 5.0);
/// The iterations for each digit, until a solve has shown them.
const USUAL_PACE: f64 = 4.0;

/// How well the aggregates still serve.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wear {
    /// [`Coarsening::builds`], when the last update had ended.
    builds: u64,
    /// Whether the values have changed since they were chosen.
    is_aged: bool,
    /// The iterations for each digit in the first solve with them.
    pace: Option<f64>,
    /// The GPU memory of the coarse levels.
    bytes: usize,
}

/// Keeps the coarse levels, if there are any, within what a set-up has left of the budget.
pub(crate) fn limit_levels<T: Scalar>(
    coarsening: Option<Coarsening<T>>,
    device: &Device,
    (report, budget): (&Report, Budget),
) {
    if let Some((mut coarsening, gpu)) = coarsening.zip(device.gpu_info()) {
        coarsening.set_budget(report.peak_device_bytes.unwrap_or(0), budget.limit(gpu.total_bytes));
    }
}

pub(crate) fn checked_weights<T: Scalar>(weights: &[T], rows: usize) -> Result<Vec<T>, Cause> {
    let len = weights.len();
    require!(len == rows, "there are {len} pressure weights, but the matrix has {rows} rows");
    match first_failing(weights, |weight| weight.is_finite()) {
        Some(row) => {
            Err(Cause::VectorNotFinite { vector: "the pressure weights", row, precision: T::NAME })
        }
        None => memory::collect(weights.iter().copied()),
    }
}

fn only_cpr(is_taken: Option<bool>) -> crate::Result<()> {
    require!(is_taken == Some(true), "pressure weights are for the preconditioner cpr");
    Ok(())
}

impl<T: Scalar> Preconditioner<T> {
    /// As [`Solver::set_pressure_weights`].
    pub fn set_pressure_weights(&mut self, weights: &[T]) -> crate::Result<()> {
        let weights = checked_weights(weights, self.rows())?;
        only_cpr(self.coarsening().map(|mut own| own.set_pressure_weights(weights)))
    }
}

impl<T: Scalar> Solver<T> {
    /// Gives CPR the weight of each equation in its cell's pressure equation, from the next update on.
    pub fn set_pressure_weights(&mut self, weights: &[T]) -> crate::Result<()> {
        let weights = checked_weights(weights, self.report.n)?;
        only_cpr(self.with_coarsening(|mut own| own.set_pressure_weights(weights)))
    }

    /// Does something with the multigrid, be it the matrix's or beside an operator.
    fn with_coarsening<R>(&mut self, work: impl FnOnce(Coarsening<T>) -> R) -> Option<R> {
        match &self.near {
            Some(near) => lock(near).coarsening().map(work),
            None => self.method.coarsening().map(work),
        }
    }

    /// Must follow each update.
    pub(crate) fn review_coarsening(&mut self) {
        let look = |mut own: Coarsening<T>| (own.builds(), own.outline(), own.pressure_index());
        let Some((builds, outline, index)) = self.with_coarsening(look) else { return };
        let Some(outline) = outline else {
            self.report.precond = Precond::Ilu0;
            if let Fallback::Plain { later, .. } = self.fallback {
                self.fallback = Fallback::Factorization(later);
            }
            return self.tell_of_change("no unknown is like a pressure, so ILU(0) serves alone");
        };
        self.wear.is_aged = builds == self.wear.builds;
        if self.wear.is_aged {
            return;
        }
        if self.wear.builds > 0 {
            self.report.reanalyzed = true;
            self.tell("the multigrid levels no longer served, and were built again");
        }
        let is_own_gpu = self.near.is_none() && self.report.peak_device_bytes.is_some();
        let bytes = if is_own_gpu { outline.bytes } else { 0 };
        self.held_bytes -= self.wear.bytes;
        self.touch(is_own_gpu.then_some(outline.peak_bytes));
        self.held_bytes += bytes;
        self.wear = Wear { builds, is_aged: false, pace: None, bytes };
        self.report.pressure_index = index;
        self.report.operator_complexity = Some(outline.operator_complexity);
        self.report.levels = Some(outline.rows);
    }

    /// After so many iterations, a solve does better to build the levels again.
    pub(crate) fn iterations_before_rebuilding(&self) -> Result<Option<f64>, Cause> {
        let usual = self.options.digits::<T>()? * self.wear.pace.unwrap_or(USUAL_PACE);
        Ok((self.wear.is_aged && self.options.reanalyze).then_some(SPENT.0 * usual + SPENT.1))
    }

    /// Takes note of how an iteration has ended. Returns whether it should go on, with new levels.
    pub(crate) fn review_iteration(
        &mut self,
        outcome: &Outcome,
        is_given_up: bool,
    ) -> Result<bool, Cause> {
        let may_rebuild = self.wear.is_aged && self.options.reanalyze;
        if outcome.stop == Stop::Converged {
            let first = self.history().first().map_or(0.0, |start| start.relative_residual);
            let digits = (first / outcome.residual.relative.max(T::EPSILON)).log10();
            if digits >= 1.0 {
                let pace = *self.wear.pace.get_or_insert(outcome.iterations / digits);
                if may_rebuild && outcome.iterations > WORN.0 * pace * digits + WORN.1 {
                    self.with_coarsening(|mut own| own.discard());
                }
            }
            return Ok(false);
        }
        let is_of_the_levels = !matches!(
            outcome.stop,
            Stop::Cancelled | Stop::IterationLimit | Stop::Inconsistent | Stop::Stagnation
        );
        if !may_rebuild || !(is_given_up || is_of_the_levels) {
            return Ok(false);
        }
        self.with_coarsening(|own| own.rebuild()).transpose()?;
        self.review_coarsening();
        Ok(true)
    }
}
