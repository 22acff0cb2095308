//! Inversion of a diagonal block `D`, with pivoting and a scale-free test for singularity.
//!
//! Row `i` of the inverse solves `D' x = e_i`. At a fixed block size every member factors `D'` for
//! itself, in registers, which is quicker than sharing the work. At any other size one member
//! factors it in memory for all.

use super::team::Team;
use crate::block::{Block, BlockSize, LARGEST_FIXED};
use crate::scalar::{normalizer, plain_max};
use crate::{Ptr, Scalar};

/// A block is singular if changing its entries by this many roundings can make it so.
pub(super) const ROUNDINGS: f64 = 4.0;

/// The values of a team's scratch memory: the inverse, a column, and at any size that is not fixed
/// the tableau. The count is odd, which spreads teams over the memory banks.
pub(super) const fn scratch_len(block_size: usize, is_fixed: bool) -> usize {
    let tableau = if is_fixed { 0 } else { block_size * (block_size + EXTRA_COLUMNS) };
    (block_size * (block_size + 1) + tableau) | 1
}

/// Beside each row of `D'`, the tableau has the row's original number and its scale, which move
/// with it, and then the scale of the column of that number.
const EXTRA_COLUMNS: usize = 3;

/// An LU factorisation in the making. Counted loops over it unroll, so it can live in registers.
struct Tableau<T, S> {
    size: S,
    registers: [[T; LARGEST_FIXED + EXTRA_COLUMNS]; LARGEST_FIXED],
    memory: Ptr<T>,
}

impl<T: Scalar, S: BlockSize> Tableau<T, S> {
    #[inline(always)]
    unsafe fn at(&mut self, row: usize, column: usize) -> &mut T {
        match S::IS_FIXED {
            true => self.registers.get_unchecked_mut(row).get_unchecked_mut(column),
            false => &mut *self.memory.at(row * (self.size.get() + EXTRA_COLUMNS) + column).0,
        }
    }

    /// Takes `D'`, with its columns and then its rows scaled to a largest entry near 1.
    #[inline(always)]
    unsafe fn load(&mut self, block: Block<T>) {
        let b = self.size.get();
        for column in 0..b {
            let magnitudes = (0..b).map(|row| block.column(row).get(column).abs());
            let scale = T::from_real(normalizer(magnitudes.fold(0.0, plain_max)));
            for row in 0..b {
                *self.at(row, column) = block.column(row).get(column) * scale;
            }
            *self.at(column, b + 2) = scale;
        }
        for row in 0..b {
            let magnitudes = (0..b).map(|column| self.at(row, column).abs());
            let scale = T::from_real(normalizer(magnitudes.fold(0.0, plain_max)));
            for column in 0..b {
                *self.at(row, column) = *self.at(row, column) * scale;
            }
            *self.at(row, b) = T::from_real(row as f64);
            *self.at(row, b + 1) = scale;
        }
    }

    /// LU with partial pivoting, the pivots left inverted. A zero pivot spreads NaN.
    #[inline(always)]
    unsafe fn factor(&mut self) {
        let b = self.size.get();
        for step in 0..b {
            for row in step + 1..b {
                let is_larger = self.at(row, step).abs() > self.at(step, step).abs();
                for column in 0..if S::IS_FIXED || is_larger { b + 2 } else { 0 } {
                    let (upper, lower) = (*self.at(step, column), *self.at(row, column));
                    *self.at(step, column) = if is_larger { lower } else { upper };
                    *self.at(row, column) = if is_larger { upper } else { lower };
                }
            }
            let reciprocal = self.at(step, step).recip();
            *self.at(step, step) = reciprocal;
            for row in step + 1..b {
                let multiplier = -*self.at(row, step) * reciprocal;
                *self.at(row, step) = multiplier;
                for column in step + 1..b {
                    let above = *self.at(step, column);
                    *self.at(row, column) = multiplier.mul_add(above, *self.at(row, column));
                }
            }
        }
    }

    /// Writes row `line` of the inverse.
    #[inline(always)]
    unsafe fn solve(&mut self, line: usize, inverse: Block<T>) {
        let b = self.size.get();
        let mut registers = [T::ZERO; LARGEST_FIXED];
        let in_registers = Ptr(registers.as_mut_ptr());
        let x = |index| {
            if S::IS_FIXED { in_registers.at(index) } else { inverse.column(index).at(line) }
        };
        for row in 0..b {
            let is_line = *self.at(row, b) == T::from_real(line as u32 as f64);
            let scale = *self.at(row, b + 1);
            let mut sum = if is_line { scale } else { T::ZERO };
            for column in 0..row {
                sum = self.at(row, column).mul_add(x(column).get(0), sum);
            }
            x(row).set(0, sum);
        }
        for row in (0..b).rev() {
            let mut sum = x(row).get(0);
            for column in (row + 1..b).rev() {
                sum = (-*self.at(row, column)).mul_add(x(column).get(0), sum);
            }
            x(row).set(0, sum * *self.at(row, row));
        }
        for row in 0..b {
            inverse.column(row).set(line, x(row).get(0) * *self.at(row, b + 2));
        }
    }
}

/// A diagonal block, and a team's scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    /// The block to invert, which is left as it is.
    pub block: Block<T>,
    pub inverse: Block<T>,
    /// Free between inversions.
    pub column: Ptr<T>,
}

impl<T: Scalar> Scratch<T> {
    #[inline(always)]
    pub fn new(size: impl BlockSize, block: Block<T>, memory: Ptr<T>) -> Self {
        let inverse = Block { first: memory, stride: size.get() };
        Self { block, inverse, column: inverse.panel(size, 1).first }
    }

    /// Writes the inverse. Returns false if the block is singular.
    ///
    /// The test is on `sum |X_ij D_ji|` for `X = D^-1`: the relative change in `det D` for a
    /// relative change of 1 in every entry. No scaling of rows or columns alters it.
    #[inline(always)]
    pub unsafe fn invert<S: BlockSize>(&self, size: S, team: impl Team) -> bool {
        let b = size.get();
        team.sync();
        if b == 1 {
            let inverse = self.block.first.get(0).recip();
            for _ in team.diagonal_columns(size) {
                self.inverse.first.set(0, inverse);
            }
            team.sync();
            return inverse.is_finite() && inverse != T::ZERO;
        }
        let registers = [[T::ZERO; LARGEST_FIXED + EXTRA_COLUMNS]; LARGEST_FIXED];
        let mut tableau = Tableau { size, registers, memory: self.column.at(b) };
        if S::IS_FIXED || team.diagonal_columns(size).next() == Some(0) {
            tableau.load(self.block);
            tableau.factor();
        }
        if !S::IS_FIXED {
            team.sync();
        }
        for line in team.diagonal_columns(size) {
            tableau.solve(line, self.inverse);
            let term =
                |k| (self.inverse.column(k).get(line) * self.block.column(line).get(k)).abs();
            self.column.set(line, T::from_real((0..b).map(term).sum()));
        }
        team.sync();
        let sensitivity: f64 = (0..b).map(|line| self.column.get(line).re()).sum();
        sensitivity * (ROUNDINGS * T::EPSILON) < 1.0
    }
}
