//! New values for a solver.

use std::time::Instant;

use axeb_core::{lock, memory, require};
use axeb_iterative::Values;

use crate::auto::{Decision, Fallback};
use crate::direct::Direct;
use crate::fallback::{is_of_the_method, is_shortage};
use crate::given::{Given, ONE_TRIANGLE};
use crate::options::check_shift;
use crate::{Buffer, Cause, Milliseconds, Options, Result, Scalar, Solver, SparseMatrix};

impl<T: Scalar> Solver<T> {
    /// Takes a matrix with the same pattern and new values.
    ///
    /// Another pattern is an error that leaves the solver as it was. If the new values cannot be
    /// factored, the solver refuses to solve until an update succeeds.
    pub fn update(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(a), self.options.shift)
    }

    /// [`Solver::update`] from the values alone, ordered as [`SparseMatrix::values`] is.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values), self.options.shift)
    }

    /// [`Solver::update_values`] from the solver's device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values), self.options.shift)
    }

    /// [`Solver::update`] for `A + shift I`. It needs a solver whose options have a triangle or a
    /// shift, or else a complete factorisation of a matrix that stores its whole diagonal.
    pub fn update_shifted(&mut self, a: &SparseMatrix<T>, shift: f64) -> Result<()> {
        self.take(Values::Matrix(a), shift)
    }

    /// [`Solver::update_shifted`] from the values alone.
    pub fn update_shifted_values(&mut self, values: &[T], shift: f64) -> Result<()> {
        self.take(Values::Host(values), shift)
    }

    /// [`Solver::update_shifted`] from the solver's device.
    pub fn update_shifted_on_device(&mut self, values: &Buffer<T>, shift: f64) -> Result<()> {
        self.take(Values::Device(values), shift)
    }

    /// Takes the values that were analysed.
    pub(crate) fn take_first(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.load(Values::Matrix(a), self.options.shift)
    }

    /// The same where they are mirrored and shifted already.
    pub(crate) fn take_whole(&mut self, values: &[T]) -> std::result::Result<(), Cause> {
        self.whole.as_mut().map(|whole| whole.load_whole(values)).transpose()?;
        self.factor_values(Values::Host(values), Instant::now())
    }

    #[inline(never)]
    pub(crate) fn take(&mut self, values: Values<T>, shift: f64) -> Result<()> {
        check_shift(shift)?;
        if let Some(near) = &self.near {
            require!(shift == 0.0, "a shift needs a matrix, but there is an operator");
            let began = Instant::now();
            self.report.reanalyzed = false;
            self.report.why.truncate(self.lasting_why);
            lock(near).take(values)?;
            self.review_coarsening();
            self.report.ms.factor = Milliseconds::since(began);
            return Ok(());
        }
        require!(!self.is_matrix_free, "the solver has an operator, and no values to update");
        match &self.whole {
            Some(whole) => {
                let (pattern, block_size) = whole.given_pattern();
                values.check_fit(pattern, block_size, self.b.device())?;
            }
            None => self.method.system().check_fit(values)?,
        }
        if shift != 0.0 && self.whole.is_none() {
            return self.factor_shifted(values, shift);
        }
        self.whole.as_ref().map(|whole| whole.check_shift(shift)).transpose()?;
        self.options.cancel.check()?;
        (self.is_updated, self.report.reanalyzed) = (true, false);
        self.report.why.truncate(self.lasting_why);
        self.direct.iter_mut().for_each(|direct| direct.is_analysis_fresh = false);
        self.load(values, shift)
    }

    /// An iteration has no room to shift its values, but one that `auto` chose may give way.
    fn factor_shifted(&mut self, values: Values<T>, shift: f64) -> Result<()> {
        require!(
            self.may_factor() && self.options.reanalyze,
            "for an iterative method, a shift must be in the options too"
        );
        let a = self.method.system().with_values(match values {
            Values::Matrix(a) => memory::collect(a.values().iter().copied())?,
            Values::Host(values) => memory::collect(values.iter().copied())?,
            Values::Device(values) => values.to_vec()?,
        })?;
        self.is_updated = true;
        let given = Given::new(&a, &Options { shift, ..self.options.clone() })?;
        Ok(self.replace(&given, "a shift was asked for", Decision::factorization(&given.matrix))?)
    }

    #[inline(never)]
    pub(crate) fn load(&mut self, values: Values<T>, shift: f64) -> Result<()> {
        self.options.cancel.check()?;
        let began = Instant::now();
        if let Some(whole) = &mut self.whole {
            self.method.forget();
            self.direct.iter_mut().for_each(Direct::forget);
            whole.load(shift, |buffer| match values {
                Values::Matrix(a) => buffer.write(a.values()),
                Values::Host(values) => buffer.write(values),
                Values::Device(values) => buffer.copy_from(values),
            })?;
        }
        match self.factor_values(values, began) {
            Err(cause)
                if (is_of_the_method(&cause)
                    || is_shortage(&cause) && matches!(self.fallback, Fallback::Plain { .. }))
                    && self.fall_back("it could not take these values")? =>
            {
                Ok(())
            }
            result => Ok(result?),
        }
    }

    /// `values` count only if there is no whole matrix to take them from.
    fn factor_values(
        &mut self,
        values: Values<T>,
        began: Instant,
    ) -> std::result::Result<(), Cause> {
        self.method
            .update(self.whole.as_ref().map_or(values, |whole| Values::Device(whole.values())))?;
        if self.options.triangle.is_some()
            && let Err(cause) = self.method.system().check_symmetry(true, ONE_TRIANGLE)
        {
            self.method.forget();
            return Err(cause);
        }
        if self.direct.is_some() {
            self.refactor()?;
        }
        self.review_coarsening();
        self.review_decomposition();
        self.report.replaced_pivots = self.method.system().replaced_pivots();
        self.report.shift = self.method.system().shift();
        self.report.ms.factor = Milliseconds::since(began);
        Ok(())
    }
}
