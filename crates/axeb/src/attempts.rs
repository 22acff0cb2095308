//! One solve, through all the methods that it takes.

use std::ops::ControlFlow;
use std::time::Instant;

use axeb_core::{memory, require};
use axeb_iterative::{Outcome, Start};

use crate::auto::{Fallback, Watch};
use crate::solver::write_vector;
use crate::{
    Buffer, Cause, Error, Milliseconds, Part, Result, Scalar, Singularity, Solver, Stop, Unsolved,
};

/// The caller's `b` and `x`, unless a solve is on the solver's own.
pub(crate) type Vectors<'a, T> = Option<(&'a Buffer<T>, &'a mut Buffer<T>)>;

/// The `b` and `x` of a solve.
pub(crate) fn given_or_own<'a, T>(
    vectors: &'a mut Vectors<T>,
    own_b: &'a Buffer<T>,
    own_x: &'a mut Buffer<T>,
) -> (&'a Buffer<T>, &'a mut Buffer<T>) {
    match vectors {
        Some((b, x)) => (b, x),
        None => (own_b, own_x),
    }
}

/// Where a solve starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Beginning {
    Scratch,
    /// What `x` holds.
    Given,
    /// What the complete factor has already left in our own `x`.
    Guess,
}

/// How a solve has ended.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub outcome: Outcome,
    /// The equilibrated condition, if that excuses the residual.
    pub condition: Option<f64>,
    pub singularity: Option<Singularity>,
}

impl Ending {
    pub fn of(outcome: Outcome) -> Self {
        Self { outcome, condition: None, singularity: None }
    }

    pub fn is_solved(&self) -> bool {
        self.outcome.stop == Stop::Converged
    }

    /// That of a solve that went on from this one.
    pub fn followed_by(self, later: Outcome) -> Self {
        Self::of(Outcome { iterations: self.outcome.iterations + later.iterations, ..later })
    }

    pub fn excused_by(self, condition: f64) -> Self {
        let outcome = Outcome { stop: Stop::Converged, ..self.outcome };
        Self { outcome, condition: (!self.is_solved()).then_some(condition), ..self }
    }
}

impl<T: Scalar> Solver<T> {
    pub(crate) fn solve_host(&mut self, part: Part, b: &[T], x0: Option<&[T]>) -> Result<Vec<T>> {
        let (mut x, from) = match x0 {
            Some(x0) => (memory::collect(x0.iter().copied())?, Beginning::Given),
            None => (memory::zeros(self.x.len())?, Beginning::Scratch),
        };
        match self.solve_slices(part, b, &mut x, from) {
            Ok(()) => Ok(x),
            Err(error) => Err(error.with_best_x(x)),
        }
    }

    /// If it falls short, `x` is the best found.
    pub(crate) fn solve_slices(
        &mut self,
        part: Part,
        b: &[T],
        x: &mut [T],
        from: Beginning,
    ) -> Result<()> {
        let began = Instant::now();
        write_vector("b", b, &mut self.b)?;
        if from == Beginning::Given {
            write_vector("x0", x, &mut self.x)?;
        }
        let (len, rows) = (x.len(), self.x.len());
        require!(len == rows, "x has {len} rows, but the matrix has {rows}");
        let solved = self.run(part, None, from);
        if let Ok(()) | Err(Error::NotSolved(_)) = solved {
            self.x.read(x)?;
            self.report.ms.solve = Milliseconds::since(began);
        }
        solved
    }

    #[inline(never)]
    pub(crate) fn run(
        &mut self,
        part: Part,
        mut vectors: Vectors<T>,
        mut from: Beginning,
    ) -> Result<()> {
        let (began, mut earlier) = (Instant::now(), 0.0);
        let Ending { outcome, condition, singularity } = loop {
            if self.direct.is_some() {
                break self.solve_directly(part, &mut vectors, from)?;
            }
            let (mut outcome, is_given_up) = self.iterate(&mut vectors, from)?;
            if self.review_iteration(&outcome, is_given_up)? {
                (from, earlier) = (Beginning::Given, outcome.iterations);
                continue;
            }
            outcome.iterations += std::mem::take(&mut earlier);
            let is_final =
                matches!(outcome.stop, Stop::Converged | Stop::Cancelled) && !is_given_up;
            if is_final || !self.fall_back(&self.describe_failure(&outcome, is_given_up))? {
                if !is_given_up {
                    break Ending::of(outcome);
                }
                // Nothing else is to be had, and the iteration goes on unwatched.
                self.fallback = Fallback::Nothing;
            }
            from = if self.direct.is_some() { Beginning::Scratch } else { Beginning::Given };
        };
        self.b.device().synchronize()?;
        self.report.record(&outcome);
        self.report.equilibrated_condition = condition;
        if self.is_matrix_free {
            self.report.backward_error = None;
        }
        self.report.ms.solve = Milliseconds::since(began);
        if outcome.stop == Stop::Converged {
            return Ok(());
        }
        let mut unsolved =
            Unsolved::new(self.report.clone(), &self.options.tolerance::<T>()?, &outcome.residual);
        unsolved.singularity = singularity;
        Err(unsolved.into())
    }

    /// Also returns whether it was stopped for being too slow.
    fn iterate(
        &mut self,
        vectors: &mut Vectors<T>,
        from: Beginning,
    ) -> std::result::Result<(Outcome, bool), Cause> {
        let mut watch = match self.fallback {
            Fallback::Factorization(patience) | Fallback::Plain { patience, .. }
                if self.may_reanalyze() =>
            {
                Some(Watch::new(patience))
            }
            _ => None,
        };
        let most = self.iterations_before_rebuilding()?;
        let (b, x) = given_or_own(vectors, &self.b, &mut self.x);
        let (start, mut is_given_up) =
            (if from == Beginning::Given { Start::Given } else { Start::Zero }, false);
        let outcome = self.method.solve(b, x, start, &mut |progress| {
            (self.observer)(progress)?;
            is_given_up = watch.as_mut().is_some_and(|watch| watch.gives_up(progress))
                || most.is_some_and(|most| progress.iterations > most);
            if is_given_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok((outcome, is_given_up && outcome.stop == Stop::Cancelled))
    }

    fn describe_failure(&self, outcome: &Outcome, is_given_up: bool) -> String {
        let verb = if is_given_up { "was converging too slowly" } else { "failed" };
        format!("it {verb} after {} iterations", outcome.iterations)
    }
}
