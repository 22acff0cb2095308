//! Room for many vectors, and Gram-Schmidt against the first few.

use axeb_core::{C64, Result, Scalar};
use axeb_device::{Buffer, Device, Halt, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::krylov::basis::{self, ChunkDots, GROUP, Subtract, TotalDots};
use axeb_kernels::simt::WARP;

/// A chunk of `w` stays in a core's first cache.
const CPU_CHUNK_ROWS: usize = 1024;
/// A large GPU has about this many warps, and a warp should have a few rows for each lane.
const GPU_CHUNKS: usize = 4096;
const FEWEST_GPU_CHUNK_ROWS: usize = 4 * WARP;

pub(crate) struct Basis<T: Scalar> {
    pub vectors: Buffer<T>,
    rows: usize,
    capacity: usize,
    chunk_rows: usize,
    partials: Buffer<T::Wide>,
}

impl<T: Scalar> Basis<T> {
    pub fn new(device: &Device, rows: usize, capacity: usize) -> Result<Self> {
        let chunk_rows = match device.gpu_info() {
            Some(_) => rows.div_ceil(GPU_CHUNKS).next_multiple_of(WARP).max(FEWEST_GPU_CHUNK_ROWS),
            None => CPU_CHUNK_ROWS,
        };
        Ok(Self {
            vectors: device.zeros(rows.saturating_mul(capacity))?,
            partials: device.zeros(rows.div_ceil(chunk_rows).saturating_mul(capacity))?,
            rows,
            capacity,
            chunk_rows,
        })
    }

    /// As many vectors as `count` says when a kernel runs.
    pub fn first(&self, count: Ptr<u32>) -> basis::Basis<T> {
        basis::Basis { vectors: self.vectors.ptr(), rows: self.rows, count }
    }

    /// Queues one pass: `coefficients = V' w`, `w -= V coefficients`, and the new `w' w` into
    /// `norm_squared` if that is given.
    ///
    /// # Safety
    ///
    /// All pointers are to the device. `count` is from 1 to the capacity, `coefficients` has room
    /// for that, and `w` is a vector outside the basis.
    pub unsafe fn project_out(
        &self,
        count: Ptr<u32>,
        w: Ptr<T>,
        (coefficients, norm_squared): (Ptr<C64>, Ptr<f64>),
        halt: Halt,
    ) -> Result<()> {
        let Self { rows, capacity, chunk_rows, .. } = *self;
        let (device, basis) = (self.vectors.device(), self.first(count));
        let chunks = rows.div_ceil(chunk_rows);
        let chunked = ChunkDots { basis, w, chunk_rows, chunks, partials: self.partials.ptr() };
        let items = device.gpu_info().map_or(rows, |_| chunks * capacity.div_ceil(GROUP));
        let totals = Launch::new(TotalDots { chunked, coefficients }, capacity);
        let subtract = Subtract { basis, coefficients, w, norm_squared };
        // SAFETY: the caller's contract.
        unsafe {
            Launch::new(chunked, items).threads_per_item(WARP).unless(halt).run(device)?;
            totals.threads_per_item(WARP).unless(halt).run(device)?;
            Launch::new(subtract, rows).unless(halt).run(device)
        }
    }
}
