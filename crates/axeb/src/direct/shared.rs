//! A factor that a solver and its refinement share.

use std::sync::{Arc, Mutex};

use axeb_core::lock;
use axeb_direct::{Factorization, Plan, Symbolic};

use super::FactorSize;
use crate::set_up::{Made, SETTING_UP};
use crate::{Budget, Buffer, Cause, Device, Operator, Part, Scalar, SparseMatrix};

/// A place for a factor, which is filled during the set-up.
pub(crate) struct SharedFactor<T>(Arc<Mutex<Option<Factorization<T>>>>);

impl<T> Default for SharedFactor<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for SharedFactor<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Scalar> SharedFactor<T> {
    /// Takes the factor's memory, and that of the rest of a solver, which `plan_rest` plans and
    /// `build_rest` makes. If a GPU cannot hold it all, ever less of the factor stays there.
    pub fn set_up<P: Send, R>(
        &self,
        device: &Device,
        budget: Budget,
        (a, symbolic): (&SparseMatrix<T>, &Arc<Symbolic>),
        plan_rest: impl FnOnce() -> Result<P, Cause> + Send,
        build_rest: impl Fn(&Device, &P) -> Result<R, Cause>,
    ) -> Result<Made<R>, Cause> {
        let plans =
            || axeb_direct::both(a.values().len(), plan_rest, || Plan::<T>::new(device, symbolic));
        let (rest_plan, plan) = device.install_for_values(a.values().len(), plans);
        let (rest_plan, mut plan) = (rest_plan?, plan?);
        let ((mut factor, rest), peak_device_bytes) = plan.fit(|plan| {
            device.set_up(SETTING_UP, budget, |device| {
                let factor = Factorization::new(device, plan, (a.pattern(), a.block_size()))?;
                Ok((factor, build_rest(device, &rest_plan)?))
            })
        })?;
        let limit = budget.limit(device.gpu_info().map_or(0, |gpu| gpu.total_bytes));
        factor.limit_scratch(limit.saturating_sub(peak_device_bytes.unwrap_or(0)));
        *lock(&self.0) = Some(factor);
        let factor = Some((FactorSize::of_plan(symbolic, &plan), plan.is_out_of_core()));
        Ok(Made { rest, peak_device_bytes, factor })
    }

    /// Gives the factor's memory back.
    pub fn clear(&self) {
        *lock(&self.0) = None;
    }

    pub fn is_clear(&self) -> bool {
        lock(&self.0).is_none()
    }

    pub fn with<R>(
        &self,
        work: impl FnOnce(&mut Factorization<T>) -> Result<R, Cause>,
    ) -> Result<R, Cause> {
        let missing = || Cause::Invalid("the last analysis failed: update again first".to_owned());
        work(lock(&self.0).as_mut().ok_or_else(missing)?)
    }

    /// Queues a solve, unchecked.
    pub fn solve(&self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<(), Cause> {
        self.with(|factor| factor.solve(part, b, x))
    }

    /// The inverse of a part.
    pub fn inverse(&self, part: Part, rows: usize) -> Operator<T> {
        let factor = self.clone();
        Operator::on_device(rows, move |b, x| Ok(factor.solve(part, b, x)?))
    }
}
