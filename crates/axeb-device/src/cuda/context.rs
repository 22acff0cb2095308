//! Finds a GPU, and shares its primary context with the rest of the process.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use axeb_core::{Error, Result};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::kernels::Kernels;
use super::{Handle, check, describe};
use crate::GpuInfo;

/// CUDA 11.4, the first with every call that is made here.
const OLDEST_DRIVER: i32 = 11040;
/// What the PTX targets.
const OLDEST_CAPABILITY: (usize, usize) = (7, 5);

/// A GPU's primary context. Starting one is slow, so it is kept until the process ends.
pub(super) struct Context {
    handle: Handle<sys::CUcontext>,
    pub info: GpuInfo,
    pub kernels: Kernels,
}

impl Context {
    pub fn get(index: usize) -> Result<&'static Self> {
        static STARTED: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
        let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(context) = started.iter().find(|context| context.info.index == index) {
            return Ok(context);
        }
        let context = Box::leak(Box::new(Self::start(index)?));
        started.push(context);
        Ok(context)
    }

    fn start(index: usize) -> Result<Self> {
        let device = find_device(index)?;
        let info = describe_device(index, device)?;
        let mut handle = null_mut();
        // SAFETY: a valid device and a place for the result.
        let status = unsafe { sys::cuDevicePrimaryCtxRetain(&raw mut handle, device) };
        check(status, "creating a context").map_err(|error| Error::NoGpu(error.to_string()))?;
        Ok(Self { handle: Handle(handle), info, kernels: Kernels::default() })
    }

    /// Makes driver calls in this context, and leaves the caller's own context as it was.
    pub fn enter<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        // SAFETY: the context is never released.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.handle.0) }, "entering the GPU's context")?;
        let result = calls();
        let mut popped = null_mut();
        // SAFETY: pops what was pushed above.
        unsafe { sys::cuCtxPopCurrent_v2(&raw mut popped) };
        result
    }

    /// [`Context::enter`] for a single call.
    pub fn call(&self, operation: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.enter(|| check(call(), operation))
    }
}

fn find_device(index: usize) -> Result<sys::CUdevice> {
    let unusable = |why: String| Err(Error::NoGpu(why));
    let (mut version, mut count, mut device) = (0, 0, 0);
    // SAFETY: the library is known to be there before it is called, with places for results.
    unsafe {
        if !sys::is_culib_present() {
            return unusable("the NVIDIA driver is not installed".to_owned());
        }
        let status = sys::cuInit(0);
        if status != CUresult::CUDA_SUCCESS {
            return unusable(describe(status));
        }
        check(sys::cuDriverGetVersion(&raw mut version), "asking for the driver's version")?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return unusable(format!("the driver is for CUDA {major}.{minor}, and 11.4 is needed"));
        }
        check(sys::cuDeviceGetCount(&raw mut count), "counting GPUs")?;
        if index >= count as usize {
            return unusable(format!(
                "there is no gpu:{index}; {count} can be seen, counted from 0"
            ));
        }
        check(sys::cuDeviceGet(&raw mut device, index as i32), "opening the GPU")?;
    }
    Ok(device)
}

fn describe_device(index: usize, device: sys::CUdevice) -> Result<GpuInfo> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: a valid device and a place for the result.
        let status = unsafe { sys::cuDeviceGetAttribute(&raw mut value, attribute, device) };
        check(status, "asking for the GPU's properties").map(|()| value as usize)
    };
    let mut name = [0u8; 256];
    // SAFETY: the last byte stays 0.
    check(
        unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device) },
        "naming the GPU",
    )?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();

    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    if (major, minor) < OLDEST_CAPABILITY {
        let why = format!("{name} has compute capability {major}.{minor}, and 7.5 is needed");
        return Err(Error::NoGpu(why));
    }
    Ok(GpuInfo {
        index,
        name,
        capability: (major, minor),
        multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        resident_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_shared_bytes: attribute(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?,
    })
}
