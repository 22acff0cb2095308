//! Commands and graphs as driver calls. Their context is current, and their contract is that of
//! [`crate::driver::Driver`].

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUDA_KERNEL_NODE_PARAMS, CUgraphExec, CUstream};

use super::status::{check, output};
use crate::driver::{Command, KernelCall, Status};
use crate::transfer::Transfer;

/// `CU_DEVICE_ATTRIBUTE_MAX_PITCH` of every supported GPU.
const MAX_PITCH: usize = i32::MAX as usize;

pub(super) unsafe fn submit(stream: CUstream, command: Command) -> Status<()> {
    // SAFETY: the module's contract. The driver copies a launch's parameter before it returns.
    unsafe {
        check(match command {
            Command::Copy(transfer) => return copy(stream, transfer),
            Command::Fill { first, bytes, byte } => {
                sys::cuMemsetD8Async(first.0 as u64, byte, bytes, stream)
            }
            Command::Launch(call) => launch(stream, call),
            Command::Replay(graph) => sys::cuGraphLaunch(graph.pointer(), stream),
            Command::Record(event) => sys::cuEventRecord(event.pointer(), stream),
            Command::WaitFor(event) => sys::cuStreamWaitEvent(stream, event.pointer(), 0),
        })
    }
}

unsafe fn launch(stream: CUstream, call: &KernelCall) -> sys::CUresult {
    let [blocks, threads, shared] =
        [call.grid.blocks, call.grid.threads, call.grid.shared_bytes].map(|size| size as u32);
    let mut parameters = [call.parameter.as_ptr() as *mut c_void];
    let (kernel, parameters) = (call.function.pointer(), parameters.as_mut_ptr());
    // SAFETY: the module's contract.
    unsafe {
        match call.is_all_at_once {
            true => sys::cuLaunchCooperativeKernel(
                kernel, blocks, 1, 1, threads, 1, 1, shared, stream, parameters,
            ),
            false => sys::cuLaunchKernel(
                kernel,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared,
                stream,
                parameters,
                null_mut(),
            ),
        }
    }
}

/// With unified addressing, the driver tells from each address where it is. Runs go as a 3-D
/// copy, as a 2-D one may refuse pitches that the driver has not chosen.
unsafe fn copy(stream: CUstream, transfer: Transfer) -> Status<()> {
    let Transfer { to, from, width, runs } = transfer;
    if runs == 1 || to.pitch.max(from.pitch) > MAX_PITCH {
        return (0..runs).map(|run| transfer.run(run)).try_for_each(
            |Transfer { to, from, .. }| {
                // SAFETY: the module's contract.
                check(unsafe {
                    sys::cuMemcpyAsync(to.first.0 as u64, from.first.0 as u64, width, stream)
                })
            },
        );
    }
    let description = sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: null(),
        srcDevice: from.first.0 as u64,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: from.pitch,
        srcHeight: runs,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: to.first.0 as u64,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: to.pitch,
        dstHeight: runs,
        WidthInBytes: width,
        Height: runs,
        Depth: 1,
    };
    // SAFETY: the module's contract.
    check(unsafe { sys::cuMemcpy3DAsync_v2(&raw const description, stream) })
}

pub(super) unsafe fn build_graph(calls: &[KernelCall]) -> Status<CUgraphExec> {
    // SAFETY: the module's contract. A node copies its parameter, and an executable graph needs
    // its template no more.
    unsafe {
        let graph = output(|graph| sys::cuGraphCreate(graph, 0))?;
        let chained = calls.iter().try_fold(None, |previous: Option<sys::CUgraphNode>, call| {
            let mut parameters = [call.parameter.as_ptr() as *mut c_void];
            let node = kernel_node(call, &mut parameters);
            let before = previous.as_slice();
            let first = before.first().map_or(null(), std::ptr::from_ref);
            output(|new| sys::cuGraphAddKernelNode_v2(new, graph, first, before.len(), &node))
                .map(Some)
        });
        let executable =
            chained.and_then(|_| output(|new| sys::cuGraphInstantiateWithFlags(new, graph, 0)));
        sys::cuGraphDestroy(graph);
        executable
    }
}

fn kernel_node(call: &KernelCall, parameters: &mut [*mut c_void; 1]) -> CUDA_KERNEL_NODE_PARAMS {
    CUDA_KERNEL_NODE_PARAMS {
        func: call.function.pointer(),
        gridDimX: call.grid.blocks as u32,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: call.grid.threads as u32,
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: call.grid.shared_bytes as u32,
        kernelParams: parameters.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}
