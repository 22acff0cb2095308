//! What a factorisation has found out about its pivots.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::{Ptr, simt};

/// It starts out as zeros, and its words only rise, so the order of the work does not matter.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Verdict {
    /// The complement of the first column whose pivot is not positive, for Cholesky.
    fault: u32,
    /// The number of pivots that were replaced.
    pub perturbed: u32,
    /// The complement of the bits of the smallest pivot's size.
    least: u32,
}

impl Verdict {
    /// The first column whose pivot is not positive.
    #[inline]
    pub fn fault(self) -> Option<usize> {
        (self.fault > 0).then_some(!self.fault as usize)
    }

    /// The size of the smallest pivot. NaN counts as 0.
    #[inline]
    pub fn least_pivot(self) -> f64 {
        if self.least == 0 { f64::INFINITY } else { f32::from_bits(!self.least).into() }
    }

    /// That of a column whose pivot is not positive.
    #[inline(always)]
    pub fn of_fault(column: usize) -> Self {
        Self { fault: !(column as u32), perturbed: 0, least: 0 }
    }

    /// That of a window, from its [`super::Findings`].
    #[inline(always)]
    pub fn of_window(perturbed: u32, least: f32) -> Self {
        let least = if least.is_nan() { 0.0 } else { least };
        Self { fault: 0, perturbed: perturbed.count_ones(), least: !least.to_bits() }
    }

    /// That of both parts of the work.
    #[inline]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            fault: self.fault.max(other.fault),
            perturbed: self.perturbed + other.perturbed,
            least: self.least.max(other.least),
        }
    }

    /// [`Verdict::and`], among the threads of a GPU.
    #[inline(always)]
    pub(super) unsafe fn add_to(self, whole: Ptr<Self>) {
        let word = |offset: usize| whole.cast::<u8>().at(offset).cast::<u32>();
        if self.fault > 0 {
            simt::atomic_max(word(offset_of!(Self, fault)), self.fault);
        }
        if self.perturbed > 0 {
            simt::atomic_add(word(offset_of!(Self, perturbed)), self.perturbed);
        }
        if self.least > 0 {
            simt::atomic_max(word(offset_of!(Self, least)), self.least);
        }
    }
}
