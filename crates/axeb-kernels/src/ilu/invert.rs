//! Inversion of a diagonal block, with pivoting and a scale-free test for singularity.

use super::team::Team;
use crate::block::{Block, BlockSize, Ready, load_strip, store_strip};
use crate::scalar::{larger, normalizer};
use crate::{Ptr, Scalar};

/// A block is singular if changing its entries by this many roundings can make it so.
pub(super) const ROUNDINGS: f64 = 4.0;

/// A diagonal block, and a team's scratch memory: two blocks and a column.
#[derive(Clone, Copy)]
pub(super) struct Scratch<T> {
    /// The block to invert, which is left as it is.
    pub block: Block<T>,
    pub inverse: Block<T>,
    work: Block<T>,
 /// Free between inversions.
 pub column: Ptr<T>,
}

/// The values in a [`Scratch`]. The count is odd, which spreads teams over the memory banks.
pub(super) const fn scratch_len(block_size: usize) -> usize {
    (2 * block_size * block_size + block_size) | 1
}

impl<T: Scalar> Scratch<T> {
    #[inline(always)]
    pub fn new(size: impl BlockSize, block: Block<T>, memory: Ptr<T>) -> Self {
        let inverse = Block { first: memory, stride: size.get() };
        Self { block, inverse, work: inverse.panel(size, 1), column: inverse.panel(size, 2).first }
    }

    /// Gauss-Jordan elimination on the row-scaled block. Returns false if it is singular.
    #[inline(always)]
    pub unsafe fn invert<S: BlockSize>(&self, size: S, team: impl Team) -> bool {
        team.sync();
        if size.get() == 1 {
            let inverse = self.block.first.get(0).recip();
            for _ in team.diagonal_columns(size) {
                self.inverse.first.set(0, inverse);
            }
            team.sync();
            return inverse.is_finite() && inverse != T::ZERO;
        }
        self.scale_rows(size, team);
        for step in 0..size.get() {
            team.sync();
            self.eliminate(size, team, step);
        }
        team.sync();
        self.determinant_sensitivity(size, team) * (ROUNDINGS * T::EPSILON) < 1.0
    }

    /// `work = S block` and `inverse = S`, where `S` scales each row to a largest entry near 1.
    #[inline(always)]
    unsafe fn scale_rows<S: BlockSize>(&self, size: S, team: impl Team) {
        for row in team.diagonal_columns(size) {
            let mut largest = 0.0;
            for column in 0..size.get() {
                largest = larger(largest, self.block.column(column).get(row).abs());
            }
            self.column.set(row, T::from_real(normalizer(largest)));
        }
        team.sync();
        for column in team.diagonal_columns(size) {
            for first_row in size.strips() {
                let scales = load_strip::<T, S, Ready>(self.column.at(first_row));
                let entries = load_strip::<T, S, Ready>(self.block.column(column).at(first_row));
                for row in 0..S::STRIP {
                    let unit = if first_row + row == column { scales[row] } else { T::ZERO };
                    self.work.column(column).set(first_row + row, entries[row] * scales[row]);
                    self.inverse.column(column).set(first_row + row, unit);
                }
            }
        }
    }

    /// Pivots on column `step` of `work`, which is only read. A zero pivot spreads NaN.
    #[inline(always)]
    unsafe fn eliminate<S: BlockSize>(&self, size: S, team: impl Team, step: usize) {
        let multipliers = self.work.column(step);
        let (mut pivot_row, mut pivot) = (step, multipliers.get(step));
        for row in step + 1..size.get() {
            if multipliers.get(row).abs() > pivot.abs() {
                (pivot_row, pivot) = (row, multipliers.get(row));
            }
        }
        let reciprocal = pivot.recip();
        // Subtracts multiples of the pivot row from all rows, then swaps it into place.
        let apply = |column: Ptr<T>| {
            let solved = column.get(pivot_row) * reciprocal;
            for first_row in size.strips() {
                let multipliers = load_strip::<T, S, Ready>(multipliers.at(first_row));
                let mut strip = load_strip::<T, S, Ready>(column.at(first_row));
                for row in 0..S::STRIP {
                    strip[row] = (-solved).mul_add(multipliers[row], strip[row]);
                }
                store_strip::<T, S>(column.at(first_row), &strip);
            }
            column.set(pivot_row, column.get(step));
            column.set(step, solved);
        };
        for column in team.diagonal_columns(size) {
            if column > step {
                apply(self.work.column(column));
            }
            apply(self.inverse.column(column));
        }
    }

    /// `sum |X_ji D_ij|` for `X = D^-1`: the relative change in `det D` for a relative change of 1
    /// in every entry. No scaling of rows or columns alters it.
    #[inline(always)]
    unsafe fn determinant_sensitivity(&self, size: impl BlockSize, team: impl Team) -> f64 {
        for column in team.diagonal_columns(size) {
            let mut sum = 0.0;
            for row in 0..size.get() {
                let inverse = self.inverse.column(row).get(column);
                sum += (inverse * self.block.column(column).get(row)).abs();
            }
            self.column.set(column, T::from_real(sum));
        }
        team.sync();
        (0..size.get()).map(|column| self.column.get(column).re()).sum()
    }
}
