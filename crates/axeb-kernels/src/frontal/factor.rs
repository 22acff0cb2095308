//! Factors the fronts of one step, a tile to a thread block.
//!
//! A tile waits only for the columns that it is about to read. So the tiles behind the diagonal
//! catch up while that is being factored, which is a look-ahead of any depth.

use super::form::Twist;
use super::product::{Fragments, Sheet};
use super::{Child, Form, FrontEntry, PlacedFront, TileTask, Trapezoid, Verdict, tile_size};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The threads of a block: a warp for each quarter of a tile.
pub const TILE_THREADS: usize = 4 * simt::WARP;
/// Earlier columns come through shared memory in chunks of this many, of which so many are under way.
const CHUNK: usize = 16;
const STAGES: usize = 3;

/// The shared memory of a block.
pub const fn tile_shared_bytes<T: Scalar>() -> usize {
    STAGES * 2 * CHUNK * Sheet::<T>::PITCH * size_of::<T>()
}

/// A block takes one task. With `IS_TENSOR`, it needs [`simt::TENSOR_CAPABILITY`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FactorTiles<T, const IS_TENSOR: bool, const IS_PIVOTED: bool> {
    /// It is Cholesky unless `IS_PIVOTED`.
    pub form: Form,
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

    /// How far the second side is from the first in `entry_starts`, `arena` and `counters`.
    pub second_side: SecondSide,
    /// Receives a number for each column, if `IS_PIVOTED`.
    pub pivots: Ptr<T>,
    /// Starts out as zeros.
    pub verdict: Ptr<Verdict>,
}

/// See [`FactorTiles::second_side`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SecondSide {
    /// The number of columns.
    pub columns: usize,
    /// The elements of a side.
    pub elements: usize,
    /// The counters of a side.
    pub counters: usize,
}

type OnTensorCores<T> = FactorTiles<T, true, false>;
type OnPlainCores<T> = FactorTiles<T, false, false>;
type PivotedOnTensorCores<T> = FactorTiles<T, true, true>;
type PivotedOnPlainCores<T> = FactorTiles<T, false, true>;

declare!("frontal_tensor": OnTensorCores<T>);
declare!("frontal_plain": OnPlainCores<T>);
declare!("frontal_pivoted_tensor": PivotedOnTensorCores<T>);
declare!("frontal_pivoted_plain": PivotedOnPlainCores<T>);

impl<T: Scalar, const IS_TENSOR: bool, const IS_PIVOTED: bool> Kernel
    for FactorTiles<T, IS_TENSOR, IS_PIVOTED>
{
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let TileTask { front, down, across } = self.tasks.get(simt::block_rank(self.ticket));
        let is_above = IS_PIVOTED && down < across;
        let tile = Tile {
            kernel: self,
            front: self.fronts.get(front as usize),
            side: is_above.into(),
            down: if is_above { across } else { down }.into(),
            across: if is_above { down } else { across }.into(),
        };
        // The registers hold minus the tile, as tensor cores only add.
        let mut negated = tile.assemble();
        tile.subtract_earlier_columns(&mut negated);
        match (tile.pivots(), IS_PIVOTED) {
            (0, _) => {}
            (_, false) => tile.eliminate(&mut negated),
            (_, true) => tile.eliminate_windows(&mut negated),
        }
        tile.store_update(&mut negated);
    }
}

/// A tile on or below the diagonal of one side of a front.
pub(super) struct Tile<'a, T, const IS_TENSOR: bool, const IS_PIVOTED: bool> {
    pub kernel: &'a FactorTiles<T, IS_TENSOR, IS_PIVOTED>,
    pub front: PlacedFront,
    pub side: usize,
    pub down: usize,
    pub across: usize,
}

impl<T: Scalar, const IS_TENSOR: bool, const IS_PIVOTED: bool> Tile<'_, T, IS_TENSOR, IS_PIVOTED> {
    pub const SIZE: usize = tile_size::<T>();

    #[inline(always)]
    pub fn form(&self) -> Form {
        if IS_PIVOTED { self.kernel.form } else { Form::Cholesky }
    }

    /// Whether it holds the second side too, above its diagonal.
    #[inline(always)]
    pub fn has_both_sides(&self) -> bool {
        self.form() == Form::General && self.down == self.across
    }

    #[inline(always)]
    pub fn sides(&self) -> usize {
        1 + usize::from(self.has_both_sides())
    }

    /// The side whose panel is on the right in its products.
    #[inline(always)]
    fn other_side(&self) -> usize {
        self.form().sides() - 1 - self.side
    }

    #[inline(always)]
    pub fn arena(&self, side: usize) -> Ptr<T> {
        self.kernel.arena.at(side * self.kernel.second_side.elements)
    }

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

    /// Whether the warp's quarter has entries that are wanted.
    #[inline(always)]
    pub fn has_quarter(&self) -> bool {
        let ((top, left), (rows, columns)) = (Fragments::<T>::corner(), self.extent());
        top < rows
            && left < columns
            && (top >= left || self.down > self.across || self.has_both_sides())
    }

    /// An entry of the panel, and the elements from there to the next column.
    #[inline(always)]
    pub fn panel(&self, side: usize, row: usize, column: usize) -> (Ptr<T>, usize) {
        let layout = Trapezoid::new::<T>(self.front.rows as usize, Self::SIZE);
        let first = self.arena(side).at(self.front.panel as usize);
        (first.at(layout.at(row, column)), layout.pitch(column))
    }

    #[inline(always)]
    pub fn counter(&self, side: usize, down: usize) -> Ptr<u32> {
        let first = side * self.kernel.second_side.counters + self.front.first_counter as usize;
        self.kernel.counters.at(first + down)
    }

    /// The lane's among so many pivots, from a column of the front on, or else 0.
    #[inline(always)]
    pub unsafe fn load_pivots(&self, first: usize, len: usize) -> T {
        let pivots = self.kernel.pivots.at(self.front.first_column as usize + first);
        let is_wanted = self.form() == Form::Hermitian && simt::lane() < len;
        if is_wanted { simt::load_relaxed(pivots.at(simt::lane())) } else { T::ZERO }
    }

    /// A bit for each of those that is negative.
    #[inline(always)]
    pub unsafe fn negatives(&self, pivot: T) -> u32 {
        if IS_PIVOTED { simt::ballot(pivot.re() < 0.0) } else { 0 }
    }

    /// Waits for more than `tiles` of the panel on two counters. Returns how many there are.
    #[inline(always)]
    unsafe fn await_tiles([first, second]: [Ptr<u32>; 2], tiles: usize) -> usize {
        loop {
            let counts = [simt::load_acquire(first), simt::load_acquire(second)];
            let finished = counts[0].min(counts[1]) as usize;
            if finished > tiles {
                return finished;
            }
            simt::pause();
        }
    }

    /// Ends a batch of fetches.
    #[inline(always)]
    unsafe fn commit() {
        if IS_TENSOR {
            simt::commit_copies();
        }
    }

    /// Waits for the block's fetches, but for the last `PENDING` batches.
    #[inline(always)]
    unsafe fn await_fetches<const PENDING: usize>() {
        if IS_TENSOR {
            simt::await_copies::<PENDING>();
        }
        simt::sync_block();
    }

    /// Brings the other side's factored tile on the diagonal.
    #[inline(always)]
    pub unsafe fn fetch_diagonal_tile(&self, sheet: Sheet<T>) {
        Self::await_tiles([self.counter(self.other_side(), self.across); 2], self.across);
        let (source, pitch) = self.panel(self.other_side(), self.corner().1, self.corner().1);
        for first in strided(0, self.pivots(), CHUNK) {
            let extent = (Self::SIZE, self.pivots() - first);
            sheet.from(0, first).fetch::<CHUNK, IS_TENSOR>(source.at(first * pitch), pitch, extent);
        }
        Self::commit();
        Self::await_fetches::<0>();
    }

    #[inline(always)]
    pub unsafe fn subtract_earlier_columns(&self, negated: &mut Fragments<T>) {
        let ((top, left), (rows, columns)) = (self.corner(), self.extent());
        let depth = left.min(self.front.pivots as usize);
        if depth == 0 {
            return;
        }
        let stage = |number: usize| Sheet::<T>::whole().from(0, number * 2 * CHUNK);
        let next = |number: usize| if number == STAGES - 1 { 0 } else { number + 1 };
        let (has_quarter, mut finished, mut filling) = (self.has_quarter(), 0, 0);
        let (mut source, mut pitch) = (Ptr::NULL, 0);
        let other_side = self.other_side();
        let to_own =
            (self.side.wrapping_sub(other_side)).wrapping_mul(self.kernel.second_side.elements);
        // The signs of the two chunks that are under way. Those of the later are still being loaded.
        let (mut earlier_signs, mut later_pivot) = (0, T::ZERO);
        for chunk in 0..depth.div_ceil(CHUNK) + STAGES - 1 {
            let (first, is_primed) = (chunk * CHUNK, chunk >= STAGES - 1);
            if is_primed {
                Self::await_fetches::<{ STAGES - 2 }>();
            }
            let signs = core::mem::replace(&mut earlier_signs, self.negatives(later_pivot));
            if first < depth {
                if first.is_multiple_of(Self::SIZE) {
                    if first / Self::SIZE >= finished {
                        let counters = [
                            self.counter(self.side, self.down),
                            self.counter(other_side, self.across),
                        ];
                        finished = Self::await_tiles(counters, first / Self::SIZE);
                    }
                    (source, pitch) = self.panel(other_side, left, first);
                }
                let (a, b) = (stage(filling), stage(filling).from(0, CHUNK));
                a.fetch::<CHUNK, IS_TENSOR>(
                    source.at(to_own).at(top - left),
                    pitch,
                    (rows, depth - first),
                );
                b.fetch::<CHUNK, IS_TENSOR>(source, pitch, (columns, depth - first));
                source = source.at(CHUNK * pitch);
                later_pivot = self.load_pivots(first, CHUNK.min(depth - first));
            }
            Self::commit();
            filling = next(filling);
            if is_primed && has_quarter {
                let (a, twist) = (stage(filling), Twist::new(self.form(), signs));
                negated.add_product::<CHUNK, IS_TENSOR>(a, a.from(0, CHUNK), twist);
            }
        }
        simt::sync_block();
    }

    #[inline(always)]
    unsafe fn store_update(&self, negated: &mut Fragments<T>) {
        let (rows, pivots) = (self.front.rows as usize, self.front.pivots as usize);
        let (layout, (top, left)) = (Trapezoid::new::<T>(rows - pivots, Self::SIZE), self.corner());
        let store = |side: usize, row: usize, column: usize, value: T| {
            let update = self.arena(side).at(self.front.update as usize).back(pivots);
            let first = update.at(layout.at(0, column.min(rows).saturating_sub(pivots)));
            if column >= pivots && row >= column && row < rows {
                first.set(row, value);
            }
        };
        let is_wanted = |strip| left + strip + 8 > pivots && left + strip < rows;
        negated.for_each(
            is_wanted,
            #[inline(always)]
            |row, column, entry| store(self.side, top + row, left + column, -*entry),
        );
        if self.has_both_sides() {
            negated.for_each(
                is_wanted,
                #[inline(always)]
                |row, column, entry| store(1, left + column, top + row, -*entry),
            );
        }
    }
}
