//! When an iterative solve stops, and what it then says.

use std::fmt;

use axeb_core::{Cancel, Residual, Tolerance};
use serde::Serialize;

/// When to stop.
#[derive(Clone, Debug)]
pub struct Stopping {
    /// What the true residual must meet.
    pub tolerance: Tolerance,
    /// The most iterations.
    pub max_iterations: u32,
    /// Looked at every few iterations.
    pub cancel: Cancel,
}

/// Why a solve stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The true residual meets the tolerance.
    Converged,
    /// The iterations are used up.
    IterationLimit,
    /// The recurrence meets the tolerance, but rounding keeps the true residual above it.
    Stagnation,
    /// The recurrence kept breaking down, and restarts brought no progress.
    Breakdown,
    /// The residual kept growing past all use, and restarts brought no progress.
    Divergence,
    /// Whole cycles of GMRES no longer reduce the residual.
    Stalled,
    /// CG found that the matrix is not definite.
    Indefinite,
    /// CG found the preconditioner indefinite, or MINRES found it not positive definite.
    IndefinitePreconditioner,
    /// More of `b` lies in the given null space than the tolerance allows.
    Inconsistent,
    /// A complete factorisation found the matrix singular, and `b` is not in its range.
    Singular,
    /// The caller cancelled it, or its observer did.
    Cancelled,
}

impl Stop {
    /// Whether a restart cannot help.
    pub(crate) fn is_final(self) -> bool {
        matches!(
            self,
            Self::Indefinite
                | Self::IndefinitePreconditioner
                | Self::Inconsistent
                | Self::Cancelled
        )
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "the iteration limit was reached",
            Self::Stagnation => "rounding errors keep the residual above the tolerance",
            Self::Breakdown => "the method broke down, and restarts did not help",
            Self::Divergence => "the method diverged, and restarts did not help",
            Self::Stalled => "restart cycles no longer reduce the residual",
            Self::Indefinite => "the matrix is not definite, as CG needs",
            Self::IndefinitePreconditioner => "the preconditioner is not positive definite",
            Self::Inconsistent => "there is no solution, as a part of b lies in the null space",
            Self::Singular => "the matrix is singular",
            Self::Cancelled => "the solve was cancelled",
        })
    }
}

/// How a solve ended.
#[derive(Clone, Copy, Debug)]
#[must_use = "the solve may not have converged"]
pub struct Outcome {
    /// Why it stopped.
    pub stop: Stop,
    /// Iterations taken. BiCGStab counts halves.
    pub iterations: f64,
    /// How often the method began again from the true residual.
    pub restarts: u32,
    /// The true residual of the `x` that was returned.
    pub residual: Residual,
}

/// The residual at the start of a solve, or after one of its steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct HistoryEntry {
    /// Iterations so far. BiCGStab counts halves.
    pub iteration: f64,
    /// `|r| / |b|`: the true one at the start, and then the recurrence's estimate.
    pub relative_residual: f64,
}

/// Where a running solve stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Iterations so far.
    pub iterations: f64,
    /// The recurrence's estimate of `|r| / |b|`.
    pub relative_residual: f64,
    /// How many times the estimate still exceeds the tolerance.
    pub excess: f64,
}
