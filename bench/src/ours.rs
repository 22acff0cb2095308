//! Measures axeb.

use axeb::{DenseMatrix, Error, Options, Residual, Scalar, Solver, Stop};

use crate::Result;
use crate::measurement::Measurement;
use crate::problem::System;

/// The times, and the peak of device memory in bytes.
pub fn measure<T: Scalar>(system: &System<T>, options: &Options) -> Result<(Measurement, usize)> {
    let b = DenseMatrix::from_column(system.b.clone());
    let report = match axeb::bench::run(&system.a, &b, options) {
        Err(Error::NotSolved(unsolved)) => unsolved.report,
        other => other?,
    };
    let x = best_solution(system, options)?;
    let reported = |value: Option<f64>| value.ok_or("axeb's report is incomplete");
    let measurement = Measurement {
        analysis: reported(report.ms.analyze)?,
        refactor: reported(report.ms.refactor)?,
        apply: reported(report.ms.apply)?,
        spmv: reported(report.ms.spmv)?,
        solve: reported(report.ms.solve)?,
        iterations: reported(report.iterations)?,
        residual: Residual::of(&system.a, &x, &system.b)?.relative,
        converged: report.stop == Some(Stop::Converged),
    };
    Ok((measurement, report.peak_device_bytes.unwrap_or(0)))
}

/// Solves repeat bit for bit, so this is the `x` that was timed.
fn best_solution<T: Scalar>(system: &System<T>, options: &Options) -> Result<Vec<T>> {
    match Solver::new(&system.a, options)?.solve(&system.b) {
        Err(Error::NotSolved(unsolved)) => Ok(unsolved.best_x().ok_or("axeb gave no x")?.to_vec()),
        other => Ok(other?),
    }
}
