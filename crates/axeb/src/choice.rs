//! Analyses a matrix on the chosen device, and starts the report.

use std::time::Instant;

use axeb_direct::{Cholesky, Plan};
use axeb_graph::Levels;
use axeb_iterative::{Structure, System};

use crate::cost::Forecast;
use crate::direct::{self, FactorSize};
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
    let symbolic = selection.factor.as_ref().map(|_| direct::analyze(a, options)).transpose()?;
    let structure_time = began.elapsed();
    let forecast = || {
        let rtol = options.tolerance::<T>()?.rtol;
        Ok(match (&symbolic, structure.sweep_levels()) {
            (Some(symbolic), _) => Forecast::of_factor(a, symbolic, options),
            (None, Some(levels)) => Forecast::new(a, levels, options, rtol),
            (None, None) => Forecast::new(a, &Levels::of(a)?, options, rtol),
        })
    };
    let stays_on_cpu = selection.calls_back() && options.device == DeviceChoice::Auto;
    let on_cpu = Options { device: DeviceChoice::Cpu, ..options.clone() };
    let options = if stays_on_cpu { &on_cpu } else { options };
    let Placed { work, device, why, start_ms } = place(options, forecast, |device| {
        let began = Instant::now() - structure_time;
        let plan_factor =
            || symbolic.as_ref().map(|symbolic| Plan::new(device, symbolic)).transpose();
        let plans = || rayon::join(|| structure.plan(device, options.gpu_memory), plan_factor);
        let (plan, factor_plan) = if symbolic.is_some() {
            device.install(a.rows(), plans)
        } else {
            (structure.plan(device, options.gpu_memory), Ok(None))
        };
        let (plan, mut factor_plan) = (plan?, factor_plan?);
        let set_up = |factor_plan: Option<&Plan<T>>| {
            device.set_up("setting up the solver", options.gpu_memory, |device| {
                options.cancel.check()?;
                let factor = factor_plan.map(|plan| Cholesky::new(device, plan)).transpose()?;
                Ok((complete(System::analyze(device, &plan)?)?, factor))
            })
        };
        let set_up = match &mut factor_plan {
            Some(factor_plan) => direct::fit(factor_plan, |plan| set_up(Some(plan)))?,
            None => set_up(None)?,
        };
        Ok((set_up, factor_plan, began))
    })?;
    let why = if stays_on_cpu { WHY_CALLBACKS_STAY } else { &why };
    let (((completed, factor), peak_device_bytes), factor_plan, began) = work;
    let mut report = Report { peak_device_bytes, ..new_report(a, selection, &device, why) };
    if let (Some(place), Some(mut factor), Some(plan)) = (&selection.factor, factor, factor_plan) {
        report.record_factor(FactorSize::of_plan(factor.symbolic(), &plan), plan.is_out_of_core());
        let limit = options.gpu_memory.limit(device.gpu_info().map_or(0, |gpu| gpu.total_bytes));
        factor.limit_scratch(limit.saturating_sub(peak_device_bytes.unwrap_or(0)));
        place.fill(factor);
    }
    (report.ms.start, report.ms.analyze) = (start_ms, Milliseconds::since(began));
    Ok((completed, report))
}

fn new_report<T: Scalar>(
    a: &SparseMatrix<T>,
    selection: &Selection<T>,
    device: &Device,
    why_device: &str,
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
        ordering: None,
        factor_nnz: None,
        factor_flops: None,
        factor_bytes: None,
        out_of_core: None,
        equilibrated_condition: None,
        singular: None,
        reanalyzed: false,
        peak_device_bytes: None,
        ms: Milliseconds::default(),
    }
}
