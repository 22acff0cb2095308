//! The vectors that every method needs, and the running of a recurrence on them.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Replay};
use axeb_kernels::krylov::{Iterate, REMEMBERED_STEPS, Run};
use axeb_kernels::{Ptr, Sums};

use super::recurrence::{Context, Recurrence};
use super::screen::Screen;
use crate::nullspace::Split;
use crate::{HistoryEntry, System};

/// Powers of two that bring the right-hand side near 1, so that no dot product overflows.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    /// For `b`.
    pub plain: f64,
    /// For `W b`.
    pub weighted: f64,
}

/// Which `x`.
#[derive(Clone, Copy)]
pub(super) enum Candidate {
    Zero,
    Current,
    Promising,
}

/// The most iterations that a GPU runs before the host looks. Each may be two steps.
const MAX_BATCH: u32 = REMEMBERED_STEPS / 2;

/// A system and the vectors to solve it with, all in the layout's order.
pub(super) struct Workspace<T: Scalar> {
    pub system: System<T>,
    pub recurrence: Box<dyn Recurrence<T>>,
    pub b: Buffer<T>,
    pub x: Buffer<T>,
    /// The best `x` by its true residual.
    pub best_x: Buffer<T>,
    /// The best `x` of the current run by the recurrence, which may be mistaken.
    pub promising_x: Buffer<T>,
    pub history: Vec<HistoryEntry>,
    pub screen: Option<Screen>,
    r: Buffer<T>,
    run: Buffer<Run>,
    /// Whether the recurrence follows the row-scaled residual too.
    is_weighted: bool,
    iteration: Replay,
    /// The builds of multigrid when that was recorded.
    builds: u64,
}

impl<T: Scalar> Workspace<T> {
    pub fn new(
        system: System<T>,
        recurrence: Box<dyn Recurrence<T>>,
        is_weighted: bool,
    ) -> Result<Self> {
        let device = system.device();
        let vector = || device.zeros(system.rows());
        Ok(Self {
            b: vector()?,
            x: vector()?,
            best_x: vector()?,
            promising_x: device.zeros(if recurrence.moves_x() { system.rows() } else { 0 })?,
            history: Vec::new(),
            screen: (recurrence.is_exact() && system.is_plain())
                .then(|| Screen::new(&system.matrix))
                .transpose()?,
            r: vector()?,
            run: device.zeros(1)?,
            is_weighted,
            iteration: Replay::default(),
            builds: 0,
            recurrence,
            system,
        })
    }

    /// Names the kernels of a solve to a rehearsal.
    pub fn rehearse(&mut self) -> Result<()> {
        self.system.matrix.import_finite("b", &self.x, &mut self.b)?;
        self.true_residual(Scales { plain: 1.0, weighted: 1.0 }, Candidate::Current)?;
        if let Some(screen) = &self.screen {
            screen.measure(&self.system.matrix, [&self.b, &self.x])?;
        }
        self.start(Run::default(), 0)?;
        self.iterate(0)?;
        self.settle()
    }

    /// Takes the caller's `x`, less any part in the null space.
    pub fn start_from(&mut self, x0: &Buffer<T>) -> Result<()> {
        self.system.import_finite("x0", x0, &mut self.x)?;
        // SAFETY: `x` was sized for this system in `new`.
        unsafe { self.system.project(self.x.ptr(), Ptr::NULL) }
    }

    /// Sets `r` to the scaled true residual of an `x`, and returns what
    /// [`axeb_kernels::sliced::TrueResidual`] measures.
    pub fn true_residual(&mut self, scales: Scales, of: Candidate) -> Result<Sums> {
        let x = match of {
            Candidate::Zero => None,
            Candidate::Current => Some(&self.x),
            Candidate::Promising => Some(&self.promising_x),
        };
        self.system.true_residual(&self.b, x, &mut self.r, [scales.plain, scales.weighted])
    }

    /// Sets `r` to the scaled `b`, and returns its [`Workspace::true_residual`].
    pub fn measure_b(&mut self, scales: Scales) -> Result<Sums> {
        let norms = self.true_residual(scales, Candidate::Zero)?;
        self.system.gauge_operator(&self.r)?;
        Ok(norms)
    }

    /// Takes from `r` what no `A x` can cancel, if that is known. `source_norm` is as in
    /// [`crate::nullspace::Projector::split`].
    pub fn make_consistent(&mut self, source_norm: f64) -> Result<Option<Split>> {
        let Some(projector) = self.system.left_projector() else { return Ok(None) };
        // SAFETY: `r` was sized for this system in `new`.
        unsafe { projector.split(self.r.ptr(), source_norm) }
    }

    /// Lends the recurrence its context, and the graph of its iteration.
    fn with_recurrence(
        &mut self,
        work: impl FnOnce(&mut dyn Recurrence<T>, &Context<T>, &mut Replay) -> Result<()>,
    ) -> Result<()> {
        let weights = if self.is_weighted { self.system.matrix.weights.ptr() } else { Ptr::NULL };
        let iterate = Iterate::new(self.run.ptr(), self.x.ptr(), self.r.ptr(), weights);
        let context = Context { system: &self.system, iterate, r: &self.r };
        work(&mut *self.recurrence, &context, &mut self.iteration)
            .inspect_err(|_| self.system.is_interrupted = true)
    }

    /// Begins a run from `r`. `attempt` is as in [`Recurrence::start`].
    pub fn start(&mut self, mut run: Run, attempt: u64) -> Result<()> {
        if !self.is_weighted {
            run.weighted_norm = 0.0;
        }
        self.run.write(&[run])?;
        let builds = self.system.coarsening().map_or(0, |mut own| own.builds());
        if std::mem::replace(&mut self.builds, builds) != builds {
            self.iteration = Replay::default();
        }
        // SAFETY: the recurrence was made for this system.
        self.with_recurrence(|recurrence, on, _| unsafe { recurrence.start(on, &run, attempt) })
    }

    /// Runs a few more iterations, when the solve has taken `so_far`, and returns what they leave.
    pub fn iterate(&mut self, so_far: u32) -> Result<Run> {
        let device = self.system.device().clone();
        let is_replayed = device.gpu_info().is_some() && self.system.only_launches();
        self.with_recurrence(|recurrence, on, graph| {
            // SAFETY: the recurrence was made for this system.
            let mut launches = || unsafe { recurrence.iterate(on) };
            if !is_replayed {
                return launches();
            }
            // A halted GPU skips the rest of a batch cheaply, but looking costs it a pause.
            let batch = (so_far / 4).clamp(2, MAX_BATCH);
            // SAFETY: only a build of multigrid replaces buffers, and `start` then drops the graph.
            (0..batch).try_for_each(|_| unsafe { graph.run(&device, &mut launches) })
        })?;
        self.run.first()
    }

    /// Ends a run.
    pub fn settle(&mut self) -> Result<()> {
        // SAFETY: the recurrence was made for this system.
        self.with_recurrence(|recurrence, on, _| unsafe { recurrence.settle(on) })
    }
}
