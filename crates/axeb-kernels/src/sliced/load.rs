//! Moves the caller's values into the sliced layout.

use super::Layout;
use super::crew::{Crew, RowKernel, row_loops};
use crate::block::{BlockSize, Ready, load_strip};
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::scalar::plain_max;
use crate::{Kernel, Ptr, Scalar, Sums, mark, simt};

/// The weight of a row with this largest entry.
#[inline(always)]
pub(crate) fn row_weight(largest: f64) -> f64 {
    if largest > 0.0 { 1.0 / plain_max(largest, f64::MIN_POSITIVE) } else { 0.0 }
}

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

impl<T: Scalar> RowKernel for LoadValues<T> {
    #[inline(always)]
    unsafe fn row<S: BlockSize>(&self, size: S, scalar_row: usize, crew: Crew, sums: &mut Sums) {
        let b = size.get();
        let position = quotient(scalar_row, b);
        if !(self.first_row..self.end_row).contains(&self.layout.row_at.index(position)) {
            return;
        }
        let (row, line) = (self.layout.row(position), scalar_row - position * b);
        let first_index = |source_entry: usize| (source_entry * b + line) * b;
        let (mut largest, mut total) = (0.0, 0.0);
        row.share_blocks(
            crew,
            #[inline(always)]
            |part, entry, source_entry| {
                let block = part.block(size, self.values, entry, row.within);
                for first_column in size.strips() {
                    let strip = load_strip::<T, S, Ready>(
                        self.source.at(first_index(source_entry) + first_column),
                    );
                    let (mut strip_largest, mut strip_total) = (0.0, 0.0);
                    for column in 0..S::STRIP {
                        block.column(first_column + column).set(line, strip[column]);
                        strip_largest = plain_max(strip_largest, strip[column].abs());
                        strip_total += strip[column].abs();
                    }
                    largest = plain_max(largest, strip_largest);
                    total += strip_total;
                }
            },
        );
        crew.gather(
            #[inline(always)]
            |lane| {
                largest = plain_max(largest, simt::shuffle(largest, lane));
                total += simt::shuffle(total, lane);
            },
        );
        if crew.rank > 0 {
            return;
        }
        if !f64::is_finite(total) {
            let all_entries = row.entries.lower.start..row.entries.upper.end;
            for index in all_entries.flat_map(|entry| first_index(entry)..first_index(entry) + b) {
                if !self.source.get(index).is_finite() {
                    sums.raise(1, mark(index));
                }
            }
        }
        self.weights.set(scalar_row, row_weight(largest));
        sums.raise(0, total);
    }
}

impl<T: Scalar> Kernel for LoadValues<T> {
    const SUMS: usize = 2;
    const MAXIMA: usize = 2;

    row_loops!(layout);

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, self.result.get(0).merge::<Self>(total));
    }
}

declare!("load_values": LoadValues<T>, sized);
