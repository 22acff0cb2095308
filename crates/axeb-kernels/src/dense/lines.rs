//! Sums along the rows of a view: their sizes, and residuals. An item is a row.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::View;
use crate::block::BlockSize;
use crate::compensated::RowResidual;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::scalar::plain_max;
use crate::simt::{self, WARP};
use crate::{Kernel, Ptr, Scalar, Sums};

/// The lanes of a GPU that share a row.
pub const LINE_LANES: usize = 8;
const WARP_ROWS: usize = WARP / LINE_LANES;
/// A lane loads so many entries at once.
const BATCH: usize = 8;
/// The CPU goes through so many rows side by side: a long run of a column, or a few streams.
const CPU_ROWS: [usize; 2] = [128, 32];
const MOST_WORDS: usize = 24;

trait LineSum<T: Scalar> {
    /// It is made of at most [`MOST_WORDS`] of `f64`.
    type Sum: Copy + Zeroable;
    const WORDS: usize = size_of::<Self::Sum>() / size_of::<f64>();
    /// What a column's entries are multiplied by.
    type Weight: Copy;

    fn matrix(&self) -> View<T>;
    unsafe fn weight(&self, column: usize) -> Self::Weight;
    fn add(sum: &mut Self::Sum, entry: T, weight: Self::Weight);
    /// Adds the part of the row that another lane has.
    unsafe fn take_in(sum: &mut Self::Sum, lane: usize);
    unsafe fn store(&self, sum: Self::Sum, row: usize);

    #[inline(always)]
    unsafe fn on_gpu(&self) {
        let (matrix, lane) = (self.matrix(), simt::lane());
        let first = (simt::block() * simt::warps() + simt::warp()) * WARP_ROWS;
        for top in strided(first, matrix.rows, simt::blocks() * simt::warps() * WARP_ROWS) {
            let (row, mut sum) = (top + lane % WARP_ROWS, Self::Sum::zeroed());
            let columns = if row < matrix.rows { matrix.columns } else { 0 };
            for left in strided(lane / WARP_ROWS, columns, BATCH * LINE_LANES) {
                let (mut entries, column) = ([T::ZERO; BATCH], |turn| left + turn * LINE_LANES);
                for turn in 0..BATCH {
                    if column(turn) < columns {
                        entries[turn] = matrix.get(row, column(turn));
                    }
                }
                for turn in 0..BATCH {
                    Self::add(&mut sum, entries[turn], self.weight(column(turn).min(columns - 1)));
                }
            }
            for round in 0..LINE_LANES.ilog2() {
                Self::take_in(&mut sum, lane ^ (WARP_ROWS << round));
            }
            if row < matrix.rows && lane < WARP_ROWS {
                self.store(sum, row);
            }
        }
    }

    /// Each word of the sums has an array of its own, so that the loop over the rows is vectorised.
    #[inline(always)]
    unsafe fn on_cpu(&self, rows: Range<usize>) -> Sums {
        let matrix = self.matrix();
        let together = CPU_ROWS[usize::from(matrix.down != 1)];
        let (mut words, mut entries) = ([[0.0; CPU_ROWS[0]]; MOST_WORDS], [T::ZERO; CPU_ROWS[0]]);
        for top in strided(rows.start, rows.end, together) {
            let len = together.min(rows.end - top).min(CPU_ROWS[0]);
            words.iter_mut().take(Self::WORDS).for_each(|words| words[..len].fill(0.0));
            for column in 0..matrix.columns {
                for row in 0..len {
                    entries[row] = matrix.get(top + row, column);
                }
                let weight = self.weight(column);
                for row in 0..len {
                    let mut sum = Self::gather(&words, row);
                    Self::add(&mut sum, entries[row], weight);
                    for word in 0..Self::WORDS {
                        words[word][row] = (&raw const sum).cast::<f64>().add(word).read();
                    }
                }
            }
            for row in 0..len {
                self.store(Self::gather(&words, row), top + row);
            }
        }
        Sums::ZERO
    }

    #[inline(always)]
    unsafe fn gather(words: &[[f64; CPU_ROWS[0]]; MOST_WORDS], row: usize) -> Self::Sum {
        let mut sum = Self::Sum::zeroed();
        for word in 0..Self::WORDS {
            (&raw mut sum).cast::<f64>().add(word).write(words[word][row]);
        }
        sum
    }
}

macro_rules! line_loops {
    () => {
        #[inline(always)]
        unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
            self.on_gpu();
        }

        #[inline(always)]
        unsafe fn cpu_range<S: BlockSize>(&self, _: S, rows: Range<usize>) -> Sums {
            self.on_cpu(rows)
        }
    };
}

/// The moduli of a row's entries.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct LineSize {
    /// The largest. It may pass over a NaN.
    pub largest: f64,
    /// Their sum.
    pub total: f64,
}

impl LineSize {
    /// That of both parts of a row.
    #[inline(always)]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { largest: plain_max(other.largest, self.largest), total: self.total + other.total }
    }
}

/// Measures each row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MeasureLines<T> {
    /// The matrix.
    pub matrix: View<T>,
    /// Optional: a factor for each column.
    pub scales: Ptr<f64>,
    /// Those of each row's earlier parts, which take in this one.
    pub sizes: Ptr<LineSize>,
}

impl<T: Scalar> LineSum<T> for MeasureLines<T> {
    type Sum = LineSize;
    type Weight = f64;

    #[inline(always)]
    fn matrix(&self) -> View<T> {
        self.matrix
    }

    #[inline(always)]
    unsafe fn weight(&self, column: usize) -> f64 {
        if self.scales.is_given() { self.scales.get(column) } else { 1.0 }
    }

    #[inline(always)]
    fn add(sum: &mut LineSize, entry: T, scale: f64) {
        let size = entry.abs() * scale;
        *sum = sum.and(LineSize { largest: size, total: size });
    }

    #[inline(always)]
    unsafe fn take_in(sum: &mut LineSize, lane: usize) {
        let (largest, total) = (simt::shuffle(sum.largest, lane), simt::shuffle(sum.total, lane));
        *sum = sum.and(LineSize { largest, total });
    }

    #[inline(always)]
    unsafe fn store(&self, sum: LineSize, row: usize) {
        self.sizes.set(row, self.sizes.get(row).and(sum));
    }
}

impl<T: Scalar> Kernel for MeasureLines<T> {
    line_loops!();
}

declare!("dense_measure": MeasureLines<T>);

/// Subtracts `A X` from residuals, in twice the precision of `f64`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SubtractLines<T, const SIDES: usize> {
    /// `A`.
    pub matrix: View<T>,
    /// `X`, with `SIDES` columns.
    pub x: View<T>,
    /// One for each row, in each column.
    pub residuals: Ptr<RowResidual>,
    /// How far their columns are apart.
    pub pitch: usize,
}

impl<T: Scalar, const SIDES: usize> LineSum<T> for SubtractLines<T, SIDES>
where
    [RowResidual; SIDES]: Zeroable,
{
    type Sum = [RowResidual; SIDES];
    type Weight = [T; SIDES];

    #[inline(always)]
    fn matrix(&self) -> View<T> {
        self.matrix
    }

    #[inline(always)]
    unsafe fn weight(&self, column: usize) -> [T; SIDES] {
        let mut x = [T::ZERO; SIDES];
        for side in 0..SIDES {
            x[side] = self.x.at(column, side).get(0);
        }
        x
    }

    #[inline(always)]
    fn add(sums: &mut Self::Sum, entry: T, x: [T; SIDES]) {
        for side in 0..SIDES {
            sums[side].subtract(entry, x[side]);
        }
    }

    #[inline(always)]
    unsafe fn take_in(sums: &mut Self::Sum, lane: usize) {
        for side in 0..SIDES {
            sums[side].take_in::<T>(lane);
        }
    }

    #[inline(always)]
    unsafe fn store(&self, sums: Self::Sum, row: usize) {
        for side in 0..SIDES {
            (*self.residuals.at(side * self.pitch + row).0).add::<T>(&sums[side]);
        }
    }
}

impl<T: Scalar, const SIDES: usize> Kernel for SubtractLines<T, SIDES>
where
    [RowResidual; SIDES]: Zeroable,
{
    line_loops!();
}

type OneSide<T> = SubtractLines<T, 1>;
type FourSides<T> = SubtractLines<T, 4>;

declare!("dense_residual_1": OneSide<T>);
declare!("dense_residual_4": FourSides<T>);
