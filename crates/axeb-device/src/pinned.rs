//! Host memory that a GPU copies to and from directly.

use axeb_core::Result;
use axeb_kernels::Ptr;

use crate::Device;
use crate::driver::Request;
use crate::gpu::Owned;

/// Pinned host memory. Pinning is slow, so it is for small buffers that are used often.
pub struct Pinned(Owned);

impl Device {
    /// So many bytes, which hold anything at first. There are none for the CPU, or in a rehearsal.
    pub fn pinned(&self, bytes: usize) -> Result<Option<Pinned>> {
        let request = Request::Pinned(bytes.max(1));
        let context = self.queue().map(|queue| &queue.card.context);
        context.map(|context| context.create("pinning memory", request).map(Pinned)).transpose()
    }
}

impl Pinned {
    /// It is aligned for any scalar.
    pub fn address(&self) -> Ptr<u8> {
        self.0.address()
    }
}
