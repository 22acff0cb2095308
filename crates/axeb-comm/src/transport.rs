//! What carries messages between ranks.

use std::any::Any;
use std::sync::Arc;

use axeb_core::Result;
use axeb_kernels::Ptr;

/// Tells kinds of message apart.
pub type Tag = u8;

/// The memory of a message.
pub struct Region {
    /// Its first byte.
    pub address: Ptr<u8>,
    /// Its length.
    pub bytes: usize,
    /// Keeps it alive. The transport drops this as soon as it is done with the memory.
    pub owner: Arc<dyn Any + Send + Sync>,
}

/// A message that has come, and that no receive has been posted for.
pub struct Envelope {
    /// Its tag.
    pub tag: Tag,
    /// Its length.
    pub bytes: usize,
}

/// One rank's end. Messages from one rank arrive in order. Only `window` waits for other ranks.
pub trait Transport: Send + Sync {
    /// The number of this rank.
    fn rank(&self) -> usize;
    /// The number of ranks.
    fn size(&self) -> usize;
    /// The name of this rank's machine.
    fn node(&self) -> String;
    /// Whether a region may lie on a GPU.
    fn takes_gpu_memory(&self) -> bool;

    /// Posts a send.
    ///
    /// # Safety
    ///
    /// The region is valid while its owner lives, and nothing writes to it until all is idle.
    unsafe fn send(&self, to: usize, tag: Tag, region: Region) -> Result<()>;

    /// Posts a receive.
    ///
    /// # Safety
    ///
    /// The region is valid while its owner lives, and nothing uses it until all is idle.
    unsafe fn receive(&self, from: usize, tag: Tag, region: Region) -> Result<()>;

    /// Whether all that was posted is done.
    fn is_idle(&self) -> Result<bool>;
    /// The first message from a rank, or from any, that has a tag, or any.
    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Result<Option<Envelope>>;
    /// Takes back the receives that no message has matched.
    fn cancel_receives(&self) -> Result<()>;
    /// Zeros that other ranks can write to. All ranks make one together, and drop it together.
    fn window(&self, len: usize) -> Result<Box<dyn Window + '_>>;
}

/// Numbers that other ranks write without this one taking part. Each is read and written whole, but a
/// read may see only some numbers of a write.
pub trait Window {
    /// Writes to a rank's window, from a place on. No other write covers those places but one like it,
    /// from this rank.
    fn put(&self, rank: usize, first: usize, numbers: &[f64]) -> Result<()>;
    /// Reads this rank's, from a place on.
    fn read(&self, first: usize, numbers: &mut [f64]) -> Result<()>;
}
