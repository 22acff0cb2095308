//! Runs the steps of a factorisation.

use axeb_core::{Cancel, Result, Scalar};
use axeb_device::{Buffer, Device, GpuInfo, Grid, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::entry::Declared;
use axeb_kernels::frontal::{
    Child, FactorTiles, FrontEntry, PlacedFront, TILE_THREADS, TileTask, tile_shared_bytes,
};
use axeb_kernels::simt::TENSOR_CAPABILITY;

use super::steps::{Step, Steps, Transfer};
use crate::Symbolic;

/// The most blocks on a multiprocessor, which leaves each thread 168 registers.
const RESIDENT: usize = 3;

pub(crate) struct Factorizer<T> {
    steps: Vec<Step>,
    tasks: Buffer<TileTask>,
    fronts: Buffer<PlacedFront>,
    children: Buffer<Child>,
    cuts: Buffer<u32>,
    relative: Buffer<u32>,
    entry_starts: Buffer<u32>,
    entries: Buffer<FrontEntry>,
    /// The fault, the ticket, and then the counters of the rows of tiles.
    words: Buffer<u32>,
    /// The arena, or the window on it.
    pub memory: Buffer<T>,
}

impl<T: Scalar> Factorizer<T> {
    pub fn new(
        device: &Device,
        symbolic: &Symbolic,
        steps: &Steps,
        arena_len: usize,
    ) -> Result<Self> {
        let factorizer = Self {
            steps: steps.list.clone(),
            tasks: device.upload(&steps.tasks)?,
            fronts: device.upload(&steps.fronts)?,
            children: device.upload(&steps.children)?,
            cuts: device.upload(&steps.cuts)?,
            relative: device.upload(&symbolic.tree.relative)?,
            entry_starts: device.upload(&symbolic.entries.starts)?,
            entries: device.upload(&symbolic.entries.list)?,
            words: device.unwritten(2 + steps.counters)?,
            memory: device.zeros(steps.window.unwrap_or(arena_len))?,
        };
        if device.is_rehearsal() {
            // SAFETY: a rehearsal touches no memory.
            unsafe { factorizer.launch(&Step { tasks: 0..1, ..Step::default() }, Ptr::NULL)? };
        }
        Ok(factorizer)
    }

    /// Returns the first column whose pivot is not positive. `host` is the arena, if that is not on
    /// the GPU.
    ///
    /// # Safety
    ///
    /// `values` are those of the analysed pattern, on the GPU.
    pub unsafe fn run(
        &mut self,
        values: Ptr<T>,
        host: &mut [T],
        cancel: &Cancel,
    ) -> Result<Option<usize>> {
        self.words.clear()?;
        for step in &self.steps {
            cancel.check()?;
            for Transfer { host: range, gpu } in &step.uploads {
                self.memory.write_at(*gpu, &host[range.clone()])?;
            }
            // SAFETY: the caller's contract.
            unsafe { self.launch(step, values)? };
            for Transfer { host: range, gpu } in &step.downloads {
                self.memory.read_at(*gpu, &mut host[range.clone()])?;
            }
        }
        let fault = self.words.first()?;
        Ok((fault > 0).then_some(!fault as usize))
    }

    unsafe fn launch(&self, step: &Step, values: Ptr<T>) -> Result<()> {
        let gpu = self.memory.device().gpu_info();
        // SAFETY: the caller's contract.
        match gpu.is_some_and(|gpu| gpu.capability >= TENSOR_CAPABILITY.into()) {
            true => unsafe { self.launch_as::<true>(step, values) },
            false => unsafe { self.launch_as::<false>(step, values) },
        }
    }

    unsafe fn launch_as<const IS_TENSOR: bool>(&self, step: &Step, values: Ptr<T>) -> Result<()>
    where
        FactorTiles<T, IS_TENSOR>: Declared,
    {
        let kernel = FactorTiles::<T, IS_TENSOR> {
            tasks: self.tasks.ptr().at(step.tasks.start),
            ticket: self.words.ptr().at(1),
            fronts: self.fronts.ptr(),
            children: self.children.ptr(),
            cuts: self.cuts.ptr(),
            relative: self.relative.ptr(),
            entry_starts: self.entry_starts.ptr(),
            entries: self.entries.ptr(),
            values,
            arena: self.memory.ptr(),
            counters: self.words.ptr().at(2),

            fault: self.words.ptr(),
        };
        let grid = |gpu: &GpuInfo| {
            let shared_bytes = tile_shared_bytes::<T>();
            let resident = RESIDENT.min(gpu.max_shared_bytes / shared_bytes).max(1);
            Grid { blocks: step.tasks.len(), threads: TILE_THREADS, shared_bytes, resident }
        };
        // SAFETY: the caller vouches for `values`, the plan for the rest, and tickets keep the order.
        unsafe {
            Launch::new(kernel, 0).run_ordered(self.memory.device(), grid, |_| unreachable!())
        }
    }
}
