//! Block ILU(0) on the sliced layout.
//!
//! With `A ~ (D + L) D^-1 (D + U)`, the factor's slots hold `D^-1 L`, `D^-1 U` and `D^-1`. Both
//! sweeps then have a unit diagonal, and nothing but a sum lies between one row and the next.
//!
//! On the GPU, consecutive slices form *steps* of [`STEP_SLICES`] independent slices, and
//! consecutive steps form *tiles*. One thread block runs one tile.

mod factor;
mod invert;
mod links;
mod relay;
mod sources;
mod sweep;
mod team;

pub use factor::{Factor, Fault};
pub use links::{FindLinks, Link};
pub use relay::relay_shared_bytes;
pub use sources::{FindSources, Sources};
pub use sweep::{BackwardSweep, ForwardSweep, Sweep};

use core::ops::Range;

use crate::Ptr;
use crate::simt::{self, WARP};

/// The slices in a step, some of which may be empty.
pub const STEP_SLICES: usize = 4;

/// A GPU sweep may read this many slots past the end of the factor, or of the [`Sources`].
pub const SLACK_SLOTS: usize = sources::MOST_HELD * WARP;

/// The most block rows in a slice on the GPU.
#[inline(always)]
pub const fn slice_rows(block_size: usize) -> usize {
    match WARP.checked_div(block_size) {
        Some(rows @ 1..) => rows,
        _ => 1,
    }
}

/// The tiles of a layout. A row depends only on earlier steps of its tile and on earlier tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tiles {
    /// Each tile's first slice, and the end of the last.
    pub first_slices: Ptr<u32>,
    /// A counter that is 0 between calls.
    pub tickets: Ptr<u32>,
}

impl Tiles {
    /// The slices of the tile that this block runs. Tiles are handed out first to last if
    /// `forward`, so a block never waits for one that has not started.
    #[inline(always)]
    unsafe fn claim(&self, forward: bool) -> Range<u32> {
        let rank = simt::block_rank(self.tickets);
        let tile = if forward { rank } else { simt::blocks() - 1 - rank };
        self.first_slices.get(tile)..self.first_slices.get(tile + 1)
    }
}
