//! Preconditioners and Krylov methods, each written once for the CPU and the GPU.
//!
//! A [`System`] keeps a matrix and its preconditioner on a device, with the rows in the order of
//! the sweeps. [`Bicgstab`] solves with one. The only unsafe code is the launching of kernels on
//! buffers that these types own, in the modules that allow it by name.

#[allow(unsafe_code)]
mod bicgstab;
#[allow(unsafe_code)]
mod ilu0;
#[allow(unsafe_code)]
mod layout;
#[allow(unsafe_code)]
mod matrix;
mod outcome;
mod pipeline;
mod plan;
#[allow(unsafe_code)]
mod preconditioner;
#[allow(unsafe_code)]
mod system;
#[allow(unsafe_code)]
pub mod triangular;

pub use bicgstab::Bicgstab;
pub use outcome::{Outcome, Progress, Stop, Stopping};
pub use plan::Plan;
pub use preconditioner::PreconditionerKind;
pub use system::{System, Values};
