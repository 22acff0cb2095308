//! A device's own part of a GPU: a stream, and the room that its reductions need.

use std::sync::Arc;

use axeb_core::Result;
use axeb_kernels::{Ptr, Sums};

use super::{Block, Card, Marker, Stream};
use crate::driver::Command;
use crate::{Budget, GpuInfo};

/// The most thread blocks in a launch that reduces.
pub(crate) const MAX_REDUCING_BLOCKS: usize = 4096;
const REDUCTION_BYTES: usize = (1 + MAX_REDUCING_BLOCKS) * size_of::<Sums>();

pub(crate) struct Queue {
    pub stream: Stream,
    pub card: Arc<Card>,
    /// The most that the card's pool may hold, by the environment.
    pub pool_limit: usize,
    /// A counter, padded to the size of a [`Sums`], then one of those for each thread block.
    reduction_space: Option<Block>,
}

impl Queue {
    pub fn new(card: Arc<Card>, stream: Stream, environment: Budget) -> Result<Self> {
        let block = card.pool.take(&stream, REDUCTION_BYTES, usize::MAX, usize::MAX)?;
        let pool_limit = environment.limit(card.context.info().total_bytes);
        let queue = Self { stream, card, pool_limit, reduction_space: Some(block) };
        // SAFETY: the block has this size.
        unsafe { queue.fill(queue.reduction_space().cast(), REDUCTION_BYTES, 0)? };
        Ok(queue)
    }

    pub fn info(&self) -> &GpuInfo {
        self.card.context.info()
    }

    pub fn reduction_space(&self) -> Ptr<Sums> {
        self.reduction_space.as_ref().map_or(Ptr::NULL, |block| block.address().cast())
    }

    /// A new marker at the end of the work so far.
    pub fn mark(&self) -> Result<Marker> {
        let marker = Marker::new(&self.card.context)?;
        self.stream.mark(&marker)?;
        Ok(marker)
    }

    /// # Safety
    ///
    /// The bytes are memory of this context.
    pub unsafe fn fill(&self, first: Ptr<u8>, bytes: usize, byte: u8) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.stream.submit("filling GPU memory", Command::Fill { first, bytes, byte }) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(block) = self.reduction_space.take() {
            self.card.pool.give_back(&self.stream, block);
        }
        // A wait fails only in a context that is lost, where nothing runs any more.
        let _ = self.stream.wait();
    }
}
