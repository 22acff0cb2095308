//! GPU kernels, and the scalar and small-block arithmetic that the CPU path calls too.
//!
//! This crate is compiled twice: for the host, and by `cargo xtask kernels` to the PTX in `ptx/`.
//! A kernel is a struct of arguments that implements [`Kernel`]; `declare!` gives it its GPU,
//! emulated and CPU entry points.
//!
//! # Safety
//!
//! Every `unsafe fn` here has one contract: each [`Ptr`] in reach points to memory of the executing
//! device, with the length and contents that its field's comment gives, and nothing else writes
//! to that memory meanwhile. Only the [`simt`] primitives add to it.

#![cfg_attr(target_arch = "nvptx64", no_std)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, asm_experimental_arch, core_intrinsics, stdarch_nvptx),
    allow(internal_features)
)]
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]
// Counted loops over register arrays are what both back ends unroll.
#![allow(clippy::needless_range_loop)]

pub mod amg;
pub mod block;
pub mod compensated;
pub mod compressed;
pub mod dense;
#[cfg(not(target_arch = "nvptx64"))]
pub mod entry;
mod fragment;
pub mod frontal;
pub mod full_blocks;
pub mod gather;
pub mod hermitian;
pub mod ilu;
mod kernel;
pub mod krylov;
pub mod pattern;
mod ptr;
pub mod scalar;
pub mod scaling;
pub mod scan;
pub mod simt;
pub mod sliced;
pub mod state;
mod sums;
pub mod surrogate;
pub mod survey;
pub mod triangular;
pub mod vector;
pub mod wavefront;

pub use kernel::{Call, Kernel};
pub use ptr::Ptr;
pub use scalar::{C32, C64, Scalar};
pub use sums::{REDUCTION_SHARED_BYTES, Sums, first_marked, mark};
