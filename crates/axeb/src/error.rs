//! Why a call failed.

use std::any::Any;
use std::fmt;

use crate::{Cause, ErrorKind, Method, Report, Residual, Scalar, Stop, Tolerance};

/// A relative residual above this is not explained by the precision alone.
const FAR_FROM_ROUNDING: f64 = 1e-3;

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The method ran, but no `x` that it found meets the tolerance.
    #[error(transparent)]
    NotSolved(Box<Unsolved>),
    /// The input, the factorisation or the device failed.
    #[error(transparent)]
    Failed(#[from] Cause),
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        match self {
            _ if self.is_cancelled() => ErrorKind::Cancelled,
            Self::NotSolved(unsolved) if unsolved.singularity.is_some() => ErrorKind::Singular,
            Self::NotSolved(_) => ErrorKind::NotSolved,
            Self::Failed(cause) => cause.kind(),
        }
    }

    /// As the error of an [`crate::Operator`], from which a solve takes back a fault of the device.
    pub fn boxed(self) -> Box<dyn std::error::Error + Send + Sync> {
        match self {
            Self::Failed(cause) => cause.into(),
            other => other.into(),
        }
    }

    /// If the solve fell short, it is given its best `x`.
    pub(crate) fn with_best_x<T: Scalar>(mut self, x: Vec<T>) -> Self {
        if let Self::NotSolved(unsolved) = &mut self {
            unsolved.best_x = Some(Box::new(x));
        }
        self
    }

    /// Whether the work stopped because [`crate::Options::cancel`] was set, or an observer said so.
    pub fn is_cancelled(&self) -> bool {
        match self {
            Self::NotSolved(unsolved) => unsolved.report.stop == Some(Stop::Cancelled),
            Self::Failed(cause) => *cause == Cause::Cancelled,
        }
    }
}

/// What a solve that fell short leaves behind.
#[derive(thiserror::Error)]
pub struct Unsolved {
    /// What was done, and the residual of the best `x`.
    pub report: Report,
    /// Of several right-hand sides, the first that fell short. The report is about that one.
    pub column: Option<usize>,
    /// What a complete factorisation found, if the matrix is singular.
    pub singularity: Option<Singularity>,
    /// The row-scaled residual, where that alone is too large.
    row_scaled_residual: Option<f64>,
    pub(crate) best_x: Option<Box<dyn Any + Send + Sync>>,
}

/// Why a matrix has no inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Singularity {
    /// The most nonzeros that a permutation brings to the diagonal, if those are too few: then the
    /// matrix is singular whatever their values.
    pub structural_rank: Option<usize>,
    /// A row that is empty, or a combination of others.
    pub row: usize,
    /// For a dense matrix: a column that is zero, or a combination of those before it.
    pub column: Option<usize>,
}

impl fmt::Display for Singularity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let row = self.row;
        if let Some(column) = self.column {
            return write!(
                formatter,
                "the matrix is singular: to working precision, column {column} is zero, or a combination of those before it"
            );
        }
        match self.structural_rank {
            Some(rank) => write!(
                formatter,
                "the matrix is structurally singular: its nonzeros allow a rank of {rank} at most, and leave row {row} with no pivot"
            ),
            None => write!(
                formatter,
                "the matrix is numerically singular: to working precision, row {row} is a combination of others"
            ),
        }
    }
}

impl From<Unsolved> for Error {
    fn from(unsolved: Unsolved) -> Self {
        Self::NotSolved(Box::new(unsolved))
    }
}

impl Unsolved {
    /// For a residual that fails the tolerance.
    pub fn new(report: Report, tolerance: &Tolerance, residual: &Residual) -> Self {
        let row_scaled_residual =
            (residual.relative <= tolerance.rtol).then_some(residual.row_scaled);
        Self { report, column: None, singularity: None, row_scaled_residual, best_x: None }
    }

    /// The same for a caller whose first row is numbered `first`.
    #[must_use]
    pub fn counting_from(mut self, first: usize) -> Self {
        if let Some(Singularity { row, column, .. }) = &mut self.singularity {
            *row += first;
            *column = column.map(|column| column + first);
        }
        self
    }

    /// The best `x` found, in the solver's scalar type. A solve on the device leaves it in the
    /// caller's buffer instead. Several columns come one after another.
    pub fn best_x<T: Scalar>(&self) -> Option<&[T]> {
        self.best_x.as_ref()?.downcast_ref::<Vec<T>>().map(Vec::as_slice)
    }
}

impl fmt::Display for Unsolved {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Report { stop, iterations, relative_residual, .. } = self.report;
        write!(
            formatter,
            "{}",
            if self.singularity.is_some() { "no solution" } else { "not converged" }
        )?;
        if let Some(column) = self.column {
            write!(formatter, " in column {column}")?;
        }
        if let Some((singularity, residual)) = self.singularity.zip(relative_residual) {
            let range = if residual > FAR_FROM_ROUNDING {
                "b is not in its range"
            } else {
                "No x meets the tolerance"
            };
            return write!(
                formatter,
                ": {singularity}. {range}: the best relative residual is {residual:.2e}"
            );
        }
        if let (Some(stop), Some(iterations), Some(residual)) =
            (stop, iterations, relative_residual)
        {
            write!(formatter, ": {stop}. After {iterations} iterations ")?;
            write!(formatter, "the best relative residual is {residual:.2e}")?;
        }
        if let Some(scaled) = self.row_scaled_residual {
            write!(formatter, ", but {scaled:.2e} with each row scaled to a largest entry of 1")?;
        }
        match advice(&self.report) {
            Some(advice) => write!(formatter, ". {advice}"),
            None => Ok(()),
        }
    }
}

fn advice(report: &Report) -> Option<&'static str> {
    match report.stop? {
        Stop::Breakdown | Stop::Divergence | Stop::Stagnation
            if report.method.is_factorization() =>
        {
            Some(
                "The matrix is singular, or too ill-conditioned for this precision, or x overflows",
            )
        }
        Stop::Divergence | Stop::IterationLimit if report.method == Method::Schwarz => {
            Some("Schwarz by itself is slow, and need not converge: use it as the preconditioner")
        }
        Stop::Breakdown | Stop::Divergence if report.method == Method::Triangular => {
            Some("The solution overflows: the matrix is nearly singular, or badly scaled")
        }
        Stop::Breakdown | Stop::Divergence => {
            Some("The matrix may be singular, or need a stronger preconditioner, or x may overflow")
        }
        Stop::Stagnation if report.relative_residual? > FAR_FROM_ROUNDING => {
            Some("The matrix may be singular, or very ill-conditioned")
        }
        Stop::Stalled => Some(
            "The matrix may be singular, or need a longer restart or a stronger preconditioner",
        ),
        Stop::Indefinite => {
            Some("MINRES takes an indefinite matrix; a singular one needs its null space")
        }
        Stop::IndefinitePreconditioner => Some(
            "Use ic0 for a positive definite matrix, or else MINRES with jacobi. A null space that is not exact has this effect too",
        ),
        _ => None,
    }
}

impl fmt::Debug for Unsolved {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Unsolved").field("report", &self.report).finish_non_exhaustive()
    }
}
