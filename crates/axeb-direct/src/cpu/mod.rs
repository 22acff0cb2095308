//! The CPU's part. Threads take the units of a stage, and share the work inside large fronts.

mod assemble;
mod front;
mod narrow;
mod solve;
mod stored;
mod windows;

use std::ops::Range;
use std::sync::Mutex;

use axeb_core::{Cancel, Result, Scalar, lock, memory};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Form, Verdict};
use rayon::prelude::*;

use crate::Symbolic;
use crate::arena::{Arena, Unit};
use front::FrontWork;

/// The columns in a block of a panel or an update.
pub(crate) const BLOCK_WIDTH: usize = 256;
/// With fewer flops, a whole factorisation is not worth waking another thread.
const PARALLEL_FLOPS: f64 = 1e6;

/// Pieces of `len`, but for the last.
#[inline]
fn cut(range: Range<usize>, len: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let count = if range.len() <= len { range.len().min(1) } else { range.len().div_ceil(len) };
    (0..count)
        .map(move |piece| range.start + piece * len..range.end.min(range.start + (piece + 1) * len))
}

/// Calls `work` on each item, with other threads if `is_shared`.
fn for_each<E: Sync>(items: &[E], is_shared: bool, work: impl Fn(&E) + Sync + Send) {
    if is_shared { items.par_iter().for_each(work) } else { items.iter().for_each(work) }
}

/// A factor in host memory.
pub(crate) struct HostFactor<T> {
    /// The arena: one side after the other.
    pub memory: Vec<T>,
    /// For Cholesky, the diagonal of the factor.
    pub pivots: Vec<T>,
    /// Those of the rows and of the columns. Cholesky has none.
    pub scales: [Vec<f64>; 2],
    /// For one right-hand side: the results, and the inbox.
    work: Vec<T>,
}

impl<T: Scalar> HostFactor<T> {
    pub fn new(symbolic: &Symbolic, side_len: usize) -> Result<Self> {
        let (form, rows) = (symbolic.form(), symbolic.rows());
        memory::check_fit::<T>(side_len.saturating_mul(form.sides()))?;
        let scales = || memory::zeros(if form == Form::Cholesky { 0 } else { rows });
        Ok(Self {
            memory: memory::zeros(side_len.saturating_mul(form.sides()))?,
            pivots: memory::zeros(rows)?,
            scales: [scales()?, scales()?],
            work: memory::zeros(rows + symbolic.inbox.slots.len())?,
        })
    }
}

pub(crate) struct Factorizer<T> {
    /// Those that no thread is using. Each has all sides.
    stacks: Mutex<Vec<Vec<T>>>,
    stack_len: usize,
}

impl<T: Scalar> Factorizer<T> {
    /// For the threads of the current pool.
    pub fn new(symbolic: &Symbolic, arena: &Arena) -> Result<Self> {
        let stack_len = arena.stack_len * symbolic.form().sides();
        let stacks = (0..rayon::current_num_threads().min(arena.schedule.units.len()))
            .map(|_| memory::zeros(stack_len));
        Ok(Self { stacks: Mutex::new(stacks.collect::<Result<_>>()?), stack_len })
    }

    /// # Safety
    ///
    /// `values` are those of the analysed pattern, in host memory.
    pub unsafe fn run(
        &self,
        (symbolic, arena): (&Symbolic, &Arena),
        values: Ptr<T>,
        factor: &mut HostFactor<T>,
        cancel: &Cancel,
    ) -> Result<Verdict> {
        assert_eq!(factor.memory.len(), arena.len * symbolic.form().sides());
        let (memory, pivots) = (Ptr(factor.memory.as_mut_ptr()), Ptr(factor.pivots.as_mut_ptr()));
        let (verdict, failure) = (Mutex::new(Verdict::default()), Mutex::new(Ok(())));
        let factor = |unit: Unit, stack: Ptr<T>| {
            let work = FrontWork { symbolic, arena, values, memory, pivots, stack, unit, cancel };
            // A fault comes first only if all columns before it are sound.
            let first_column = symbolic.tree.front(unit.first).columns().start;
            if lock(&verdict).fault().is_some_and(|fault| fault < first_column) {
                return;
            }
            let mut own = Verdict::default();
            for front in unit.first..=unit.root {
                if own.fault().is_none() {
                    // SAFETY: the arena keeps apart all that the units of a stage write.
                    own = own.and(unsafe { work.factor(front) });
                }
            }
            let mut whole = lock(&verdict);
            *whole = whole.and(own);
        };
        for stage in arena.schedule.stages() {
            for_each(stage, symbolic.flops > PARALLEL_FLOPS, |&unit| {
                if unit.first == unit.root {
                    factor(unit, Ptr::NULL);
                } else if let Err(error) = self.with_stack(|stack| factor(unit, stack)) {
                    *lock(&failure) = Err(error);
                }
            });
            cancel.check()?;
        }
        lock(&failure).clone()?;
        Ok(*lock(&verdict))
    }

    fn with_stack(&self, work: impl FnOnce(Ptr<T>)) -> Result<()> {
        let idle = lock(&self.stacks).pop();
        let mut stack = idle.map_or_else(|| memory::zeros(self.stack_len), Ok)?;
        work(Ptr(stack.as_mut_ptr()));
        lock(&self.stacks).push(stack);
        Ok(())
    }
}
