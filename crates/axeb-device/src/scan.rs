//! Running totals of indices.

use axeb_core::Result;
use axeb_kernels::scan::{ScanTiles, TILE_VALUES};
use axeb_kernels::simt::WARP;

use crate::{Buffer, Launch};

impl Buffer<u32> {
    /// Queues the turning of each value into the sum, or the maximum, of those before it.
    pub fn scan(&mut self, takes_maximum: bool) -> Result<()> {
        let (device, values, len) = (self.device(), self.ptr(), self.len());
        if device.gpu_info().is_none() {
            let mut total = 0;
            for index in 0..len {
                // SAFETY: the CPU's memory is the host's.
                let value = unsafe { values.at(index).0.replace(total) };
                total = if takes_maximum { total.max(value) } else { total + value };
            }
            return Ok(());
        }
        let tiles = len.div_ceil(TILE_VALUES);
        let mut totals = device.unwritten(if tiles > 1 { tiles } else { 0 })?;
        let last = ScanTiles { values, len, totals: totals.ptr(), is_last: true, takes_maximum };
        // SAFETY, throughout: both buffers have the lengths that the kernel is told.
        if tiles > 1 {
            unsafe { Launch::new(ScanTiles { is_last: false, ..last }, tiles * WARP).run(device)? };
            totals.scan(takes_maximum)?;
        }
        unsafe { Launch::new(last, tiles * WARP).run(device) }
    }
}
