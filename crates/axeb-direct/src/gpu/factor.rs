//! Runs the steps of a factorisation.

use axeb_core::{Cancel, Result, Scalar};
use axeb_device::{Buffer, Device, GpuInfo, Grid, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::entry::Declared;
use axeb_kernels::frontal::{
    Child, FactorTiles, Form, FrontEntry, PlacedFront, SecondSide, TILE_THREADS, TileTask,
    Trapezoid, Verdict, tile_shared_bytes,
};
use axeb_kernels::simt::TENSOR_CAPABILITY;

use super::solve::work_len;
use super::steps::{Step, Steps, Transfer};
use crate::Symbolic;
use crate::arena::Arena;

/// The most blocks on a multiprocessor, which leaves each thread 168 registers.
const RESIDENT: usize = 3;
/// A tile of 8-byte entries needs more than that while it chooses pivots.
const RESIDENT_PIVOTED: usize = 2;

pub(crate) struct Factorizer<T> {
    form: Form,
    second_side: SecondSide,
    steps: Vec<Step>,
    tasks: Buffer<TileTask>,
    fronts: Buffer<PlacedFront>,
    children: Buffer<Child>,
    cuts: Buffer<u32>,
    relative: Buffer<u32>,
    entry_starts: Buffer<u32>,
    entries: Buffer<FrontEntry>,
    /// The verdict, the ticket, and then the counters of the rows of tiles.
    words: Buffer<u32>,
    /// The arena, or the window on it: one side after the other.
    pub memory: Buffer<T>,
    /// Cholesky keeps none.
    pub pivots: Buffer<T>,
}

const TICKET: usize = size_of::<Verdict>() / size_of::<u32>();

impl<T: Scalar> Factorizer<T> {
    /// If the whole arena is on the GPU, its last side leaves room for a solve after its panels.
    pub fn new(device: &Device, symbolic: &Symbolic, steps: &Steps, arena: &Arena) -> Result<Self> {
        let (form, columns) = (symbolic.form(), symbolic.rows());
        let last_len = steps.window.unwrap_or(arena.len.max(arena.panel_len + work_len(symbolic)));
        let elements = steps
            .window
            .unwrap_or(arena.len)
            .next_multiple_of(Trapezoid::LINE_BYTES / size_of::<T>());
        let factorizer = Self {
            form,
            second_side: SecondSide { columns, elements, counters: steps.counters },
            steps: steps.list.clone(),
            tasks: device.upload(&steps.tasks)?,
            fronts: device.upload(&steps.fronts)?,
            children: device.upload(&steps.children)?,
            cuts: device.upload(&steps.cuts)?,
            relative: device.upload(&symbolic.tree.relative)?,
            entry_starts: device.upload(&symbolic.entries.starts)?,
            entries: device.upload(&symbolic.entries.list)?,
            words: device.unwritten(TICKET + 1 + form.sides() * steps.counters)?,
            memory: device.zeros((form.sides() - 1) * elements + last_len)?,
            pivots: device.zeros(if form == Form::Cholesky { 0 } else { columns })?,
        };
        if device.is_rehearsal() {
            // SAFETY: a rehearsal touches no memory.
            unsafe { factorizer.launch(&Step { tasks: 0..1, ..Step::default() }, Ptr::NULL)? };
        }
        Ok(factorizer)
    }

    /// Where a side starts in `memory`.
    pub fn side_start(&self, side: usize) -> usize {
        side * self.second_side.elements
    }

    /// `host` is the arena, if that is not on the GPU.
    ///
    /// # Safety
    ///
    /// `values` are those of the analysed pattern, on the GPU.
    pub unsafe fn run(
        &mut self,
        values: Ptr<T>,
        host: &mut [T],
        cancel: &Cancel,
    ) -> Result<Verdict> {
        self.words.clear()?;
        let (sides, host_side) = (self.form.sides(), host.len() / self.form.sides());
        for step in &self.steps {
            cancel.check()?;
            for (side, Transfer { host: range, gpu }) in on_each_side(sides, &step.uploads) {
                self.memory.write_at(
                    self.side_start(side) + gpu,
                    &host[side * host_side..][range.clone()],
                )?;
            }
            // SAFETY: the caller's contract.
            unsafe { self.launch(step, values)? };
            for (side, Transfer { host: range, gpu }) in on_each_side(sides, &step.downloads) {
                self.memory.read_at(
                    self.side_start(side) + gpu,
                    &mut host[side * host_side..][range.clone()],
                )?;
            }
        }
        let mut verdict = [0; TICKET];
        self.words.read(&mut verdict)?;
        Ok(bytemuck::cast(verdict))
    }

    unsafe fn launch(&self, step: &Step, values: Ptr<T>) -> Result<()> {
        let gpu = self.memory.device().gpu_info();
        let is_tensor = gpu.is_some_and(|gpu| gpu.capability >= TENSOR_CAPABILITY.into());
        // SAFETY: the caller's contract.
        match (is_tensor, self.form != Form::Cholesky) {
            (true, true) => unsafe { self.launch_as::<true, true>(step, values) },
            (true, false) => unsafe { self.launch_as::<true, false>(step, values) },
            (false, true) => unsafe { self.launch_as::<false, true>(step, values) },
            (false, false) => unsafe { self.launch_as::<false, false>(step, values) },
        }
    }

    unsafe fn launch_as<const IS_TENSOR: bool, const IS_PIVOTED: bool>(
        &self,
        step: &Step,
        values: Ptr<T>,
    ) -> Result<()>
    where
        FactorTiles<T, IS_TENSOR, IS_PIVOTED>: Declared,
    {
        let kernel = FactorTiles::<T, IS_TENSOR, IS_PIVOTED> {
            form: self.form,
            tasks: self.tasks.ptr().at(step.tasks.start),
            ticket: self.words.ptr().at(TICKET),
            fronts: self.fronts.ptr(),
            children: self.children.ptr(),
            cuts: self.cuts.ptr(),
            relative: self.relative.ptr(),
            entry_starts: self.entry_starts.ptr(),
            entries: self.entries.ptr(),
            values,
            arena: self.memory.ptr(),
            counters: self.words.ptr().at(TICKET + 1),
            second_side: self.second_side,
            pivots: self.pivots.ptr(),
            verdict: self.words.ptr().cast(),
        };
        let grid = |gpu: &GpuInfo| {
            let shared_bytes = tile_shared_bytes::<T>();
            let most = if IS_PIVOTED && size_of::<T>() == size_of::<f64>() {
                RESIDENT_PIVOTED
            } else {
                RESIDENT
            };
            let resident = most.min(gpu.max_shared_bytes / shared_bytes).max(1);
            Grid { blocks: step.tasks.len(), threads: TILE_THREADS, shared_bytes, resident }
        };
        // SAFETY: the caller vouches for `values`, the plan for the rest, and tickets keep the order.
        unsafe { Launch::new(kernel, 0).run_grid(self.memory.device(), grid) }
    }
}

fn on_each_side(sides: usize, copies: &[Transfer]) -> impl Iterator<Item = (usize, &Transfer)> {
    (0..sides).flat_map(move |side| copies.iter().map(move |copy| (side, copy)))
}
