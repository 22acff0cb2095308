//! The handle through which all work is done.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axeb_core::Result;
use axeb_kernels::{Ptr, Sums};
use bytemuck::Pod;

use crate::Buffer;
use crate::backend::{Gpu, GpuInfo, Memory};
use crate::cpu::Cpu;
use crate::cuda::Cuda;
use crate::host::HostMemory;

/// The most thread blocks in a launch that reduces.
pub(crate) const MAX_REDUCING_BLOCKS: usize = 4096;

/// A processor with its memory, and one queue of work. Clones are the same queue.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub backend: Backend,
    bytes_in_use: AtomicUsize,
    peak_bytes: AtomicUsize,
}

pub(crate) enum Backend {
    Cpu(Cpu),
    Gpu(GpuQueue),
}

pub(crate) struct GpuQueue {
    pub gpu: Arc<dyn Gpu>,
    /// A counter, padded to the size of a [`Sums`], then one for each block.
    pub reduction_space: Ptr<Sums>,
}

const REDUCTION_BYTES: usize = (1 + MAX_REDUCING_BLOCKS) * size_of::<Sums>();

impl Drop for GpuQueue {
    fn drop(&mut self) {
        // SAFETY: allocated in `on_gpu`, with this size.
        unsafe { self.gpu.free(self.reduction_space.0.cast(), REDUCTION_BYTES) }
    }
}

impl Device {
    /// The CPU, with this many threads of its own, or else with rayon's current pool.
    pub fn cpu(threads: Option<usize>) -> Result<Self> {
        Ok(Self::new(Backend::Cpu(Cpu::new(threads)?)))
    }

    /// A new stream on a GPU. The error says why there is none to use.
    pub fn gpu(index: usize) -> Result<Self> {
        Self::on_gpu(Arc::new(Cuda::open(index)?))
    }

    pub(crate) fn on_gpu(gpu: Arc<dyn Gpu>) -> Result<Self> {
        let reduction_space = Ptr(gpu.allocate(REDUCTION_BYTES)?.cast());
        Ok(Self::new(Backend::Gpu(GpuQueue { gpu, reduction_space })))
    }

    fn new(backend: Backend) -> Self {
        Self(Arc::new(Shared { backend, bytes_in_use: 0.into(), peak_bytes: 0.into() }))
    }

    /// What GPU this is, or `None` on the CPU.
    pub fn gpu_info(&self) -> Option<&GpuInfo> {
        match &self.0.backend {
            Backend::Cpu(_) => None,
            Backend::Gpu(queue) => Some(queue.gpu.info()),
        }
    }

    /// Runs host code that submits kernels of about `items` items. On the CPU it runs among the
    /// device's threads, which then need not be woken for each kernel.
    pub fn install<R: Send>(&self, items: usize, work: impl FnOnce() -> R + Send) -> R {
        match &self.0.backend {
            Backend::Cpu(cpu) => cpu.install(items, work),
            Backend::Gpu(_) => work(),
        }
    }

    /// `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(self, len)
    }

    /// A copy of host data.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    /// Waits for all work so far.
    pub fn synchronize(&self) -> Result<()> {
        self.memory().synchronize()
    }

    /// The bytes in this device's live buffers.
    pub fn bytes_in_use(&self) -> usize {
        self.0.bytes_in_use.load(Relaxed)
    }

    /// The most that [`Device::bytes_in_use`] has been.
    pub fn peak_bytes(&self) -> usize {
        self.0.peak_bytes.load(Relaxed)
    }

    pub(crate) fn memory(&self) -> &dyn Memory {
        match &self.0.backend {
            Backend::Cpu(_) => &HostMemory,
            Backend::Gpu(queue) => &*queue.gpu,
        }
    }

    pub(crate) fn count_allocation(&self, bytes: usize) {
        let before = self.0.bytes_in_use.fetch_add(bytes, Relaxed);
        self.0.peak_bytes.fetch_max(before + bytes, Relaxed);
    }

    pub(crate) fn count_release(&self, bytes: usize) {
        self.0.bytes_in_use.fetch_sub(bytes, Relaxed);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// `cpu`, or `gpu:0 (its name)`.
impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.gpu_info() {
            None => write!(formatter, "cpu"),
            Some(info) => write!(formatter, "gpu:{} ({})", info.index, info.name),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
