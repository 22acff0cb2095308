//! A tile's sweep on the GPU, at a fixed block size.
//!
//! A sweep is bound by the time from one level to the next, so a block keeps that short. Its warps
//! form groups, which take the tile's steps in turn. While earlier groups work, a group loads its
//! blocks into registers and polls for the results of other tiles. Then it awaits the signal of
//! the step before, reads that step's results from a ring in shared memory, adds its own, and
//! signals to the next group.
//!
//! A warp takes a slice and a lane a scalar row. The loop is bound by instruction issue too, so it
//! avoids branches: spare lanes repeat the last row, and entries past a row's end are whatever
//! follows in the factor, times zero.

use core::ops::Range;

use super::Sweep;
use super::sources::{IN_RING, MOST_HELD, Ring, Sources};
use crate::block::{Awaited, BlockSize, LARGEST_FIXED, Strip};
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::simt::{self, SIGNAL_BYTES, WARP};
use crate::sliced::Part;
use crate::{Kernel, Ptr, Scalar, Sums};

/// The entries of a seven-point stencil's triangle. Slices no wider take the shortest path.
const FEW_HELD: usize = 3;

/// The tiles of a layout. A row depends only on earlier steps of its tile and on earlier tiles.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tiles {
    /// Each tile's first slice, and the end of the last.
    pub first_slices: Ptr<u32>,
    /// The slices in a step, some of which may be empty.
    pub step_slices: usize,
}

/// [`Sweep`] with one block for each tile. A block has two or more groups of `step_slices` warps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RelaySweep<T, const FORWARD: bool> {
    /// What to compute. Of its queue, only the counter is used.
    pub sweep: Sweep<T, FORWARD>,
    /// The tiles.
    pub tiles: Tiles,
    /// This direction's [`Sources`].
    pub sources: Ptr<Sources>,
}

impl<T, const FORWARD: bool> RelaySweep<T, FORWARD> {
    /// A block's shared memory: the ring, each warp's places for the results that it polls, and
    /// each group's signal.
    pub const fn shared_bytes(block_size: usize, threads: usize) -> usize {
        Self::signals_offset(block_size, threads) + threads / WARP * SIGNAL_BYTES
    }

    #[inline(always)]
    const fn signals_offset(block_size: usize, threads: usize) -> usize {
        let values = Ring::new(block_size, size_of::<T>()).len() + MOST_HELD * threads;
        (values * size_of::<T>()).next_multiple_of(SIGNAL_BYTES)
    }
}

impl<T: Scalar, const FORWARD: bool> Kernel for RelaySweep<T, FORWARD> {
    /// Tiles are handed out in order, so a block never waits for one that has not started.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, _: usize, _: &mut Sums) {
        if S::IS_FIXED {
            let rank = simt::block_rank(self.sweep.queue.tickets);
            let tile =
                self.tiles.first_slices.at(if FORWARD { rank } else { simt::blocks() - 1 - rank });
            Runner::new(self, size).run(tile.get(0)..tile.get(1));
        }
    }
}

type ForwardRelay<T> = RelaySweep<T, true>;
type BackwardRelay<T> = RelaySweep<T, false>;

declare!("ilu_forward_relay": ForwardRelay<T>, sized);
declare!("ilu_backward_relay": BackwardRelay<T>, sized);

/// One thread's part in a sweep.
struct Runner<'a, T, S, const FORWARD: bool> {
    relay: &'a RelaySweep<T, FORWARD>,
    sweep: &'a Sweep<T, FORWARD>,
    size: S,
    /// The lane's block row within a full slice.
    row: u32,
    /// The lane's scalar row within its block row.
    component: u32,
    ring: u32,
    /// The warp's places: [`MOST_HELD`] rows of one value a lane.
    places: u32,
    /// Fires when the group before has finished a step.
    own_signal: u32,
    next_signal: u32,
}

impl<'a, T: Scalar, S: BlockSize, const FORWARD: bool> Runner<'a, T, S, FORWARD> {
    const B: u32 = S::STRIP as u32;
    const BYTES: u32 = size_of::<T>() as u32;
    const RING: Ring = Ring::new(S::STRIP, size_of::<T>());

    #[inline(always)]
    unsafe fn new(relay: &'a RelaySweep<T, FORWARD>, size: S) -> Self {
        let step_slices = relay.tiles.step_slices;
        let (lane, group) = (simt::lane() as u32, quotient(simt::warp(), step_slices));
        let is_last_group = (group + 1) * step_slices == simt::warps();
        let places = Self::RING.len() + simt::warp() * MOST_HELD * WARP;
        let signals = RelaySweep::<T, FORWARD>::signals_offset(S::STRIP, simt::threads());
        let signal = |group| simt::pin(simt::shared_address::<u8>(signals + group * SIGNAL_BYTES));
        let runner = Self {
            relay,
            sweep: &relay.sweep,
            size,
            row: simt::pin(lane / Self::B),
            component: simt::pin(lane % Self::B),
            ring: simt::pin(simt::shared_address::<T>(0)),
            places: simt::pin(simt::shared_address::<T>(places)),
            own_signal: signal(group),
            next_signal: signal(if is_last_group { 0 } else { group + 1 }),
        };
        if simt::thread() < S::STRIP {
            let zeros = Self::RING.zero_row_offset() + simt::thread() as u32 * Self::BYTES;
            simt::store_shared(runner.ring + zeros, T::ZERO);
        }
        if simt::thread() == group * step_slices * WARP {
            simt::init_signal(runner.own_signal, step_slices * WARP);
        }
        simt::sync_block();
        if is_last_group {
            simt::arrive_at_signal(runner.next_signal);
        }
        runner
    }

    /// The lanes look up the warp's next 32 slices at once. Sources are loaded a turn ahead.
    #[inline(always)]
    unsafe fn run(&self, tile: Range<u32>) {
        let (warps, turns) = (simt::warps() as u32, tile.end - tile.start);
        let part_of = |turn: u32| {
            let turn = turn.min(turns - 1);
            self.sweep.part(if FORWARD { tile.start + turn } else { tile.end - 1 - turn })
        };
        let mut turn = simt::warp() as u32;
        let look_ahead = |turn: u32| part_of(turn + (1 + simt::lane() as u32) * warps);
        let (mut part, mut coming, mut taken) = (part_of(turn), look_ahead(turn), 0);
        let mut sources = self.sources(part);
        while turn < turns {
            if taken == WARP {
                (coming, taken) = (look_ahead(turn), 0);
            }
            let next = coming.of_lane(taken);
            let next_sources = self.sources(next);
            self.prefetch(next);
            if part.rows == 0 {
                simt::await_signal(self.own_signal, taken);
                simt::arrive_at_signal(self.next_signal);
            } else if part.width <= FEW_HELD as u32 {
                self.take_turn::<false>(part, sources, taken);
            } else {
                self.take_turn::<true>(part, sources, taken);
            }
            (part, sources, taken) = (next, next_sources, taken + 1);
            turn += warps;
        }
    }

    #[inline(always)]
    fn row_in(&self, part: Part) -> u32 {
        self.row.min(part.rows.wrapping_sub(1))
    }

    #[inline(always)]
    unsafe fn sources(&self, part: Part) -> [u32; MOST_HELD] {
        simt::load_constant(simt::offset::<Sources>(
            self.relay.sources,
            part.first_position + self.row_in(part),
            1,
        ))
    }

    /// Starts to fetch what a narrow slice needs, the lanes spread evenly over it.
    #[inline(always)]
    unsafe fn prefetch(&self, part: Part) {
        let (lane, area) = (simt::lane() as u32, Self::B * Self::B);
        let fetch = |part: Part, entries: u32| {
            let first = simt::offset(self.sweep.factor, part.first_slot, area);
            simt::prefetch(simt::offset(first, lane * part.rows * entries * area / WARP as u32, 1));
        };
        fetch(part, FEW_HELD as u32);
        if FORWARD {
            fetch(self.sweep.layout.diagonal_of(part), 1);
        }
        let row = part.first_position + self.row_in(part);
        if part.rows > 0 {
            simt::prefetch(simt::offset(self.sweep.input, row, Self::B));
        }
    }

    /// The lane's row of each of a part's first `entries` entries.
    #[inline(always)]
    unsafe fn load_rows(&self, part: Part, line: u32, entries: usize) -> [Strip<T>; MOST_HELD] {
        let mut next =
            simt::offset(self.sweep.factor, part.first_slot, Self::B * Self::B).at(line as usize);
        let mut rows = [[T::ZERO; LARGEST_FIXED]; MOST_HELD];
        for entry in 0..entries {
            for column in 0..S::STRIP {
                rows[entry][column] = simt::load_streaming(next);
                next = simt::offset(next, part.rows, Self::B);
            }
        }
        rows
    }

    /// Of `round`, the number of the warp's earlier turns, only the parity counts.
    #[inline(always)]
    unsafe fn take_turn<const WIDE: bool>(
        &self,
        part: Part,
        sources: [u32; MOST_HELD],
        round: usize,
    ) {
        let held = if WIDE { Self::RING.held } else { FEW_HELD };
        let row = self.row_in(part);
        let (line, position) = (row * Self::B + self.component, part.first_position + row);

        let values = self.load_rows(part, line, held);
        let (mut inverse, mut input) = ([T::ZERO; LARGEST_FIXED], [T::ZERO; LARGEST_FIXED]);
        if FORWARD {
            inverse = self.load_rows(self.sweep.layout.diagonal_of(part), line, 1)[0];
            for column in 0..S::STRIP {
                input[column] = simt::offset(self.sweep.input, position, Self::B).get(column);
            }
        } else {
            input[0] =
                simt::offset(self.sweep.input, position * Self::B + self.component, 1).get(0);
        }
        let first_term = || {
            if !FORWARD {
                return input[0];
            }
            let mut sum = T::ZERO;
            for column in 0..S::STRIP {
                sum = inverse[column].mul_add(input[column], sum);
            }
            sum * self.sweep.relaxation
        };
        // A narrow slice polls while its loads are still in flight.
        let (known, addresses);
        if WIDE {
            known = first_term()
                - self.sweep.row_sum(part).warp::<S, Awaited, 32>(self.size, held as u32);
            addresses = self.await_results(held, row, sources);
        } else {
            addresses = self.await_results(held, row, sources);
            known = first_term();
        }
        let mut chains = [simt::pin_scalar(known), T::ZERO];
        let is_own = simt::lane() as u32 == line;
        let own_address =
            simt::pin(self.ring + Self::RING.offset(position) + self.component * Self::BYTES);

        simt::await_signal(self.own_signal, round);
        for column in 0..S::STRIP {
            for entry in 0..held {
                let x = simt::load_shared::<T>(addresses[entry] + column as u32 * Self::BYTES);
                let chain = &mut chains[(column * held + entry) % 2];
                *chain = (-values[entry][column]).mul_add(x, *chain);
            }
        }
        let result = chains[0] + chains[1];
        simt::store_shared_if(is_own, own_address, result);
        simt::arrive_at_signal(self.next_signal);
        if is_own {
            self.sweep.store(position * Self::B + self.component, result);
        }
    }

    /// Polls for the results that the ring will not have, one component a lane, and puts them in
    /// the warp's places. Returns where in shared memory each held entry's result is to be found.
    #[inline(always)]
    unsafe fn await_results(
        &self,
        held: usize,
        row: u32,
        sources: [u32; MOST_HELD],
    ) -> [u32; MOST_HELD] {
        let output = simt::offset(self.sweep.output, self.component, 1);
        let mut results = [T::ZERO; MOST_HELD];
        loop {
            for entry in 0..held {
                if sources[entry] < IN_RING {
                    results[entry] =
                        simt::load_relaxed(simt::offset(output, sources[entry], Self::B));
                }
            }
            let mut pending = false;
            for entry in 0..held {
                pending |= simt::is_pending(results[entry]);
            }
            if !pending {
                break;
            }
            simt::pause();
        }
        simt::sync_warp();
        let mut addresses = [0; MOST_HELD];
        for entry in 0..held {
            let places = self.places + (entry * WARP) as u32 * Self::BYTES;
            simt::store_shared(places + simt::lane() as u32 * Self::BYTES, results[entry]);
            addresses[entry] = simt::pin(if sources[entry] < IN_RING {
                places + row * Self::B * Self::BYTES
            } else {
                self.ring + (sources[entry] - IN_RING)
            });
        }
        simt::sync_warp();
        addresses
    }
}
