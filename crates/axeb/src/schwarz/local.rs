//! The solvers of subdomains.

use axeb_schwarz::Local;

use crate::auto::Decision;
use crate::fallback::is_of_the_method;
use crate::{
    Buffer, Cause, Error, ErrorKind, Method, Options, Part, Precond, Preconditioner, Scalar,
    Solver, SparseMatrix,
};

type Result<R> = std::result::Result<R, Cause>;

/// A local solver serves every iteration, so it is chosen as if for so many solves.
const WEIGHED_SOLVES: u32 = 10;

/// The one that the options name, or else that which `auto` would solve the matrix with: a factor, or an
/// iteration's preconditioner.
pub(super) fn make<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Result<Box<dyn Local<T>>> {
    let (size, is_open) = (a.block_size(), options.method == Method::Auto);
    let precond = match is_open && !options.implies_factorization() {
        true if options.implies_iteration() => options.precond_for_matrix(),
        true => {
            let often = Options { expected_solves: WEIGHED_SOLVES, ..options.clone() };
            Decision::of(a, &often)?.precond.unwrap_or(Precond::None)
        }
        false => Precond::None,
    };
    if precond != Precond::None {
        match Preconditioner::new(a, &Options { precond, ..options.clone() }) {
            Err(Error::Failed(cause))
                if is_of_the_method(&cause) && !options.implies_iteration() => {}
            made => {
                let inner = made.map_err(|error| located(error, size))?;
                return Ok(Box::new(Approximate { inner, precond, size }));
            }
        }
    }
    let options = Options {
        method: if is_open { Method::Direct } else { options.method },
        ..options.clone()
    };
    let mut solver = Solver::new(a, &options).map_err(|error| located(error, size))?;
    solver.check_regular()?;
    Ok(Box::new(solver))
}

/// An error about a subdomain's matrix, with its row apart from its text.
fn located(error: Error, block_size: usize) -> Cause {
    let kind = error.kind();
    let (message, row) = match error {
        Error::Failed(cause) if cause.is_device_or_memory() || kind == ErrorKind::Cancelled => {
            return cause;
        }
        Error::Failed(Cause::SingularBlock { block_row }) => (
            "a diagonal block of its preconditioner is singular".to_owned(),
            Some(block_row * block_size),
        ),
        Error::Failed(
            Cause::FactorOverflow { block_row } | Cause::SingleFactorFailed { block_row },
        ) => ("its incomplete factor breaks down".to_owned(), Some(block_row * block_size)),
        Error::Failed(Cause::IndefiniteBlock { block_row }) => (
            "its matrix is not positive definite, as IC(0) needs".to_owned(),
            Some(block_row * block_size),
        ),
        Error::Failed(Cause::NotPositiveDefinite { row }) => {
            ("its matrix is not positive definite, as Cholesky needs".to_owned(), Some(row))
        }
        Error::Failed(Cause::NotHermitian { row, needed_by, .. }) => {
            (format!("its matrix lacks the symmetry that {needed_by} needs"), Some(row))
        }
        other => (other.to_string(), None),
    };
    Cause::Located { place: String::new(), kind, message, row }
}

struct Approximate<T: Scalar> {
    inner: Preconditioner<T>,
    precond: Precond,
    size: usize,
}

impl<T: Scalar> Local<T> for Approximate<T> {
    fn name(&self) -> String {
        self.precond.to_string()
    }

    fn update(&mut self, values: &Buffer<T>) -> Result<()> {
        self.inner.update_on_device(values).map_err(|error| located(error, self.size))
    }

    fn solve(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.inner.system.precondition_in_order(input, output)
    }

    fn order(&self) -> Result<Option<Vec<u32>>> {
        self.inner.system.row_order().map(Some)
    }
}

impl<T: Scalar> Solver<T> {
    fn check_regular(&mut self) -> Result<()> {
        let Some(singularity) = self.find_singularity()? else { return Ok(()) };
        Err(Cause::Located {
            place: String::new(),
            kind: ErrorKind::Singular,
            message: "its matrix is singular".to_owned(),
            row: Some(singularity.row),
        })
    }
}

impl<T: Scalar> Local<T> for Solver<T> {
    fn name(&self) -> String {
        self.report.method.to_string()
    }

    fn update(&mut self, values: &Buffer<T>) -> Result<()> {
        self.update_on_device(values).map_err(|error| located(error, self.report.block_size))?;
        self.check_regular()
    }

    /// The outer method judges the result, be it short of the inner tolerance or not finite.
    fn solve(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        if let Some(direct) = &self.direct {
            return direct.factor.solve(Part::Whole, input, output);
        }
        match self.solve_on_device(input, output) {
            Ok(()) | Err(Error::NotSolved(_)) => Ok(()),
            Err(Error::Failed(Cause::VectorNotFinite { .. })) => output.copy_from(input),
            Err(error) => Err(located(error, self.report.block_size)),
        }
    }
}
