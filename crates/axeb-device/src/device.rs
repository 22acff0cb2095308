//! The handle through which all work is done.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use axeb_core::Result;

use crate::cpu::Cpu;
use crate::driver::Handle;
use crate::gpu::{Card, Queue, Stream};
use crate::memory::Account;
use crate::rehearsal::Rehearsal;
use crate::{Budget, GpuInfo, cuda};

/// A processor with its memory, and one queue of work. Clones are the same queue.
///
/// Several devices on one GPU run side by side, each with its own budget, and share a pool.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub backend: Backend,
    pub account: Account,
}

pub(crate) enum Backend {
    Cpu(Cpu),
    Gpu(Queue),
    Rehearsal(Rehearsal),
}

impl Device {
    /// The CPU, with this many threads of its own, or else with rayon's current pool.
    pub fn cpu(threads: Option<usize>) -> Result<Self> {
        Ok(Self::new(Backend::Cpu(Cpu::new(threads)?)))
    }

    /// A new stream in a GPU's primary context, which the CUDA runtime uses too. The error says
    /// why there is no such GPU to use.
    pub fn gpu(index: usize) -> Result<Self> {
        let environment = Budget::from_environment()?;
        Self::on_card(cuda::primary_card(index)?, environment)
    }

    /// [`Device::gpu`] for each number. One that is repeated gives several devices on one card.
    pub fn gpus(indices: &[usize]) -> Result<Vec<Self>> {
        indices.iter().map(|&index| Self::gpu(index)).collect()
    }

    /// A device whose work goes on the caller's `CUstream` or `cudaStream_t`, in that stream's
    /// context. Null is the default stream of the current context. The per-thread default stream
    /// is refused, as work is submitted from several threads.
    ///
    /// # Safety
    ///
    /// The stream and its context outlive the device and all that is made from it.
    pub unsafe fn on_stream(stream: *mut c_void) -> Result<Self> {
        let (environment, handle) = (Budget::from_environment()?, Handle::of(stream));
        // SAFETY, throughout: the caller's contract.
        let card = unsafe { cuda::card_of_stream(handle)? };
        let stream = unsafe { Stream::borrow(&card.context, handle) };
        Ok(Self::new(Backend::Gpu(Queue::new(card, stream, environment)?)))
    }

    pub(crate) fn on_card(card: Arc<Card>, environment: Budget) -> Result<Self> {
        let stream = card.pool.with_spare_memory(|| Stream::new(&card.context))?;
        Ok(Self::new(Backend::Gpu(Queue::new(card, stream, environment)?)))
    }

    /// A new stream on the same GPU, whose thread blocks start before those that wait on others. On the
    /// CPU it is this device itself.
    pub fn urgent(&self) -> Result<Self> {
        self.queue().map_or(Ok(self.clone()), |queue| Ok(Self::new(Backend::Gpu(queue.urgent()?))))
    }

    pub(crate) fn new(backend: Backend) -> Self {
        Self(Arc::new(Shared { backend, account: Account::default() }))
    }

    pub(crate) fn queue(&self) -> Option<&Queue> {
        match &self.0.backend {
            Backend::Gpu(queue) => Some(queue),
            Backend::Cpu(_) | Backend::Rehearsal(_) => None,
        }
    }

    /// What GPU this is, or `None` on the CPU.
    pub fn gpu_info(&self) -> Option<&GpuInfo> {
        match &self.0.backend {
            Backend::Cpu(_) => None,
            Backend::Gpu(queue) => Some(queue.info()),
            Backend::Rehearsal(rehearsal) => Some(&rehearsal.info),
        }
    }

    /// On a GPU, the `CUstream` or `cudaStream_t`, on which the caller may queue work too.
    pub fn stream(&self) -> Option<*mut c_void> {
        self.queue().map(|queue| queue.stream.handle().pointer())
    }

    /// Whether an error from which CUDA does not recover has shown in this device's context.
    pub fn is_lost(&self) -> bool {
        self.queue().is_some_and(|queue| queue.card.context.is_lost())
    }

    /// Runs host code that submits kernels of about `items` items. On the CPU it runs among the
    /// device's threads, which then need not be woken for each kernel.
    pub fn install<R: Send>(&self, items: usize, work: impl FnOnce() -> R + Send) -> R {
        match &self.0.backend {
            Backend::Cpu(cpu) => cpu.install(items, work),
            Backend::Gpu(_) | Backend::Rehearsal(_) => work(),
        }
    }

    /// [`Device::install`] for one pass over so many values. They are far lighter than a kernel's items.
    pub fn install_for_values<R: Send>(&self, values: usize, work: impl FnOnce() -> R + Send) -> R {
        const VALUES_PER_ITEM: usize = 8;
        self.install(values / VALUES_PER_ITEM, work)
    }

    /// Waits for all work so far.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().map_or(Ok(()), |queue| queue.stream.wait())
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
