//! Keeps one [`Card`] for each context that is in use.

use std::sync::{Arc, Mutex, Weak};

use axeb_core::{Result, require};

use super::context::Cuda;
use super::discovery::{check_suitable, gpu_count, properties};
use crate::driver::Handle;
use crate::gpu::Card;
use crate::lock;

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: Handle = Handle(2);

struct Known {
    /// A context that is reset keeps its handle, but gets a new id.
    id: u64,
    card: Weak<Card>,
    /// A primary context is slow to start, so it is kept when no device uses it.
    kept: Option<Arc<Card>>,
}

static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

/// The GPUs that axeb has started in this process, and can use. Asking starts nothing.
pub fn started_gpus() -> Vec<usize> {
    let known = lock(&KNOWN);
    let contexts = known.iter().filter_map(|known| Some(&known.kept.as_ref()?.context));
    contexts.filter(|context| !context.is_lost()).map(|context| context.info().index).collect()
}

/// Lets go of a GPU's primary context and all that axeb keeps in it, once no device uses it.
pub fn release_gpu(index: usize) {
    let is_there = |card: &mut Arc<Card>| card.context.info().index == index;
    let released: Vec<_> =
        lock(&KNOWN).iter_mut().filter_map(|known| known.kept.take_if(is_there)).collect();
    drop(released);
}

pub(crate) fn primary_card(index: usize) -> Result<Arc<Card>> {
    let info = properties(index)?;
    check_suitable(&info)?;
    Ok(card_for(Cuda::primary(info)?))
}

/// # Safety
///
/// The stream and its context outlive the card's users.
pub(crate) unsafe fn card_of_stream(stream: Handle) -> Result<Arc<Card>> {
    require!(
        stream != PER_THREAD_STREAM,
        "the per-thread default stream cannot be used: create a stream, or pass null"
    );
    gpu_count()?;
    // SAFETY: the caller's contract.
    Ok(card_for(unsafe { Cuda::of_stream(stream)? }))
}

fn card_for(cuda: Cuda) -> Arc<Card> {
    let (id, is_primary) = (cuda.id(), cuda.is_primary());
    let mut known = lock(&KNOWN);
    let old = known.iter().filter(|old| old.id == id).find_map(|old| old.card.upgrade());
    let card = old.unwrap_or_else(|| Card::new(Arc::new(cuda)));
    known.retain(|old| old.id != id && old.card.strong_count() > 0);
    known.push(Known {
        id,
        card: Arc::downgrade(&card),
        kept: is_primary.then(|| Arc::clone(&card)),
    });
    card
}
