//! Eliminates all but the border of `[A11 A12; A21 0]`, and reads out what is left.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::sync::Arc;

use axeb_core::{Cancel, Error, Result, Scalar, memory, require};
use axeb_device::{Buffer, Device};
use axeb_kernels::frontal::Verdict;
use rayon::prelude::*;

use crate::arena::Arena;
use crate::{Plan, Symbolic, cpu, gpu};

/// A thread writes so many columns together, so that it reads their mirror images by cache lines.
const BAND: usize = 32;

enum Engine<T> {
    Cpu(cpu::Factorizer<T>, cpu::HostFactor<T>),
    /// With the arena, if the host keeps that.
    Gpu(Box<gpu::Factorizer<T>>, Vec<T>),
}

/// Room for a factorisation that stops at a [`crate::Border`].
pub struct PartialFactorization<T> {
    symbolic: Arc<Symbolic>,
    arena: Arc<Arena>,
    engine: Engine<T>,
    values: Buffer<T>,
}

impl<T: Scalar> PartialFactorization<T> {
    /// Takes all of the device's memory that it needs. That is of the kind that the plan was made for.
    pub fn new(device: &Device, plan: &Plan<T>) -> Result<Self> {
        let Plan { symbolic, arena, steps, .. } = plan;
        require!(
            steps.is_some() == device.gpu_info().is_some(),
            "the plan is for another kind of device"
        );
        let engine = match steps {
            None => Engine::Cpu(
                device.install(0, || cpu::Factorizer::new(symbolic, arena))?,
                cpu::HostFactor::new(symbolic, arena.len)?,
            ),
            Some(steps) => {
                let is_on_host = plan.is_out_of_core() && !device.is_rehearsal();
                let host = cpu::HostFactor::new(symbolic, if is_on_host { arena.len } else { 0 })?;
                let factorizer = gpu::Factorizer::new(device, symbolic, steps, arena)?;
                Engine::Gpu(Box::new(factorizer), host.memory)
            }
        };
        let values = device.zeros(symbolic.stored_values)?;
        Ok(Self { symbolic: Arc::clone(symbolic), arena: Arc::clone(arena), engine, values })
    }

    /// Eliminates `A11`. For LDL' and LU, `values` are scaled so that its rows have entries up to 1.
    pub fn factor(&mut self, values: &[T], cancel: &Cancel) -> Result<Verdict> {
        let Self { symbolic, arena, engine, values: buffer } = self;
        require!(values.len() == buffer.len(), "the values are not those of the analysed pattern");
        buffer.write(values)?;
        // SAFETY, throughout: the buffer is on the engine's device, and was sized for the pattern.
        let verdict = buffer.device().install(arena.len, || match engine {
            Engine::Cpu(factorizer, host) => unsafe {
                factorizer.run((symbolic, arena), buffer.ptr(), host, cancel)
            },
            Engine::Gpu(factorizer, host) => unsafe { factorizer.run(buffer.ptr(), host, cancel) },
        })?;
        match verdict.fault() {
            Some(column) => {
                Err(Error::NotPositiveDefinite { row: symbolic.order[column] as usize })
            }
            None => Ok(verdict),
        }
    }

    /// `-A21 A11^-1 A12` column by column, once it has been factored.
    pub fn complement(&self) -> Result<Vec<T>> {
        let (form, tree) = (self.symbolic.form(), &self.symbolic.tree);
        let (number, front) = (tree.fronts.len() - 1, &tree.fronts[tree.fronts.len() - 1]);
        let (start, len) = (self.arena.updates[number], self.arena.update_len_of::<T>(front));
        let mut copy: Vec<T>;
        let (sides, between) = match &self.engine {
            Engine::Gpu(factorizer, host) if host.is_empty() => {
                copy = memory::zeros(form.sides() * len)?;
                for (side, copy) in copy.chunks_mut(len).enumerate() {
                    factorizer.memory.read_at(factorizer.side_start(side) + start, copy)?;
                }
                (&copy[..], len)
            }
            Engine::Gpu(_, memory) | Engine::Cpu(_, cpu::HostFactor { memory, .. }) => {
                (&memory[start..], self.arena.len)
            }
        };
        let (lower, upper) = (sides, &sides[(form.sides() - 1) * between..]);
        let layout = self.arena.update::<T>(front);
        let entry = |row: usize, column: usize| match row.cmp(&column) {
            Equal if form.conjugates() => T::from_real(lower[layout.at(row, column)].re()),
            Equal | Greater => lower[layout.at(row, column)],
            Less => form.mirror(upper[layout.at(column, row)]),
        };
        let first = front.columns().start;
        let coupled =
            memory::collect(tree.below[front.below()].iter().map(|&row| row as usize - first))?;
        scatter(self.symbolic.rows() - first, &coupled, entry)
    }
}

/// A square matrix that is zero but for some rows and the same columns, which ascend.
fn scatter<T: Scalar>(
    size: usize,
    lines: &[usize],
    entry: impl Fn(usize, usize) -> T + Sync,
) -> Result<Vec<T>> {
    let mut matrix = memory::zeros(size * size)?;
    matrix.par_chunks_mut(BAND * size).enumerate().for_each(|(number, band)| {
        let left = number * BAND;
        let [first, end] =
            [left, left + BAND].map(|edge| lines.partition_point(|&line| line < edge));
        for (row, &target) in lines.iter().enumerate() {
            for column in first..end {
                band[(lines[column] - left) * size + target] = entry(row, column);
            }
        }
    });
    Ok(matrix)
}
