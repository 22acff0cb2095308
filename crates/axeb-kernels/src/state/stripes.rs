//! A sum of operators, in one pass. Any operator is a sum of *stripes*: a diagonal times a flip of some
//! qubits. A product of Pauli matrices is one stripe.

use bytemuck::{Pod, Zeroable};

use super::{Amplitude, extract};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums};

/// An item is a *batch* of so many bits' worth of entries, which share the work on indices.
pub const BATCH_BITS: usize = 2;
const BATCH: usize = 1 << BATCH_BITS;

/// Adds `table[extract(i, targets)] x[i ^ flips]` to `y[i]`, if `i` has all the controls.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Stripe {
    /// They lie within a device's share.
    pub flips: u64,
    /// The qubits that give the entry.
    pub targets: u64,
    /// Those that must be 1.
    pub controls: u64,
    /// Where its table starts.
    pub first_entry: u64,
    /// What each bit of a place within a batch adds to the entry.
    pub spans: [u64; BATCH_BITS],
}

/// What becomes of `y`.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StripesGoal {
    /// It is stored.
    Product,
    /// `x' y` is formed.
    Expectation,
    /// The entries are added up.
    Trace,
}

/// An item is a batch of entries of `y`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ApplyStripes<T> {
    /// The stripes.
    pub stripes: Ptr<Stripe>,
    /// Their number.
    pub len: usize,
    /// Their tables.
    pub entries: Ptr<T>,
    /// A device's share of `x`.
    pub x: Ptr<T>,
    /// The index of its first entry.
    pub first_index: u64,
    /// The place in that share of the first item.
    pub start: usize,
    /// The places from one item to the next.
    pub stride: usize,
    /// Those from one entry of a batch to the next. They have other bits than the place of any item.
    pub leap: usize,
    /// The entries in a batch: a power of two.
    pub batch_len: usize,
    /// What becomes of `y`.
    pub goal: StripesGoal,
    /// For [`StripesGoal::Product`].
    pub y: Ptr<T>,
    /// Receives the real and the imaginary part of a sum.
    pub result: Ptr<Sums>,
}

impl<T: Amplitude> Kernel for ApplyStripes<T> {
    const SUMS: usize = 2;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, sums: &mut Sums) {
        let first = self.start + item * self.stride;
        let (index, mut y) = (self.first_index | first as u64, [T::ZERO; BATCH]);
        // A batch that is too short repeats its entries.
        let member = |turn: usize| turn & (self.batch_len - 1);
        let place = |turn: usize| first + member(turn) * self.leap;
        for number in 0..self.len {
            let stripe = &*self.stripes.at(number).0;
            let row = stripe.first_entry + extract(index, stripe.targets);
            let (table, missing) = (self.entries.at(row as usize), stripe.controls & !index);
            let (spans, flips) = (stripe.spans, stripe.flips as usize);
            for turn in 0..BATCH {
                let span = |bit: usize| if turn >> bit & 1 == 1 { spans[bit] } else { 0 };
                if missing & !(place(turn) as u64) == 0 {
                    let entry = table.get((span(0) + span(1)) as usize);
                    y[turn] = entry.mul_add(self.x.get(place(turn) ^ flips), y[turn]);
                }
            }
        }
        for turn in 0..BATCH {
            match self.goal {
                _ if turn >= self.batch_len => {}
                StripesGoal::Product => self.y.set(place(turn), y[turn]),
                StripesGoal::Expectation => sums.add_dot(0, self.x.get(place(turn)), y[turn]),
                StripesGoal::Trace => sums.add_dot(0, T::ONE, y[turn]),
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("state_stripes": ApplyStripes<T>, complex);
