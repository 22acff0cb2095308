//! Copies between the host and the GPU, beside the driver's own from ordinary and pinned memory.

use axeb::bench::median_ms;
use axeb::{Buffer, Device};
use cudarc::driver::{CudaContext, result as cuda};

use crate::Result;

const MEGABYTES: [usize; 6] = [1, 3, 8, 32, 128, 1000];

pub fn print_table() -> Result<()> {
    let device = Device::gpu(0)?;
    let context = CudaContext::new(0)?;
    println!(
        "\n{device}, in GB/s\n\n| MB | direction | axeb | cuMemcpy | pinned |\n|---|---|---|---|---|"
    );
    for megabytes in MEGABYTES {
        let len = megabytes * 1_000_000 / size_of::<u64>();
        let mut host: Vec<u64> = (0..len as u64).collect();
        // SAFETY: the memory has this size, and is filled before it becomes a slice.
        let pinned = unsafe {
            let first = cuda::malloc_host(size_of_val(&host[..]), 0)?.cast::<u64>();
            first.copy_from(host.as_ptr(), len);
            std::slice::from_raw_parts_mut(first, len)
        };
        let mut buffer = device.upload(&host)?;
        device.synchronize()?;
        for is_upload in [true, false] {
            let rate = |copy: &mut dyn FnMut() -> Result<()>| {
                let ms = median_ms(|| copy().and_then(|()| Ok(context.synchronize()?)));
                ms.map(|ms| megabytes as f64 / ms)
            };
            let ours = rate(&mut || {
                Ok(if is_upload { buffer.write(&host) } else { buffer.read(&mut host) }?)
            })?;
            if buffer.to_vec()? != pinned || host != pinned {
                return Err("a copy is wrong".into());
            }
            let plain = rate(&mut || by_driver(&buffer, &mut host, is_upload))?;
            let best = rate(&mut || by_driver(&buffer, pinned, is_upload))?;
            let direction = if is_upload { "up" } else { "down" };
            println!("| {megabytes} | {direction} | {ours:.1} | {plain:.1} | {best:.1} |");
        }
        // SAFETY: allocated above, and used no more.
        unsafe { cuda::free_host(pinned.as_mut_ptr().cast())? };
    }
    Ok(())
}

fn by_driver(buffer: &Buffer<u64>, host: &mut [u64], is_upload: bool) -> Result<()> {
    let address = buffer.address() as u64;
    // SAFETY: the two have the same length.
    Ok(unsafe {
        if is_upload {
            cuda::memcpy_htod_sync(address, host)
        } else {
            cuda::memcpy_dtoh_sync(host, address)
        }
    }?)
}
