//! The CPU's part. Threads take the units of a stage, and share the work inside large fronts.

mod front;
mod solve;
mod stored;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axeb_core::{Cancel, Result, Scalar, lock, memory};
use axeb_kernels::Ptr;
use rayon::prelude::*;

use crate::Symbolic;
use crate::arena::{Arena, Unit};
use front::FrontWork;
pub(crate) use solve::Substitutions;

/// The columns in a block of a panel or an update.
pub(crate) const BLOCK_WIDTH: usize = 256;
/// With fewer flops, a whole factorisation is not worth waking another thread.
const PARALLEL_FLOPS: f64 = 1e6;

/// Pieces of `len`, but for the last.
fn cut(range: Range<usize>, len: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |first| first..range.end.min(first + len))
}

/// Calls `work` on each item, with other threads if `is_shared`.
fn for_each<E: Sync>(items: &[E], is_shared: bool, work: impl Fn(&E) + Sync + Send) {
    if is_shared { items.par_iter().for_each(work) } else { items.iter().for_each(work) }
}

pub(crate) struct Factorizer<T> {
    /// Those that no thread is using.
    stacks: Mutex<Vec<Vec<T>>>,
}

impl<T: Scalar> Factorizer<T> {
    /// For the threads of the current pool.
    pub fn new(arena: &Arena) -> Result<Self> {
        let stacks = (0..rayon::current_num_threads().min(arena.schedule.units.len()))
            .map(|_| memory::zeros(arena.stack_len));
        Ok(Self { stacks: Mutex::new(stacks.collect::<Result<_>>()?) })
    }

    /// Returns the first column whose pivot is not positive.
    pub fn run(
        &self,
        (symbolic, arena): (&Symbolic, &Arena),
        values: &[T],
        memory: &mut [T],
        cancel: &Cancel,
    ) -> Result<Option<usize>> {
        assert_eq!(memory.len(), arena.len);
        let (memory, fault, failure) =
            (Ptr(memory.as_mut_ptr()), AtomicUsize::new(usize::MAX), Mutex::new(Ok(())));
        let factor = |unit: Unit, stack: Ptr<T>| {
            let work = FrontWork { symbolic, arena, values, memory, stack, unit, cancel };
            // A fault comes first only if all columns before it are sound.
            let is_moot = symbolic.tree.front(unit.first).columns().start > fault.load(Relaxed);
            // SAFETY: the arena keeps apart all that the units of a stage write.
            let found = (unit.first..=unit.root)
                .take_while(|_| !is_moot)
                .find_map(|front| unsafe { work.factor(front) });
            fault.fetch_min(found.unwrap_or(usize::MAX), Relaxed);
        };
        for stage in arena.schedule.stages() {
            for_each(stage, symbolic.flops > PARALLEL_FLOPS, |&unit| {
                if unit.first == unit.root {
                    factor(unit, Ptr::NULL);
                } else if let Err(error) = self.with_stack(arena, |stack| factor(unit, stack)) {
                    *lock(&failure) = Err(error);
                }
            });
            cancel.check()?;
        }
        lock(&failure).clone()?;
        Ok(Some(fault.into_inner()).filter(|&column| column < usize::MAX))
    }

    fn with_stack(&self, arena: &Arena, work: impl FnOnce(Ptr<T>)) -> Result<()> {
        let idle = lock(&self.stacks).pop();
        let mut stack = idle.map_or_else(|| memory::zeros(arena.stack_len), Ok)?;
        work(Ptr(stack.as_mut_ptr()));
        lock(&self.stacks).push(stack);
        Ok(())
    }
}
