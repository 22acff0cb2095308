//! Status codes and messages, and the guard through which every call goes.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use axeb::{Cause, Error, ErrorKind};

/// How a call has ended.
pub type axeb_status = i32;
/// It succeeded. A solution has been checked against the true residual.
pub const AXEB_OK: axeb_status = 0;
/// No solution or figure was found that can be trusted. After a solve, x is the best found.
pub const AXEB_NOT_SOLVED: axeb_status = 1;
/// An argument, an option or a file is wrong.
pub const AXEB_BAD_INPUT: axeb_status = 2;
/// There is no usable GPU, or it failed.
pub const AXEB_DEVICE_ERROR: axeb_status = 3;
/// The host or the GPU has too little memory.
pub const AXEB_OUT_OF_MEMORY: axeb_status = 4;
/// The matrix is singular, or a part of it that had to be inverted.
pub const AXEB_SINGULAR: axeb_status = 5;
/// The matrix is not positive definite, where it must be.
pub const AXEB_NOT_POSITIVE_DEFINITE: axeb_status = 6;
/// A callback did not return 0.
pub const AXEB_CALLBACK_FAILED: axeb_status = 7;
/// axeb_solver_cancel was called.
pub const AXEB_CANCELLED: axeb_status = 8;
/// A fault in axeb. The handle should be destroyed.
pub const AXEB_INTERNAL_ERROR: axeb_status = 9;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub(crate) struct Failure(axeb_status, String);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn message(&self) -> &str {
        &self.1
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Singular => AXEB_SINGULAR,
            ErrorKind::NotPositiveDefinite => AXEB_NOT_POSITIVE_DEFINITE,
            ErrorKind::NotSolved => AXEB_NOT_SOLVED,
            ErrorKind::BadInput => AXEB_BAD_INPUT,
            ErrorKind::OutOfMemory => AXEB_OUT_OF_MEMORY,
            ErrorKind::Device => AXEB_DEVICE_ERROR,
            ErrorKind::Callback => AXEB_CALLBACK_FAILED,
            ErrorKind::Cancelled => AXEB_CANCELLED,
        };
        Self(status, error.to_string())
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Error::Failed(cause).into()
    }
}

impl From<axeb::io::Error> for Failure {
    fn from(error: axeb::io::Error) -> Self {
        Self(
            if error.is_out_of_memory() { AXEB_OUT_OF_MEMORY } else { AXEB_BAD_INPUT },
            error.to_string(),
        )
    }
}

pub(crate) fn bad_input(message: String) -> Failure {
    Failure(AXEB_BAD_INPUT, message)
}

/// An error that counts rows as the caller does.
pub(crate) fn counting_from(base: u32) -> impl Fn(Error) -> Failure {
    move |error| match error {
        Error::Failed(cause) => cause.counting_from(base as usize).into(),
        Error::NotSolved(unsolved) => Error::from(unsolved.counting_from(base as usize)).into(),
    }
}

/// Runs the body of a function, and lets no panic out.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> axeb_status {
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return AXEB_OK,
        Ok(Err(failure)) => failure,
        Err(panic) => {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Failure(AXEB_INTERNAL_ERROR, format!("a fault in axeb: {}", text.unwrap_or("unknown")))
        }
    };
    // While a thread ends, there is nowhere to keep it.
    let _ = MESSAGE.try_with(|kept| kept.replace(c_string(&message)));
    status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("the zeros were replaced")
}

fn null(name: &str) -> Failure {
    bad_input(format!("{name} is null"))
}

pub(crate) unsafe fn given<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    pointer.as_ref().ok_or_else(|| null(name))
}

pub(crate) unsafe fn given_mut<'a, T>(name: &str, pointer: *mut T) -> Result<&'a mut T> {
    pointer.as_mut().ok_or_else(|| null(name))
}

/// An error if the place for a result is null.
pub(crate) fn place<T>(name: &str, place: *mut T) -> Result<()> {
    if place.is_null() { Err(null(name)) } else { Ok(()) }
}

/// Stores a result in memory that need not hold anything yet. A null place is refused before the work.
pub(crate) unsafe fn store<T>(
    name: &str,
    place: *mut T,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    self::place(name, place)?;
    place.write(make()?);
    Ok(())
}

/// Stores a new handle, or null if that fails.
pub(crate) unsafe fn create<T>(
    place: *mut *mut T,
    make: impl FnOnce() -> Result<T>,
) -> axeb_status {
    guard(|| {
        store("the place for the handle", place, || Ok(std::ptr::null_mut()))?;
        place.write(Box::into_raw(Box::new(make()?)));
        Ok(())
    })
}

pub(crate) unsafe fn destroy<T>(handle: *mut T) {
    if !handle.is_null() {
        guard(|| {
            drop(Box::from_raw(handle));
            Ok(())
        });
    }
}

pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str> {
    let text = CStr::from_ptr(given(name, pointer).map(|_| pointer)?).to_str();
    text.map_err(|_| bad_input(format!("{name} is not UTF-8")))
}

/// The message of this thread's last call that failed. It lasts until the next one that fails.
#[unsafe(no_mangle)]
pub extern "C" fn axeb_last_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The version of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn axeb_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Counts the NVIDIA GPUs. Where none can be used, it fails with the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gpu_count(count: *mut i32) -> axeb_status {
    guard(|| {
        store("count", count, || Ok(0))?;
        store("count", count, || Ok(axeb::gpu_count()? as i32))
    })
}
