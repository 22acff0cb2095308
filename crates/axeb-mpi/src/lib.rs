//! Ranks over MPI.
//!
//! axeb works on a duplicate of the caller's communicator, and calls MPI only from the thread that called
//! it. So `MPI_THREAD_FUNNELED` is enough.

#![cfg(feature = "mpi")]
#![allow(unsafe_code)]

mod messages;
mod window;

use std::ffi::c_int;
use std::mem::MaybeUninit;

use axeb_comm::Communicator;
use axeb_core::{Error, Result, require};
pub use mpi;
use mpi::ffi;
use mpi::raw::AsRaw;

use messages::Messages;

/// The ranks of one of the `mpi` crate's communicators. All of them call it.
pub fn communicator(given: &impl AsRaw<Raw = ffi::MPI_Comm>) -> Result<Communicator> {
    check_running()?;
    // SAFETY: the handle is that of a live communicator.
    unsafe { Messages::new(given.as_raw()) }.map(Communicator::new)
}

/// The same from a Fortran handle, as `MPI_Comm_c2f` and mpi4py's `py2f` give it.
///
/// # Safety
///
/// The handle is that of a live communicator.
pub unsafe fn communicator_of_handle(handle: i32) -> Result<Communicator> {
    check_running()?;
    // SAFETY: the caller's contract.
    unsafe { Messages::new(ffi::RSMPI_Comm_f2c(handle)) }.map(Communicator::new)
}

fn check_running() -> Result<()> {
    require!(
        mpi::environment::is_initialized() && !mpi::environment::is_finalized(),
        "the MPI library that axeb was built with is not initialised, or has been finalised"
    );
    Ok(())
}

/// Turns what an MPI function has returned into an error that names it.
fn check(operation: &str, code: c_int) -> Result<()> {
    if code == ffi::MPI_SUCCESS as c_int {
        return Ok(());
    }
    let (mut text, mut len) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
    // SAFETY: the text has the length that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut len) };
    let cause = String::from_utf8_lossy(&text[..len as usize]).into_owned();
    Err(Error::Device { operation: operation.to_owned(), cause })
}

/// Calls an MPI function whose last argument is its result.
///
/// # Safety
///
/// On success, `call` has written the result.
unsafe fn output<R>(operation: &str, call: impl FnOnce(*mut R) -> c_int) -> Result<R> {
    let mut result = MaybeUninit::uninit();
    check(operation, call(result.as_mut_ptr()))?;
    // SAFETY: the caller's contract.
    Ok(unsafe { result.assume_init() })
}

fn count(len: usize) -> Result<c_int> {
    require!(
        len <= c_int::MAX as usize,
        "a message of {len} items is past MPI's limit of 2^31 - 1"
    );
    Ok(len as c_int)
}
