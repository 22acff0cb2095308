//! The routines on the CPU: faer, on pieces that depend on the sizes alone.

use std::ops::Range;

use axeb_core::Scalar;
use axeb_faer::{Block, Dense, Product};
use axeb_kernels::dense::{Move, View, inverse_or_zero, pivot_size};
use axeb_kernels::entry::vectorized;
use rayon::prelude::*;

use super::Triangle;

/// The rows and the columns of a piece.
const PIECE: usize = 384;
/// Fewer multiplications are not worth waking another thread.
const PARALLEL_WORK: usize = 1 << 19;

fn block<T: Scalar>(view: View<T>) -> Block<T> {
    let block = Block::strided(view.first.0, (view.rows, view.columns), [view.down, view.across]);
    if view.is_conjugated { block.conjugated() } else { block }
}

fn piece(index: usize, len: usize) -> Range<usize> {
    index * PIECE..len.min((index + 1) * PIECE)
}

fn for_each(count: usize, work: usize, task: impl Fn(usize) + Sync + Send) {
    match count > 1 && work >= PARALLEL_WORK {
        true => (0..count).into_par_iter().with_max_len(1).for_each(task),
        false => (0..count).for_each(task),
    }
}

// SAFETY, throughout: the contract of the routines, and the pieces are apart.
pub(super) unsafe fn subtract_product<T: Scalar>([c, a, b]: [View<T>; 3], is_lower: bool) {
    let (down, across) = (c.rows.div_ceil(PIECE), c.columns.div_ceil(PIECE));
    for_each(down * across, c.rows * c.columns * a.columns, |index| {
        let (rows, columns) = (piece(index / across, c.rows), piece(index % across, c.columns));
        if is_lower && rows.end <= columns.start {
            return;
        }
        let product = Product { is_lower: is_lower && rows == columns, ..Product::SUBTRACT };
        let views =
            [c.block(rows.clone(), columns.clone()), a.some_rows(rows), b.some_columns(columns)];
        unsafe { (Dense::get().multiply)(product, views.map(block)) };
    });
}

pub(super) unsafe fn substitute<T: Scalar>(triangle: Triangle<T>, b: View<T>) {
    let routines = Dense::get();
    let solve = match (triangle.is_lower, triangle.is_unit) {
        (true, false) => routines.solve_lower,
        (false, false) => routines.solve_upper,
        (true, true) => routines.solve_unit_lower,
        (false, true) => routines.solve_unit_upper,
    };
    for_each(b.columns.div_ceil(PIECE), b.rows * b.rows * b.columns, |index| unsafe {
        solve(block(triangle.square), block(b.some_columns(piece(index, b.columns))));
    });
}

/// Exchanges the rows of a matrix that is stored by rows.
pub(crate) unsafe fn exchange_rows<T: Scalar>(matrix: View<T>, moves: &[Move]) {
    for_each(matrix.columns.div_ceil(PIECE), 4 * moves.len() * matrix.columns, |index| {
        let columns = piece(index, matrix.columns);
        for (row, &Move { pivot, .. }) in moves.iter().enumerate() {
            let [one, other] = [row, pivot as usize].map(|row| matrix.at(row, columns.start).0);
            if one != other {
                unsafe { std::ptr::swap_nonoverlapping(one, other, columns.len()) };
            }
        }
    });
}

/// Factors a panel that starts on the diagonal. The error is the first pivot that is not positive.
pub(crate) unsafe fn cholesky<T: Scalar>(panel: View<T>) -> Result<(), usize> {
    let square = panel.some_rows(0..panel.columns);
    unsafe { (Dense::get().cholesky)(block(square))? };
    // `X L' = B` is `conj(L) X^T = B^T`.
    let triangle = Triangle { square: square.conjugated_if(true), is_lower: true, is_unit: false };
    unsafe { substitute(triangle, panel.some_rows(panel.columns..panel.rows).transposed()) };
    Ok(())
}

/// Eliminates some columns of a panel that is stored by columns, half after half.
pub(crate) unsafe fn eliminate<T: Scalar>(
    panel: View<T>,
    columns: Range<usize>,
    moves: &mut [Move],
) {
    if columns.len() == 1 {
        moves[columns.start].pivot = unsafe { eliminate_column(panel, columns.start) } as u32;
        return;
    }
    let middle = columns.start + columns.len() / 2;
    let (left, right, below) = (columns.start..middle, middle..columns.end, middle..panel.rows);
    let (square, upper) =
        (panel.block(left.clone(), left.clone()), panel.block(left.clone(), right.clone()));
    unsafe {
        eliminate(panel, left.clone(), moves);
        substitute(Triangle { square, is_lower: true, is_unit: true }, upper);
        subtract_product(
            [panel.block(below.clone(), right.clone()), panel.block(below, left), upper],
            false,
        );
        eliminate(panel, right, moves);
    }
}

/// Returns the row of its pivot, which it exchanges across the whole panel.
unsafe fn eliminate_column<T: Scalar>(panel: View<T>, column: usize) -> usize {
    let entries = || unsafe {
        std::slice::from_raw_parts_mut(panel.at(column, column).0, panel.rows - column)
    };
    let pivot = vectorized(
        #[inline(always)]
        || {
            let (entries, size) = (entries(), |entry: &T| pivot_size(*entry));
            let largest = entries.iter().map(size).max().unwrap_or(0);
            column + entries.iter().position(|entry| size(entry) == largest).unwrap_or(0)
        },
    );
    for other in 0..panel.columns {
        unsafe { std::ptr::swap(panel.at(column, other).0, panel.at(pivot, other).0) };
    }
    let entries = entries();
    let inverse = inverse_or_zero(entries[0]);
    vectorized(
        #[inline(always)]
        || entries[1..].iter_mut().for_each(|entry| *entry = *entry * inverse),
    );
    pivot
}
