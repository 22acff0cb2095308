//! Host allocations that fail with an error, not an abort.

use bytemuck::Zeroable;

use crate::{Error, Result};

fn refused<T>(len: usize) -> Error {
    Error::OutOfHostMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// `len` zeros. Pages are not touched until they are used.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut vector: Vec<T> =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refused::<T>(len))?;
    ask_for_huge_pages(vector.as_mut_ptr().cast(), size_of_val(&vector[..]));
    Ok(vector)
}

/// Huge pages are several times quicker to touch first, and about a tenth quicker to sweep over.
/// A refusal costs nothing.
#[allow(unsafe_code, clippy::not_unsafe_ptr_arg_deref)]
pub fn ask_for_huge_pages(_address: *mut u8, _bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = _address.align_offset(HUGE_PAGE);
        let whole = _bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the advice changes no contents, whatever the range.
            unsafe {
                libc::madvise(_address.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE)
            };
        }
    }
}

/// Makes room for `more` elements, growing geometrically.
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    let was_empty = vector.capacity() == 0;
    vector.try_reserve(more).map_err(|_| refused::<T>(more))?;
    if was_empty {
        ask_for_huge_pages(vector.as_mut_ptr().cast(), more * size_of::<T>());
    }
    Ok(())
}

/// Collects an iterator of known length.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, items.len())?;
    vector.extend(items);
    Ok(vector)
}

/// An error if so many elements exceed the memory of the machine, or of this process's container.
/// The system would grant them, and kill the process once it used them.
pub fn check_fit<T>(len: usize) -> Result<()> {
    /// Any machine has this much, so no file is read for less.
    const SMALL_BYTES: usize = 256 << 20;
    let bytes = len.saturating_mul(size_of::<T>());
    if bytes > SMALL_BYTES && bytes > installed_bytes() { Err(refused::<T>(len)) } else { Ok(()) }
}

/// `usize::MAX` where Linux's files are missing.
fn installed_bytes() -> usize {
    let first_number = |path: &str| {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_whitespace().find_map(|word| word.parse::<usize>().ok())
    };
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let total = first_number("/proc/meminfo").map(|kilobytes| kilobytes.saturating_mul(1024));
    limits.into_iter().filter_map(first_number).chain(total).min().unwrap_or(usize::MAX)
}
