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
    is_primary: bool,
    card: Weak<Card>,
}

static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

/// Whether this process has already paid for starting a GPU through axeb. Asking starts nothing.
pub fn is_gpu_started() -> bool {
    lock(&KNOWN).iter().any(|known| known.is_primary)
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
    if let Some(card) = known.iter().filter(|old| old.id == id).find_map(|old| old.card.upgrade()) {
        return card;
    }
    let card = Card::new(Arc::new(cuda));
    if is_primary {
        // A primary context is slow to start, so it is kept to the end of the process. If it has
        // been reset by then, its objects are gone, and must not be destroyed again.
        std::mem::forget(Arc::clone(&card));
    }
    known.retain(|old| old.card.strong_count() > 0);
    known.push(Known { id, is_primary, card: Arc::downgrade(&card) });
    card
}
