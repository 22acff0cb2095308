//! One CUDA stream: its memory operations, launches and graphs.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use axeb_core::{Error, Result};
use axeb_kernels::entry::Entry;
use cudarc::driver::sys::{self, CUresult, CUstream};

use super::context::Context;
use super::{Handle, check};
use crate::backend::{Gpu, GpuInfo, Grid, Memory, Recording};

thread_local! {
    /// Where this thread's launches go while it records. It is a stream apart, so that the work
    /// of other threads on the same device is not recorded too.
    static RECORDING: Cell<Option<CUstream>> = const { Cell::new(None) };
}

pub(crate) struct Cuda {
    context: &'static Context,
    stream: Handle<CUstream>,
}

impl Cuda {
    pub fn open(index: usize) -> Result<Self> {
        let context = Context::get(index)?;
        let mut stream = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: a place for the result.
        context
            .call("creating a stream", || unsafe { sys::cuStreamCreate(&raw mut stream, flags) })?;
        Ok(Self { context, stream: Handle(stream) })
    }

    /// Makes a call on the stream, unless it concerns no bytes.
    fn transfer(
        &self,
        operation: &str,
        bytes: usize,
        call: impl FnOnce(CUstream) -> CUresult,
    ) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.context.call(operation, || call(self.stream.0)) }
    }

    /// The graph of what `work` launches.
    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<sys::CUgraphExec> {
        use sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED;
        const OPERATION: &str = "recording a graph";
        let scratch = Self::open(self.context.info.index)?;
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: a live stream, places for results, and a graph that is destroyed once.
        self.context.enter(|| unsafe {
            // Relaxed, as kernels that are used for the first time get loaded meanwhile.
            check(sys::cuStreamBeginCapture_v2(scratch.stream.0, RELAXED), OPERATION)?;
            RECORDING.set(Some(scratch.stream.0));
            let recorded = work();
            RECORDING.set(None);
            let ended = check(sys::cuStreamEndCapture(scratch.stream.0, &raw mut graph), OPERATION);
            let instantiated = recorded.and(ended).and_then(|()| {
                check(sys::cuGraphInstantiateWithFlags(&raw mut executable, graph, 0), OPERATION)
            });
            if !graph.is_null() {
                sys::cuGraphDestroy(graph);
            }
            instantiated.map(|()| executable)
        })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: the driver lets queued work finish. Nothing can be done about a failure.
        let _ = self.context.call("", || unsafe { sys::cuStreamDestroy_v2(self.stream.0) });
    }
}

// SAFETY, throughout: the contract of `Memory`.
impl Memory for Cuda {
    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        let mut address = 0;
        self.context.enter(|| match unsafe { sys::cuMemAlloc_v2(&raw mut address, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory { place: "GPU", bytes }),
            status => check(status, "allocating GPU memory"),
        })?;
        let address = address as *mut u8;
        unsafe { self.fill(address, 0, bytes).inspect_err(|_| self.free(address, bytes))? };
        Ok(address)
    }

    unsafe fn free(&self, address: *mut u8, _: usize) {
        // A failure means that the context is lost, and its memory with it.
        let _ = self.synchronize();
        let _ = self.context.call("", || unsafe { sys::cuMemFree_v2(address as u64) });
    }

    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()> {
        self.transfer("copying to the GPU", from.len(), |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(to as u64, from.as_ptr().cast(), from.len(), stream)
        })?;
        // The caller's memory may be pinned, and is then read later.
        self.synchronize()
    }

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        self.transfer("copying from the GPU", to.len(), |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from as u64, to.len(), stream)
        })?;
        self.synchronize()
    }

    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        self.transfer("copying on the GPU", bytes, |stream| unsafe {
            sys::cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, stream)
        })
    }

    unsafe fn fill(&self, to: *mut u8, byte: u8, bytes: usize) -> Result<()> {
        self.transfer("filling GPU memory", bytes, |stream| unsafe {
            sys::cuMemsetD8Async(to as u64, byte, bytes, stream)
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.context
            .call("waiting for the GPU", || unsafe { sys::cuStreamSynchronize(self.stream.0) })
    }
}

impl Gpu for Cuda {
    fn info(&self) -> &GpuInfo {
        &self.context.info
    }

    unsafe fn launch(&self, entry: &'static Entry, grid: Grid, call: *const ()) -> Result<()> {
        self.context.enter(|| {
            let function = self.context.kernels.get(entry, grid, self.info())?;
            let mut parameters = [call as *mut c_void];
            // SAFETY: the entry's one parameter, which the driver copies before it returns.
            let status = unsafe {
                sys::cuLaunchKernel(
                    function.0,
                    grid.blocks as u32,
                    1,
                    1,
                    grid.threads as u32,
                    1,
                    1,
                    grid.shared_bytes as u32,
                    RECORDING.get().unwrap_or(self.stream.0),
                    parameters.as_mut_ptr(),
                    null_mut(),
                )
            };
            check(status, entry.symbol)
        })
    }

    fn record(
        self: Arc<Self>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        let executable = Handle(self.capture(work)?);
        Ok(Some(Box::new(Graph { gpu: self, executable })))
    }
}

struct Graph {
    gpu: Arc<Cuda>,
    executable: Handle<sys::CUgraphExec>,
}

impl Recording for Graph {
    fn replay(&self) -> Result<()> {
        // SAFETY: both handles live as long as `self`.
        let launch = || unsafe { sys::cuGraphLaunch(self.executable.0, self.gpu.stream.0) };
        self.gpu.context.call("launching a graph", launch)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the driver lets a running graph finish. Nothing can be done about a failure.
        let _ = self.gpu.context.call("", || unsafe { sys::cuGraphExecDestroy(self.executable.0) });
    }
}
