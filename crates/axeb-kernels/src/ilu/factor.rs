//! The numeric factorisation, one block row at a time.

use super::invert::{ROUNDINGS, Scratch, scratch_len};
use super::links::{Link, for_common_columns};
use super::team::{Lane, Solo, Team};
use super::{Tiles, slice_rows};
use crate::block::{
    Block, BlockSize, LARGEST_FIXED, Ready, copy_column, product, subtract_product,
};
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::scalar::sqrt;
use crate::simt::{self, WARP};

use crate::sliced::{Layout, Part, Row};
use crate::{Kernel, Ptr, Scalar, Sums, first_marked, mark};

/// Why a block row could not be factored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its diagonal block is singular.
    Singular = 0,
    /// A value is not finite.
    Overflow = 1,
}

impl Fault {
    #[inline(always)]
    fn record(self, row: &Row, sums: &mut Sums) {
        sums.raise(0, mark(2 * row.original + self as usize));
    }

    /// The first of the caller's block rows that failed, from [`Factor::result`].
    pub fn first(result: &Sums) -> Option<(usize, Self)> {
        let code = first_marked(result.0[0])?;
        Some((code / 2, if code % 2 == 0 { Self::Singular } else { Self::Overflow }))
    }
}

/// Factors the matrix. An item is a position, and runs after those that it depends on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factor<T> {
    /// The layout.
    pub layout: Layout,
    /// Its tiles. For the GPU only.
    pub tiles: Tiles,
    /// From [`super::FindLinks`].
    pub links: Ptr<Link>,
    /// From [`super::FindLinks`].
    pub changed_rows: Ptr<u8>,
    /// The matrix: a block for each slot.
    pub matrix: Ptr<T>,
    /// Its row weights.
    pub weights: Ptr<f64>,
    /// The factor: a block for each slot. On the GPU the upper slots must start out pending.
    pub factor: Ptr<T>,
    /// Indexed like `factor`: where changed rows keep their upper blocks until they are final.
    /// On the CPU, where nobody polls them, it is `factor` itself.
    pub unfinished: Ptr<T>,
    /// For a block size without code of its own: [`Factor::scratch_len`] for each position.
    pub scratch: Ptr<T>,
    /// Receives the first [`Fault`] and the number of diagonal entries replaced.
    pub result: Ptr<Sums>,
    /// TUNE
    pub prefetch: usize,
}

impl<T: Scalar> Factor<T> {
    /// The scratch values that one row needs.
    pub const fn scratch_len(block_size: usize) -> usize {
        scratch_len(block_size)
    }

    /// The shared memory that a warp needs at a fixed block size.
    pub const fn shared_bytes_per_warp(block_size: usize) -> usize {
        slice_rows(block_size) * scratch_len(block_size) * size_of::<T>()
    }

    #[inline(always)]
    unsafe fn factor_row<S: BlockSize>(
        &self,
        size: S,
        team: impl Team,
        row: &Row,
        scratch: Scratch<T>,
        sums: &mut Sums,
    ) {
        // A row whose blocks off the diagonal never change is read straight from the matrix.
        let changes = self.changed_rows.get(row.position) != 0;
        let lower = if changes { self.factor } else { self.matrix };
        let upper = if changes { self.unfinished } else { self.matrix };
        if changes {
            self.copy_part(size, team, row.lower, row.within, lower);
            self.copy_part(size, team, row.upper, row.within, upper);
        }
        self.eliminate_lower(size, team, row, lower, scratch.block, team.any(changes));
        self.invert_diagonal(size, team, row, &scratch, sums);

        // Other rows wait for the upper blocks, so those go first.
        let mut finite = self.scale_part(size, team, row.upper, row.within, upper, &scratch);
        finite &= self.scale_part(size, team, row.lower, row.within, lower, &scratch);
        if !finite {
            Fault::Overflow.record(row, sums);
        }
        let stored = row.diagonal.block(size, self.factor, 0, row.within);
        for column in team.diagonal_columns(size) {
            copy_column(size, scratch.inverse.column(column), stored.column(column));
        }
        team.sync();
    }

    #[inline(always)]
    unsafe fn copy_part<S: BlockSize>(
        &self,
        size: S,
        team: impl Team,
        part: Part,
        within: usize,
        to: Ptr<T>,
    ) {
        for entry in team.share(part.width()) {
            let from = part.block(size, self.matrix, entry, within);
            let to = part.block(size, to, entry, within);
            for column in team.columns(size) {
                copy_column(size, from.column(column), to.column(column));
            }
        }
    }

    /// For each lower block `W_ik`, left to right: `W_ij -= W_ik (D^-1 U)_kj`.
    #[inline(always)]
    unsafe fn eliminate_lower<S: BlockSize, M: Team>(
        &self,
        size: S,
        team: M,
        row: &Row,
        lower: Ptr<T>,
        diagonal: Block<T>,
        needs_syncs: bool,
    ) {
        let original = row.diagonal.block(size, self.matrix, 0, row.within);
        for column in team.diagonal_columns(size) {
            copy_column(size, original.column(column), diagonal.column(column));
        }
        for entry in (0..row.lower.width()).rev() {
            if needs_syncs {
                team.sync();
            }
            let link = self.links.get(row.lower.panel_slot(entry) + row.within);
            let left = row.lower.block(size, lower, entry, row.within);
            if link.spreads() {
                self.spread(size, team, row, entry, link, left);
            }
            if let Some(mirror) = link.mirror() {
                let right = link.block(size, self.factor, mirror);
                for column in team.diagonal_columns(size) {
                    let (y, x) = (diagonal.column(column), right.column(column));
                    subtract_product::<T, S, M::Others>(size, y, left, x);
                }
            }
        }
    }

    /// The updates off the diagonal that come from lower entry `entry`.
    #[inline(always)]
    unsafe fn spread<S: BlockSize, M: Team>(
        &self,
        size: S,
        team: M,
        row: &Row,
        entry: usize,
        link: Link,
        left: Block<T>,
    ) {
        let (layout, entries) = (&self.layout, &row.entries);
        let source = entries.lower.end - 1 - entry;
        let theirs = layout.entries(layout.row_columns.index(source)).upper;
        let own = source + 1..entries.upper.end;
        for_common_columns(
            team,
            layout.row_columns,
            theirs.clone(),
            own,
            #[inline(always)]
            |their_entry, target| {
                let target = if target < entries.lower.end {
                    row.lower.block(size, self.factor, entries.lower.end - 1 - target, row.within)
                } else if target >= entries.upper.start {
                    row.upper.block(size, self.unfinished, target - entries.upper.start, row.within)
                } else {
                    return;
                };
                let right = link.block(size, self.factor, their_entry - theirs.start);
                for column in team.columns(size) {
                    let (y, x) = (target.column(column), right.column(column));
                    subtract_product::<T, S, M::Others>(size, y, left, x);
                }
            },
        );
    }

    /// Inverts `scratch.block`. If it is singular, the zeros on its diagonal are replaced, and it
    /// gets a second chance.
    #[inline(always)]
    unsafe fn invert_diagonal<S: BlockSize>(
        &self,
        size: S,
        team: impl Team,
        row: &Row,
        scratch: &Scratch<T>,
        sums: &mut Sums,
    ) {
        // What is left of an entry that cancelled to rounding level is a zero.
        let original = row.diagonal.block(size, self.matrix, 0, row.within);
        for k in team.diagonal_columns(size) {
            let noise = ROUNDINGS * T::EPSILON * original.column(k).get(k).abs();
            if scratch.block.column(k).get(k).abs() <= noise {
                scratch.block.column(k).set(k, T::ZERO);
            }
        }
        let mut replaced = false;
        loop {
            let singular = !scratch.invert(size, team);
            if !team.any(singular) {
                return;
            }
            team.sync();
            for k in team.diagonal_columns(size) {
                let column = scratch.block.column(k);
                let weight = self.weights.get(row.position * size.get() + k);
                if singular && replaced {
                    self.blame(size, scratch.block).record(row, sums);
                } else if singular && column.get(k) == T::ZERO && weight > 0.0 {
                    column.set(k, T::from_real(sqrt(sqrt(T::EPSILON)) / weight));
                    sums.0[1] += 1.0;
                }
            }
            if replaced {
                return;
            }
            replaced = true;
        }
    }

    /// Why a block has no inverse.
    #[inline(always)]
    unsafe fn blame(&self, size: impl BlockSize, block: Block<T>) -> Fault {
        let finite = (0..size.get() * size.get()).all(|index| block.first.get(index).is_finite());
        if finite { Fault::Singular } else { Fault::Overflow }
    }

    /// Stores `D^-1` times a part's blocks in the factor. Returns whether all of it is finite.
    #[inline(always)]
    unsafe fn scale_part<S: BlockSize>(
        &self,
        size: S,
        team: impl Team,
        part: Part,
        within: usize,
        from: Ptr<T>,
        scratch: &Scratch<T>,
    ) -> bool {
        let mut finite = true;
        for entry in team.share(part.width()) {
            let to = part.block(size, self.factor, entry, within);
            for column in team.columns(size) {
                let mut x = part.block(size, from, entry, within).column(column);
                if !S::IS_FIXED {
                    // The result may overwrite `x` before all its strips have been read.
                    copy_column(size, x, scratch.work.column(column));
                    x = scratch.work.column(column);
                }
                for first_row in size.strips() {
                    let scaled = product::<T, S, Ready>(size, scratch.inverse, first_row, x);
                    for row in 0..S::STRIP {
                        finite &= scaled[row].is_finite();
                        team.publish(to.column(column).at(first_row + row), scaled[row]);
                    }
                }
            }
        }
        finite
    }

    #[inline(always)]
    fn scratch_at(&self, size: impl BlockSize, position: usize) -> Ptr<T> {
        self.scratch.at(position * scratch_len(size.get()))
    }
}

impl<T: Scalar> Kernel for Factor<T> {
    const SUMS: usize = 2;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, sums: &mut Sums) {
        let mut stack =
            [const { core::mem::MaybeUninit::<T>::uninit() }; scratch_len(LARGEST_FIXED)];
        let memory = if S::IS_FIXED {
            Ptr(stack.as_mut_ptr().cast())
        } else {
            self.scratch_at(size, position)
        };
        let row = self.layout.row_in(self.layout.single_parts(position), position);
        self.factor_row(size, Solo, &row, Scratch::new(size, memory), sums);
    }

    /// A warp takes a slice, and a lane a column of a row's blocks. Rows wait for each other by
    /// polling the blocks that they need.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, _: usize, sums: &mut Sums) {
        let b = size.get();
        let teams = quotient(WARP, b).max(1);
        let slices = self.tiles.claim(true);
        for slice in
            strided(slices.start as usize + simt::warp(), slices.end as usize, simt::warps())
        {
            let parts = self.layout.parts(slice);
            let (first, rows) = (parts[0].first_position as usize, parts[0].rows as usize);
            if rows == 0 {
                continue;
            }
            if self.prefetch > 0 {
                parts[0].prefetch(self.links, 1);
                parts[0].prefetch(self.matrix, b * b);
                parts[1].prefetch(self.matrix, b * b);
            }
            let ways = if S::IS_FIXED { quotient(teams, rows) } else { 1 };
            let group = quotient(simt::lane(), b);
            let within = quotient(group, ways);
            let team = if within < rows {
                Lane { first_column: simt::lane() - group * b, way: group - within * ways, ways }
            } else {
                Lane { first_column: b, way: u32::MAX as usize, ways }
            };
            let row = self.layout.row_in(parts, first + within.min(rows - 1));
            let memory = if S::IS_FIXED {
                simt::shared::<T>().at((simt::warp() * teams + row.within) * scratch_len(b))
            } else {
                self.scratch_at(size, row.position)
            };
            self.factor_row(size, team, &row, Scratch::new(size, memory), sums);
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("ilu_factor": Factor<T>, sized);
