//! A device's own part of a GPU: a stream, and the room that its reductions need.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axeb_core::Result;
use axeb_kernels::{Ptr, Sums};

use super::{Block, Card, Marker, Stream, footprint};
use crate::driver::{Command, Request};
use crate::{Budget, GpuInfo};

/// The most thread blocks in a launch that reduces.
pub(crate) const MAX_REDUCING_BLOCKS: usize = 4096;
const REDUCTION_BYTES: usize = (1 + MAX_REDUCING_BLOCKS) * size_of::<Sums>();

pub(crate) struct Queue {
    pub stream: Stream,
    pub card: Arc<Card>,
    environment: Budget,
    /// A counter, padded to the size of a [`Sums`], then one of those for each thread block.
    reduction_space: Option<Block>,
}

impl Queue {
    pub fn new(card: Arc<Card>, stream: Stream, environment: Budget) -> Result<Self> {
        let block = card.pool.take(&stream, REDUCTION_BYTES, usize::MAX, usize::MAX)?;
        card.queues.fetch_add(1, Relaxed);
        let queue = Self { stream, card, environment, reduction_space: Some(block) };
        // SAFETY: the block has this size.
        unsafe { queue.fill(queue.reduction_space().cast(), REDUCTION_BYTES, 0)? };
        Ok(queue)
    }

    /// Another on the same card, whose work goes first.
    pub fn urgent(&self) -> Result<Self> {
        let Card { context, pool, .. } = &*self.card;
        let stream = pool.with_spare_memory(|| Stream::of_kind(context, Request::UrgentStream))?;
        Self::new(Arc::clone(&self.card), stream, self.environment)
    }

    pub fn info(&self) -> &GpuInfo {
        self.card.context.info()
    }

    /// The most that the card's pool may hold. The environment's limit leaves out the room for
    /// reductions, as a solver's figures do.
    pub fn pool_limit(&self) -> usize {
        let reductions = self.card.queues.load(Relaxed) * footprint(REDUCTION_BYTES);
        self.environment.limit(self.info().total_bytes).saturating_add(reductions)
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
        self.card.queues.fetch_sub(1, Relaxed);
        // A wait fails only in a context that is lost, where nothing runs any more.
        let _ = self.stream.wait();
    }
}
