//! Keeps freed GPU memory for the next solve, on whichever stream that runs.
//!
//! Each block is an allocation of its own, so any of them can go back to the driver, and
//! `compute-sanitizer` sees its bounds.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axeb_core::{Bound, Error, Result, Shortage};
use axeb_kernels::Ptr;

use super::{Context, Marker, Owned, Stream};
use crate::driver::{Handle, Request};
use crate::lock;

/// The driver maps memory in pages of this size. Allocations of up to half a page share pages.
const PAGE_BYTES: usize = 2 << 20;
const SMALL_GRAIN_BYTES: usize = 512;
/// Beyond the most that has been in use at once, the pool holds as much again, within these
/// bounds. So a set-up with working memory of its own can be repeated without the driver.
const SLACK_BYTES: [usize; 2] = [64 << 20, 1 << 30];
const OPERATION: &str = "allocating a buffer";

/// What an allocation takes of the card.
pub fn footprint(bytes: usize) -> usize {
    let grain = if bytes > PAGE_BYTES / 2 { PAGE_BYTES } else { SMALL_GRAIN_BYTES };
    bytes.checked_next_multiple_of(grain).unwrap_or(usize::MAX)
}

pub(crate) struct Block {
    memory: Owned,
    bytes: usize,
    /// While the block is idle: the end of the work that used it, and that work's stream.
    last_use: Marker,
    stream: Handle,
}

impl Block {
    pub fn address(&self) -> Ptr<u8> {
        self.memory.address()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether `stream` can have it without waiting for another.
    fn is_free_for(&self, stream: &Stream) -> bool {
        self.stream == stream.handle() || self.last_use.is_done() == Ok(true)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // A wait fails only in a context that is lost, where nothing runs any more.
        let _ = self.last_use.wait();
    }
}

pub(crate) struct Pool {
    context: Arc<Context>,
    state: Mutex<State>,
}

/// Sizes are footprints.
#[derive(Default)]
struct State {
    /// By size and address.
    idle: BTreeMap<(usize, Handle), Block>,
    idle_bytes: usize,
    used_bytes: usize,
    peak_bytes: usize,
}

impl State {
    /// An idle block of the same footprint.
    fn reuse(&mut self, stream: &Stream, bytes: usize) -> Option<Block> {
        let mut fitting =
            self.idle.range((bytes, Handle(0))..=(footprint(bytes), Handle(usize::MAX)));
        let (&key, _) = fitting.find(|(_, block)| block.is_free_for(stream))?;
        self.idle_bytes -= footprint(bytes);
        self.idle.remove(&key)
    }

    /// Takes out idle blocks that `may_go`, the largest first, until the rest take no more than
    /// `most`. Freeing them may wait for the GPU, so that is left until the lock is released.
    fn evict(&mut self, most: usize, may_go: impl Fn(&Block) -> bool) -> Vec<Block> {
        let mut keys = Vec::new();
        for (&key, block) in self.idle.iter().rev() {
            if self.idle_bytes <= most {
                break;
            }
            if may_go(block) {
                self.idle_bytes -= footprint(block.bytes);
                keys.push(key);
            }
        }
        keys.iter().filter_map(|key| self.idle.remove(key)).collect()
    }
}

impl Pool {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), state: Mutex::default() }
    }

    pub fn used_bytes(&self) -> usize {
        lock(&self.state).used_bytes
    }

    pub fn idle_bytes(&self) -> usize {
        lock(&self.state).idle_bytes
    }

    /// A block for work on `stream`. The pool then holds no more than `limit` in all. Beyond its
    /// peak of use, it holds no more than `spare` of idle memory.
    pub fn take(&self, stream: &Stream, bytes: usize, limit: usize, spare: usize) -> Result<Block> {
        let mut state = lock(&self.state);
        let (needed, available) = (footprint(bytes), limit.saturating_sub(state.used_bytes));
        if needed > available.min(self.context.info().total_bytes) {
            drop(state);
            let is_limited = limit < usize::MAX && needed > available;
            return Err(self.refusal(needed, is_limited.then_some(available))?);
        }
        let reused = state.reuse(stream, bytes);
        state.used_bytes += needed;
        let below_peak = state.peak_bytes.saturating_sub(state.used_bytes);
        let slack = state.peak_bytes.clamp(SLACK_BYTES[0], SLACK_BYTES[1]);
        let most_idle = spare.clamp(below_peak, below_peak + slack);
        let evicted = [
            state.evict(most_idle, |block| block.is_free_for(stream)),
            state.evict(available - needed, |_| true),
        ];
        drop(state);
        drop(evicted);

        let block = reused.map_or_else(|| self.allocate(stream, bytes), Ok);
        let mut state = lock(&self.state);
        match block {
            Ok(_) => state.peak_bytes = state.peak_bytes.max(state.used_bytes),
            Err(_) => state.used_bytes -= needed,
        }
        block
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Block> {
        let block = self.with_spare_memory(|| {
            let memory = self.context.create(OPERATION, Request::Memory(bytes))?;
            let last_use = Marker::new(&self.context)?;
            Ok(Block { memory, bytes, last_use, stream: stream.handle() })
        });
        match block {
            Err(Error::OutOfGpuMemory { .. }) => Err(self.refusal(footprint(bytes), None)?),
            block => block,
        }
    }

    /// Runs `work`, and again if it runs out of memory while the pool has some to give back.
    pub fn with_spare_memory<R>(&self, mut work: impl FnMut() -> Result<R>) -> Result<R> {
        match work() {
            Err(Error::OutOfGpuMemory { .. }) if self.release() => work(),
            result => result,
        }
    }

    /// The error for want of `needed` bytes, on the card unless the environment leaves only so many.
    /// If the card has them by now, there are no figures to give.
    fn refusal(&self, needed: usize, by_environment: Option<usize>) -> Result<Error> {
        let (available, bound) = match by_environment {
            Some(available) => (available, Bound::Environment),
            None => (self.measure(needed)?, Bound::Card),
        };
        let shortage = (needed > available).then_some(Shortage { needed, available, bound });
        Ok(Error::OutOfGpuMemory { operation: OPERATION.to_owned(), shortage })
    }

    /// Takes a block back, which work that is queued on `stream` may still use.
    pub fn give_back(&self, stream: &Stream, mut block: Block) {
        let is_marked = stream.mark(&block.last_use).is_ok();
        if !is_marked {
            let _ = stream.wait();
        }
        let mut state = lock(&self.state);
        state.used_bytes -= footprint(block.bytes);
        if is_marked {
            block.stream = stream.handle();
            state.idle_bytes += footprint(block.bytes);
            state.idle.insert((block.bytes, block.memory.handle()), block);
        }
    }

    /// Gives all idle memory back to the driver. False if there was none.
    pub fn release(&self) -> bool {
        let mut state = lock(&self.state);
        let evicted = state.evict(0, |_| true);
        state.peak_bytes = state.used_bytes;
        drop(state);
        !evicted.is_empty()
    }

    /// What the driver calls free, and our idle memory.
    pub fn reported_bytes(&self) -> Result<usize> {
        Ok(self.free_bytes()? + self.idle_bytes())
    }

    fn free_bytes(&self) -> Result<usize> {
        self.context.call("asking for the free memory", |driver| driver.free_bytes())
    }

    /// What could be had towards `needed` bytes. If not even the driver's figure suffices, that is
    /// the answer, since proving it would take the whole card from its other users.
    fn measure(&self, needed: usize) -> Result<usize> {
        let reported = self.reported_bytes()?;
        if reported < needed { Ok(reported) } else { self.allocatable_bytes(needed) }
    }

    /// How much of `most` can really be allocated. It is taken for a moment to find out.
    pub fn allocatable_bytes(&self, most: usize) -> Result<usize> {
        self.release();
        let most = most.min(self.free_bytes()?);
        let (mut held, mut total, mut step) = (Vec::new(), 0, most);
        while step > 0 {
            match self.context.create("measuring the free memory", Request::Memory(step)) {
                Ok(memory) => {
                    held.push(memory);
                    total += step;
                    step = step.min(most - total);
                }
                Err(Error::OutOfGpuMemory { .. }) => step = step / 2 / PAGE_BYTES * PAGE_BYTES,
                Err(error) => return Err(error),
            }
        }
        Ok(total)
    }
}
