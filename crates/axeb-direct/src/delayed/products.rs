//! The dense products, on slices.

use std::ops::Range;

use axeb_core::{Cancel, Scalar};
use axeb_faer::{Block, Dense, Product};
use rayon::prelude::*;

/// The size of a patch, which stays in the L2 cache.
const PATCH_ROWS: usize = 480;
const PATCH_COLUMNS: usize = 128;
/// With fewer multiplications, plain loops are quicker than a call.
const LEAST_BLOCKED: usize = 256;
/// With fewer, an update is not worth another thread.
const LEAST_SHARED: usize = 1 << 21;

/// Whole columns, one after the other.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a, T> {
    pub values: &'a [T],
    pub rows: usize,
    pub count: usize,
}

impl<'a, T: Scalar> Columns<'a, T> {
    pub fn column(self, column: usize) -> &'a [T] {
        &self.values[column * self.rows..][..self.rows]
    }

    /// Only to read from.
    fn block(self, rows: Range<usize>) -> Block<T> {
        let first = self.values[..self.rows * self.count].as_ptr().cast_mut();
        Block::by_columns(first, (self.rows, self.count), self.rows).rows(rows)
    }
}

/// `y -= factor x`.
#[inline]
pub(super) fn subtract_multiple<T: Scalar>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = *y - factor * x);
}

/// Subtracts a part of `left right^T` from `target`, which starts with the first of those columns.
/// With `is_lower`, the part is on the diagonal and only its lower triangle is touched.
pub(super) fn subtract_part<T: Scalar>(
    target: &mut [T],
    [left, right]: [Columns<T>; 2],
    [rows, columns]: [Range<usize>; 2],
    is_lower: bool,
) {
    let target = &mut target[..columns.len() * left.rows];
    if rows.len() * columns.len() * left.count >= LEAST_BLOCKED {
        let whole = Block::by_columns(target.as_mut_ptr(), (left.rows, columns.len()), left.rows);
        let blocks =
            [whole.rows(rows.clone()), left.block(rows), right.block(columns).transposed()];
        // SAFETY: each block lies in its slice, and the one that is written is borrowed uniquely.
        return unsafe {
            (Dense::<T>::get().multiply)(Product { replaces: false, is_lower }, blocks)
        };
    }
    for (offset, column) in columns.enumerate() {
        let rows = if is_lower { column..rows.end } else { rows.clone() };
        let target = &mut target[offset * left.rows..][rows.clone()];
        for term in 0..left.count {
            subtract_multiple(target, right.column(term)[column], &left.column(term)[rows.clone()]);
        }
    }
}

/// Subtracts `left right^T` from the rows and columns of a front from `first` on, in patches whose
/// bounds follow from the sizes alone.
pub(super) fn update_front<T: Scalar>(
    front: &mut [T],
    factors @ [left, right]: [Columns<T>; 2],
    first: usize,
    is_lower: bool,
    cancel: &Cancel,
) {
    let update_strip = |(number, strip): (usize, &mut [T])| {
        if cancel.is_cancelled() {
            return;
        }
        let start = first + number * PATCH_COLUMNS;
        let columns = start..right.rows.min(start + PATCH_COLUMNS);
        if is_lower {
            subtract_part(strip, factors, [columns.clone(), columns.clone()], true);
        }
        let first_row = if is_lower { columns.end } else { first };
        for row in (first_row..left.rows).step_by(PATCH_ROWS) {
            let rows = row..left.rows.min(row + PATCH_ROWS);
            subtract_part(strip, factors, [rows, columns.clone()], false);
        }
    };
    let (active, strip_len) = (&mut front[first * left.rows..], PATCH_COLUMNS * left.rows);
    if active.len() * left.count < LEAST_SHARED {
        active.chunks_mut(strip_len).enumerate().for_each(update_strip);
    } else {
        active.par_chunks_mut(strip_len).enumerate().with_max_len(1).for_each(update_strip);
    }
}
