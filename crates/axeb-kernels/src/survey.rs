//! What one pass over a CSR or BSR matrix tells of the methods that suit it.

use bytemuck::{Pod, Zeroable};

use crate::block::BlockSize;
use crate::compressed::Compressed;
use crate::frontal::size_of_entry;
use crate::kernel::declare;
use crate::ptr::strided;
use crate::scalar::sqrt;
use crate::sliced::{exceeds_rounding, mirror_hash};
use crate::{Kernel, Ptr, Scalar, Sums};

/// An entry further from the diagonal misses the cache in a product.
const FAR_COLUMNS: usize = 100_000;

/// Sums and counts over scalar rows.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Tally {
    /// The diagonal entries whose real part is positive.
    pub positive: usize,
    /// Those where it is negative.
    pub negative: usize,
    /// Those that are zero or missing.
    pub zero: usize,
    /// All entries.
    pub entries: usize,
    /// Those that are far from the diagonal.
    pub far: usize,
    /// The entries of the longest row.
    pub longest: usize,
    /// The sum of the rows' squared lengths.
    pub squares: f64,
    /// The sum of the sizes of the entries below the diagonal.
    pub below: f64,
    /// The same above it.
    pub above: f64,
    /// The sum of the real parts of all entries.
    pub total: f64,
    /// The same on the diagonal.
    pub trace: f64,
    /// The largest ratio of a row's other entries, together, to its diagonal one.
    pub worst_ratio: f64,
    /// It cancels if the matrix has the symmetry that was looked for.
    pub hash: u64,
}

impl Tally {
    /// Counts an entry, in the tally of its row alone.
    #[inline(always)]
    pub fn add<T: Scalar>(&mut self, [row, column]: [usize; 2], value: T, conjugates: bool) {
        let (sign, hash) = mirror_hash([row, column], value, conjugates);
        self.below += if column < row { size_of_entry(value) } else { 0.0 };
        self.above += if column > row { size_of_entry(value) } else { 0.0 };
        self.total += value.re();
        self.entries += 1;
        self.far += usize::from(row.abs_diff(column) > FAR_COLUMNS);
        self.hash = self.hash.wrapping_add(hash.wrapping_mul(sign as u64));
    }

    /// Completes that of a row.
    #[inline(always)]
    pub fn with_diagonal<T: Scalar>(self, diagonal: T) -> Self {
        let is_zero = diagonal == T::ZERO;
        let ratio = (self.below + self.above) / size_of_entry(diagonal);
        Self {
            longest: self.entries,
            squares: self.entries as f64 * self.entries as f64,
            positive: (diagonal.re() > 0.0).into(),
            negative: (diagonal.re() < 0.0).into(),
            zero: is_zero.into(),
            trace: diagonal.re(),
            worst_ratio: if is_zero { f64::INFINITY } else { ratio },
            ..self
        }
    }

    /// That of both sets of rows.
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self {
            positive: self.positive + other.positive,
            negative: self.negative + other.negative,
            zero: self.zero + other.zero,
            entries: self.entries + other.entries,
            far: self.far + other.far,
            longest: self.longest.max(other.longest),
            squares: self.squares + other.squares,
            below: self.below + other.below,
            above: self.above + other.above,
            total: self.total + other.total,
            trace: self.trace + other.trace,
            worst_ratio: self.worst_ratio.max(other.worst_ratio),
            hash: self.hash.wrapping_add(other.hash),
        }
    }
}

/// An item is a part, which takes the scalar rows in turn with the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TallyRows<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// Its scalar rows.
    pub rows: usize,
    /// The number of items.
    pub parts: usize,
    /// Without this, the hash is for a symmetric matrix.
    pub conjugates: bool,
    /// Receives that of each part.
    pub tallies: Ptr<Tally>,
}

impl<T: Scalar> Kernel for TallyRows<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, part: usize, _: &mut Sums) {
        let mut all = Tally::default();
        for row in strided(part, self.rows, self.parts) {
            let (mut tally, mut diagonal) = (Tally::default(), T::ZERO);
            self.matrix.for_each(
                size,
                row,
                #[inline(always)]
                |place, column| {
                    let value = self.matrix.values.get(place);
                    tally.add([row, column], value, self.conjugates);
                    diagonal = if column == row { value } else { diagonal };
                },
            );
            all = all.and(tally.with_diagonal(diagonal));
        }
        self.tallies.set(part, all);
    }
}

declare!("survey_rows": TallyRows<T>);

/// Counts the entries that differ from their mirror images. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountAsymmetry<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// As in [`crate::sliced::FindAsymmetry`].
    pub conjugates: bool,
    /// The same.
    pub tolerance: f64,
    /// Receives the count.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for CountAsymmetry<T> {
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, sums: &mut Sums) {
        let matrix = self.matrix;
        matrix.for_each(
            size,
            row,
            #[inline(always)]
            |place, column| {
                let (size, value) = (size.get(), matrix.values.get(place));
                let differs = exceeds_rounding(
                    [value, matrix.entry_or_zero(size, column, row)],
                    (self.conjugates, self.tolerance),
                    #[inline(always)]
                    || {
                        sqrt(matrix.entry_or_zero(size, row, row).abs())
                            * sqrt(matrix.entry_or_zero(size, column, column).abs())
                    },
                );
                sums.0[0] += f64::from(u8::from(differs));
            },
        );
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("survey_asymmetry": CountAsymmetry<T>);
