//! Loads the driver, and asks it about its GPUs.

use std::ffi::CStr;
use std::sync::OnceLock;

use axeb_core::{Error, NoGpu, NoGpuReason as Reason, Result};
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute as Attribute, CUresult};
use rayon::prelude::*;

use super::context::Cuda;
use super::status::{describe, output};
use crate::driver::{Driver, Fault, Status};
use crate::{Devices, GpuInfo, GpuStatus, Version};

/// The first with every call that is made here.
const OLDEST_DRIVER: Version = Version(12, 0);
/// What the PTX targets.
const OLDEST_CAPABILITY: Version = Version(7, 5);
const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// The outcome of starting the driver, which stands for the life of the process.
struct Start {
    version: Option<Version>,
    count: Result<usize>,
}

fn start() -> &'static Start {
    static START: OnceLock<Start> = OnceLock::new();
    START.get_or_init(|| match driver_version() {
        Ok(version) => Start { version: Some(version), count: initialize(version) },
        Err(why) => Start { version: None, count: Err(why.into()) },
    })
}

/// Whether the NVIDIA driver is installed. It does not start CUDA.
pub fn has_driver() -> bool {
    driver_version().is_ok()
}

fn driver_version() -> std::result::Result<Version, NoGpu> {
    let mut version = 0;
    // SAFETY: the library and the symbol are known to be there before they are used.
    let status = unsafe {
        if !sys::is_culib_present() {
            return Err(Reason::NoDriver.because("the NVIDIA driver is not installed"));
        }
        if sys::culib().get::<unsafe extern "C" fn()>(&b"cuDriverGetVersion"[..]).is_err() {
            return Err(Reason::BrokenDriver.because("the libcuda that was found is no driver"));
        }
        sys::cuDriverGetVersion(&raw mut version)
    };
    match status {
        CUresult::CUDA_SUCCESS => {
            Ok(Version(version as usize / 1000, version as usize % 1000 / 10))
        }
        status => Err(why_not_started(status)),
    }
}

fn initialize(version: Version) -> Result<usize> {
    if version < OLDEST_DRIVER {
        let why = format!("the NVIDIA driver is for CUDA {version}, and {OLDEST_DRIVER} is needed");
        return Err(Reason::OldDriver.because(why).into());
    }
    let mut count = 0;
    // SAFETY: the driver is loaded, and there is a place for the result.
    let status = unsafe {
        match sys::cuInit(0) {
            CUresult::CUDA_SUCCESS => sys::cuDeviceGetCount(&raw mut count),
            status => status,
        }
    };
    match (status, count) {
        (CUresult::CUDA_SUCCESS, 1..) => Ok(count as usize),
        (CUresult::CUDA_SUCCESS, _) => Err(why_not_started(CUresult::CUDA_ERROR_NO_DEVICE).into()),
        _ => Err(why_not_started(status).into()),
    }
}

fn why_not_started(status: CUresult) -> NoGpu {
    match status {
        CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE => {
            Reason::NoDevice.because(format!("the NVIDIA driver sees no GPU{}", with_selection()))
        }
        CUresult::CUDA_ERROR_STUB_LIBRARY => Reason::NoDriver.because(
            "the libcuda that was found is the toolkit's stub: take its folder off the library path",
        ),
        _ => Reason::BrokenDriver
            .because(format!("the NVIDIA driver does not start: {}", describe(status))),
    }
}

fn selection() -> Option<String> {
    std::env::var_os(VISIBLE_DEVICES).map(|value| value.to_string_lossy().into_owned())
}

fn with_selection() -> String {
    selection().map(|value| format!(" with {VISIBLE_DEVICES}={value:?}")).unwrap_or_default()
}

/// The number of GPUs that can be seen, which is not 0. This starts the driver, but no context.
pub fn gpu_count() -> Result<usize> {
    start().count.clone()
}

pub(super) fn find(index: usize) -> Result<CUdevice> {
    let count = gpu_count()?;
    if index >= count {
        let seen = format!("{count} can be seen{}, counted from 0", with_selection());
        return Err(Reason::NoDevice.because(format!("there is no gpu:{index}; {seen}")).into());
    }
    // SAFETY: the driver has started.
    unsafe { output(|device| sys::cuDeviceGet(device, index as i32)) }
        .map_err(|fault| unavailable(index, "finding it", fault))
}

/// The error for a GPU that could not be opened.
pub(super) fn unavailable(index: usize, operation: &str, fault: Fault) -> Error {
    match fault.during(operation) {
        loss @ Error::DeviceLost { .. } => loss,
        error => {
            Reason::Unavailable.because(format!("gpu:{index} is not available: {error}")).into()
        }
    }
}

fn attribute(device: CUdevice, attribute: Attribute) -> Status<usize> {
    // SAFETY: a valid device.
    let value = unsafe { output(|value| sys::cuDeviceGetAttribute(value, attribute, device))? };
    Ok(value as usize)
}

pub(super) fn properties(index: usize) -> Result<GpuInfo> {
    read_properties(index, find(index)?)
        .map_err(|fault| unavailable(index, "asking for its properties", fault))
}

fn read_properties(index: usize, device: CUdevice) -> Status<GpuInfo> {
    let attribute = |which| attribute(device, which);
    // SAFETY: a valid device, and the last byte of the name stays 0.
    let (name, uuid, total_bytes) = unsafe {
        (
            output(|name: *mut [u8; 256]| sys::cuDeviceGetName(name.cast(), 255, device))?,
            output(|uuid| sys::cuDeviceGetUuid_v2(uuid, device))?,
            output(|bytes| sys::cuDeviceTotalMem_v2(bytes, device))?,
        )
    };
    Ok(GpuInfo {
        index,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        uuid: spell_uuid(bytemuck::cast(uuid.bytes)),
        capability: Version(
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        resident_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_shared_bytes: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?,
        single_to_double: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
        )?,
        memory_pools: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
        total_bytes,
    })
}

fn spell_uuid(bytes: [u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(bytes));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
    format!("GPU-{}", groups.join("-"))
}

pub(super) fn check_suitable(GpuInfo { index, name, capability, .. }: &GpuInfo) -> Result<()> {
    if *capability >= OLDEST_CAPABILITY {
        return Ok(());
    }
    let has = format!("gpu:{index} ({name}) has compute capability {capability}");
    Err(Reason::Unsuitable.because(format!("{has}, and {OLDEST_CAPABILITY} is needed")).into())
}

/// Describes every GPU that can be seen, or says why there is none.
///
/// To learn a GPU's free memory, and whether it takes work, this has a context there for a moment.
/// That takes a few tenths of a second.
pub fn devices() -> Devices {
    let (count, trouble) = (gpu_count().unwrap_or(0), gpu_count().err().map(as_reason));
    let gpus: Vec<GpuStatus> = (0..count).into_par_iter().map(status).collect();
    let first_obstacle = gpus.iter().map(|gpu| gpu.unusable.clone()).reduce(|a, b| b.and(a));
    Devices {
        driver: start().version,
        visible_devices: selection(),
        count,
        unusable: trouble.or(first_obstacle.flatten()),
        gpus,
        peer_access: (0..count).map(|i| (0..count).map(|j| can_access(i, j)).collect()).collect(),
    }
}

fn as_reason(error: Error) -> NoGpu {
    match error {
        Error::NoGpu(why) => why,
        error => Reason::Unavailable.because(error.to_string()),
    }
}

fn status(index: usize) -> GpuStatus {
    let found = properties(index);
    let info = found.clone().unwrap_or(GpuInfo { index, ..GpuInfo::default() });
    let free = found
        .and_then(|info| check_suitable(&info).and_then(|()| Cuda::primary(info)))
        .and_then(|cuda| {
            cuda.free_bytes()
                .map_err(|fault| unavailable(info.index, "asking for its memory", fault))
        });
    let free_bytes = free.as_ref().ok().copied();
    let used_bytes = free_bytes.map(|free| info.total_bytes.saturating_sub(free));
    GpuStatus { info, free_bytes, used_bytes, unusable: free.err().map(as_reason) }
}

pub(super) fn can_access(index: usize, peer: usize) -> bool {
    let (Ok(device), Ok(other)) = (find(index), find(peer)) else { return false };
    // SAFETY: two valid devices.
    let ask = || unsafe { output(|answer| sys::cuDeviceCanAccessPeer(answer, device, other)) };
    index == peer || ask().is_ok_and(|answer| answer != 0)
}
