//! A vector that is kept on both the host and a device.

use axeb_core::{Result, require};
use bytemuck::Pod;

use crate::{Buffer, Device};

/// A vector on the host, and its twin on a device.
///
/// Nothing is copied until [`Mirror::synchronize`] is called. Taking one side for writing makes
/// the other stale, and using a stale side is an error.
#[derive(Debug)]
pub struct Mirror<T> {
    host: Vec<T>,
    device: Buffer<T>,
    /// The side that has been written since the two were last equal.
    newer: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Host,
    Device,
}

impl<T: Pod> Mirror<T> {
    /// Both sides start as `values`.
    pub fn new(device: &Device, values: Vec<T>) -> Result<Self> {
        Ok(Self { device: device.upload(&values)?, host: values, newer: None })
    }

    fn check_current(&self, place: Place) -> Result<()> {
        let name = if place == Place::Host { "host" } else { "device" };
        require!(
            self.newer.is_none_or(|newer| newer == place),
            "the {name} side of a mirror is stale: call `synchronize` first"
        );
        Ok(())
    }

    /// The host's side.
    pub fn host(&self) -> Result<&[T]> {
        self.check_current(Place::Host).map(|()| &self.host[..])
    }

    /// The host's side, to change.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        self.check_current(Place::Host)?;
        self.newer = Some(Place::Host);
        Ok(&mut self.host)
    }

    /// The device's side.
    pub fn device(&self) -> Result<&Buffer<T>> {
        self.check_current(Place::Device).map(|()| &self.device)
    }

    /// The device's side, to change.
    pub fn device_mut(&mut self) -> Result<&mut Buffer<T>> {
        self.check_current(Place::Device)?;
        self.newer = Some(Place::Device);
        Ok(&mut self.device)
    }

    /// Whether the two sides are known to be equal.
    pub fn is_synchronized(&self) -> bool {
        self.newer.is_none()
    }

    /// Copies the side that has changed, if one has, over the other.
    pub fn synchronize(&mut self) -> Result<()> {
        let len = self.host.len();
        require!(
            self.device.len() == len,
            "the device side of a mirror no longer has {len} elements"
        );
        match self.newer {
            Some(Place::Host) => self.device.write(&self.host)?,
            Some(Place::Device) => self.device.read(&mut self.host)?,
            None => {}
        }
        self.newer = None;
        Ok(())
    }
}
