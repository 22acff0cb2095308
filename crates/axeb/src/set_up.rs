//! Analyses a matrix on the chosen device, and starts the report.

use std::time::Instant;

use axeb_core::{lock, require};
use axeb_graph::Levels;
use axeb_iterative::{Structure, System, SystemPlan};

use crate::cost::{FactorWork, Forecast};
use crate::direct::{self, FactorSize};
use crate::placement::{Placed, place};
use crate::selection::Selection;
use crate::{
    Cause, Device, DeviceChoice, FactorPrecision, Milliseconds, Options, Precond, Report, Scalar,
    SparseMatrix,
};

const WHY_CALLBACKS_STAY: &str = "the CPU, as the cost of the caller's function is not known";

pub(crate) const SETTING_UP: &str = "setting up the solver";

/// What a set-up gives.
pub(crate) struct Made<R> {
    pub rest: R,
    pub peak_device_bytes: Option<usize>,
    /// The size of a complete factor, and whether the host keeps it for a GPU.
    pub factor: Option<(FactorSize, bool)>,
}

/// Analyses `a` where the options say, and hands the system to `complete`, which takes the rest
/// of the memory. If `auto` finds no GPU that can do all that, it falls back to the CPU.
pub(crate) fn analyze<T: Scalar, R>(
    a: &SparseMatrix<T>,
    options: &Options,
    selection: &Selection<T>,
    complete: impl Fn(System<T>) -> Result<R, Cause>,
) -> Result<(R, Report), Cause> {
    options.cancel.check()?;
    require!(
        matches!(options.factor_precision, FactorPrecision::Auto | FactorPrecision::Same),
        "a factor in {} is for a dense matrix: an incomplete one takes precond_precision",
        options.factor_precision
    );
    let began = Instant::now();
    let structure = |device: Option<&Device>| {
        let helper = device.map(|device| (device, options.gpu_memory));
        Structure::of(a, &selection.recipe, helper, &options.cancel)
    };
    // The choice of a device rests on it. Otherwise it can wait for the device's help.
    let early = (options.device == DeviceChoice::Auto).then(|| structure(None)).transpose()?;
    let symbolic = selection
        .factor
        .as_ref()
        .map(|&(_, form)| direct::analyze(a, selection.weights.as_deref(), form, options))
        .transpose()?;
    let structure_time = began.elapsed();
    let forecast = || {
        let digits = options.digits::<T>()?;
        Ok(match (&symbolic, early.as_ref().and_then(Structure::sweep_levels)) {
            (Some(symbolic), _) => Forecast::of_factor(a, FactorWork::of(symbolic), options),
            (None, sweeps)
                if matches!(selection.precond, Precond::Amg | Precond::Schwarz)
                    || selection.precond.is_cpr() =>
            {
                Forecast::of_multigrid(a, sweeps, options, digits)
            }
            (None, Some(levels)) => Forecast::new(a, levels, selection, options, digits),
            (None, None) => Forecast::new(a, &Levels::of(a)?, selection, options, digits),
        })
    };
    let stays_on_cpu = selection.calls_back() && options.device == DeviceChoice::Auto;
    let on_cpu = Options { device: DeviceChoice::Cpu, ..options.clone() };
    let options = if stays_on_cpu { &on_cpu } else { options };
    let Placed { work, device, why, start_ms } = place(options, forecast, |device| {
        let began = Instant::now() - structure_time;
        let structure = match &early {
            Some(early) => early,
            None => &structure(Some(device))?,
        };
        let plan = || structure.plan(device, options.gpu_memory);
        let build = |device: &Device, plan: &SystemPlan<T>| {
            options.cancel.check()?;
            complete(System::analyze(device, plan)?)
        };
        let made = match selection.factor.as_ref().zip(symbolic.as_ref()) {
            Some(((factor, _), symbolic)) => {
                factor.set_up(device, options.gpu_memory, (a, symbolic), plan, build)?
            }
            None => {
                let plan = plan()?;
                let (rest, peak) =
                    device.set_up(SETTING_UP, options.gpu_memory, |device| build(device, &plan))?;
                Made { rest, peak_device_bytes: peak, factor: None }
            }
        };
        Ok((made, began))
    })?;
    let why = if stays_on_cpu { WHY_CALLBACKS_STAY } else { &why };
    let (Made { rest, peak_device_bytes, factor }, began) = work;
    let mut report = Report { peak_device_bytes, ..new_report(a, selection, &device, why) };
    if let Some((size, is_out_of_core)) = factor {
        report.record_factor(size, is_out_of_core);
    }
    if let Some(decomposition) = &selection.decomposition {
        lock(decomposition).other_bytes = peak_device_bytes.unwrap_or(0);
    }
    (report.ms.start, report.ms.analyze) = (start_ms, Milliseconds::since(began));
    Ok((rest, report))
}

fn new_report<T: Scalar>(
    a: &SparseMatrix<T>,
    selection: &Selection<T>,
    device: &Device,
    why_device: &str,
) -> Report {
    Report {
        why: format!("{}; {why_device}", selection.why),
        nnz: a.values().len(),
        block_size: a.block_size(),
        ..Report::new::<T>(selection.method, selection.precond, names_of(device), a.rows())
    }
}

/// A report's `device` and `device_name`.
pub(crate) fn names_of(device: &Device) -> (String, Option<String>) {
    match device.gpu_info() {
        Some(gpu) => (format!("gpu:{}", gpu.index), Some(gpu.name.clone())),
        None => ("cpu".to_owned(), None),
    }
}

/// The threads for the host's part of an analysis.
pub(crate) fn host_threads(options: &Options) -> Result<Device, Cause> {
    match &options.device {
        DeviceChoice::Open(device) => Ok(device.clone()),
        _ => Device::cpu(options.threads),
    }
}
