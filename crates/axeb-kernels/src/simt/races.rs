//! Finds races on `load_shared` and `store_shared` in the emulator, whatever the schedule.
//!
//! Each warp has a vector clock, which barriers and signals pass on. So order carries along a chain
//! of them, as it does in the PTX memory model.

use std::collections::HashMap;

/// A warp, and the barriers that it had passed.
type Access = (usize, u32);

/// For each warp, a time before which all that it did is known.
pub(super) type Clock = Vec<u32>;

#[derive(Default)]
struct History {
    write: Option<(Access, usize)>,
    /// The reads since that write, with their lanes.
    reads: Vec<(Access, usize)>,
}

pub(super) struct Races {
    clocks: Vec<Clock>,
    addresses: HashMap<u32, History>,
}

impl Races {
    pub fn new(warps: usize) -> Self {
        Self { clocks: vec![vec![0; warps]; warps], addresses: HashMap::new() }
    }

    /// A barrier has completed for these warps.
    pub fn meet(&mut self, warps: &[usize]) {
        let mut merged = Clock::new();
        warps.iter().for_each(|&warp| self.release(warp, &mut merged));
        warps.iter().for_each(|&warp| self.acquire(warp, &merged));
    }

    /// Adds what a warp has done and seen to `clock`.
    pub fn release(&mut self, warp: usize, clock: &mut Clock) {
        self.clocks[warp][warp] += 1;
        clock.resize(self.clocks.len(), 0);
        advance(clock, &self.clocks[warp]);
    }

    /// Puts a warp after all that `clock` holds.
    pub fn acquire(&mut self, warp: usize, clock: &Clock) {
        advance(&mut self.clocks[warp], clock);
    }

    /// Notes an access. Returns false if it conflicts with one that is not ordered before it.
    pub fn access(&mut self, address: u32, (warp, lane): (usize, usize), writes: bool) -> bool {
        let clock = &self.clocks[warp];
        let is_before = |&((other, time), other_lane): &(Access, usize)| {
            time < clock[other] || (other, other_lane) == (warp, lane)
        };
        let history = self.addresses.entry(address).or_default();
        let is_ordered =
            history.write.iter().all(is_before) && (!writes || history.reads.iter().all(is_before));
        let own = ((warp, clock[warp]), lane);
        if writes {
            *history = History { write: Some(own), reads: Vec::new() };
        } else {
            history.reads.push(own);
        }
        is_ordered
    }
}

fn advance(clock: &mut Clock, to: &Clock) {
    clock.iter_mut().zip(to).for_each(|(time, other)| *time = *other.max(time));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_carries_along_a_chain_of_barriers_and_no_further() {
        let mut races = Races::new(4);
        assert!(races.access(0, (0, 0), true));
        assert!(!races.access(0, (0, 1), false), "another lane, before any barrier");
        races.meet(&[0, 1]);
        races.meet(&[1, 2]);
        assert!(races.access(0, (2, 0), false));
        assert!(!races.access(0, (3, 0), false), "a warp outside the chain");
        assert!(!races.access(0, (1, 0), true), "a write that the reads are not before");
    }

    #[test]
    fn a_signal_orders_one_way() {
        let (mut races, mut signal) = (Races::new(2), Clock::new());
        assert!(races.access(0, (0, 0), true) && races.access(8, (1, 0), true));
        races.release(0, &mut signal);
        assert!(races.access(16, (0, 0), true));
        races.acquire(1, &signal);
        assert!(races.access(0, (1, 0), false));
        assert!(!races.access(16, (1, 0), false), "written after the arrival");
        assert!(!races.access(8, (0, 0), false), "written by the one that waited");
    }
}
