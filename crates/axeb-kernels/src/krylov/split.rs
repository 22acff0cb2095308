//! The kernels of a recurrence whose vectors are shared among ranks.

use super::{bicgstab, cg, minres, refinement};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums};

/// A reducing kernel in two launches, between which the host adds up the sums of all ranks. The
/// first does the items and leaves its sums; the second has no items, and finishes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Split<K> {
    /// It gives only [`Kernel::item`], and no loop of its own.
    pub kernel: K,
    /// Where the sums wait.
    pub sums: Ptr<Sums>,
    /// Whether this is the second launch.
    pub finishes: bool,
}

impl<K: Kernel> Kernel for Split<K> {
    const SUMS: usize = K::SUMS;
    const MAXIMA: usize = K::MAXIMA;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.kernel.begin();
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, sums: &mut Sums) {
        self.kernel.item(size, index, sums);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        if self.finishes { self.kernel.finish(self.sums.get(0)) } else { self.sums.set(0, total) }
    }
}

type BicgstabStart<T> = Split<bicgstab::Start<T>>;
type BicgstabHalfStep<T> = Split<bicgstab::HalfStep<T>>;
type CgStep<T> = Split<cg::Step<T>>;
type MinresLanczos<T> = Split<minres::Lanczos<T>>;
type MinresStep<T> = Split<minres::Step<T>>;
type RefinementStep<T> = Split<refinement::Correct<T>>;

declare!("split_bicgstab_start": BicgstabStart<T>);
declare!("split_bicgstab_half_step": BicgstabHalfStep<T>);
declare!("split_cg_step": CgStep<T>);
declare!("split_minres_lanczos": MinresLanczos<T>);
declare!("split_minres_step": MinresStep<T>);
declare!("split_refinement_step": RefinementStep<T>);
