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
/// The pool holds no more than this beyond the most that has been in use at once.
const SLACK_BYTES: usize = 64 << 20;
const OPERATION: &str = "allocating a buffer";

/// What an allocation takes of the card.
pub(crate) fn footprint(bytes: usize) -> usize {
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
    /// An idle block of the same footprint, for which `stream` need not wait on another.
    fn reuse(&mut self, stream: &Stream, bytes: usize) -> Result<Option<Block>> {
        let sizes = (bytes, Handle(0))..=(footprint(bytes), Handle(usize::MAX));
        for (&key, block) in self.idle.range(sizes) {
            if block.stream == stream.handle() || block.last_use.is_done()? {
                self.idle_bytes -= footprint(bytes);
                return Ok(self.idle.remove(&key));
            }
        }
        Ok(None)
    }

    /// Frees idle blocks, the largest first, until they take no more than `most`.
    fn trim(&mut self, most: usize) {
        while self.idle_bytes > most
            && let Some((_, block)) = self.idle.pop_last()
        {
            self.idle_bytes -= footprint(block.bytes);
        }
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

    /// A block for work on `stream`. The pool then holds no more than `limit` in all, and no more
    /// than `spare` of idle memory.
    pub fn take(&self, stream: &Stream, bytes: usize, limit: usize, spare: usize) -> Result<Block> {
        let mut state = lock(&self.state);
        let (needed, available) = (footprint(bytes), limit.saturating_sub(state.used_bytes));
        if needed > available {
            let bound = if limit == usize::MAX { Bound::Card } else { Bound::Environment };
            return Err(self.refusal(&mut state, needed, (bound, available)));
        }
        let used = state.used_bytes + needed;
        let reused = state.reuse(stream, bytes)?;
        let most_held = limit.min(used.max(state.peak_bytes).saturating_add(SLACK_BYTES));
        state.trim(spare.min(most_held - used));
        let block = match reused {
            Some(block) => block,
            None => self.allocate(&mut state, stream, bytes)?,
        };
        (state.used_bytes, state.peak_bytes) = (used, used.max(state.peak_bytes));
        Ok(block)
    }

    fn allocate(&self, state: &mut State, stream: &Stream, bytes: usize) -> Result<Block> {
        loop {
            let block = self.context.create(OPERATION, Request::Memory(bytes)).and_then(|memory| {
                let last_use = Marker::new(&self.context)?;
                Ok(Block { memory, bytes, last_use, stream: stream.handle() })
            });
            match block {
                Err(Error::OutOfGpuMemory { .. }) if state.idle_bytes > 0 => state.trim(0),
                Err(Error::OutOfGpuMemory { .. }) => {
                    return Err(self.refusal(state, footprint(bytes), (Bound::Card, 0)));
                }
                block => return block,
            }
        }
    }

    fn refusal(&self, state: &mut State, needed: usize, (bound, left): (Bound, usize)) -> Error {
        let available = if bound == Bound::Card { self.measure(state, needed) } else { Ok(left) };
        let shortage = available.map(|available| Some(Shortage { needed, available, bound }));
        shortage.map_or_else(
            |error| error,
            |shortage| Error::OutOfGpuMemory { operation: OPERATION.to_owned(), shortage },
        )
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
        let had_any = state.idle_bytes > 0;
        state.trim(0);
        state.peak_bytes = state.used_bytes;
        had_any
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
    fn measure(&self, state: &mut State, needed: usize) -> Result<usize> {
        let reported = self.free_bytes()? + state.idle_bytes;
        if reported < needed { Ok(reported) } else { self.probe(state, needed) }
    }

    /// How much of `most` can really be allocated. It is taken for a moment to find out.
    pub fn allocatable_bytes(&self, most: usize) -> Result<usize> {
        self.probe(&mut lock(&self.state), most)
    }

    fn probe(&self, state: &mut State, most: usize) -> Result<usize> {
        state.trim(0);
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
