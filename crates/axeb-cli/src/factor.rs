//! The files and the figures that belong to a complete factor.

use std::path::Path;

use axeb::io::{self, AnyMatrix};
use axeb::{DenseMatrix, Method, Scalar, Solver};
use axeb_core::{memory, require};

use crate::arguments::FactorRequests;
use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::progress::Spinner;
use crate::summary::{counted, short};

/// Those that were asked for.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub condition: Option<f64>,
    pub log_determinant: Option<f64>,
}

impl FactorRequests {
    fn is_empty(&self) -> bool {
        let has_files = self.write_factor.is_some() || self.write_permutation.is_some();
        !(has_files || self.condition || self.log_determinant)
    }

    /// Refuses, before any work, what could not be served.
    pub fn check(&self, method: Method, solution: Option<&Path>) -> Result<()> {
        let paths = [solution, self.write_factor.as_deref(), self.write_permutation.as_deref()];
        let mut seen = Vec::new();
        for path in paths.into_iter().flatten() {
            let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            require!(!seen.contains(&whole), "{} is named for two outputs", path.display());
            seen.push(whole);
        }
        require!(
            self.is_empty() || method == Method::Cholesky,
            "a factor, its permutation, the condition and the determinant need --method cholesky"
        );
        self.write_factor.as_deref().map(io::check_sparse_output).transpose()?;
        self.write_permutation.as_deref().map(io::check_output).transpose()?;
        Ok(())
    }

    /// Files are written on success only.
    pub fn serve<T: Scalar>(&self, solver: &mut Solver<T>, is_solved: bool) -> Result<Figures> {
        if self.is_empty() {
            return Ok(Figures::default());
        }
        let (mut factor, _spinner) = (solver.factor()?, Spinner::start("reading out the factor"));
        if let Some(path) = self.write_factor.as_deref().filter(|_| is_solved) {
            io::write_sparse(path, &factor.lower()?)?;
        }
        if let Some(path) = self.write_permutation.as_deref().filter(|_| is_solved) {
            let (first, rows) =
                (io::output_format(path)?.first_index() as f64, factor.permutation()?);
            let numbers = memory::collect(rows.iter().map(|&row| f64::from(row) + first))?;
            io::write_dense(path, &DenseMatrix::from_column(numbers))?;
        }
        Ok(Figures {
            condition: self.condition.then(|| factor.condition_estimate()).transpose()?,
            log_determinant: self.log_determinant.then(|| factor.log_determinant()).transpose()?,
        })
    }
}

/// A permutation counts from 0 if it holds a 0, and otherwise from 1.
pub fn read_permutation(path: &Path, rows: usize) -> Result<Vec<u32>> {
    let Input { matrix, origin } = Input::read(path)?;
    let shape = matrix.shape();
    require!(
        shape == (rows, 1) || shape == (1, rows),
        "the permutation ({origin}) is {} x {}, but must be one column of {rows}",
        shape.0,
        shape.1
    );
    let AnyMatrix::Real(matrix) = matrix else {
        return Err(Failure::bad_input(format!("the permutation ({origin}) is complex")));
    };
    let numbers = matrix.into_dense()?;
    let first = usize::from(!numbers.values().contains(&0.0));
    let mut is_seen: Vec<bool> = memory::zeros(rows)?;
    for &number in numbers.values() {
        let last = first + rows - 1;
        require!(
            number.fract() == 0.0 && (first as f64..=last as f64).contains(&number),
            "the permutation ({origin}) holds {number}, which is no whole number from {first} to {last}"
        );
        let is_repeated = std::mem::replace(&mut is_seen[number as usize - first], true);
        require!(!is_repeated, "the permutation ({origin}) holds {number} twice");
    }
    Ok(memory::collect(numbers.values().iter().map(|&number| (number as usize - first) as u32))?)
}

pub fn describe_size(nnz: u64, flops: f64, bytes: usize) -> String {
    let (values, megabytes) = (counted(nnz as f64, "value"), short(bytes as f64 / 1e6));
    format!("{values}, {flops:.3e} flops, {megabytes} MB with its work space")
}
