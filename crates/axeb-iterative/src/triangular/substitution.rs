//! One substitution on a device.

use axeb_core::{Error, Result, Scalar};
use axeb_device::{Buffer, Device, GpuInfo, Grid, Launch};
use axeb_graph::triangular::{Outline, Work};
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::Queue;
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::triangular::{
    Lines, LoadTriangle, Operands, PACK_BYTES, Panel, Slice, SubstituteRows, SubstituteSlices,
};
use axeb_kernels::{Ptr, Sums, first_marked};

use super::plan::{Scheduled, Step};
use crate::pipeline::Pipeline;

/// With this many packs or more, a lane takes four of them, and otherwise two.
const WIDE_PACKS: usize = 16;
/// Two blocks of this many warps leave each thread 128 registers.
const WARPS: usize = 8;
const RESIDENT: usize = 2;
/// Warps run so many levels ahead: the first if they fill the GPU anyway, and the second if not.
const LEVELS_AHEAD: [usize; 2] = [2, 8];

pub(super) struct Substitution<T> {
    rows: usize,
    conjugates: bool,
    targets: Buffer<u32>,
    columns: Buffer<u32>,
    sources: Buffer<u32>,
    /// The slots, the inside entries, and from `first_diagonal` on the inverses.
    values: Buffer<T>,
    first_diagonal: usize,
    faults: Buffer<Sums>,
    order: Order,
}

enum Order {
    Cpu(CpuOrder),
    Gpu(GpuOrder),
}

struct CpuOrder {
    starts: Buffer<u32>,
    pipeline: Pipeline,
    block_size: usize,
    is_forward: bool,
}

struct GpuOrder {
    slices: Buffer<Slice>,
    tickets: Buffer<u32>,
    outline: Outline,
}

impl GpuOrder {
    fn new(slices: Buffer<Slice>, outline: Outline) -> Result<Self> {
        Ok(Self { tickets: slices.device().zeros(Queue::TICKET_WORDS)?, slices, outline })
    }

    fn grid<T>(&self, gpu: &GpuInfo, pieces: usize) -> Grid {
        let warp_bytes = self.outline.most_steps as usize * WARP * size_of::<T>();
        let warps = if WARPS * warp_bytes <= gpu.max_shared_bytes { WARPS } else { WARPS / 2 };
        let shared_bytes = warps * warp_bytes;
        let resident = RESIDENT.min(gpu.max_shared_bytes / shared_bytes.max(1));
        let [least, most] = LEVELS_AHEAD.map(|levels| {
            ((levels * self.outline.widest_level).min(self.slices.len()) * pieces).div_ceil(warps)
        });
        let blocks =
            gpu.multiprocessors.clamp(least, most).clamp(1, resident * gpu.multiprocessors);
        Grid { blocks, threads: warps * WARP, shared_bytes, resident }
    }
}

impl<T: Scalar> Substitution<T> {
    pub fn new(device: &Device, step: &Step) -> Result<Self> {
        let &Step { ref schedule, rows, block_size, is_forward, conjugates, .. } = step;
        let (order, [targets, columns, sources], first_diagonal) = match schedule {
            Scheduled::OnHost(made, groups) => {
                let order = match &made.work {
                    Work::Rows(starts) => Order::Cpu(CpuOrder {
                        starts: device.upload(starts)?,
                        pipeline: Pipeline::new(groups, block_size),
                        block_size,
                        is_forward,
                    }),
                    Work::Slices(slices, outline) => {
                        Order::Gpu(GpuOrder::new(device.upload(slices)?, *outline)?)
                    }
                };
                let arrays = [&made.targets, &made.columns, &made.sources];
                (order, arrays.map(|array| device.upload(array)), made.first_diagonal)
            }
            Scheduled::OnGpu(made) => {
                let order =
                    Order::Gpu(GpuOrder::new(device.duplicate(&made.slices)?, made.outline)?);
                let arrays = [&made.targets, &made.columns, &made.sources];
                (order, arrays.map(|array| device.duplicate(array)), made.first_diagonal)
            }
        };
        let targets = targets?;
        Ok(Self {
            rows,
            conjugates,
            columns: columns?,
            sources: sources?,
            values: device.unwritten(first_diagonal + targets.len())?,
            targets,
            first_diagonal,
            faults: device.zeros(1)?,
            order,
        })
    }

    fn device(&self) -> &Device {
        self.values.device()
    }

    /// Gathers the values. `place_of` gives the row and the column of each.
    ///
    /// # Safety
    ///
    /// `given` points to the values of the analysed pattern, on the device.
    pub unsafe fn load(
        &mut self,
        given: Ptr<T>,
        place_of: impl Fn(usize) -> Result<(usize, usize)>,
    ) -> Result<()> {
        let kernel = LoadTriangle {
            given,
            sources: self.sources.ptr(),
            values: self.values.ptr(),
            first_diagonal: self.first_diagonal,
            first_stray: self.values.len(),
            result: self.faults.ptr(),
            conjugates: self.conjugates,
        };
        // SAFETY: the caller vouches for `given`, and the rest was sized in `new`.
        unsafe {
            Launch::new(kernel, self.sources.len())
                .resident_threads(usize::MAX)
                .run(self.device())?
        };
        let faults = self.faults.first()?.0.map(first_marked);
        let Some(&index) = faults.iter().flatten().next() else { return Ok(()) };
        let (row, column) = place_of(index)?;
        Err(match faults {
            [Some(_), ..] => Error::EntryNotFinite { row, column, precision: T::NAME },
            [_, Some(_), ..] => Error::NotTriangular { row, column },
            _ => Error::SingularTriangle { row },
        })
    }

    fn lines(&self) -> Lines<T> {
        let (values, inverses) = (self.values.ptr(), self.values.ptr().at(self.first_diagonal));
        Lines { targets: self.targets.ptr(), inverses, columns: self.columns.ptr(), values }
    }

    /// Queues `output = scale T^-1 input`.
    ///
    /// # Safety
    ///
    /// The panels are the same or apart, and each is `count` columns on the device. On the CPU, the
    /// entries of a row are consecutive.
    pub unsafe fn run(
        &self,
        input: Panel<T>,
        output: Panel<T>,
        count: usize,
        scale: T,
    ) -> Result<()> {
        let operands = Operands {
            input,
            output: Panel::NONE,
            work: output.first,
            pitch: output.row_stride,
            count,
            scale,
        };
        // SAFETY, throughout: the caller's contract.
        match &self.order {
            Order::Cpu(order) => unsafe { self.run_on_cpu(order, operands) },
            Order::Gpu(order) => unsafe { self.run_on_gpu(order, operands, output) },
        }
    }

    unsafe fn run_on_cpu(&self, order: &CpuOrder, operands: Operands<T>) -> Result<()> {
        let kernel = SubstituteRows { lines: self.lines(), starts: order.starts.ptr(), operands };
        let (rows, size) = (self.rows, order.block_size);
        let lines_of = |positions: std::ops::Range<usize>| match order.is_forward {
            true => positions.start * size..positions.end * size,
            false => rows - positions.end * size..rows - positions.start * size,
        };
        // SAFETY: the caller's contract, and the pipeline keeps the order.
        unsafe {
            Launch::new(kernel, rows).run_ordered(
                self.device(),
                |_| unreachable!(),
                |run| {
                    order.pipeline.run::<SubstituteRows<T>>(order.is_forward, &|positions| {
                        run(lines_of(positions))
                    })
                },
            )
        }
    }

    /// `operands` works in `output` only if that is packed and aligned, and is not the input.
    unsafe fn run_on_gpu(
        &self,
        order: &GpuOrder,
        mut operands: Operands<T>,
        output: Panel<T>,
    ) -> Result<()> {
        let (count, each) = (operands.count, PACK_BYTES / size_of::<T>());
        let pitch = if count == 1 { 1 } else { count.next_multiple_of(each) };
        let is_packed = count == 1
            || (count == pitch
                && output.column_stride == 1
                && output.first.0.addr().is_multiple_of(PACK_BYTES));
        let needs_work =
            !is_packed || output.row_stride != pitch || output.first.0 == operands.input.first.0;

        let work_len = if needs_work { self.rows * pitch } else { 0 };
        let mut scratch = self.device().scratch(work_len + order.outline.partial_sums * pitch)?;
        scratch.fill_bytes(0..scratch.len(), PENDING_BYTE)?;
        if needs_work {
            operands = Operands { output, work: scratch.ptr(), pitch, ..operands };
        } else {
            // SAFETY: the output is packed, so these bytes are its own.
            unsafe { self.device().fill(output.first, self.rows * pitch, PENDING_BYTE)? };
        }
        let partial_sums = scratch.ptr().at(work_len).back(self.rows * pitch);
        // SAFETY: the caller's contract, and all that is polled for is pending.
        unsafe {
            match count.div_ceil(each) {
                _ if count == 1 => self.launch::<0>(order, operands, partial_sums, 1),
                packs if packs < WIDE_PACKS => {
                    self.launch::<2>(order, operands, partial_sums, packs.div_ceil(2))
                }
                packs => self.launch::<4>(order, operands, partial_sums, packs.div_ceil(4)),
            }
        }
    }

    unsafe fn launch<const PACKS: usize>(
        &self,
        order: &GpuOrder,
        operands: Operands<T>,
        partial_sums: Ptr<T>,
        pieces: usize,
    ) -> Result<()>
    where
        SubstituteSlices<T, PACKS>: Declared,
    {
        let pieces = pieces.next_power_of_two();
        let kernel = SubstituteSlices::<T, PACKS> {
            lines: self.lines(),
            insides: self.values.ptr().at(self.columns.len()),
            slices: order.slices.ptr(),
            queue: Queue {
                slices: Ptr::NULL,
                len: order.slices.len(),
                tickets: order.tickets.ptr(),
            },
            operands,
            partial_sums,
            rows: self.rows as u32,
            pieces_log: pieces.ilog2(),
            most_steps: order.outline.most_steps,
        };
        let grid = |gpu: &GpuInfo| order.grid::<T>(gpu, pieces);
        // SAFETY: the caller's contract, and tickets keep the order.
        unsafe { Launch::new(kernel, 0).run_grid(self.device(), grid) }
    }
}
