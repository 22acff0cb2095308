//! The sliced layout of a pattern on a device: the result of the analysis.

use axeb_core::Result;
use axeb_device::{Buffer, Device, GpuInfo, Grid, Launch, MAX_REDUCING_BLOCKS};
use axeb_graph::{GpuShape, Levels, Slices, Tiling, tune};
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::{STEP_SLICES, Tiles, slice_rows};
use axeb_kernels::simt::WARP;
use axeb_kernels::sliced::{self, IndexColumns, IndexSlices, Part};

use crate::pipeline::Pipeline;

/// The threads in a block of a sweep: as many groups of warps as the registers allow.
pub(crate) fn sweep_threads(gpu: &GpuInfo, column_bytes: usize) -> usize {
    let groups = tune("T_GROUPS", if column_bytes <= 32 { 6 } else { 4 });
    gpu.max_threads.min(groups * STEP_SLICES * WARP)
}

/// The owner of the arrays that [`sliced::Layout`] points to.
pub(crate) struct Layout {
    pub device: Device,
    pub block_size: usize,
    pub block_rows: usize,
    pub slices: usize,
    /// The first upper slot.
    pub upper_slot: usize,
    /// The first diagonal slot.
    pub diagonal_slot: usize,
    slice_positions: Buffer<u32>,
    lower_slots: Buffer<u32>,
    upper_slots: Buffer<u32>,
    lower_parts: Buffer<Part>,
    upper_parts: Buffer<Part>,
    columns: Buffer<u32>,
    slice_of: Buffer<u32>,
    row_at: Buffer<u32>,
    position_of: Buffer<u32>,
    row_starts: Buffer<u32>,
    row_columns: Buffer<u32>,
    lower_counts: Buffer<u32>,
    tile_slices: Buffer<u32>,
    tickets: Buffer<u32>,
    pipeline: Pipeline,
}

impl Layout {
    pub fn new<T>(device: &Device, levels: &Levels, block_size: usize) -> Result<Self> {
        let pattern = levels.pattern();
        let started = std::time::Instant::now();
        let (slices, pipeline) = match device.gpu_info() {
            Some(gpu) => {
                let shape = GpuShape {
                    slice_rows: slice_rows(block_size),
                    step_slices: STEP_SLICES,
                    steps_in_flight: sweep_threads(gpu, block_size * size_of::<T>())
                        / (STEP_SLICES * WARP),
                    workers: gpu.multiprocessors,
                    max_tiles: MAX_REDUCING_BLOCKS,
                };
                (Slices::for_gpu(levels, shape)?, Pipeline::new(&[], block_size))
            }
            None => {
                let tiling = Tiling::new(levels, Pipeline::tiles_for(levels, block_size), 1)?;
                let pipeline = Pipeline::new(&tiling.groups()?, block_size);
                (Slices::for_cpu(levels, tiling.order()?)?, pipeline)
            }
        };
        let sliced_at = started.elapsed();
        let (block_rows, slice_count) = (pattern.rows(), slices.positions.len() - 1);
        let diagonal_slot = slices.upper_slots[slice_count] as usize;
        let part_count = if device.gpu_info().is_some() { slice_count } else { 0 };
        let layout = Self {
            device: device.clone(),
            block_size,
            block_rows,
            slices: slice_count,
            upper_slot: slices.upper_slots[0] as usize,
            diagonal_slot,
            slice_positions: device.upload(&slices.positions)?,
            lower_slots: device.upload(&slices.lower_slots)?,
            upper_slots: device.upload(&slices.upper_slots)?,
            lower_parts: device.zeros(part_count)?,
            upper_parts: device.zeros(part_count)?,
            columns: device.zeros(diagonal_slot)?,
            slice_of: device.zeros(block_rows)?,
            row_at: device.upload(&slices.order)?,
            position_of: device.zeros(block_rows)?,
            row_starts: device.upload(pattern.row_starts())?,
            row_columns: device.upload(pattern.columns())?,
            lower_counts: device.upload(levels.lower_counts())?,
            tile_slices: device.upload(&slices.tiles)?,
            tickets: device.zeros(1)?,
            pipeline,
        };
        if tune("T_VERBOSE", 0) == 1 {
            eprintln!(
                "tiles {} slices {slice_count} slots {} of {}; sliced {sliced_at:?} uploaded {:?}",
                slices.tiles.len(),
                diagonal_slot + block_rows,
                pattern.columns().len(),
                started.elapsed()
            );
        }
        // SAFETY: the arrays above describe `pattern`, and these two kernels fill in the rest.
        unsafe {
            Launch::new(IndexSlices(layout.arrays()), slice_count).run(device)?;
            Launch::new(IndexColumns(layout.arrays()), block_rows).run(device)?;
        }
        Ok(layout)
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.block_rows * self.block_size
    }

    /// The values in a number of slots.
    pub fn values_in(&self, slots: usize) -> usize {
        slots.saturating_mul(self.block_size.pow(2))
    }

    /// The values in all slots.
    pub fn value_count(&self) -> usize {
        self.values_in(self.diagonal_slot + self.block_rows)
    }

    pub fn arrays(&self) -> sliced::Layout {
        sliced::Layout {
            diagonal_slot: self.diagonal_slot,
            slice_positions: self.slice_positions.ptr(),
            lower_slots: self.lower_slots.ptr(),
            upper_slots: self.upper_slots.ptr(),
            lower_parts: self.lower_parts.ptr(),
            upper_parts: self.upper_parts.ptr(),
            columns: self.columns.ptr(),
            slice_of: self.slice_of.ptr(),
            row_at: self.row_at.ptr(),
            position_of: self.position_of.ptr(),
            row_starts: self.row_starts.ptr(),
            row_columns: self.row_columns.ptr(),
            lower_counts: self.lower_counts.ptr(),
        }
    }

    pub fn tile_count(&self) -> usize {
        self.tile_slices.len() - 1
    }

    pub fn tiles(&self) -> Tiles {
        Tiles { first_slices: self.tile_slices.ptr(), tickets: self.tickets.ptr() }
    }

    /// A launch over all scalar rows.
    pub fn over_rows<K: Declared>(&self, kernel: K) -> Launch<K> {
        Launch::new(kernel, self.rows()).block_size(self.block_size)
    }

    /// Runs a kernel on every position, each after those that it depends on in this direction.
    /// `block` gives the threads and the shared bytes of a thread block on a GPU.
    ///
    /// # Safety
    ///
    /// As for [`Launch::run_ordered`].
    pub unsafe fn sweep<K: Declared>(
        &self,
        kernel: K,
        forward: bool,
        halt: axeb_device::Halt,
        block: impl FnOnce(&GpuInfo) -> (usize, usize),
    ) -> Result<()> {
        if self.block_rows == 0 {
            return Ok(());
        }
        let grid = |gpu: &GpuInfo| {
            let (threads, shared_bytes) = block(gpu);
            Grid {
                blocks: self.tile_count(),
                threads,
                shared_bytes,
                resident: tune("T_RESIDENT", 1),
            }
        };
        let launch = Launch::new(kernel, self.block_rows).block_size(self.block_size).unless(halt);
        // SAFETY: the caller's contract, and both schedules keep the order.
        unsafe {
            launch.run_ordered(&self.device, grid, |run| self.pipeline.run::<K>(forward, run))
        }
    }
}
