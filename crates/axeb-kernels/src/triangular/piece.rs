//! One warp's turn at a slice.
//!
//! Several right-hand sides travel in *packs* of 16 bytes, and each slice is cut into *pieces*, one
//! for a warp. As far as its groups allow, a piece is few lines and many packs, so that the lanes
//! read whole cache lines.

use super::gpu::{MOST_PACKS, PACK_BYTES, SubstituteSlices};
use super::{LANE_ENTRIES, Lines, Panel, Shape, Slice};
use crate::ptr::strided;
use crate::simt::{self, WARP};
use crate::sliced::PADDING;
use crate::{C64, Ptr, Scalar};

/// The outside entries of a seven-point stencil.
const FEW_ENTRIES: usize = 3;
const WARP_LOG: u32 = WARP.ilog2();
/// Inside entries are loaded so many at a time.
const STASH_BATCH: usize = 4;

/// A lane's right-hand sides, by pack.
type Held<T> = [[T; PACK_BYTES / size_of::<f32>()]; MOST_PACKS];

#[inline(always)]
pub(super) fn low_bits(count: u32) -> u32 {
    (1 << count) - 1
}

/// One lane's part in a piece. Functions take a pack's bits as the scalar type `P`.
pub(super) struct Piece<'a, T, const PACKS: usize> {
    /// The same for the whole warp.
    is_empty: bool,
    kernel: &'a SubstituteSlices<T, PACKS>,
    slice: Slice,

    shape: Shape,
    /// So many consecutive lanes of the warp take turns at the packs of one lane of the slice.
    across_log: u32,
    /// The lane of the slice. Spare lanes repeat the last, and are not active.
    slice_lane: u32,
    is_active: bool,
    first_pack: u32,
}

impl<'a, T: Scalar, const PACKS: usize> Piece<'a, T, PACKS> {
    const HELD: usize = if PACKS == 0 { 1 } else { PACKS };
    /// The right-hand sides in a pack.
    const EACH: usize = if PACKS == 0 { 1 } else { PACK_BYTES / size_of::<T>() };

    #[inline(always)]
    pub fn new(kernel: &'a SubstituteSlices<T, PACKS>, slice: Slice, piece: u32) -> Self {
        let (shape, lane) = (slice.shape(), simt::lane() as u32);
        let spare_log = WARP_LOG - shape.size_log - shape.ways_log;
        let across_log = if PACKS == 0 { 0 } else { kernel.pieces_log.min(spare_log) };
        let first_lane = (piece & low_bits(across_log)) << (WARP_LOG - across_log);
        let first_pack = (piece & !low_bits(across_log)) * Self::HELD as u32;
        let slice_lane = first_lane + (lane >> across_log);
        let has_columns = first_pack as usize * Self::EACH < kernel.operands.count;
        Self {
            is_empty: first_lane >= shape.lanes || !has_columns,
            kernel,
            slice,
            shape,
            across_log,
            slice_lane: slice_lane.min(shape.lanes - 1),
            is_active: slice_lane < shape.lanes,
            first_pack: first_pack + (lane & low_bits(across_log)),
        }
    }

    /// The first right-hand side in one of the lane's packs.
    #[inline(always)]
    fn column(&self, pack: usize) -> u32 {
        (self.first_pack + ((pack as u32) << self.across_log)) * Self::EACH as u32
    }

    #[inline(always)]
    fn has_column(&self, column: u32) -> bool {
        PACKS == 0 || column < self.kernel.operands.count as u32
    }

    /// Where one of the lane's packs of an unknown is published.
    #[inline(always)]
    unsafe fn place<P: Scalar>(&self, unknown: u32, pack: usize) -> Ptr<P> {
        let SubstituteSlices { operands, partial_sums, rows, .. } = *self.kernel;
        let base = if unknown < rows { operands.work } else { partial_sums };
        let pitch = if PACKS == 0 { 1 } else { operands.pitch as u32 };
        simt::offset(simt::offset(base, unknown, pitch), self.column(pack), 1).cast()
    }

    /// Calls `visit(pack, place in it)` for each right-hand side that a lane can hold.
    #[inline(always)]
    fn for_each_held(mut visit: impl FnMut(usize, usize)) {
        for pack in 0..Self::HELD {
            for within in 0..Self::EACH {
                visit(pack, within);
            }
        }
    }

    /// Picks how many outside entries are polled for at once, by the registers that they take.
    #[inline(always)]
    pub unsafe fn run(&self) {
        match PACKS {
            _ if self.is_empty => {}
            0 if self.shape.width as usize <= FEW_ENTRIES => self.solve::<T, FEW_ENTRIES>(),
            0 => self.solve::<T, LANE_ENTRIES>(),
            MOST_PACKS => self.solve::<C64, FEW_ENTRIES>(),
            _ => self.solve::<C64, { LANE_ENTRIES / 2 }>(),
        }
    }

    #[inline(always)]
    unsafe fn solve<P: Scalar, const BATCH: usize>(&self) {
        let SubstituteSlices { lines, operands, rows, .. } = self.kernel;
        let line = self.slice_lane >> self.shape.ways_log;
        let target = lines.targets.get((self.slice.first_line + line) as usize);
        let inverse = lines.inverses.get((self.slice.first_line + line) as usize);
        let is_first_way = self.is_active && self.slice_lane & low_bits(self.shape.ways_log) == 0;
        let is_row = is_first_way && target < *rows;
        let first_batch = self.outside_entries::<BATCH>(0);
        self.stash_insides(line);

        let mut given: Held<T> = [[T::ZERO; _]; _];
        if is_row {
            self.for_each_entry(
                operands.input,
                target,
                #[inline(always)]
                |pack, within, entry| given[pack][within] = entry.get(0),
            );
        }
        let mut held = self.less_outside::<P, BATCH>(given, first_batch);
        self.join_ways(&mut held);
        self.substitute(&mut held, inverse);
        Self::for_each_held(
            #[inline(always)]
            |pack, within| {
                held[pack][within] = simt::publishable(held[pack][within] * inverse);
            },
        );
        if is_first_way && target != PADDING {
            self.store::<P>(target, &held);
        }
    }

    /// The shared address of the lane's inside entry for a step.
    #[inline(always)]
    unsafe fn stash(&self, step: usize) -> u32 {
        let first = simt::warp() * self.kernel.most_steps as usize;
        simt::shared_address::<T>((first + step) * WARP + simt::lane())
    }

    /// Brings the line's inside entries near, while the results that it needs are still far off.
    #[inline(always)]
    unsafe fn stash_insides(&self, line: u32) {
        let (steps, lines) = (self.shape.steps as usize, self.shape.lines());
        let insides = simt::offset(self.kernel.insides, self.slice.first_inside + line, 1);
        for step in strided(STASH_BATCH, steps, 1) {
            simt::prefetch(simt::offset(insides, step as u32 * lines, 1));
        }
        for first in strided(0, steps, STASH_BATCH) {
            let step = |turn: usize| (first + turn).min(steps - 1);
            let mut entries = [T::ZERO; STASH_BATCH];
            for turn in 0..STASH_BATCH {
                entries[turn] = simt::offset(insides, step(turn) as u32 * lines, 1).get(0);
            }
            for turn in 0..STASH_BATCH {
                simt::store_shared(self.stash(step(turn)), entries[turn]);
            }
        }
    }

    /// The lane's outside entries from `first` on: each one's unknown, and its value.
    #[inline(always)]
    unsafe fn outside_entries<const BATCH: usize>(&self, first: u32) -> [(u32, T); BATCH] {
        let (Lines { columns, values, .. }, Shape { lanes, width, .. }) =
            (self.kernel.lines, self.shape);
        let mut entries = [(PADDING, T::ZERO); BATCH];
        for turn in 0..BATCH {
            let entry = first + turn as u32;
            if entry < width && self.is_active {
                let slot = self.slice.first_slot + entry * lanes + self.slice_lane;
                entries[turn] =
                    (simt::offset(columns, slot, 1).get(0), simt::offset(values, slot, 1).get(0));
            }
        }
        entries
    }

    /// The lane's share of `scale b_i - sum_j a_ij x_j` over the unknowns outside the group. `b_i`
    /// is first used after the polls, so that it arrives meanwhile.
    #[inline(always)]
    unsafe fn less_outside<P: Scalar, const BATCH: usize>(
        &self,
        mut sums: Held<T>,
        mut batch: [(u32, T); BATCH],
    ) -> Held<T> {
        let mut done = 0;
        loop {
            let loaded = self.await_results::<P, BATCH>(&batch);
            let scale = if done == 0 { self.kernel.operands.scale } else { T::ONE };
            Self::for_each_held(
                #[inline(always)]
                |pack, within| {
                    let mut sum = scale * sums[pack][within];
                    for turn in 0..BATCH {
                        let x = (&raw const loaded[turn][pack]).cast::<T>().add(within).read();
                        sum = (-batch[turn].1).mul_add(x, sum);
                    }
                    sums[pack][within] = sum;
                },
            );
            done += BATCH as u32;
            if PACKS == 0 || done >= self.shape.width {
                return sums;
            }
            batch = self.outside_entries(done);
        }
    }

    /// The lane's packs of the unknowns of a batch, or zeros for padding.
    #[inline(always)]
    unsafe fn await_results<P: Scalar, const BATCH: usize>(
        &self,
        batch: &[(u32, T); BATCH],
    ) -> [[P; MOST_PACKS]; BATCH] {
        let mut loaded = [[P::ZERO; MOST_PACKS]; BATCH];
        for turn in 0..BATCH {
            for pack in 0..Self::HELD {
                if batch[turn].0 != PADDING && self.has_column(self.column(pack)) {
                    loaded[turn][pack] = simt::pending();
                }
            }
        }
        loop {
            for turn in 0..BATCH {
                let first = self.place::<P>(batch[turn].0, 0);
                for pack in 0..Self::HELD {
                    if simt::is_pending(loaded[turn][pack]) {
                        loaded[turn][pack] = simt::load_relaxed(first.at(pack << self.across_log));
                    }
                }
            }
            let mut missing = PADDING;
            for turn in 0..BATCH {
                for pack in 0..Self::HELD {
                    missing =
                        if simt::is_pending(loaded[turn][pack]) { batch[turn].0 } else { missing };
                }
            }
            let waiting = simt::ballot(missing != PADDING);
            if waiting == 0 {
                return loaded;
            }
            simt::pause();
            // Many scattered polls would crowd out the loads and shuffles of the warps that can
            // work, and slow the sweep tenfold. So one lane waits for one result.
            if Self::HELD * BATCH > FEW_ENTRIES {
                let unknown = simt::shuffle_bits(missing, 31 - waiting.leading_zeros() as usize);
                if simt::lane() == 0 {
                    simt::await_value(self.place::<P>(unknown, 0));
                }
                simt::sync_warp();
            }
        }
    }

    /// Gives all lanes of a line their total.
    #[inline(always)]
    unsafe fn join_ways(&self, held: &mut Held<T>) {
        for round in 0..self.shape.ways_log {
            let partner = simt::lane() ^ (1 << (self.across_log + round));
            Self::for_each_held(
                #[inline(always)]
                |pack, within| {
                    held[pack][within] =
                        held[pack][within] + simt::shuffle(held[pack][within], partner);
                },
            );
        }
    }

    /// Subtracts the results of the group's earlier members, one member a step.
    #[inline(always)]
    unsafe fn substitute(&self, held: &mut Held<T>, inverse: T) {
        let member_log = self.across_log + self.shape.ways_log;
        let leader = simt::lane() & !((low_bits(self.shape.size_log) as usize) << member_log);
        for step in strided(0, self.shape.steps as usize, 1) {
            let entry = simt::load_shared::<T>(self.stash(step));
            Self::for_each_held(
                #[inline(always)]
                |pack, within| {
                    let own = &mut held[pack][within];
                    let x = simt::shuffle(*own * inverse, leader + (step << member_log));
                    // An entry that is not there must not pass on a later row's NaN.
                    *own = if entry == T::ZERO { *own } else { (-entry).mul_add(x, *own) };
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn store<P: Scalar>(&self, target: u32, results: &Held<T>) {
        for pack in 0..Self::HELD {
            if self.has_column(self.column(pack)) {
                let bits = results[pack].as_ptr().cast::<P>().read_unaligned();
                simt::store_relaxed(self.place(target, pack), bits);
            }
        }
        let output = self.kernel.operands.output;
        if output.first.is_given() && target < self.kernel.rows {
            self.for_each_entry(
                output,
                target,
                #[inline(always)]
                |pack, within, entry| entry.set(0, results[pack][within]),
            );
        }
    }

    /// [`Piece::for_each_held`] for the right-hand sides that there are, with their entries in a row.
    #[inline(always)]
    unsafe fn for_each_entry(
        &self,
        panel: Panel<T>,
        row: u32,
        mut visit: impl FnMut(usize, usize, Ptr<T>),
    ) {
        let mut first = panel.at(row as usize, self.column(0) as usize);
        let to_next_pack = (panel.column_stride * Self::EACH) << self.across_log;
        for pack in 0..Self::HELD {
            for within in 0..Self::EACH {
                if self.has_column(self.column(pack) + within as u32) {
                    visit(pack, within, first.at(within * panel.column_stride));
                }
            }
            first = first.at(to_next_pack);
        }
    }
}
