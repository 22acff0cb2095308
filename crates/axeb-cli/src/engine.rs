//! The sparse, the dense or the distributed solver, as a problem needs.

use std::ops::ControlFlow;

use axeb::io::Matrix;
use axeb::{
    Communicator, DenseMatrix, DenseSolver, Error, HistoryEntry, Options, Part, Progress, Report,
    Result, Scalar, Solver,
};
use axeb_core::memory;

use crate::problem::Problem;
use crate::ranks::Spread;

pub enum Engine<T: Scalar> {
    Sparse(Box<Solver<T>>),
    Dense(Box<DenseSolver<T>>),
    Spread(Box<Spread<T>>),
}

impl<T: Scalar> Engine<T> {
    pub fn new(
        problem: &Problem<T>,
        options: &Options,
        ranks: Option<&Communicator>,
    ) -> Result<Self> {
        Ok(match &problem.a {
            Matrix::Sparse(a) if let Some(ranks) = ranks => {
                Self::Spread(Spread::new(ranks, a, options)?.into())
            }
            Matrix::Sparse(a) => {
                Self::Sparse(Solver::with_extras(a, options, &problem.extras())?.into())
            }
            Matrix::Dense(a) => Self::Dense(DenseSolver::new(a, options)?.into()),
        })
    }

    /// Starts for several columns, which a complete factor finds together.
    pub fn guess_columns(&mut self, b: &DenseMatrix<T>) -> Result<Option<DenseMatrix<T>>> {
        let solver = match self {
            Self::Sparse(solver) => return solver.guess_columns(b),
            Self::Spread(_) => return Ok(None),
            Self::Dense(_) if b.columns() < 2 => return Ok(None),
            Self::Dense(solver) => solver,
        };
        let mut x = memory::zeros(b.values().len())?;
        match solver.solve_into(Part::Whole, b.values(), &mut x) {
            Ok(()) | Err(Error::NotSolved(_)) => {
                Ok(Some(DenseMatrix::new(b.rows(), b.columns(), x)?))
            }
            Err(error) => Err(error),
        }
    }

    /// If it falls short, `x` is the best found.
    pub fn solve(&mut self, b: &[T], x: &mut [T], has_start: bool) -> Result<()> {
        match (self, has_start) {
            (Self::Sparse(solver), false) => solver.solve_into(b, x),
            (Self::Sparse(solver), true) => solver.solve_into_from(b, x),
            (Self::Dense(solver), false) => solver.solve_into(Part::Whole, b, x),
            (Self::Dense(solver), true) => solver.solve_into_from(b, x),
            (Self::Spread(solver), _) => solver.solve(b, x, has_start),
        }
    }

    pub fn on_progress(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        match self {
            Self::Sparse(solver) => solver.on_progress(observer),
            Self::Spread(solver) => solver.on_progress(observer),
            Self::Dense(_) => {}
        }
    }

    pub fn history(&self) -> &[HistoryEntry] {
        match self {
            Self::Sparse(solver) => solver.history(),
            Self::Spread(solver) => solver.history(),
            Self::Dense(_) => &[],
        }
    }

    pub fn report(&self) -> &Report {
        match self {
            Self::Sparse(solver) => solver.report(),
            Self::Dense(solver) => solver.report(),
            Self::Spread(solver) => solver.report(),
        }
    }
}
