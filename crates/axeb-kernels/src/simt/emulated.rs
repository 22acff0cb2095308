//! The SIMT primitives on the host, where `scheduler` runs each thread as a coroutine.
//! `ptx.rs` says what each one means.

#![cfg_attr(not(feature = "emulator"), allow(dead_code))]

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use super::races::{Clock, Races};
use super::{WARP, lane, warp};
use crate::{Ptr, Scalar};

#[derive(Default)]
pub(super) struct Barrier {
    /// The warp of each thread that has arrived.
    arrived: RefCell<Vec<usize>>,
    pub completions: Cell<u64>,
}

#[derive(Default)]
pub(super) struct Signal {
    threads: usize,
    barrier: Barrier,
    /// What comes before the next firing, and what came before the last.
    gathered: RefCell<Clock>,
    fired: RefCell<Clock>,
}

#[derive(Default)]
pub(super) struct Warp {
    barrier: Barrier,
    /// Shuffles alternate between two sets of slots, so each needs only one barrier.
    slots: [[Cell<u32>; WARP]; 2],
    /// The same for the operands of a tensor product.
    operands: [[Cell<[f64; 3]>; WARP]; 2],
}

/// The blocks of a grid, for a kernel that takes them as one cluster.
pub(super) struct Cluster {
    pub blocks: RefCell<Vec<Weak<Block>>>,
    pub arrivals: Cell<usize>,
}

pub(super) struct Block {
    pub cluster: Rc<Cluster>,
    pub index: usize,
    pub blocks: usize,
    pub barrier: Barrier,
    /// By address.
    pub signals: RefCell<HashMap<u32, Rc<Signal>>>,
    pub warps: Vec<Warp>,
    pub shared: Vec<Cell<u128>>,
    pub races: RefCell<Races>,
    /// Set by a store that another thread may be polling.
    pub published: Cell<bool>,
}

/// Why a thread gave up the processor.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Poll,
    /// Until the barrier has completed more often than this.
    Barrier(*const Barrier, u64),
}

#[derive(Clone, Copy)]
pub(super) struct Thread<'a> {
    pub index: usize,
    pub block: &'a Block,
    pub suspend: &'a dyn Fn(Wait),
}

thread_local! {
    pub(super) static CURRENT: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

fn current<'a>() -> Thread<'a> {
    let thread = CURRENT.get().cast::<Thread>();
    // SAFETY: the scheduler sets this to a thread that outlives the kernel code calling here.
    *unsafe { thread.as_ref() }.expect("GPU code runs on the host only under the emulator")
}

fn suspend(wait: Wait) {
    let own = CURRENT.get();
    (current().suspend)(wait);
    CURRENT.set(own);
}

fn wait_at(barrier: &Barrier, threads: usize) {
    barrier.arrived.borrow_mut().push(warp());
    if barrier.arrived.borrow().len() < threads {
        return suspend(Wait::Barrier(barrier, barrier.completions.get()));
    }
    let mut warps = barrier.arrived.take();
    warps.sort_unstable();
    warps.dedup();
    current().block.races.borrow_mut().meet(&warps);
    barrier.completions.set(barrier.completions.get() + 1);
}

/// What every lane of the warp passed.
fn exchange<'a>(bits: u32) -> &'a [Cell<u32>; WARP] {
    let warp = &current().block.warps[warp()];
    let slots = &warp.slots[warp.barrier.completions.get() as usize % 2];
    slots[lane()].set(bits);
    wait_at(&warp.barrier, WARP);
    slots
}

pub fn thread() -> usize {
    current().index
}

pub fn threads() -> usize {
    current().block.warps.len() * WARP
}

pub fn block() -> usize {
    current().block.index
}

pub fn blocks() -> usize {
    current().block.blocks
}

pub unsafe fn load_streaming<T: Scalar>(from: Ptr<T>) -> T {
    from.get(0)
}

pub unsafe fn store_streaming<T: Scalar>(to: Ptr<T>, value: T) {
    to.set(0, value);
}

pub unsafe fn load_cached<T: Scalar>(from: Ptr<T>) -> T {
    from.get(0)
}

pub unsafe fn load_relaxed<T: Scalar>(from: Ptr<T>) -> T {
    from.get(0)
}

pub unsafe fn store_relaxed<T: Scalar>(to: Ptr<T>, value: T) {
    current().block.published.set(true);
    to.set(0, value);
}

pub unsafe fn shared<T>() -> Ptr<T> {
    Ptr(current().block.shared.as_ptr().cast_mut().cast())
}

pub unsafe fn shared_address<T>(index: usize) -> u32 {
    (index * size_of::<T>()) as u32
}

unsafe fn shared_element<T: Scalar>(address: u32, writes: bool) -> Ptr<T> {
    let is_ordered = current().block.races.borrow_mut().access(address, (warp(), lane()), writes);
    assert!(is_ordered, "a race at byte {address} of shared memory");
    let bytes = size_of_val(current().block.shared.as_slice());
    assert!(address as usize + size_of::<T>() <= bytes, "access past the end of shared memory");
    shared::<T>().at(address as usize / size_of::<T>())
}

pub unsafe fn load_shared<T: Scalar>(address: u32) -> T {
    shared_element::<T>(address, false).get(0)
}

pub unsafe fn store_shared<T: Scalar>(address: u32, value: T) {
    shared_element(address, true).set(0, value);
}

pub unsafe fn store_shared_if<T: Scalar>(condition: bool, address: u32, value: T) {
    if condition {
        store_shared(address, value);
    }
}

pub unsafe fn load_constant<T>(from: Ptr<T>) -> [u32; 4] {
    *from.0.cast()
}

pub unsafe fn offset<T: Copy>(base: Ptr<T>, count: u32, stride: u32) -> Ptr<T> {
    base.at(count as usize * stride as usize)
}

pub unsafe fn pin(value: u32) -> u32 {
    value
}

pub unsafe fn prefetch<T>(_address: Ptr<T>) {}

pub unsafe fn pause() {
    suspend(Wait::Poll);
}

pub unsafe fn take_ticket(counter: Ptr<u32>, tickets: usize) -> usize {
    let ticket = counter.index(0);
    counter.set(0, ((ticket + 1) % tickets) as u32);
    ticket
}

pub unsafe fn fence() {}

pub unsafe fn sync_warp() {
    exchange(0);
}

pub unsafe fn sync_block() {
    wait_at(&current().block.barrier, threads());
}

pub unsafe fn init_signal(address: u32, threads: usize) {
    shared_element::<f64>(address, true);
    current()
        .block
        .signals
        .borrow_mut()
        .insert(address, Rc::new(Signal { threads, ..Signal::default() }));
}

unsafe fn signal_at(address: u32) -> Rc<Signal> {
    shared_element::<f64>(address, false);
    Rc::clone(&current().block.signals.borrow()[&address])
}

pub unsafe fn arrive_at_signal(address: u32) {
    let Signal { threads, barrier, gathered, fired } = &*signal_at(address);
    let mut arrived = barrier.arrived.borrow_mut();
    arrived.push(warp());
    if arrived.iter().filter(|&&other| other == warp()).count() == WARP {
        current().block.races.borrow_mut().release(warp(), &mut gathered.borrow_mut());
    }
    if arrived.len() == *threads {
        arrived.clear();
        fired.replace(gathered.take());
        barrier.completions.set(barrier.completions.get() + 1);
        current().block.published.set(true);
    }
}

pub unsafe fn await_signal(address: u32, firing: usize) {
    let Signal { barrier, fired, .. } = &*signal_at(address);
    while barrier.completions.get() % 2 == firing as u64 % 2 {
        suspend(Wait::Barrier(barrier, barrier.completions.get()));
    }
    current().block.races.borrow_mut().acquire(warp(), &fired.borrow());
}

pub unsafe fn shuffle_bits(bits: u32, from: usize) -> u32 {
    exchange(bits)[from].get()
}

pub unsafe fn ballot(vote: bool) -> u32 {
    exchange(vote.into()).iter().rev().fold(0, |votes, slot| votes << 1 | slot.get())
}

pub unsafe fn warp_max(word: u32) -> u32 {
    exchange(word).iter().fold(0, |most, slot| slot.get().max(most))
}

pub unsafe fn atomic_add(counter: Ptr<u32>, amount: u32) -> u32 {
    current().block.published.set(true);
    counter.0.replace(counter.get(0) + amount)
}

pub unsafe fn atomic_max(word: Ptr<u32>, least: u32) {
    word.set(0, word.get(0).max(least));
}

pub unsafe fn nap() {
    pause();
}

pub unsafe fn load_acquire(from: Ptr<u32>) -> u32 {
    from.get(0)
}

pub unsafe fn store_release(to: Ptr<u32>, count: u32) {
    store_relaxed(to.cast(), f32::from_bits(count));
}

pub unsafe fn copy_async<T: Scalar>(address: u32, from: Ptr<T>, is_read: bool) {
    assert!(address.is_multiple_of(16) && from.0.addr().is_multiple_of(16), "a misaligned copy");
    for index in 0..16 / size_of::<T>() {
        let value = if is_read { from.get(index) } else { T::ZERO };
        store_shared(address + (index * size_of::<T>()) as u32, value);
    }
}

pub unsafe fn copy_scalar_async<T: Scalar>(address: u32, from: Ptr<T>, is_read: bool) {
    store_shared(address, if is_read { from.get(0) } else { T::ZERO });
}

pub unsafe fn commit_copies() {}

pub unsafe fn await_copies<const PENDING: usize>() {}

pub unsafe fn tensor_product(a: [f64; 2], b: f64, c: [f64; 4]) -> [f64; 4] {
    let warp = &current().block.warps[warp()];
    let operands = &warp.operands[warp.barrier.completions.get() as usize % 2];
    operands[lane()].set([a[0], a[1], b]);
    wait_at(&warp.barrier, WARP);
    std::array::from_fn(|entry| {
        let (row, column) = (lane() / 4, lane() % 4 * 2 + entry % 2);
        let term =
            |k: usize| operands[4 * row + k].get()[entry / 2] * operands[4 * column + k].get()[2];
        (0..4).fold(c[entry], |sum, k| sum + term(k))
    })
}

pub unsafe fn tf32_product(a: [u32; 2], b: u32, c: [f32; 4]) -> [f32; 4] {
    let widen = |bits: u32| f64::from(f32::from_bits(bits));
    tensor_product(a.map(widen), widen(b), c.map(f64::from)).map(|sum| sum as f32)
}

pub unsafe fn inverse_root(value: f64) -> f64 {
    1.0 / value.sqrt()
}

/// A block's addresses in its cluster start at its index times this.
const BLOCK_ADDRESSES: u32 = 1 << 24;

pub unsafe fn address_in_block(block: usize, address: u32) -> u32 {
    block as u32 * BLOCK_ADDRESSES + address
}

pub unsafe fn store_in_cluster<T: Scalar>(condition: bool, address: u32, value: T) {
    if condition {
        let blocks = current().block.cluster.blocks.borrow();
        let block = blocks[(address / BLOCK_ADDRESSES) as usize].upgrade();
        let block = block.expect("a store to a block that is not running");
        let first = Ptr(block.shared.as_ptr().cast_mut().cast::<T>());
        store_relaxed(first.at((address % BLOCK_ADDRESSES) as usize / size_of::<T>()), value);
    }
}

pub unsafe fn poll_shared<T: Scalar>(address: u32) -> T {
    load_shared(address)
}

pub unsafe fn arrive_in_cluster() {
    current().block.published.set(true);
    current().block.cluster.arrivals.update(|count| count + 1);
}

pub unsafe fn await_cluster(arrivals: usize) {
    while current().block.cluster.arrivals.get() < arrivals * blocks() * threads() {
        pause();
    }
}

pub unsafe fn add_in_cache<T: Scalar>(to: Ptr<T>, value: T) {
    to.set(0, to.get(0) + value);
}
