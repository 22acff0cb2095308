//! The host's view of a kernel's entry points.

use std::ops::Range;

use crate::block::BlockSize;
use crate::{Call, Kernel, Sums};

/// A kernel that has entry points.
///
/// # Safety
///
/// The entry's functions take a `Call<Self>`.
pub unsafe trait Declared: Kernel {
    /// The entry point that serves a block size.
    fn entry(block_size: usize) -> &'static Entry;
}

/// One kernel for one scalar type and block size. Its functions take a pointer to a [`Call`].
pub struct Entry {
    /// Its name in the PTX.
    pub symbol: &'static str,
    /// The gzipped PTX of its family.
    pub ptx: &'static [u8],
    /// Runs [`Kernel::cpu_range`] with the processor's best instructions.
    pub cpu_range: unsafe fn(*const (), Range<usize>) -> Sums,
    /// Runs one thread of the emulated GPU.
    #[cfg(feature = "emulator")]
    pub gpu_thread: unsafe fn(*const ()),
    scalar: &'static str,
    fixed_size: Option<usize>,
}

impl Entry {
    pub(crate) const fn new<K: Kernel, S: BlockSize>(
        symbol: &'static str,
        scalar: &'static str,
        ptx: &'static [u8],
    ) -> Self {
        Self {
            symbol,
            ptx,
            cpu_range: cpu_range::<K, S>,
            #[cfg(feature = "emulator")]
            gpu_thread: |call| unsafe { (*call.cast::<Call<K>>()).run_gpu_thread::<S>() },
            scalar,
            fixed_size: if S::IS_FIXED { Some(S::STRIP) } else { None },
        }
    }

    /// Entries of a fixed size come first in `entries`, so they win.
    pub(crate) fn select(entries: &'static [Self], scalar: &str, size: usize) -> &'static Self {
        let serves = |entry: &&Self| {
            entry.fixed_size.is_none_or(|fixed| fixed == size) && entry.scalar == scalar
        };
        entries.iter().find(serves).expect("every scalar type has an entry for any block size")
    }

    /// Whether the block size is built into this entry.
    pub fn is_fixed(&self) -> bool {
        self.fixed_size.is_some()
    }
}

unsafe fn cpu_range<K: Kernel, S: BlockSize>(call: *const (), items: Range<usize>) -> Sums {
    // A copy on the stack cannot alias the data, so its fields stay in registers.
    let call = *call.cast::<Call<K>>();
    vectorized(
        #[inline(always)]
        move || call.kernel.cpu_range(S::new(call.block_size), items),
    )
}

/// Runs code that is inlined into it with the widest vector instructions that the CPU has.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
