//! What a kernel is, and the one declaration that gives it its entry points.

use core::ops::Range;

use crate::block::BlockSize;
use crate::ptr::strided;
use crate::{Ptr, Sums, simt};

/// A `#[repr(C)]` struct of arguments, and the work to do with them over a number of items.
///
/// Most kernels give only [`Kernel::item`], which then runs on the GPU and the CPU alike.
pub trait Kernel: Copy + Send + Sync {
    /// How many slots of [`Sums`] are reduced.
    const SUMS: usize = 0;
    /// How many of those, from the first, are maxima; the rest are added up.
    const MAXIMA: usize = 0;

    /// Reads scalars that earlier kernels left on the device.
    #[inline(always)]
    unsafe fn begin(&mut self) {}

    /// The work on one item. A kernel that gives both loops below needs none.
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _size: S, _index: usize, _sums: &mut Sums) {
        unreachable!("this kernel has no form for this kind of device");
    }

    /// Receives the reduced sums, once, after all items.
    #[inline(always)]
    unsafe fn finish(&self, _total: Sums) {}

    /// One GPU thread's share of all `items`.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, items: usize, sums: &mut Sums) {
        let first = simt::block() * simt::threads() + simt::thread();
        for index in strided(first, items, simt::blocks() * simt::threads()) {
            self.item(size, index, sums);
        }
    }

    /// The work on a range of items on the CPU.
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, size: S, items: Range<usize>) -> Sums {
        let mut sums = Sums::ZERO;
        for index in items {
            self.item(size, index, &mut sums);
        }
        sums
    }
}

/// The one parameter of every entry point.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Call<K> {
    /// The kernel's own arguments.
    pub kernel: K,
    /// The number of items.
    pub items: usize,
    /// The size of the matrix's blocks, or 1.
    pub block_size: usize,
    /// Optional: a word that turns the call into nothing unless it is 0.
    pub halt: Ptr<u32>,
    /// Room for one result from each thread block.
    pub partials: Ptr<Sums>,
    /// A counter that is 0 between calls.
    pub arrivals: Ptr<u32>,
}

impl<K: Kernel> Call<K> {
    /// Runs [`Kernel::begin`] and returns true, unless the call is halted.
    #[inline(always)]
    pub unsafe fn begin(&mut self) -> bool {
        if self.halt.is_given() && self.halt.get(0) != 0 {
            return false;
        }
        self.kernel.begin();
        true
    }

    /// The whole life of a GPU thread.
    #[inline(always)]
    pub unsafe fn run_gpu_thread<S: BlockSize>(mut self) {
        if !self.begin() {
            return;
        }
        let mut sums = Sums::ZERO;
        self.kernel.gpu_thread(S::new(self.block_size), self.items, &mut sums);
        if K::SUMS > 0 {
            crate::sums::reduce_grid(&self, sums);
        }
    }
}

/// Gives a kernel its entry points, which form the family `ptx/NAME.ptx.gz`.
///
/// - `declare!(NAME: Kernel)`: one entry point.
/// - `declare!(NAME: Kernel<T>)`: one for each scalar type.
/// - `declare!(NAME: Kernel<T>, sized)`: and one for each block size that has tuned code.
/// - `declare!(NAME: Kernel<T>, complex)`: one for each complex type.
macro_rules! declare {
    ($family:literal: $kernel:ident) => {
        declare!(@family $family, [] $kernel, "", [($kernel, "", Any, "any")]);
    };
    ($family:literal: $kernel:ident<T>) => {
        declare!(@scalars $family, $kernel, [], []);
    };
    ($family:literal: $kernel:ident<T>, sized) => {
        declare!(@scalars $family, $kernel, [1 2 3 4 5 6 7 8], [1]);
    };
    ($family:literal: $kernel:ident<T>, complex) => {
        declare!(@family $family, [T: $crate::state::Amplitude] $kernel<T>, T::NAME, [
            ($kernel<$crate::C32>, "c32", Any, "any")
            ($kernel<$crate::C64>, "c64", Any, "any")
        ]);
    };
    (@scalars $family:literal, $kernel:ident, [$($real:literal)*], [$($complex:literal)*]) => {
        declare!(@family $family, [T: $crate::Scalar] $kernel<T>, T::NAME, [
            $(($kernel<f32>, "f32", Fixed<$real>, $real))*
            $(($kernel<f64>, "f64", Fixed<$real>, $real))*
            $(($kernel<$crate::C32>, "c32", Fixed<$complex>, $complex))*
            $(($kernel<$crate::C64>, "c64", Fixed<$complex>, $complex))*
            ($kernel<f32>, "f32", Any, "any")
            ($kernel<f64>, "f64", Any, "any")
            ($kernel<$crate::C32>, "c32", Any, "any")
            ($kernel<$crate::C64>, "c64", Any, "any")
        ]);
    };
    (@family $family:literal, [$($generics:tt)*] $kernel:ty, $scalar:expr,
        [$(($instance:ty, $name:literal, $size:ty, $suffix:literal))*]) => {
        const _: () = {
            use $crate::block::*;

            $(
                #[cfg(target_arch = "nvptx64")]
                const _: () = {
                    #[unsafe(export_name = concat!($family, "__", $name, "_", $suffix))]
                    unsafe extern "ptx-kernel" fn entry(call: $crate::Call<$instance>) {
                        call.run_gpu_thread::<$size>();
                    }
                };
            )*

            #[cfg(not(target_arch = "nvptx64"))]
            const _: () = {
                use $crate::entry::{Declared, Entry};

                static PTX: &[u8] = include_bytes!(
                    concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $family, ".ptx.gz")
                );
                const LISTED: &[Entry] = &[$(
                    Entry::new::<$instance, $size>(
                        concat!($family, "__", $name, "_", $suffix),
                        $name,
                        PTX,
                    ),
                )*];
                // A static has them compiled here, once. This crate's own tests need none.
                #[cfg(not(test))]
                static ENTRIES: &[Entry] = LISTED;
                #[cfg(test)]
                const ENTRIES: &[Entry] = LISTED;

                // SAFETY: the entries named `$scalar` were made from this very type.
                unsafe impl<$($generics)*> Declared for $kernel {
                    fn entry(block_size: usize) -> &'static Entry {
                        Entry::select(ENTRIES, $scalar, block_size)
                    }
                }
            };
        };
    };
}

pub(crate) use declare;
