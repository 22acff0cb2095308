//! Multifrontal factorisation and solves on a GPU.
//!
//! A *front* is a dense matrix on some of the rows. Its first columns are its *pivots*, and become
//! its *panel* of the factor. The Schur complement on the other rows is its *update*, which its
//! parent adds to its own front. A front is never stored whole: one thread block gathers a *tile*
//! of it, subtracts the products of the panel's earlier columns, and writes the tile once.

mod assemble;
mod dense;
mod diagonal;
mod eliminate;
mod factor;
mod form;
mod pivoted;
mod product;
mod solve;
mod strand_block;
mod strands;
mod threads;
mod verdict;
mod window;

use bytemuck::{Pod, Zeroable};

use crate::triangular::PACK_BYTES;
pub use dense::CholeskyPanel;
pub use diagonal::{MostCancelled, ReadDiagonal};
pub use factor::{FactorTiles, SecondSide, TILE_THREADS, tile_shared_bytes};
pub use form::Form;
pub use solve::{Ordered, OrderedRow, SolveFronts, SolveTask, WIDE_SIDES, warp_shared_bytes};
pub use verdict::Verdict;
pub use window::{Findings, Hands, WINDOW, Window, size_of_entry};

/// The rows and the columns of a tile.
#[inline(always)]
pub const fn tile_size<T>() -> usize {
    if size_of::<T>() > size_of::<f64>() { 32 } else { 64 }
}

/// The layout of a panel or an update: column by column, in blocks of equal width. Each block
/// leaves out the rows above its first column, and every column starts a pack of 16 bytes. Long
/// columns start a cache line, if the first does.
#[derive(Clone, Copy)]
pub struct Trapezoid {
    pitch: usize,
    width_log: u32,
}

impl Trapezoid {
    /// The bytes of a cache line.
    pub const LINE_BYTES: usize = 128;
    const SHORT_ROWS: usize = 512;

    /// The elements to a multiple of which columns of so many rows are padded.
    #[inline(always)]
    pub fn alignment<T>(rows: usize) -> usize {
        (if rows > Self::SHORT_ROWS { Self::LINE_BYTES } else { PACK_BYTES }) / size_of::<T>()
    }
    /// For so many rows of `T`, in blocks whose `width` is a power of two.
    #[inline(always)]
    pub fn new<T>(rows: usize, width: usize) -> Self {
        let spare = Self::alignment::<T>(rows) - 1;
        Self { pitch: (rows + spare) & !spare, width_log: width.trailing_zeros() }
    }

    /// The first column of a column's block, which is also its first stored row.
    #[inline(always)]
    pub fn top(self, column: usize) -> usize {
        column >> self.width_log << self.width_log
    }

    /// The elements from a column to the next in its block.
    #[inline(always)]
    pub fn pitch(self, column: usize) -> usize {
        self.pitch - self.top(column)
    }

    /// The elements of all columns before this one.
    #[inline(always)]
    pub fn start(self, column: usize) -> usize {
        let (top, width) = (self.top(column), 1 << self.width_log);
        top * (2 * self.pitch + width - top) / 2 + (column - top) * self.pitch(column)
    }

    /// Where an entry is.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> usize {
        self.start(column) - self.top(column) + row
    }
}

/// An entry of the matrix, on or below the diagonal of a front.
#[repr(C, align(8))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct FrontEntry {
    place: u32,
    /// Its place among the matrix's values. In a symmetric form, that of its mirror image.
    pub source: u32,
}

impl FrontEntry {
    /// The low bits of a column that an entry keeps: enough to place it in a tile.
    const COLUMN_BITS: u32 = 6;
    /// The most rows of a front.
    pub const MOST_ROWS: usize = 1 << 20;

    /// An entry in a row and a column of its front.
    #[inline(always)]
    pub fn new(row: usize, column: usize, source: u32) -> Self {
        let place = (row << Self::COLUMN_BITS) + column % (1 << Self::COLUMN_BITS);
        Self { place: place as u32, source }
    }

    /// Its row of the front.
    #[inline(always)]
    pub fn row(self) -> usize {
        (self.place >> Self::COLUMN_BITS) as usize
    }
}

/// A front, and where it is in the arena. Places may wrap, where only a part is there.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PlacedFront {
    /// Its panel.
    pub panel: u64,
    /// Its update.
    pub update: u64,
    /// The number of its rows.
    pub rows: u32,
    /// The number of its pivots.
    pub pivots: u32,
    /// The factor's column of its first pivot.
    pub first_column: u32,
    /// The counter of its first row of tiles.
    pub first_counter: u32,
    /// Its first [`Child`].
    pub first_child: u32,
    /// The number of those.
    pub children: u32,
    /// Padding.
    pub unused: u64,
}

/// An update that a front takes in.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Child {
    /// Its place in the arena.
    pub update: u64,
    /// The number of its rows.
    pub rows: u32,
    /// Where the parent's row for each of those is listed.
    pub first_relative: u32,
    /// Where its first row in each of the parent's tiles is listed, and then the number of its
    /// rows. A parent of one tile needs no list.
    pub first_cut: u64,
}

/// One thread block's work. A tile above the diagonal belongs to the second side.
#[repr(C, align(8))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TileTask {
    /// Its [`PlacedFront`].
    pub front: u32,
    /// The row of tiles.
    pub down: u16,
    /// The column of tiles.
    pub across: u16,
}
