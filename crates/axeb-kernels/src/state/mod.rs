//! State vectors. Bit `q` of an amplitude's index is qubit `q`, and a set of qubits is a mask.
//!
//! A *pass* reads each amplitude once and writes it once. It works on a *tile* at a time: the amplitudes
//! whose indices differ only in a chosen set of qubits. Any number of *steps* act on a tile while it is
//! in shared memory, or in a core's cache.

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
mod gpu;
mod measure;
mod pass;
mod stripes;
mod wide;

pub use measure::{InnerProduct, SumProbabilities};
pub use pass::{LANE_BITS, MOST_TARGETS, Pass, SLOT_BITS, Step, TABLE_SHIFT, TILE_BITS};
pub use stripes::{ApplyStripes, BATCH_BITS, Stripe, StripesGoal};
pub use wide::{MultiplyDiagonal, Pack};

use crate::{C32, C64, Scalar};

/// [`C32`] or [`C64`].
pub trait Amplitude: Scalar {
    /// The type of each part.
    type Real: Scalar;
}

impl Amplitude for C32 {
    type Real = f32;
}

impl Amplitude for C64 {
    type Real = f64;
}

/// The lowest run of ones in a mask.
#[inline(always)]
fn lowest_run(mask: u64) -> u64 {
    mask & !mask.wrapping_add(mask.isolate_lowest_one())
}

/// Spreads the low bits over the places of a mask.
#[inline(always)]
pub fn deposit(mut bits: u64, mut mask: u64) -> u64 {
    let mut spread = 0;
    while mask != 0 {
        let run = lowest_run(mask);
        spread |= bits.wrapping_shl(run.trailing_zeros()) & run;
        (bits, mask) = (bits.wrapping_shr(run.count_ones()), mask ^ run);
    }
    spread
}

/// Undoes [`deposit`].
#[inline(always)]
pub fn extract(index: u64, mut mask: u64) -> u64 {
    let (mut bits, mut count) = (0, 0);
    while mask != 0 {
        let run = lowest_run(mask);
        bits |= (index & run).wrapping_shr(run.trailing_zeros()).wrapping_shl(count);
        (count, mask) = (count + run.count_ones(), mask ^ run);
    }
    bits
}

/// The next larger subset of a mask. After the whole mask comes 0.
#[inline(always)]
pub fn next_subset(subset: u64, mask: u64) -> u64 {
    subset.wrapping_sub(mask) & mask
}
