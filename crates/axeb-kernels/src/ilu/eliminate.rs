//! For each lower block `W_ik` of a row, left to right: `W_ij -= W_ik (D^-1 U)_kj`.

use super::links::{Link, Update, search_updates};
use super::team::Team;
use crate::block::{
    Block, BlockSize, MOST_BATCHED, gather_strips, subtract_product, subtract_strip_product,
};
use crate::sliced::Layout;
use crate::{Ptr, Scalar};

/// A working copy of one block row, laid out as in its slice.
#[derive(Clone, Copy)]
pub(super) struct WorkingRow<T> {
    /// Entry 0 of the lower part.
    pub lower: Block<T>,
    pub diagonal: Block<T>,
    /// Entry 0 of the upper part.
    pub upper: Block<T>,
    /// The link of lower entry 0. The others follow at intervals of `slice_rows`.
    pub links: Ptr<Link>,
    pub slice_rows: usize,
    pub lower_width: usize,
}

impl<T: Scalar> WorkingRow<T> {
    #[inline(always)]
    unsafe fn link(&self, entry: usize) -> Link {
        self.links.get(entry * self.slice_rows)
    }

    /// The block that an update from lower entry `entry` changes.
    #[inline(always)]
    fn target(&self, size: impl BlockSize, entry: usize, gap: usize) -> Block<T> {
        if gap < entry {
            self.lower.panel(size, entry - 1 - gap)
        } else if gap == entry {
            self.diagonal
        } else {
            self.upper.panel(size, gap - entry - 1)
        }
    }

    /// Follows the links' masks, at a fixed block size. The blocks of other rows come from far
    /// away, so a member asks for its columns of several at once.
    #[inline(always)]
    pub unsafe fn eliminate_by_masks<S: BlockSize, M: Team>(
        &self,
        size: S,
        team: M,
        factor: Ptr<T>,
    ) {
        let batch = M::batch(S::STRIP * size_of::<T>());
        // The team has `left` updates to go from `entry`, and `link` starts with this way's next.
        let (mut entry, mut link, mut left) = (self.lower_width, Link::NONE, 0);
        loop {
            // (entry, gap) and the `U_kj`, or null.
            let mut places = [(0u32, 0u32); MOST_BATCHED];
            let mut rights = [Block::<T>::NULL; MOST_BATCHED];
            for turn in 0..batch {
                while left == 0 && entry > 0 {
                    entry -= 1;
                    link = self.link(entry);
                    left = link.updates();
                    link = link.skip(if team.way() < left { team.way() } else { 0 });
                }
                if team.way() < left {
                    let Update { hit, gap } = link.first_update();
                    places[turn] = (entry as u32, gap as u32);
                    rights[turn] = link.block(size, factor, hit);
                }
                left = left.saturating_sub(team.ways());
                if team.way() < left {
                    link = link.skip(team.ways());
                }
            }
            self.apply_batch(size, team, batch, &places, &rights);
            if !team.any(left > 0 || entry > 0) {
                return;
            }
        }
    }

    #[inline(always)]
    unsafe fn apply_batch<S: BlockSize, M: Team>(
        &self,
        size: S,
        team: M,
        batch: usize,
        places: &[(u32, u32); MOST_BATCHED],
        rights: &[Block<T>; MOST_BATCHED],
    ) {
        // A lane has one column and takes part in every sync, even if that column is past the last.
        for column in team.synchronized_columns(size) {
            let wanted = rights.map(|right| right.first.is_given() && column < size.get());
            let strips =
                gather_strips::<T, S, M::Others>(batch, wanted, |turn| rights[turn].column(column));
            for turn in 0..batch {
                if wanted[turn] {
                    let (entry, gap) = (places[turn].0 as usize, places[turn].1 as usize);
                    let target = self.target(size, entry, gap).column(column);
                    subtract_strip_product::<T, S>(
                        target,
                        self.lower.panel(size, entry),
                        &strips[turn],
                    );
                }
                team.sync();
            }
        }
    }

    /// Searches the pattern for the updates.
    #[inline(always)]
    pub unsafe fn eliminate_by_search<S: BlockSize, M: Team>(
        &self,
        size: S,
        team: M,
        factor: Ptr<T>,
        (layout, position): (&Layout, usize),
        diagonal_only: bool,
    ) {
        let row = layout.row(position);
        for entry in (0..self.lower_width).rev() {
            if entry < row.entries.lower.end - row.entries.lower.start {
                let (link, left) = (self.link(entry), self.lower.panel(size, entry));
                search_updates(
                    layout,
                    team,
                    &row,
                    entry,
                    #[inline(always)]
                    |Update { hit, gap }| {
                        if diagonal_only && gap != entry {
                            return;
                        }
                        let (target, right) =
                            (self.target(size, entry, gap), link.block(size, factor, hit));
                        for column in team.columns(size) {
                            let (y, x) = (target.column(column), right.column(column));
                            subtract_product::<T, S, M::Others>(size, y, left, x);
                        }
                    },
                );
            }
            team.sync();
        }
    }
}
