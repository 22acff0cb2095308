//! Typed kernel launches, and their replay.

use std::ops::Range;
use std::sync::Arc;

use axeb_core::Result;
use axeb_kernels::entry::Declared;
use axeb_kernels::{Call, Ptr, REDUCTION_SHARED_BYTES, Sums};

use crate::backend::{GpuInfo, Grid, Recording};
use crate::device::{Backend, Device, GpuQueue, MAX_REDUCING_BLOCKS};

/// Kernels of independent items loop over them with one wave of blocks of this size.
const THREADS: usize = 256;
/// What every supported GPU holds on a multiprocessor. It leaves each thread 64 registers.
const RESIDENT_THREADS: usize = 1024;

/// A word on the device that turns launches into nothing unless it is 0, or [`Ptr::NULL`].
pub type Halt = Ptr<u32>;

/// A kernel and the extent of its work.
#[derive(Clone, Copy)]
#[must_use]
pub struct Launch<K> {
    call: Call<K>,
    threads_per_item: usize,
    resident_threads: usize,
}

impl<K: Declared> Launch<K> {
    /// `kernel` on the items `0..items`.
    pub fn new(kernel: K, items: usize) -> Self {
        let (halt, partials, arrivals) = (Ptr::NULL, Ptr::NULL, Ptr::NULL);
        let call = Call { kernel, items, block_size: 1, halt, partials, arrivals };
        Self { call, threads_per_item: 1, resident_threads: RESIDENT_THREADS }
    }

    /// For a matrix with blocks of this size.
    pub fn block_size(mut self, block_size: usize) -> Self {
        self.call.block_size = block_size;
        self
    }

    /// Skipped, when its turn comes, if `halt` is set.
    pub fn unless(mut self, halt: Halt) -> Self {
        self.call.halt = halt;
        self
    }

    /// For a kernel that puts several GPU threads on each item.
    pub fn threads_per_item(mut self, threads: usize) -> Self {
        self.threads_per_item = threads;
        self
    }

    /// With this many threads on each multiprocessor, if the GPU holds them: more for a kernel that
    /// needs few registers, fewer for one that needs the L1 cache.
    pub fn resident_threads(mut self, threads: usize) -> Self {
        self.resident_threads = threads;
        self
    }

    /// Runs a kernel whose items are independent.
    ///
    /// # Safety
    ///
    /// The kernel's pointers meet the contract of `axeb-kernels` on `device`. Its buffers may be
    /// dropped at once.
    pub unsafe fn run(mut self, device: &Device) -> Result<()> {
        // SAFETY, throughout: the caller's contract.
        match &device.0.backend {
            Backend::Cpu(cpu) => unsafe {
                if self.call.begin() {
                    self.call.kernel.finish(cpu.run(&self.call));
                }
                Ok(())
            },
            Backend::Gpu(queue) => {
                let resident =
                    self.resident_threads.min(queue.gpu.info().resident_threads).div_ceil(THREADS);
                let wanted = (self.call.items * self.threads_per_item).div_ceil(THREADS);
                let blocks = wanted.clamp(1, resident * queue.gpu.info().multiprocessors);
                unsafe {
                    self.submit(queue, Grid { blocks, threads: THREADS, shared_bytes: 0, resident })
                }
            }
        }
    }

    /// Runs a kernel that orders its own items: on a GPU as `grid`, and on the CPU through
    /// `schedule`, which is given the means to run a range of items and returns their merged sums.
    ///
    /// # Safety
    ///
    /// As for [`Launch::run`], and the grid or the schedule is one that the kernel allows.
    pub unsafe fn run_ordered(
        mut self,
        device: &Device,
        grid: impl FnOnce(&GpuInfo) -> Grid,
        schedule: impl FnOnce(&(dyn Fn(Range<usize>) -> Sums + Sync)) -> Sums,
    ) -> Result<()> {
        // SAFETY, throughout: the caller's contract.
        match &device.0.backend {
            Backend::Cpu(_) => unsafe {
                if self.call.begin() {
                    let (call, entry) = (&self.call, K::entry(self.call.block_size));
                    let run = |items| (entry.cpu_range)((&raw const *call).cast(), items);
                    call.kernel.finish(schedule(&run));
                }
                Ok(())
            },
            Backend::Gpu(queue) => unsafe { self.submit(queue, grid(queue.gpu.info())) },
        }
    }

    unsafe fn submit(mut self, queue: &GpuQueue, mut grid: Grid) -> Result<()> {
        assert!(K::SUMS == 0 || grid.blocks <= MAX_REDUCING_BLOCKS, "too many blocks to reduce");
        grid.shared_bytes = grid.shared_bytes.max(REDUCTION_SHARED_BYTES);
        self.call.arrivals = Ptr(queue.reduction_space.0.cast());
        self.call.partials = queue.reduction_space.at(1);
        let entry = K::entry(self.call.block_size);
        // SAFETY: the call is this entry's argument, and the caller vouches for the rest.
        unsafe { queue.gpu.launch(entry, grid, (&raw const self.call).cast()) }
    }
}

/// A sequence of launches that is submitted again and again: on a GPU, as one graph.
#[derive(Default)]
pub struct Replay(Option<Box<dyn Recording>>);

impl Replay {
    /// Submits what `launches` submits, without calling it if it has been recorded.
    ///
    /// # Safety
    ///
    /// `launches` does nothing but launch kernels on `device`, with the same arguments as on every
    /// earlier call.
    pub unsafe fn run(
        &mut self,
        device: &Device,
        launches: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        if let (None, Backend::Gpu(queue)) = (&self.0, &device.0.backend) {
            self.0 = Arc::clone(&queue.gpu).record(launches)?;
        }
        self.0.as_ref().map_or_else(launches, |recording| recording.replay())
    }
}
