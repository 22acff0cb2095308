//! Answers as a CUDA driver does, up to the loading of kernels, which it refuses.
//!
//! | Variable | Sets |
//! |---|---|
//! | `MOCK_VERSION` | The driver's version, as `13000` |
//! | `MOCK_INIT`, `MOCK_CONTEXT` | The status of starting the driver, and a context |
//! | `MOCK_GPUS` | A compute capability for each GPU, as `90,61`. 0 is a faulty GPU |
//! | `MOCK_TRACE` | A file that is created when the driver is first called |

#![allow(unsafe_code)]

use std::env;
use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TOTAL_BYTES: usize = 8_000_000_000;
const FREE_BYTES: usize = 6_000_000_000;
const INVALID_PTX: u32 = 218;

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn capabilities() -> Vec<i32> {
    let list = env::var("MOCK_GPUS").unwrap_or("90".to_owned());
    list.split(',').map(|capability| capability.parse().unwrap()).collect()
}

fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
    NEXT.fetch_add(1 << 20, Relaxed)
}

/// By the numbers of `CUdevice_attribute`.
fn attribute(which: u32, device: usize) -> i32 {
    match which {
        1 => 1024,
        16 => 100,
        39 => 2048,
        75 => capabilities()[device] / 10,
        76 => capabilities()[device] % 10,
        97 => 100 << 10,
        87 => 2,
        115 => 1,
        _ => panic!("attribute {which} is not mocked"),
    }
}

/// Exports functions that store a value through some of their parameters, and return a status.
/// Trailing parameters may be left out.
macro_rules! exports {
    ($($name:ident($($parameter:ident: $type:ty),*) { $($place:ident = $value:expr),* } $($status:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            // SAFETY: the driver's callers pass places for results.
            $(unsafe { $place.write($value) };)*
            0 $(| $status)?
        }
    )*};
}

fn health(device: i32) -> u32 {
    if capabilities()[device as usize] == 0 { 999 } else { 0 }
}

fn trace() -> u32 {
    env::var_os("MOCK_TRACE").inspect(|path| std::fs::write(path, "").unwrap());
    setting("MOCK_VERSION", 13000)
}

exports! {
    cuDriverGetVersion(version: *mut u32) { version = trace() };
    cuInit() {} setting("MOCK_INIT", 0);
    cuGetErrorString(_status: u32, text: *mut *const c_char) { text = c"mocked trouble".as_ptr() };
    cuDeviceGetCount(count: *mut i32) { count = capabilities().len() as i32 };
    cuDeviceGet(device: *mut i32, index: i32) { device = index };
    cuDeviceGetName(name: *mut [u8; 9]) { name = *b"Mock GPU\0" };
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32) { uuid = (device as u128).to_be_bytes() };
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) { bytes = TOTAL_BYTES } health(device);
    cuDeviceGetAttribute(value: *mut i32, which: u32, device: i32) {
        value = attribute(which, device as usize)
    };
    cuDeviceCanAccessPeer(answer: *mut i32, device: i32, peer: i32) { answer = (device < peer).into() };
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) {
        context = device as usize + 1
    } setting("MOCK_CONTEXT", 0);
    cuCtxGetId(context: usize, id: *mut u64) { id = context as u64 };
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { free = FREE_BYTES, total = TOTAL_BYTES };
    cuMemAlloc_v2(address: *mut usize) { address = new_handle() };
    cuStreamCreate(stream: *mut usize) { stream = new_handle() };
    cuStreamCreateWithPriority(stream: *mut usize) { stream = new_handle() };
    cuEventCreate(event: *mut usize) { event = new_handle() };
    cuModuleLoadData() {} INVALID_PTX;
    cuDevicePrimaryCtxRelease_v2() {};
    cuCtxPushCurrent_v2() {};
    cuCtxPopCurrent_v2() {};
    cuThreadExchangeStreamCaptureMode() {};
    cuMemFree_v2() {};
    cuMemsetD8Async() {};
    cuStreamSynchronize() {};
    cuStreamDestroy_v2() {};
    cuEventRecord() {};
    cuEventQuery() {};
    cuEventSynchronize() {};
    cuEventDestroy_v2() {};
}
