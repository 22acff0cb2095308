//! A real GPU, through the CUDA driver API. The driver is loaded at run time.

mod context;
mod kernels;
mod stream;

use std::ffi::{CStr, c_char};

use axeb_core::{Error, Result};
use cudarc::driver::sys::{self, CUresult};

pub(crate) use stream::Cuda;

/// Turns a driver status into an error that names the operation.
fn check(status: CUresult, operation: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    Err(Error::Device { operation: operation.to_owned(), cause: describe(status) })
}

fn describe(status: CUresult) -> String {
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

/// A driver object. The driver API is thread-safe.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: see above.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: see above.
unsafe impl<T> Sync for Handle<T> {}
