//! Merging the variables that have the same lists.

use axeb_core::{Result, memory};

use super::Quotient;
use crate::elimination::arrays::NONE;

/// A hash table of the variables of the new element, by their places in it.
pub struct TwinFinder {
    /// For each place, a hash of the variable's list and the previous place in the same slot.
    pub hashes: Vec<[u32; 2]>,
    last_with_hash: Vec<u32>,
    is_listed: Vec<bool>,
}

impl TwinFinder {
    pub fn new(nodes: usize) -> Result<Self> {
        let (mut hashes, mut last_with_hash) = (Vec::new(), Vec::new());
        memory::reserve(&mut hashes, nodes)?;
        memory::reserve(&mut last_with_hash, (2 * nodes).next_power_of_two())?;
        Ok(Self { hashes, last_with_hash, is_listed: memory::zeros(nodes)? })
    }
}

impl Quotient<'_> {
    /// Merges the variables of the new element that have the same lists.
    pub(super) fn merge_twins(&mut self, pivot: u32) {
        let element = self.nodes[pivot as usize];
        let slots = (2 * element.len as usize).next_power_of_two();
        self.twins.last_with_hash.clear();
        self.twins.last_with_hash.resize(slots, NONE);
        for at in 0..element.len as usize {
            let (variable, hash) = (self.lists[element.start + at], self.twins.hashes[at][0]);
            if self.nodes[variable as usize].weight == 0 {
                continue;
            }
            let slot = (hash.wrapping_mul(0x9e37_79b9) as usize * slots) >> 32;
            let mut earlier = self.twins.last_with_hash[slot];
            while earlier != NONE {
                let other = self.lists[element.start + earlier as usize];
                if self.twins.hashes[earlier as usize][0] == hash && self.are_twins(other, variable)
                {
                    self.merge(other, variable);
                    break;
                }
                earlier = self.twins.hashes[earlier as usize][1];
            }
            if earlier == NONE {
                self.twins.hashes[at][1] =
                    std::mem::replace(&mut self.twins.last_with_hash[slot], at as u32);
            }
        }
    }

    fn are_twins(&mut self, first: u32, second: u32) -> bool {
        let lists = [first, second].map(|node| &self.lists[self.nodes[node as usize].list()]);
        if lists[0].len() != lists[1].len() || self.is_halo(first) != self.is_halo(second) {
            return false;
        }
        lists[0].iter().for_each(|&item| self.twins.is_listed[item as usize] = true);
        let are_same = lists[1].iter().all(|&item| self.twins.is_listed[item as usize]);
        lists[0].iter().for_each(|&item| self.twins.is_listed[item as usize] = false);
        are_same
    }

    fn merge(&mut self, kept: u32, merged: u32) {
        let node = &mut self.nodes[merged as usize];
        node.len = 0;
        self.nodes[kept as usize].weight += std::mem::take(&mut node.weight);
        self.next_twin.swap(kept as usize, merged as usize);
    }
}
