//! What the owner of a system may do with its multigrid.

use axeb_amg::{Hierarchy, Outline};
use axeb_core::{Result, Scalar};

use super::System;

/// A system whose preconditioner has a hierarchy.
pub struct Coarsening<'a, T: Scalar>(&'a mut System<T>);

impl<T: Scalar> System<T> {
    /// Its multigrid, if it has any.
    pub fn coarsening(&mut self) -> Option<Coarsening<'_, T>> {
        self.preconditioner.hierarchy().is_some().then_some(Coarsening(self))
    }
}

impl<T: Scalar> Coarsening<'_, T> {
    fn hierarchy(&mut self) -> &mut Hierarchy<T> {
        self.0.preconditioner.hierarchy().expect("it was checked")
    }

    /// [`Hierarchy::set_budget`].
    pub fn set_budget(&mut self, held_bytes: usize, most_bytes: usize) {
        self.hierarchy().set_budget(held_bytes, most_bytes);
    }

    /// [`Hierarchy::outline`].
    pub fn outline(&mut self) -> Option<Outline> {
        self.hierarchy().outline().cloned()
    }

    /// [`Hierarchy::builds`].
    pub fn builds(&mut self) -> u64 {
        self.hierarchy().builds()
    }

    /// The pressure's place in a block, for CPR.
    pub fn pressure_index(&self) -> Option<usize> {
        self.0.preconditioner.pressure_index()
    }

    /// Gives CPR a weight for each row, from the next update on. Returns whether this is CPR.
    pub fn set_pressure_weights(&mut self, weights: Vec<T>) -> bool {
        self.0.preconditioner.new_pressure_weights().map(|place| *place = Some(weights)).is_some()
    }

    /// [`Hierarchy::discard`].
    pub fn discard(&mut self) {
        self.hierarchy().discard();
    }

    /// Chooses the aggregates again, for the present values. After an error, the system refuses work
    /// until an update succeeds.
    pub fn rebuild(mut self) -> Result<()> {
        self.discard();
        let system = self.0;
        system.prepare()?;
        system.has_values = false;
        let (device, rows) = (system.device().clone(), system.rows());
        device.install(rows, || system.preconditioner.update(&system.matrix))?;
        system.has_values = true;
        Ok(())
    }
}
