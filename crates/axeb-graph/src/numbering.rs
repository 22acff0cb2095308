//! A hash table that numbers nodes in the order it meets them.

use axeb_core::{Result, memory};

pub struct Numbering {
    /// A node and its ticket. A slot with a ticket before `first_ticket` is free.
    slots: Vec<[u32; 2]>,
    first_ticket: u32,
    next_ticket: u32,
}

impl Numbering {
    /// Room for `most` nodes at a time.
    pub fn new(most: usize) -> Result<Self> {
        let slots = memory::zeros((3 * most).next_power_of_two().max(1024))?;
        Ok(Self { slots, first_ticket: 1, next_ticket: 1 })
    }

    /// Makes room for `more` nodes.
    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        if 2 * (self.len() + more) <= self.slots.len() { Ok(()) } else { self.grow(more) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<()> {
        let mut taken = std::mem::take(&mut self.slots);
        taken.retain(|&[_, ticket]| ticket >= self.first_ticket);
        taken.sort_unstable_by_key(|&[_, ticket]| ticket);
        *self = Self::new(taken.len() + more)?;
        taken.iter().for_each(|&[node, _]| _ = self.number(node));
        Ok(())
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.next_ticket - self.first_ticket) as usize
    }

    #[inline]
    pub fn clear(&mut self) {
        self.first_ticket = self.next_ticket;
    }

    /// The number of a node, which is the next one if the node is new.
    #[inline]
    pub fn number(&mut self, node: u32) -> usize {
        let mask = self.slots.len() - 1;
        // Close nodes share a cache line.
        let line = u64::from(node >> 3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let mut slot = (line as usize + node as usize) & mask;
        loop {
            let [holder, ticket] = self.slots[slot];
            let is_free = ticket < self.first_ticket;
            if std::hint::select_unpredictable(is_free, node, holder) == node {
                let ticket = std::hint::select_unpredictable(is_free, self.next_ticket, ticket);
                self.slots[slot] = [node, ticket];
                self.next_ticket += u32::from(is_free);
                return (ticket - self.first_ticket) as usize;
            }
            slot = (slot + 9) & mask;
        }
    }
}
