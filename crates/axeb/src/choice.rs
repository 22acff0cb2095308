//! Chooses the device, analyses a matrix on it, and starts the report.

use std::time::Instant;

use axeb_graph::Levels;
use axeb_iterative::System;

use crate::{
    Cause, Device, DeviceChoice, Method, Milliseconds, Options, Precond, Report, Scalar,
    SparseMatrix,
};

/// Below this many stored values, the CPU is done before a GPU has started.
const GPU_VALUES: usize = 1_000_000;
/// Below this many values in an average level, a GPU's sweeps are slower than the CPU's.
const GPU_LEVEL_VALUES: usize = 500;

/// Analyses `a` where the options say, and hands the system to `complete`, which takes the rest
/// of the memory. If `auto` finds that the GPU cannot do all that, it falls back to the CPU.
pub(crate) fn analyze<T: Scalar, R>(
    a: &SparseMatrix<T>,
    options: &Options,
    complete: impl Fn(System<T>) -> Result<R, Cause>,
) -> Result<(R, Report), Cause> {
    options.validate()?;
    let began = Instant::now();
    let levels = Levels::of(a)?;
    let levels_time = began.elapsed();
    let attempt = |open: &dyn Fn() -> Result<Device, Cause>, why: &str| {
        let began = Instant::now();
        let device = open()?;
        let start = Milliseconds::since(began);
        let began = Instant::now() - levels_time;
        let system = System::analyze(&device, &levels, a.block_size(), options.preconditioner().1)?;
        let completed = complete(system)?;
        device.synchronize()?;
        let ms =
            Milliseconds { start, analyze: Milliseconds::since(began), ..Milliseconds::default() };
        Ok((completed, new_report(a, options, &device, why, ms)))
    };
    let cpu = || Device::cpu(options.threads);
    let values = a.values().len();
    match &options.device {
        DeviceChoice::Cpu => attempt(&cpu, "the CPU was asked for"),
        DeviceChoice::Gpu(index) => attempt(&|| Device::gpu(*index), "a GPU was asked for"),
        DeviceChoice::Open(device) => attempt(&|| Ok(device.clone()), "the device was given"),
        DeviceChoice::Auto if values < GPU_VALUES => {
            attempt(&cpu, "the CPU, as the system is too small to repay starting a GPU")
        }
        DeviceChoice::Auto
            if values < GPU_LEVEL_VALUES * levels.count() && options.precond != Precond::None =>
        {
            attempt(&cpu, "the CPU, as too few rows are independent to keep a GPU busy")
        }
        DeviceChoice::Auto => attempt(&|| Device::gpu(0), "a GPU, as the system is large")
            .or_else(|error: Cause| attempt(&cpu, &format!("the CPU ({error})"))),
    }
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
        peak_device_bytes: gpu.map(|_| device.peak_bytes()),
        ms,
    }
}
