//! The pattern work of the factorisation, done once.
//!
//! Eliminating block `(i, k)` subtracts `W_ik U_kj` from each block `(i, j)` that the pattern has.
//! A [`Link`] holds those `j` as two bit masks, so its size does not grow with their number. Rows
//! too long for the masks search for them again in every factorisation.

use bytemuck::{Pod, Zeroable};

use super::team::{Solo, Team};
use crate::block::{Block, BlockSize};
use crate::kernel::declare;
use crate::sliced::{Layout, Part, Row, seek};
use crate::{Kernel, Ptr, Scalar, Sums};

/// Bits for each of a slice's number of rows, less one, and a row's place in it.
const PLACE_BITS: u32 = 5;
const TARGET_BITS: usize = 64 - 2 * PLACE_BITS as usize;

/// From a lower block `(i, k)` to the upper part of row `k`. All zeros is a link to nothing.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Link {
    first_slot: u32,
    /// Bit `e`: upper entry `e` of row `k` is used.
    hits: u32,
    /// Bit `d`: the block `d` blocks further right than the next one in row `i` is changed. Above
    /// [`TARGET_BITS`] is row `k`'s place.
    targets: u64,
}

/// One subtraction.
#[derive(Clone, Copy)]
pub(super) struct Update {
    /// The upper entry of row `k`.
    pub hit: usize,
    /// How many blocks of row `i` lie between `(i, k)` and the target. The diagonal always counts.
    pub gap: usize,
}

impl Link {
    pub(super) const NONE: Self = Self { first_slot: 0, hits: 0, targets: 0 };

    #[inline(always)]
    fn to(row: &Row) -> Self {
        let place = u64::from(row.upper.rows - 1) << PLACE_BITS | row.within as u64;
        Self { first_slot: row.upper.first_slot, hits: 0, targets: place << TARGET_BITS }
    }

    /// An upper entry of row `k`.
    #[inline(always)]
    pub(super) fn block<T: Scalar>(
        self,
        size: impl BlockSize,
        values: Ptr<T>,
        entry: usize,
    ) -> Block<T> {
        let place = (self.targets >> TARGET_BITS) as u32;
        let (rows, within) = ((place >> PLACE_BITS) + 1, place % (1 << PLACE_BITS));
        let part = Part { first_slot: self.first_slot, rows, first_position: 0, width: 0 };
        part.block(size, values, entry, within as usize)
    }

    #[inline(always)]
    pub(super) fn updates(self) -> usize {
        self.hits.count_ones() as usize
    }

    /// The leftmost update, of which there must be one.
    #[inline(always)]
    pub(super) fn first_update(self) -> Update {
        Update {
            hit: self.hits.trailing_zeros() as usize,
            gap: self.targets.trailing_zeros() as usize,
        }
    }

    /// Without its `count` leftmost updates. It must have more.
    #[inline(always)]
    pub(super) fn skip(mut self, count: usize) -> Self {
        for _ in 0..count as u32 {
            self.hits &= self.hits - 1;
            self.targets &= self.targets - 1;
        }
        self
    }
}

/// Calls `visit` on this member's share of the updates that come from lower entry `entry` of
/// `row`. It walks the shorter of the two rows and searches the longer, so one dense row costs
/// its neighbours only a logarithm.
#[inline(always)]
pub(super) unsafe fn search_updates(
    layout: &Layout,
    team: impl Team,
    row: &Row,
    entry: usize,
    mut visit: impl FnMut(Update),
) {
    let (columns, own) = (layout.row_columns, &row.entries);
    let source = own.lower.end - 1 - entry;
    let theirs = layout.entries(columns.index(source)).upper;
    let right = source + 1..own.upper.end;
    // The diagonal block is in the factor even where the pattern lacks it.
    let lacks_diagonal = own.diagonal().is_none();
    for _ in team.share(lacks_diagonal.into()) {
        if let Some(hit) = seek(columns, &mut theirs.clone(), row.original as u32) {
            visit(Update { hit: hit - theirs.start, gap: entry });
        }
    }
    let walks_theirs = theirs.end - theirs.start <= right.end - right.start;
    let (walked, mut searched) = if walks_theirs {
        (theirs.clone(), right.clone())
    } else {
        (right.clone(), theirs.clone())
    };
    for offset in team.share(walked.end - walked.start) {
        let index = walked.start + offset;
        if let Some(found) = seek(columns, &mut searched, columns.get(index)) {
            let (hit, target) = if walks_theirs { (index, found) } else { (found, index) };
            let gap = target - right.start + usize::from(lacks_diagonal && target >= own.lower.end);
            visit(Update { hit: hit - theirs.start, gap });
        }
    }
}

/// Writes the links. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindLinks {
    /// The layout.
    pub layout: Layout,
    /// One for each lower slot. Padding is left as it is.
    pub links: Ptr<Link>,
    /// For each position, whether its updates do not fit the masks.
    pub must_search: Ptr<u8>,
    /// Whether only diagonal blocks are changed, as in DILU.
    pub diagonal_only: bool,
}

impl Kernel for FindLinks {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, position: usize, _: &mut Sums) {
        let layout = &self.layout;
        let row = layout.row(position);
        let mut must_search = false;
        for entry in 0..row.entries.lower.end - row.entries.lower.start {
            let slot = row.lower.panel_slot(entry) + row.within;
            let mut link = Link::to(&layout.row(layout.columns.index(slot)));
            if !must_search {
                search_updates(layout, Solo, &row, entry, |Update { hit, gap }| {
                    if self.diagonal_only && gap != entry {
                        return;
                    }
                    if hit < u32::BITS as usize && gap < TARGET_BITS {
                        link.hits |= 1 << hit;
                        link.targets |= 1 << gap;
                    } else {
                        must_search = true;
                    }
                });
            }
            self.links.set(slot, link);
        }
        self.must_search.set(position, must_search.into());
    }
}

declare!("ilu_links": FindLinks);
