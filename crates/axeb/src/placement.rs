//! Finds the device that the options ask for, or else the quickest that can take the work.

use std::time::Instant;

use axeb_device::{gpu_count, release_gpu, started_gpus};

use crate::cost::Forecast;
use crate::{Bound, Cause, Device, DeviceChoice, Milliseconds, Options};

/// Work that has been set up, and where.
pub(crate) struct Placed<R> {
    pub work: R,
    pub device: Device,
    pub why: String,
    /// The time that opening the device took.
    pub start_ms: Option<f64>,
}

/// Calls `set_up` with a device. With `auto`, it goes on to the next if that one cannot take the work.
pub(crate) fn place<R>(
    options: &Options,
    forecast: impl FnOnce() -> Result<Forecast, Cause>,
    set_up: impl Fn(&Device) -> Result<R, Cause>,
) -> Result<Placed<R>, Cause> {
    let placer = Placer { options, set_up };
    match &options.device {
        DeviceChoice::Auto => placer.on_the_quicker(&forecast()?),
        DeviceChoice::Cpu => placer.on_cpu("the CPU was asked for"),
        DeviceChoice::AnyGpu | DeviceChoice::Gpu(_) => {
            placer.on_gpu(options.device.gpu_indices(), "a GPU was asked for")
        }
        DeviceChoice::Gpus(indices) => {
            placer.on_gpu(indices, "the first GPU of those asked for, as the method runs on one")
        }
        DeviceChoice::Open(device) => placer.on(|| Ok(device.clone()), "the device was given"),
    }
}

struct Placer<'a, F> {
    options: &'a Options,
    set_up: F,
}

/// Whether another GPU might do better.
fn is_the_cards_own(error: &Cause) -> bool {
    match error {
        Cause::OutOfGpuMemory { shortage: Some(shortage), .. } => shortage.bound == Bound::Card,
        other => !matches!(other, Cause::OutOfHostMemory { .. }),
    }
}

impl<R, F: Fn(&Device) -> Result<R, Cause>> Placer<'_, F> {
    fn on_the_quicker(&self, forecast: &Forecast) -> Result<Placed<R>, Cause> {
        if !forecast.favors_gpu() {
            return self.on_cpu(&format!("the CPU, as {} ({forecast})", forecast.case_for_cpu()));
        }
        let (started, mut obstacles) = (started_gpus(), Vec::new());
        let count = gpu_count().map_err(|error| obstacles.push(error.to_string()));
        let mut indices: Vec<usize> = (0..count.unwrap_or(0)).collect();
        indices.sort_by_key(|index| !started.contains(index));
        for index in indices {
            let passed_over: String =
                obstacles.iter().map(|why| format!(", after {why}")).collect();
            let why = format!("a GPU, as the work repays it ({forecast}){passed_over}");
            let error = match self.on_gpu(&[index], &why) {
                Err(error) if error.is_device_or_memory() => error,
                result => return result,
            };
            if !started.contains(&index) {
                release_gpu(index);
            }
            obstacles.push(match &error {
                Cause::NoGpu(why) => why.to_string(),
                other => format!("gpu:{index}: {other}"),
            });
            if !is_the_cards_own(&error) {
                break;
            }
        }
        self.on_cpu(&format!("the CPU, though a GPU would be quicker ({})", obstacles.join("; ")))
    }

    fn on_cpu(&self, why: &str) -> Result<Placed<R>, Cause> {
        self.on(|| Device::cpu(self.options.threads), why)
    }

    /// All the GPUs must be usable, and the first is used.
    fn on_gpu(&self, indices: &[usize], why: &str) -> Result<Placed<R>, Cause> {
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
    ) -> Result<Placed<R>, Cause> {
        self.options.cancel.check()?;
        let began = Instant::now();
        let device = open()?;
        let start_ms = Milliseconds::since(began);
        let work = (self.set_up)(&device)?;
        device.synchronize()?;
        Ok(Placed { work, device, why: why.to_owned(), start_ms })
    }
}
