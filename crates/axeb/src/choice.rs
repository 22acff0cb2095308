//! Analyses a matrix on the chosen device, and starts the report.

use std::time::Instant;

use axeb_graph::Levels;
use axeb_iterative::{Plan, System};

use crate::cost::Forecast;
use crate::placement::{Placed, place};
use crate::{Cause, Device, Method, Milliseconds, Options, Precond, Report, Scalar, SparseMatrix};

/// Analyses `a` where the options say, and hands the system to `complete`, which takes the rest
/// of the memory. If `auto` finds no GPU that can do all that, it falls back to the CPU.
pub(crate) fn analyze<T: Scalar, R>(
    a: &SparseMatrix<T>,
    options: &Options,
    complete: impl Fn(System<T>) -> Result<R, Cause>,
) -> Result<(R, Report), Cause> {
    options.validate()?;
    options.cancel.check()?;
    let began = Instant::now();
    let levels = Levels::of(a)?;
    let levels_time = began.elapsed();
    let forecast = || Ok(Forecast::new(a, &levels, options, options.tolerance::<T>()?.rtol));
    let Placed { work, device, why, start_ms } = place(options, forecast, |device| {
        let began = Instant::now() - levels_time;
        let plan = Plan::new(device, &levels, a.block_size())?;
        let set_up = device.set_up("setting up the solver", options.gpu_memory, |device| {
            options.cancel.check()?;
            complete(System::analyze(device, &plan, options.preconditioner().1)?)
        });
        Ok((set_up?, began))
    })?;
    let ((completed, peak_device_bytes), began) = work;
    let analyze = Milliseconds::since(began);
    let ms = Milliseconds { start: start_ms, analyze, ..Milliseconds::default() };
    Ok((completed, Report { peak_device_bytes, ..new_report(a, options, &device, &why, ms) }))
}

fn new_report<T: Scalar>(
    a: &SparseMatrix<T>,
    options: &Options,
    device: &Device,
    why_device: &str,
    ms: Milliseconds,
) -> Report {
    let why_method = match options.method {
        Method::Auto => "BiCGStab takes any square matrix",
        Method::Bicgstab => "BiCGStab was asked for",
    };
    let why_precond = match options.precond {
        Precond::Auto => "ILU(0) is the default preconditioner",
        Precond::Ilu0 => "ILU(0) was asked for",
        Precond::None => "no preconditioner was asked for",
    };
    let gpu = device.gpu_info();
    Report {
        method: Method::Bicgstab,
        precond: options.preconditioner().0,
        device: gpu.map_or_else(|| "cpu".to_owned(), |gpu| format!("gpu:{}", gpu.index)),
        device_name: gpu.map(|gpu| gpu.name.clone()),
        why: [why_method, why_precond, why_device].join("; "),
        n: a.rows(),
        nnz: a.values().len(),
        block_size: a.block_size(),
        scalar: T::NAME,
        stop: None,
        iterations: None,
        restarts: None,
        relative_residual: None,
        backward_error: None,
        replaced_pivots: None,
        factor_nnz: None,
        factor_flops: None,
        singular: None,
        reanalyzed: false,
        peak_device_bytes: None,
        ms,
    }
}
