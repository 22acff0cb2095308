//! Several right-hand sides at once.

use std::time::Instant;

use axeb_core::{count_columns, memory, require};
use axeb_iterative::Outcome;

use crate::attempts::Beginning;
use crate::{
    Buffer, Cause, DenseMatrix, Error, Milliseconds, Part, Report, Result, Scalar, Solver, Stop,
};

impl<T: Scalar> Solver<T> {
    /// Solves `A X = B`: with a complete factor for many columns at once, and otherwise for one after
    /// another. Each is checked by itself, and the report has the worst of them.
    ///
    /// If a column falls short the others are still solved, unless the work was cancelled. The
    /// error then names the first such column, and its best `x` has all columns.
    pub fn solve_many(&mut self, b: &DenseMatrix<T>) -> Result<DenseMatrix<T>> {
        self.solve_columns(b, None)
    }

    /// [`Solver::solve_many`], starting from the columns of `x0`.
    pub fn solve_many_from(
        &mut self,
        b: &DenseMatrix<T>,
        x0: &DenseMatrix<T>,
    ) -> Result<DenseMatrix<T>> {
        let (wanted, given) = (b.columns(), x0.columns());
        require!(given == wanted, "x0 has {given} columns, but b has {wanted}");
        self.solve_columns(b, Some(x0))
    }

    fn solve_columns(
        &mut self,
        b: &DenseMatrix<T>,
        x0: Option<&DenseMatrix<T>>,
    ) -> Result<DenseMatrix<T>> {
        let (rows, given) = (self.report().n, b.rows());
        require!(given == rows, "b has {given} rows, but the matrix has {rows}");
        check_finite("b", b)?;
        x0.map(|x0| check_finite("x0", x0)).transpose()?;
        let mut x: Vec<T> = memory::zeros(b.values().len())?;
        let began = Instant::now();
        let guesses = if x0.is_none() { self.guess_columns(b)? } else { None };
        let x0 = x0.or(guesses.as_ref());
        let solved = self.each_column(b.columns(), began, |solver, column| {
            let target = &mut x[column * rows..][..rows];
            let solution =
                solver.solve_host(Part::Whole, b.column(column), x0.map(|x0| x0.column(column)));
            match &solution {
                Ok(solution) => target.copy_from_slice(solution),
                Err(Error::NotSolved(unsolved)) => {
                    target
                        .copy_from_slice(unsolved.best_x().expect("a host solve keeps its best x"));
                }
                Err(_) => {}
            }
            solution.map(drop)
        });
        match solved {
            Ok(()) => Ok(DenseMatrix::new(rows, b.columns(), x)?),
            Err(error) => Err(error.with_best_x(x)),
        }
    }

    /// What a complete factor gives for all columns at once, as starts for [`Solver::solve_from`].
    /// It is `None` if there is no such factor, there is only one column, or they overflow.
    pub fn guess_columns(&mut self, b: &DenseMatrix<T>) -> Result<Option<DenseMatrix<T>>> {
        if self.direct.is_none() || b.columns() < 2 {
            return Ok(None);
        }
        let mut x = memory::collect(b.values().iter().copied())?;
        match self.factor()?.solve(Part::Whole, &mut x) {
            Ok(()) => Ok(Some(DenseMatrix::new(b.rows(), b.columns(), x)?)),
            Err(Error::Failed(Cause::SolutionOverflow { .. })) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// [`Solver::solve_many`] on the solver's device, for columns that follow one another. Those
    /// that fall short are the best found.
    #[inline(never)]
    pub fn solve_many_on_device(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        let (began, rows, len) = (Instant::now(), self.report.n, b.len());
        let count = count_columns("b", len, rows)?;
        b.expect("b", self.device(), len)?;
        x.expect("x", self.device(), len)?;
        if len == rows {
            return self.solve_on_device(b, x);
        }
        if self.direct.is_some() {
            self.restore_factor()?;
        }
        let guessed = self
            .direct
            .as_ref()
            .map(|direct| direct.factor.solve(Part::Whole, b, x))
            .transpose()?;
        let from = if guessed.is_some() { Beginning::Guess } else { Beginning::Scratch };
        let passed = if guessed.is_some() { self.screen(b, x)? } else { Vec::new() };
        self.each_column(count, began, |solver, column| {
            if let Some(Some(outcome)) = passed.get(column) {
                solver.report.record(outcome);
                return Ok(());
            }
            let range = column * rows..(column + 1) * rows;
            solver.b.copy_range(0, b, range.clone())?;
            if from == Beginning::Guess {
                solver.x.copy_range(0, x, range.clone())?;
            }
            let solved = solver.run(Part::Whole, None, from);
            x.copy_range(range.start, &solver.x, 0..rows)?;
            solved
        })?;
        Ok(self.device().synchronize()?)
    }

    /// The outcomes of the guesses that need no more. None counts while the factor is in doubt.
    fn screen(&mut self, b: &Buffer<T>, x: &Buffer<T>) -> Result<Vec<Option<Outcome>>> {
        if self.report.singular.is_none() {
            return Ok(Vec::new());
        }
        self.prepare_for(Part::Whole)?;
        Ok(self.method.screen(b, x)?)
    }

    /// Merges the reports, and returns the first shortfall.
    fn each_column(
        &mut self,
        count: usize,
        began: Instant,
        mut solve: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let (mut merged, mut shortfall) = (None::<Report>, None);
        for column in 0..count {
            match solve(self, column) {
                Err(Error::NotSolved(mut unsolved)) => {
                    unsolved.column = Some(column);
                    shortfall = shortfall.or(Some(unsolved));
                }
                other => other?,
            }
            match &mut merged {
                Some(report) => report.include(self.report()),
                None => merged = Some(self.report().clone()),
            }
            if self.report().stop == Some(Stop::Cancelled) {
                break;
            }
        }
        if let Some(report) = merged {
            self.report = report;
            self.report.ms.solve = Milliseconds::since(began);
        }
        shortfall.map_or(Ok(()), |unsolved| Err(Error::NotSolved(unsolved)))
    }
}

/// Finds NaN and infinity before any column is solved, and names their column too.
fn check_finite<T: Scalar>(name: &str, vectors: &DenseMatrix<T>) -> Result<()> {
    let Some(index) = vectors.values().iter().position(|value| !value.is_finite()) else {
        return Ok(());
    };
    Err(not_finite::<T>(name, index % vectors.rows(), index / vectors.rows()).into())
}

pub(crate) fn not_finite<T: Scalar>(name: &str, row: usize, column: usize) -> Cause {
    Cause::Invalid(format!(
        "row {row}, column {column} of {name} is not a finite {} number",
        T::NAME
    ))
}
