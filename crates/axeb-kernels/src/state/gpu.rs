//! A pass on a GPU. A block keeps a tile in shared memory.

use super::{Amplitude, Pass, SLOT_BITS, Step, TABLE_SHIFT, deposit, extract};
use crate::fragment::add_on_tensor_cores;
use crate::ptr::strided;
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

const SLOTS: usize = 1 << SLOT_BITS;
/// The most bits in a thread's number.
const THREAD_BITS: usize = 9;

/// The sum, without carries, of the spans whose bits are set.
#[inline(always)]
fn combine<const N: usize>(spans: [u32; N], bits: u32) -> u32 {
    let mut sum = 0;
    for bit in 0..N {
        sum ^= if bits >> bit & 1 == 1 { spans[bit] } else { 0 };
    }
    sum
}

/// The pin keeps all that follows from a thread's number from being held in registers.
#[inline(always)]
unsafe fn thread() -> u32 {
    simt::pin(simt::thread() as u32)
}

/// A step's spans, for the slots and for the threads.
#[derive(Clone, Copy)]
struct Spans {
    slots: [u32; SLOT_BITS],
    threads: [u32; THREAD_BITS],
}

impl Spans {
    #[inline(always)]
    unsafe fn of(step: Ptr<Step>) -> Self {
        let words = step.cast::<u32>();
        let ([a, b, c, d], [e, f, g, h]) =
            (simt::load_constant(words.at(4)), simt::load_constant(words.at(8)));
        Self { slots: simt::load_constant(words), threads: [a, b, c, d, e, f, g, h, words.get(12)] }
    }

    /// That of the thread's first slot.
    #[inline(always)]
    unsafe fn own(&self) -> u32 {
        combine(self.threads, thread())
    }
}

/// The address of a place in the tile.
#[inline(always)]
unsafe fn address<T>(place: u32) -> u32 {
    simt::shared_address::<T>(0) + place * size_of::<T>() as u32
}

/// The controls that are left for the slot to meet. No slot meets those that the thread lacks.
#[inline(always)]
unsafe fn slot_controls(step: &Step) -> u32 {
    step.inner_controls & !(thread() << SLOT_BITS)
}

impl<T: Amplitude, const IS_TENSOR: bool> Pass<T, IS_TENSOR> {
    #[inline(always)]
    pub(super) unsafe fn on_gpu(&self) {
        let (corner, mut values) = (self.corner(simt::block()), [T::ZERO; SLOTS]);
        self.for_each_slot(corner, |slot, from| values[slot] = simt::load_streaming(from));
        let spans = Spans::of(self.steps);
        let first = spans.own();
        for slot in 0..SLOTS {
            let place = first ^ combine(spans.slots, slot as u32);
            simt::store_shared(address::<T>(place), values[slot]);
        }
        simt::sync_block();
        for number in 1..self.len {
            self.take_step(self.steps.at(number), self.first_index | corner);
        }
        let spans = Spans::of(self.steps);
        let first = spans.own();
        self.for_each_slot(corner, |slot, to| {
            let place = first ^ combine(spans.slots, slot as u32);
            simt::store_streaming(to, simt::load_shared(address::<T>(place)));
        });
    }

    /// Calls `visit(slot, address in the state)`.
    #[inline(always)]
    unsafe fn for_each_slot(&self, corner: u64, mut visit: impl FnMut(usize, Ptr<T>)) {
        // The pins keep the addresses from being computed once, and held in registers.
        let first = self.amplitudes.at((corner | deposit(thread().into(), self.abreast)) as usize);
        let (mask, mut offset) = (self.tile & !self.abreast, u64::from(simt::pin(0)));
        for slot in 0..SLOTS {
            visit(slot, first.at(offset as usize));
            offset = super::next_subset(offset, mask);
        }
    }

    #[inline(always)]
    unsafe fn take_step(&self, at: Ptr<Step>, index: u64) {
        let step = &*at.0;
        if !step.acts_on(index) {
            return;
        }
        let (spans, entries) = (Spans::of(at), self.entries.at(step.first_entry as usize));
        if step.diagonal != 0 {
            Self::multiply(step, spans, entries.at(extract(index, step.diagonal) as usize));
        } else if IS_TENSOR && step.is_tensor == 1 {
            Self::mix::<true>(at, spans, entries);
        } else {
            Self::mix::<false>(at, spans, entries);
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn multiply(step: &Step, spans: Spans, table: Ptr<T>) {
        const BATCH: usize = 8;
        let (own, controls) = (spans.own(), slot_controls(step));
        for first in strided(0, SLOTS, BATCH) {
            let span = |turn: usize| own ^ combine(spans.slots, (first + turn) as u32);
            let place = |turn: usize| address::<T>(span(turn) & ((1 << TABLE_SHIFT) - 1));
            let mut pairs = [(T::ZERO, T::ZERO); BATCH];
            for turn in 0..BATCH {
                let factor = simt::load_cached(simt::offset(table, span(turn) >> TABLE_SHIFT, 1));
                pairs[turn] = (factor, simt::load_shared(place(turn)));
            }
            for turn in 0..BATCH {
                let product = pairs[turn].0.mul_add(pairs[turn].1, T::ZERO);
                let is_enabled = controls & !(first + turn) as u32 == 0;
                simt::store_shared_if(is_enabled, place(turn), product);
            }
        }
    }

    /// A thread's slots are four rows of the result, for each of four groups of amplitudes. A *chunk* is the
    /// rows, or the columns, that one warp or thread takes at a time.
    #[inline(always)]
    unsafe fn mix<const ON_TENSOR_CORES: bool>(at: Ptr<Step>, spans: Spans, entries: Ptr<T>) {
        let step = &*at.0;
        let chunk_bits = step.width - if ON_TENSOR_CORES { 4 } else { 2 };
        let free_bits = simt::threads().trailing_zeros() - chunk_bits;
        let chunk_spans = at.cast::<u32>().at(SLOT_BITS + free_bits as usize);
        let (own_chunk, stride) =
            (simt::thread() as u32 >> free_bits, if ON_TENSOR_CORES { 2 * WARP } else { 4 });
        let mut entries = entries.at((own_chunk << chunk_bits) as usize * 4 * stride);
        let mut first = combine(spans.threads, thread() & ((1 << free_bits) - 1));
        let mut sums = [T::ZERO; SLOTS];
        // Chunks come in the order of the Gray code, so that each differs from the last by one span.
        for turn in 0..1u32 << chunk_bits {
            if turn > 0 {
                first ^= chunk_spans.get(turn.trailing_zeros() as usize);
            }
            for column in 0..4 {
                // The pin keeps the spans of all slots from being held in registers.
                let top = simt::pin(first ^ combine(spans.slots, column));
                let mut inputs = [T::ZERO; 4];
                for group in 0..4 {
                    let place = top ^ combine(spans.slots, 4 * group as u32);
                    inputs[group] = simt::load_shared(address::<T>(place));
                }
                match ON_TENSOR_CORES {
                    true => add_columns_on_tensor_cores(&mut sums, inputs, entries),
                    false => add_column(&mut sums, inputs, entries),
                }
                entries = entries.at(stride);
            }
        }
        if chunk_bits > 0 {
            simt::sync_block();
        } else {
            simt::sync_warp();
        }
        let spans = Spans::of(at);
        let own = if chunk_bits > 0 { spans.own() } else { first };
        let controls = slot_controls(step);
        for slot in 0..SLOTS {
            let place = own ^ combine(spans.slots, slot as u32);
            simt::store_shared_if(controls & !slot as u32 == 0, address::<T>(place), sums[slot]);
        }
    }
}

#[inline(always)]
unsafe fn add_column<T: Scalar>(sums: &mut [T; SLOTS], inputs: [T; 4], entries: Ptr<T>) {
    for row in 0..4 {
        let entry = simt::load_cached(entries.at(row));
        for group in 0..4 {
            sums[4 * group + row] = entry.mul_add(inputs[group], sums[4 * group + row]);
        }
    }
}

/// The amplitudes are the left operand. The entries are conjugated, and one for each lane.
#[inline(always)]
unsafe fn add_columns_on_tensor_cores<T: Scalar>(
    sums: &mut [T; SLOTS],
    inputs: [T; 4],
    entries: Ptr<T>,
) {
    for across in 0..2 {
        let entry = simt::load_cached(entries.at(across * WARP + simt::lane()));
        for down in 0..2 {
            let slot = |place: usize| 8 * down + 4 * (place / 2) + 2 * across + place % 2;
            let mut fragment = [sums[slot(0)], sums[slot(1)], sums[slot(2)], sums[slot(3)]];
            add_on_tensor_cores(&mut fragment, [inputs[2 * down], inputs[2 * down + 1]], entry);
            for place in 0..4 {
                sums[slot(place)] = fragment[place];
            }
        }
    }
}
