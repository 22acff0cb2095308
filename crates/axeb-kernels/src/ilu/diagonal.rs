//! Work on the diagonal alone: Jacobi, block Jacobi, and the test of IC(0)'s pivots.

use super::invert::Scratch;
use super::team::Solo;
use crate::block::{Block, BlockSize};
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::sliced::Sliced;
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Inverts the diagonal blocks, or just the diagonal entries.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InvertDiagonal<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// Its row weights.
    pub weights: Ptr<f64>,
    /// Its number of scalar rows.
    pub rows: usize,
    /// Multiplies the inverses.
    pub relaxation: f64,
    /// For entries: whether their moduli are taken.
    pub takes_moduli: bool,
    /// For blocks, [`super::Factor::scratch_len`] for each position; an item is then a position.
    /// Left out for entries; an item is then a scalar row.
    pub scratch: Ptr<T>,
    /// The inverses: the first column of every block, then the second, and so on.
    pub inverses: Ptr<T>,
    /// Receives the [`mark`] of each of the caller's block rows that has no inverse, and the number
    /// of zero entries that were replaced by the largest of their row.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> InvertDiagonal<T> {
    /// Returns whether there is an inverse.
    #[inline(always)]
    unsafe fn invert_entry(
        &self,
        size: impl BlockSize,
        scalar_row: usize,
        sums: &mut Sums,
    ) -> bool {
        let position = quotient(scalar_row, size.get());
        let line = scalar_row - position * size.get();
        let entry = self.matrix.diagonal(size, position).column(line).get(line);
        let inverse = if entry == T::ZERO {
            sums.0[1] += 1.0;
            T::from_real(self.weights.get(scalar_row))
        } else if self.takes_moduli {
            T::from_real(1.0 / entry.abs())
        } else {
            entry.recip()
        };
        self.inverses.set(scalar_row, inverse.scaled(self.relaxation));
        inverse.is_finite() && inverse != T::ZERO
    }

    /// Returns whether there is an inverse.
    #[inline(always)]
    unsafe fn invert_block(&self, size: impl BlockSize, position: usize) -> bool {
        let b = size.get();
        let memory = self.scratch.at(position * super::Factor::<T>::scratch_len(b));
        let scratch = Scratch::new(size, self.matrix.diagonal(size, position), memory);
        let is_regular = scratch.invert(size, Solo);
        for column in 0..b {
            for line in 0..b {
                let entry = scratch.inverse.column(column).get(line).scaled(self.relaxation);
                self.inverses.set(column * self.rows + position * b + line, entry);
            }
        }
        is_regular
    }
}

impl<T: Scalar> Kernel for InvertDiagonal<T> {
    const SUMS: usize = 2;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, sums: &mut Sums) {
        let (position, is_regular) = if self.scratch.is_given() {
            (index, self.invert_block(size, index))
        } else {
            (quotient(index, size.get()), self.invert_entry(size, index, sums))
        };
        if !is_regular {
            sums.raise(0, mark(self.matrix.layout.row_at.index(position)));
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("jacobi_invert": InvertDiagonal<T>);

/// Multiplies by what [`InvertDiagonal`] made. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ApplyDiagonal<T> {
    /// The inverses.
    pub inverses: Ptr<T>,
    /// The number of scalar rows.
    pub rows: usize,
    /// The vector to read.
    pub input: Ptr<T>,
    /// Another vector, to write.
    pub output: Ptr<T>,
}

impl<T: Scalar> Kernel for ApplyDiagonal<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, _: &mut Sums) {
        let x = self.input.at(quotient(scalar_row, size.get()) * size.get());
        let inverses = Block { first: self.inverses, stride: self.rows };
        self.output.set(scalar_row, inverses.row_times(size, scalar_row, x));
    }
}

declare!("jacobi_apply": ApplyDiagonal<T>, sized);

/// Tests that Hermitian diagonal blocks are positive definite, by the pivots of their elimination.
/// An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindIndefinite<T> {
    /// A matrix, or a factor.
    pub matrix: Sliced<T>,
    /// A block for each position.
    pub scratch: Ptr<T>,
    /// Receives the [`mark`] of each of the caller's block rows that fails.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for FindIndefinite<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, sums: &mut Sums) {
        let (b, block) = (size.get(), self.matrix.diagonal(size, position));
        let work = Block { first: self.scratch.at(position * b * b), stride: b };
        let mut is_definite = true;
        // Column `j` of `L D`, from those before it.
        for j in 0..b {
            for i in j..b {
                let mut entry = block.column(j).get(i);
                for k in 0..j {
                    let earlier = work.column(k);
                    let multiplier = earlier.get(j).conj().scaled(1.0 / earlier.get(k).re());
                    entry = entry - earlier.get(i) * multiplier;
                }
                work.column(j).set(i, entry);
            }
            is_definite &= work.column(j).get(j).re() > 0.0;
        }
        if !is_definite {
            sums.raise(0, mark(self.matrix.layout.row_at.index(position)));
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("indefinite_blocks": FindIndefinite<T>);
