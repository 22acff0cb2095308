//! Host memory, which the CPU and the emulated GPU both use.

use std::alloc::{Layout, alloc_zeroed, dealloc};

use axeb_core::{Error, Result};
use axeb_kernels::Ptr;

/// No more than the allocator gives anyway, so that large zeroed blocks stay untouched pages.
const ALIGNMENT: usize = 16;

/// Zeroed memory, aligned for any scalar.
pub(crate) struct HostBlock {
    address: Ptr<u8>,
    layout: Layout,
}

/// Sweeps over large arrays run about a tenth faster on huge pages. A refusal costs nothing.
fn ask_for_huge_pages(_address: *mut u8, _bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = _address.align_offset(HUGE_PAGE);
        let whole = _bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the range is inside the allocation, and the advice changes no contents.
            unsafe { libc::madvise(_address.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
}

impl HostBlock {
    pub fn new(bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfHostMemory { bytes };
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| refused())?;
        // SAFETY: the size is not 0.
        let address = unsafe { alloc_zeroed(layout) };
        if address.is_null() {
            return Err(refused());
        }
        ask_for_huge_pages(address, bytes);
        Ok(Self { address: Ptr(address), layout })
    }

    pub fn address(&self) -> Ptr<u8> {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`, with this layout.
        unsafe { dealloc(self.address.0, self.layout) }
    }
}
