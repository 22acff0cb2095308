//! How a thread block shares the work on a window.
//!
//! A lane has a row, and the warps take the columns in turn. Each thread's addresses then differ by
//! constants, which matters, as the steps of a window are a chain that all later columns wait for.

use core::ops::Range;

use super::factor::TILE_THREADS;
use super::product::Sheet;
use super::window::{Hands, WINDOW};
use crate::Scalar;
use crate::simt::{self, WARP};

const WARPS: usize = TILE_THREADS / WARP;
/// The columns of each warp.
const SHARE: usize = WINDOW / WARPS;

#[derive(Clone, Copy)]
pub(super) struct Threads;

impl Threads {
    /// A value for each of the warp's columns.
    #[inline(always)]
    pub fn gather<T: Scalar>(value: impl Fn(usize) -> T) -> [T; SHARE] {
        let mut values = [T::ZERO; SHARE];
        for turn in 0..SHARE {
            values[turn] = value(simt::warp() + turn * WARPS);
        }
        values
    }

    /// Shows each with its column.
    #[inline(always)]
    pub fn scatter<T: Scalar>(values: [T; SHARE], mut visit: impl FnMut(usize, T)) {
        for turn in 0..SHARE {
            visit(simt::warp() + turn * WARPS, values[turn]);
        }
    }
}

impl<T: Scalar> Hands<T> for Threads {
    type Square = Sheet<T>;

    #[inline(always)]
    unsafe fn get(square: Sheet<T>, row: usize, column: usize) -> T {
        square.get(row, column)
    }

    #[inline(always)]
    unsafe fn set(square: Sheet<T>, row: usize, column: usize, value: T) {
        square.set(row, column, value);
    }

    #[inline(always)]
    unsafe fn largest(
        self,
        square: Sheet<T>,
        lines: Range<usize>,
        key: impl Fn(usize, usize, T) -> u32,
    ) -> u32 {
        let (row, mut largest) = (simt::lane(), 0);
        Self::scatter(
            Self::gather(|column| square.get(row, column)),
            #[inline(always)]
            |column, entry| {
                let is_wanted = lines.contains(&row) & lines.contains(&column);
                largest = largest.max(if is_wanted { key(row, column, entry) } else { 0 });
            },
        );
        for round in 0..WARP.ilog2() {
            largest = largest.max(simt::shuffle_bits(largest, row ^ (1 << round)));
        }
        // The warps meet in the row after the window.
        simt::store_shared_if(
            row == 0,
            square.from(WINDOW, simt::warp()).address(),
            f32::from_bits(largest),
        );
        simt::sync_block();
        for warp in 0..WARPS {
            largest = largest
                .max(simt::load_shared::<f32>(square.from(WINDOW, warp).address()).to_bits());
        }
        largest
    }

    #[inline(always)]
    unsafe fn any(self, lines: Range<usize>, test: impl Fn(usize) -> bool) -> bool {
        simt::any(lines.contains(&simt::lane()) & test(simt::lane()))
    }

    #[inline(always)]
    unsafe fn change(self, lines: Range<usize>, change: impl Fn(usize)) {
        simt::sync_block();
        if lines.contains(&simt::thread()) {
            change(simt::thread());
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn subtract_multiples(
        self,
        square: Sheet<T>,
        [rows, columns]: [Range<usize>; 2],
        multiple: impl Fn(usize) -> T,
    ) {
        let row = simt::lane();
        if !rows.contains(&row) {
            return;
        }
        let negated = -multiple(row);
        Self::scatter(
            Self::gather(|column| {
                negated.mul_add(square.get(rows.start - 1, column), square.get(row, column))
            }),
            #[inline(always)]
            |column, entry| square.set_if(column >= columns.start, row, column, entry),
        );
    }

    #[inline(always)]
    unsafe fn scale_rows(self, square: Sheet<T>, len: usize, factor: impl Fn(usize) -> T) {
        let row = simt::lane();
        if row < len {
            let factor = factor(row);
            let entries = Self::gather(|column| square.get(row, column) * factor);
            Self::scatter(entries, |column, entry| square.set(row, column, entry));
        }
    }

    #[inline(always)]
    unsafe fn sync(self) {
        simt::sync_block();
    }
}
