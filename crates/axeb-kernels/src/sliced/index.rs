//! Fills in the index arrays that follow from a row order and its slices.

use super::crew::{Crew, RowKernel, row_loops};
use super::{Entries, Layout, PADDING, Part};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::strided;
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
pub struct IndexColumns {
    /// The layout.
    pub layout: Layout,
}

impl RowKernel for IndexColumns {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, _: S, position: usize, crew: Crew, _: &mut Sums) {
        let layout = &self.layout;
        let row = layout.row(position);
        let column = |source: Option<usize>| {
            source.map_or(PADDING, |entry| layout.position_of.get(layout.row_columns.index(entry)))
        };
        let Entries { lower, upper } = row.entries;
        for entry in strided(crew.rank, row.lower.width(), crew.size) {
            let source = lower.clone().nth_back(entry);
            layout.columns.set(row.lower.panel_slot(entry) + row.within, column(source));
        }
        for entry in strided(crew.rank, row.upper.width(), crew.size) {
            let source = upper.clone().nth(entry);
            layout.columns.set(row.upper.panel_slot(entry) + row.within, column(source));
        }
    }
}

impl Kernel for IndexColumns {
    row_loops!(layout);
}

declare!("index_columns": IndexColumns);
