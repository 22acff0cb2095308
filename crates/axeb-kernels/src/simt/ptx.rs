//! The SIMT primitives on a real GPU.

use core::arch::{asm, global_asm, nvptx};

use super::{from_words, to_words};
use crate::{Ptr, Scalar};

global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

macro_rules! coordinate {
    ($($name:ident = $register:ident),*) => {$(
        #[inline(always)]
        pub fn $name() -> usize {
            // SAFETY: reads a special register.
            unsafe { nvptx::$register() as u32 as usize }
        }
    )*};
}

coordinate!(thread = _thread_idx_x, threads = _block_dim_x);
coordinate!(block = _block_idx_x, blocks = _grid_dim_x);

/// One load instruction, at the width of `T`.
macro_rules! load {
    ($opcode:literal, $class:ident, $address:expr) => {{
        let mut words = [0u64; 2];
        match size_of::<T>() {
            4 => {
                let word: u32;
                asm!(concat!($opcode, ".b32 {}, [{}];"), out(reg32) word, in($class) $address);
                words[0] = word.into();
            }
            8 => asm!(concat!($opcode, ".b64 {}, [{}];"), out(reg64) words[0], in($class) $address),
            _ => asm!(
                concat!($opcode, ".v2.b64 {{{}, {}}}, [{}];"),
                out(reg64) words[0], out(reg64) words[1], in($class) $address,
            ),
        }
        from_words(words)
    }};
}

/// One store instruction, at the width of `T`, under a predicate.
macro_rules! store {
    ($opcode:literal, $class:ident, $address:expr, $value:expr, $condition:expr) => {{
        let [low, high] = to_words($value);
        match size_of::<T>() {
            4 => store!(@if $condition, $opcode, ".b32 [{}], {};", in($class) $address, in(reg32) low as u32),
            8 => store!(@if $condition, $opcode, ".b64 [{}], {};", in($class) $address, in(reg64) low),
            _ => store!(
                @if $condition, $opcode, ".v2.b64 [{}], {{{}, {}}};",
                in($class) $address, in(reg64) low, in(reg64) high
            ),
        }
    }};
    (@if $condition:expr, $opcode:literal, $rest:literal, $($operands:tt)*) => {
        asm!(
            concat!("{{ .reg .pred p; setp.ne.u32 p, {}, 0; @p ", $opcode, $rest, " }}"),
            in(reg32) u32::from($condition), $($operands)*
        )
    };
}

/// Loads data that is read once, so that it leaves the caches first.
#[inline(always)]
pub unsafe fn load_streaming<T: Scalar>(from: Ptr<T>) -> T {
    load!("ld.global.cs", reg64, from.0)
}

/// Stores data that is not read again soon.
#[inline(always)]
pub unsafe fn store_streaming<T: Scalar>(to: Ptr<T>, value: T) {
    store!("st.global.cs", reg64, to.0, value, true);
}

/// Loads, in one instruction, what nothing writes during the kernel.
#[inline(always)]
pub unsafe fn load_cached<T: Scalar>(from: Ptr<T>) -> T {
    load!("ld.global.nc", reg64, from.0)
}

/// Loads what any thread of the GPU may be storing.
#[inline(always)]
pub unsafe fn load_relaxed<T: Scalar>(from: Ptr<T>) -> T {
    load!("ld.relaxed.gpu.global", reg64, from.0)
}

#[inline(always)]
pub unsafe fn store_relaxed<T: Scalar>(to: Ptr<T>, value: T) {
    store!("st.relaxed.gpu.global", reg64, to.0, value, true);
}

/// The block's shared memory.
#[inline(always)]
pub unsafe fn shared<T>() -> Ptr<T> {
    let address;
    asm!("cvta.shared.u64 {}, dynamic_shared;", out(reg64) address, options(pure, nomem));
    Ptr(address)
}

/// The shared-space address of element `index` of [`shared`].
#[inline(always)]
pub unsafe fn shared_address<T>(index: usize) -> u32 {
    let base: u32;
    asm!("mov.u32 {}, dynamic_shared;", out(reg32) base, options(pure, nomem));
    base + (index * size_of::<T>()) as u32
}

#[inline(always)]
pub unsafe fn load_shared<T: Scalar>(address: u32) -> T {
    load!("ld.shared", reg32, address)
}

#[inline(always)]
pub unsafe fn store_shared<T: Scalar>(address: u32, value: T) {
    store_shared_if(true, address, value);
}

/// [`store_shared`] without a branch around it.
#[inline(always)]
pub unsafe fn store_shared_if<T: Scalar>(condition: bool, address: u32, value: T) {
    store!("st.shared", reg32, address, value, condition);
}

/// Loads 16 aligned bytes that nothing writes during the kernel.
#[inline(always)]
pub unsafe fn load_constant<T>(from: Ptr<T>) -> [u32; 4] {
    let (a, b, c, d);
    asm!(
        "ld.global.nc.v4.u32 {{{}, {}, {}, {}}}, [{}];",
        out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) from.0,
    );
    [a, b, c, d]
}

/// The address `count * stride` elements on, in one instruction. `stride` is small.
#[inline(always)]
pub unsafe fn offset<T>(base: Ptr<T>, count: u32, stride: u32) -> Ptr<T> {
    let address;
    asm!(
        "mad.wide.u32 {}, {}, {}, {};",
        out(reg64) address, in(reg32) count, in(reg32) stride * size_of::<T>() as u32, in(reg64) base.0,
        options(pure, nomem),
    );
    Ptr(address)
}

/// Has a value computed here, once: not again later, nor after the next barrier.
#[inline(always)]
pub unsafe fn pin(mut value: u32) -> u32 {
    asm!("// {}", inout(reg32) value);
    value
}

/// Starts to bring memory into the L2 cache.
#[inline(always)]
pub unsafe fn prefetch<T>(address: Ptr<T>) {
    asm!("prefetch.global.L2 [{}];", in(reg64) address.0, options(readonly));
}

/// Called between two polls.
#[inline(always)]
pub unsafe fn pause() {}

/// Counts from 0 to `tickets - 1`, and then starts again at 0.
#[inline(always)]
pub unsafe fn take_ticket(counter: Ptr<u32>, tickets: usize) -> usize {
    let ticket: u32;
    asm!(
        "atom.global.inc.u32 {}, [{}], {};",
        out(reg32) ticket, in(reg64) counter.0, in(reg32) tickets as u32 - 1,
    );
    ticket as usize
}

#[inline(always)]
pub unsafe fn fence() {
    asm!("fence.acq_rel.gpu;");
}

#[inline(always)]
pub unsafe fn sync_warp() {
    asm!("bar.warp.sync 0xffffffff;");
}

#[inline(always)]
pub unsafe fn sync_block() {
    asm!("barrier.sync 0;");
}

/// Makes 8 bytes of shared memory a signal, which fires each time that `threads` threads have
/// arrived at it. A [`sync_block`] must follow. Signals need `sm_80`.
#[inline(always)]
pub unsafe fn init_signal(address: u32, threads: usize) {
    asm!("mbarrier.init.shared.b64 [{}], {};", in(reg32) address, in(reg32) threads as u32);
}

/// Arrives without waiting. Those who await the signal see what this thread did before.
#[inline(always)]
pub unsafe fn arrive_at_signal(address: u32) {
    asm!("mbarrier.arrive.shared.b64 _, [{}];", in(reg32) address);
}

/// Waits for a firing, counted from 0. It must not be able to fire again meanwhile.
#[inline(always)]
pub unsafe fn await_signal(address: u32, firing: usize) {
    loop {
        let has_fired: u32;
        asm!(
            "{{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [{1}], {2}; selp.u32 {0}, 1, 0, p; }}",
            out(reg32) has_fired, in(reg32) address, in(reg32) firing as u32 % 2,
        );
        if has_fired != 0 {
            return;
        }
    }
}

#[inline(always)]
pub unsafe fn shuffle_bits(bits: u32, from: usize) -> u32 {
    let received;
    asm!(
        "shfl.sync.idx.b32 {}, {}, {}, 31, 0xffffffff;",
        out(reg32) received, in(reg32) bits, in(reg32) from as u32, options(nomem),
    );
    received
}

/// A bit for each lane of the warp in which `vote` is true.
#[inline(always)]
pub unsafe fn ballot(vote: bool) -> u32 {
    let votes: u32;
    asm!(
        "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, 0xffffffff; }}",
        out(reg32) votes, in(reg32) u32::from(vote), options(nomem),
    );
    votes
}

/// The largest of the warp's words.
#[inline(always)]
pub unsafe fn warp_max(mut word: u32) -> u32 {
    // The loader knows these lines, and from `sm_80` on puts one instruction in their place.
    asm!(
        "{{ .reg .u32 most, other; mov.b32 most, {0};",
        "shfl.sync.bfly.b32 other, most, 1, 31, -1; max.u32 most, most, other;",
        "shfl.sync.bfly.b32 other, most, 2, 31, -1; max.u32 most, most, other;",
        "shfl.sync.bfly.b32 other, most, 4, 31, -1; max.u32 most, most, other;",
        "shfl.sync.bfly.b32 other, most, 8, 31, -1; max.u32 most, most, other;",
        "shfl.sync.bfly.b32 other, most, 16, 31, -1; max.u32 most, most, other;",
        "mov.b32 {0}, most; }}",
        inout(reg32) word, options(nomem),
    );
    word
}

/// Adds to a counter that other threads add to too, and returns what it held.
#[inline(always)]
pub unsafe fn atomic_add(counter: Ptr<u32>, amount: u32) -> u32 {
    let before;
    asm!(
        "atom.relaxed.gpu.global.add.u32 {}, [{}], {};",
        out(reg32) before, in(reg64) counter.0, in(reg32) amount,
    );
    before
}

/// Raises a word that other threads raise too.
#[inline(always)]
pub unsafe fn atomic_max(word: Ptr<u32>, least: u32) {
    asm!("red.relaxed.gpu.global.max.u32 [{}], {};", in(reg64) word.0, in(reg32) least);
}

/// [`pause`] for a warp that may have long to wait, among many others that do.
#[inline(always)]
pub unsafe fn nap() {
    asm!("nanosleep.u32 200;");
}

/// Loads a count, and then sees what the thread that stored it had seen.
#[inline(always)]
pub unsafe fn load_acquire(from: Ptr<u32>) -> u32 {
    let count;
    asm!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) count, in(reg64) from.0);
    count
}

#[inline(always)]
pub unsafe fn store_release(to: Ptr<u32>, count: u32) {
    asm!("st.release.gpu.global.u32 [{}], {};", in(reg64) to.0, in(reg32) count);
}

/// Starts to copy 16 aligned bytes to shared memory, or else to zero them there. It needs `sm_80`.
#[inline(always)]
pub unsafe fn copy_async<T: Scalar>(address: u32, from: Ptr<T>, is_read: bool) {
    asm!(
        "cp.async.cg.shared.global [{}], [{}], 16, {};",
        in(reg32) address, in(reg64) from.0, in(reg32) u32::from(is_read) * 16,
    );
}

/// [`copy_async`] for one scalar, at its own alignment.
#[inline(always)]
pub unsafe fn copy_scalar_async<T: Scalar>(address: u32, from: Ptr<T>, is_read: bool) {
    asm!(
        "cp.async.ca.shared.global [{}], [{}], {}, {};",
        in(reg32) address, in(reg64) from.0, const size_of::<T>(),
        in(reg32) if is_read { size_of::<T>() as u32 } else { 0 },
    );
}

/// Makes a batch of the thread's copies since the last one.
#[inline(always)]
pub unsafe fn commit_copies() {
    asm!("cp.async.commit_group;");
}

/// Waits until no more than the last `PENDING` batches of the thread are under way.
#[inline(always)]
pub unsafe fn await_copies<const PENDING: usize>() {
    asm!("cp.async.wait_group {};", const PENDING);
}

/// `C + A B` on the tensor cores of `sm_80`, for a 16 x 4 `A` and a 4 x 8 `B`. With `g = lane / 4`
/// and `t = lane % 4`, a lane holds `A[g + 8 i, t]`, `B[t, g]` and `C[g + 8 (e / 2), 2 t + e % 2]`.
#[inline(always)]
pub unsafe fn tensor_product(a: [f64; 2], b: f64, c: [f64; 4]) -> [f64; 4] {
    let [mut c0, mut c1, mut c2, mut c3] = c;
    // The loader knows the names of these registers.
    asm!(
        "{{ .reg .f64 a0, a1, b0, c0, c1, c2, c3;",
        "mov.b64 c0, {0}; mov.b64 c1, {1}; mov.b64 c2, {2}; mov.b64 c3, {3};",
        "mov.b64 a0, {4}; mov.b64 a1, {5}; mov.b64 b0, {6};",
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{c0, c1}}, {{a0}}, {{b0}}, {{c0, c1}};",
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{c2, c3}}, {{a1}}, {{b0}}, {{c2, c3}};",
        "mov.b64 {0}, c0; mov.b64 {1}, c1; mov.b64 {2}, c2; mov.b64 {3}, c3; }}",
        inout(reg64) c0, inout(reg64) c1, inout(reg64) c2, inout(reg64) c3,
        in(reg64) a[0], in(reg64) a[1], in(reg64) b, options(nomem),
    );
    [c0, c1, c2, c3]
}

/// The same for operands from [`super::to_tf32`].
#[inline(always)]
pub unsafe fn tf32_product(a: [u32; 2], b: u32, c: [f32; 4]) -> [f32; 4] {
    let [mut c0, mut c1, mut c2, mut c3] = c;
    asm!(
        "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32",
        "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
        inout(reg32) c0, inout(reg32) c1, inout(reg32) c2, inout(reg32) c3,
        in(reg32) a[0], in(reg32) a[1], in(reg32) b, options(nomem),
    );
    [c0, c1, c2, c3]
}

/// `1 / sqrt(value)`, to about an ulp.
#[inline(always)]
pub unsafe fn inverse_root(value: f64) -> f64 {
    let inverse;
    asm!("rsqrt.approx.f64 {}, {};", out(reg64) inverse, in(reg64) value, options(pure, nomem));
    inverse
}

/// The address that [`store_in_cluster`] takes for a place in another block's shared memory. Here and
/// below the grid is one cluster, which needs `sm_90`.
#[inline(always)]
pub unsafe fn address_in_block(block: usize, address: u32) -> u32 {
    let mapped;
    asm!(
        "mapa.shared::cluster.u32 {}, {}, {};",
        out(reg32) mapped, in(reg32) address, in(reg32) block as u32, options(pure, nomem),
    );
    mapped
}

#[inline(always)]
pub unsafe fn store_in_cluster<T: Scalar>(condition: bool, address: u32, value: T) {
    store!("st.relaxed.cluster.shared::cluster", reg32, address, value, condition);
}

/// Loads what any thread of the cluster may be storing in this block's shared memory.
#[inline(always)]
pub unsafe fn poll_shared<T: Scalar>(address: u32) -> T {
    load!("ld.relaxed.cluster.shared", reg32, address)
}

/// All threads arrive at the cluster's barrier, and await it before they arrive again.
#[inline(always)]
pub unsafe fn arrive_in_cluster() {
    asm!("barrier.cluster.arrive;");
}

/// Waits until all have arrived so many times.
#[inline(always)]
pub unsafe fn await_cluster(_arrivals: usize) {
    asm!("barrier.cluster.wait;");
}

/// Has L2 add to a scalar in double precision, so that the thread need not wait for it.
#[inline(always)]
pub unsafe fn add_in_cache<T: Scalar>(to: Ptr<T>, value: T) {
    asm!("red.global.add.f64 [{}], {};", in(reg64) to.0, in(reg64) value.re());
    if T::IS_COMPLEX {
        asm!("red.global.add.f64 [{}+8], {};", in(reg64) to.0, in(reg64) value.im());
    }
}
