//! Finds races on `load_shared` and `store_shared` in the emulator, whatever the schedule.
//!
//! Each warp has a vector clock, and a barrier merges the clocks of the warps that meet at it. So
//! order carries along a chain of barriers, as it does in the PTX memory model.

use std::collections::HashMap;

/// A warp, and the barriers that it had passed.
type Access = (usize, u32);

#[derive(Default)]
struct History {
    write: Option<(Access, usize)>,
    /// The reads since that write, with their lanes.
    reads: Vec<(Access, usize)>,
}

pub(super) struct Races {
    /// `clocks[a][b]`: warp `a` comes after all that `b` did at a time below this.
    clocks: Vec<Vec<u32>>,
    addresses: HashMap<u32, History>,
}

impl Races {
    pub fn new(warps: usize) -> Self {
        Self { clocks: vec![vec![0; warps]; warps], addresses: HashMap::new() }
    }

    /// A barrier has completed for these warps.
    pub fn meet(&mut self, warps: &[usize]) {
        let mut merged = vec![0; self.clocks.len()];
        for &warp in warps {
            self.clocks[warp][warp] += 1;
            merged.iter_mut().zip(&self.clocks[warp]).for_each(|(all, own)| *all = *own.max(all));
        }
        warps.iter().for_each(|&warp| self.clocks[warp].clone_from(&merged));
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
}
