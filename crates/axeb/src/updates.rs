//! New values for a solver.

use std::time::Instant;

use axeb_core::require;
use axeb_iterative::Values;

use crate::direct::Direct;
use crate::options::check_shift;
use crate::{Buffer, Milliseconds, Result, Scalar, Solver, SparseMatrix};

impl<T: Scalar> Solver<T> {
    /// Takes a matrix with the same pattern and new values.
    ///
    /// Another pattern is an error that leaves the solver as it was. If the new values cannot be
    /// factored, the solver refuses to solve until an update succeeds.
    pub fn update(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(a), self.shift)
    }

    /// [`Solver::update`] from the values alone, ordered as [`SparseMatrix::values`] is.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values), self.shift)
    }

    /// [`Solver::update_values`] from the solver's device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values), self.shift)
    }

    /// [`Solver::update`] for `A + shift I`. It needs Cholesky, or a solver whose options have a
    /// triangle or a shift.
    pub fn update_shifted(&mut self, a: &SparseMatrix<T>, shift: f64) -> Result<()> {
        self.take(Values::Matrix(a), shift)
    }

    /// [`Solver::update_shifted`] from the solver's device.
    pub fn update_shifted_on_device(&mut self, values: &Buffer<T>, shift: f64) -> Result<()> {
        self.take(Values::Device(values), shift)
    }

    fn take(&mut self, values: Values<T>, shift: f64) -> Result<()> {
        check_shift(shift)?;
        require!(
            shift == 0.0 || self.whole.is_some(),
            "for an iterative method, a shift must be in the options too"
        );
        require!(!self.is_matrix_free, "the solver has an operator, and no values to update");
        self.cancel.check()?;
        let began = Instant::now();
        match &mut self.whole {
            None => self.method.update(values)?,
            Some(whole) => {
                let (pattern, block_size) = whole.given_pattern();
                values.check_fit(pattern, block_size, self.b.device())?;
                self.method.forget();
                self.direct.iter_mut().for_each(Direct::forget);
                whole.load(shift, |buffer| match values {
                    Values::Matrix(a) => buffer.write(a.values()),
                    Values::Host(values) => buffer.write(values),
                    Values::Device(values) => buffer.copy_from(values),
                })?;
                self.method.update(Values::Device(whole.values()))?;
                if let Some(direct) = &self.direct {
                    direct.factor.with(|factor| factor.factor(whole, &self.cancel))?;
                }
            }
        }
        self.report.replaced_pivots = self.method.system().replaced_pivots();
        self.report.shift = self.method.system().shift();
        self.report.ms.factor = Milliseconds::since(began);
        Ok(())
    }
}
