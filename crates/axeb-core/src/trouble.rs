//! The details of the errors that concern GPUs.

use std::fmt;

use bytesize::ByteSize;
use serde::Serialize;

/// Why a GPU cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct NoGpu {
    /// The kind of obstacle.
    pub reason: NoGpuReason,
    /// The same in words, with the particulars.
    pub message: String,
}

/// The kinds of [`NoGpu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoGpuReason {
    /// The NVIDIA driver is not installed.
    NoDriver,
    /// The driver is too old.
    OldDriver,
    /// The driver is installed, but does not work.
    BrokenDriver,
    /// The driver sees no GPU, or none of that number.
    NoDevice,
    /// The GPU cannot run the kernels.
    Unsuitable,
    /// The GPU takes no new context: it is full, reserved by another process, or faulty.
    Unavailable,
}

impl NoGpuReason {
    /// This reason, with its particulars.
    pub fn because(self, message: impl Into<String>) -> NoGpu {
        NoGpu { reason: self, message: message.into() }
    }
}

impl From<NoGpu> for crate::Error {
    fn from(why: NoGpu) -> Self {
        Self::NoGpu(why)
    }
}

/// By how much work does not fit on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shortage {
    /// The bytes that the work takes.
    pub needed: usize,
    /// The bytes that it could have.
    pub available: usize,
    /// What sets `available`.
    pub bound: Bound,
}

/// What limits the memory on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// The budget of a device or a solver.
    Budget,
    /// The budget of the process, in `AXEB_GPU_MEMORY`.
    Environment,
    /// What the card has left.
    Card,
}

impl fmt::Display for Shortage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let spell = |bytes| format!("{bytes} bytes ({})", ByteSize(bytes as u64).display().si());
        let (needed, available) = (spell(self.needed), spell(self.available));
        let place = match self.bound {
            Bound::Budget => "within the budget",
            Bound::Environment => "within AXEB_GPU_MEMORY",
            Bound::Card => "on the card",
        };
        write!(formatter, "{needed} are needed, and {available} are available {place}")
    }
}
