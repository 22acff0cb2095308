//! The files and the figures that belong to a complete factor.

use std::ops::Range;
use std::path::Path;

use axeb::io::{self, AnyMatrix};
use axeb::{
    DenseMatrix, DenseSolver, Determinant, Inertia, LuFactors, Method, Options, Precond, Scalar,
};
use axeb_core::{memory, require};

use crate::arguments::FactorRequests;
use crate::engine::Engine;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::paths::check_distinct_outputs;
use crate::progress::Spinner;
use crate::summary::{counted, short};

/// Those that were asked for.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub condition: Option<f64>,
    pub determinant: Option<Determinant>,
    pub inertia: Option<Inertia>,
}

impl FactorRequests {
    fn is_empty(&self) -> bool {
        !(self.needs_sparse() || self.needs_dense() || self.condition || self.log_determinant)
    }

    /// Whether a dense matrix must be taken as a sparse one.
    pub fn needs_sparse(&self) -> bool {
        self.write_factor.is_some() || self.write_permutation.is_some() || self.inertia
    }

    /// The reverse.
    pub fn needs_dense(&self) -> bool {
        self.write_lu.is_some() || self.write_pivots.is_some()
    }

    /// Refuses, before any work, what could not be served, and narrows `auto` to what serves.
    pub fn check(&self, options: &mut Options, solution: Option<&Path>) -> Result<()> {
        let tables =
            [&self.write_permutation, &self.write_lu, &self.write_pivots].map(Option::as_deref);
        check_distinct_outputs([
            solution,
            self.write_factor.as_deref(),
            tables[0],
            tables[1],
            tables[2],
        ])?;
        if self.needs_dense() {
            require!(
                options.suits_dense() && options.method != Method::Cholesky && !self.needs_sparse(),
                "--write-lu and --write-pivots need --method lu, and no option of a sparse factorisation"
            );
            options.method = Method::Lu;
        }
        if !self.is_empty() && (options.method, options.precond) == (Method::Auto, Precond::Auto) {
            options.method =
                if self.write_factor.is_some() { Method::Cholesky } else { Method::Direct };
            options.validate()?;
        }
        let method = options.method;
        require!(
            self.write_factor.is_none() || method == Method::Cholesky,
            "--write-factor needs --method cholesky"
        );
        require!(
            self.is_empty() || method.is_factorization(),
            "the permutation, the condition, the determinant and the inertia need --method cholesky, ldlt, lu or direct"
        );
        require!(
            !self.inertia || method != Method::Lu,
            "--inertia needs --method cholesky or ldlt"
        );
        self.write_factor.as_deref().map(io::check_sparse_output).transpose()?;
        tables.into_iter().flatten().try_for_each(io::check_output)?;
        Ok(())
    }

    /// Files are written on success only. After a failure, a figure that is in doubt is left out.
    pub fn serve<T: Scalar>(&self, engine: &mut Engine<T>, is_solved: bool) -> Result<Figures> {
        if self.is_empty() {
            return Ok(Figures::default());
        }
        let _spinner = Spinner::start("reading out the factor");
        let mut factor = match engine {
            Engine::Sparse(solver) => solver.factor()?,
            Engine::Dense(solver) => return self.serve_dense(solver, is_solved),
            Engine::Spread(_) => unreachable!("several ranks refuse a complete factorisation"),
        };
        let figures = Figures {
            condition: figure(self.condition, is_solved, || factor.condition_estimate())?,
            determinant: figure(self.log_determinant, is_solved, || factor.determinant())?,
            inertia: figure(self.inertia, is_solved, || factor.inertia())?,
        };
        if let Some(path) = self.write_factor.as_deref().filter(|_| is_solved) {
            io::write_sparse(path, &factor.lower()?)?;
        }
        if let Some(path) = self.write_permutation.as_deref().filter(|_| is_solved) {
            write_rows(path, &factor.permutation()?)?;
        }
        Ok(figures)
    }

    fn serve_dense<T: Scalar>(
        &self,
        solver: &mut DenseSolver<T>,
        is_solved: bool,
    ) -> Result<Figures> {
        let figures = Figures {
            condition: figure(self.condition, is_solved, || solver.condition_estimate())?,
            determinant: figure(self.log_determinant, is_solved, || solver.determinant())?,
            inertia: None,
        };
        if self.needs_dense() && is_solved {
            let LuFactors { packed, pivots, .. } = solver.lu_factors()?;
            self.write_lu.as_deref().map(|path| io::write_dense(path, &packed)).transpose()?;
            self.write_pivots.as_deref().map(|path| write_rows(path, &pivots)).transpose()?;
        }
        Ok(figures)
    }
}

/// Writes the numbers of rows, counted as the file's format does.
fn write_rows(path: &Path, rows: &[u32]) -> Result<()> {
    let first = io::output_format(path)?.first_index() as f64;
    let numbers = memory::collect(rows.iter().map(|&row| f64::from(row) + first))?;
    Ok(io::write_dense(path, &DenseMatrix::from_column(numbers))?)
}

fn figure<F>(
    is_wanted: bool,
    is_solved: bool,
    find: impl FnOnce() -> axeb::Result<F>,
) -> Result<Option<F>> {
    match is_wanted.then(find).transpose() {
        Err(axeb::Error::Failed(cause)) if !is_solved && !cause.is_device_or_memory() => Ok(None),
        found => Ok(found?),
    }
}

/// A permutation counts from 0 if it holds a 0, and otherwise from 1.
pub fn read_permutation(path: &Path, rows: usize) -> Result<Vec<u32>> {
    let Input { matrix, origin } = Input::read_vectors(path)?;
    let shape = matrix.shape();
    require!(
        shape == (rows, 1) || shape == (1, rows),
        "the permutation ({origin}) is {} x {}, but must be one column of {rows}",
        shape.0,
        shape.1
    );
    let name = format!("the permutation ({origin})");
    let numbers = real_numbers(matrix, &name)?;
    let first = usize::from(!numbers.values().contains(&0.0));
    distinct_rows(numbers.values(), first..first + rows, &name)
}

pub fn real_numbers(matrix: AnyMatrix, name: &str) -> Result<DenseMatrix<f64>> {
    match matrix {
        AnyMatrix::Real(matrix) => Ok(matrix.into_dense()?),
        AnyMatrix::Complex(_) => Err(Failure::bad_input(format!("{name} is complex"))),
    }
}

/// The rows, counted from 0, that some of a file's `valid` numbers stand for.
pub fn distinct_rows(numbers: &[f64], valid: Range<usize>, name: &str) -> Result<Vec<u32>> {
    let (first, last) = (valid.start as f64, valid.end as f64 - 1.0);
    let mut is_seen: Vec<bool> = memory::zeros(valid.len())?;
    for &number in numbers {
        require!(
            number.fract() == 0.0 && (first..=last).contains(&number),
            "{name} holds {number}, which is no whole number from {first} to {last}"
        );
        let is_repeated = std::mem::replace(&mut is_seen[(number - first) as usize], true);
        require!(!is_repeated, "{name} holds {number} twice");
    }
    Ok(memory::collect(numbers.iter().map(|&number| (number - first) as u32))?)
}

pub fn describe_size(nnz: u64, flops: f64, bytes: usize) -> String {
    let (values, megabytes) = (counted(nnz as f64, "value"), short(bytes as f64 / 1e6));
    format!("{values}, {flops:.3e} flops, {megabytes} MB with its work space")
}
