//! Stopping work from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

/// A switch that stops long work. Clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops running work at its next check, and all later work until [`Cancel::reset`]. It is
    /// safe in a signal handler.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lets work run again.
    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }

    /// Whether the switch is set.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// [`Error::Cancelled`] if the switch is set.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
