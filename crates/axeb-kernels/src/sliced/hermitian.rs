//! Tests whether a matrix is Hermitian, or symmetric.

use super::Sliced;
use super::crew::{Crew, RowKernel, row_loops};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::{plain_max, split_mix, sqrt};
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Each of three sums has so many bits of a hash, which keeps them exact.
const HASH_BITS: usize = 21;

/// A sign and a hash for an entry. Its mirror image has the same hash, and the other sign.
#[inline(always)]
pub fn mirror_hash<T: Scalar>([i, j]: [usize; 2], value: T, conjugates: bool) -> (i64, u64) {
    let below = if j > i && conjugates { value.conj() } else { value };
    let counts = if i == j { conjugates && value.im() != 0.0 } else { value != T::ZERO };
    // Adding 0 makes -0 into 0.
    let mut hash =
        split_mix((below.re() + 0.0).to_bits(), (i.min(j) as u64) << 32 | i.max(j) as u64);
    if T::IS_COMPLEX {
        hash = split_mix(hash ^ (below.im() + 0.0).to_bits(), 0);
    }
    (i64::from(counts) * if j > i { -1 } else { 1 }, hash)
}

/// Tests in one pass, with no look-ups, whether a matrix is Hermitian bit for bit. Each entry below
/// the diagonal adds a hash of its place and value, and each above takes its mirror image's away.
/// An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HashAsymmetry<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// Without this, the test is for a symmetric matrix.
    pub conjugates: bool,
    /// Receives zeros if it is. If it is not, the chance of that is 2^-63.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> RowKernel for HashAsymmetry<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums) {
        let (b, matrix) = (size.get(), &self.matrix);
        let position = quotient(scalar_row, b);
        let (row, line) = (matrix.layout.row(position), scalar_row - position * b);
        let (i, mut totals) = (row.original * b + line, [0i64; 3]);
        row.share_blocks(
            crew,
            #[inline(always)]
            |part, entry, source| {
                let block = part.block(size, matrix.values, entry, row.within);
                for column in 0..b {
                    let (j, value) = (
                        matrix.layout.row_columns.index(source) * b + column,
                        block.column(column).get(line),
                    );
                    let (sign, hash) = mirror_hash([i, j], value, self.conjugates);
                    for part in 0..3 {
                        totals[part] +=
                            sign * (hash >> (part * HASH_BITS) & ((1 << HASH_BITS) - 1)) as i64;
                    }
                }
            },
        );
        for part in 0..3 {
            sums.0[part] += totals[part] as f64;
        }
    }
}

impl<T: Scalar> Kernel for HashAsymmetry<T> {
    const SUMS: usize = 3;

    row_loops!(matrix.layout);

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("asymmetry_hash": HashAsymmetry<T>);

/// Mirror images that differ by this much, relative to their diagonal entries, count as equal.
#[inline]
pub fn asymmetry_tolerance<T: Scalar>() -> f64 {
    f64::max(1e-12, 8.0 * T::EPSILON)
}

/// Whether an entry and its mirror image are too far apart. `diagonals` gives `sqrt(|a_ii a_jj|)`.
#[inline(always)]
pub fn exceeds_rounding<T: Scalar>(
    [value, image]: [T; 2],
    (conjugates, tolerance): (bool, f64),
    diagonals: impl FnOnce() -> f64,
) -> bool {
    let gap = (value - if conjugates { image.conj() } else { image }).abs();
    gap != 0.0 && gap > tolerance * plain_max(diagonals(), value.abs())
}

/// Compares each entry with its mirror image. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindAsymmetry<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// Without this, the test is for a symmetric matrix.
    pub conjugates: bool,
    /// The most that `a_ij` and `conj(a_ji)` may differ, relative to the larger of `|a_ij|` and
    /// `sqrt(|a_ii a_jj|)`.
    pub tolerance: f64,
    /// Receives the [`mark`] of each of the caller's values that differs by more.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> FindAsymmetry<T> {
    #[inline(always)]
    unsafe fn diagonal_root(&self, size: impl BlockSize, position: usize, line: usize) -> f64 {
        sqrt(self.matrix.diagonal(size, position).column(line).get(line).abs())
    }
}

impl<T: Scalar> RowKernel for FindAsymmetry<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums) {
        let (b, matrix) = (size.get(), &self.matrix);
        let position = quotient(scalar_row, b);
        let (row, line) = (matrix.layout.row(position), scalar_row - position * b);
        row.share_blocks(
            crew,
            #[inline(always)]
            |part, entry, source| {
                let block = part.block(size, matrix.values, entry, row.within);
                let neighbor = matrix.neighbor(source);
                let mirror = matrix.find(size, &matrix.layout.row(neighbor), row.original);
                for column in 0..b {
                    let value = block.column(column).get(line);
                    let image = mirror.entry_or_zero(column, line);
                    let differs = exceeds_rounding(
                        [value, image],
                        (self.conjugates, self.tolerance),
                        #[inline(always)]
                        || {
                            self.diagonal_root(size, position, line)
                                * self.diagonal_root(size, neighbor, column)
                        },
                    );
                    if differs {
                        sums.raise(0, mark((source * b + line) * b + column));
                    }
                }
            },
        );
    }
}

impl<T: Scalar> Kernel for FindAsymmetry<T> {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    row_loops!(matrix.layout);

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("asymmetry": FindAsymmetry<T>);
