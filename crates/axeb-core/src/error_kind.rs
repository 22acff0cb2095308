//! What errors mean for their callers.

use crate::Error;

/// What an error means for its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The matrix is singular, or a part of it that had to be inverted.
    Singular,
    /// It is not positive definite, where it must be.
    NotPositiveDefinite,
    /// No solution or figure could be found that can be trusted.
    NotSolved,
    /// The input or the options are wrong.
    BadInput,
    /// The host or a GPU has too little memory.
    OutOfMemory,
    /// There is no usable GPU, or it failed.
    Device,
    /// A function of the caller's failed.
    Callback,
    /// The caller stopped the work.
    Cancelled,
}

impl ErrorKind {
    /// Each at its number.
    pub const ALL: [Self; 8] = [
        Self::Singular,
        Self::NotPositiveDefinite,
        Self::NotSolved,
        Self::BadInput,
        Self::OutOfMemory,
        Self::Device,
        Self::Callback,
        Self::Cancelled,
    ];
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Located { kind, .. } => *kind,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::SingularBlock { .. }
            | Self::SingularTriangle { .. }
            | Self::SingularInterior { .. } => ErrorKind::Singular,
            Self::IndefiniteBlock { .. } | Self::NotPositiveDefinite { .. } => {
                ErrorKind::NotPositiveDefinite
            }
            Self::SingleFactorFailed { .. }
            | Self::Untrusted { .. }
            | Self::FactorOverflow { .. }
            | Self::SolutionOverflow { .. } => ErrorKind::NotSolved,
            Self::OutOfHostMemory { .. } | Self::OutOfGpuMemory { .. } => ErrorKind::OutOfMemory,
            Self::Operator { .. } => ErrorKind::Callback,
            Self::NoGpu(_) | Self::Device { .. } | Self::DeviceLost { .. } => ErrorKind::Device,
            _ => ErrorKind::BadInput,
        }
    }

    /// Whether the trouble is with a device or with memory, and not with the input.
    pub fn is_device_or_memory(&self) -> bool {
        matches!(self.kind(), ErrorKind::OutOfMemory | ErrorKind::Device)
    }
}
