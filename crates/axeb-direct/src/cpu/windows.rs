//! Eliminates a block of pivots a window at a time, in the forms that choose them.
//!
//! SAFETY, throughout: as in [`super::front`].

use std::mem::MaybeUninit;
use std::ops::Range;

use axeb_core::Scalar;
use axeb_faer::{Block, Product};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Findings, Hands, Verdict, WINDOW, Window};

use axeb_kernels::entry::vectorized;

use super::cut;
use super::front::{Panels, Patch};

/// The entries that are multiplied by a window's inverse at a time.
const HELD: usize = 48 * WINDOW;

impl<T: Scalar> Panels<T> {
    /// Factors the square at the top of a block.
    pub unsafe fn factor_windows(&self, block: Range<usize>) -> Verdict {
        let mut verdict = Verdict::default();
        for window in cut(block.clone(), WINDOW) {
            let patch = |side, top| Patch { side, rows: top..block.end, columns: window.clone() };
            (0..self.form.sides())
                .for_each(|side| unsafe { self.catch_up(&patch(side, window.start), block.start) });
            verdict = verdict.and(unsafe { self.factor_window(window.clone()) });
            (0..self.form.sides())
                .for_each(|side| unsafe { self.finish(&patch(side, window.end)) });
        }
        verdict
    }

    /// Finishes some rows below that square.
    pub unsafe fn solve_by_windows(&self, Patch { side, rows, columns: block }: Patch) {
        for columns in cut(block.clone(), WINDOW).filter(|_| !rows.is_empty()) {
            let patch = Patch { side, rows: rows.clone(), columns };
            unsafe { self.catch_up(&patch, block.start) };
            unsafe { self.finish(&patch) };
        }
    }

    /// Subtracts the products of the block's earlier windows.
    unsafe fn catch_up(&self, patch: &Patch, first: usize) {
        if first < patch.columns.start {
            unsafe {
                self.subtract_products(
                    self.sides[patch.side],
                    patch,
                    first..patch.columns.start,
                    false,
                )
            };
        }
    }

    /// Leaves the window's inverse factors in its place.
    unsafe fn factor_window(&self, window: Range<usize>) -> Verdict {
        let (form, len) = (self.form, window.len());
        let [left, right] = self.sides.map(|side| Square {
            first: side.column(window.start).at(window.start),
            pitch: side.layout.pitch(window.start),
        });
        let mut room = [MaybeUninit::<T>::uninit(); WINDOW * WINDOW];
        let matrix = Square { first: Ptr(room.as_mut_ptr().cast::<T>()), pitch: len };
        for column in 0..len {
            for row in column..len {
                let (lower, upper) =
                    unsafe { (left.at(row, column).get(0), right.at(row, column).get(0)) };
                unsafe { matrix.at(column, row).set(0, form.mirror(upper)) };
                unsafe { matrix.at(row, column).set(0, lower) };
            }
        }
        for factor in &[left, right][..form.sides()] {
            for column in 0..len {
                unsafe { factor.at(0, column).0.write_bytes(0, len) };
                unsafe { factor.at(column, column).set(0, T::ONE) };
            }
        }
        let pivots = self.pivots.at(window.start);
        let window = Window { hands: OneThread, form, len, matrix, left, right, pivots };
        let Findings { perturbed, least, .. } = vectorized(
            #[inline(always)]
            || unsafe { window.factor() },
        );
        Verdict::of_window(perturbed, least)
    }

    /// Multiplies rows below a window by the inverse of the other side's factor of it, and by `S`.
    unsafe fn finish(&self, Patch { side, rows, columns }: &Patch) {
        let (panel, inverse) =
            (self.sides[*side], self.sides[1 - side].block(columns.clone(), columns.clone()));
        let mut room = [MaybeUninit::<T>::uninit(); HELD];
        for rows in cut(rows.clone(), HELD / columns.len()) {
            let (first, shape) = (Ptr(room.as_mut_ptr().cast::<T>()), (rows.len(), columns.len()));
            let given = panel.block(rows.clone(), columns.clone());
            let operands =
                [Block::by_columns(first.0, shape, rows.len()), given, self.on_the_right(inverse)];
            unsafe { (self.dense.multiply)(Product { replaces: true, is_lower: false }, operands) };
            for (index, column) in columns.clone().enumerate() {
                let (from, to) =
                    (first.at(index * rows.len()), panel.column(column).at(rows.start));
                let sign = if unsafe { self.is_negative(column) } { 1.0 } else { -1.0 };
                (0..rows.len()).for_each(|row| unsafe { to.set(row, from.get(row).scaled(sign)) });
            }
        }
    }
}

/// A small matrix, column by column.
#[derive(Clone, Copy)]
struct Square<T> {
    first: Ptr<T>,
    pitch: usize,
}

impl<T: Copy> Square<T> {
    fn at(self, row: usize, column: usize) -> Ptr<T> {
        self.first.at(row + column * self.pitch)
    }
}

#[derive(Clone, Copy)]
struct OneThread;

impl<T: Scalar> Hands<T> for OneThread {
    type Square = Square<T>;

    #[inline(always)]
    unsafe fn get(square: Square<T>, row: usize, column: usize) -> T {
        unsafe { square.at(row, column).get(0) }
    }

    #[inline(always)]
    unsafe fn set(square: Square<T>, row: usize, column: usize, value: T) {
        unsafe { square.at(row, column).set(0, value) };
    }

    #[inline(always)]
    unsafe fn largest(
        self,
        square: Square<T>,
        lines: Range<usize>,
        key: impl Fn(usize, usize, T) -> u32,
    ) -> u32 {
        let mut largest = 0;
        for column in lines.clone() {
            for row in lines.clone() {
                largest = largest.max(key(row, column, unsafe { Self::get(square, row, column) }));
            }
        }
        largest
    }

    #[inline(always)]
    unsafe fn any(self, mut lines: Range<usize>, test: impl Fn(usize) -> bool) -> bool {
        lines.any(test)
    }

    #[inline(always)]
    unsafe fn change(self, lines: Range<usize>, change: impl Fn(usize)) {
        lines.for_each(change);
    }

    #[inline(always)]
    unsafe fn subtract_multiples(
        self,
        square: Square<T>,
        [rows, columns]: [Range<usize>; 2],
        multiple: impl Fn(usize) -> T,
    ) {
        let (mut room, mut len) = ([MaybeUninit::<T>::uninit(); WINDOW], 0);
        for (index, (to, row)) in room.iter_mut().zip(rows.clone()).enumerate() {
            len = if *to.write(multiple(row)) == T::ZERO { len } else { index + 1 };
        }
        if len == 0 {
            return;
        }
        let multiples = unsafe { room[..len].assume_init_ref() };
        for column in columns {
            let factor = unsafe { square.at(rows.start - 1, column).get(0) };
            if factor != T::ZERO {
                let entries =
                    unsafe { std::slice::from_raw_parts_mut(square.at(rows.start, column).0, len) };
                for (entry, &multiple) in entries.iter_mut().zip(multiples) {
                    *entry = *entry - multiple * factor;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scale_rows(self, square: Square<T>, len: usize, factor: impl Fn(usize) -> T) {
        for row in 0..len {
            let factor = factor(row);
            (0..len).for_each(|column| unsafe {
                Self::set(square, row, column, Self::get(square, row, column) * factor)
            });
        }
    }

    #[inline(always)]
    unsafe fn sync(self) {}
}
