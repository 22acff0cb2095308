//! The pattern work of the factorisation, done once.
//!
//! Eliminating block `(i, k)` subtracts `A_ik U_kj` from each block `(i, j)` that the pattern
//! has. On most meshes the only such `j` is `i`. A [`Link`] leads straight to that `U_ki`, and
//! says whether searching for other `j` is worth while.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::team::{Solo, Team};
use crate::block::{Block, BlockSize};
use crate::kernel::declare;
use crate::sliced::{Layout, Part};
use crate::{Kernel, Ptr, Scalar, Sums};

/// From a lower block `(i, k)` to the upper part of row `k`. All zeros is a link to nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Link {
    first_slot: u32,
    /// 1 + the entry number of `U_ki`, or 0 if the pattern lacks it.
    mirror: u32,
    rows: u8,
    within: u8,
    /// Whether any block off the diagonal changes.
    spreads: u16,
}

impl Link {
    /// An upper entry of row `k`.
    #[inline(always)]
    pub(super) fn block<T: Scalar>(
        self,
        size: impl BlockSize,
        values: Ptr<T>,
        entry: usize,
    ) -> Block<T> {
        let part = Part {
            first_slot: self.first_slot,
            rows: self.rows.into(),
            first_position: 0,
            width: 0,
        };
        part.block(size, values, entry, self.within.into())
    }

    #[inline(always)]
    pub(super) fn mirror(self) -> Option<usize> {
        (self.mirror as usize).checked_sub(1)
    }

    #[inline(always)]
    pub(super) fn spreads(self) -> bool {
        self.spreads != 0
    }
}

/// Calls `visit(a, b)` for this member's share of the entries `a` of `first` and `b` of `second`
/// that have the same column. It walks the shorter and searches the longer, so one dense row
/// costs its neighbours only a logarithm.
#[inline(always)]
pub(super) unsafe fn for_common_columns(
    team: impl Team,
    columns: Ptr<u32>,
    first: Range<usize>,
    second: Range<usize>,
    mut visit: impl FnMut(usize, usize),
) {
    let walks_first = first.end - first.start <= second.end - second.start;
    let (walked, mut searched) = if walks_first { (first, second) } else { (second, first) };
    for offset in team.share(walked.end - walked.start) {
        let entry = walked.start + offset;
        if let Some(found) = seek(columns, &mut searched, columns.get(entry)) {
            let (a, b) = if walks_first { (entry, found) } else { (found, entry) };
            visit(a, b);
        }
    }
}

/// Finds a column by bisection, and drops the entries before it from `entries`.
#[inline(always)]
unsafe fn seek(columns: Ptr<u32>, entries: &mut Range<usize>, column: u32) -> Option<usize> {
    let mut end = entries.end;
    while entries.start < end {
        let middle = (entries.start + end) / 2;
        if columns.get(middle) < column { entries.start = middle + 1 } else { end = middle }
    }
    (end < entries.end && columns.get(end) == column).then_some(end)
}

/// Writes the links. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindLinks {
    /// The layout.
    pub layout: Layout,
    /// One for each lower slot. Padding is left as it is.
    pub links: Ptr<Link>,
    /// For each position, whether any of its links spreads.
    pub changed_rows: Ptr<u8>,
    /// Receives the number of such rows.
    pub result: Ptr<Sums>,
}

impl Kernel for FindLinks {
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, position: usize, sums: &mut Sums) {
        let layout = &self.layout;
        let row = layout.row(position);
        let mut changes = false;
        for source in row.entries.lower.clone() {
            let slot = row.lower.panel_slot(row.entries.lower.end - 1 - source) + row.within;
            let other = layout.row(layout.columns.index(slot));
            let mut link = Link {
                first_slot: other.upper.first_slot,
                mirror: 0,
                rows: other.upper.rows as u8,
                within: other.within as u8,
                spreads: 0,
            };
            let theirs = other.entries.upper;
            let own = source + 1..row.entries.upper.end;
            // The diagonal block is in the factor even where the pattern lacks it.
            if let Some(entry) = seek(layout.row_columns, &mut theirs.clone(), row.original as u32)
            {
                link.mirror = (entry - theirs.start + 1) as u32;
            }
            for_common_columns(Solo, layout.row_columns, theirs, own, |_, target| {
                link.spreads |= u16::from(Some(target) != row.entries.diagonal());
            });
            changes |= link.spreads();
            self.links.set(slot, link);
        }
        self.changed_rows.set(position, changes.into());
        sums.0[0] += f64::from(u8::from(changes));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("ilu_links": FindLinks);
