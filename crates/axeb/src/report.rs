//! What a solver did, and what it cost.

use std::time::Instant;

use axeb_iterative::Outcome;
use serde::Serialize;

use crate::{FactorPrecision, FactorSize, Method, Ordering, Precond, RankReport, Scalar, Stop};

/// What a solver did. Fields that do not apply are `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The method that was used.
    pub method: Method,
    /// The preconditioner that was used.
    pub precond: Precond,
    /// `cpu`, or `gpu:` and its number, or their numbers.
    pub device: String,
    /// The GPU's product name.
    pub device_name: Option<String>,
    /// Why the method, the preconditioner and the device were chosen.
    pub why: String,
    /// The number of unknowns.
    pub n: usize,
    /// The number of stored values, zeros included. An operator has none.
    pub nnz: usize,
    /// The size of the matrix's blocks.
    pub block_size: usize,
    /// The scalar type: `f64`, `f32`, `c64` or `c32`.
    pub scalar: &'static str,
    /// Why the last solve stopped.
    pub stop: Option<Stop>,
    /// Its iterations. BiCGStab counts halves, and a direct method steps of refinement and of GMRES.
    pub iterations: Option<f64>,
    /// How often it began again from the true residual.
    pub restarts: Option<u32>,
    /// `|b - A x|2 / |b|2`, recomputed from the matrix.
    pub relative_residual: Option<f64>,
    /// `|b - A x|inf / (|A|inf |x|inf + |b|inf)`. An operator has no known norm.
    pub backward_error: Option<f64>,
    /// Zero or missing diagonal entries that were replaced, in the preconditioner only.
    pub replaced_pivots: Option<usize>,
    /// The pivots of a complete factor that were rounding noise, and were replaced.
    pub perturbed_pivots: Option<usize>,
    /// IC(0) factored `A + shift diag(A)`.
    pub shift: Option<f64>,
    /// The rows of each level of multigrid.
    pub levels: Option<Vec<usize>>,
    /// The values of all those levels over those of the finest.
    pub operator_complexity: Option<f64>,
    /// The place of CPR's pressure in a block, counted from 0.
    pub pressure_index: Option<usize>,
    /// The subdomains of Schwarz that have rows.
    pub subdomains: Option<usize>,
    /// The layers by which they overlap.
    pub overlap: Option<u32>,
    /// What solves on them. Where that differs among them, all are listed.
    pub local_solver: Option<String>,
    /// The rows of their coarse space.
    pub coarse_rows: Option<usize>,
    /// What each rank of a distributed solver did.
    pub ranks: Option<Vec<RankReport>>,
    /// The order of a complete factorisation.
    pub ordering: Option<Ordering>,
    /// The entries of a complete factor.
    pub factor_nnz: Option<u64>,
    /// The operations of a complete factorisation.
    pub factor_flops: Option<f64>,
    /// The memory of that factor and of the work on it.
    pub factor_bytes: Option<usize>,
    /// The precision of a dense factor.
    pub factor_precision: Option<FactorPrecision>,
    /// Whether a GPU computes it, but the host keeps it.
    pub out_of_core: Option<bool>,
    /// Given if the last solve missed the tolerance, and counts as solved only because the matrix is
    /// so ill-conditioned: the condition estimate with its rows and columns scaled.
    pub equilibrated_condition: Option<f64>,
    /// Whether a complete factorisation found the matrix singular.
    pub singular: Option<bool>,
    /// Whether the last update, or a solve since, had to analyse again.
    pub reanalyzed: bool,
    /// The most GPU memory that the solver's buffers take: the least budget that would do.
    pub peak_device_bytes: Option<usize>,
    /// The same for each of the GPUs of a dense matrix.
    pub device_bytes: Option<Vec<usize>>,
    /// The time of each phase.
    pub ms: Milliseconds,
}

/// The time of each phase.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Milliseconds {
    /// Reading the files, where the caller fills it in.
    pub read: Option<f64>,
    /// Starting the device.
    pub start: Option<f64>,
    /// The work on the pattern, and taking memory.
    pub analyze: Option<f64>,
    /// Taking the latest values and factoring them.
    pub factor: Option<f64>,
    /// The last solve, with its residual check.
    pub solve: Option<f64>,
    /// From a benchmark: taking changed values and factoring them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refactor: Option<f64>,
    /// From a benchmark: one application of the preconditioner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<f64>,
    /// From a benchmark: one product with the matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spmv: Option<f64>,
}

impl Milliseconds {
    /// The time that has passed, as a field of this type holds it.
    pub fn since(start: Instant) -> Option<f64> {
        Some(start.elapsed().as_secs_f64() * 1e3)
    }
}

impl Report {
    /// That of a solver that has done nothing yet, given the names of its device.
    pub(crate) fn new<T: Scalar>(
        method: Method,
        precond: Precond,
        (device, device_name): (String, Option<String>),
        n: usize,
    ) -> Self {
        Self {
            method,
            precond,
            device,
            device_name,
            why: String::new(),
            n,
            nnz: 0,
            block_size: 1,
            scalar: T::NAME,
            stop: None,
            iterations: None,
            restarts: None,
            relative_residual: None,
            backward_error: None,
            replaced_pivots: None,
            perturbed_pivots: None,
            shift: None,
            levels: None,
            operator_complexity: None,
            pressure_index: None,
            subdomains: None,
            overlap: None,
            local_solver: None,
            coarse_rows: None,
            ranks: None,
            ordering: None,
            factor_nnz: None,
            factor_flops: None,
            factor_bytes: None,
            factor_precision: None,
            out_of_core: None,
            equilibrated_condition: None,
            singular: None,
            reanalyzed: false,
            peak_device_bytes: None,
            device_bytes: None,
            ms: Milliseconds::default(),
        }
    }

    /// Adds to the reasons.
    pub(crate) fn tell(&mut self, step: &str) {
        if !self.why.contains(step) {
            self.why += &format!("; {step}");
        }
    }

    pub(crate) fn record_factor(&mut self, size: FactorSize, is_out_of_core: bool) {
        (self.ordering, self.factor_nnz) = (Some(size.ordering), Some(size.nnz));
        (self.factor_flops, self.factor_bytes) = (Some(size.flops), Some(size.bytes));
        self.out_of_core = Some(is_out_of_core);
        if is_out_of_core {
            self.why += "; the factor does not fit there, so the host keeps it and solves with it";
        }
    }

    pub(crate) fn record(&mut self, outcome: &Outcome) {
        self.stop = Some(outcome.stop);
        self.iterations = Some(outcome.iterations);
        self.restarts = Some(outcome.restarts);
        self.equilibrated_condition = None;
        self.relative_residual = Some(outcome.residual.relative);
        self.backward_error = Some(outcome.residual.backward_error);
    }

    /// Takes in the solve of a later right-hand side: times add up, results are the worst, and the
    /// method is the last.
    pub fn include(&mut self, other: &Self) {
        let join = |a: Option<f64>, b: Option<f64>, with: fn(f64, f64) -> f64| {
            a.zip(b).map(|(a, b)| with(a, b))
        };
        let Self {
            stop,
            iterations,
            restarts,
            equilibrated_condition,
            relative_residual,
            backward_error,
            ms,
            ..
        } = std::mem::replace(self, other.clone());
        self.stop = stop.filter(|&stop| stop != Stop::Converged).or(other.stop);
        self.iterations = join(iterations, other.iterations, f64::max);
        self.restarts = restarts.max(other.restarts);
        self.equilibrated_condition = equilibrated_condition.or(other.equilibrated_condition);
        self.relative_residual = join(relative_residual, other.relative_residual, f64::max);
        self.backward_error = join(backward_error, other.backward_error, f64::max);
        self.ms.solve = join(ms.solve, other.ms.solve, |a, b| a + b);
    }
}
