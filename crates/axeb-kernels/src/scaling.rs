//! Scales a matrix by powers of two, so that the largest entry of each row is near 1, and weighs
//! its entries for a matching.

use crate::block::BlockSize;
use crate::compressed::Compressed;
use crate::frontal::size_of_entry;
use crate::kernel::declare;
use crate::scalar::{normalizer, plain_max, sqrt};
use crate::{Kernel, Ptr, Scalar, Sums};

/// Finds the scales of the rows from those of the columns. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleRows<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// The scales of the columns.
    pub column_scales: Ptr<f64>,
    /// Receives those of the rows.
    pub row_scales: Ptr<f64>,
    /// Whether they go only half of the way, as they will serve the columns too.
    pub is_symmetric: bool,
}

impl<T: Scalar> Kernel for ScaleRows<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let mut largest = 0.0;
        self.matrix.for_each(
            size,
            row,
            #[inline(always)]
            |place, column| {
                let entry = size_of_entry(self.matrix.values.get(place));
                largest = plain_max(entry * self.column_scales.get(column), largest);
            },
        );
        let own = self.column_scales.get(row);
        let scale = match (largest > 0.0, self.is_symmetric) {
            (false, _) => own,
            (true, false) => normalizer(largest),
            (true, true) => normalizer(sqrt(largest) / sqrt(own)),
        };
        self.row_scales.set(row, scale);
    }
}

declare!("scale_rows": ScaleRows<T>);

/// An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleValues<T> {
    /// The matrix.
    pub matrix: Compressed<T>,
    /// The scales of its rows.
    pub row_scales: Ptr<f64>,
    /// Those of its columns.
    pub column_scales: Ptr<f64>,
    /// Receives the values.
    pub scaled: Ptr<T>,
}

impl<T: Scalar> Kernel for ScaleValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, row: usize, _: &mut Sums) {
        let scale = self.row_scales.get(row);
        self.matrix.for_each(
            size,
            row,
            #[inline(always)]
            |place, column| {
                let value = self.matrix.values.get(place).cast::<T::Wide>();
                self.scaled
                    .set(place, value.scaled(self.column_scales.get(column)).scaled(scale).cast());
            },
        );
    }
}

declare!("scale_values": ScaleValues<T>);

/// The bits of a modulus's fraction that its weight keeps.
pub const FRACTION_BITS: u32 = 3;

/// 0 for a zero. Otherwise 1 more than the exponent and the first bits of the fraction of the
/// modulus, which is nearly a logarithm.
#[inline(always)]
pub fn weight_of<T: Scalar>(value: T) -> u16 {
    if value == T::ZERO { 0 } else { (value.abs().to_bits() >> (52 - FRACTION_BITS)) as u16 + 1 }
}

/// An item is a value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WeighValues<T> {
    /// Any values.
    pub values: Ptr<T>,
    /// Receives [`weight_of`] each.
    pub weights: Ptr<u16>,
}

impl<T: Scalar> Kernel for WeighValues<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        self.weights.set(index, weight_of(self.values.get(index)));
    }
}

declare!("weigh_values": WeighValues<T>);
