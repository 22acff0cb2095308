//! The few SIMT primitives that kernels use: PTX on the GPU, and an emulated form on the host.
//!
//! Grids and blocks are one-dimensional, and blocks are whole warps. All lanes of a warp must
//! reach a shuffle, vote or barrier together.

#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
#[cfg(target_arch = "nvptx64")]
mod ptx;
#[cfg(not(target_arch = "nvptx64"))]
#[cfg_attr(not(feature = "emulator"), allow(dead_code))]
mod races;
#[cfg(feature = "emulator")]
pub mod scheduler;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use emulated::*;
#[cfg(target_arch = "nvptx64")]
pub(crate) use ptx::*;

use crate::{Ptr, Scalar};

/// The lanes in a warp.
pub const WARP: usize = 32;

/// The compute capability from which a GPU has signals (`mbarrier`).
pub const SIGNALS_CAPABILITY: (usize, usize) = (8, 0);
/// The one from which it has tensor cores for double precision, and asynchronous copies.
pub const TENSOR_CAPABILITY: (usize, usize) = (8, 0);
/// The one from which the blocks of a *cluster* can address each other's shared memory.
pub const CLUSTER_CAPABILITY: (usize, usize) = (9, 0);
/// The blocks in the grid of a kernel that does so: the most that every such GPU takes.
pub const CLUSTER_BLOCKS: usize = 8;
/// The size and alignment of a signal.
pub(crate) const SIGNAL_BYTES: usize = 8;

/// Memory filled with this byte holds values that are not computed yet: NaNs that no kernel
/// publishes. A value is thus its own ready flag, and needs no fence.
pub const PENDING_BYTE: u8 = 0xff;

/// The nearest number with 10 bits after the point.
#[inline(always)]
pub(crate) fn to_tf32(value: f32) -> u32 {
    value.to_bits().wrapping_add(1 << 12) & !((1 << 13) - 1)
}

#[inline(always)]
pub(crate) fn lane() -> usize {
    thread() % WARP
}

#[inline(always)]
pub(crate) fn warp() -> usize {
    thread() / WARP
}

#[inline(always)]
pub(crate) fn warps() -> usize {
    threads() / WARP
}

/// The bits of a scalar. Each word is loaded and stored whole, but two are not.
type Words = [u64; 2];

#[inline(always)]
fn to_words<T: Scalar>(value: T) -> Words {
    // SAFETY: scalars are plain bits, and each arm copies exactly their size.
    unsafe {
        match size_of::<T>() {
            4 => [core::mem::transmute_copy::<T, u32>(&value).into(), 0],
            8 => [core::mem::transmute_copy(&value), 0],
            _ => core::mem::transmute_copy(&value),
        }
    }
}

#[inline(always)]
fn from_words<T: Scalar>(words: Words) -> T {
    // SAFETY: as in `to_words`.
    unsafe {
        match size_of::<T>() {
            4 => core::mem::transmute_copy(&(words[0] as u32)),
            8 => core::mem::transmute_copy(&words[0]),
            _ => core::mem::transmute_copy(&words),
        }
    }
}

#[inline(always)]
pub(crate) fn pending<T: Scalar>() -> T {
    from_words([u64::MAX; 2])
}

#[inline(always)]
pub(crate) fn is_pending<T: Scalar>(value: T) -> bool {
    // The top half of a word tells, at the cost of one 32-bit comparison.
    let [first, second] = to_words(value);
    let top = if size_of::<T>() == 4 { first } else { first >> 32 };
    top as u32 == u32::MAX || (second >> 32) as u32 == u32::MAX
}

/// [`pin`] for a scalar.
#[inline(always)]
pub(crate) unsafe fn pin_scalar<T: Scalar>(value: T) -> T {
    map_halves(value, |bits| pin(bits))
}

#[inline(always)]
fn map_halves<T: Scalar>(value: T, map: impl Fn(u32) -> u32) -> T {
    let mut words = [0; 2];
    for half in 0..size_of::<T>() / 4 {
        let shift = half % 2 * 32;
        words[half / 2] |= u64::from(map((to_words(value)[half / 2] >> shift) as u32)) << shift;
    }
    from_words(words)
}

/// Negates each part whose word is odd, with no floating-point instruction.
#[inline(always)]
pub(crate) fn flip_signs<T: Scalar>(value: T, [re, im]: [u32; 2]) -> T {
    let [first, second] = to_words(value);
    let (re, im) = (u64::from(re & 1), u64::from(im & 1));
    from_words(match (size_of::<T>(), T::IS_COMPLEX) {
        (4, _) => [first ^ re << 31, 0],
        (8, true) => [first ^ re << 31 ^ im << 63, 0],
        _ => [first ^ re << 63, second ^ im << 63],
    })
}

/// The same value, or another NaN if this one would pass for pending.
#[inline(always)]
pub(crate) fn publishable<T: Scalar>(value: T) -> T {
    if is_pending(value) { T::from_real(f64::NAN) } else { value }
}

/// Stores a value that other threads are waiting for.
#[inline(always)]
pub(crate) unsafe fn publish<T: Scalar>(to: Ptr<T>, value: T) {
    store_relaxed(to, publishable(value));
}

/// `value` as lane `from` has it.
#[inline(always)]
pub(crate) unsafe fn shuffle<T: Scalar>(value: T, from: usize) -> T {
    map_halves(value, |bits| shuffle_bits(bits, from % WARP))
}

/// Whether `vote` is true in any lane of the warp.
#[inline(always)]
pub(crate) unsafe fn any(vote: bool) -> bool {
    ballot(vote) != 0
}

/// [`any`] between two polls, which pauses if the warp must go on.
#[inline(always)]
pub(crate) unsafe fn any_waits(is_waiting: bool) -> bool {
    let waits = any(is_waiting);
    if waits {
        pause();
    }
    waits
}

/// Polls until a value has been published.
#[inline(always)]
pub(crate) unsafe fn await_value<T: Scalar>(at: Ptr<T>) {
    while is_pending(load_relaxed(at)) {
        pause();
    }
}

/// The block's rank by starting time. A block that waits only for lower ranks cannot deadlock,
/// however few blocks are resident. Uses the first word of shared memory.
#[inline(always)]
pub(crate) unsafe fn block_rank(counter: Ptr<u32>) -> usize {
    if thread() == 0 {
        shared::<u32>().set(0, take_ticket(counter, blocks()) as u32);
    }
    sync_block();
    let rank = shared::<u32>().index(0);
    sync_block();
    rank
}
