//! Block ILU(0): the memory and the launches of the kernels in `axeb_kernels::ilu`.

use axeb_core::{Error, Result, Scalar};
use axeb_device::{Buffer, GpuInfo, Halt, Launch};
use axeb_graph::tune;
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::{
    Factor, Fault, FindLinks, FindSources, Link, SLACK_SLOTS, Sources, Sweep, relay_shared_bytes,
};
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::{Ptr, Sums};

use crate::layout::{Layout, sweep_threads};
use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

pub(crate) struct Ilu0<T> {
    relaxation: T,
    links: Buffer<Link>,
    changed_rows: Buffer<u8>,
    /// For the forward and the backward sweep of a GPU.
    sources: [Buffer<Sources>; 2],
    factor: Buffer<T>,
    /// Upper blocks in the making. Empty on the CPU, and where the graph has no triangles.
    unfinished: Buffer<T>,
    scratch: Buffer<T>,
    /// The forward sweep's result, which on a GPU is pending between applications.
    halfway: Buffer<T>,
    result: Buffer<Sums>,
}

impl<T: Scalar> Ilu0<T> {
    pub fn analyze(matrix: &Matrix<T>, relaxation: f64) -> Result<Self> {
        let layout = &matrix.layout;
        let device = &layout.device;
        let links = device.zeros(layout.upper_slot)?;
        let changed_rows = device.zeros(layout.block_rows)?;
        let result = device.zeros::<Sums>(1)?;
        let kernel = FindLinks {
            layout: layout.arrays(),
            links: links.ptr(),
            changed_rows: changed_rows.ptr(),
            result: result.ptr(),
        };
        // SAFETY: the buffers were sized above.
        unsafe { Launch::new(kernel, layout.block_rows).run(device)? };

        let on_gpu = device.gpu_info().is_some();
        let has_changed_rows = result.first()?.0[0] > 0.0;
        let upper_slots = layout.diagonal_slot - layout.upper_slot;
        let unfinished_slots = if on_gpu && has_changed_rows { upper_slots } else { 0 };
        let scratch_rows = if is_fixed::<T>(layout) { 0 } else { layout.block_rows };
        let slack = if is_fixed::<T>(layout) { layout.values_in(SLACK_SLOTS) } else { 0 };
        let mut halfway = device.zeros(if on_gpu { layout.rows() } else { 0 })?;
        halfway.fill_bytes(0..halfway.len(), PENDING_BYTE)?;
        Ok(Self {
            relaxation: T::from_real(relaxation),
            links,
            changed_rows,
            sources: find_sources::<T>(layout)?,
            factor: device.zeros(layout.value_count().saturating_add(slack))?,
            unfinished: device.zeros(layout.values_in(unfinished_slots))?,
            scratch: device
                .zeros(scratch_rows.saturating_mul(Factor::<T>::scratch_len(layout.block_size)))?,
            halfway,
            result,
        })
    }

    /// `[input, output, other_output]` are as in [`Sweep`].
    unsafe fn sweep<const FORWARD: bool>(
        &self,
        layout: &Layout,
        [input, output, other_output]: [Ptr<T>; 3],
        halt: Halt,
    ) -> Result<()>
    where
        Sweep<T, FORWARD>: Declared,
    {
        let kernel = Sweep::<T, FORWARD> {
            layout: layout.arrays(),
            tiles: layout.tiles(),
            sources: self.sources[usize::from(!FORWARD)].ptr(),
            factor: self.factor.ptr(),
            input,
            output,
            other_output,
            relaxation: self.relaxation,
            prefetch: tune("T_PF_SWEEP", 0),
        };
        let size = layout.block_size;
        let block = |gpu: &GpuInfo| {
            let threads = sweep_threads(gpu, size * size_of::<T>());
            let in_steps = is_fixed::<T>(layout);
            (threads, if in_steps { relay_shared_bytes::<T>(size, threads) } else { 0 })
        };
        // SAFETY: the caller's contract.
        unsafe { layout.sweep(kernel, FORWARD, halt, block) }
    }
}

/// Whether the block size has code of its own.
fn is_fixed<T: Scalar>(layout: &Layout) -> bool {
    Factor::<T>::entry(layout.block_size).is_fixed()
}

fn find_sources<T: Scalar>(layout: &Layout) -> Result<[Buffer<Sources>; 2]> {
    let device = &layout.device;
    let is_needed = device.gpu_info().is_some() && is_fixed::<T>(layout);
    let table = || device.zeros(if is_needed { layout.block_rows + SLACK_SLOTS } else { 0 });
    let (forward, backward) = (table()?, table()?);
    if is_needed {
        let kernel = FindSources {
            layout: layout.arrays(),
            tile_slices: layout.tiles().first_slices,
            tiles: layout.tile_count(),
            scalar_bytes: size_of::<T>(),
            forward: forward.ptr(),
            backward: backward.ptr(),
        };
        // SAFETY: the tables were sized above.
        unsafe {
            Launch::new(kernel, layout.block_rows).block_size(layout.block_size).run(device)?
        };
    }
    Ok([forward, backward])
}

/// The threads and the shared bytes of a block of the factorisation.
fn factor_block<T: Scalar>(gpu: &GpuInfo, layout: &Layout) -> (usize, usize) {
    let size = layout.block_size;
    let warp_bytes =
        if is_fixed::<T>(layout) { Factor::<T>::shared_bytes_per_warp(size) } else { 1 };
    let by_registers = tune("T_FACTOR_WARPS", 16);
    let warps = by_registers.min(gpu.max_threads / WARP).min(gpu.max_shared_bytes / warp_bytes);
    (warps * WARP, warps * warp_bytes)
}

impl<T: Scalar> Preconditioner<T> for Ilu0<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let layout = &matrix.layout;
        let upper = layout.values_in(layout.upper_slot)..layout.values_in(layout.diagonal_slot);
        let mut unfinished = self.factor.ptr();
        if layout.device.gpu_info().is_some() {
            unfinished = self.unfinished.ptr().back(upper.start);
            self.factor.fill_bytes(upper, PENDING_BYTE)?;
        }
        let kernel = Factor {
            layout: layout.arrays(),
            tiles: layout.tiles(),
            links: self.links.ptr(),
            changed_rows: self.changed_rows.ptr(),
            matrix: matrix.values.ptr(),
            weights: matrix.weights.ptr(),
            factor: self.factor.ptr(),
            unfinished,
            scratch: self.scratch.ptr(),
            result: self.result.ptr(),
            prefetch: tune("T_PF_FACTOR", 0),
        };
        // SAFETY: the buffers were sized for this layout in `analyze`.
        unsafe { layout.sweep(kernel, true, Ptr::NULL, |gpu| factor_block::<T>(gpu, layout))? };
        let result = self.result.first()?;
        match Fault::first(&result) {
            Some((block_row, Fault::Singular)) => Err(Error::SingularBlock { block_row }),
            Some((block_row, Fault::Overflow)) => Err(Error::FactorOverflow { block_row }),
            None => Ok(Some(result.0[1] as usize)),
        }
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let layout = &matrix.layout;
        let halfway = if layout.device.gpu_info().is_some() { self.halfway.ptr() } else { output };
        // SAFETY: the caller's contract. On a GPU each sweep leaves the other's output pending.
        unsafe {
            self.sweep::<true>(layout, [input, halfway, output], halt)?;
            self.sweep::<false>(layout, [halfway, output, halfway], halt)
        }
    }
}
