//! The sliced layout of a pattern on a device: the result of the analysis.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device, GpuInfo, Grid, Halt, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::{Queue, Tiles};
use axeb_kernels::simt::WARP;
use axeb_kernels::sliced::{self, IndexColumns, IndexSlices, Part};

use crate::Plan;
use crate::pipeline::Pipeline;

/// The owner of the arrays that [`sliced::Layout`] points to.
pub(crate) struct Layout {
    pub device: Device,
    pub block_size: usize,
    pub block_rows: usize,
    pub slices: usize,
    /// The block rows in an average level.
    pub mean_width: usize,
    /// The first upper slot.
    pub upper_slot: usize,
    /// The first diagonal slot.
    pub diagonal_slot: usize,
    /// The most slots, and the most lower slots, in any slice.
    pub fullest_slice: (usize, usize),
    slice_positions: Buffer<u32>,
    lower_slots: Buffer<u32>,
    upper_slots: Buffer<u32>,
    lower_parts: Buffer<Part>,
    upper_parts: Buffer<Part>,
    columns: Buffer<u32>,
    slice_of: Buffer<u32>,
    pub row_at: Buffer<u32>,
    position_of: Buffer<u32>,
    row_starts: Buffer<u32>,
    row_columns: Buffer<u32>,
    lower_counts: Buffer<u32>,
    by_level: Buffer<u32>,
    widest_level: usize,
    has_long_rows: bool,
    tile_slices: Buffer<u32>,
    step_slices: usize,
    tile_warps: usize,
    tickets: Buffer<u32>,
    pipeline: Pipeline,
}

impl Layout {
    pub fn new<T: Scalar>(device: &Device, plan: &Plan<T>) -> Result<Self> {
        let &Plan { levels, block_size, ref slices, .. } = plan;
        let pattern = levels.pattern();
        let (block_rows, slice_count) = (pattern.rows(), slices.positions.len() - 1);
        let diagonal_slot = slices.upper_slots[slice_count] as usize;
        let part_count = if device.gpu_info().is_some() { slice_count } else { 0 };
        let [row_starts, row_columns] = match plan.resident {
            Some(own) => [device.duplicate(own.row_starts())?, device.duplicate(own.columns())?],
            None => [device.upload(pattern.row_starts())?, device.upload(pattern.columns())?],
        };
        let layout = Self {
            device: device.clone(),
            block_size,
            block_rows,
            slices: slice_count,
            mean_width: levels.mean_width(),
            upper_slot: slices.upper_slots[0] as usize,
            diagonal_slot,
            fullest_slice: plan.fullest_slice,
            slice_positions: device.upload(&slices.positions)?,
            lower_slots: device.upload(&slices.lower_slots)?,
            upper_slots: device.upload(&slices.upper_slots)?,
            lower_parts: device.zeros(part_count)?,
            upper_parts: device.zeros(part_count)?,
            columns: device.zeros(diagonal_slot)?,
            slice_of: device.zeros(block_rows)?,
            row_at: device.upload(&slices.order)?,
            position_of: device.zeros(block_rows)?,
            row_starts,
            row_columns,
            lower_counts: device.upload(levels.lower_counts())?,
            by_level: device.upload(&slices.by_level)?,
            widest_level: slices.widest_level,
            has_long_rows: plan.longest_row > sliced::LONG_ROW,
            tile_slices: device.upload(&slices.tiles)?,
            step_slices: slices.step_slices,
            tile_warps: plan.tile_warps,
            tickets: device.zeros(Queue::TICKET_WORDS)?,
            pipeline: Pipeline::new(&plan.groups, block_size),
        };
        // SAFETY: the arrays above describe `pattern`, and these two kernels fill in the rest.
        unsafe {
            Launch::new(IndexSlices(layout.arrays()), slice_count).run(device)?;
            Launch::new(IndexColumns { layout: layout.arrays() }, block_rows).run(device)?;
        }
        Ok(layout)
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.block_rows * self.block_size
    }

    /// A vector of the system as a buffer.
    ///
    /// # Safety
    ///
    /// It is one, and it outlives the buffer.
    pub unsafe fn lend<T: Scalar>(&self, vector: Ptr<T>) -> Result<Buffer<T>> {
        // A rehearsal's buffers have no addresses.
        let first = if self.device.is_rehearsal() { std::ptr::dangling_mut() } else { vector.0 };
        // SAFETY: the caller's contract.
        unsafe { Buffer::borrow(&self.device, first, self.rows()) }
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
            has_long_rows: self.has_long_rows,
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

    /// The tiles of a GPU's sweeps, if it has any, and their number.
    pub fn tiles(&self) -> Option<(Tiles, usize)> {
        let tiles = Tiles { first_slices: self.tile_slices.ptr(), step_slices: self.step_slices };
        Some((tiles, self.tile_slices.len().checked_sub(1)?))
    }

    /// The threads that run a tile: whole groups of warps.
    pub fn tile_threads(&self) -> usize {
        self.tile_warps / self.step_slices * self.step_slices * WARP
    }

    fn queue_len(&self) -> usize {
        if self.by_level.is_empty() { self.slices } else { self.by_level.len() }
    }

    pub fn queue(&self) -> Queue {
        Queue { slices: self.by_level.ptr(), len: self.queue_len(), tickets: self.tickets.ptr() }
    }

    /// A grid of blocks like `block` to empty the queue. Warps that run more than a few levels
    /// ahead would only slow the others with their polling.
    pub fn queue_grid(
        &self,
        gpu: &GpuInfo,
        block: Grid,
        levels_ahead: usize,
        warps_per_slice: usize,
    ) -> Grid {
        let wanted = (levels_ahead * self.widest_level).min(self.queue_len());
        let wanted = (wanted * warps_per_slice).div_ceil(block.threads / WARP);
        Grid { blocks: wanted.clamp(1, block.resident * gpu.multiprocessors), ..block }
    }

    /// A launch over all scalar rows.
    pub fn over_rows<K: Declared>(&self, kernel: K) -> Launch<K> {
        Launch::new(kernel, self.rows()).block_size(self.block_size)
    }

    /// Runs a kernel on every position, each after those that it depends on in this direction.
    ///
    /// # Safety
    ///
    /// As for [`Launch::run_ordered`].
    pub unsafe fn sweep<K: Declared>(
        &self,
        kernel: K,
        forward: bool,
        halt: Halt,
        grid: impl FnOnce(&GpuInfo) -> Grid,
    ) -> Result<()> {
        if self.block_rows == 0 {
            return Ok(());
        }
        let launch = Launch::new(kernel, self.block_rows).block_size(self.block_size).unless(halt);
        // SAFETY: the caller's contract, and both schedules keep the order.
        unsafe {
            launch.run_ordered(&self.device, grid, |run| self.pipeline.run::<K>(forward, run))
        }
    }
}
