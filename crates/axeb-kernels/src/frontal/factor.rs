//! Factors the fronts of one step, a tile to a thread block.
//!
//! A tile waits only for the columns that it is about to read. So the tiles behind the diagonal
//! catch up while that is being factored, which is a look-ahead of any depth.

use super::product::{Fragments, Sheet};
use super::{Child, FrontEntry, PlacedFront, TileTask, Trapezoid, tile_size};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The threads of a block: a warp for each quarter of a tile.
pub const TILE_THREADS: usize = 4 * simt::WARP;
/// Earlier columns come through shared memory in chunks of this many, of which so many are under way.
pub(super) const CHUNK: usize = 16;
const STAGES: usize = 3;

/// The shared memory of a block.
pub const fn tile_shared_bytes<T: Scalar>() -> usize {
    STAGES * 2 * CHUNK * Sheet::<T>::PITCH * size_of::<T>()
}

/// A block takes one task. With `IS_TENSOR`, it needs [`simt::TENSOR_CAPABILITY`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FactorTiles<T, const IS_TENSOR: bool> {
    /// Each comes after those that it needs.
    pub tasks: Ptr<TileTask>,
    /// A counter that is 0 between calls.
    pub ticket: Ptr<u32>,
    /// The fronts.
    pub fronts: Ptr<PlacedFront>,
    /// Their children.
    pub children: Ptr<Child>,
    /// See [`Child`].
    pub cuts: Ptr<u32>,
    /// See [`Child`].
    pub relative: Ptr<u32>,
    /// Each column's first entry, and the end of the last.
    pub entry_starts: Ptr<u32>,
    /// The entries of the matrix.
    pub entries: Ptr<FrontEntry>,
    /// Its values.
    pub values: Ptr<T>,
    /// The panels and the updates.
    pub arena: Ptr<T>,
    /// For each row of tiles, how many of its panel's tiles are finished. They start out 0.
    pub counters: Ptr<u32>,

    /// Starts out 0, and is raised to the complement of each column whose pivot is not positive.
    pub fault: Ptr<u32>,
}

type OnTensorCores<T> = FactorTiles<T, true>;
type OnPlainCores<T> = FactorTiles<T, false>;

declare!("frontal_tensor": OnTensorCores<T>);
declare!("frontal_plain": OnPlainCores<T>);

impl<T: Scalar, const IS_TENSOR: bool> Kernel for FactorTiles<T, IS_TENSOR> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let task = self.tasks.get(simt::block_rank(self.ticket));
        let tile = Tile {
            kernel: self,
            front: self.fronts.get(task.front as usize),
            down: task.down.into(),
            across: task.across.into(),
        };
        // The registers hold minus the tile, as tensor cores only add.
        let mut negated = tile.assemble();
        tile.subtract_earlier_columns(&mut negated);
        if tile.pivots() > 0 {
            tile.eliminate(&mut negated);
        }
        tile.store_update(&mut negated);
    }
}

pub(super) struct Tile<'a, T, const IS_TENSOR: bool> {
    pub kernel: &'a FactorTiles<T, IS_TENSOR>,
    pub front: PlacedFront,
    pub down: usize,
    pub across: usize,
}

impl<T: Scalar, const IS_TENSOR: bool> Tile<'_, T, IS_TENSOR> {
    pub const SIZE: usize = tile_size::<T>();

    /// Its first row and column of the front.
    #[inline(always)]
    pub fn corner(&self) -> (usize, usize) {
        (self.down * Self::SIZE, self.across * Self::SIZE)
    }

    /// The rows of the front from its first row on, and from its first column on.
    #[inline(always)]
    pub fn extent(&self) -> (usize, usize) {
        let (rows, (top, left)) = (self.front.rows as usize, self.corner());
        (rows - top, rows - left)
    }

    /// How many of its columns are pivots.
    #[inline(always)]
    pub fn pivots(&self) -> usize {
        (self.front.pivots as usize).saturating_sub(self.corner().1).min(Self::SIZE)
    }

    /// Whether the warp's quarter has entries on or below the diagonal of the front.
    #[inline(always)]
    pub fn has_quarter(&self) -> bool {
        let ((top, left), (rows, columns)) = (Fragments::<T>::corner(), self.extent());
        top < rows && left < columns && (top >= left || self.down > self.across)
    }

    /// An entry of the panel, and the elements from there to the next column.
    #[inline(always)]
    pub fn panel(&self, row: usize, column: usize) -> (Ptr<T>, usize) {
        let layout = Trapezoid::new::<T>(self.front.rows as usize, Self::SIZE);
        let first = self.kernel.arena.at(self.front.panel as usize);
        (first.at(layout.at(row, column)), layout.pitch(column))
    }

    #[inline(always)]
    pub fn counter(&self, down: usize) -> Ptr<u32> {
        self.kernel.counters.at(self.front.first_counter as usize + down)
    }

    /// Waits for more than `tiles` of the panel in two rows of tiles. Returns how many there are.
    #[inline(always)]
    pub unsafe fn await_tiles(&self, [first, second]: [usize; 2], tiles: usize) -> usize {
        loop {
            let counts =
                [simt::load_acquire(self.counter(first)), simt::load_acquire(self.counter(second))];
            let finished = counts[0].min(counts[1]) as usize;
            if finished > tiles {
                return finished;
            }
            simt::pause();
        }
    }

    /// Ends a batch of fetches.
    #[inline(always)]
    pub unsafe fn commit() {
        if IS_TENSOR {
            simt::commit_copies();
        }
    }

    /// Waits for the block's fetches, but for the last `PENDING` batches.
    #[inline(always)]
    pub unsafe fn await_fetches<const PENDING: usize>() {
        if IS_TENSOR {
            simt::await_copies::<PENDING>();
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn subtract_earlier_columns(&self, negated: &mut Fragments<T>) {
        let ((top, left), (rows, columns)) = (self.corner(), self.extent());
        let depth = left.min(self.front.pivots as usize);
        if depth == 0 {
            return;
        }
        let stage = |number: usize| Sheet::<T>::whole().from(0, number * 2 * CHUNK);
        let next = |number: usize| if number == STAGES - 1 { 0 } else { number + 1 };
        let (has_quarter, mut finished, mut filling) = (self.has_quarter(), 0, 0);
        let (mut source, mut pitch) = (Ptr::NULL, 0);
        for chunk in 0..depth.div_ceil(CHUNK) + STAGES - 1 {
            let (first, is_primed) = (chunk * CHUNK, chunk >= STAGES - 1);
            if is_primed {
                Self::await_fetches::<{ STAGES - 2 }>();
            }
            if first < depth {
                if first.is_multiple_of(Self::SIZE) {
                    if first / Self::SIZE >= finished {
                        finished = self.await_tiles([self.down, self.across], first / Self::SIZE);
                    }
                    (source, pitch) = self.panel(left, first);
                }
                let (a, b) = (stage(filling), stage(filling).from(0, CHUNK));
                a.fetch::<CHUNK, IS_TENSOR>(source.at(top - left), pitch, (rows, depth - first));
                b.fetch::<CHUNK, IS_TENSOR>(source, pitch, (columns, depth - first));
                source = source.at(CHUNK * pitch);
            }
            Self::commit();
            filling = next(filling);
            if is_primed && has_quarter {
                let a = stage(filling);
                negated.add_product::<CHUNK, IS_TENSOR>(a, a.from(0, CHUNK));
            }
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn store_update(&self, negated: &mut Fragments<T>) {
        let (rows, pivots) = (self.front.rows as usize, self.front.pivots as usize);
        let (layout, (top, left)) = (Trapezoid::new::<T>(rows - pivots, Self::SIZE), self.corner());
        let update = self.kernel.arena.at(self.front.update as usize).back(pivots);
        negated.for_each(
            |strip| left + strip + 8 > pivots && left + strip < rows,
            #[inline(always)]
            |row, column, entry| {
                let (row, column) = (top + row, left + column);
                let first = update.at(layout.at(0, column.min(rows).saturating_sub(pivots)));
                if column >= pivots && row >= column && row < rows {
                    first.set(row, -*entry);
                }
            },
        );
    }
}
