//! Block ILU(0) on the sliced layout.
//!
//! With `A ~ (D + L) D^-1 (D + U)`, the factor's slots hold `D^-1 L`, `D^-1 U` and `D^-1`. Both
//! sweeps then have a unit diagonal, and nothing but a sum lies between one row and the next.
//!
//! A GPU sweeps in one of two ways. Where neighbours can be kept together, consecutive slices form
//! *steps* of independent slices, consecutive steps form *tiles*, and one thread block runs each
//! tile ([`RelaySweep`]). Otherwise warps take single slices from a [`Queue`] ([`Sweep`]), as the
//! factorisation always does.

mod diagonal;
mod eliminate;
mod factor;
mod invert;
mod links;
mod relay;
mod sources;
mod sweep;
mod team;

pub use diagonal::{ApplyDiagonal, FindIndefinite, InvertDiagonal};
pub use factor::{CPU_NEARBY_BYTES, Factor, Fault};
pub use links::{FindLinks, Link};
pub use relay::{RelaySweep, Tiles};
pub use sources::{FindSources, Sources};
pub use sweep::{Sweep, polled_entries};

use crate::Ptr;
use crate::ptr::quotient;
use crate::simt::{self, WARP};

/// A GPU sweep may read this many slots past the end of the factor, or of the [`Sources`].
pub const SLACK_SLOTS: usize = sources::MOST_HELD * WARP;

/// The most block rows in a slice on the GPU.
#[inline(always)]
pub const fn slice_rows(block_size: usize) -> usize {
    match WARP.checked_div(block_size) {
        Some(rows @ 1..) => rows,
        _ => 1,
    }
}

/// The slices that have rows, by level.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Queue {
    /// Optional: their numbers, where those are not `0..len`.
    pub slices: Ptr<u32>,
    /// How many there are.
    pub len: usize,
    /// [`Queue::TICKET_WORDS`] counters that are 0 between calls.
    pub tickets: Ptr<u32>,
}

impl Queue {
    /// Counters lie in different cache lines.
    const TICKET_STRIDE: usize = 64;
    /// Room for a counter for each warp of a block.
    pub const TICKET_WORDS: usize = WARP * Self::TICKET_STRIDE;

    /// The warp's next turn out of `0..turns`. Every warp must go on until `None`.
    ///
    /// One counter could not keep up, so the turns are dealt to as many as a block has warps. Any
    /// block serves them all, and only running warps hold turns, so none waits for one that has
    /// not started.
    #[inline(always)]
    pub(crate) unsafe fn claim(&self, turns: usize) -> Option<usize> {
        Self::redeem(self.draw(turns), turns)
    }

    /// The first half of [`Queue::claim`], which does not wait for the counter.
    #[inline(always)]
    pub(crate) unsafe fn draw(&self, turns: usize) -> u32 {
        let (own, counters) = (simt::warp(), simt::warps());
        if simt::lane() > 0 {
            return 0;
        }
        let share = quotient(turns + counters - 1 - own, counters);
        simt::take_ticket(self.tickets.at(own * Self::TICKET_STRIDE), share + simt::blocks()) as u32
    }

    /// The second half.
    #[inline(always)]
    pub(crate) unsafe fn redeem(ticket: u32, turns: usize) -> Option<usize> {
        let turn = simt::shuffle_bits(ticket, 0) as usize * simt::warps() + simt::warp();
        (turn < turns).then_some(turn)
    }

    #[inline(always)]
    unsafe fn slice(&self, place: usize) -> usize {
        if self.slices.is_given() { self.slices.index(place) } else { place }
    }
}
