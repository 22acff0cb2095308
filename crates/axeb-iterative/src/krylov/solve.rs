//! One solve, by any method: restarts, the best `x`, and the true-residual check.
//!
//! The recurrence runs on the device until it halts. The true residual then decides: it passes, or
//! a new run starts from it, or after several runs without progress the solve gives up.

use axeb_core::{Residual, Result, Scalar, memory};
use axeb_device::Buffer;
use axeb_kernels::Sums;
use axeb_kernels::krylov::{Run, Targets, halt};
use axeb_kernels::scalar::normalizer;

use super::Observer;
use super::judge::{Checked, Judge};
use super::workspace::{Candidate, Scales, Workspace};
use crate::{HistoryEntry, Outcome, Progress, Stop, Stopping};

/// Runs in a row that may fail to improve on the best residual.
const FRUITLESS_RUNS: u32 = 4;
/// A residual is an improvement if it is below this share of the best.
const IMPROVEMENT: f64 = 0.9;
/// The same for a full cycle of GMRES, which may be short, and for the norm that it minimises.
const CYCLE_IMPROVEMENT: f64 = 0.999;
/// A run that ends this many times worse than the best `x` is taken back.
const SETBACK: f64 = 1e3;
/// In units of epsilon: below this relative residual, any failure is put down to rounding.
const ROUNDING_LEVEL: f64 = 1e3;

/// One solve in progress.
pub(super) struct Solve<'a, T: Scalar> {
    work: &'a mut Workspace<T>,
    observe: &'a mut Observer<'a>,
    stopping: &'a Stopping,
    judge: Judge,
    steps: u32,
    /// The excess of `best_x`.
    best_excess: f64,
    /// The recurrence's estimate for `promising_x`, if that is to be checked.
    promising_excess: Option<f64>,
}

impl<'a, T: Scalar> Solve<'a, T> {
    /// Takes the right-hand side, and measures it.
    pub fn begin(
        work: &'a mut Workspace<T>,
        b: &Buffer<T>,
        stopping: &'a Stopping,
        observe: &'a mut Observer<'a>,
    ) -> Result<Self> {
        let [largest, largest_weighted] = work.system.import_finite("b", b, &mut work.b)?;
        let plain = normalizer(largest);
        let scales = Scales { plain, weighted: normalizer(largest_weighted) };
        let b_norms = work.measure_b(scales)?;
        Ok(Self {
            judge: Judge::new(work, stopping.tolerance, scales, b_norms),
            work,
            observe,
            stopping,
            steps: 0,
            best_excess: f64::INFINITY,
            promising_excess: None,
        })
    }

    pub fn finish(mut self, from_x: bool) -> Result<Outcome> {
        let mut current = self.first_iterate(from_x)?;
        self.keep_if_best(&current)?;
        self.note_step(current.norm)?;
        let (mut runs, mut fruitless, mut lowest_norm) = (0u32, 0, current.norm);
        let mut stop = Stop::IterationLimit;
        while !self.judge.is_finished(&current) && !stop.is_final() && fruitless < FRUITLESS_RUNS {
            if self.steps_left() == 0 {
                stop = Stop::IterationLimit;
                break;
            }
            if self.work.system.on_any_rank(self.stopping.cancel.is_cancelled())? {
                stop = Stop::Cancelled;
                break;
            }
            let record = self.best_excess;
            stop = self.run(&current, if fruitless > 0 { runs.into() } else { 0 })?;
            runs += 1;
            current = self.review_run()?;
            let is_fruitful = self.best_excess < IMPROVEMENT * record
                || (stop == Stop::Stalled && current.norm < CYCLE_IMPROVEMENT * lowest_norm);
            fruitless = if is_fruitful { 0 } else { fruitless + 1 };
            lowest_norm = lowest_norm.min(current.norm);
        }
        let is_worse = current.excess > self.best_excess || current.residual.relative.is_nan();
        if !self.judge.is_finished(&current) && is_worse {
            current = self.return_to_best()?;
        }
        Ok(Outcome {
            stop: self.verdict(stop, &current),
            iterations: self.iterations(),
            restarts: runs.saturating_sub(1),
            residual: current.residual,
        })
    }

    /// Why the solve ends with this `x`, given why its runs did.
    fn verdict(&self, stop: Stop, last: &Checked) -> Stop {
        match stop {
            _ if self.judge.accepts(last) => Stop::Converged,
            Stop::Cancelled => stop,
            _ if self.judge.is_inconsistent => Stop::Inconsistent,
            Stop::IterationLimit => stop,
            _ if last.residual.relative <= ROUNDING_LEVEL * T::EPSILON => Stop::Stagnation,
            _ => stop,
        }
    }

    /// The caller's `x`, unless `b` is 0 or the residual overflows; else 0.
    fn first_iterate(&mut self, from_x: bool) -> Result<Checked> {
        if !from_x {
            self.work.x.clear()?;
            return Ok(self.judge.check(self.judge.b_norms));
        }
        let given = self.check(Candidate::Current)?;
        if self.judge.b_norms.0[0] > 0.0 && given.excess.is_finite() {
            return Ok(given);
        }
        self.work.x.clear()?;
        self.check(Candidate::Current)
    }

    /// Checks what a run has left, and returns the iterate to go on from.
    fn review_run(&mut self) -> Result<Checked> {
        let mut current = self.check(Candidate::Current)?;
        if self.judge.is_finished(&current) {
            return Ok(current);
        }
        self.keep_if_best(&current)?;
        if self.promising_excess.take().is_some_and(|estimate| estimate < self.best_excess) {
            let promising = self.check(Candidate::Promising)?;
            if promising.excess < self.best_excess {
                self.best_excess = promising.excess;
                self.work.best_x.copy_from(&self.work.promising_x)?;
            }
            current = self.check(Candidate::Current)?;
        }
        if current.excess > SETBACK * self.best_excess {
            self.return_to_best()
        } else {
            Ok(current)
        }
    }

    /// Runs the recurrence from the true residual until it halts. Returns what to say if the solve
    /// ends here unsolved.
    fn run(&mut self, from: &Checked, attempt: u64) -> Result<Stop> {
        let mut run =
            Run::new(self.judge.targets(from), self.steps_left(), from.norm, from.weighted_norm);
        self.leave_out_nullspace(&mut run)?;
        self.work.start(run, attempt)?;
        let stop = loop {
            let before = run.steps_left;
            run = self.work.iterate(self.iterations() as u32)?;
            for steps_left in (run.steps_left..before).rev() {
                self.steps = self.steps.saturating_add(self.work.system.steps_of_preconditioner());
                self.note_step(run.norm_at(steps_left))?;
            }
            let goes_on = matches!(run.halt, halt::RUNNING | halt::BASIS_FULL);
            if goes_on && self.is_called_off(&run)? {
                break Stop::Cancelled;
            }
            match run.halt {
                halt::RUNNING => {}
                halt::BASIS_FULL => break Stop::Stalled,
                _ if self.judge.is_inconsistent => break Stop::Inconsistent,
                halt::TARGET_MET => break Stop::Stagnation,
                halt::LIMIT => break Stop::IterationLimit,
                halt::BREAKDOWN => break Stop::Breakdown,
                halt::INDEFINITE => break Stop::Indefinite,
                halt::INDEFINITE_PRECONDITIONER => break Stop::IndefinitePreconditioner,
                _ => break Stop::Divergence,
            }
        };
        self.work.settle()?;
        Ok(stop)
    }

    /// The part of `r` in the null space of a Hermitian matrix stays whatever `x` is. So the run is
    /// given the rest, and what is left of the tolerance. If nothing is left, it heads for the
    /// least-squares solution.
    fn leave_out_nullspace(&mut self, run: &mut Run) -> Result<()> {
        let source_norm = run.norm.max(self.judge.b_norm());
        let Some(split) = self.work.make_consistent(source_norm)? else { return Ok(()) };
        let Targets { norm, sufficient_norm, .. } = &mut run.targets;
        self.judge.is_inconsistent = split.inside > norm.max(*sufficient_norm);
        if self.judge.is_inconsistent {
            *sufficient_norm = sufficient_norm.max(split.noise);
        }
        for bound in [norm, sufficient_norm].into_iter().filter(|bound| **bound > split.inside) {
            *bound *= (1.0 - (split.inside / *bound).powi(2)).sqrt();
        }
        run.norm = split.outside;
        Ok(())
    }

    fn note_step(&mut self, norm: f64) -> Result<()> {
        let relative_residual = Residual::ratio(norm, self.judge.b_norm());
        let entry = HistoryEntry { iteration: self.iterations(), relative_residual };
        memory::reserve(&mut self.work.history, 1)?;
        self.work.history.push(entry);
        Ok(())
    }

    fn is_called_off(&mut self, run: &Run) -> Result<bool> {
        let is_here = self.note_progress(run)? || self.stopping.cancel.is_cancelled();
        self.work.system.on_any_rank(is_here)
    }

    /// Returns whether the observer wants to stop.
    fn note_progress(&mut self, run: &Run) -> Result<bool> {
        let estimate =
            self.judge.check(Sums([0.0, 0.0, run.norm.powi(2), run.weighted_norm.powi(2)]));
        let to_beat = self.promising_excess.unwrap_or(self.best_excess);
        if self.work.recurrence.moves_x() && estimate.excess < 0.5 * to_beat {
            self.promising_excess = Some(estimate.excess);
            self.work.promising_x.copy_from(&self.work.x)?;
        }
        let progress = Progress {
            iterations: self.iterations(),
            relative_residual: estimate.residual.relative,
            excess: estimate.excess,
        };
        Ok((self.observe)(progress).is_break())
    }

    /// Also leaves the true residual in `r`, where the next run starts from it.
    fn check(&mut self, candidate: Candidate) -> Result<Checked> {
        let norms = self.work.true_residual(self.judge.scales, candidate)?;
        Ok(self.judge.check(norms))
    }

    fn keep_if_best(&mut self, current: &Checked) -> Result<()> {
        if current.excess <= self.best_excess && !current.residual.relative.is_nan() {
            self.best_excess = current.excess;
            self.work.best_x.copy_from(&self.work.x)?;
        }
        Ok(())
    }

    fn return_to_best(&mut self) -> Result<Checked> {
        self.work.x.copy_from(&self.work.best_x)?;
        self.check(Candidate::Current)
    }

    fn steps_left(&self) -> u32 {
        let each = self.work.recurrence.steps_per_iteration();
        self.stopping.max_iterations.saturating_mul(each).saturating_sub(self.steps)
    }

    fn iterations(&self) -> f64 {
        f64::from(self.steps) / f64::from(self.work.recurrence.steps_per_iteration())
    }
}
