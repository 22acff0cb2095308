//! Gives each rank its device, and its share of the cores or of a card.

use crate::cost::goes_to_gpu;
use crate::{Budget, Cause, Communicator, Device, DeviceChoice, Options, gpu_count};

/// With fewer stored values for each rank, `auto` keeps to the CPU.
const GPU_WORTHY_VALUES: usize = 1 << 21;

pub(crate) struct Binding {
    pub device: Device,
    pub budget: Budget,
    /// The ranks that have the same card, or the same cores, with this one.
    pub sharers: usize,
    pub why: String,
}

/// How many ranks before this one say the same, and how many do in all.
fn count_alike(ranks: &Communicator, own: &str) -> Result<(usize, usize), Cause> {
    let all = ranks.texts(own)?;
    let count = |texts: &[String]| texts.iter().filter(|text| *text == own).count();
    Ok((count(&all[..ranks.rank()]), count(&all)))
}

/// The cores that a launcher has bound this process to, where the system tells.
fn allowed_cores() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default().to_owned()
}

/// The GPU of the rank that has this place on its node, and the reason.
fn open_gpu(
    choice: &DeviceChoice,
    place: usize,
    is_worth_it: bool,
) -> Result<(Option<Device>, String), Cause> {
    let by_place = || Device::gpu(place % gpu_count()?.max(1));
    let (device, why) = match choice {
        DeviceChoice::Cpu => (None, "the CPU was asked for"),
        DeviceChoice::Open(device) => (Some(device.clone()), "the device was given"),
        DeviceChoice::AnyGpu => {
            (Some(by_place()?), "a GPU was asked for, and goes by the rank on the node")
        }
        DeviceChoice::Gpu(index) => (Some(Device::gpu(*index)?), "that GPU was asked for"),
        DeviceChoice::Gpus(list) => (
            Some(Device::gpu(list[place % list.len()])?),
            "the GPUs that were asked for go by the rank on the node",
        ),
        DeviceChoice::Auto if !is_worth_it => (None, "the CPU, as each rank's share is small"),
        DeviceChoice::Auto if !goes_to_gpu(choice, true) => {
            (None, "the CPU, as there is no NVIDIA driver")
        }
        DeviceChoice::Auto => match by_place() {
            Ok(device) => {
                (Some(device), "a GPU, by the rank on the node, as each rank's share is large")
            }
            Err(error) => {
                return Ok((None, format!("the CPU, though a GPU would be quicker ({error})")));
            }
        },
    };
    Ok((device, why.to_owned()))
}

impl Binding {
    /// For a matrix with so many stored values in all. All ranks call it.
    pub fn new(ranks: &Communicator, options: &Options, values: usize) -> Result<Self, Cause> {
        let node = ranks.node();
        let (place, _) = count_alike(ranks, &node)?;
        let (opened, mut why) =
            open_gpu(&options.device, place, values / ranks.size() >= GPU_WORTHY_VALUES)?;
        let gpu = opened.as_ref().and_then(Device::gpu_info).cloned();
        let processor = gpu.as_ref().map_or_else(allowed_cores, |gpu| gpu.uuid.clone());
        let (_, sharers) = count_alike(ranks, &format!("{node} {processor}"))?;

        let mut budget = options.gpu_memory;
        if let Some(gpu) = gpu.filter(|_| sharers > 1) {
            let limits =
                [budget, Budget::from_environment()?].map(|budget| budget.limit(gpu.total_bytes));
            budget = Budget::of_bytes(limits[0].min(limits[1]).min(gpu.total_bytes) / sharers);
            why += &format!("; {sharers} ranks share the card, and split its memory");
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let device = match opened {
            Some(device) => device,
            None => Device::cpu(Some(options.threads.unwrap_or((cores / sharers).max(1))))?,
        };
        if !matches!(options.device, DeviceChoice::Open(_)) {
            device.set_budget(budget)?;
        }
        Ok(Self { device, budget, sharers, why })
    }
}
