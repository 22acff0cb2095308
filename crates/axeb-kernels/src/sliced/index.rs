//! Fills in the index arrays that follow from a row order and its slices.

use super::{Layout, PADDING, Part};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Sums};

/// Writes `slice_of`, `position_of` and, if they are given, the parts. An item is a slice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IndexSlices(pub Layout);

impl Kernel for IndexSlices {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, slice: usize, _: &mut Sums) {
        let layout = &self.0;
        let positions = layout.positions(slice);
        if layout.lower_parts.is_given() {
            let part = |slots| {
                Part::of_slice(slots, slice, positions.start, positions.end - positions.start)
            };
            layout.lower_parts.set(slice, part(layout.lower_slots));
            layout.upper_parts.set(slice, part(layout.upper_slots));
        }
        for position in positions {
            layout.slice_of.set(position, slice as u32);
            layout.position_of.set(layout.row_at.index(position), position as u32);
        }
    }
}

declare!("index_slices": IndexSlices);

/// Writes `columns`, after [`IndexSlices`]. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IndexColumns(pub Layout);

impl Kernel for IndexColumns {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, position: usize, _: &mut Sums) {
        let layout = &self.0;
        let row = layout.row(position);
        let column = |source: Option<usize>| {
            source.map_or(PADDING, |entry| layout.position_of.get(layout.row_columns.index(entry)))
        };
        let (mut lower, mut upper) = (row.entries.lower, row.entries.upper);
        for entry in 0..row.lower.width() {
            layout.columns.set(row.lower.panel_slot(entry) + row.within, column(lower.next_back()));
        }
        for entry in 0..row.upper.width() {
            layout.columns.set(row.upper.panel_slot(entry) + row.within, column(upper.next()));
        }
    }
}

declare!("index_columns": IndexColumns);
