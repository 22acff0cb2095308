//! Passes over two matrices that may be stored either way.
//!
//! An item is eight entries of a square of 32 x 32. A warp's entries then fill whole sectors in both.

use core::ops::Range;

use super::View;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::larger;
use crate::sliced::exceeds_rounding;
use crate::{Kernel, Ptr, Scalar, Sums, mark};

const SIDE: usize = 32;
const EACH: usize = 8;
const SQUARE_ITEMS: usize = SIDE * SIDE / EACH;

impl<T: Scalar> View<T> {
    /// The items of a [`CopyBlock`] or a [`CompareMirrors`] of this shape.
    pub fn pass_items(self) -> usize {
        self.rows.div_ceil(SIDE) * self.columns.div_ceil(SIDE) * SQUARE_ITEMS
    }

    /// An item's row, and its first column. The others follow 4 apart.
    #[inline(always)]
    fn place_of_item(self, item: usize) -> (usize, usize) {
        let (square, within) = (item / SQUARE_ITEMS, item % SQUARE_ITEMS);
        let across = quotient(square, self.rows.div_ceil(SIDE));
        let down = square - across * self.rows.div_ceil(SIDE);
        (down * SIDE + within / 4, across * SIDE + within % 4)
    }
}

/// Copies a matrix, and may permute and scale its rows on the way.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyBlock<T, U = T> {
    /// The copy.
    pub to: View<T>,
    /// The matrix.
    pub from: View<U>,
    /// Optional: for each row of the copy, that of the matrix.
    pub order: Ptr<u32>,
    /// Optional: a factor for each row of the matrix.
    pub scales: Ptr<f64>,
    /// Whether the copy and the matrix change places, in `order` and `scales`.
    pub scatters: bool,
    /// Whether it is added to what is there.
    pub adds: bool,
}

impl<T: Scalar, U: Scalar> CopyBlock<T, U> {
    /// A plain copy.
    pub fn new(to: View<T>, from: View<U>) -> Self {
        Self { to, from, order: Ptr::NULL, scales: Ptr::NULL, scatters: false, adds: false }
    }

    /// The row of the copy and that of the matrix that go with an item's row, and their factor.
    #[inline(always)]
    unsafe fn rows_of(&self, row: usize) -> (usize, usize, f64) {
        let other = if self.order.is_given() { self.order.index(row) } else { row };
        let scale = if self.scales.is_given() { self.scales.get(other) } else { 1.0 };
        if self.scatters { (other, row, scale) } else { (row, other, scale) }
    }

    #[inline(always)]
    unsafe fn store(&self, place: Ptr<T>, entry: U, scale: f64) {
        let entry: T = entry.cast::<U::Wide>().scaled(scale).cast();
        place.set(0, if self.adds { place.get(0) + entry } else { entry });
    }
}

impl<T: Scalar, U: Scalar> Kernel for CopyBlock<T, U> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let (row, first) = self.to.place_of_item(item);
        if row >= self.to.rows {
            return;
        }
        let (to, from, scale) = self.rows_of(row);
        let mut entries = [U::ZERO; EACH];
        for turn in 0..EACH {
            if first + 4 * turn < self.to.columns {
                entries[turn] = self.from.get(from, first + 4 * turn);
            }
        }
        for turn in 0..EACH {
            if first + 4 * turn < self.to.columns {
                self.store(self.to.at(to, first + 4 * turn), entries[turn], scale);
            }
        }
    }

    /// The first item of each square copies all of it, row by row.
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, items: Range<usize>) -> Sums {
        for square in items.start.div_ceil(SQUARE_ITEMS)..items.end.div_ceil(SQUARE_ITEMS) {
            let (top, left) = self.to.place_of_item(square * SQUARE_ITEMS);
            for row in top..self.to.rows.min(top + SIDE) {
                let (to, from, scale) = self.rows_of(row);
                for column in left..self.to.columns.min(left + SIDE) {
                    self.store(self.to.at(to, column), self.from.get(from, column), scale);
                }
            }
        }
        Sums::ZERO
    }
}

declare!("dense_copy": CopyBlock<T>);

macro_rules! converting_copy {
    ($(#[$doc:meta])* $family:literal: $name:ident($to:ty, $from:ty)) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name<T: Scalar>(pub CopyBlock<$to, $from>);

        impl<T: Scalar> Kernel for $name<T> {
            #[inline(always)]
            unsafe fn item<S: BlockSize>(&self, size: S, item: usize, sums: &mut Sums) {
                self.0.item(size, item, sums);
            }

            #[inline(always)]
            unsafe fn cpu_range<S: BlockSize>(&self, size: S, items: Range<usize>) -> Sums {
                self.0.cpu_range(size, items)
            }
        }

        declare!($family: $name<T>);
    };
}

converting_copy! {
    /// A copy into single precision.
    "dense_round": RoundBlock(T::Narrow, T)
}
converting_copy! {
    /// A copy out of it.
    "dense_widen": WidenBlock(T, T::Narrow)
}

/// Compares a block of a matrix with its mirror image, as [`crate::sliced::FindAsymmetry`] does.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CompareMirrors<T> {
    /// The block.
    pub block: View<T>,
    /// The transpose of the block across the diagonal.
    pub mirror: View<T>,
    /// The block's first row and column of the matrix. What lies above the diagonal is passed over.
    pub corner: [usize; 2],
    /// The rows of the matrix.
    pub rows: usize,
    /// `sqrt|a_ii|`, for each of them.
    pub roots: Ptr<f64>,
    /// How far entries may differ, relative to those.
    pub tolerance: f64,
    /// Is raised to the [`mark`] of `column * rows + row`, for each entry that differs by more.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for CompareMirrors<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, sums: &mut Sums) {
        let ((row, first), [top, left]) = (self.block.place_of_item(item), self.corner);
        let mut pairs = [[T::ZERO; 2]; EACH];
        for turn in 0..EACH {
            let column = first + 4 * turn;
            if row < self.block.rows && column < self.block.columns && top + row >= left + column {
                pairs[turn] = [self.block.get(row, column), self.mirror.get(row, column)];
            }
        }
        for turn in 0..EACH {
            let (row, column) = (top + row, left + first + 4 * turn);
            let diagonals = || self.roots.get(row) * self.roots.get(column);
            if exceeds_rounding(pairs[turn], (true, self.tolerance), diagonals) {
                sums.raise(0, mark(column * self.rows + row));
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let highest = self.result.cast::<f64>();
        highest.set(0, larger(highest.get(0), total.0[0]));
    }
}

declare!("dense_compare": CompareMirrors<T>);
