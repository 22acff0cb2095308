//! The Krylov methods.
//!
//! Each is a [`Recurrence`]: a few vectors, and the launches of one iteration. All else is shared:
//! [`workspace`] runs a recurrence, and [`solve`] has its runs judged by the true residual.

mod bicgstab;
mod cg;
mod gmres;
mod judge;
mod minres;
mod recurrence;
mod refinement;
mod screen;
mod solve;
mod workspace;

use std::ops::ControlFlow;

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};

use crate::{Coarsening, HistoryEntry, Outcome, Progress, Stopping, System, Values};
use recurrence::Recurrence;
use solve::Solve;
use workspace::Workspace;

/// A choice of method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KrylovMethod {
    /// Conjugate gradients.
    Cg,
    /// MINRES.
    Minres,
    /// BiCGStab, preconditioned on the right.
    Bicgstab,
    /// Flexible GMRES.
    Gmres {
        /// The most iterations in a cycle.
        restart: u32,
    },
    /// Iterative refinement, for a preconditioner that is exact.
    Refinement,
    /// The stationary iteration `x += M^-1 r`.
    Stationary,
    /// Refinement, for a [`crate::Delegate`] that iterates by itself to the reduction that it is asked for.
    Delegated,
}

impl KrylovMethod {
    fn recurrence<T: Scalar>(
        self,
        device: &Device,
        (rows, all_rows): (usize, usize),
        stopping: &Stopping,
    ) -> Result<Box<dyn Recurrence<T>>> {
        Ok(match self {
            Self::Cg => Box::new(cg::Cg::new(device, rows)?),
            Self::Minres => Box::new(minres::Minres::new(device, rows)?),
            Self::Bicgstab => Box::new(bicgstab::Bicgstab::new(device, rows)?),
            Self::Refinement | Self::Stationary | Self::Delegated => {
                Box::new(refinement::Refinement(self))
            }
            Self::Gmres { restart } => {
                let useful = (restart.min(stopping.max_iterations) as usize).min(all_rows);
                Box::new(gmres::Gmres::new(device, rows, useful.max(1))?)
            }
        })
    }
}

/// Sees a running solve every few iterations, and may stop it.
pub type Observer<'a> = dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a;

/// The `x` that a solve starts from.
#[derive(Clone, Copy)]
pub enum Start<'a, T> {
    /// 0.
    Zero,
    /// What the caller's `x` holds, which must be finite.
    Given,
    /// This, or else what `x` holds; but 0 if that is not finite.
    Guess(Option<&'a Buffer<T>>),
}

/// See [`Krylov::detour`].
pub struct Detour<T> {
    recurrence: Box<dyn Recurrence<T>>,
    stopping: Stopping,
}

/// A solver for one system.
pub struct Krylov<T: Scalar> {
    /// Boxed, as a set-up moves a solver many times.
    workspace: Box<Workspace<T>>,
    stopping: Stopping,
}

impl<T: Scalar> Krylov<T> {
    /// Takes all the memory that solves need.
    pub fn new(system: System<T>, method: KrylovMethod, stopping: Stopping) -> Result<Self> {
        let recurrence = method.recurrence(system.device(), system.extent(), &stopping)?;
        let mut workspace = Workspace::new(system, recurrence, stopping.tolerance.row_scaled)?;
        if workspace.system.device().is_rehearsal() {
            workspace.rehearse()?;
        }
        Ok(Self { workspace: Box::new(workspace), stopping })
    }

    /// The matrix and the preconditioner.
    pub fn system(&self) -> &System<T> {
        &self.workspace.system
    }

    /// The start of the last solve, and each of its steps.
    pub fn history(&self) -> &[HistoryEntry] {
        &self.workspace.history
    }

    /// [`System::update`]. The system is not lent out, as recorded launches point into it.
    pub fn update(&mut self, values: Values<T>) -> Result<()> {
        self.workspace.system.update(values)
    }

    /// [`System::coarsening`].
    pub fn coarsening(&mut self) -> Option<Coarsening<'_, T>> {
        self.workspace.system.coarsening()
    }

    /// [`System::forget`].
    pub fn forget(&mut self) {
        self.workspace.system.forget();
    }

    /// [`System::precondition`].
    pub fn precondition(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.workspace.system.precondition(input, output)
    }

    /// [`System::multiply`].
    pub fn multiply(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.workspace.system.multiply(input, output)
    }

    /// Room for another method on the same system, on `device` or its stand-in in a set-up.
    pub fn detour(
        &self,
        device: &Device,
        method: KrylovMethod,
        max_iterations: u32,
    ) -> Result<Detour<T>> {
        let max_iterations = max_iterations.min(self.stopping.max_iterations);
        let stopping = Stopping { max_iterations, ..self.stopping.clone() };
        Ok(Detour {
            recurrence: method.recurrence(device, self.system().extent(), &stopping)?,
            stopping,
        })
    }

    /// [`Krylov::solve`] by that method, from what `x` holds. Both methods are GMRES or refinement,
    /// and the preconditioner is the caller's.
    pub fn solve_by(
        &mut self,
        mut detour: Detour<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        observe: &mut Observer,
    ) -> Result<Outcome> {
        assert!(!self.system().only_launches() && !detour.recurrence.moves_x());
        let mut exchange = |own: &mut Self| {
            std::mem::swap(&mut own.workspace.recurrence, &mut detour.recurrence);
            std::mem::swap(&mut own.stopping, &mut detour.stopping);
        };
        exchange(self);
        let outcome = self.solve(b, x, Start::Guess(None), observe);
        exchange(self);
        outcome
    }

    /// For columns that a complete factor has solved for, the outcome of each that needs no refinement.
    pub fn screen(&mut self, b: &Buffer<T>, x: &Buffer<T>) -> Result<Vec<Option<Outcome>>> {
        self.workspace.system.prepare()?;
        self.system().seat().run(|| self.workspace.screen([b, x], &self.stopping))
    }

    /// Solves `A x = b`, from a start. Whatever the outcome, `x`
    /// becomes the best solution found; on an error it is left as it was.
    pub fn solve(
        &mut self,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        start: Start<T>,
        observe: &mut Observer,
    ) -> Result<Outcome> {
        self.workspace.history.clear();
        self.workspace.system.prepare()?;
        x.expect("x", self.system().device(), self.system().rows())?;
        b.expect("b", self.system().device(), self.system().rows())?;
        self.system().seat().run(|| {
            let work = &mut self.workspace;
            match start {
                Start::Zero => {}
                Start::Given => work.start_from(x)?,
                Start::Guess(guess) => {
                    if let [Some(outcome)] =
                        work.screen([b, guess.unwrap_or(x)], &self.stopping)?[..]
                    {
                        guess.map(|guess| x.copy_from(guess)).transpose()?;
                        return Ok(outcome);
                    }
                    work.system.matrix.import("the guess", guess.unwrap_or(x), &mut work.x)?
                }
            }
            let from_x = !matches!(start, Start::Zero);
            let outcome = Solve::begin(work, b, &self.stopping, observe)?.finish(from_x)?;
            work.system.matrix.export("x", &work.x, x)?;
            Ok(outcome)
        })
    }
}
