//! One step of iterative refinement, or of a stationary iteration.

use super::{Iterate, halt};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums};

/// `x += y`, `r -= A y` for `y = M^-1 r`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Correct<T> {
    /// What to improve.
    pub iterate: Iterate<T>,
    /// `M^-1 r`.
    pub y: Ptr<T>,
    /// `A y`.
    pub image: Ptr<T>,
    /// Whether it ends the run, as only a true residual can gain more.
    pub is_last: bool,
}

impl<T: Scalar> Kernel for Correct<T> {
    const SUMS: usize = 4;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.iterate.begin();
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let Iterate { x, r, x_scale, .. } = self.iterate;
        let new_x = x.get(index) + self.y.get(index).scaled(x_scale);
        let new_r = r.get(index) - self.image.get(index);
        self.iterate.measure(new_r, self.iterate.weight(index), sums);
        x.set(index, new_x);
        r.set(index, new_r);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let run = &mut *self.iterate.run.0;
        run.record_measured(total);
        if self.is_last {
            run.halt_if_running(halt::TARGET_MET);
        }
    }
}

declare!("refinement_step": Correct<T>);
