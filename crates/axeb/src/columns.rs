//! Several right-hand sides at once.

use axeb_core::{memory, require};

use crate::{Cause, DenseMatrix, Error, Report, Result, Scalar, Solver, Stop};

impl<T: Scalar> Solver<T> {
    /// Solves `A X = B` from 0, one column after another. The report has the worst of them.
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
        let (mut merged, mut shortfall) = (None::<Report>, None);
        for column in 0..b.columns() {
            let target = &mut x[column * rows..][..rows];
            match self.solve_host(b.column(column), x0.map(|x0| x0.column(column))) {
                Ok(solution) => target.copy_from_slice(&solution),
                Err(Error::NotSolved(mut unsolved)) => {
                    target
                        .copy_from_slice(unsolved.best_x().expect("a host solve keeps its best x"));
                    unsolved.column = Some(column);
                    shortfall = shortfall.or(Some(unsolved));
                }
                Err(error) => return Err(error),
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
        }
        match shortfall {
            None => Ok(DenseMatrix::new(rows, b.columns(), x)?),
            Some(mut unsolved) => {
                unsolved.best_x = Some(Box::new(x));
                Err(Error::NotSolved(unsolved))
            }
        }
    }
}

/// Finds NaN and infinity before any column is solved, and names their column too.
fn check_finite<T: Scalar>(name: &str, vectors: &DenseMatrix<T>) -> Result<()> {
    let Some(index) = vectors.values().iter().position(|value| !value.is_finite()) else {
        return Ok(());
    };
    let (row, column) = (index % vectors.rows(), index / vectors.rows());
    let message =
        format!("row {row}, column {column} of {name} is not a finite {} number", T::NAME);
    Err(Cause::Invalid(message).into())
}
