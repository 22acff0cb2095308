//! Exchanges rows, and substitutes through those of one step. A thread takes a column.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{STEP, Triangular, View};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// A thread moves so many entries at once, beside those of the step's own rows.
const BATCH: usize = 16;

/// What a step does to one of its rows. Rows count from the step's first.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Move {
    /// The row that it is exchanged with, when its column's turn comes.
    pub pivot: u32,
    /// The row that takes its place, after all those exchanges. Only a GPU needs it.
    pub source: u32,
    /// Where it ends up, likewise.
    pub target: u32,
}

/// A thread's column, from the first row of a step on.
#[derive(Clone, Copy)]
struct Column<T> {
    first: Ptr<T>,
    /// The elements between rows.
    down: usize,
    /// The rows of the step, or 0 if the thread has no column.
    len: usize,
}

impl<T: Scalar> Column<T> {
    #[inline(always)]
    fn at(self, row: u32) -> Ptr<T> {
        self.first.at((row as usize).wrapping_mul(self.down))
    }

    /// Returns what belongs in the step's rows, and puts what leaves them in its place.
    #[inline(always)]
    unsafe fn gather(self, own: Move) -> [T; STEP] {
        let mut entries = [T::ZERO; STEP];
        for row in 0..STEP {
            let source = simt::shuffle_bits(own.source, row);
            if row < self.len {
                entries[row] = self.at(source).get(0);
            }
        }
        for batch in 0..STEP / BATCH {
            let mut leaving = [(0, T::ZERO); BATCH];
            for turn in 0..BATCH {
                let row = batch * BATCH + turn;
                leaving[turn].0 = simt::shuffle_bits(own.target, row);
                if (row < self.len) & (leaving[turn].0 >= self.len as u32) {
                    leaving[turn].1 = self.at(row as u32).get(0);
                }
            }
            for turn in 0..BATCH {
                let (target, entry) = leaving[turn];
                if (batch * BATCH + turn < self.len) & (target >= self.len as u32) {
                    self.at(target).set(0, entry);
                }
            }
        }
        entries
    }

    #[inline(always)]
    unsafe fn store(self, entries: &[T; STEP]) {
        for row in 0..STEP {
            if row < self.len {
                self.at(row as u32).set(0, entries[row]);
            }
        }
    }
}

/// The lane's among so many, or one that moves nothing.
#[inline(always)]
unsafe fn move_of_lane(moves: Ptr<Move>, len: usize) -> Move {
    let lane = simt::lane() as u32;
    match moves.is_given() && simt::lane() < len {
        true => moves.get(simt::lane()),
        false => Move { pivot: lane, source: lane, target: lane },
    }
}

#[inline(always)]
fn column_of_thread() -> usize {
    simt::block() * simt::threads() + simt::thread()
}

/// Makes the exchanges of several steps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExchangeRows<T> {
    /// The columns, from the first step's first row on.
    pub matrix: View<T>,
    /// Those of all steps.
    pub moves: Ptr<Move>,
    /// The number of moves.
    pub len: usize,
    /// The number in each step but the last.
    pub width: usize,
}

impl<T: Scalar> Kernel for ExchangeRows<T> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let (index, matrix) = (column_of_thread(), self.matrix);
        let len_from = |top: usize| self.len.saturating_sub(top).min(self.width);
        let mut next = move_of_lane(self.moves, len_from(0));
        for top in strided(0, self.len, self.width) {
            let later = top + self.width;
            let own =
                core::mem::replace(&mut next, move_of_lane(self.moves.at(later), len_from(later)));
            let len = if index < matrix.columns { len_from(top) } else { 0 };
            let column = Column { first: matrix.at(top, index), down: matrix.down, len };
            column.store(&column.gather(own));
        }
    }
}

declare!("dense_exchange": ExchangeRows<T>);

/// Makes the exchanges of one step, and then solves with its triangle.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SubstituteRows<T> {
    /// The columns, from the step's first row on.
    pub matrix: View<T>,
    /// Optional: one for each row of the triangle.
    pub moves: Ptr<Move>,
    /// It has at most [`STEP`] rows.
    pub triangle: Triangular<T>,
    /// The first and the end of the columns that are left alone. Those before are only exchanged.
    pub skipped: [usize; 2],
}

impl<T: Scalar> SubstituteRows<T> {
    /// Those of a block.
    pub const THREADS: usize = 128;
}

impl<T: Scalar> Kernel for SubstituteRows<T> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let (index, matrix, rows) = (column_of_thread(), self.matrix, self.triangle.square.rows);
        let skipped = Range { start: self.skipped[0], end: self.skipped[1] };
        let own = move_of_lane(self.moves, rows);
        self.triangle.stage::<128>(0);
        let len = if index < matrix.columns && !skipped.contains(&index) { rows } else { 0 };
        let column = Column { first: matrix.at(0, index), down: matrix.down, len };
        let mut entries = column.gather(own);
        simt::sync_block();
        if index >= skipped.end && len > 0 {
            substitute::<T, 0>(&mut entries);
            substitute::<T, 8>(&mut entries);
            substitute::<T, 16>(&mut entries);
            substitute::<T, 24>(&mut entries);
        }
        column.store(&entries);
    }
}

/// Through eight columns of the staged triangle, which are few enough to unroll.
#[inline(always)]
unsafe fn substitute<T: Scalar, const FIRST: usize>(entries: &mut [T; STEP]) {
    for pivot in FIRST..FIRST + 8 {
        entries[pivot] = entries[pivot] * Triangular::staged(pivot, pivot);
        let negated = -entries[pivot];
        for row in FIRST..STEP {
            if row > pivot {
                entries[row] = negated.mul_add(Triangular::staged(row, pivot), entries[row]);
            }
        }
    }
}

declare!("dense_substitute": SubstituteRows<T>);
