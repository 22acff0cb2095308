//! A GPU emulated on the host: the same kernel source and host code, with no driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use axeb_core::{Error, Result};
use axeb_kernels::entry::Entry;
use axeb_kernels::simt::{SIGNALS_CAPABILITY, scheduler};

use crate::Device;
use crate::backend::{Gpu, GpuInfo, Grid, Memory};
use crate::host::HostMemory;

/// An emulated GPU, and a test's view of it.
pub struct Emulator {
    info: GpuInfo,
    seed: AtomicU64,
    allocations: AtomicUsize,
    failing_allocation: AtomicUsize,
}

impl Emulator {
    /// A GPU that holds one block on each multiprocessor. `seed` decides the schedules.
    pub fn new(multiprocessors: usize, seed: u64) -> Arc<Self> {
        Self::of_capability((8, 0), multiprocessors, seed)
    }

    /// [`Emulator::new`] for a GPU of another generation.
    pub fn of_capability(
        capability: (usize, usize),
        multiprocessors: usize,
        seed: u64,
    ) -> Arc<Self> {
        let info = GpuInfo {
            index: 0,
            name: "emulated".to_owned(),
            capability,
            multiprocessors,
            resident_threads: 512,
            max_threads: 384,
            max_shared_bytes: 64 << 10,
        };
        Arc::new(Self {
            info,
            seed: AtomicU64::new(seed << 32),
            allocations: AtomicUsize::new(0),
            failing_allocation: AtomicUsize::new(usize::MAX),
        })
    }

    /// A device on this GPU.
    pub fn device(self: &Arc<Self>) -> Result<Device> {
        Device::on_gpu(Arc::<Self>::clone(self))
    }

    /// How many allocations have been asked for.
    pub fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }

    /// Lets `successes` more allocations succeed, and refuses the one after.
    pub fn fail_allocation_after(&self, successes: usize) {
        self.failing_allocation.store(self.allocations() + successes, Relaxed);
    }
}

// SAFETY, throughout: the contract of `Memory` is passed on unchanged.
impl Memory for Emulator {
    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        if self.allocations.fetch_add(1, Relaxed) == self.failing_allocation.load(Relaxed) {
            return Err(Error::OutOfMemory { place: "GPU", bytes });
        }
        HostMemory.allocate(bytes)
    }

    unsafe fn free(&self, address: *mut u8, bytes: usize) {
        unsafe { HostMemory.free(address, bytes) }
    }

    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()> {
        unsafe { HostMemory.write(to, from) }
    }

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        unsafe { HostMemory.read(from, to) }
    }

    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        unsafe { HostMemory.copy(to, from, bytes) }
    }

    unsafe fn fill(&self, to: *mut u8, byte: u8, bytes: usize) -> Result<()> {
        unsafe { HostMemory.fill(to, byte, bytes) }
    }
}

impl Gpu for Emulator {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    unsafe fn launch(&self, entry: &'static Entry, grid: Grid, call: *const ()) -> Result<()> {
        let failure = |cause: &str| Error::Device {
            operation: format!("running {}", entry.symbol),
            cause: cause.to_owned(),
        };
        let Grid { blocks, threads, shared_bytes, .. } = grid;
        if blocks == 0
            || threads > self.info.max_threads
            || shared_bytes > self.info.max_shared_bytes
        {
            return Err(failure("the grid does not fit the GPU"));
        }
        if self.info.capability < SIGNALS_CAPABILITY && entry.symbol.contains("_relay__") {
            return Err(failure("this GPU has no signals"));
        }
        let (resident_blocks, seed) = (self.info.multiprocessors, self.seed.fetch_add(1, Relaxed));
        let grid = scheduler::Grid { blocks, threads, shared_bytes, resident_blocks, seed };
        // SAFETY: `call` is the entry's argument, and this GPU's memory is the host's.
        unsafe { scheduler::run(grid, entry.gpu_thread, call) }.map_err(|_| failure("deadlock"))
    }
}
