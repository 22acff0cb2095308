//! `x += M^-1 r`. In a direct solve, each restart from the true residual is a step of iterative refinement.

use axeb_core::{Result, Scalar};
use axeb_kernels::krylov::refinement::Correct;
use axeb_kernels::krylov::{Run, Targets};

use super::KrylovMethod;
use super::recurrence::{Context, Recurrence};

/// For one of the methods that take such steps.
pub(super) struct Refinement(pub KrylovMethod);

impl Refinement {
    fn is_one_step(&self) -> bool {
        self.0 != KrylovMethod::Stationary
    }
}

impl<T: Scalar> Recurrence<T> for Refinement {
    /// A run of one step has no earlier `x` to keep.
    fn moves_x(&self) -> bool {
        !self.is_one_step()
    }

    fn is_exact(&self) -> bool {
        self.0 == KrylovMethod::Refinement
    }

    unsafe fn start(&mut self, on: &Context<T>, run: &Run, _: u64) -> Result<()> {
        let Targets { norm, weighted_norm, sufficient_norm, .. } = run.targets;
        // Without weights the second ratio is not a number, or infinite, and does not count.
        let for_both = (norm / run.norm).min(weighted_norm / run.weighted_norm);
        on.system.aim(for_both.max(sufficient_norm / run.norm), run.steps_left);
        Ok(())
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { correct(on, self.is_one_step()) }
    }
}

/// Queues one step.
///
/// # Safety
///
/// As for a [`Recurrence`].
pub(super) unsafe fn correct<T: Scalar>(on: &Context<T>, is_last: bool) -> Result<()> {
    let [image, y] = on.spare();
    // SAFETY: the caller's contract.
    unsafe {
        on.precondition(on.iterate.r, y)?;
        on.apply_operator(y, image)?;
        on.reduce(Correct { iterate: on.iterate, y, image, is_last })
    }
}
