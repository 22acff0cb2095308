//! Kernels on whole vectors. An item is an entry.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::normalizer;
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Block `i` of `output` becomes block `sources[i]` of `input`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Permute<T> {
    /// A permutation of the blocks.
    pub sources: Ptr<u32>,
    /// The vector to read.
    pub input: Ptr<T>,
    /// Another vector, to write.
    pub output: Ptr<T>,
}

impl<T: Scalar> Kernel for Permute<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, _: &mut Sums) {
        self.output.set(index, self.input.get(source_of(size, self.sources, index)));
    }
}

declare!("permute": Permute<T>, sized);

#[inline(always)]
pub(crate) unsafe fn source_of(size: impl BlockSize, sources: Ptr<u32>, index: usize) -> usize {
    let block = quotient(index, size.get());
    sources.index(block) * size.get() + (index - block * size.get())
}

/// Measures a vector that [`Permute`] made.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Measure<T> {
    /// The permutation.
    pub sources: Ptr<u32>,
    /// The vector.
    pub vector: Ptr<T>,
    /// A weight for each entry.
    pub weights: Ptr<f64>,
    /// Receives the largest entry, the largest weighted entry, and the [`mark`] of each entry that
    /// is not finite, by its place before the permutation.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for Measure<T> {
    const SUMS: usize = 3;
    const MAXIMA: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, sums: &mut Sums) {
        let value = self.vector.get(index);
        sums.raise(0, value.abs());
        sums.raise(1, value.abs() * self.weights.get(index));
        if !value.is_finite() {
            sums.raise(2, mark(source_of(size, self.sources, index)));
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("measure": Measure<T>);

/// `output = input / norm`, to within a factor of two, so that it is exact.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scale<T> {
    /// The vector to read.
    pub input: Ptr<T>,
    /// The vector to write.
    pub output: Ptr<T>,
    /// The norm, in the first slot.
    pub norm: Ptr<Sums>,
}

impl<T: Scalar> Kernel for Scale<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        self.output.set(index, self.input.get(index).scaled(normalizer(self.norm.get(0).0[0])));
    }
}

declare!("scale": Scale<T>);
