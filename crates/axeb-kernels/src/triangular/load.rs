//! Gathers a triangle's values from the caller's, and finds what is wrong with them.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Sources that are constants, and not places among the caller's values.
pub mod source {
    /// 0.
    pub const ZERO: u32 = u32::MAX - 1;
    /// 1.
    pub const ONE: u32 = ZERO + 1;
    /// -1.
    pub const MINUS_ONE: u32 = ZERO - 1;
    /// The places end here.
    pub const END: u32 = MINUS_ONE;
}

/// An item is a source. Entries come first, then diagonal entries, then entries that must be 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LoadTriangle<T> {
    /// The caller's values.
    pub given: Ptr<T>,
    /// For each item, a place in `given` or a [`source`].
    pub sources: Ptr<u32>,
    /// Receives each entry, and the inverse of each diagonal entry.
    pub values: Ptr<T>,
    /// The first diagonal item.
    pub first_diagonal: usize,
    /// The first item that must be 0.
    pub first_stray: usize,
    /// Receives the [`mark`]s of the places that are not finite, of those that should be 0, and of
    /// the diagonal ones that have no inverse.
    pub result: Ptr<Sums>,
    /// Whether to take complex conjugates.
    pub conjugates: bool,
}

impl<T: Scalar> Kernel for LoadTriangle<T> {
    const SUMS: usize = 3;
    const MAXIMA: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let place = self.sources.get(index);
        let mut value = match place {
            ..source::END => self.given.get(place as usize),
            _ => T::from_real((place.wrapping_sub(source::ZERO) as i32).into()),
        };
        if !value.is_finite() {
            sums.raise(0, mark(place as usize));
        }
        if index >= self.first_stray {
            if value != T::ZERO {
                sums.raise(1, mark(place as usize));
            }
            return;
        }
        if index >= self.first_diagonal {
            value = value.recip();
            if !value.is_finite() {
                sums.raise(2, mark(place as usize));
            }
        }
        self.values.set(index, if self.conjugates { value.conj() } else { value });
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("triangular_load": LoadTriangle<T>);
