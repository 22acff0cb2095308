//! Chooses the route of a copy between any two places.

use axeb_core::Result;
use axeb_kernels::Ptr;

use crate::Device;
use crate::driver::Command;
use crate::gpu::Queue;
use crate::transfer::{Side, Transfer};

/// Copies after the work so far on both devices, and before their later work. `None` is the host,
/// whose memory is the caller's again when this returns.
///
/// # Safety
///
/// Each side of `transfer` is memory of its place.
pub(crate) unsafe fn copy(
    to: Option<&Device>,
    from: Option<&Device>,
    transfer: Transfer,
) -> Result<()> {
    if let Some(rehearsal) = to.into_iter().chain(from).find_map(Device::rehearsal) {
        return rehearsal.pretend(None);
    }
    if transfer.bytes() == 0 {
        return Ok(());
    }
    // SAFETY: the caller's contract.
    unsafe {
        match (to.and_then(Device::queue), from.and_then(Device::queue)) {
            (None, None) => {
                transfer.on_host();
                Ok(())
            }
            (Some(to), None) => to.card.staging.upload(&to.stream, transfer),
            (None, Some(from)) => from.card.staging.download(&from.stream, transfer),
            (Some(to), Some(from)) if std::ptr::eq(to, from) => {
                to.stream.submit("copying on the GPU", Command::Copy(transfer))
            }
            (Some(to), Some(from)) if to.card.reaches(&from.card)? => pull(to, from, transfer),
            (Some(to), Some(from)) => from.card.staging.relay(&from.stream, &to.stream, transfer),
        }
    }
}

/// Has one GPU read another's memory, while the other's stream stands still.
unsafe fn pull(to: &Queue, from: &Queue, transfer: Transfer) -> Result<()> {
    to.stream.follow(&from.mark()?)?;
    // SAFETY: the caller's contract.
    let copied = unsafe { to.stream.submit("copying between GPUs", Command::Copy(transfer)) };
    copied.and_then(|()| from.stream.follow(&to.mark()?)).inspect_err(|_| drop(to.stream.wait()))
}

impl Device {
    /// Copies `runs` runs of `len` elements from any device. The ends are the target and the source,
    /// each with the elements from the start of one run to that of the next.
    ///
    /// # Safety
    ///
    /// Each end is memory of its device.
    pub unsafe fn copy_runs<T>(
        &self,
        source: &Self,
        ends: [(Ptr<T>, usize); 2],
        len: usize,
        runs: usize,
    ) -> Result<()> {
        let [to, from] = ends.map(|(first, stride)| Side::new(first.0, stride));
        // SAFETY: the caller's contract.
        unsafe {
            copy(Some(self), Some(source), Transfer::new(to, from, len * size_of::<T>(), runs))
        }
    }

    /// Whether copies from `source` to this device go straight from GPU to GPU, and not through
    /// the host. If they can, this turns peer access on.
    pub fn has_peer_access(&self, source: &Self) -> Result<bool> {
        match (self.queue(), source.queue()) {
            (Some(to), Some(from)) => to.card.reaches(&from.card),
            _ => Ok(false),
        }
    }
}
