//! Seeded random numbers that are the same on every machine and in every release.

use axeb_kernels::scalar::{split_mix, unit_interval};

use crate::{Result, Scalar, memory};

/// A SplitMix64 stream.
#[derive(Clone, Debug)]
pub struct Random {
    key: u64,
    drawn: u64,
}

impl Random {
    /// The stream of a seed.
    pub fn new(seed: u64) -> Self {
        Self { key: split_mix(seed, 0), drawn: 0 }
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.drawn += 1;
        split_mix(self.key, self.drawn)
    }

    /// Uniform in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Uniform in `[low, high)`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * unit_interval(self.bits())
    }

    /// A scalar whose parts are uniform in `[-1, 1)`.
    pub fn scalar<T: Scalar>(&mut self) -> T {
        let re = self.uniform(-1.0, 1.0);
        let im = if T::IS_COMPLEX { self.uniform(-1.0, 1.0) } else { 0.0 };
        T::from_parts(re, im)
    }

    /// `len` draws of [`Random::scalar`].
    pub fn vector<T: Scalar>(&mut self, len: usize) -> Result<Vec<T>> {
        memory::collect((0..len).map(|_| self.scalar()))
    }
}
