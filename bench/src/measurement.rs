//! What is measured of each side.

use std::fmt;

/// The phases that are compared, in the order of [`Measurement::phases`].
pub const PHASES: [&str; 5] = ["analysis", "refactor", "apply", "SpMV", "iteration"];

/// One side's times in milliseconds, and how far its solve got.
pub struct Measurement {
    pub analysis: f64,
    pub refactor: f64,
    pub apply: f64,
    pub spmv: f64,
    pub solve: f64,
    pub iterations: f64,
    /// `|b - A x| / |b|`, recomputed on the host.
    pub residual: f64,
    pub converged: bool,
}

impl Measurement {
    pub fn phases(&self) -> [f64; 5] {
        [self.analysis, self.refactor, self.apply, self.spmv, self.solve / self.iterations]
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (phase, ms) in PHASES.iter().zip(self.phases()) {
            write!(formatter, "{phase} {}, ", three_digits(ms))?;
        }
        let Self { iterations, residual, .. } = self;
        let solve = three_digits(self.solve);
        write!(formatter, "solve {solve} ms, {iterations} iterations to {residual:.1e}")?;
        if self.converged { Ok(()) } else { write!(formatter, " (stopped short)") }
    }
}

/// A positive number to three significant digits, or to the nearest whole if it has more.
pub fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

/// Both costs, and how many times ours the peer's is, if it has one.
pub fn side_by_side((ours, theirs): (f64, f64)) -> String {
    if theirs.is_nan() {
        return three_digits(ours);
    }
    let [ours, theirs, ratio] = [ours, theirs, theirs / ours].map(three_digits);
    format!("{ours} / {theirs}, {ratio}")
}
