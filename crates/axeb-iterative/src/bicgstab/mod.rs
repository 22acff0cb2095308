//! Right-preconditioned BiCGStab, with restarts and the true-residual check.
//!
//! The recurrence runs on the device until it halts. The true residual then decides: it passes, or
//! a new run starts from it, or after several runs without progress the solve gives up.

mod workspace;

use axeb_core::{Residual, Result, Scalar};
use axeb_device::Buffer;
use axeb_kernels::Sums;
use axeb_kernels::bicgstab::{State, Targets, halt};
use axeb_kernels::scalar::{larger, normalizer};
use bytemuck::Zeroable;

use crate::{Outcome, Progress, Stop, Stopping, System, Values};
use workspace::{Iterate, Scales, Workspace};

/// Runs in a row that may fail to improve on the best residual.
const FRUITLESS_RUNS: u32 = 4;
/// A residual is an improvement if it is below this share of the best.
const IMPROVEMENT: f64 = 0.9;
/// A run that ends this many times worse than the best `x` is taken back.
const SETBACK: f64 = 1e3;
/// In units of epsilon: below this relative residual, any failure is put down to rounding.
const ROUNDING_LEVEL: f64 = 1e3;
/// The most iterations that a GPU runs before the host looks.
const MAX_BATCH: u32 = 16;

/// A solver for one system.
pub struct Bicgstab<T> {
    workspace: Workspace<T>,
    stopping: Stopping,
}

impl<T: Scalar> Bicgstab<T> {
    /// Takes all the memory that solves need.
    pub fn new(system: System<T>, stopping: Stopping) -> Result<Self> {
        let workspace = Workspace::new(system, stopping.tolerance.row_scaled)?;
        let mut method = Self { workspace, stopping };
        if method.system().device().is_rehearsal() {
            method.rehearse()?;
        }
        Ok(method)
    }

    /// Names the kernels of a solve to a rehearsal.
    fn rehearse(&mut self) -> Result<()> {
        let work = &mut self.workspace;
        work.system.matrix.import_finite("b", &work.x, &mut work.b)?;
        work.true_residual(Scales { plain: 1.0, weighted: 1.0 }, Iterate::Zero)?;
        work.start(State::zeroed(), 0)?;
        work.iterate(1).map(drop)
    }

    /// The matrix and the preconditioner.
    pub fn system(&self) -> &System<T> {
        &self.workspace.system
    }

    /// [`System::update`]. The system is not lent out, as recorded launches point into it.
    pub fn update(&mut self, values: Values<T>) -> Result<()> {
        self.workspace.system.update(values)
    }

    /// Solves `A x = b`, starting from `x` if `from_x` and else from 0. Whatever the outcome, `x`
    /// becomes the best solution found; on an error it is left as it was.
    pub fn solve(
        &mut self,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        from_x: bool,
        observe: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Outcome> {
        self.workspace.system.prepare()?;
        let device = self.system().device().clone();
        x.expect("x", &device, self.system().rows())?;
        device.install(x.len(), || {
            let work = &mut self.workspace;
            if from_x {
                work.system.matrix.import_finite("x0", x, &mut work.x)?;
            }

            let outcome = Solve::begin(work, b, &self.stopping, observe)?.finish(from_x)?;
            work.system.matrix.export("x", &work.x, x)?;
            Ok(outcome)
        })
    }
}

/// The true residual of some `x`.
#[derive(Clone, Copy)]
struct Checked {
    residual: Residual,
    /// How many times it exceeds the tolerance. NaN counts as infinity.
    excess: f64,
    /// The norm of the scaled residual `r`.
    norm: f64,
}

/// One solve in progress.
struct Solve<'a, T> {
    work: &'a mut Workspace<T>,
    observe: &'a mut (dyn FnMut(Progress) + Send),
    stopping: &'a Stopping,
    scales: Scales,
    /// [`Workspace::true_residual`] of `x = 0`.
    b_norms: Sums,
    half_steps: u32,
    /// The excess of `best_x`.
    best_excess: f64,
    /// The recurrence's estimate for `promising_x`, if that is to be checked.
    promising_excess: Option<f64>,
}

impl<'a, T: Scalar> Solve<'a, T> {
    /// Takes the right-hand side, and measures it.
    fn begin(
        work: &'a mut Workspace<T>,
        b: &Buffer<T>,
        stopping: &'a Stopping,
        observe: &'a mut (dyn FnMut(Progress) + Send),
    ) -> Result<Self> {
        let extent = work.system.matrix.import_finite("b", b, &mut work.b)?;
        let plain = normalizer(extent.largest);
        let scales = Scales { plain, weighted: normalizer(extent.largest_weighted) };
        let b_norms = work.true_residual(scales, Iterate::Zero)?;
        Ok(Self {
            work,
            observe,
            stopping,
            scales,
            b_norms,
            half_steps: 0,
            best_excess: f64::INFINITY,
            promising_excess: None,
        })
    }

    fn finish(mut self, from_x: bool) -> Result<Outcome> {
        let mut current = self.first_iterate(from_x)?;
        self.keep_if_best(&current)?;
        let (mut runs, mut fruitless) = (0u32, 0);
        let mut stop = Stop::IterationLimit;
        while !self.accepts(&current) && fruitless < FRUITLESS_RUNS && self.half_steps_left() > 0 {
            if self.stopping.cancel.is_cancelled() || stop == Stop::Cancelled {
                stop = Stop::Cancelled;
                break;
            }
            let record = self.best_excess;
            // Where the residual has failed as a shadow, a random one is tried.
            stop = self.run(&current, if fruitless > 0 { runs.into() } else { 0 })?;
            runs += 1;
            current = self.review_run()?;
            fruitless = if self.best_excess < IMPROVEMENT * record { 0 } else { fruitless + 1 };
        }
        if !self.accepts(&current) && current.excess > self.best_excess {
            current = self.return_to_best()?;
        }
        if self.accepts(&current) {
            stop = Stop::Converged;
        } else if stop != Stop::Cancelled {
            if fruitless < FRUITLESS_RUNS {
                stop = Stop::IterationLimit;
            } else if current.residual.relative <= ROUNDING_LEVEL * T::EPSILON {
                stop = Stop::Stagnation;
            }
        }
        let (iterations, restarts) = (self.iterations(), runs.saturating_sub(1));
        Ok(Outcome { stop, iterations, restarts, residual: current.residual })
    }

    /// The caller's `x`, unless `b` is 0 or the residual overflows; else 0.
    fn first_iterate(&mut self, from_x: bool) -> Result<Checked> {
        if !from_x {
            self.work.x.clear()?;
            return Ok(self.judge(self.b_norms));
        }
        let given = self.check(Iterate::Current)?;
        if self.b_norms.0[0] > 0.0 && given.excess.is_finite() {
            return Ok(given);
        }
        self.work.x.clear()?;
        self.check(Iterate::Current)
    }

    /// Checks what a run has left, and returns the iterate to go on from.
    fn review_run(&mut self) -> Result<Checked> {
        let mut current = self.check(Iterate::Current)?;
        if self.accepts(&current) {
            return Ok(current);
        }
        self.keep_if_best(&current)?;
        if self.promising_excess.take().is_some_and(|estimate| estimate < self.best_excess) {
            let promising = self.check(Iterate::Promising)?;
            if promising.excess < self.best_excess {
                self.best_excess = promising.excess;
                self.work.best_x.copy_from(&self.work.promising_x)?;
            }
            current = self.check(Iterate::Current)?;
        }
        if current.excess > SETBACK * self.best_excess {
            self.return_to_best()
        } else {
            Ok(current)
        }
    }

    /// Runs the recurrence from the true residual until it halts. Returns what to say if the solve
    /// ends here unsolved.
    fn run(&mut self, from: &Checked, seed: u64) -> Result<Stop> {
        let (before, allowed) = (self.half_steps, self.half_steps_left());
        self.work.start(State::new(self.targets(from), allowed), seed)?;
        loop {
            // A halted GPU skips the rest of a batch cheaply, but looking costs it a pause.
            let on_gpu = self.work.system.device().gpu_info().is_some();
            let batch = if on_gpu { (self.half_steps / 8).clamp(2, MAX_BATCH) } else { 1 };
            let state = self.work.iterate(batch)?;
            self.half_steps = before + (allowed - state.half_steps_left);
            match state.halt {
                halt::RUNNING if self.stopping.cancel.is_cancelled() => return Ok(Stop::Cancelled),
                halt::RUNNING => self.note_progress(&state)?,
                halt::TARGET_MET => return Ok(Stop::Stagnation),
                halt::LIMIT => return Ok(Stop::IterationLimit),
                halt::BREAKDOWN => return Ok(Stop::Breakdown),
                _ => return Ok(Stop::Divergence),
            }
        }
    }

    fn targets(&self, from: &Checked) -> Targets {
        let tolerance = self.stopping.tolerance;
        let Sums([_, _, b_squared, weighted_b_squared]) = self.b_norms;
        Targets {
            norm: tolerance.rtol * b_squared.sqrt(),
            weighted_norm: tolerance.rtol * weighted_b_squared.sqrt(),
            sufficient_norm: tolerance.atol * self.scales.plain,
            divergent_norm: from.norm / T::EPSILON,
            weight_scale: self.scales.weighted,
            x_scale: 1.0 / self.scales.plain,
        }
    }

    fn note_progress(&mut self, state: &State) -> Result<()> {
        let estimate =
            self.judge(Sums([0.0, 0.0, state.norm.powi(2), state.weighted_norm.powi(2)]));
        if estimate.excess < 0.5 * self.promising_excess.unwrap_or(self.best_excess) {
            self.promising_excess = Some(estimate.excess);
            self.work.promising_x.copy_from(&self.work.x)?;
        }
        let iterations = self.iterations();
        (self.observe)(Progress {
            iterations,
            relative_residual: estimate.residual.relative,
            excess: estimate.excess,
        });
        Ok(())
    }

    /// Also leaves the true residual in `r`, where the next run starts from it.
    fn check(&mut self, iterate: Iterate) -> Result<Checked> {
        let norms = self.work.true_residual(self.scales, iterate)?;
        Ok(self.judge(norms))
    }

    fn judge(&self, Sums([r_max, x_max, r_squared, weighted_squared]): Sums) -> Checked {
        let Sums([b_max, _, b_squared, weighted_b_squared]) = self.b_norms;
        // The sum of squares of a tiny residual underflows, and its largest entry does not.
        let norm = larger(r_squared.sqrt(), r_max);
        let a_x = self.work.system.matrix.norm * (x_max * self.scales.plain);
        let mut residual = Residual {
            norm: norm / self.scales.plain,
            relative: Residual::ratio(norm, b_squared.sqrt()),
            row_scaled: Residual::ratio(weighted_squared.sqrt(), weighted_b_squared.sqrt()),
            backward_error: Residual::ratio(r_max, if x_max > 0.0 { a_x + b_max } else { b_max }),
        };
        // An unknown that no equation involves could be anything without the residual showing it.
        if !x_max.is_finite() {
            (residual.norm, residual.relative) = (f64::NAN, f64::NAN);
        }
        Checked { residual, excess: self.stopping.tolerance.excess(&residual), norm }
    }

    fn accepts(&self, checked: &Checked) -> bool {
        self.stopping.tolerance.accepts(&checked.residual)
    }

    fn keep_if_best(&mut self, current: &Checked) -> Result<()> {
        if current.excess <= self.best_excess {
            self.best_excess = current.excess;
            self.work.best_x.copy_from(&self.work.x)?;
        }
        Ok(())
    }

    fn return_to_best(&mut self) -> Result<Checked> {
        self.work.x.copy_from(&self.work.best_x)?;
        self.check(Iterate::Current)
    }

    fn half_steps_left(&self) -> u32 {
        self.stopping.max_iterations.saturating_mul(2) - self.half_steps
    }

    fn iterations(&self) -> f64 {
        f64::from(self.half_steps) / 2.0
    }
}
