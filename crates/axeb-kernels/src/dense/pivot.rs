//! Finds the pivot of a column whose rows are spread over the threads of a grid.
//!
//! Each warp puts its best row into a slot in shared memory. With several blocks, each then posts its
//! best to all others: straight into their shared memory if they are a cluster, or else through L2.

use super::{STEP, THREADS, WARPS};
use crate::ptr::strided;
use crate::simt;
use crate::triangular::PACK_BYTES;
use crate::{C64, Ptr, Scalar};

/// The position of a row that cannot be a pivot.
pub(super) const NO_ROW: u32 = u32::MAX >> 1;
/// A warp polls so many blocks at once.
const BATCH: usize = 4;

/// Orders entries as LAPACK does when it chooses a pivot. NaN is the largest.
#[inline(always)]
pub fn pivot_size<T: Scalar>(entry: T) -> u64 {
    if T::IS_COMPLEX { entry.re().abs() + entry.im().abs() } else { entry.abs() }.to_bits()
}

/// How good a pivot a row is: the larger entry wins, and of equal ones the earlier.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    size: u64,
    pub position: u32,
}

impl Claim {
    pub const NONE: Self = Self { size: 0, position: NO_ROW };

    #[inline(always)]
    pub fn new<T: Scalar>(entry: T, position: u32) -> Self {
        Self { size: if position == NO_ROW { 0 } else { pivot_size(entry) }, position }
    }

    #[inline(always)]
    pub fn beats(self, other: Self) -> bool {
        (self.size > other.size) | ((self.size == other.size) & (self.position < other.position))
    }

    /// The lane of the warp whose claim is the best.
    #[inline(always)]
    pub unsafe fn best_lane(self) -> usize {
        let (high, low) = ((self.size >> 32) as u32, self.size as u32);
        let mut leads = high == simt::warp_max(high);
        let mut leaders = simt::ballot(leads);
        if leaders & leaders.wrapping_sub(1) != 0 {
            leads &= low == simt::warp_max(if leads { low } else { 0 });
            leads &= !self.position == simt::warp_max(if leads { !self.position } else { 0 });
            leaders = simt::ballot(leads);
        }
        (leaders | 1 << 31).trailing_zeros() as usize
    }
}

/// A row and its position, in shared memory. There are two sets of a slot for each warp, which are
/// used in turn, so that one barrier serves each round. In a cluster, a set for each column follows,
/// with a slot for each block.
#[derive(Clone, Copy)]
pub(super) struct Slot<T> {
    address: u32,
    scalar: core::marker::PhantomData<T>,
}

impl<T: Scalar> Slot<T> {
    const BYTES: usize = STEP * size_of::<T>() + PACK_BYTES;
    pub const SET_BYTES: usize = WARPS * Self::BYTES;
    pub const OWN_SETS: usize = 2;
    /// The entries in a pack.
    pub const EACH: usize = PACK_BYTES / size_of::<T>();

    #[inline(always)]
    pub unsafe fn of_warp(set: u32, warp: usize) -> Self {
        let index = set * WARPS as u32 + warp as u32;
        let address = simt::shared_address::<u8>(0) + index * Self::BYTES as u32;
        Self { address, scalar: core::marker::PhantomData }
    }

    #[inline(always)]
    fn entry_address(self, column: usize) -> u32 {
        self.address + (column * size_of::<T>()) as u32
    }

    #[inline(always)]
    pub unsafe fn entry(self, column: usize) -> T {
        simt::load_shared(self.entry_address(column))
    }

    /// [`Slot::EACH`] entries from a multiple of that on.
    #[inline(always)]
    pub unsafe fn pack(self, first: usize) -> [T; 4] {
        let (pack, mut entries) =
            (simt::load_shared::<C64>(self.entry_address(first)), [T::ZERO; 4]);
        for within in 0..Self::EACH {
            entries[within] = (&raw const pack).cast::<T>().add(within).read();
        }
        entries
    }

    #[inline(always)]
    pub unsafe fn set_row<const LEN: usize>(self, row: &[T; STEP]) {
        for index in 0..LEN / Self::EACH {
            let mut pack = C64::ZERO;
            for within in 0..Self::EACH {
                (&raw mut pack).cast::<T>().add(within).write(row[index * Self::EACH + within]);
            }
            simt::store_shared(self.entry_address(index * Self::EACH), pack);
        }
    }

    #[inline(always)]
    pub unsafe fn position(self) -> u32 {
        simt::load_shared::<f32>(self.entry_address(STEP)).to_bits()
    }

    #[inline(always)]
    pub unsafe fn set_position(self, position: u32) {
        simt::store_shared(self.entry_address(STEP), f32::from_bits(position));
    }

    /// The best of a set, after a barrier.
    #[inline(always)]
    pub unsafe fn best(set: u32) -> Self {
        let own = Self::of_warp(set, simt::lane() % WARPS);
        Self::claimed(set, Claim::new(own.entry(0), own.position()))
    }

    /// The best of a set, given that the first lanes have the claims of its slots.
    #[inline(always)]
    unsafe fn claimed(set: u32, claim: Claim) -> Self {
        Self::of_warp(
            set,
            if simt::lane() < WARPS { claim } else { Claim::NONE }.best_lane() % WARPS,
        )
    }
}

const _: () = assert!(simt::CLUSTER_BLOCKS == WARPS, "each warp posts to one block");

impl<T: Scalar> Slot<T> {
    /// Makes the cluster's sets for so many columns pending. No block may post before all have done so.
    #[inline(always)]
    pub unsafe fn clear_posts(columns: usize) {
        let first = Self::of_warp(Self::OWN_SETS as u32, 0).address;
        for offset in
            strided(simt::thread() * PACK_BYTES, columns * Self::SET_BYTES, THREADS * PACK_BYTES)
        {
            simt::store_shared::<C64>(first + offset as u32, simt::pending());
        }
    }

    /// Posts this row to all blocks of the cluster, and returns the best of all their posts.
    #[inline(always)]
    pub unsafe fn best_of_cluster<const LEN: usize>(self, column: u32) -> Self {
        let (lane, set) = (simt::lane(), Self::OWN_SETS as u32 + column);
        let (own, within) = (Self::of_warp(set, simt::block()), lane.min(LEN - 1));
        let post = Self { address: simt::address_in_block(simt::warp(), own.address), ..own };
        let (entry, position) = (self.entry(within), f32::from_bits(self.position()));
        simt::store_in_cluster(lane < LEN, post.entry_address(lane), simt::publishable(entry));
        simt::store_in_cluster(lane == 0, post.entry_address(STEP), position);

        let heard = Self::of_warp(set, lane % WARPS);
        let claim = loop {
            let entry: T = simt::poll_shared(heard.entry_address(0));
            let position: f32 = simt::poll_shared(heard.entry_address(STEP));
            if !simt::any_waits(simt::is_pending(entry) | simt::is_pending(position)) {
                break Claim::new(entry, position.to_bits());
            }
        };
        let best = Self::claimed(set, claim);
        while simt::any_waits(simt::is_pending::<T>(simt::poll_shared(best.entry_address(within))))
        {
        }
        simt::sync_warp();
        best
    }
}

/// Where blocks post their best rows. Between calls all is pending, and the counter is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mailbox<T> {
    /// [`STEP`] entries for each column and block.
    pub rows: Ptr<T>,
    /// The bits of a position for each column and block.
    pub positions: Ptr<f32>,
    /// Counts the blocks that have finished.
    pub departures: Ptr<u32>,
}

impl<T: Scalar> Mailbox<T> {
    /// Given the first set of slots, fills the second with the best of all blocks.
    #[inline(always)]
    pub(super) unsafe fn exchange<const LEN: usize>(self, column: usize) {
        let (lane, blocks) = (simt::lane(), simt::blocks());
        let (rows, positions) =
            (self.rows.at(column * blocks * STEP + lane), self.positions.at(column * blocks));
        if simt::warp() == WARPS - 1 {
            let own = Slot::<T>::best(0);
            if lane < LEN {
                simt::publish(rows.at(simt::block() * STEP), own.entry(lane));
            }
            if lane == 0 {
                simt::store_relaxed(positions.at(simt::block()), f32::from_bits(own.position()));
            }
        }
        let (mut best, mut best_entry) = (Claim::NONE, T::ZERO);
        for first in strided(simt::warp(), blocks, BATCH * WARPS) {
            let mut posts = [(T::ZERO, f32::from_bits(NO_ROW)); BATCH];
            loop {
                let mut is_pending = false;
                for turn in 0..BATCH {
                    let block = first + turn * WARPS;
                    if block < blocks {
                        posts[turn].1 = simt::load_relaxed(positions.at(block));
                    }
                    if block < blocks && lane < LEN {
                        posts[turn].0 = simt::load_relaxed(rows.at(block * STEP));
                    }
                }
                for turn in 0..BATCH {
                    is_pending |= simt::is_pending(posts[turn].0) | simt::is_pending(posts[turn].1);
                }
                if !simt::any_waits(is_pending) {
                    break;
                }
            }
            for turn in 0..BATCH {
                let (entry, position) = posts[turn];
                let claim = Claim::new(simt::shuffle(entry, 0), position.to_bits());
                if claim.beats(best) {
                    (best, best_entry) = (claim, entry);
                }
            }
        }
        let slot = Slot::<T>::of_warp(1, simt::warp());
        simt::store_shared(slot.entry_address(lane), best_entry);
        if lane == 0 {
            slot.set_position(best.position);
        }
        simt::sync_block();
    }

    /// The last block to call this makes the posts of so many columns pending again.
    #[inline(always)]
    pub(super) unsafe fn leave(self, columns: usize) {
        simt::sync_block();
        let is_last = simt::block_rank(self.departures) == simt::blocks() - 1;
        let posts = if is_last { columns * simt::blocks() } else { 0 };
        for pack in strided(simt::thread(), posts * STEP / Slot::<T>::EACH, THREADS) {
            simt::store_relaxed(self.rows.cast::<C64>().at(pack), simt::pending());
        }
        for post in strided(simt::thread(), posts, THREADS) {
            self.positions.set(post, simt::pending());
        }
    }
}
