//! Where work runs: the CPU, a GPU, or in tests an emulated GPU.
//!
//! A [`Device`] owns [`Buffer`]s and runs the kernels of `axeb-kernels` on them, in the order in
//! which they are submitted. Algorithms are written once, against this one type.

#![allow(unsafe_code)]

mod budget;
mod buffer;
mod copy;
mod cpu;
mod cuda;
mod device;
mod discovery;
mod driver;
#[cfg(feature = "emulator")]
mod emulator;
mod event;
mod gpu;
mod host;
mod launch;
mod matrix;
mod memory;
mod mirror;
mod pattern;
mod pinned;
mod rehearsal;
mod scan;
mod storage;
mod survey;
mod transfer;

use axeb_core::lock;

pub use budget::Budget;
pub use buffer::Buffer;
pub use cuda::{devices, gpu_count, has_driver, release_gpu, started_gpus};
pub use device::Device;
pub use discovery::{Devices, GpuInfo, GpuStatus, Version};
#[cfg(feature = "emulator")]
pub use emulator::{Emulator, Live, Specification};
pub use event::Event;
pub use gpu::footprint;
pub use launch::{Grid, Halt, Launch, Replay};
pub use matrix::DeviceMatrix;
pub use memory::MemoryUse;
pub use mirror::Mirror;
pub use pattern::DevicePattern;
pub use pinned::Pinned;
pub use storage::Storage;
