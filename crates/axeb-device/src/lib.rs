//! Where work runs: the CPU, a GPU, or in tests an emulated GPU.
//!
//! A [`Device`] owns [`Buffer`]s and runs the kernels of `axeb-kernels` on them, in the order in
//! which they are submitted. Algorithms are written once, against this one type.

#![allow(unsafe_code)]

mod backend;
mod buffer;
mod cpu;
mod cuda;
mod device;
#[cfg(feature = "emulator")]
mod emulator;
mod host;
mod launch;

pub use backend::{GpuInfo, Grid};
pub use buffer::Buffer;
pub use device::Device;
#[cfg(feature = "emulator")]
pub use emulator::Emulator;
pub use launch::{Halt, Launch, Replay};
