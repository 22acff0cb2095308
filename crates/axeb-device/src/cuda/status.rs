//! The driver's status codes.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use cudarc::driver::sys::{self, CUresult};

use crate::driver::{Fault, Status};

/// After these, `cuda.h` says that the context or the process is beyond use.
const STICKY: [CUresult; 17] = [
    CUresult::CUDA_ERROR_DEINITIALIZED,
    CUresult::CUDA_ERROR_ECC_UNCORRECTABLE,
    CUresult::CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUresult::CUDA_ERROR_CONTAINED,
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_LAUNCH_TIMEOUT,
    CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUresult::CUDA_ERROR_INVALID_PC,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
    CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUresult::CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUresult::CUDA_ERROR_EXTERNAL_DEVICE,
];

pub(super) fn check(status: CUresult) -> Status<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Fault::OutOfMemory),
        _ if STICKY.contains(&status) => Err(Fault::Sticky(describe(status))),
        _ => Err(Fault::Other(describe(status))),
    }
}

/// For a question that the driver denies with one of the statuses `no`.
pub(super) fn yes_unless(no: &[CUresult], status: CUresult) -> Status<bool> {
    if no.contains(&status) { Ok(false) } else { check(status).map(|()| true) }
}

/// What a call leaves in its output parameter.
///
/// # Safety
///
/// If `call` succeeds, it has written a `T`.
pub(super) unsafe fn output<T>(call: impl FnOnce(*mut T) -> CUresult) -> Status<T> {
    let mut place = MaybeUninit::zeroed();
    check(call(place.as_mut_ptr()))?;
    // SAFETY: the caller's contract.
    Ok(unsafe { place.assume_init() })
}

pub(super) fn describe(status: CUresult) -> String {
    let mut text: *const c_char = std::ptr::null();
    // SAFETY: the driver sets `text` to a static string, or to null.
    unsafe {
        sys::cuGetErrorString(status, &raw mut text);
        if text.is_null() {
            return format!("CUDA error {}", status as u32);
        }
        format!("{} (CUDA error {})", CStr::from_ptr(text).to_string_lossy(), status as u32)
    }
}
