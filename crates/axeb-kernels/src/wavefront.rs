//! Finds the depth of each node of a dependency graph on a GPU, with a lane for each node.
//!
//! Warps take the nodes in their order, and poll for the depths of earlier ones. A lane never waits
//! for the rest of its warp, which would chain all warps together.

use core::ops::Range;

use crate::block::BlockSize;
use crate::ilu::Queue;
use crate::kernel::declare;
use crate::simt::{self, WARP};
use crate::sliced::seek;
use crate::{Kernel, Ptr, Scalar, Sums};

/// A lane polls for so many depths at once.
const POLLED: usize = 4;
const NO_NODE: u32 = u32::MAX;

/// A row's level and its second depth, given that it comes `gap` rows after a neighbour.
#[inline(always)]
pub fn deepen([level, run]: [u32; 2], earlier: [u32; 2], gap: usize) -> [u32; 2] {
    [level.max(earlier[0] + 1), run.max(earlier[1] + u32::from(gap == 1))]
}

/// Counts in the bits of a number, which can be pending.
pub(crate) trait Depth: Scalar {
    /// As [`deepen`].
    fn below(self, earlier: Self, gap: usize) -> Self;
}

/// A level.
impl Depth for f32 {
    #[inline(always)]
    fn below(self, earlier: Self, _: usize) -> Self {
        Self::from_bits(self.to_bits().max(earlier.to_bits() + 1))
    }
}

/// A level, and then a second depth.
impl Depth for f64 {
    #[inline(always)]
    fn below(self, earlier: Self, gap: usize) -> Self {
        let [level, run] = deepen(halves(self), halves(earlier), gap);
        Self::from_bits(u64::from(run) << 32 | u64::from(level))
    }
}

#[inline(always)]
fn halves(depth: f64) -> [u32; 2] {
    [depth.to_bits() as u32, (depth.to_bits() >> 32) as u32]
}

/// One warp's turn at consecutive nodes.
pub(crate) struct Wavefront<D> {
    /// Lists of earlier nodes.
    pub links: Ptr<u32>,
    /// Pending at first. Receives the depth of each node.
    pub depths: Ptr<D>,
    pub first_of_warp: usize,
    /// The number of all nodes.
    pub count: usize,
}

/// What a lane knows of its node.
struct Search<D> {
    /// The links that have not been looked at.
    next: u32,
    end: u32,
    /// Nodes of other warps whose depths are still to come.
    polled: [u32; POLLED],
    /// The same for lanes of this warp, a bit for each.
    lanes: u32,
    depth: D,
}

impl<D: Depth> Wavefront<D> {
    /// The lane's node. Spare lanes have the last.
    #[inline(always)]
    pub fn node(&self) -> usize {
        (self.first_of_warp + simt::lane()).min(self.count - 1)
    }

    /// Takes in the depths that other warps have published. True once it has them all.
    #[inline(always)]
    unsafe fn poll(&self, search: &mut Search<D>) -> bool {
        for turn in 0..POLLED {
            while search.polled[turn] == NO_NODE && search.next < search.end {
                let other = self.links.get(search.next as usize);
                search.next += 1;
                match other.checked_sub(self.first_of_warp as u32) {
                    Some(lane) => search.lanes |= 1 << lane,
                    None => search.polled[turn] = other,
                }
            }
        }
        let mut found = [simt::pending::<D>(); POLLED];
        for turn in 0..POLLED {
            if search.polled[turn] != NO_NODE {
                found[turn] = simt::load_relaxed(self.depths.at(search.polled[turn] as usize));
            }
        }
        let mut has_all = search.next == search.end;
        for turn in 0..POLLED {
            if !simt::is_pending(found[turn]) {
                let gap = self.node() - search.polled[turn] as usize;
                search.depth = search.depth.below(found[turn], gap);
                search.polled[turn] = NO_NODE;
            }
            has_all &= search.polled[turn] == NO_NODE;
        }
        has_all
    }

    /// Publishes and returns the depth of the lane's node, which has these links.
    #[inline(always)]
    pub unsafe fn search(&self, Range { start: next, end }: Range<u32>) -> D {
        let mut search = Search { next, end, polled: [NO_NODE; POLLED], lanes: 0, depth: D::ZERO };
        let mut waiting = simt::ballot(self.first_of_warp + simt::lane() < self.count);
        let mut published = 0;
        while waiting != 0 {
            let is_waiting = waiting >> simt::lane() & 1 != 0;
            let is_free = is_waiting && self.poll(&mut search);
            if !simt::any(is_free) {
                simt::nap();
                continue;
            }
            // Lanes depend on lower ones alone, so one pass settles all that can be settled.
            let needs = if is_free { search.lanes } else { u32::MAX };
            for lane in 0..WARP {
                let is_known = simt::shuffle_bits(needs, lane) & !published == 0;
                let depth = simt::shuffle(search.depth, lane);
                published |= u32::from(is_known) << lane;
                if (search.lanes & published) >> lane & 1 != 0 {
                    search.depth = search.depth.below(depth, simt::lane() - lane);
                }
            }
            if is_waiting && published >> simt::lane() & 1 != 0 {
                simt::store_relaxed(self.depths.at(self.node()), search.depth);
            }
            waiting &= !published;
            simt::pause();
        }
        search.depth
    }
}

/// A square pattern, and the depths of its rows by its lower triangle.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RowDepths {
    /// Each row's first entry, and the end of the last.
    pub row_starts: Ptr<u32>,
    /// The column of each entry.
    pub columns: Ptr<u32>,
    /// The number of rows.
    pub rows: usize,
    /// Those of [`deepen`] for each row.
    pub depths: Ptr<[u32; 2]>,
    /// The entries of each row left of the diagonal.
    pub lower_counts: Ptr<u32>,
}

/// Writes the counts, and the depths, which start out pending.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindDepths {
    /// The pattern.
    pub pattern: RowDepths,
    /// Those of a [`Queue`].
    pub tickets: Ptr<u32>,
}

impl Kernel for FindDepths {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let RowDepths { row_starts, columns, rows, depths, lower_counts } = self.pattern;
        let queue = Queue { slices: Ptr::NULL, len: rows.div_ceil(WARP), tickets: self.tickets };
        while let Some(turn) = queue.claim(queue.len) {
            let (depths, first_of_warp) = (depths.cast::<f64>(), turn * WARP);
            let wavefront = Wavefront { links: columns, depths, first_of_warp, count: rows };
            let (row, first) = (wavefront.node(), row_starts.get(wavefront.node()));
            let mut rest = first as usize..row_starts.index(row + 1);
            seek(columns, &mut rest, row as u32);
            lower_counts.set(row, rest.start as u32 - first);
            wavefront.search(first..rest.start as u32);
        }
    }
}

declare!("find_depths": FindDepths);

/// Runs after [`FindDepths`]. An item is a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CheckDepths {
    /// The pattern.
    pub pattern: RowDepths,
    /// Receives the number of levels, and 1 for each of these: the upper triangle needs deeper
    /// rows, and a diagonal entry is missing.
    pub result: Ptr<Sums>,
}

impl Kernel for CheckDepths {
    const SUMS: usize = 3;
    const MAXIMA: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, sums: &mut Sums) {
        let RowDepths { row_starts, columns, depths, lower_counts, .. } = self.pattern;
        let (own, mut is_shallow, mut has_diagonal) = (depths.get(row), false, false);
        for entry in row_starts.index(row) + lower_counts.index(row)..row_starts.index(row + 1) {
            let column = columns.index(entry);
            has_diagonal |= column == row;
            is_shallow |= column > row && !is_below(depths.get(column), own);
        }
        sums.raise(0, f64::from(own[0] + 1));
        sums.raise(1, f64::from(u8::from(is_shallow)));
        sums.raise(2, f64::from(u8::from(!has_diagonal)));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("check_depths": CheckDepths);

/// Whether a row of these depths may depend on an `earlier` one.
#[inline(always)]
pub fn is_below([level, run]: [u32; 2], earlier: [u32; 2]) -> bool {
    level > earlier[0] && run >= earlier[1]
}
