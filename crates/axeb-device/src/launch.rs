//! Typed kernel launches, and their replay.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;

use axeb_core::{Error, Result};
use axeb_kernels::entry::Declared;
use axeb_kernels::{Call, Ptr, REDUCTION_SHARED_BYTES, Sums};

use crate::GpuInfo;
use crate::device::{Backend, Device};
use crate::driver::{Command, KernelCall, Request};
use crate::gpu::{MAX_REDUCING_BLOCKS, Owned};

/// Kernels of independent items loop over them with one wave of blocks of this size.
const THREADS: usize = 256;
/// What every supported GPU holds on a multiprocessor. It leaves each thread 64 registers.
const RESIDENT_THREADS: usize = 1024;

/// A word on the device that turns launches into nothing unless it is 0, or [`Ptr::NULL`].
pub type Halt = Ptr<u32>;

thread_local! {
    /// While this thread records a [`Replay`], its launches go here.
    static RECORDING: RefCell<Option<Vec<KernelCall>>> = const { RefCell::new(None) };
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

/// A kernel and the extent of its work.
#[derive(Clone, Copy)]
#[must_use]
pub struct Launch<K> {
    call: Call<K>,
    threads_per_item: usize,
    resident_threads: usize,
    is_all_at_once: bool,
}

impl<K: Declared> Launch<K> {
    /// `kernel` on the items `0..items`.
    pub fn new(kernel: K, items: usize) -> Self {
        let (halt, partials, arrivals) = (Ptr::NULL, Ptr::NULL, Ptr::NULL);
        let call = Call { kernel, items, block_size: 1, halt, partials, arrivals };
        Self {
            call,
            threads_per_item: 1,
            resident_threads: RESIDENT_THREADS,
            is_all_at_once: false,
        }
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

    /// If so, the blocks are all resident together, and may wait for each other in any order. It is not
    /// for a [`Replay`].
    pub fn all_at_once(mut self, is_needed: bool) -> Self {
        self.is_all_at_once = is_needed;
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
            _ => unsafe { self.run_grid(device, |gpu| self.one_wave(gpu)) },
        }
    }

    fn one_wave(&self, gpu: &GpuInfo) -> Grid {
        let resident = self.resident_threads.min(gpu.resident_threads).div_ceil(THREADS);
        let wanted = (self.call.items * self.threads_per_item).div_ceil(THREADS);
        let blocks = wanted.clamp(1, resident * gpu.multiprocessors);
        Grid { blocks, threads: THREADS, shared_bytes: 0, resident }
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
            _ => unsafe { self.run_grid(device, grid) },
        }
    }

    /// Runs a kernel that is for GPUs alone.
    ///
    /// # Safety
    ///
    /// As for [`Launch::run_ordered`].
    pub unsafe fn run_grid(
        mut self,
        device: &Device,
        grid: impl FnOnce(&GpuInfo) -> Grid,
    ) -> Result<()> {
        let mut grid = grid(device.gpu_info().expect("the CPU has no grids"));
        assert!(K::SUMS == 0 || grid.blocks <= MAX_REDUCING_BLOCKS, "too many blocks to reduce");
        grid.shared_bytes = grid.shared_bytes.max(REDUCTION_SHARED_BYTES);
        let entry = K::entry(self.call.block_size);
        let Some(queue) = device.queue() else {
            return device
                .rehearsal()
                .map_or(Ok(()), |rehearsal| rehearsal.pretend(Some((entry, grid))));
        };

        self.call.arrivals = queue.reduction_space().cast();
        self.call.partials = queue.reduction_space().at(1);
        let card = &queue.card;
        let function = card.pool.with_spare_memory(|| card.kernels.function(entry, grid))?;
        let call = KernelCall {
            function,
            grid,
            is_all_at_once: self.is_all_at_once,
            parameter: parameter(self.call),
        };
        RECORDING.with_borrow_mut(|recording| match recording {
            Some(calls) => {
                calls.push(call);
                Ok(())
            }
            // SAFETY: the call is this entry's argument, and the caller vouches for the rest.
            None => card.pool.with_spare_memory(|| unsafe {
                queue
                    .stream
                    .submit(format_args!("launching {}", entry.symbol), Command::Launch(&call))
            }),
        })
    }
}

fn parameter<K: Declared>(call: Call<K>) -> Box<[MaybeUninit<u128>]> {
    const { assert!(align_of::<Call<K>>() <= align_of::<u128>()) };
    let mut words = Box::new_uninit_slice(size_of::<Call<K>>().div_ceil(size_of::<u128>()));
    // SAFETY: the words have the size and the alignment.
    unsafe { words.as_mut_ptr().cast::<Call<K>>().write(call) };
    words
}

/// A sequence of launches that is submitted again and again: on a GPU, as one graph.
#[derive(Default)]
pub struct Replay(Option<Owned>);

impl Replay {
    /// Submits what `launches` submits, without calling it if it has been recorded.
    ///
    /// # Safety
    ///
    /// `launches` does nothing but launch kernels on `device`. The device and the arguments are
    /// the same as on every earlier call.
    pub unsafe fn run(
        &mut self,
        device: &Device,
        launches: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let Some(queue) = device.queue() else { return launches() };
        let graph = match &mut self.0 {
            Some(graph) => graph,
            unrecorded => {
                let calls = record(launches)?;
                match queue.card.context.create("building a graph", Request::Graph(&calls)) {
                    // A graph only saves time.
                    Err(Error::OutOfGpuMemory { .. }) => return launches(),
                    graph => unrecorded.insert(graph?),
                }
            }
        };
        // SAFETY: the caller's contract.
        unsafe { queue.stream.submit("launching a graph", Command::Replay(graph.handle())) }
    }
}

/// Collects launches on the host. Capturing a stream instead would fail whenever another thread
/// of the program synchronised the context.
fn record(launches: &mut dyn FnMut() -> Result<()>) -> Result<Vec<KernelCall>> {
    struct Recorder;
    impl Drop for Recorder {
        fn drop(&mut self) {
            RECORDING.set(None);
        }
    }
    RECORDING.set(Some(Vec::new()));
    let _ends_even_on_panic = Recorder;
    launches().map(|()| RECORDING.take().unwrap_or_default())
}
