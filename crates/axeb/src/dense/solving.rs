//! Solves for any number of columns, and checks each.

use std::ops::Range;
use std::time::Instant;

use axeb_core::{count_columns, memory, require};
use axeb_dense::{Form, Operation, Refined};
use axeb_iterative::Outcome;

use super::DenseSolver;
use crate::attempts::Ending;
use crate::columns::not_finite;
use crate::{
    Buffer, Cause, Error, Milliseconds, Part, Report, Residual, Result, Scalar, Stop, Unsolved,
};

pub(super) fn operation_of(part: Part) -> Operation {
    match part {
        Part::Transpose => Operation::Transposed,
        Part::Adjoint => Operation::Adjoint,
        Part::Whole | Part::Lower | Part::Upper => Operation::Plain,
    }
}

impl<T: Scalar> DenseSolver<T> {
    /// Solves `A X = B`, for columns that follow one another. Each is checked by itself, and the report
    /// has the worst of them. If one falls short the others are still solved.
    pub fn solve(&mut self, b: &[T]) -> Result<Vec<T>> {
        self.solve_with(Part::Whole, b)
    }

    /// The same with the transpose or the adjoint. A triangle of Cholesky's is solved with unchecked.
    pub fn solve_with(&mut self, part: Part, b: &[T]) -> Result<Vec<T>> {
        let mut x = memory::zeros(b.len())?;
        self.solve_into(part, b, &mut x)
            .map_err(|error| error.with_best_x(std::mem::take(&mut x)))?;
        Ok(x)
    }

    /// [`DenseSolver::solve_with`] into the caller's memory. If it falls short, `x` is the best found.
    pub fn solve_into(&mut self, part: Part, b: &[T], x: &mut [T]) -> Result<()> {
        self.through_device(part, b, x, false)
    }

    /// The same for `A` itself, refining what `x` holds.
    pub fn solve_into_from(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        self.through_device(Part::Whole, b, x, true)
    }

    /// [`DenseSolver::solve_into`] on the solver's device.
    pub fn solve_on_device(&mut self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(part, b, x, false)
    }

    /// [`DenseSolver::solve_into_from`] on the solver's device.
    pub fn solve_on_device_from(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Part::Whole, b, x, true)
    }

    fn through_device(&mut self, part: Part, b: &[T], x: &mut [T], has_start: bool) -> Result<()> {
        let began = Instant::now();
        require!(x.len() == b.len(), "x has {} values, but b has {}", x.len(), b.len());
        let (mut given, mut found) =
            (self.device().scratch(b.len())?, self.device().scratch(b.len())?);
        given.write(b)?;
        if has_start {
            found.write(x)?;
        }
        let solved = self.run(part, &given, &mut found, has_start);
        if let Ok(()) | Err(Error::NotSolved(_)) = solved {
            found.read(x)?;
            self.report.ms.solve = Milliseconds::since(began);
        }
        solved
    }

    #[inline(never)]
    fn run(&mut self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>, has_start: bool) -> Result<()> {
        let (began, rows, operation) = (Instant::now(), self.report.n, operation_of(part));
        let count = count_columns("b", b.len(), rows)?;
        x.expect("x", self.device(), b.len())?;
        let is_half = matches!(part, Part::Lower | Part::Upper);
        if is_half {
            self.widen()?;
        }
        require!(
            self.system.factors()?.form == Form::Cholesky || !is_half,
            "only Cholesky's factor can be solved with by halves"
        );
        let batch = self.system.reserve_sides(count)?.max(1);
        let (mut merged, mut shortfall) = (None::<Report>, None);
        let (mut passed, mut most_steps) = (Residual::default(), 0);
        for columns in (0..count).step_by(batch).map(|first| first..count.min(first + batch)) {
            self.options.cancel.check()?;
            if is_half {
                self.system.solve_half(part == Part::Upper, b, x, columns)?;
                continue;
            }
            let Refined { steps, residuals } =
                self.solve_batch(operation, (b, x), (columns.clone(), count), has_start)?;
            most_steps = most_steps.max(steps);
            let tolerance = self.options.tolerance::<T>()?;
            for (residual, column) in residuals.into_iter().zip(columns) {
                if let Some(residual) = residual.filter(|residual| tolerance.accepts(residual)) {
                    passed.relative = passed.relative.max(residual.relative);
                    passed.backward_error = passed.backward_error.max(residual.backward_error);
                    continue;
                }
                let ending = self.recover_column(part, (b, x), (column, count), has_start)?;
                self.include(ending, &mut merged);
                if !ending.is_solved() && shortfall.is_none() {
                    let mut unsolved =
                        Unsolved::new(self.report.clone(), &tolerance, &ending.outcome.residual);
                    (unsolved.column, unsolved.singularity) =
                        ((count > 1).then_some(column), ending.singularity);
                    shortfall = Some(unsolved);
                }
            }
        }
        if is_half {
            return Ok(());
        }
        let outcome = Outcome {
            stop: Stop::Converged,
            iterations: most_steps.into(),
            restarts: 0,
            residual: passed,
        };
        self.include(Ending::of(outcome), &mut merged);
        self.report = merged.expect("an ending was included");
        self.report.ms.solve = Milliseconds::since(began);
        shortfall.map_or(Ok(()), |unsolved| Err(unsolved.into()))
    }

    /// For some of `count` columns. A start is only measured.
    fn solve_batch(
        &mut self,
        operation: Operation,
        (b, x): (&Buffer<T>, &mut Buffer<T>),
        (columns, count): (Range<usize>, usize),
        has_start: bool,
    ) -> std::result::Result<Refined, Cause> {
        if !has_start {
            if let Some(refined) = self.solve_narrow(operation, (b, x), (columns.clone(), count))? {
                return Ok(refined);
            }
            self.system.solve(operation, b, x, columns.clone())?;
        }
        let tolerance = self.options.tolerance::<T>()?;
        let residuals =
            match self.system.quick_residuals(operation, (b, x), columns.clone(), &tolerance)? {
                Some(residuals) => residuals,
                None => self.system.residuals(operation, b, x, columns)?,
            };
        Ok(Refined { steps: 0, residuals })
    }

    /// Makes the report that of one ending, and adds it to that of the earlier ones.
    fn include(&mut self, ending: Ending, merged: &mut Option<Report>) {
        self.report.record(&ending.outcome);
        self.report.equilibrated_condition = ending.condition;
        match merged {
            Some(report) => report.include(&self.report),
            None => *merged = Some(self.report.clone()),
        }
    }

    /// Takes a column that has missed the tolerance to the host, and back.
    fn recover_column(
        &mut self,
        part: Part,
        (b, x): (&Buffer<T>, &mut Buffer<T>),
        (column, count): (usize, usize),
        has_start: bool,
    ) -> std::result::Result<Ending, Cause> {
        let (rows, precision) = (self.report.n, T::NAME);
        let (mut given, mut found): (Vec<T>, Vec<T>) = (memory::zeros(rows)?, memory::zeros(rows)?);
        b.read_at(column * rows, &mut given)?;
        x.read_at(column * rows, &mut found)?;
        for (vector, values) in
            [("b", &given), ("x0", &found)].into_iter().take(1 + usize::from(has_start))
        {
            if let Some(row) = values.iter().position(|value| !value.abs().is_finite()) {
                return Err(match count {
                    1 => Cause::VectorNotFinite { vector, row, precision },
                    _ => not_finite::<T>(vector, row, column),
                });
            }
        }
        let ending = self.recover(part, &given, &mut found)?;
        x.write_at(column * rows, &found)?;
        Ok(ending)
    }

    /// With the factor alone, in place.
    pub(super) fn solve_unchecked(
        &mut self,
        part: Part,
        x: &mut [T],
    ) -> std::result::Result<(), Cause> {
        self.options.cancel.check()?;
        let [given, found] = &mut self.vectors;
        given.write(x)?;
        self.system.solve(operation_of(part), given, found, 0..1)?;
        found.read(x)
    }

    /// `b - A x` for a finite `b`, and its size.
    pub(super) fn residual(
        &mut self,
        part: Part,
        b: &[T],
        x: &[T],
    ) -> std::result::Result<(Vec<T>, Residual), Cause> {
        let ([given, found], mut r) = (&mut self.vectors, memory::zeros(b.len())?);
        given.write(b)?;
        found.write(x)?;
        let residual = self.system.residuals(operation_of(part), given, found, 0..1)?[0];
        self.system.read_residual(&mut r)?;
        Ok((r, residual.expect("b is finite")))
    }
}
