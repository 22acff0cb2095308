//! Chooses the device, analyses a matrix on it, and starts the report.

use std::time::{Duration, Instant};

use axeb_graph::Levels;
use axeb_iterative::{Structure, System};

use crate::cost::Forecast;
use crate::selection::Selection;
use crate::{Cause, Device, DeviceChoice, Milliseconds, Options, Report, Scalar, SparseMatrix};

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
    let analysis = Analysis { a, options, selection, structure, structure_time, complete };
    match &options.device {
        DeviceChoice::Auto if selection.calls_back() => {
            analysis.on_cpu("the CPU, as the cost of the caller's function is not known")
        }
        DeviceChoice::Auto => analysis.on_the_quicker(),
        DeviceChoice::Cpu => analysis.on_cpu("the CPU was asked for"),
        DeviceChoice::Gpu(index) => analysis.on_gpu(&[*index], "a GPU was asked for"),
        DeviceChoice::Gpus(indices) => {
            let method = selection.method.title();
            analysis.on_gpu(
                indices,
                &format!("the first GPU of those asked for, as {method} runs on one"),
            )
        }
        DeviceChoice::Open(device) => analysis.on(|| Ok(device.clone()), "the device was given"),
    }
}

struct Analysis<'a, T, F> {
    a: &'a SparseMatrix<T>,
    options: &'a Options,
    selection: &'a Selection<T>,
    structure: Structure<'a, T>,
    structure_time: Duration,
    complete: F,
}

impl<T: Scalar, R, F: Fn(System<T>) -> Result<R, Cause>> Analysis<'_, T, F> {
    fn on_the_quicker(&self) -> Result<(R, Report), Cause> {
        let rtol = self.options.tolerance::<T>()?.rtol;
        let forecast = |levels: &Levels| Forecast::new(self.a, levels, self.options, rtol);
        let forecast = match self.structure.sweep_levels() {
            Some(levels) => forecast(levels),
            None => forecast(&Levels::of(self.a)?),
        };
        if !forecast.favors_gpu() {
            return self.on_cpu(&format!("the CPU, as {} ({forecast})", forecast.case_for_cpu()));
        }
        let mut obstacles = Vec::new();
        let count = axeb_device::gpu_count().map_err(|error| obstacles.push(error.to_string()));
        for index in 0..count.unwrap_or(0) {
            let passed_over: String =
                obstacles.iter().map(|why| format!(", after {why}")).collect();
            let why = format!("a GPU, as the work repays it ({forecast}){passed_over}");
            match self.on_gpu(&[index], &why) {
                Err(Cause::NoGpu(why)) => obstacles.push(why.message),
                Err(error) if error.is_device_or_memory() => {
                    obstacles.push(format!("gpu:{index}: {error}"));
                }
                result => return result,
            }
        }
        self.on_cpu(&format!("the CPU, though a GPU would be quicker ({})", obstacles.join("; ")))
    }

    fn on_cpu(&self, why: &str) -> Result<(R, Report), Cause> {
        self.on(|| Device::cpu(self.options.threads), why)
    }

    /// All the GPUs must be usable, and the first is used.
    fn on_gpu(&self, indices: &[usize], why: &str) -> Result<(R, Report), Cause> {
        let open = || {
            let device = Device::gpus(indices)?.swap_remove(0);
            device.set_budget(self.options.gpu_memory)?;
            Ok(device)
        };
        self.on(open, why)
    }

    fn on(
        &self,
        open: impl FnOnce() -> Result<Device, Cause>,
        why: &str,
    ) -> Result<(R, Report), Cause> {
        let Self { a, options, .. } = *self;
        options.cancel.check()?;
        let began = Instant::now();
        let device = open()?;
        let start = Milliseconds::since(began);

        let began = Instant::now() - self.structure_time;
        let plan = self.structure.plan(&device)?;
        let completed = device.set_up("setting up the solver", options.gpu_memory, |device| {
            options.cancel.check()?;
            (self.complete)(System::analyze(device, &plan)?)
        })?;
        device.synchronize()?;
        let analyze = Milliseconds::since(began);
        let ms = Milliseconds { start, analyze, ..Milliseconds::default() };
        Ok((completed, new_report(a, self.selection, &device, why, ms)))
    }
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
        peak_device_bytes: gpu.map(|_| device.memory_use().peak_bytes),
        ms,
    }
}
