//! Places in a device's work, for the host or another device to wait for.

use axeb_core::Result;

use crate::Device;
use crate::gpu::Marker;

/// The work that a device had been given at one moment.
pub struct Event {
    /// The CPU has none: its work is done when the call that gives it returns.
    marker: Option<Marker>,
    _device: Device,
}

impl Event {
    /// Whether that work is done.
    pub fn is_done(&self) -> Result<bool> {
        self.marker.as_ref().map_or(Ok(true), Marker::is_done)
    }

    /// Waits for that work.
    pub fn wait(&self) -> Result<()> {
        self.marker.as_ref().map_or(Ok(()), Marker::wait)
    }
}

impl Device {
    /// An event for the work so far.
    pub fn record(&self) -> Result<Event> {
        let marker = self.queue().map(|queue| queue.mark()).transpose()?;
        Ok(Event { marker, _device: self.clone() })
    }

    /// [`Device::wait_for`] another device's work so far.
    pub fn follow(&self, other: &Self) -> Result<()> {
        if self == other { Ok(()) } else { self.wait_for(&other.record()?) }
    }

    /// Holds this device's later work back until an event of any device is done. Between GPUs the
    /// host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        match (self.queue(), &event.marker) {
            (Some(queue), Some(marker)) => queue.stream.follow(marker),
            _ => event.wait(),
        }
    }
}
