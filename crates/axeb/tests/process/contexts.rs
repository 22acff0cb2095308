//! Living beside a program that makes its own CUDA calls.
//!
//! SAFETY, throughout: the driver has started, and each handle outlives its use.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axeb::{
    Buffer, Cause, DenseMatrix, Device, DeviceChoice, DeviceMatrix, Error, Options, Random, Solver,
};
use cudarc::driver::{CudaContext, result as cuda, sys};

use crate::oracle::relative_residual;
use crate::problems::{from_gallery, solution_and_rhs};
use crate::solve;

const PROBLEM: &str = "reservoir:24x25x15:3";
const GPU: DeviceChoice = DeviceChoice::Gpu(0);

fn is_primary_context_active() -> bool {
    let (mut flags, mut active) = (0, 0);
    let device = cuda::device::get(0).unwrap();
    unsafe { sys::cuDevicePrimaryCtxGetState(device, &raw mut flags, &raw mut active) }
        .result()
        .unwrap();
    active != 0
}

/// One of the caller's own, which becomes current.
fn new_context() -> sys::CUcontext {
    let (mut context, gpu) = (null_mut(), cuda::device::get(0).unwrap());
    unsafe { sys::cuCtxCreate_v4(&raw mut context, null_mut(), 0, gpu) }.result().unwrap();
    context
}

pub fn a_small_solve_never_starts_cuda() {
    assert_eq!(solve("poisson2d:30", DeviceChoice::Auto).unwrap().device, "cpu");
    let not_started = sys::CUresult::CUDA_ERROR_NOT_INITIALIZED;
    assert_eq!(cuda::device::get_count().unwrap_err().0, not_started);
}

pub fn discovery_agrees_with_the_driver_and_leaves_no_context() {
    let devices = axeb::devices();
    assert!(!is_primary_context_active() && axeb::started_gpus().is_empty());
    assert_eq!(devices.count, cuda::device::get_count().unwrap() as usize);
    let (gpu, context) = (&devices.gpus[0], CudaContext::new(0).unwrap());
    let (free, total) = cuda::mem_get_info().unwrap();
    assert_eq!((&gpu.info.name, gpu.info.total_bytes), (&context.name().unwrap(), total));
    assert!(gpu.free_bytes.unwrap().abs_diff(free) < total / 100 && devices.peer_access[0][0]);
}

pub fn work_goes_on_the_callers_stream_and_context() {
    let a = from_gallery::<f64>(PROBLEM);
    let b = solution_and_rhs(&a).1;
    let bytes = size_of_val(&b[..]);
    cuda::init().unwrap();
    // The second context may get the first one's handle.
    for _ in 0..2 {
        let context = new_context();
        let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking).unwrap();
        let [own_b, own_x] = [(); 2].map(|()| unsafe { cuda::malloc_sync(bytes) }.unwrap());
        let filler = unsafe { cuda::malloc_sync(1 << 30) }.unwrap();
        let mut free_after = Vec::new();
        for _ in 0..2 {
            let device = unsafe { Device::on_stream(stream.cast()) }.unwrap();
            assert_eq!(device.stream(), Some(stream.cast()));
            let options =
                Options { device: DeviceChoice::Open(device.clone()), ..Options::default() };
            let mut solver = Solver::new(&a, &options).unwrap();
            let mut x = vec![0.0; b.len()];
            unsafe {
                // `b` arrives late, behind other work, and nothing waits for it but the stream.
                cuda::memset_d8_async(own_b, 0xff, bytes, stream).unwrap();
                (0..50).for_each(|_| cuda::memset_d8_async(filler, 0, 1 << 30, stream).unwrap());
                cuda::memcpy_htod_async(own_b, &b, stream).unwrap();
                let [b, mut x] =
                    [own_b, own_x].map(|own| Buffer::borrow(&device, own as _, b.len()).unwrap());
                solver.solve_on_device(&b, &mut x).unwrap();
            }
            unsafe { cuda::memcpy_dtoh_sync(&mut x, own_x) }.unwrap();
            assert!(relative_residual(&a, &x, &b) <= 1e-8);
            drop((solver, options, device));
            assert_eq!(cuda::ctx::get_current().unwrap(), Some(context));
            free_after.push(cuda::mem_get_info().unwrap().0);
        }
        assert!(free_after[0] == free_after[1] && !is_primary_context_active());
        unsafe { sys::cuCtxDestroy_v2(context) }.result().unwrap();
    }
}

pub fn the_default_stream_shares_the_primary_pool() {
    let without_context = unsafe { Device::on_stream(null_mut()) }.unwrap_err();
    assert!(without_context.to_string().contains("context of the caller's stream"));
    let _context = CudaContext::new(0).unwrap();
    let per_thread = unsafe { Device::on_stream(std::ptr::without_provenance_mut(2)) };
    assert!(per_thread.unwrap_err().to_string().contains("per-thread"));
    let device = unsafe { Device::on_stream(null_mut()) }.unwrap();
    let peak = solve(PROBLEM, DeviceChoice::Open(device)).unwrap().peak_device_bytes;
    assert!(Some(Device::gpu(0).unwrap().memory_use().pooled_bytes) >= peak);
}

pub fn another_thread_may_synchronize_the_context() {
    let (context, is_over) = (CudaContext::new(0).unwrap(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                context.synchronize().unwrap();
            }
        });
        let solves = scope.spawn(|| (0..50).try_for_each(|_| solve("poisson2d:30", GPU).map(drop)));
        let solved = solves.join();
        is_over.store(true, Relaxed);
        solved.unwrap().unwrap();
    });
}

pub fn another_thread_may_capture_a_stream() {
    let context = CudaContext::new(0).unwrap();
    let (stream, memory) =
        (context.new_stream().unwrap(), unsafe { cuda::malloc_sync(8) }.unwrap());
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    unsafe { cuda::memset_d8_async(memory, 0, 8, stream.cu_stream()) }.unwrap();
    std::thread::spawn(|| solve(PROBLEM, GPU).unwrap()).join().unwrap();
    assert!(!unsafe { cuda::stream::end_capture(stream.cu_stream()) }.unwrap().is_null());
}

pub fn copies_between_contexts_go_through_the_host() {
    let primary = Device::gpu(0).unwrap();
    new_context();
    let own = unsafe { Device::on_stream(null_mut()) }.unwrap();
    assert!(!own.has_peer_access(&primary).unwrap());
    for rows in [7, 3001] {
        let whole =
            DenseMatrix::new(rows, 500, Random::new(1).vector::<f64>(rows * 500).unwrap()).unwrap();
        let source = DeviceMatrix::upload(&primary, &whole).unwrap();
        let mut copy = DeviceMatrix::zeros(&own, (rows - 2, 499)).unwrap();
        copy.copy_block((0, 0), &source, 1..rows - 1, 1..500).unwrap();
        let copy = copy.to_host().unwrap();
        assert!((1..500).all(|j| *copy.column(j - 1) == whole.column(j)[1..rows - 1]));
    }
}

pub fn a_released_gpu_has_no_context() {
    solve(PROBLEM, GPU).unwrap();
    assert!(is_primary_context_active() && axeb::started_gpus() == [0]);
    axeb::release_gpu(0);
    assert!(!is_primary_context_active() && axeb::started_gpus().is_empty());
    solve(PROBLEM, GPU).unwrap();
}

pub fn a_reset_loses_old_devices_but_not_new_ones() {
    let before = solve(PROBLEM, GPU).unwrap();
    let [early, late] = [(); 2].map(|()| Device::gpu(0).unwrap().zeros::<f64>(1 << 20).unwrap());
    unsafe { sys::cuDevicePrimaryCtxReset_v2(cuda::device::get(0).unwrap()) }.result().unwrap();
    drop(early);
    let new = Device::gpu(0).unwrap().upload(&vec![1.0; 1 << 20]).unwrap();
    assert!(matches!(late.to_vec(), Err(Cause::DeviceLost { .. })));
    drop(late);
    assert_eq!(solve(PROBLEM, GPU).unwrap().relative_residual, before.relative_residual);
    assert_eq!(new.first().unwrap(), 1.0);
}

pub fn a_sticky_error_marks_the_device_lost() {
    const STORE_TO_NULL: &std::ffi::CStr = c".version 7.0\n.target sm_75\n.address_size 64
        .visible .entry fault() { .reg .u64 %a; mov.u64 %a, 0; st.global.u64 [%a], %a; ret; }";
    let a = from_gallery::<f64>(PROBLEM);
    let b = solution_and_rhs(&a).1;
    let mut solver = Solver::new(&a, &Options { device: GPU, ..Options::default() }).unwrap();
    let _context = CudaContext::new(0).unwrap();
    unsafe {
        let module = cuda::module::load_data(STORE_TO_NULL.as_ptr().cast()).unwrap();
        let fault = cuda::module::get_function(module, c"fault".into()).unwrap();
        let stream = solver.device().stream().unwrap().cast();
        cuda::launch_kernel(fault, (1, 1, 1), (1, 1, 1), 0, stream, &mut []).unwrap();
    }
    for error in [solver.solve(&b).err(), solver.update(&a).err(), solve(PROBLEM, GPU).err()] {
        assert!(matches!(error, Some(Error::Failed(Cause::DeviceLost { .. }))), "{error:?}");
    }
    assert!(solver.device().is_lost());
    drop(solver);
    let fallback = solve("reservoir:46x112x22:3", DeviceChoice::Auto).unwrap();
    assert!(fallback.device != "gpu:0" && fallback.why.contains("lost"), "{}", fallback.why);
}
