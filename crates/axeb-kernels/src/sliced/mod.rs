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

mod columns;
mod crew;
mod hermitian;
mod index;
mod load;
mod lookup;
mod multiply;
mod residual;
pub(crate) mod row_sum;
mod unload;

pub use columns::MeasureColumns;
use crew::Crew;
pub use crew::LONG_ROW;
pub use hermitian::{
    FindAsymmetry, HashAsymmetry, asymmetry_tolerance, exceeds_rounding, mirror_hash,
};
pub use index::{IndexColumns, IndexSlices};
pub use load::LoadValues;
pub(crate) use load::row_weight;
pub use lookup::Sliced;
pub(crate) use lookup::seek;
pub use multiply::Multiply;
pub use residual::TrueResidual;
pub use unload::UnloadValues;

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::block::{Block, BlockSize};
use crate::ptr::quotient;
use crate::ptr::strided;
use crate::{Ptr, Scalar, simt};

/// The column of a padding slot.
pub const PADDING: u32 = u32::MAX;

/// The index arrays of a sliced matrix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Layout {
    /// Whether any row has over [`LONG_ROW`] blocks.
    pub has_long_rows: bool,
    /// The slot of the diagonal block at position 0.
    pub diagonal_slot: usize,
    /// Each slice's first position, and the end of the last.
    pub slice_positions: Ptr<u32>,
    /// The first slot of each slice's lower part, and the end of the last.
    pub lower_slots: Ptr<u32>,
    /// The same for the upper parts.
    pub upper_slots: Ptr<u32>,
    /// For the GPU only: each slice's lower part, so that one load finds it.
    pub lower_parts: Ptr<Part>,
    /// The same for the upper parts.
    pub upper_parts: Ptr<Part>,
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
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Part {
    pub(crate) first_position: u32,
    pub(crate) rows: u32,
    pub(crate) first_slot: u32,
    /// The entries in each row, padding included.
    pub(crate) width: u32,
}

impl Part {
    /// A slice's lower or upper part, from the table of those parts' slots.
    #[inline(always)]
    pub(crate) unsafe fn of_slice(
        slots: Ptr<u32>,
        slice: usize,
        first_position: usize,
        rows: usize,
    ) -> Self {
        let first_slot = slots.get(slice);
        let width = quotient((slots.get(slice + 1) - first_slot) as usize, rows) as u32;
        Self { first_position: first_position as u32, rows: rows as u32, first_slot, width }
    }

    /// The same on the GPU, from the table of parts.
    #[inline(always)]
    pub(crate) unsafe fn load(parts: Ptr<Self>, slice: u32) -> Self {
        let [first_position, rows, first_slot, width] =
            simt::load_constant(simt::offset(parts, slice, 1));
        Self { first_position, rows, first_slot, width }
    }

    /// The part that another lane holds.
    #[inline(always)]
    pub(crate) unsafe fn of_lane(self, lane: usize) -> Self {
        let fetch = |field| simt::shuffle_bits(field, lane);
        let Self { first_position, rows, first_slot, width } = self;
        Self {
            first_position: fetch(first_position),
            rows: fetch(rows),
            first_slot: fetch(first_slot),
            width: fetch(width),
        }
    }

    #[inline(always)]
    pub(crate) fn slots(self) -> usize {
        (self.width * self.rows) as usize
    }

    #[inline(always)]
    pub(crate) fn width(self) -> usize {
        self.width as usize
    }

    /// Has the warp start to fetch the part's share of an array with `per_slot` elements a slot.
    /// Long rows stream well enough by themselves, so only their beginning is fetched.
    #[inline(always)]
    pub(crate) unsafe fn prefetch<E: Copy>(self, array: Ptr<E>, per_slot: usize) {
        const STRIDE_BYTES: usize = 64;
        const MOST_BYTES: usize = 8192;
        let first = array.at(self.first_slot as usize * per_slot).cast::<u8>();
        let bytes = (self.slots() * per_slot * size_of::<E>()).min(MOST_BYTES) as u32;
        let mut offset = (simt::lane() * STRIDE_BYTES) as u32;
        while offset < bytes {
            simt::prefetch(first.at(offset as usize));
            offset += (simt::WARP * STRIDE_BYTES) as u32;
        }
    }

    /// The slot of an entry of the slice's first row.
    #[inline(always)]
    pub(crate) fn panel_slot(self, entry: usize) -> usize {
        self.first_slot as usize + entry * self.rows as usize
    }

    /// An entry of row `row` of the slice. Its columns run on through the later rows.
    #[inline(always)]
    pub(crate) fn block<T: Scalar>(
        self,
        size: impl BlockSize,
        values: Ptr<T>,
        entry: usize,
        row: usize,
    ) -> Block<T> {
        let (first, stride) = self.block_offsets(size, entry, row);
        Block { first: values.at(first), stride }
    }

    /// Where [`Part::block`] starts, and how far apart its columns are.
    #[inline(always)]
    pub(crate) fn block_offsets(
        self,
        size: impl BlockSize,
        entry: usize,
        row: usize,
    ) -> (usize, usize) {
        let b = size.get();
        ((self.panel_slot(entry) * b + row) * b, self.rows as usize * b)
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
    /// Its number in the caller's matrix.
    pub original: usize,
    /// Its place within its slice.
    pub within: usize,
    pub lower: Part,
    pub diagonal: Part,
    pub upper: Part,
    pub entries: Entries,
}

impl Row {
    /// Calls `visit(part, entry, index in the caller's arrays)` on each stored block, left to right.
    #[inline(always)]
    pub fn for_each_block(&self, visit: impl FnMut(Part, usize, usize)) {
        self.share_blocks(Crew::ALONE, visit);
    }

    /// The same for the blocks that fall to one of a crew.
    #[inline(always)]
    fn share_blocks(&self, crew: Crew, mut visit: impl FnMut(Part, usize, usize)) {
        let Entries { lower, upper } = self.entries.clone();
        for source in strided(lower.start + crew.rank, lower.end, crew.size) {
            visit(self.lower, lower.end - 1 - source, source);
        }
        if let (Some(source), 0) = (self.entries.diagonal(), crew.rank) {
            visit(self.diagonal, 0, source);
        }
        for source in strided(upper.start + crew.rank, upper.end, crew.size) {
            visit(self.upper, source - upper.start, source);
        }
    }
}

impl Layout {
    /// The positions in a slice.
    #[inline(always)]
    pub(crate) unsafe fn positions(&self, slice: usize) -> Range<usize> {
        self.slice_positions.index(slice)..self.slice_positions.index(slice + 1)
    }

    /// The diagonal part of the slice that `part` is in.
    #[inline(always)]
    pub(crate) fn diagonal_of(&self, part: Part) -> Part {
        Part { first_slot: self.diagonal_slot as u32 + part.first_position, width: 1, ..part }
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
        let slice = self.slice_of.index(position);
        let Range { start, end } = self.positions(slice);
        let part = |slots| Part::of_slice(slots, slice, start, end - start);
        self.row_in([part(self.lower_slots), part(self.upper_slots)], position)
    }

    /// The lower and the upper part of a row on the CPU, where it is a slice.
    #[inline(always)]
    pub(crate) unsafe fn single_parts(&self, position: usize) -> [Part; 2] {
        let part = |slots| Part::of_slice(slots, position, position, 1);
        [part(self.lower_slots), part(self.upper_slots)]
    }

    /// The lower and the upper part of a slice, on the GPU.
    #[inline(always)]
    pub(crate) unsafe fn parts(&self, slice: usize) -> [Part; 2] {
        [Part::load(self.lower_parts, slice as u32), Part::load(self.upper_parts, slice as u32)]
    }

    #[inline(always)]
    pub(crate) unsafe fn row_in(&self, [lower, upper]: [Part; 2], position: usize) -> Row {
        let original = self.row_at.index(position);
        Row {
            original,
            within: position - lower.first_position as usize,
            lower,
            diagonal: self.diagonal_of(lower),
            upper,
            entries: self.entries(original),
        }
    }
}
