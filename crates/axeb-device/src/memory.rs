//! A device's memory: its budget, its count, and its scratch cache.

use std::sync::Mutex;

use axeb_core::{Bound, Error, Result, Shortage};
use axeb_kernels::Ptr;
use serde::Serialize;

use crate::device::{Backend, Shared};
use crate::gpu::{Block, footprint};
use crate::host::HostBlock;
use crate::{Budget, Device, lock};

/// What a device holds. On a GPU, sizes are rounded up as the driver rounds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The device's buffers and its scratch cache: what its budget limits.
    pub used_bytes: usize,
    /// The most that `used_bytes` has been.
    pub peak_bytes: usize,
    /// The part of `used_bytes` that waits in the scratch cache.
    pub scratch_bytes: usize,
    /// What waits in the card's pool, for any device on it.
    pub pooled_bytes: usize,
    /// The host memory that is pinned for the card's copies.
    pub pinned_bytes: usize,
}

/// The memory of a buffer.
pub(crate) enum Allocation {
    Host(HostBlock),
    Gpu(Block),
    /// So many bytes that a rehearsal has only counted.
    Counted(usize),
}

impl Allocation {
    pub fn address(&self) -> Ptr<u8> {
        match self {
            Self::Host(block) => block.address(),
            Self::Gpu(block) => block.address(),
            Self::Counted(_) => Ptr::NULL,
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Host(block) => block.bytes(),
            Self::Gpu(block) => block.bytes(),
            Self::Counted(bytes) => *bytes,
        }
    }
}

#[derive(Default)]
pub(crate) struct Account(Mutex<Books>);

#[derive(Default)]
struct Books {
    budget: Budget,
    used_bytes: usize,
    peak_bytes: usize,
    /// Idle scratch, the smallest first.
    scratch: Vec<Allocation>,
}

impl Shared {
    /// What an allocation of this size counts for.
    fn charge(&self, bytes: usize) -> usize {
        if matches!(self.backend, Backend::Cpu(_)) { bytes } else { footprint(bytes) }
    }

    /// Memory that is zeroed on the CPU, and holds anything on a GPU.
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let mut books = lock(&self.account.0);
        match self.allocate_in(&mut books, bytes) {
            Err(Error::OutOfGpuMemory { .. }) if !books.scratch.is_empty() => {
                self.clear_scratch(&mut books);
                self.allocate_in(&mut books, bytes)
            }
            allocation => allocation,
        }
    }

    fn allocate_in(&self, books: &mut Books, bytes: usize) -> Result<Allocation> {
        let needed = self.charge(bytes);
        let allocation = match &self.backend {
            Backend::Cpu(_) => Allocation::Host(HostBlock::new(bytes)?),
            Backend::Rehearsal(_) => Allocation::Counted(bytes),
            Backend::Gpu(queue) => {
                let limit = books.budget.limit(queue.info().total_bytes);
                let available = limit.saturating_sub(books.used_bytes);
                if needed > available && limit < usize::MAX {
                    let shortage = Some(Shortage { needed, available, bound: Bound::Budget });
                    let operation = "allocating a buffer".to_owned();
                    return Err(Error::OutOfGpuMemory { operation, shortage });
                }
                let spare = available.saturating_sub(needed);
                Allocation::Gpu(queue.card.pool.take(
                    &queue.stream,
                    bytes,
                    queue.pool_limit(),
                    spare,
                )?)
            }
        };
        books.used_bytes = books.used_bytes.saturating_add(needed);
        books.peak_bytes = books.peak_bytes.max(books.used_bytes);
        Ok(allocation)
    }

    pub fn free(&self, allocation: Allocation) {
        self.free_in(&mut lock(&self.account.0), allocation);
    }

    fn free_in(&self, books: &mut Books, allocation: Allocation) {
        books.used_bytes = books.used_bytes.saturating_sub(self.charge(allocation.bytes()));
        if let (Allocation::Gpu(block), Backend::Gpu(queue)) = (allocation, &self.backend) {
            queue.card.pool.give_back(&queue.stream, block);
        }
    }

    /// The smallest idle scratch that will do. If none will, a new one replaces the largest.
    pub fn take_scratch(&self, bytes: usize) -> Result<Allocation> {
        let mut books = lock(&self.account.0);
        let fitting = books.scratch.partition_point(|idle| idle.bytes() < bytes);
        if fitting < books.scratch.len() {
            return Ok(books.scratch.remove(fitting));
        }
        if let Some(outgrown) = books.scratch.pop() {
            self.free_in(&mut books, outgrown);
        }
        drop(books);
        self.allocate(bytes)
    }

    pub fn keep_scratch(&self, allocation: Allocation) {
        let scratch = &mut lock(&self.account.0).scratch;
        let place = scratch.partition_point(|idle| idle.bytes() < allocation.bytes());
        scratch.insert(place, allocation);
    }

    fn clear_scratch(&self, books: &mut Books) {
        while let Some(allocation) = books.scratch.pop() {
            self.free_in(books, allocation);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.clear_scratch(&mut lock(&self.account.0));
    }
}

impl Device {
    /// Limits what this device's buffers may take of a GPU from now on. The CPU has no budget.
    pub fn set_budget(&self, budget: Budget) -> Result<()> {
        budget.validate()?;
        lock(&self.0.account.0).budget = budget;
        Ok(())
    }

    /// What the device holds now.
    pub fn memory_use(&self) -> MemoryUse {
        let books = lock(&self.0.account.0);
        let card = self.queue().map(|queue| &queue.card);
        MemoryUse {
            used_bytes: books.used_bytes,
            peak_bytes: books.peak_bytes,
            scratch_bytes: books.scratch.iter().map(|idle| self.0.charge(idle.bytes())).sum(),
            pooled_bytes: card.map_or(0, |card| card.pool.idle_bytes()),
            pinned_bytes: card.map_or(0, |card| card.staging.pinned_bytes()),
        }
    }

    /// Frees the scratch that is not in use.
    pub fn clear_scratch(&self) {
        self.0.clear_scratch(&mut lock(&self.0.account.0));
    }

    /// Gives back to the system all that waits for reuse: scratch, the card's pool, and its pinned
    /// memory. Live buffers stay.
    pub fn release_memory(&self) {
        self.clear_scratch();
        if let Some(queue) = self.queue() {
            queue.card.pool.release();
            queue.card.staging.release();
        }
    }

    /// On a GPU, how many more bytes can really be had within the budgets. To find out, it takes
    /// them for a moment, so on a shared card set a budget first.
    pub fn allocatable_bytes(&self) -> Result<Option<usize>> {
        let Some(queue) = self.queue() else { return Ok(None) };
        self.clear_scratch();
        let (allowed, _) = self.allowance(Budget::default());
        queue.card.pool.allocatable_bytes(allowed).map(Some)
    }

    /// What new work may take under its own budget, the device's and the environment's, once idle
    /// scratch has made way; and which of them decides.
    pub(crate) fn allowance(&self, budget: Budget) -> (usize, Bound) {
        let Some(queue) = self.queue() else { return (usize::MAX, Bound::Budget) };
        let MemoryUse { used_bytes, scratch_bytes, .. } = self.memory_use();
        let left =
            |limit: usize, used: usize| limit.saturating_sub(used.saturating_sub(scratch_bytes));
        let total = queue.info().total_bytes;
        let own_limit = lock(&self.0.account.0).budget.limit(total);
        let by_budget = budget.limit(total).min(left(own_limit, used_bytes));
        let by_environment = left(queue.pool_limit(), queue.card.pool.used_bytes());
        if by_environment < by_budget {
            (by_environment, Bound::Environment)
        } else {
            (by_budget, Bound::Budget)
        }
    }
}
