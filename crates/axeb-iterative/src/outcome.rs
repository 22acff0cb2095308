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
    /// The caller cancelled it.
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "the iteration limit was reached",
            Self::Stagnation => "rounding errors keep the residual above the tolerance",
            Self::Breakdown => "the method broke down, and restarts did not help",
            Self::Divergence => "the method diverged, and restarts did not help",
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
    /// Iterations taken, in halves.
    pub iterations: f64,
    /// How often the method began again from the true residual.
    pub restarts: u32,
    /// The true residual of the `x` that was returned.
    pub residual: Residual,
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
