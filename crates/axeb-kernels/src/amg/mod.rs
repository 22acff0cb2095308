//! Smoothed-aggregation multigrid, and the pressure stage of CPR.
//!
//! A *node* is a block row. Its *aggregate* is the node of the next level that stands for it.

mod aggregate;
mod cycle;
mod modes;
mod pressure;
mod product;
mod prolong;
mod scaled;
mod strength;
mod transpose;

use core::ops::Range;

pub use aggregate::{Decide, Join, MarkRoots, Number, Spread};
pub use cycle::{Combine, Enter, Leave, SolveCoarsest};
pub use modes::Orthonormalize;
pub use pressure::{AddPressure, ExtractPressure, RatePressure, SubtractPressure, WeighEquations};
pub use product::{Adjoint, HELD_ROWS, MergeRows, MultiplyEntries};
pub use prolong::{ChooseParents, CopyParents, SmoothProlongator};
pub use scaled::{NOISE, ScaleMatrix, ScaleRestrictor};
pub use strength::{Couplings, StrongNeighbors};
pub use transpose::{CountColumns, RankEntries, ScatterEntries};

use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

/// The aggregate of a node that has none.
pub const NONE: u32 = u32::MAX;

/// A pattern in compressed rows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    /// Each row's first entry, and the end of the last.
    pub starts: Ptr<u32>,
    /// The column of each entry.
    pub columns: Ptr<u32>,
}

impl Rows {
    /// The entries of a row.
    #[inline(always)]
    pub unsafe fn entries(self, row: usize) -> Range<usize> {
        self.starts.index(row)..self.starts.index(row + 1)
    }
}

/// Compressed rows of blocks, which need not be square.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Blocks<T> {
    /// The pattern.
    pub rows: Rows,
    /// The blocks, each row by row.
    pub values: Ptr<T>,
    /// The rows of a block.
    pub height: usize,
    /// Its columns.
    pub width: usize,
}

impl<T: Scalar> Blocks<T> {
    /// One row of a block.
    #[inline(always)]
    pub fn line(self, entry: usize, line: usize) -> Ptr<T> {
        self.values.at((entry * self.height + line) * self.width)
    }

    /// The same for blocks that are known to be of this shape.
    #[inline(always)]
    #[must_use]
    pub fn shaped(self, height: usize, width: usize) -> Self {
        Self { height, width, ..self }
    }

    #[inline(always)]
    fn is_scalar(self) -> bool {
        self.height == 1 && self.width == 1
    }
}

/// The block and the line of a scalar row.
#[inline(always)]
fn split(scalar_row: usize, height: usize) -> (usize, usize) {
    let block = if height == 1 { scalar_row } else { crate::ptr::quotient(scalar_row, height) };
    (block, scalar_row - block * height)
}

/// Gives each item to a team of `1 << lanes_log` lanes. The whole warp calls `visit(item, rank)`
/// together, so `item` may be past the last.
#[inline(always)]
unsafe fn for_teams(items: usize, lanes_log: u32, mut visit: impl FnMut(usize, usize)) {
    let (teams, lane) = (WARP >> lanes_log, simt::lane());
    let first = (simt::block() * simt::warps() + simt::warp()) * teams;
    for first in crate::ptr::strided(first, items, simt::blocks() * simt::warps() * teams) {
        visit(first + (lane >> lanes_log), lane & ((1 << lanes_log) - 1));
    }
}

/// [`for_teams`], except that an item which `is_long` gets the whole warp, after the others.
#[inline(always)]
unsafe fn for_teams_or_warps(
    (items, lanes_log): (usize, u32),
    is_long: impl Fn(usize) -> bool,
    mut visit: impl FnMut(Option<usize>, Lane),
) {
    for_teams(
        items,
        lanes_log,
        #[inline(always)]
        |item, rank| {
            let waits = item < items && is_long(item);
            let mut waiting = simt::ballot(waits && rank == 0);
            let mut turn = ((item < items && !waits).then_some(item), Lane { rank, lanes_log });
            loop {
                visit(turn.0, turn.1);
                if waiting == 0 {
                    return;
                }
                let team = waiting.trailing_zeros() as usize >> lanes_log;
                let long = item - (simt::lane() >> lanes_log) + team;
                turn = (Some(long), Lane { rank: simt::lane(), lanes_log: WARP.ilog2() });
                waiting &= waiting - 1;
            }
        },
    );
}

/// Joins what the lanes of a team hold. Each gets the result.
#[inline(always)]
unsafe fn across_team<V: Copy>(
    mut own: V,
    lanes_log: u32,
    mut join_with_lane: impl FnMut(V, usize) -> V,
) -> V {
    for round in 0..lanes_log {
        own = join_with_lane(own, simt::lane() ^ (1 << round));
    }
    own
}

/// The sum over a team.
#[inline(always)]
unsafe fn team_sum<T: Scalar>(own: T, lanes_log: u32) -> T {
    across_team(
        own,
        lanes_log,
        #[inline(always)]
        |sum, lane| sum + simt::shuffle(sum, lane),
    )
}

/// A lane's part in the work on a row: entries `rank`, `rank + lanes` and so on.
#[derive(Clone, Copy)]
struct Lane {
    rank: usize,
    /// 0 on the CPU, and for a thread that is alone.
    lanes_log: u32,
}

impl Lane {
    const ALONE: Self = Self { rank: 0, lanes_log: 0 };

    #[inline(always)]
    fn share(self, entries: Range<usize>) -> impl Iterator<Item = usize> {
        crate::ptr::strided(entries.start + self.rank, entries.end, 1 << self.lanes_log)
    }

    /// That of its share which has this number. It may be past the end.
    #[inline(always)]
    fn entry(self, entries: &Range<usize>, number: usize) -> usize {
        entries.start + self.rank + (number << self.lanes_log)
    }
}

/// The loops of a kernel with a field `lanes_log` and a function `row(item, lane, sums)`, in which
/// the item is `None` for an idle team.
macro_rules! team_loops {
    () => {
        #[inline(always)]
        unsafe fn item<S: BlockSize>(&self, _: S, item: usize, sums: &mut Sums) {
            self.row(Some(item), Lane::ALONE, sums);
        }

        #[inline(always)]
        unsafe fn gpu_thread<S: BlockSize>(&self, _: S, items: usize, sums: &mut Sums) {
            super::for_teams(
                items,
                self.lanes_log,
                #[inline(always)]
                |item, rank| {
                    let lane = Lane { rank, lanes_log: self.lanes_log };
                    self.row((item < items).then_some(item), lane, sums);
                },
            );
        }
    };
}
use team_loops;
