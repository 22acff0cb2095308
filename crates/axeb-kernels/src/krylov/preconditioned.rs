//! `M^-1 r` as CG and MINRES read it: a diagonal `M` is applied in passing, and never stored.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::normalizer;
use crate::{Kernel, Ptr, Scalar, Sums};

/// Where the entries of `M^-1 r` come from.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Preconditioned<T> {
    stored: Ptr<T>,
    diagonal: Ptr<T>,
    norm: Ptr<Sums>,
    scale: f64,
}

impl<T: Scalar> Preconditioned<T> {
    const NOWHERE: Self =
        Self { stored: Ptr::NULL, diagonal: Ptr::NULL, norm: Ptr::NULL, scale: 1.0 };

    /// From a vector that another kernel writes.
    pub fn stored(stored: Ptr<T>) -> Self {
        Self { stored, ..Self::NOWHERE }
    }

    /// From the diagonal of `M^-1`.
    pub fn by_diagonal(diagonal: Ptr<T>) -> Self {
        Self { diagonal, ..Self::NOWHERE }
    }

    /// As [`crate::vector::Scale`] gives them.
    pub fn by_norm(norm: Ptr<Sums>) -> Self {
        Self { norm, ..Self::NOWHERE }
    }

    /// Whether another kernel must write them.
    #[inline(always)]
    pub fn is_stored(&self) -> bool {
        self.stored.is_given()
    }

    #[inline(always)]
    pub(super) unsafe fn begin(&mut self) {
        if self.norm.is_given() {
            self.scale = normalizer(self.norm.get(0).0[0]);
        }
    }

    /// A diagonal entry of `M^-1`, or 1 if the result is stored. A GPU thread should load it
    /// first, as the branch would otherwise wait for earlier loads to be used.
    #[inline(always)]
    pub(super) unsafe fn factor(&self, index: usize) -> T {
        if self.diagonal.is_given() { self.diagonal.get(index) } else { T::from_real(self.scale) }
    }

    /// The vector that [`Preconditioned::factor`] multiplies.
    #[inline(always)]
    pub(super) fn source(&self, r: Ptr<T>) -> Ptr<T> {
        if self.is_stored() { self.stored } else { r }
    }

    /// Entry `index`.
    #[inline(always)]
    pub(super) unsafe fn get(&self, index: usize, r: Ptr<T>) -> T {
        self.factor(index) * self.source(r).get(index)
    }
}

/// Two dot products, as [`crate::sliced::Multiply`] gives them. Moves 2n values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dot<T> {
    /// A vector `r`.
    pub r: Ptr<T>,
    /// A vector `z`, which may follow from `r`.
    pub z: Preconditioned<T>,
    /// Receives `r' z` (two slots) and `z' z`.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for Dot<T> {
    const SUMS: usize = 3;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.z.begin();
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let (r, z) = (self.r.get(index), self.z.get(index, self.r));
        sums.add_dot(0, r, z);
        sums.0[2] += z.abs_squared();
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("dot": Dot<T>);
