//! Preconditioners and Krylov methods, each written once for the CPU and the GPU.
//!
//! A [`Recipe`] says what to build, and its [`Structure`] is the host's work on the pattern. A
//! [`System`] keeps a matrix and its preconditioner on a device, with the rows in the order of the
//! sweeps. [`Krylov`] solves with one. The only unsafe code is the launching of kernels on buffers
//! that these types own, in the modules that allow it by name.

#[allow(unsafe_code)]
mod basis;
#[allow(unsafe_code)]
mod border;
#[allow(unsafe_code)]
mod cpr;
#[allow(unsafe_code)]
mod delegate;
#[allow(unsafe_code)]
mod depths;
#[allow(unsafe_code)]
mod ic0;
#[allow(unsafe_code)]
mod ilu0;
#[allow(unsafe_code)]
mod jacobi;
#[allow(unsafe_code)]
mod krylov;
#[allow(unsafe_code)]
mod layout;
#[allow(unsafe_code)]
mod matrix;
#[allow(unsafe_code)]
mod multigrid;
#[allow(unsafe_code)]
mod nullspace;
#[allow(unsafe_code)]
mod operator;
mod outcome;
mod pipeline;
mod plan;
#[allow(unsafe_code)]
mod preconditioner;
mod recipe;
mod sharing;
mod structure;
#[allow(unsafe_code)]
mod surrogate;
#[allow(unsafe_code)]
mod system;
#[allow(unsafe_code)]
pub mod triangular;

pub use axeb_amg::Outline;
pub use delegate::Delegate;
pub use krylov::{Detour, Krylov, KrylovMethod, Observer, Start};
pub use nullspace::Nullspace;
pub use operator::{Operator, OperatorResult};
pub use outcome::{HistoryEntry, Outcome, Progress, Stop, Stopping};
pub use plan::Plan;
pub use recipe::{Incomplete, Multigrid, PreconditionerKind, Pressure, Recipe, RowOrder, Variant};
pub use sharing::Sharing;
pub use structure::{Structure, SystemPlan};
pub use system::{Coarsening, System, Values};
