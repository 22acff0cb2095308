//! A GPU above its driver: what all devices in one context share, and the stream of each.

mod kernels;
mod objects;
mod pool;
mod queue;
mod staging;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axeb_core::Result;

use crate::driver::Driver;
use crate::lock;
use kernels::Kernels;
pub(crate) use objects::{Context, Marker, Owned, Stream};
pub(crate) use pool::Block;
use pool::Pool;
pub use pool::footprint;
pub(crate) use queue::{MAX_REDUCING_BLOCKS, Queue};
use staging::Staging;

/// A context, with what is kept in it between solves.
///
/// Each object holds the context, and each [`Queue`] holds the card and ends by waiting for its
/// stream. So nothing is released while work may use it.
pub(crate) struct Card {
    pub context: Arc<Context>,
    pub pool: Pool,
    pub staging: Staging,
    pub kernels: Kernels,
    /// The number of devices on it.
    queues: AtomicUsize,
    /// Unlike a context's handle, this is never used again.
    serial: usize,
    /// Whether the card of each serial number is a peer.
    peers: Mutex<HashMap<usize, bool>>,
}

impl Card {
    pub fn new(driver: Arc<dyn Driver>) -> Arc<Self> {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        let context = Context::new(driver);
        Arc::new(Self {
            pool: Pool::new(&context),
            staging: Staging::new(&context),
            kernels: Kernels::new(&context),
            context,
            queues: AtomicUsize::new(0),
            serial: SERIAL.fetch_add(1, Relaxed),
            peers: Mutex::default(),
        })
    }

    /// Whether this card can address another's memory. The first call turns that on.
    pub fn reaches(&self, other: &Self) -> Result<bool> {
        let mut peers = lock(&self.peers);
        if let Some(&is_peer) = peers.get(&other.serial) {
            return Ok(is_peer);
        }
        let peer = other.context.call("connecting two GPUs", |driver| Ok(driver.context()))?;
        // SAFETY: the other card keeps its context alive.
        let connect =
            |driver: &dyn Driver| unsafe { driver.connect(other.context.info().index, peer) };
        let is_peer =
            self.serial == other.serial || self.context.call("connecting two GPUs", connect)?;
        peers.insert(other.serial, is_peer);
        Ok(is_peer)
    }
}
