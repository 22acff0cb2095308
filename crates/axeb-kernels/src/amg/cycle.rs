//! The cycle. Its vectors are in single precision, in the caller's order, and a right-hand side is
//! kept as `g = M^-1 b`. Pointers to `T` that are called *rounded* are to that precision.

use core::ops::Range;

use super::{Blocks, Lane, for_teams, split, team_sum};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::normalizer;
use crate::vector::source_of;
use crate::{Kernel, Ptr, Scalar, Sums};

/// `output = a A x + b u + c v`, which is every step of the cycle. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Combine<T> {
    /// `A`.
    pub matrix: Blocks<T>,
    /// `x`, which is apart from `output`.
    pub x: Ptr<T>,
    /// `u` and `v`, each optional.
    pub addends: [Ptr<T>; 2],
    /// `a`, `b` and `c`.
    pub factors: [T; 3],
    /// The result.
    pub output: Ptr<T>,
    /// A GPU has `1 << lanes_log` lanes for each item.
    pub lanes_log: u32,
}

impl<T: Scalar> Combine<T> {
    /// The loads of `BATCH` blocks are under way together. Those past the end repeat the last, times 0.
    #[inline(always)]
    unsafe fn row_sum<const BATCH: usize>(&self, matrix: Blocks<T>, row: usize, lane: Lane) -> T {
        let (node, line) = split(row, matrix.height);
        let (entries, mut sum) = (matrix.rows.entries(node), T::ZERO);
        let step = BATCH << lane.lanes_log;
        for first in crate::ptr::strided(entries.start + lane.rank, entries.end, step) {
            let entry = |turn: usize| first + (turn << lane.lanes_log);
            let mut columns = [0; BATCH];
            for turn in 0..BATCH {
                columns[turn] = matrix.rows.columns.index(entry(turn).min(entries.end - 1));
            }
            for within in 0..matrix.width {
                for turn in 0..BATCH {
                    let value = matrix.line(entry(turn).min(entries.end - 1), line).get(within);
                    let x = self.x.get(columns[turn] * matrix.width + within);
                    sum = (if entry(turn) < entries.end { value } else { T::ZERO }).mul_add(x, sum);
                }
            }
        }
        sum
    }

    /// `b u + c v`.
    #[inline(always)]
    unsafe fn addend(&self, row: usize) -> T {
        let ([_, b, c], [u, v]) = (self.factors, self.addends);
        let first = if u.is_given() { b * u.get(row) } else { T::ZERO };
        if v.is_given() { c.mul_add(v.get(row), first) } else { first }
    }

    #[inline(always)]
    unsafe fn store(&self, row: usize, sum: T) {
        self.output.set(row, self.factors[0].mul_add(sum, self.addend(row)));
    }

    /// The CPU's loop for scalars. Two sums halve the chain of additions.
    #[inline(always)]
    unsafe fn scalars(&self, rows: Range<usize>) {
        let Blocks { rows: pattern, values, .. } = self.matrix;
        let x_of = |entry: usize| self.x.get(pattern.columns.index(entry));
        for row in rows {
            let (Range { start: mut entry, end }, mut sums) = (pattern.entries(row), [T::ZERO; 2]);
            while entry + 1 < end {
                sums[0] = values.get(entry).mul_add(x_of(entry), sums[0]);
                sums[1] = values.get(entry + 1).mul_add(x_of(entry + 1), sums[1]);
                entry += 2;
            }
            if entry < end {
                sums[0] = values.get(entry).mul_add(x_of(entry), sums[0]);
            }
            self.store(row, sums[0] + sums[1]);
        }
    }

    /// The same for blocks of one shape, on the nodes that start in the range.
    #[inline(always)]
    unsafe fn blocks<const HEIGHT: usize, const WIDTH: usize>(&self, rows: Range<usize>) {
        let matrix = self.matrix.shaped(HEIGHT, WIDTH);
        for node in rows.start.div_ceil(HEIGHT)..rows.end.div_ceil(HEIGHT) {
            let mut sums = [[T::ZERO; WIDTH]; HEIGHT];
            for entry in matrix.rows.entries(node) {
                let x = self.x.at(matrix.rows.columns.index(entry) * WIDTH);
                for line in 0..HEIGHT {
                    for within in 0..WIDTH {
                        let value = matrix.line(entry, line).get(within);
                        sums[line][within] = value.mul_add(x.get(within), sums[line][within]);
                    }
                }
            }
            for line in 0..HEIGHT {
                self.store(
                    node * HEIGHT + line,
                    sums[line].iter().fold(T::ZERO, |sum, &term| sum + term),
                );
            }
        }
    }
}

impl<T: Scalar> Kernel for Combine<T> {
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, rows: Range<usize>) -> Sums {
        match (self.matrix.height, self.matrix.width) {
            (1, 1) => self.scalars(rows),
            (2, 2) => self.blocks::<2, 2>(rows),
            (3, 3) => self.blocks::<3, 3>(rows),
            (3, 6) => self.blocks::<3, 6>(rows),
            (6, 3) => self.blocks::<6, 3>(rows),
            (6, 6) => self.blocks::<6, 6>(rows),
            _ => rows.for_each(
                #[inline(always)]
                |row| self.store(row, self.row_sum::<1>(self.matrix, row, Lane::ALONE)),
            ),
        }
        Sums::ZERO
    }

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, rows: usize, _: &mut Sums) {
        let (matrix, lanes_log) = (self.matrix, self.lanes_log);
        for_teams(
            rows,
            lanes_log,
            #[inline(always)]
            |row, rank| {
                let (lane, writes) = (Lane { rank, lanes_log }, row < rows && rank == 0);
                let addend = if writes { self.addend(row) } else { T::ZERO };
                let sum = match (matrix.height, matrix.width) {
                    _ if row >= rows => T::ZERO,
                    (1, 1) => self.row_sum::<4>(matrix.shaped(1, 1), row, lane),
                    (3, 3) => self.row_sum::<2>(matrix.shaped(3, 3), row, lane),
                    _ => self.row_sum::<2>(matrix, row, lane),
                };
                let sum = team_sum(sum, lanes_log);
                if writes {
                    self.output.set(row, self.factors[0].mul_add(sum, addend));
                }
            },
        );
    }
}

declare!("amg_combine": Combine<T>);

/// Takes a right-hand side into the cycle, in two passes. The first finds the largest entry of `g`, and
/// the second scales that to 1. An item is a scalar row of the finest level.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Enter<T> {
    /// The vector.
    pub input: Ptr<T>,
    /// Where each node's block is in it.
    pub positions: Ptr<u32>,
    /// Optional: a weight for each of its entries. A row is then the weighted sum of a block.
    pub weights: Ptr<T>,
    /// The diagonal of `M^-1`.
    pub inverses: Ptr<T>,
    /// Receives the largest entry in the first pass.
    pub extent: Ptr<Sums>,
    /// Receives `g`. It is left out in the first pass.
    pub rounded: Ptr<T>,
}

impl<T: Scalar> Kernel for Enter<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, sums: &mut Sums) {
        let mut value = T::ZERO;
        if self.weights.is_given() {
            let first = self.positions.index(row) * size.get();
            for index in first..first + size.get() {
                value = self.weights.get(index).mul_add(self.input.get(index), value);
            }
        } else {
            value = self.input.get(source_of(size, self.positions, row));
        }
        let value = self.inverses.get(row) * value;
        if self.rounded.is_given() {
            let scale = normalizer(self.extent.get(0).0[0]);
            self.rounded.cast::<T::Narrow>().set(row, value.scaled(scale).cast());
        } else {
            sums.raise(0, value.abs());
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        if !self.rounded.is_given() {
            self.extent.set(0, total);
        }
    }
}

declare!("amg_enter": Enter<T>, sized);

/// Takes the result out. An item is an entry of the output.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Leave<T> {
    /// The result.
    pub rounded: Ptr<T>,
    /// The node of each block of the output.
    pub nodes: Ptr<u32>,
    /// As [`Enter`] left it.
    pub extent: Ptr<Sums>,
    /// The output.
    pub output: Ptr<T>,
}

impl<T: Scalar> Kernel for Leave<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, _: &mut Sums) {
        let value = self.rounded.cast::<T::Narrow>().get(source_of(size, self.nodes, index));
        // This inverts a power of two, with no division.
        let inverse = normalizer(normalizer(self.extent.get(0).0[0]));
        self.output.set(index, value.cast::<T>().scaled(inverse));
    }
}

declare!("amg_leave": Leave<T>, sized);

/// `x = inverse g`, summed in the matrix's own precision. An item is a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SolveCoarsest<T> {
    /// The inverse of `M^-1 A`, by columns.
    pub inverse: Ptr<T>,
    /// Its rows.
    pub rows: usize,
    /// `g`, and `x`, which receives the result. Both are rounded.
    pub vectors: [Ptr<T>; 2],
}

impl<T: Scalar> Kernel for SolveCoarsest<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, _: &mut Sums) {
        let ([g, x], mut sum) = (self.vectors.map(Ptr::cast::<T::Narrow>), T::ZERO);
        for column in 0..self.rows {
            sum = self.inverse.get(column * self.rows + row).mul_add(g.get(column).cast(), sum);
        }
        x.set(row, sum.cast());
    }
}

declare!("amg_coarsest": SolveCoarsest<T>);
