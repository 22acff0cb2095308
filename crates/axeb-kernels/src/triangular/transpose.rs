//! Copies right-hand sides from one layout to the other.

use core::ops::Range;

use super::Panel;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::simt::WARP;
use crate::{Kernel, Scalar, Sums};

/// A tile is a warp's work. At any moment its lanes cover whole sectors in both layouts.
const TILE_COLUMNS: usize = 8;
const LANE_ROWS: usize = WARP / TILE_COLUMNS;
const TURNS: usize = 8;
const TILE_ROWS: usize = TURNS * LANE_ROWS;

/// An item is a lane of a tile.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyPanel<T> {
    from: Panel<T>,
    to: Panel<T>,
    rows: usize,
    columns: usize,
    /// There are `1 << across_log` tiles side by side.
    across_log: u32,
}

impl<T: Scalar> CopyPanel<T> {
    /// For two panels of this shape that are apart.
    pub fn new(from: Panel<T>, to: Panel<T>, (rows, columns): (usize, usize)) -> Self {
        let across_log = columns.div_ceil(TILE_COLUMNS).next_power_of_two().ilog2();
        Self { from, to, rows, columns, across_log }
    }

    /// The number of items.
    pub fn items(&self) -> usize {
        (self.rows.div_ceil(TILE_ROWS) * WARP) << self.across_log
    }

    /// The first row and column of a tile.
    #[inline(always)]
    fn corner(&self, tile: usize) -> (usize, usize) {
        let across = tile & ((1 << self.across_log) - 1);
        ((tile >> self.across_log) * TILE_ROWS, across * TILE_COLUMNS)
    }
}

impl<T: Scalar> Kernel for CopyPanel<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let ((top, left), lane) = (self.corner(index / WARP), index % WARP);
        let (first_row, column) = (top + lane / TILE_COLUMNS, left + lane % TILE_COLUMNS);
        let is_inside =
            |turn: usize| first_row + turn * LANE_ROWS < self.rows && column < self.columns;
        let mut held = [T::ZERO; TURNS];
        for turn in 0..TURNS {
            if is_inside(turn) {
                held[turn] = self.from.at(first_row + turn * LANE_ROWS, column).get(0);
            }
        }
        for turn in 0..TURNS {
            if is_inside(turn) {
                self.to.at(first_row + turn * LANE_ROWS, column).set(0, held[turn]);
            }
        }
    }

    /// The tiles that start in the range, row by row.
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, items: Range<usize>) -> Sums {
        for tile in items.start.div_ceil(WARP)..items.end.div_ceil(WARP) {
            let (top, left) = self.corner(tile);
            for row in top..self.rows.min(top + TILE_ROWS) {
                for column in left..self.columns.min(left + TILE_COLUMNS) {
                    self.to.at(row, column).set(0, self.from.at(row, column).get(0));
                }
            }
        }
        Sums::ZERO
    }
}

declare!("triangular_transpose": CopyPanel<T>);
