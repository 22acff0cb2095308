//! Host memory, which the CPU and the emulated GPU both use.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr;

use axeb_core::{Error, Result};

use crate::backend::Memory;

/// No more than the allocator gives anyway, so that large zeroed blocks stay untouched pages.
const ALIGNMENT: usize = 16;

pub(crate) struct HostMemory;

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

impl Memory for HostMemory {
    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        let refused = || Error::OutOfMemory { place: "host", bytes };
        let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| refused())?;
        // SAFETY: `bytes` is not 0.
        let address = unsafe { alloc_zeroed(layout) };
        if address.is_null() {
            return Err(refused());
        }
        ask_for_huge_pages(address, bytes);
        Ok(address)
    }

    unsafe fn free(&self, address: *mut u8, bytes: usize) {
        // SAFETY: `allocate` accepted this layout.
        unsafe { dealloc(address, Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
    }

    unsafe fn write(&self, to: *mut u8, from: &[u8]) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.copy(to, from.as_ptr(), from.len()) }
    }

    unsafe fn read(&self, from: *const u8, to: &mut [u8]) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { self.copy(to.as_mut_ptr(), from, to.len()) }
    }

    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { ptr::copy(from, to, bytes) };
        Ok(())
    }

    unsafe fn fill(&self, to: *mut u8, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { ptr::write_bytes(to, byte, bytes) };
        Ok(())
    }
}
