//! Between a matrix `A` and its *surrogate* `P R A C P'`, which is factored in its place.
//!
//! The surrogate has a layout of its own: in another order `P`, with room for fill, or in single
//! precision. Only then is it scaled, by powers of two `R` and `C` that bring its entries near 1.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::{normalizer, plain_max, sqrt};
use crate::sliced::{Layout, Sliced, row_weight};
use crate::vector::source_of;
use crate::{Kernel, Ptr, Scalar, Sums};

/// An array of `T`, or of its single-precision form.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Either<T> {
    first: Ptr<T>,
    is_narrow: bool,
}

impl<T: Scalar> Either<T> {
    /// `U` must be `T` or `T::Narrow`.
    pub fn new<U: Scalar>(first: Ptr<U>) -> Self {
        assert!(U::NAME == T::NAME || U::NAME == T::Narrow::NAME);
        Self { first: first.cast(), is_narrow: size_of::<U>() < size_of::<T>() }
    }

    #[inline(always)]
    unsafe fn get(self, index: usize) -> T {
        if self.is_narrow {
            self.first.cast::<T::Narrow>().get(index).cast()
        } else {
            self.first.get(index)
        }
    }

    #[inline(always)]
    unsafe fn set(self, index: usize, value: T) {
        if self.is_narrow {
            self.first.cast::<T::Narrow>().set(index, value.cast());
        } else {
            self.first.set(index, value);
        }
    }
}

/// `P`, `R` and `C`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mapping {
    /// For each position of the surrogate, that of `A`.
    pub sources: Ptr<u32>,
    /// Optional: `R`, in the layout of `A`.
    pub row_scales: Ptr<f64>,
    /// `C`, if there is `R`.
    pub column_scales: Ptr<f64>,
}

/// Chooses `R` and `C`. An item is a scalar row of `A`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Equilibrate<T> {
    /// `A`.
    pub matrix: Sliced<T>,
    /// Its row weights.
    pub weights: Ptr<f64>,
    /// Whether `R = C`, with a diagonal near 1. Otherwise rows are scaled, and then columns.
    pub is_symmetric: bool,
    /// What to write.
    pub mapping: Mapping,
}

impl<T: Scalar> Equilibrate<T> {
    /// The largest entry in a column of `W A`, among the rows that its own row refers to.
    #[inline(always)]
    unsafe fn largest_in_column(&self, size: impl BlockSize, position: usize, line: usize) -> f64 {
        let (b, matrix) = (size.get(), &self.matrix);
        let (row, mut largest) = (matrix.layout.row(position), 0.0);
        for source in row.entries.lower.start..row.entries.upper.end {
            let neighbor = matrix.neighbor(source);
            let mirror = matrix.find(size, &matrix.layout.row(neighbor), row.original);
            for other in 0..b {
                let weight = self.weights.get(neighbor * b + other);
                largest = plain_max(largest, mirror.entry_or_zero(other, line).abs() * weight);
            }
        }
        largest
    }
}

impl<T: Scalar> Kernel for Equilibrate<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, _: &mut Sums) {
        let position = quotient(scalar_row, size.get());
        let line = scalar_row - position * size.get();
        let positive_or = |value: f64, other: f64| if value > 0.0 { value } else { other };
        let largest = 1.0 / positive_or(self.weights.get(scalar_row), 1.0);
        let (row_size, column_size) = if self.is_symmetric {
            let diagonal = self.matrix.diagonal(size, position).column(line).get(line).abs();
            let root = sqrt(positive_or(diagonal, largest));
            (root, root)
        } else {
            (largest, positive_or(self.largest_in_column(size, position, line), 1.0))
        };
        self.mapping.row_scales.set(scalar_row, normalizer(row_size));
        self.mapping.column_scales.set(scalar_row, normalizer(column_size));
    }
}

declare!("surrogate_scales": Equilibrate<T>);

/// Writes the surrogate. An item is one of its scalar rows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyValues<T> {
    /// `A`.
    pub matrix: Sliced<T>,
    /// How the two correspond.
    pub mapping: Mapping,
    /// The surrogate's layout.
    pub layout: Layout,
    /// A block for each of its slots. Padding is left as it is.
    pub values: Either<T>,
    /// Its row weights.
    pub weights: Ptr<f64>,
}

impl<T: Scalar> Kernel for CopyValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, _: &mut Sums) {
        let (b, Mapping { sources, row_scales, column_scales }) = (size.get(), self.mapping);
        let position = quotient(scalar_row, b);
        let (row, line) = (self.layout.row(position), scalar_row - position * b);
        let source_row = self.matrix.layout.row(sources.index(position));
        let mut largest = 0.0;
        row.for_each_block(
            #[inline(always)]
            |part, entry, index| {
                let own_column = self.layout.row_columns.index(index);
                let neighbor = sources.index(self.layout.position_of.index(own_column));
                let source_column = self.matrix.layout.row_at.index(neighbor);
                let block = self.matrix.find(size, &source_row, source_column);
                let (first, stride) = part.block_offsets(size, entry, row.within);
                for column in 0..b {
                    let mut value = block.entry_or_zero(line, column);
                    if row_scales.is_given() {
                        value = value.scaled(row_scales.get(sources.index(position) * b + line));
                        value = value.scaled(column_scales.get(neighbor * b + column));
                    }
                    self.values.set(first + column * stride + line, value);
                    largest = plain_max(largest, value.abs());
                }
            },
        );
        self.weights.set(scalar_row, row_weight(largest));
    }
}

declare!("surrogate_values": CopyValues<T>);

/// `inner = P R outer / s`, or `outer = s C P' inner`. An item is an entry of `inner`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyVector<T> {
    /// How the two correspond.
    pub mapping: Mapping,
    /// If there are scales, the largest entry of `R outer`, in the second slot. `s` is near it.
    pub extent: Ptr<Sums>,
    /// A vector in the layout of `A`.
    pub outer: Ptr<T>,
    /// A vector in the surrogate's layout.
    pub inner: Either<T>,
    /// Whether `inner` is the one to write.
    pub is_inward: bool,
}

impl<T: Scalar> Kernel for CopyVector<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, index: usize, _: &mut Sums) {
        let Mapping { sources, row_scales, column_scales } = self.mapping;
        let place = source_of(size, sources, index);
        let over_s = || normalizer((*self.extent.0).0[1]);
        if self.is_inward {
            let mut value = self.outer.get(place);
            if row_scales.is_given() {
                value = value.scaled(row_scales.get(place)).scaled(over_s());
            }
            self.inner.set(index, value);
        } else {
            let mut value = self.inner.get(index);
            if row_scales.is_given() {
                // The reciprocal of a power of two, without a division.
                value = value.scaled(normalizer(over_s())).scaled(column_scales.get(place));
            }
            self.outer.set(place, value);
        }
    }
}

declare!("surrogate_vector": CopyVector<T>, sized);
