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

/// What a pass of Gram-Schmidt works on, all on the basis's device.
#[derive(Clone, Copy)]
pub(crate) struct Pass<T> {
    /// How many vectors take part: at most the capacity.
    pub count: Ptr<u32>,
    /// A vector outside the basis.
    pub w: Ptr<T>,
    /// One for each vector.
    pub coefficients: Ptr<C64>,
    /// Optional: receives the new `w' w`.
    pub norm_squared: Ptr<f64>,
}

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

    /// Queues one pass: [`Basis::dots`], and then [`Basis::subtract`].
    ///
    /// # Safety
    ///
    /// The pass is as [`Pass`] says.
    pub unsafe fn project_out(&self, pass: Pass<T>, halt: Halt) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            self.dots(pass, halt)?;
            self.subtract(pass, halt)
        }
    }

    /// Queues `coefficients = V' w`.
    ///
    /// # Safety
    ///
    /// The pass is as [`Pass`] says, and has at least one vector.
    pub unsafe fn dots(&self, pass: Pass<T>, halt: Halt) -> Result<()> {
        let Self { rows, capacity, chunk_rows, .. } = *self;
        let Pass { w, coefficients, .. } = pass;
        let (device, chunks) = (self.vectors.device(), rows.div_ceil(chunk_rows));
        let (basis, partials) = (self.first(pass.count), self.partials.ptr());
        let chunked = ChunkDots { basis, w, chunk_rows, chunks, partials };
        let items = device.gpu_info().map_or(rows, |_| chunks * capacity.div_ceil(GROUP));
        let totals = Launch::new(TotalDots { chunked, coefficients }, capacity);
        // SAFETY: the caller's contract.
        unsafe {
            Launch::new(chunked, items).threads_per_item(WARP).unless(halt).run(device)?;
            totals.threads_per_item(WARP).unless(halt).run(device)
        }
    }

    /// Queues `w -= V coefficients`.
    ///
    /// # Safety
    ///
    /// The pass is as [`Pass`] says.
    pub unsafe fn subtract(&self, pass: Pass<T>, halt: Halt) -> Result<()> {
        let Pass { count, w, coefficients, norm_squared } = pass;
        let kernel = Subtract { basis: self.first(count), coefficients, w, norm_squared };
        // SAFETY: the caller's contract.
        unsafe { Launch::new(kernel, self.rows).unless(halt).run(self.vectors.device()) }
    }
}
