//! The sliced layout of a block matrix, and the kernels that fill it and multiply by it.
//!
//! Block rows are stored in an order in which each comes after those that it depends on; a row's
//! place in that order is its *position*. Vectors use the same order. Consecutive positions form a
//! *slice* of independent rows: up to a warp's worth of scalar rows on the GPU, one block row on
//! the CPU.
//!
//! A slice's lower blocks, its upper blocks and its diagonal blocks are three *parts*. Entry `k`
//! of a row is its `k`th block away from the diagonal. Entry `k` of all the slice's rows is one
//! column-major panel, so the loads of a warp coalesce. Short rows are padded with zero blocks.
//! Every block, padding too, has a *slot*: all lower parts come first, then upper, then diagonal.

mod index;
mod load;
mod multiply;
mod residual;
pub(crate) mod row_sum;

pub use index::{IndexColumns, IndexSlices};
pub use load::LoadValues;
pub use multiply::Multiply;
pub use residual::TrueResidual;

use core::ops::Range;

use crate::block::{Block, BlockSize};
use crate::ptr::quotient;
use crate::{Ptr, Scalar};

/// The column of a padding slot.
pub const PADDING: u32 = u32::MAX;

/// The index arrays of a sliced matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layout {
    /// The slot of the diagonal block at position 0.
    pub diagonal_slot: usize,
    /// Each slice's first position, and the end of the last.
    pub slice_positions: Ptr<u32>,
    /// The first slot of each slice's lower part, and the end of the last.
    pub lower_slots: Ptr<u32>,
    /// The same for the upper parts.
    pub upper_slots: Ptr<u32>,
    /// For each lower and upper slot, the position of its column, or [`PADDING`].
    pub columns: Ptr<u32>,
    /// The slice that holds each position.
    pub slice_of: Ptr<u32>,
    /// The caller's block row at each position.
    pub row_at: Ptr<u32>,
    /// The position of each of the caller's block rows.
    pub position_of: Ptr<u32>,
    /// The caller's row starts.
    pub row_starts: Ptr<u32>,
    /// The caller's column indices.
    pub row_columns: Ptr<u32>,
    /// How many blocks each of the caller's rows has left of the diagonal.
    pub lower_counts: Ptr<u32>,
}

/// One part of a slice.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub first_slot: u32,
    pub end_slot: u32,
    pub rows: u32,
}

impl Part {
    /// The entries in each row, padding included.
    #[inline(always)]
    pub fn width(self) -> usize {
        quotient((self.end_slot - self.first_slot) as usize, self.rows as usize)
    }

    /// The slot of an entry of the slice's first row.
    #[inline(always)]
    pub fn panel_slot(self, entry: usize) -> usize {
        self.first_slot as usize + entry * self.rows as usize
    }

    /// Whether the rows have this entry, if only as padding. Needs no division.
    #[inline(always)]
    pub fn has(self, entry: usize) -> bool {
        self.panel_slot(entry) < self.end_slot as usize
    }

    /// An entry of row `row` of the slice. Its columns run on through the later rows.
    #[inline(always)]
    pub fn block<T: Scalar>(
        self,
        size: impl BlockSize,
        values: Ptr<T>,
        entry: usize,
        row: usize,
    ) -> Block<T> {
        let b = size.get();
        let first = values.at((self.panel_slot(entry) * b + row) * b);
        Block { first, stride: self.rows as usize * b }
    }
}

/// The blocks of one of the caller's rows, as indices into its arrays.
#[derive(Clone)]
pub(crate) struct Entries {
    pub lower: Range<usize>,
    pub upper: Range<usize>,
}

impl Entries {
    #[inline(always)]
    pub fn diagonal(&self) -> Option<usize> {
        (self.lower.end < self.upper.start).then_some(self.lower.end)
    }
}

/// All there is to know about one block row.
pub(crate) struct Row {
    pub position: usize,
    /// Its number in the caller's matrix.
    pub original: usize,
    /// Its place within its slice.
    pub within: usize,
    pub lower: Part,
    pub diagonal: Part,
    pub upper: Part,
    pub entries: Entries,
}

impl Layout {
    /// The positions in a slice.
    #[inline(always)]
    pub(crate) unsafe fn positions(&self, slice: usize) -> Range<usize> {
        self.slice_positions.index(slice)..self.slice_positions.index(slice + 1)
    }

    /// A slice's lower or upper part, given those parts' slots.
    #[inline(always)]
    pub(crate) unsafe fn part(slots: Ptr<u32>, slice: usize, rows: usize) -> Part {
        Part { first_slot: slots.get(slice), end_slot: slots.get(slice + 1), rows: rows as u32 }
    }

    #[inline(always)]
    pub(crate) fn diagonal_part(&self, first_position: usize, rows: usize) -> Part {
        let first_slot = (self.diagonal_slot + first_position) as u32;
        Part { first_slot, end_slot: first_slot + rows as u32, rows: rows as u32 }
    }

    #[inline(always)]
    pub(crate) unsafe fn entries(&self, original: usize) -> Entries {
        let (start, end) = (self.row_starts.index(original), self.row_starts.index(original + 1));
        let middle = start + self.lower_counts.index(original);
        let has_diagonal = middle < end && self.row_columns.index(middle) == original;
        Entries { lower: start..middle, upper: middle + usize::from(has_diagonal)..end }
    }

    #[inline(always)]
    pub(crate) unsafe fn row(&self, position: usize) -> Row {
        self.row_in(self.slice_of.index(position), position)
    }

    #[inline(always)]
    pub(crate) unsafe fn row_in(&self, slice: usize, position: usize) -> Row {
        let Range { start, end } = self.positions(slice);
        let original = self.row_at.index(position);
        Row {
            position,
            original,
            within: position - start,
            lower: Self::part(self.lower_slots, slice, end - start),
            diagonal: self.diagonal_part(start, end - start),
            upper: Self::part(self.upper_slots, slice, end - start),
            entries: self.entries(original),
        }
    }
}
