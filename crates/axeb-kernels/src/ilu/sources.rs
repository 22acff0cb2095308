//! Where a GPU sweep finds the results that each row needs, worked out once.

use bytemuck::{Pod, Zeroable};

use super::{Tiles, slice_rows};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::sliced::{Layout, PADDING, Part};
use crate::{Kernel, Ptr, Sums};

/// The most entries of a row, nearest the diagonal first, that a lane holds in registers.
pub(super) const MOST_HELD: usize = 4;
/// Marks a source as a byte offset into the ring.
pub(super) const IN_RING: u32 = 1 << 31;

/// For each held entry of a row: a position to poll, or a place in the ring.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sources([u32; MOST_HELD]);

/// A tile's latest results, in shared memory, and then a row of zeros.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    /// A power of two.
    rows: u32,
    block_size: u32,
    row_bytes: u32,
    /// The entries that a lane holds.
    pub held: usize,
}

impl Ring {
    const BYTES: usize = 16 << 10;

    #[inline(always)]
    pub const fn new(block_size: usize, scalar_bytes: usize) -> Self {
        let row_bytes = block_size * scalar_bytes;
        let mut rows = Self::BYTES;
        while rows * row_bytes > Self::BYTES {
            rows /= 2;
        }
        let held = if row_bytes <= 32 { MOST_HELD } else { MOST_HELD - 1 };
        Self { rows: rows as u32, block_size: block_size as u32, row_bytes: row_bytes as u32, held }
    }

    /// The values in it.
    #[inline(always)]
    pub const fn len(self) -> usize {
        ((self.rows + 1) * self.block_size) as usize
    }

    #[inline(always)]
    pub fn offset(self, position: u32) -> u32 {
        (position & (self.rows - 1)) * self.row_bytes
    }

    #[inline(always)]
    pub fn zero_row_offset(self) -> u32 {
        self.rows * self.row_bytes
    }
}

/// Writes the [`Sources`] of both sweeps. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindSources {
    /// The layout.
    pub layout: Layout,
    /// Its tiles.
    pub tiles: Tiles,
    /// The number of tiles.
    pub tile_count: usize,
    /// The size of a scalar.
    pub scalar_bytes: usize,
    /// For the forward sweep: one for each position, and then [`super::SLACK_SLOTS`].
    pub forward: Ptr<Sources>,
    /// The same for the backward sweep.
    pub backward: Ptr<Sources>,
}

impl FindSources {
    /// The positions of the tile that holds a slice.
    #[inline(always)]
    unsafe fn tile_positions(&self, slice: usize) -> core::ops::Range<u32> {
        let (mut tile, mut end) = (0, self.tile_count);
        while tile + 1 < end {
            let middle = (tile + end) / 2;
            if self.tiles.first_slices.index(middle) <= slice {
                tile = middle
            } else {
                end = middle
            }
        }
        let first_position =
            |tile| self.layout.slice_positions.get(self.tiles.first_slices.index(tile));
        first_position(tile)..first_position(tile + 1)
    }
}

impl Kernel for FindSources {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let ring = Ring::new(size.get(), self.scalar_bytes);
        // The other warps of a row's step overwrite the oldest rows of the ring.
        let reach = ring.rows - (self.tiles.step_slices * slice_rows(size.get())) as u32;
        let tile = self.tile_positions(self.layout.slice_of.index(position));
        let row = self.layout.row(position);
        let source = |part: Part, entry: usize| {
            let is_stored = entry < part.width();
            let column = if is_stored {
                self.layout.columns.get(part.panel_slot(entry) + row.within)
            } else {
                PADDING
            };
            if column == PADDING {
                IN_RING + ring.zero_row_offset()
            } else if tile.contains(&column) && column.abs_diff(position as u32) <= reach {
                IN_RING + ring.offset(column)
            } else {
                column
            }
        };
        for entry in 0..MOST_HELD {
            (*self.forward.at(position).0).0[entry] = source(row.lower, entry);
            (*self.backward.at(position).0).0[entry] = source(row.upper, entry);
        }
    }
}

declare!("ilu_sources": FindSources);
