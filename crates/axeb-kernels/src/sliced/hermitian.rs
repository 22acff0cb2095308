//! Tests whether a matrix is Hermitian.

use super::Sliced;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::{plain_max, sqrt};
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Compares each entry with its mirror image. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindAsymmetry<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// The most that `a_ij` and `conj(a_ji)` may differ, relative to the larger of `|a_ij|` and
    /// `sqrt(|a_ii a_jj|)`.
    pub tolerance: f64,
    /// Receives the [`mark`] of each of the caller's values that differs by more.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> FindAsymmetry<T> {
    #[inline(always)]
    unsafe fn diagonal_root(&self, size: impl BlockSize, position: usize, line: usize) -> f64 {
        sqrt(self.matrix.diagonal(size, position).column(line).get(line).abs())
    }
}

impl<T: Scalar> Kernel for FindAsymmetry<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, sums: &mut Sums) {
        let (b, matrix) = (size.get(), &self.matrix);
        let position = quotient(scalar_row, b);
        let (row, line) = (matrix.layout.row(position), scalar_row - position * b);
        row.for_each_block(
            #[inline(always)]
            |part, entry, source| {
                let block = part.block(size, matrix.values, entry, row.within);
                let neighbor = matrix.neighbor(source);
                let mirror = matrix.find(size, &matrix.layout.row(neighbor), row.original);
                for column in 0..b {
                    let value = block.column(column).get(line);
                    let gap = (value - mirror.entry_or_zero(column, line).conj()).abs();
                    if gap == 0.0 {
                        continue;
                    }
                    let diagonals = self.diagonal_root(size, position, line)
                        * self.diagonal_root(size, neighbor, column);
                    if gap > self.tolerance * plain_max(diagonals, value.abs()) {
                        sums.raise(0, mark((source * b + line) * b + column));
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("asymmetry": FindAsymmetry<T>);
