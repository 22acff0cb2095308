//! Moves the caller's values into the sliced layout.

use super::{Layout, Part};
use crate::block::{BlockSize, Ready, load_strip};
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::larger;
use crate::{Kernel, Ptr, Scalar, Sums, mark};

/// Copies the values of a range of the caller's block rows, and measures each scalar row.
/// An item is a scalar row, in layout order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LoadValues<T> {
    /// The layout.
    pub layout: Layout,
    /// The caller's row-major blocks. Only those of `first_row..end_row` are read.
    pub source: Ptr<T>,
    /// The first of the caller's block rows to copy.
    pub first_row: usize,
    /// The end of those rows.
    pub end_row: usize,
    /// A block for each slot. Padding is left as it is.
    pub values: Ptr<T>,
    /// For each scalar row, 1 / its largest entry, or 0 if it has none.
    pub weights: Ptr<f64>,
    /// Raised to `|A|inf`, and to the [`mark`] of each value of `source` that is not finite.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for LoadValues<T> {
    const SUMS: usize = 2;
    const MAXIMA: usize = 2;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, sums: &mut Sums) {
        let b = size.get();
        let position = quotient(scalar_row, b);
        if !(self.first_row..self.end_row).contains(&self.layout.row_at.index(position)) {
            return;
        }
        let (row, line) = (self.layout.row(position), scalar_row - position * b);
        let (mut largest, mut total) = (0.0, 0.0);
        let mut copy = |source_entry: usize, part: Part, entry: usize| {
            let first_index = (source_entry * b + line) * b;
            let block = part.block(size, self.values, entry, row.within);
            for first_column in size.strips() {
                let strip = load_strip::<T, S, Ready>(self.source.at(first_index + first_column));
                for column in 0..S::STRIP {
                    block.column(first_column + column).set(line, strip[column]);
                    let magnitude = strip[column].abs();
                    largest = larger(largest, magnitude);
                    total += magnitude;
                    if !strip[column].is_finite() {
                        sums.raise(1, mark(first_index + first_column + column));
                    }
                }
            }
        };
        for source_entry in row.entries.lower.clone() {
            copy(source_entry, row.lower, row.entries.lower.end - 1 - source_entry);
        }
        if let Some(source_entry) = row.entries.diagonal() {
            copy(source_entry, row.diagonal, 0);
        }
        for source_entry in row.entries.upper.clone() {
            copy(source_entry, row.upper, source_entry - row.entries.upper.start);
        }
        let weight = if largest > 0.0 { 1.0 / larger(largest, f64::MIN_POSITIVE) } else { 0.0 };
        self.weights.set(scalar_row, weight);
        sums.raise(0, total);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, self.result.get(0).merge::<Self>(total));
    }
}

declare!("load_values": LoadValues<T>, sized);
