//! A direct solve. Each restart from the true residual is a step of iterative refinement.

use axeb_core::{Result, Scalar};
use axeb_kernels::krylov::Run;
use axeb_kernels::krylov::refinement::Correct;

use super::recurrence::{Context, Recurrence};

pub(super) struct Refinement;

impl<T: Scalar> Recurrence<T> for Refinement {
    /// A run is one step, so there is no earlier `x` of it to keep.
    fn moves_x(&self) -> bool {
        false
    }

    fn is_exact(&self) -> bool {
        true
    }

    unsafe fn start(&mut self, _: &Context<T>, _: &Run, _: u64) -> Result<()> {
        Ok(())
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        let [image, y] = on.spare();
        // SAFETY: the trait's contract.
        unsafe {
            on.precondition(on.iterate.r, y)?;
            on.multiply([y, image, y])?;
            on.launch(Correct { iterate: on.iterate, y, image })
        }
    }
}
