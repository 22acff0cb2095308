//! Running totals of indices on a GPU.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::simt::{self, WARP};
use crate::{Kernel, Ptr, Sums};

/// The consecutive values that a lane takes.
const LANE_VALUES: usize = 16;
/// The values that a warp takes.
pub const TILE_VALUES: usize = WARP * LANE_VALUES;

/// One pass of a scan. An item is a lane of a tile.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScanTiles {
    /// In the last pass, each becomes the total of those before it.
    pub values: Ptr<u32>,
    /// Their number.
    pub len: usize,
    /// The first pass stores each tile's total here. The last finds the total before each tile
    /// here, unless there is only one.
    pub totals: Ptr<u32>,
    /// Which pass this is.
    pub is_last: bool,
    /// Whether a total is a maximum, and not a sum.
    pub takes_maximum: bool,
}

impl Kernel for ScanTiles {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let join = |a: u32, b: u32| if self.takes_maximum { a.max(b) } else { a + b };
        let (tile, lane, first) = (index / WARP, index % WARP, index * LANE_VALUES);
        let (mut held, mut through) = ([0; LANE_VALUES], 0);
        for turn in 0..LANE_VALUES {
            held[turn] = if first + turn < self.len { self.values.get(first + turn) } else { 0 };
            through = join(through, held[turn]);
        }
        for round in 0..WARP.ilog2() {
            let earlier = simt::shuffle_bits(through, lane.saturating_sub(1 << round));
            through = if lane >> round > 0 { join(earlier, through) } else { through };
        }
        let in_tile = simt::shuffle_bits(through, lane.saturating_sub(1));
        if !self.is_last {
            if lane == WARP - 1 {
                self.totals.set(tile, through);
            }
            return;
        }
        let carried = if self.totals.is_given() { self.totals.get(tile) } else { 0 };
        let mut before = if lane > 0 { join(carried, in_tile) } else { carried };
        for turn in 0..LANE_VALUES {
            if first + turn < self.len {
                self.values.set(first + turn, before);
            }
            before = join(before, held[turn]);
        }
    }
}

declare!("scan": ScanTiles);
