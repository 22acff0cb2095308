//! The variables that wait to be eliminated, by score.

use axeb_core::{Result, memory};

/// The leading bits of a score's fraction that choose its ring.
const FRACTION_BITS: u32 = 4;
/// Enough for scores up to 2^40.
const RINGS: usize = 40 << FRACTION_BITS;

/// A ring of variables for each rounded score. The last one put in comes out first.
pub struct Queue {
    /// The next and the previous item in its ring: of each variable, then of each ring's head.
    rings: Vec<[u32; 2]>,
    first_head: usize,
    /// No ring before this head holds a variable.
    lowest_head: usize,
}

impl Queue {
    pub fn new(variables: usize) -> Result<Self> {
        let rings = memory::collect((0..variables + RINGS).map(|item| [item as u32; 2]))?;
        Ok(Self { rings, first_head: variables, lowest_head: variables })
    }

    #[inline]
    pub fn insert(&mut self, variable: u32, score: f32) {
        let logarithm = ((score + 1.0).to_bits() - 1f32.to_bits())
            >> (f32::MANTISSA_DIGITS - 1 - FRACTION_BITS);
        let head = self.first_head + (logarithm as usize).min(RINGS - 1);
        let next = std::mem::replace(&mut self.rings[head][0], variable);
        self.rings[next as usize][1] = variable;
        self.rings[variable as usize] = [next, head as u32];
        self.lowest_head = self.lowest_head.min(head);
    }

    /// Takes out a variable that is in the queue, or that never was.
    #[inline]
    pub fn remove(&mut self, variable: u32) {
        let [next, previous] = self.rings[variable as usize];
        self.rings[next as usize][1] = previous;
        self.rings[previous as usize][0] = next;
    }

    /// A variable of the least score. There must be one.
    pub fn pop(&mut self) -> u32 {
        while self.rings[self.lowest_head][0] as usize == self.lowest_head {
            self.lowest_head += 1;
        }
        let variable = self.rings[self.lowest_head][0];
        self.remove(variable);
        variable
    }
}
