//! Sums over a state.

use super::{Amplitude, deposit, next_subset};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums};

/// An item is an amplitude.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InnerProduct<T> {
    /// The vector that is conjugated.
    pub left: Ptr<T>,
    /// The other.
    pub right: Ptr<T>,
    /// Receives the real and the imaginary part.
    pub result: Ptr<Sums>,
}

impl<T: Amplitude> Kernel for InnerProduct<T> {
    const SUMS: usize = 2;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        sums.add_dot(0, self.left.get(index), self.right.get(index));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("state_inner_product": InnerProduct<T>, complex);

/// Sums squared moduli, or sums of them, over some qubits. An item is a value of the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SumProbabilities<T> {
    /// A device's share of the state.
    pub amplitudes: Ptr<T>,
    /// Optional: what to sum in their place.
    pub parts: Ptr<f64>,
    /// The qubits of the items.
    pub kept: u64,
    /// The others.
    pub summed: u64,
    /// Receives the sum of each item.
    pub sums: Ptr<f64>,
}

impl<T: Amplitude> Kernel for SumProbabilities<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let first = deposit(item as u64, self.kept);
        let (mut sum, mut offset) = (0.0, 0);
        for _ in 0..1u64.wrapping_shl(self.summed.count_ones()) {
            let index = (first | offset) as usize;
            sum += match self.parts.is_given() {
                true => self.parts.get(index),
                false => self.amplitudes.get(index).abs_squared(),
            };
            offset = next_subset(offset, self.summed);
        }
        self.sums.set(item, sum);
    }
}

declare!("state_probabilities": SumProbabilities<T>, complex);
