//! One device's part of a state.

use axeb_core::{C64, Result};
use axeb_device::{Buffer, Device, Grid, Launch};
use axeb_kernels::entry::Declared;
use axeb_kernels::state::{Pack, Pass, SLOT_BITS, Step};
use axeb_kernels::{Ptr, Sums};
use rayon::prelude::*;

use crate::program::{MOST_ENTRIES, MOST_STEPS, Program};
use crate::{Amplitude, qubits};

/// The threads of a multiprocessor that have registers for their slots.
const RESIDENT_THREADS: usize = 512;
/// The CPU's tiles are dealt out in so many tasks at most.
const MOST_TASKS: usize = 256;

pub(crate) struct Share<T> {
    pub amplitudes: Buffer<T>,
    /// The index of the first.
    pub first_index: u64,
    /// Where amplitudes leave for another device, and where they arrive.
    pub docks: [Buffer<T>; 2],
    pub result: Buffer<Sums>,
    steps: Buffer<Step>,
    entries: Buffer<T>,
}

impl<T: Amplitude> Share<T> {
    /// Zeros for so many qubits.
    pub fn new(device: &Device, qubits: usize, number: usize, dock_len: usize) -> Result<Self> {
        Ok(Self {
            amplitudes: device.zeros(1 << qubits)?,
            first_index: (number as u64) << qubits,
            docks: [device.unwritten(dock_len)?, device.unwritten(dock_len)?],
            result: device.zeros(1)?,
            steps: device.unwritten(MOST_STEPS)?,
            entries: device.unwritten(MOST_ENTRIES)?,
        })
    }

    pub fn device(&self) -> &Device {
        self.amplitudes.device()
    }

    /// The qubits that tell its amplitudes apart.
    pub fn qubits(&self) -> u64 {
        self.amplitudes.len() as u64 - 1
    }

    /// Whether it has amplitudes in which all these qubits are 1.
    pub fn meets(&self, controls: u64) -> bool {
        controls & !(self.first_index | self.qubits()) == 0
    }

    /// Waits for the sum that a kernel leaves in `result`.
    pub fn sum(&self) -> Result<C64> {
        self.result.first().map(|Sums([re, im, ..])| C64::new(re, im))
    }

    /// Queues a copy to or from a packed matrix.
    ///
    /// # Safety
    ///
    /// The kernel's qubits, and `first`, are apart and the share's own. The matrix is on its device.
    pub unsafe fn pack(&self, first: u64, kernel: Pack<T>) -> Result<()> {
        let kernel = Pack { amplitudes: self.amplitudes.ptr().at(first as usize), ..kernel };
        let items = 1 << qubits::count(kernel.rows | kernel.columns);
        // SAFETY: the caller's contract.
        unsafe { Launch::new(kernel, items).resident_threads(usize::MAX).run(self.device()) }
    }

    /// Queues a pass.
    pub fn run(&mut self, program: &Program<T>) -> Result<()> {
        if !self.meets(program.common_controls) {
            return Ok(());
        }
        self.steps.write(&program.steps)?;
        self.entries.write(&program.entries)?;
        // SAFETY: the program is for this kind of device, and only `C64` has steps on tensor cores.
        match program.steps.iter().any(|step| step.is_tensor == 1) {
            true => unsafe { self.launch::<C64, true>(program) },
            false => unsafe { self.launch::<T, false>(program) },
        }
    }

    unsafe fn launch<U: Amplitude, const IS_TENSOR: bool>(&self, program: &Program<T>) -> Result<()>
    where
        Pass<U, IS_TENSOR>: Declared,
    {
        let &Program { tile, abreast, .. } = program;
        let ones = program.common_controls & self.qubits();
        let across = self.qubits() & !tile & !ones;
        let kernel = Pass::<U, IS_TENSOR> {
            amplitudes: Ptr::cast(self.amplitudes.ptr()),
            first_index: self.first_index,
            tile,
            abreast,
            across,
            ones,
            steps: self.steps.ptr(),
            len: program.steps.len(),
            entries: self.entries.ptr().cast(),
        };
        let (tiles, tile_len) = (1usize << qubits::count(across), 1 << qubits::count(tile));
        let threads = tile_len >> SLOT_BITS;
        let resident = RESIDENT_THREADS.div_ceil(threads);
        let grid =
            Grid { blocks: tiles, threads, shared_bytes: tile_len * size_of::<T>(), resident };
        let (device, each) = (self.device(), tiles.div_ceil(MOST_TASKS));
        // SAFETY: the caller's contract, and tiles are independent.
        unsafe {
            Launch::new(kernel, tiles).run_ordered(
                device,
                |_| grid,
                |run| {
                    let task = |task: usize| _ = run(task * each..(task + 1) * each);
                    match tiles {
                        1 => task(0),
                        _ => device
                            .install(tile_len, || (0..tiles / each).into_par_iter().for_each(task)),
                    }
                    Sums::ZERO
                },
            )
        }
    }
}
