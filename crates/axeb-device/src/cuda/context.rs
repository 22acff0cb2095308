//! A CUDA context, which is entered for each call so that the caller's own stays as it was.

use std::ffi::CString;

use axeb_core::Result;
use axeb_kernels::Ptr;
use axeb_kernels::entry::Entry;
use cudarc::driver::sys::{self, CUdevice, CUresult};

use super::discovery::{can_access, check_suitable, find, gpu_count, properties, unavailable};
use super::status::{check, output, yes_unless};
use super::{ptx, work};
use crate::GpuInfo;
use crate::driver::{Command, Driver, Fault, Handle, Kind, Request, Status};

pub(super) struct Cuda {
    handle: Handle,
    id: u64,
    info: GpuInfo,
    hold: Option<PrimaryHold>,
}

/// Keeps a primary context alive.
struct PrimaryHold(CUdevice);

impl Drop for PrimaryHold {
    fn drop(&mut self) {
        // SAFETY: it was retained. Nothing can be done about a failure.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.0) };
    }
}

// SAFETY, throughout: valid devices and contexts, and places for results.
impl Cuda {
    /// A GPU's primary context, which is started if need be.
    pub fn primary(info: GpuInfo) -> Result<Self> {
        let (index, device) = (info.index, find(info.index)?);
        unsafe { output(|context| sys::cuDevicePrimaryCtxRetain(context, device)) }
            .and_then(|context| Self::new(Handle::of(context), info, Some(PrimaryHold(device))))
            .map_err(|fault| unavailable(index, "creating a context", fault))
    }

    /// # Safety
    ///
    /// The driver has started, and the stream's context outlives the result.
    pub unsafe fn of_stream(stream: Handle) -> Result<Self> {
        let failed = |fault: Fault| fault.during("finding the context of the caller's stream");
        let context = unsafe { output(|context| sys::cuStreamGetCtx(stream.pointer(), context)) };
        let handle = Handle::of(context.map_err(failed)?);
        let device = enter(handle, || unsafe { output(|device| sys::cuCtxGetDevice(device)) });
        let device = device.map_err(failed)?;
        let count = gpu_count()?;
        let info =
            properties((0..count).find(|&index| find(index) == Ok(device)).unwrap_or(count))?;
        check_suitable(&info)?;

        let mut flags = 0;
        let state =
            |active| unsafe { sys::cuDevicePrimaryCtxGetState(device, &raw mut flags, active) };
        if unsafe { output(state) }.map_err(failed)? != 0 {
            let primary = Self::primary(info.clone())?;
            if primary.handle == handle {
                return Ok(primary);
            }
        }
        Self::new(handle, info, None).map_err(failed)
    }

    fn new(handle: Handle, info: GpuInfo, hold: Option<PrimaryHold>) -> Status<Self> {
        Ok(Self { handle, id: id_of(handle)?, info, hold })
    }

    /// Unique for the life of the process.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn is_primary(&self) -> bool {
        self.hold.is_some()
    }

    /// A primary context that is reset keeps its handle, but none of its objects.
    fn enter<R>(&self, calls: impl FnOnce() -> Status<R>) -> Status<R> {
        if self.is_primary() && id_of(self.handle)? != self.id {
            return Err(Fault::Sticky("the context has been reset".to_owned()));
        }
        enter(self.handle, calls)
    }
}

fn id_of(context: Handle) -> Status<u64> {
    // SAFETY: a context's handle.
    unsafe { output(|id| sys::cuCtxGetId(context.pointer(), id)) }
}

/// In the default capture mode, allocating or waiting would fail while any other thread of the
/// program captures a stream, and would spoil that capture.
fn enter<R>(context: Handle, calls: impl FnOnce() -> Status<R>) -> Status<R> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the context is alive, and the thread gets its own context and mode back.
    unsafe {
        check(sys::cuCtxPushCurrent_v2(context.pointer()))?;
        let result = check(sys::cuThreadExchangeStreamCaptureMode(&raw mut mode)).and_then(|()| {
            let result = calls();
            sys::cuThreadExchangeStreamCaptureMode(&raw mut mode);
            result
        });
        let _ = output(|popped| sys::cuCtxPopCurrent_v2(popped));
        result
    }
}

// SAFETY, throughout: the contract of `Driver`.
impl Driver for Cuda {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    fn context(&self) -> Handle {
        self.handle
    }

    fn free_bytes(&self) -> Status<usize> {
        let mut total = 0;
        self.enter(|| unsafe { output(|free| sys::cuMemGetInfo_v2(free, &raw mut total)) })
    }

    fn can_address(&self, address: Ptr<u8>) -> Status<bool> {
        use sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER as FOR_KERNELS;
        let (address, mut mapped) = (address.0 as u64, 0u64);
        let is_mapped = self.enter(|| {
            let status = unsafe {
                sys::cuPointerGetAttribute((&raw mut mapped).cast(), FOR_KERNELS, address)
            };
            yes_unless(&[CUresult::CUDA_ERROR_INVALID_VALUE], status)
        })?;
        Ok(is_mapped && mapped == address)
    }

    fn create(&self, request: Request) -> Status<Handle> {
        const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        const UNTIMED: u32 = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        const PORTABLE: u32 = sys::CU_MEMHOSTALLOC_PORTABLE;
        self.enter(|| unsafe {
            Ok(match request {
                Request::Memory(bytes) => {
                    Handle(output(|new| sys::cuMemAlloc_v2(new, bytes))? as usize)
                }
                Request::Pinned(bytes) => {
                    Handle::of(output(|new| sys::cuMemHostAlloc(new, bytes, PORTABLE))?)
                }
                Request::Stream => {
                    Handle::of(output(|new| sys::cuStreamCreate(new, NON_BLOCKING))?)
                }
                Request::UrgentStream => {
                    // The driver brings a priority into the range that the GPU has. Lower is sooner.
                    Handle::of(output(|new| {
                        sys::cuStreamCreateWithPriority(new, NON_BLOCKING, -64)
                    })?)
                }
                Request::Event => Handle::of(output(|new| sys::cuEventCreate(new, UNTIMED))?),
                Request::Module(entry, grid) => {
                    let text = ptx::module_text(entry, grid, self.info.capability);
                    let text = CString::new(text).expect("PTX holds no NUL");
                    Handle::of(output(|new| sys::cuModuleLoadData(new, text.as_ptr().cast()))?)
                }
                Request::Graph(calls) => Handle::of(work::build_graph(calls)?),
            })
        })
    }

    unsafe fn destroy(&self, kind: Kind, handle: Handle) {
        // A failure means that the context is lost, and its objects with it.
        let _ = self.enter(|| unsafe {
            check(match kind {
                Kind::Memory => sys::cuMemFree_v2(handle.0 as u64),
                Kind::Pinned => sys::cuMemFreeHost(handle.pointer()),
                Kind::Stream => sys::cuStreamDestroy_v2(handle.pointer()),
                Kind::Event => sys::cuEventDestroy_v2(handle.pointer()),
                Kind::Module => sys::cuModuleUnload(handle.pointer()),
                Kind::Graph => sys::cuGraphExecDestroy(handle.pointer()),
            })
        });
    }

    unsafe fn function(&self, module: Handle, entry: &'static Entry) -> Status<Handle> {
        use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
        let symbol = CString::new(entry.symbol).expect("a symbol holds no NUL");
        self.enter(|| unsafe {
            let function =
                output(|found| sys::cuModuleGetFunction(found, module.pointer(), symbol.as_ptr()))?;
            check(sys::cuFuncSetAttribute(
                function,
                MAX_SHARED,
                self.info.max_shared_bytes as i32,
            ))?;
            Ok(Handle::of(function))
        })
    }

    unsafe fn connect(&self, index: usize, peer: Handle) -> Status<bool> {
        if index == self.info.index || !can_access(self.info.index, index) {
            return Ok(false);
        }
        self.enter(|| match unsafe { sys::cuCtxEnablePeerAccess(peer.pointer(), 0) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            status => yes_unless(
                &[
                    CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
                    CUresult::CUDA_ERROR_TOO_MANY_PEERS,
                ],
                status,
            ),
        })
    }

    unsafe fn submit(&self, stream: Handle, command: Command) -> Status<()> {
        self.enter(|| unsafe { work::submit(stream.pointer(), command) })
    }

    unsafe fn wait_for_stream(&self, stream: Handle) -> Status<()> {
        self.enter(|| check(unsafe { sys::cuStreamSynchronize(stream.pointer()) }))
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Status<()> {
        self.enter(|| check(unsafe { sys::cuEventSynchronize(event.pointer()) }))
    }

    unsafe fn is_done(&self, event: Handle) -> Status<bool> {
        let query = || unsafe { sys::cuEventQuery(event.pointer()) };
        self.enter(|| yes_unless(&[CUresult::CUDA_ERROR_NOT_READY], query()))
    }
}
