//! What the numeric factorisation needs beside the factor itself.

use axeb_core::{Error, Result, Scalar};
use axeb_device::{Buffer, GpuInfo, Grid, Launch};
use axeb_kernels::ilu::{CPU_NEARBY_BYTES, Factor, Fault, FindLinks, Link, slice_rows};
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::{Ptr, Sums};

use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::plan::is_fixed;

const WARPS: usize = 4;
/// A slice that would leave room for fewer blocks is worked on in global memory.
const FEWEST_RESIDENT: usize = 2;
const LEVELS_AHEAD: usize = 4;
/// Slices are split only if the GPU then still has warps for this many average levels.
const SPLIT_LEVELS: usize = 6;

pub(super) struct Factorization<T> {
    links: Buffer<Link>,
    must_search: Buffer<u8>,
    diagonal_only: bool,
    nearby_bytes: usize,
    spill: Buffer<T>,
    scratch: Buffer<T>,
    result: Buffer<Sums>,
}

impl<T: Scalar> Factorization<T> {
    pub fn analyze(layout: &Layout, diagonal_only: bool) -> Result<Self> {
        let (device, size) = (&layout.device, layout.block_size);
        let links = device.zeros(layout.upper_slot)?;
        let must_search = device.zeros(layout.block_rows)?;
        let kernel = FindLinks {
            layout: layout.arrays(),
            links: links.ptr(),
            must_search: must_search.ptr(),
            diagonal_only,
        };
        // SAFETY: the buffers were sized above.
        unsafe { Launch::new(kernel, layout.block_rows).run(device)? };

        let (mut nearby_bytes, mut spills, mut scratch_rows) = (0, true, layout.block_rows);
        if is_fixed::<T>(size) {
            let (slots, lower_slots) = layout.fullest_slice;
            let wanted = Factor::<T>::nearby_bytes_for(size, lower_slots, slots);
            let most_on =
                |gpu: &GpuInfo| gpu.max_shared_bytes / (FEWEST_RESIDENT * WARPS) / 16 * 16;
            nearby_bytes = wanted.min(device.gpu_info().map_or(CPU_NEARBY_BYTES, most_on));
            (spills, scratch_rows) = (wanted > nearby_bytes, 0);
        }
        Ok(Self {
            links,
            must_search,
            diagonal_only,
            nearby_bytes,
            spill: device.zeros(if spills { layout.value_count() } else { 0 })?,
            scratch: device.zeros(scratch_rows.saturating_mul(Factor::<T>::scratch_len(size)))?,
            result: device.zeros(1)?,
        })
    }

    fn block(&self, layout: &Layout, gpu: &GpuInfo) -> Grid {
        let shared_bytes = (WARPS * self.nearby_bytes).max(1);
        // Inverting a block takes more registers than three resident blocks would leave.
        let by_registers = if layout.block_size == 1 { 3 } else { 2 };
        let resident = by_registers.min(gpu.max_shared_bytes / shared_bytes);
        Grid { blocks: 0, threads: WARPS * WARP, shared_bytes, resident }
    }

    /// Where levels are so narrow that warps would idle, each takes only a few rows of a slice.
    fn warp_rows(&self, layout: &Layout, gpu: &GpuInfo) -> usize {
        let warps = self.block(layout, gpu).resident * WARPS * gpu.multiprocessors;
        let (few, all) =
            ((SPLIT_LEVELS * layout.mean_width / warps).max(1), slice_rows(layout.block_size));
        let turns_fit_tickets = layout.slices * all <= i32::MAX as usize;
        if self.spill.is_empty() && 3 * few <= all && turns_fit_tickets { few } else { all }
    }

    /// Returns how many diagonal entries were replaced.
    ///
    /// # Safety
    ///
    /// The matrix has the layout that was analysed, and `factor` has a block for each slot.
    pub unsafe fn run(
        &mut self,
        matrix: &Matrix<T>,
        shift: f64,
        factor: &mut Buffer<T>,
    ) -> Result<usize> {
        let layout = &matrix.layout;
        if layout.device.gpu_info().is_some() {
            let upper = layout.values_in(layout.upper_slot)..layout.values_in(layout.diagonal_slot);
            factor.fill_bytes(upper, PENDING_BYTE)?;
        }
        let warp_rows = layout.device.gpu_info().map_or(1, |gpu| self.warp_rows(layout, gpu));
        let kernel = Factor {
            warp_rows,
            layout: layout.arrays(),
            queue: layout.queue(),
            links: self.links.ptr(),
            must_search: self.must_search.ptr(),
            diagonal_only: self.diagonal_only,
            shift,
            matrix: matrix.values.ptr(),
            weights: matrix.weights.ptr(),
            factor: factor.ptr(),
            nearby_bytes: self.nearby_bytes,
            spill: self.spill.ptr(),
            scratch: self.scratch.ptr(),
            result: self.result.ptr(),
        };
        let pieces = slice_rows(layout.block_size).div_ceil(warp_rows);
        let grid =
            |gpu: &GpuInfo| layout.queue_grid(gpu, self.block(layout, gpu), LEVELS_AHEAD, pieces);
        // SAFETY: the caller's contract.
        unsafe { layout.sweep(kernel, true, Ptr::NULL, grid)? };
        let result = self.result.first()?;
        match Fault::first(&result) {
            Some((block_row, Fault::Singular)) => Err(Error::SingularBlock { block_row }),
            Some((block_row, Fault::Overflow)) => Err(Error::FactorOverflow { block_row }),
            None => Ok(result.0[1] as usize),
        }
    }
}
