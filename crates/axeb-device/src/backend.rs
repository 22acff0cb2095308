//! What each kind of device implements.

use std::sync::Arc;

use axeb_core::Result;
use axeb_kernels::entry::Entry;

/// The memory of a device. Operations take effect in the order in which they are called.
///
/// Callers pass ranges that lie within this device's allocations.
pub(crate) trait Memory: Send + Sync {
    /// `bytes` zeros, aligned for any scalar. `bytes` is not 0.
    fn allocate(&self, bytes: usize) -> Result<*mut u8>;
    unsafe fn free(&self, address: *mut u8, bytes: usize);
    /// `from` may be reused as soon as this returns.
    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()>;
    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()>;
    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()>;
    unsafe fn fill(&self, to: *mut u8, byte: u8, bytes: usize) -> Result<()>;

    /// Waits for all work so far.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

/// A real or an emulated GPU.
pub(crate) trait Gpu: Memory {
    fn info(&self) -> &GpuInfo;

    /// `call` points to the entry's `Call`, and may be reused as soon as this returns.
    unsafe fn launch(&self, entry: &'static Entry, grid: Grid, call: *const ()) -> Result<()>;

    /// Records what `work` submits without running it. `None` if this GPU cannot.
    fn record(
        self: Arc<Self>,
        _work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }
}

/// Recorded launches.
pub(crate) trait Recording: Send + Sync {
    fn replay(&self) -> Result<()>;
}

/// What kernels need to know of a GPU.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// Its number among the visible GPUs.
    pub index: usize,
    /// The product name.
    pub name: String,
    /// The compute capability: major and minor.
    pub capability: (usize, usize),
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The most threads on a multiprocessor.
    pub resident_threads: usize,
    /// The most threads in a block.
    pub max_threads: usize,
    /// The most shared memory that a block can have.
    pub max_shared_bytes: usize,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of thread blocks.
    pub blocks: usize,
    /// Threads in a block: a whole number of warps.
    pub threads: usize,
    /// Shared memory for each block.
    pub shared_bytes: usize,
    /// How many blocks must fit on a multiprocessor, which bounds the registers of a thread.
    pub resident: usize,
}
