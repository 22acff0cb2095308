//! A solver's complete factor. It gives each solve its start, and refinement its inverse.

mod equilibrated;
mod factor;
mod size;

use std::sync::{Arc, Mutex};

use axeb_core::lock;
use axeb_direct::{Cholesky, Part, Plan, Symbolic, WholeMatrix};

use equilibrated::Equilibrated;
pub use factor::Factor;
pub use size::FactorSize;
pub(crate) use size::analyze;

use crate::choice::{Made, SETTING_UP};
use crate::{Buffer, Cause, Device, Operator, Options, Scalar};

/// What a complete factorisation adds to a solver.
pub(crate) struct Direct<T> {
    pub factor: SharedFactor<T>,
    /// Made when a solve first misses the tolerance.
    equilibrated: Option<Equilibrated<T>>,
}

impl<T: Scalar> Direct<T> {
    pub fn new(factor: SharedFactor<T>) -> Self {
        Self { factor, equilibrated: None }
    }

    /// Comes before the matrix changes.
    pub fn forget(&mut self) {
        self.factor.with(Cholesky::forget);
        self.equilibrated = None;
    }

    /// The equilibrated condition, if that is why `x` misses the tolerance.
    pub fn excuse(
        &mut self,
        a: &WholeMatrix<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<Option<f64>, Cause> {
        let solution = x.to_vec()?;
        let known =
            self.equilibrated.take().map_or_else(|| Equilibrated::new(a, &self.factor, x), Ok);
        x.write(&solution)?;
        let equilibrated = self.equilibrated.insert(known?);
        Ok(equilibrated.accepts(&solution, &b.to_vec()?)?.then_some(equilibrated.condition))
    }
}

/// A place for a factor, which is filled during the set-up.
pub(crate) struct SharedFactor<T>(Arc<Mutex<Option<Cholesky<T>>>>);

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
        options: &Options,
        symbolic: &Arc<Symbolic>,
        plan_rest: impl FnOnce() -> Result<P, Cause> + Send,
        build_rest: impl Fn(&Device, &P) -> Result<R, Cause>,
    ) -> Result<Made<R>, Cause> {
        let plans = || rayon::join(plan_rest, || Plan::<T>::new(device, symbolic));
        let (rest_plan, plan) = device.install(symbolic.rows(), plans);
        let (rest_plan, mut plan) = (rest_plan?, plan?);
        let ((mut factor, rest), peak_device_bytes) = loop {
            let build = |device: &Device| {
                Ok((Cholesky::new(device, &plan)?, build_rest(device, &rest_plan)?))
            };
            match device.set_up(SETTING_UP, options.gpu_memory, build) {
                Ok(made) => break made,
                Err(error) => plan.shrink(error)?,
            }
        };
        let limit = options.gpu_memory.limit(device.gpu_info().map_or(0, |gpu| gpu.total_bytes));
        factor.limit_scratch(limit.saturating_sub(peak_device_bytes.unwrap_or(0)));
        *lock(&self.0) = Some(factor);
        let factor = Some((FactorSize::of_plan(symbolic, &plan), plan.is_out_of_core()));
        Ok(Made { rest, peak_device_bytes, factor })
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut Cholesky<T>) -> R) -> R {
        let mut place = lock(&self.0);
        work(place.as_mut().expect("the set-up has filled the place"))
    }

    /// Queues `x = A^-1 b`, unchecked.
    pub fn solve(&self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<(), Cause> {
        self.with(|factor| factor.solve(Part::Whole, Some(b), x))
    }

    /// `A^-1`.
    pub fn inverse(&self, rows: usize) -> Operator<T> {
        let factor = self.clone();
        Operator::on_device(rows, move |b, x| Ok(factor.solve(b, x)?))
    }
}
