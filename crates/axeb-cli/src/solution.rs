//! Solves for each right-hand side, and judges the answers by the system that was read.

use std::time::Instant;

use axeb::{
    Communicator, DenseMatrix, Error, Milliseconds, Options, Report, Scalar, Stop, Unsolved,
};
use axeb_core::memory;
use axeb_plot::Series;

use crate::arguments::Solving;
use crate::engine::Engine;
use crate::factor::Figures;
use crate::failure::{Failure, Result, Status};
use crate::problem::{Problem, from_columns};
use crate::progress::{Bar, Spinner};

/// The best that was found, whether or not it is good enough.
pub struct Solution<T> {
    pub x: DenseMatrix<T>,
    pub report: Report,
    /// About the first column that fell short.
    pub shortfall: Option<Failure>,
    /// Of each column, if they were asked for.
    pub histories: Vec<Series>,
    pub figures: Figures,
}

/// Solves `working`, which is `original` itself or its rounding to single precision.
pub fn solve<D: Scalar, T: Scalar>(
    original: &Problem<D>,
    working: &Problem<T>,
    (options, ranks): (&Options, Option<&Communicator>),
    command: &Solving,
) -> Result<Solution<T>> {
    let mut solver = {
        let _spinner = Spinner::start("analysing and factoring");
        Engine::new(working, options, ranks).map_err(|error| working.blame(error))?
    };
    let (count, began) = (working.b.matrix.columns(), Instant::now());
    let guesses =
        if working.x0.is_none() { solver.guess_columns(&working.b.matrix)? } else { None };
    let (x0, guess_ms) =
        (working.x0.as_ref().map(|x0| &x0.matrix).or(guesses.as_ref()), Milliseconds::since(began));
    let (mut merged, mut shortfall, mut histories) = (None::<Report>, None, Vec::new());
    let x = from_columns(working.rows(), count, |index| {
        let bar = Bar::start(index, count);
        solver.on_progress(bar.observer());
        let mut column = Column::solve(&mut solver, working, x0, index)?;
        if T::EPSILON > D::EPSILON {
            column.judge_by(original, index, options)?;
        }
        if command.plot().is_some() {
            let points =
                solver.history().iter().map(|entry| (entry.iteration, entry.relative_residual));
            let number = index + working.b.origin.first_index;
            histories.push(Series {
                label: if count == 1 {
                    "estimated residual".to_owned()
                } else {
                    format!("column {number}")
                },
                points: memory::collect(points)?,
                true_residual: column.report.relative_residual,
            });
        }
        if let (None, Some(cause)) = (&shortfall, column.shortfall) {
            let message = match count {
                1 => cause,
                _ => format!("{}: {cause}", working.b.name_column(index)),
            };
            shortfall = Some(Failure { status: Status::NotSolved, message });
        }
        match &mut merged {
            Some(report) => report.include(&column.report),
            None => merged = Some(column.report),
        }
        Ok(column.x)
    })?;
    let mut report = merged.expect("b has a column");
    report.ms.solve = report.ms.solve.zip(guess_ms).map(|(checks, guesses)| checks + guesses);
    let figures = command.factor_requests().serve(&mut solver, shortfall.is_none())?;
    // Making sure of a figure may have taken a closer look at the matrix.
    (report.singular, report.why) = (solver.report().singular, solver.report().why.clone());
    Ok(Solution { x, report, shortfall, histories, figures })
}

/// The solve for one right-hand side.
struct Column<T> {
    x: Vec<T>,
    report: Report,
    shortfall: Option<String>,
}

impl<T: Scalar> Column<T> {
    fn solve(
        solver: &mut Engine<T>,
        problem: &Problem<T>,
        x0: Option<&DenseMatrix<T>>,
        index: usize,
    ) -> Result<Self> {
        let b = problem.b.matrix.column(index);
        let mut x = match x0 {
            Some(x0) => memory::collect(x0.column(index).iter().copied())?,
            None => memory::zeros(b.len())?,
        };
        let shortfall = match solver.solve(b, &mut x, x0.is_some()) {
            Ok(()) => None,
            Err(Error::NotSolved(unsolved)) => {
                Some(unsolved.counting_from(problem.a_origin.first_index).to_string())
            }
            Err(error) => return Err(problem.blame(error)),
        };
        Ok(Self { x, report: solver.report().clone(), shortfall })
    }

    /// Overrules the solver's verdict, which concerns only the rounded `A` and `b`.
    fn judge_by<D: Scalar>(
        &mut self,
        original: &Problem<D>,
        index: usize,
        options: &Options,
    ) -> Result<()> {
        let x = memory::collect(self.x.iter().map(|value| value.cast()))?;
        let residual = original.residual(&x, index)?;
        self.report.relative_residual = Some(residual.relative);
        self.report.backward_error = Some(residual.backward_error);

        let tolerance = options.tolerance::<T>()?;
        // Rounding `A` and `b` adds only an epsilon to a backward error.
        if tolerance.accepts(&residual) || self.report.equilibrated_condition.is_some() {
            self.report.stop = Some(Stop::Converged);
            self.shortfall = None;
            return Ok(());
        }
        let mut advice = "";
        if self.shortfall.is_none() {
            self.report.stop = Some(Stop::Stagnation);
            advice = ". This x solves the system only as rounded to f32: use --precision f64";
        }
        if self.report.stop != Some(Stop::Singular) {
            let unsolved = Unsolved::new(self.report.clone(), &tolerance, &residual);
            self.shortfall = Some(format!("{unsolved}{advice}"));
        }
        Ok(())
    }
}
