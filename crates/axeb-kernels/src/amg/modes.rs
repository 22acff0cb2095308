//! Cuts the near-null vectors `B` into a piece for each aggregate: `B = T C`, where the columns of
//! `T` are orthonormal or zero. `C` is the next level's `B`.

use super::Rows;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::sqrt;
use crate::{Kernel, Ptr, Scalar, Sums};

/// A column depends on the earlier ones if less than this many epsilons of it are left.
const DEPENDENT: f64 = 1e3;

/// Gram-Schmidt, twice. An item is an aggregate.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Orthonormalize<T> {
    /// For each aggregate, a list of nodes that has its own.
    pub children: Rows,
    /// Each node's aggregate.
    pub aggregates: Ptr<u32>,
    /// `B` by rows, which becomes the blocks of `T`.
    pub modes: Ptr<T>,
    /// The rows of a node.
    pub height: usize,
    /// The columns of `B`.
    pub width: usize,
    /// Zeros, which receive `C` by rows.
    pub coarse_modes: Ptr<T>,
}

impl<T: Scalar> Orthonormalize<T> {
    #[inline(always)]
    unsafe fn for_each_row(&self, aggregate: usize, mut visit: impl FnMut(Ptr<T>)) {
        for entry in self.children.entries(aggregate) {
            let node = self.children.columns.index(entry);
            for line in 0..if self.aggregates.index(node) == aggregate { self.height } else { 0 } {
                visit(self.modes.at((node * self.height + line) * self.width));
            }
        }
    }

    #[inline(always)]
    unsafe fn dot(&self, aggregate: usize, [left, right]: [usize; 2]) -> T {
        let mut sum = T::ZERO;
        self.for_each_row(
            aggregate,
            #[inline(always)]
            |row| sum = row.get(left).conj().mul_add(row.get(right), sum),
        );
        sum
    }
}

impl<T: Scalar> Kernel for Orthonormalize<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, aggregate: usize, _: &mut Sums) {
        let factor = self.coarse_modes.at(aggregate * self.width * self.width);
        for column in 0..self.width {
            let whole = sqrt(self.dot(aggregate, [column; 2]).re());
            for turn in 0..2 * column {
                let earlier = if turn < column { turn } else { turn - column };
                let overlap = self.dot(aggregate, [earlier, column]);
                let place = factor.at(earlier * self.width + column);
                place.set(0, place.get(0) + overlap);
                self.for_each_row(
                    aggregate,
                    #[inline(always)]
                    |row| row.set(column, row.get(column) - overlap * row.get(earlier)),
                );
            }
            let left = sqrt(self.dot(aggregate, [column; 2]).re());
            let is_kept = left > DEPENDENT * T::EPSILON * whole;
            factor
                .set(column * self.width + column, T::from_real(if is_kept { left } else { 0.0 }));
            let scale = if is_kept { 1.0 / left } else { 0.0 };
            self.for_each_row(
                aggregate,
                #[inline(always)]
                |row| row.set(column, row.get(column).scaled(scale)),
            );
        }
    }
}

declare!("amg_modes": Orthonormalize<T>);
