//! The caller's pattern, wherever it is.

use std::sync::Arc;

use axeb_core::{Pattern, Result};
use axeb_device::DevicePattern;

/// The square pattern that holds a triangle.
#[derive(Clone)]
pub enum GivenPattern {
    /// On the host, with its block size.
    Host(Arc<Pattern>, usize),
    /// On the solver's device.
    Device(DevicePattern),
}

impl GivenPattern {
    pub(super) fn block_size(&self) -> usize {
        match self {
            Self::Host(_, block_size) => *block_size,
            Self::Device(pattern) => pattern.block_size(),
        }
    }

    /// The numbers of scalar rows and of stored values.
    pub(super) fn size(&self) -> (usize, usize) {
        let (rows, blocks) = match self {
            Self::Host(pattern, _) => (pattern.rows(), pattern.columns().len()),
            Self::Device(pattern) => (pattern.row_starts().len() - 1, pattern.columns().len()),
        };
        (rows * self.block_size(), blocks.saturating_mul(self.block_size().pow(2)))
    }

    pub(super) fn on_host(&self) -> Result<&Arc<Pattern>> {
        match self {
            Self::Host(pattern, _) => Ok(pattern),
            Self::Device(pattern) => pattern.to_host(),
        }
    }
}
