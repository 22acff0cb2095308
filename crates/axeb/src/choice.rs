//! Analyses a matrix on the chosen device, and starts the report.

use std::time::Instant;

use axeb_graph::Levels;
use axeb_iterative::{Structure, System};

use crate::cost::Forecast;
use crate::placement::{Placed, place};
use crate::selection::Selection;
use crate::{Cause, Device, DeviceChoice, Milliseconds, Options, Report, Scalar, SparseMatrix};

const WHY_CALLBACKS_STAY: &str = "the CPU, as the cost of the caller's function is not known";

/// Analyses `a` where the options say, and hands the system to `complete`, which takes the rest
/// of the memory. If `auto` finds no GPU that can do all that, it falls back to the CPU.
pub(crate) fn analyze<T: Scalar, R>(
    a: &SparseMatrix<T>,
    options: &Options,
    selection: &Selection<T>,
    complete: impl Fn(System<T>) -> Result<R, Cause>,
) -> Result<(R, Report), Cause> {
    options.cancel.check()?;
    let began = Instant::now();
    let structure = Structure::of(a, &selection.recipe, &options.cancel)?;
    let structure_time = began.elapsed();
    let forecast = || {
        let rtol = options.tolerance::<T>()?.rtol;
        Ok(match structure.sweep_levels() {
            Some(levels) => Forecast::new(a, levels, options, rtol),
            None => Forecast::new(a, &Levels::of(a)?, options, rtol),
        })
    };
    let stays_on_cpu = selection.calls_back() && options.device == DeviceChoice::Auto;
    let on_cpu = Options { device: DeviceChoice::Cpu, ..options.clone() };
    let options = if stays_on_cpu { &on_cpu } else { options };
    let Placed { work, device, why, start_ms } = place(options, forecast, |device| {
        let began = Instant::now() - structure_time;
        let plan = structure.plan(device, options.gpu_memory)?;
        let set_up = device.set_up("setting up the solver", options.gpu_memory, |device| {
            options.cancel.check()?;
            complete(System::analyze(device, &plan)?)
        });
        Ok((set_up?, began))
    })?;
    let why = if stays_on_cpu { WHY_CALLBACKS_STAY } else { &why };
    let ((completed, peak_device_bytes), began) = work;
    let analyze = Milliseconds::since(began);
    let ms = Milliseconds { start: start_ms, analyze, ..Milliseconds::default() };
    Ok((completed, Report { peak_device_bytes, ..new_report(a, selection, &device, why, ms) }))
}

fn new_report<T: Scalar>(
    a: &SparseMatrix<T>,
    selection: &Selection<T>,
    device: &Device,
    why_device: &str,
    ms: Milliseconds,
) -> Report {
    let gpu = device.gpu_info();
    Report {
        method: selection.method,
        precond: selection.precond,
        device: gpu.map_or_else(|| "cpu".to_owned(), |gpu| format!("gpu:{}", gpu.index)),
        device_name: gpu.map(|gpu| gpu.name.clone()),
        why: format!("{}; {why_device}", selection.why),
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
        shift: None,
        factor_nnz: None,
        factor_flops: None,
        singular: None,
        reanalyzed: false,
        peak_device_bytes: None,
        ms,
    }
}
