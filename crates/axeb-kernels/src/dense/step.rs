//! Eliminates a step of columns with partial pivoting. Each thread keeps whole rows in registers.
//!
//! Rows stay with their threads, and only their positions are exchanged. After each column a row is
//! rotated by one entry, so that a loop can index its registers with constants.

use super::pivot::{Claim, Mailbox, NO_ROW, Slot};
use super::{Move, STEP, THREADS, View, inverse_or_zero};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::simt::{self, WARP};
use crate::{Kernel, Ptr, Scalar, Sums};

/// After so many columns, their multipliers drop out of the rotation.
const STAGE: usize = 8;
/// Rows pass between memory and registers in pieces of so many bytes.
const PIECE_BYTES: usize = 128;

/// The most columns in a step, with so many rows in each thread.
#[inline(always)]
pub const fn step_width<T>(thread_rows: usize) -> usize {
    if size_of::<T>() > size_of::<f64>() && thread_rows > 1 { STEP / 2 } else { STEP }
}

#[inline(always)]
const fn slot_bytes<T: Scalar>(is_cluster: bool) -> usize {
    (Slot::<T>::OWN_SETS + if is_cluster { STEP } else { 0 }) * Slot::<T>::SET_BYTES
}

/// The shared memory of a block.
pub const fn step_shared_bytes<T: Scalar>(is_cluster: bool) -> usize {
    slot_bytes::<T>(is_cluster) + THREADS * (PIECE_BYTES + size_of::<T>())
}

/// A block takes `ROWS` rows for each thread. All blocks must be resident at once. With `IS_CLUSTER`,
/// there are [`simt::CLUSTER_BLOCKS`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct EliminateStep<T, const ROWS: usize, const IS_CLUSTER: bool = false> {
    /// The columns, from the diagonal down, stored by rows. They become `L` and `U`.
    pub step: View<T>,
    /// Receives one for each column.
    pub moves: Ptr<Move>,
    /// It is used by several blocks that are no cluster.
    pub mailbox: Mailbox<T>,
}

type OneRow<T> = EliminateStep<T, 1>;
type TwoRows<T> = EliminateStep<T, 2>;
type ThreeRows<T> = EliminateStep<T, 3>;
type OneRowInCluster<T> = EliminateStep<T, 1, true>;
type TwoRowsInCluster<T> = EliminateStep<T, 2, true>;
type ThreeRowsInCluster<T> = EliminateStep<T, 3, true>;

declare!("dense_step_1": OneRow<T>);
declare!("dense_step_2": TwoRows<T>);
declare!("dense_step_3": ThreeRows<T>);
declare!("dense_cluster_step_1": OneRowInCluster<T>);
declare!("dense_cluster_step_2": TwoRowsInCluster<T>);
declare!("dense_cluster_step_3": ThreeRowsInCluster<T>);

#[derive(Clone, Copy)]
struct Row<T> {
    entries: [T; STEP],
    /// Where it is after the exchanges so far, or [`NO_ROW`].
    position: u32,
}

impl<T: Scalar, const ROWS: usize, const IS_CLUSTER: bool> Kernel
    for EliminateStep<T, ROWS, IS_CLUSTER>
{
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let mut rows = [Row { entries: [T::ZERO; STEP], position: NO_ROW }; ROWS];
        if IS_CLUSTER {
            Slot::<T>::clear_posts(Self::WIDTH);
            simt::arrive_in_cluster();
        }
        self.load(&mut rows);
        if IS_CLUSTER {
            simt::await_cluster(1);
        }
        let mut pivot_row = Slot::of_warp(0, 0);
        if Self::WIDTH == STEP {
            self.stage::<STEP>(&mut rows, &mut pivot_row);
            self.stage::<{ STEP - STAGE }>(&mut rows, &mut pivot_row);
        }
        self.stage::<{ 2 * STAGE }>(&mut rows, &mut pivot_row);
        self.stage::<STAGE>(&mut rows, &mut pivot_row);
        if IS_CLUSTER {
            simt::arrive_in_cluster();
        }
        self.store(&rows);
        if IS_CLUSTER {
            // No block may end while a post is on its way to it.
            simt::await_cluster(2);
        } else if simt::blocks() > 1 {
            self.mailbox.leave(self.step.columns);
        }
    }
}

impl<T: Scalar, const ROWS: usize, const IS_CLUSTER: bool> EliminateStep<T, ROWS, IS_CLUSTER> {
    const WIDTH: usize = step_width::<T>(ROWS);
    /// The entries in a piece, and the rows whose pieces a warp moves at once.
    const PIECE: usize = PIECE_BYTES / size_of::<T>();
    const TOGETHER: usize = WARP / Self::PIECE;

    /// The row that a lane starts with.
    #[inline(always)]
    fn origin(index: usize, lane: usize) -> u32 {
        ((simt::block() * ROWS + index) * THREADS + simt::warp() * WARP + lane) as u32
    }

    /// Where the warp turns pieces around.
    #[inline(always)]
    unsafe fn turntable(lane: usize, within: usize) -> u32 {
        let index = (simt::warp() * WARP + lane) * (Self::PIECE + 1) + within;
        simt::shared_address::<T>(index) + slot_bytes::<T>(IS_CLUSTER) as u32
    }

    #[inline(always)]
    unsafe fn load(&self, rows: &mut [Row<T>; ROWS]) {
        let (lane, step) = (simt::lane(), self.step);
        let (owner, within) = (lane / Self::PIECE, lane % Self::PIECE);
        for index in 0..ROWS {
            let origin = Self::origin(index, lane);
            rows[index].position = if origin < step.rows as u32 { origin } else { NO_ROW };
            for place in 0..Self::WIDTH {
                let (turn, first) = (place % Self::PIECE, place / Self::PIECE * Self::PIECE);
                let row = Self::origin(index, owner + turn * Self::TOGETHER);
                if (row < step.rows as u32) & (first + within < step.columns) {
                    let from = simt::offset(step.first.at(within), row, step.down as u32);
                    rows[index].entries[place] = from.get(first);
                }
            }
        }
        for index in 0..ROWS {
            for piece in 0..Self::WIDTH / Self::PIECE {
                let (entries, first) = (&mut rows[index].entries, piece * Self::PIECE);
                for turn in 0..Self::PIECE {
                    let to = Self::turntable(owner + turn * Self::TOGETHER, within);
                    simt::store_shared(to, entries[first + turn]);
                }
                simt::sync_warp();
                for turn in 0..Self::PIECE {
                    entries[first + turn] = simt::load_shared(Self::turntable(lane, turn));
                }
                simt::sync_warp();
            }
        }
    }

    /// Eliminates [`STAGE`] columns, of the `LIVE` that are left. Past the last column it only rotates.
    #[inline(always)]
    unsafe fn stage<const LIVE: usize>(&self, rows: &mut [Row<T>; ROWS], pivot_row: &mut Slot<T>) {
        // The pin keeps the loop rolled.
        for turn in 0..simt::pin(STAGE as u32) {
            let column = (Self::WIDTH - LIVE) as u32 + turn;
            let mut inverse = T::ZERO;
            if column < self.step.columns as u32 {
                *pivot_row = self.elect::<LIVE>(rows, column);
                inverse = inverse_or_zero(pivot_row.entry(0));
                self.exchange(rows, column, pivot_row.position());
            }
            Self::rotate::<LIVE>(rows, *pivot_row, inverse, [column, turn]);
        }
    }

    #[inline(always)]
    unsafe fn elect<const LIVE: usize>(&self, rows: &[Row<T>; ROWS], column: u32) -> Slot<T> {
        let (mut best, mut best_index) = (Claim::NONE, 0);
        for index in 0..ROWS {
            let position = rows[index].position;
            let claim = Claim::new(
                rows[index].entries[0],
                if position < column { NO_ROW } else { position },
            );
            if claim.beats(best) {
                (best, best_index) = (claim, index);
            }
        }
        let uses_mailbox = !IS_CLUSTER && simt::blocks() > 1;
        let set = if uses_mailbox { 0 } else { column % 2 };
        let (slot, is_best) = (Slot::of_warp(set, simt::warp()), best.best_lane() == simt::lane());
        for index in 0..ROWS {
            if is_best & (index == best_index) {
                // The pin keeps the branches from merging into one that selects each entry.
                slot.set_row::<LIVE>(&rows[index].entries);
                slot.set_position(simt::pin(best.position));
            }
        }
        simt::sync_block();
        if uses_mailbox {
            self.mailbox.exchange::<LIVE>(column as usize);
        }
        let best = Slot::best(if uses_mailbox { 1 } else { set });
        if IS_CLUSTER { best.best_of_cluster::<LIVE>(column) } else { best }
    }

    #[inline(always)]
    unsafe fn exchange(&self, rows: &mut [Row<T>; ROWS], column: u32, pivot: u32) {
        for index in 0..ROWS {
            let position = rows[index].position;
            let unless_pivot = if position == column { pivot } else { position };
            rows[index].position = if position == pivot { column } else { unless_pivot };
        }
        if simt::block() == 0 && simt::thread() == 0 {
            (*self.moves.at(column as usize).0).pivot = pivot;
        }
    }

    /// Subtracts the pivot's row from those below it, and moves each row's first entry to its end.
    #[inline(always)]
    unsafe fn rotate<const LIVE: usize>(
        rows: &mut [Row<T>; ROWS],
        pivot_row: Slot<T>,
        inverse: T,
        [column, turn]: [u32; 2],
    ) {
        let (mut negated, mut finished) = ([T::ZERO; ROWS], [T::ZERO; ROWS]);
        for index in 0..ROWS {
            let (first, is_below) = (rows[index].entries[0], rows[index].position > column);
            let multiplier = first * inverse;
            negated[index] = if is_below { -multiplier } else { T::ZERO };
            finished[index] = if is_below { multiplier } else { first };
        }
        let mut pack = [T::ZERO; 4];
        for place in 0..LIVE {
            if place % Slot::<T>::EACH == 0 {
                pack = pivot_row.pack(place);
            }
            let is_multiplier = place + STAGE > LIVE && place as u32 + turn >= LIVE as u32;
            let above = if is_multiplier { T::ZERO } else { pack[place % Slot::<T>::EACH] };
            for index in 0..if place > 0 { ROWS } else { 0 } {
                let entries = &mut rows[index].entries;
                entries[place - 1] = negated[index].mul_add(above, entries[place]);
            }
        }
        for index in 0..ROWS {
            rows[index].entries[LIVE - 1] = finished[index];
        }
    }

    #[inline(always)]
    unsafe fn store(&self, rows: &[Row<T>; ROWS]) {
        let (lane, step) = (simt::pin(simt::lane() as u32) as usize, self.step);
        let (owner, within) = (lane / Self::PIECE, lane % Self::PIECE);
        for index in 0..ROWS {
            let (origin, position) = (Self::origin(index, lane), rows[index].position);
            if position < step.columns as u32 {
                (*self.moves.at(position as usize).0).source = origin;
            }
            if origin < step.columns as u32 {
                (*self.moves.at(origin as usize).0).target = position;
            }
            for piece in 0..Self::WIDTH / Self::PIECE {
                let first = piece * Self::PIECE;
                for turn in 0..Self::PIECE {
                    // The rotation has left the stages in reverse order.
                    let column = first + turn;
                    let place = Self::WIDTH - STAGE - column / STAGE * STAGE + column % STAGE;
                    simt::store_shared(Self::turntable(lane, turn), rows[index].entries[place]);
                }
                simt::sync_warp();
                for turn in 0..Self::PIECE {
                    let owner = owner + turn * Self::TOGETHER;
                    let entry: T = simt::load_shared(Self::turntable(owner, within));
                    let row = simt::shuffle_bits(position, owner);
                    if (row != NO_ROW) & (first + within < step.columns) {
                        simt::offset(step.first.at(within), row, step.down as u32)
                            .set(first, entry);
                    }
                }
                simt::sync_warp();
            }
        }
    }
}
