//! Runs a grid on the host, in a seeded order, and reports deadlock.
//!
//! Blocks start in any order and only a few are resident at once, as on a GPU. Weak memory and
//! time are not modelled.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use super::WARP;
use super::emulated::{Block, CURRENT, Cluster, Thread, Wait};
use super::races::Races;
use crate::scalar::split_mix;

const STACK_BYTES: usize = 256 << 10;
/// Passes over all warps without any progress that prove a deadlock.
const IDLE_PASSES: u32 = 4;

thread_local! {
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// A launch on the emulated GPU.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of blocks.
    pub blocks: usize,
    /// Threads in a block: a whole number of warps.
    pub threads: usize,
    /// Shared memory for each block.
    pub shared_bytes: usize,
    /// How many blocks run at once.
    pub resident_blocks: usize,
    /// Decides the order in which blocks start and warps run.
    pub seed: u64,
}

/// Every thread that is left waits for something that cannot happen.
#[derive(Debug, PartialEq, Eq)]
pub struct Deadlock;

struct Lane {
    coroutine: Coroutine<(), Wait, (), DefaultStack>,
    wait: Option<Wait>,
}

struct RunningWarp {
    lanes: Vec<Lane>,
    block: Rc<Block>,
}

/// Runs `thread(argument)` as every thread of a grid.
pub unsafe fn run(
    grid: Grid,
    thread: unsafe fn(*const ()),
    argument: *const (),
) -> Result<(), Deadlock> {
    let mut draws = 0;
    let mut below = |bound: usize| {
        draws += 1;
        (split_mix(grid.seed, draws) % bound as u64) as usize
    };
    let mut unstarted: Vec<usize> = (0..grid.blocks).collect();
    let mut resident: Vec<Rc<Block>> = Vec::new();
    let mut warps: Vec<RunningWarp> = Vec::new();
    let blocks = RefCell::new((0..grid.blocks).map(|_| Weak::new()).collect());
    let cluster = Rc::new(Cluster { blocks, arrivals: Cell::new(0) });
    let mut idle_passes = 0;
    loop {
        resident.retain(|block| Rc::strong_count(block) > 1);
        while resident.len() < grid.resident_blocks && !unstarted.is_empty() {
            let index = unstarted.swap_remove(below(unstarted.len()));
            let block = Rc::new(new_block(&grid, index, &cluster));
            cluster.blocks.borrow_mut()[index] = Rc::downgrade(&block);
            warps.extend((0..block.warps.len()).map(|warp| start(&block, warp, thread, argument)));
            resident.push(block);
        }
        if warps.is_empty() {
            return Ok(());
        }
        for index in 1..warps.len() {
            warps.swap(index, below(index + 1));
        }
        // Warps drift apart by sitting passes out, but not once a deadlock is suspected.
        let mut progressed = false;
        for warp in &mut warps {
            if idle_passes > 0 || below(4) > 0 {
                progressed |= advance(warp, below(WARP));
            }
        }
        warps.retain(|warp| !warp.lanes.is_empty());
        idle_passes = if progressed { 0 } else { idle_passes + 1 };
        if idle_passes > IDLE_PASSES {
            return Err(Deadlock);
        }
    }
}

fn new_block(grid: &Grid, index: usize, cluster: &Rc<Cluster>) -> Block {
    Block {
        cluster: Rc::clone(cluster),
        index,
        blocks: grid.blocks,
        barrier: Default::default(),
        signals: Default::default(),
        warps: (0..grid.threads / WARP).map(|_| Default::default()).collect(),
        // NaNs, so that reading before writing shows.
        shared: vec![Cell::new(u128::MAX); grid.shared_bytes.div_ceil(16)],
        races: RefCell::new(Races::new(grid.threads / WARP)),
        published: Cell::new(false),
    }
}

unsafe fn start(
    block: &Rc<Block>,
    warp: usize,
    thread: unsafe fn(*const ()),
    argument: *const (),
) -> RunningWarp {
    let start_lane = |index| {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
            DefaultStack::new(STACK_BYTES).expect("memory for an emulated thread's stack")
        });
        let block = Rc::clone(block);
        let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
            let own = Thread { index, block: &block, suspend: &|wait| yielder.suspend(wait) };
            CURRENT.set((&raw const own).cast());
            thread(argument);
        });
        Lane { coroutine, wait: None }
    };
    let lanes = (warp * WARP..(warp + 1) * WARP).map(start_lane).collect();
    RunningWarp { lanes, block: Rc::clone(block) }
}

/// Resumes each lane that can run, once. Returns whether any did more than poll in vain.
unsafe fn advance(warp: &mut RunningWarp, first_lane: usize) -> bool {
    let mut progressed = false;
    let first_lane = first_lane % warp.lanes.len();
    let (early, late) = warp.lanes.split_at_mut(first_lane);
    for lane in late.iter_mut().chain(early) {
        if let Some(Wait::Barrier(barrier, completions)) = lane.wait
            && (*barrier).completions.get() == completions
        {
            continue;
        }
        let before = lane.wait;
        lane.wait = match lane.coroutine.resume(()) {
            CoroutineResult::Yield(wait) => Some(wait),
            CoroutineResult::Return(()) => None,
        };
        progressed |= !matches!((before, lane.wait), (Some(Wait::Poll), Some(Wait::Poll)));
    }
    CURRENT.set(std::ptr::null());
    for lane in warp.lanes.extract_if(.., |lane| lane.coroutine.done()) {
        SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(lane.coroutine.into_stack()));
    }
    progressed | warp.block.published.take()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Ptr, simt};

    fn run_on<T>(seed: u64, thread: unsafe fn(*const ()), data: &mut T) -> Result<(), Deadlock> {
        let grid = Grid { blocks: 9, threads: 64, shared_bytes: 16, resident_blocks: 2, seed };
        unsafe { run(grid, thread, (&raw mut *data).cast()) }
    }

    /// Block `rank` waits for the value of block `rank - 1`, and publishes one more.
    unsafe fn count_up(values: Ptr<f32>, rank: usize) {
        if simt::thread() == 0 {
            while simt::is_pending(simt::load_relaxed(values.at(rank))) {
                simt::pause();
            }
            simt::publish(values.at(rank + 1), values.get(rank) + 1.0);
        }
    }

    fn chain() -> [f32; 11] {
        std::array::from_fn(|index| if index % 10 == 0 { 0.0 } else { simt::pending() })
    }

    #[test]
    fn waiting_by_rank_finishes_and_waiting_by_index_deadlocks() {
        unsafe fn by_rank(data: *const ()) {
            let counter = Ptr(data as *mut u32).at(10);
            count_up(Ptr(data as *mut f32), simt::block_rank(counter));
        }
        unsafe fn by_index(data: *const ()) {
            count_up(Ptr(data as *mut f32), simt::block());
        }
        for seed in 0..4 {
            let mut values = chain();
            assert_eq!(run_on(seed, by_rank, &mut values), Ok(()));
            assert_eq!(values[9..], [9.0, 0.0]);
            assert_eq!(run_on(seed, by_index, &mut chain()), Err(Deadlock));
        }
    }

    #[test]
    fn a_barrier_that_a_lane_skips_deadlocks() {
        unsafe fn skip(_: *const ()) {
            if simt::lane() != 5 {
                simt::sync_warp();
            }
        }
        assert_eq!(run_on(0, skip, &mut ()), Err(Deadlock));
    }

    #[test]
    fn shuffles_and_votes_see_the_whole_warp() {
        unsafe fn check(passed: *const ()) {
            let next = simt::shuffle(simt::lane() as f64, simt::lane() + 1);
            let votes = (simt::any(simt::lane() == 7), simt::any(false));
            let right = next == ((simt::lane() + 1) % WARP) as f64 && votes == (true, false);
            *(passed as *mut usize) += usize::from(right);
        }
        let mut passed = 0usize;
        assert_eq!(run_on(3, check, &mut passed), Ok(()));
        assert_eq!(passed, 9 * 64);
    }
}
