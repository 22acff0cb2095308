//! A solver, a preconditioner or a triangular solver, of any scalar type.

use std::sync::Arc;

use axeb::{
    Cause, Communicator, Device, HistoryEntry, Pattern, Preconditioner, Report, Result, Scalar,
    Solver, TriangularSolver,
};
use axeb_core::require;

use crate::full_blocks::FullBlocks;
use crate::value_order::{Arranged, ValueOrder};
use crate::{Array, Element, Figures, MatrixView, Request};

/// Arrays on a device must be on [`Engine::device`].
pub trait Engine: Send {
    /// The unknowns.
    fn rows(&self) -> usize;
    /// The type of its values and vectors.
    fn element(&self) -> Element;
    /// The number of values that an update takes.
    fn value_count(&self) -> usize;
    /// Where it runs, from now on.
    fn device(&self) -> &Device;
    /// What a solver has done.
    fn report(&self) -> Option<&Report>;
    /// The residuals of a solver's last solve.
    fn history(&self) -> &[HistoryEntry];
    /// Those of a distributed solver.
    fn ranks(&self) -> Option<&Communicator> {
        None
    }
    /// Takes new values, in the order of the matrix that it was made from, and perhaps a new shift.
    fn update_values(&mut self, values: &Array, shift: Option<f64>) -> Result<()>;
    /// The same from a matrix with the same pattern, in whatever order.
    fn update(&mut self, matrix: &MatrixView, shift: Option<f64>) -> Result<()>;
    /// Gives CPR its weights, from the next update on.
    fn set_pressure_weights(&mut self, _weights: &Array) -> Result<()> {
        Err(no_cpr())
    }
    /// Solves for, or preconditions, columns that follow one another. `x` may be `b`. If a solve falls
    /// short, `x` is the best found.
    fn solve(&mut self, b: &Array, x: &mut Array, request: Request) -> Result<()>;
    /// What a solver's complete factor can tell.
    fn figures(&mut self) -> Result<&mut dyn Figures>;
}

pub(crate) enum Core<T: Scalar> {
    Solver(Box<Solver<T>>),
    Preconditioner(Box<Preconditioner<T>>),
    Triangular(Box<TriangularSolver<T>>),
}

/// The matrix that updates must fit.
pub(crate) struct Structure {
    pub pattern: Arc<Pattern>,
    pub block_size: usize,
    /// The first matrix's own pattern and block size, if it came sorted and in row-major blocks.
    pub first: Option<(Arc<Pattern>, usize)>,
    pub order: ValueOrder,
    pub value_count: usize,
    /// Those that the solver has, if the caller's matrix is scalar.
    pub full_blocks: Option<FullBlocks>,
}

impl Structure {
    /// For values in the order of the first matrix.
    pub fn arrange_values<'a, T: Scalar>(&mut self, values: &'a Array) -> Result<Arranged<'a, T>> {
        values.expect(Element::of::<T>(), self.value_count)?;
        let values = self.order.arrange(values)?;
        self.regrouped(values)
    }

    fn regrouped<'a, T: Scalar>(&self, values: Arranged<'a, T>) -> Result<Arranged<'a, T>> {
        match &self.full_blocks {
            Some(blocks) => Ok(Arranged::Device(blocks.regroup(values)?)),
            None => Ok(values),
        }
    }

    /// For a matrix with the same pattern, in whatever order.
    pub fn arrange<'a, T: Scalar>(&mut self, matrix: &'a MatrixView) -> Result<Arranged<'a, T>> {
        if self.first.as_ref().is_some_and(|(pattern, size)| matrix.has_exactly(pattern, *size)) {
            return self.arrange_values(&matrix.values);
        }
        let width = matrix.rows.max(self.pattern.column_count() * self.block_size);
        let (mut other, _) = matrix.arrange::<T>(width)?;
        require!(
            other.pattern == self.pattern && other.block_size == self.block_size,
            "the matrix has another pattern or block size than the first: keep its zeros stored, or \
             make a new solver"
        );
        self.regrouped(other.order.arrange(&matrix.values)?)
    }
}

pub(crate) struct Typed<T: Scalar> {
    pub core: Core<T>,
    pub rows: usize,
    /// `None` for an operator alone.
    pub structure: Option<Structure>,
}

impl<T: Scalar> Core<T> {
    pub fn take(&mut self, values: Arranged<T>, shift: Option<f64>) -> Result<()> {
        let host = match &values {
            Arranged::Borrowed(values) => *values,
            Arranged::Host(values) => values,
            Arranged::Device(values) => {
                return match (self, shift) {
                    (Self::Solver(solver), Some(shift)) => {
                        solver.update_shifted_on_device(values, shift)
                    }
                    (Self::Solver(solver), None) => solver.update_on_device(values),
                    (Self::Preconditioner(preconditioner), _) => {
                        preconditioner.update_on_device(values)
                    }
                    (Self::Triangular(triangular), _) => triangular.update_on_device(values),
                };
            }
        };
        match (self, shift) {
            (Self::Solver(solver), Some(shift)) => solver.update_shifted_values(host, shift),
            (Self::Solver(solver), None) => solver.update_values(host),
            (Self::Preconditioner(preconditioner), _) => preconditioner.update_values(host),
            (Self::Triangular(triangular), _) => triangular.update_values(host),
        }
    }
}

fn no_cpr() -> axeb::Error {
    Cause::Invalid("only a sparse solver or a preconditioner takes pressure weights".to_owned())
        .into()
}

fn no_matrix() -> Cause {
    Cause::Invalid("the solver has an operator, and no values to update".to_owned())
}

impl<T: Scalar> Engine for Typed<T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn element(&self) -> Element {
        Element::of::<T>()
    }

    fn value_count(&self) -> usize {
        self.structure.as_ref().map_or(0, |structure| structure.value_count)
    }

    fn device(&self) -> &Device {
        match &self.core {
            Core::Solver(solver) => solver.device(),
            Core::Preconditioner(preconditioner) => preconditioner.device(),
            Core::Triangular(triangular) => triangular.device(),
        }
    }

    fn report(&self) -> Option<&Report> {
        if let Core::Solver(solver) = &self.core { Some(solver.report()) } else { None }
    }

    fn history(&self) -> &[HistoryEntry] {
        if let Core::Solver(solver) = &self.core { solver.history() } else { &[] }
    }

    fn update_values(&mut self, values: &Array, shift: Option<f64>) -> Result<()> {
        self.core
            .take(self.structure.as_mut().ok_or_else(no_matrix)?.arrange_values(values)?, shift)
    }

    fn update(&mut self, matrix: &MatrixView, shift: Option<f64>) -> Result<()> {
        self.core.take(self.structure.as_mut().ok_or_else(no_matrix)?.arrange(matrix)?, shift)
    }

    fn set_pressure_weights(&mut self, weights: &Array) -> Result<()> {
        weights.expect(Element::of::<T>(), self.rows)?;
        match &mut self.core {
            Core::Solver(solver) => solver.set_pressure_weights(&weights.to_vec()?),
            Core::Preconditioner(preconditioner) => {
                preconditioner.set_pressure_weights(&weights.to_vec()?)
            }
            Core::Triangular(_) => Err(no_cpr()),
        }
    }

    fn solve(&mut self, b: &Array, x: &mut Array, request: Request) -> Result<()> {
        crate::solving::solve(self, b, x, request)
    }

    fn figures(&mut self) -> Result<&mut dyn Figures> {
        match &mut self.core {
            Core::Solver(solver) => Ok(&mut **solver),
            _ => Err(Cause::Invalid("only a solver has a complete factor".to_owned()).into()),
        }
    }
}
