//! Sweeps on the CPU: threads take tiles in order, and each follows the one before by a level.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use axeb_core::Result;
use axeb_graph::{Group, Levels, Tiling};
use axeb_kernels::{Kernel, Sums};

/// The number of tiles follows from the matrix alone, so results do not depend on the threads.
const MAX_TILES: usize = 32;
const MIN_TILE_ROWS: usize = 4096;
/// A tile should have at least this many scalar rows in a level.
const MIN_TILE_WIDTH: usize = 16;
/// Threads report their progress after about this many scalar rows.
const SEGMENT_ROWS: usize = 256;
const SPINS_BEFORE_YIELDING: u32 = 2000;
const DONE: u32 = u32::MAX;

/// Consecutive levels of one tile.
struct Segment {
    positions: Range<usize>,
    levels: [u32; 2],
}

/// The level before which this tile and all that go before it are done, on its own cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Frontier(AtomicU32);

pub(crate) struct Pipeline {
    tiles: Vec<Vec<Segment>>,
    rows: usize,
}

impl Pipeline {
    /// The rows in the order of a sweep, and the groups of them that threads take in turn.
    pub fn order(levels: &Levels, block_size: usize) -> Result<(Vec<u32>, Vec<Group>)> {
        let tiling = Tiling::in_bands(levels, Self::tiles_for(levels, block_size))?;
        let groups = tiling.groups()?;
        Ok((tiling.order()?, groups))
    }

    fn tiles_for(levels: &Levels, block_size: usize) -> usize {
        let by_size = levels.rows() * block_size / MIN_TILE_ROWS;
        let by_width = levels.mean_width() * block_size / MIN_TILE_WIDTH;
        by_size.min(by_width).min(levels.mean_width()).clamp(1, MAX_TILES)
    }

    pub fn new(groups: &[Group], block_size: usize) -> Self {
        let segments_of = |groups: &[Group]| {
            let mut segments: Vec<Segment> = Vec::new();
            for Group { level, positions, .. } in groups {
                let positions = positions.start as usize..positions.end as usize;
                match segments.last_mut() {
                    Some(open) if open.positions.len() * block_size < SEGMENT_ROWS => {
                        (open.positions.end, open.levels[1]) = (positions.end, *level);
                    }
                    _ => segments.push(Segment { positions, levels: [*level; 2] }),
                }
            }
            segments
        };
        let tiles = groups.chunk_by(|a, b| a.tile == b.tile).map(segments_of).collect();
        Self { tiles, rows: groups.last().map_or(0, |group| group.positions.end as usize) }
    }

    /// Calls `run` on all positions, each after those that it depends on, and merges the results
    /// in no fixed order.
    pub fn run<K: Kernel>(
        &self,
        forward: bool,
        run: &(dyn Fn(Range<usize>) -> Sums + Sync),
    ) -> Sums {
        if self.tiles.len() <= 1 || rayon::current_num_threads() == 1 {
            return run(0..self.rows);
        }
        let frontiers: [Frontier; MAX_TILES + 1] = std::array::from_fn(|_| Frontier::default());
        frontiers[0].0.store(DONE, Relaxed);
        let (tickets, total) = (AtomicUsize::new(0), Mutex::new(Sums::ZERO));
        // Only a running thread takes a tile, so none waits for a thread that rayon never starts.
        let work = || {
            let mut sums = Sums::ZERO;
            while let turn = tickets.fetch_add(1, Relaxed)
                && turn < self.tiles.len()
            {
                let segments =
                    &self.tiles[if forward { turn } else { self.tiles.len() - 1 - turn }];
                let follower =
                    Follower { leader: &frontiers[turn].0, own: &frontiers[turn + 1].0, seen: 0 };
                follower
                    .sweep(segments, forward, |positions| sums = sums.merge::<K>(run(positions)));
            }
            let mut total = total.lock().expect("kernels do not panic");
            *total = total.merge::<K>(sums);
        };
        rayon::scope(|scope| {
            for _ in 1..rayon::current_num_threads().min(self.tiles.len()) {
                scope.spawn(|_| work());
            }
            work();
        });
        total.into_inner().expect("kernels do not panic")
    }
}

struct Follower<'a> {
    leader: &'a AtomicU32,
    own: &'a AtomicU32,
    /// The leader's frontier when it was last read.
    seen: u32,
}

impl Follower<'_> {
    fn sweep(mut self, segments: &[Segment], forward: bool, mut run: impl FnMut(Range<usize>)) {
        for turn in 0..segments.len() {
            let segment = &segments[if forward { turn } else { segments.len() - 1 - turn }];
            let [low, high] = segment.levels;
            let (first, last) =
                if forward { (low, high) } else { (DONE - 1 - high, DONE - 1 - low) };
            self.advance(first, last);
            run(segment.positions.clone());
        }
        self.advance(DONE, DONE);
    }

    /// Says that this tile is done before level `reached`, and waits until the tiles before it are
    /// done before level `needed`.
    fn advance(&mut self, reached: u32, needed: u32) {
        self.own.store(reached.min(self.seen), Release);
        let mut spins = 0;
        while self.seen < needed {
            let frontier = self.leader.load(Acquire);
            if frontier > self.seen {
                self.seen = frontier;
                self.own.store(reached.min(frontier), Release);
            } else if spins < SPINS_BEFORE_YIELDING {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
    }
}
