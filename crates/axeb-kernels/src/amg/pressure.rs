//! CPR. The pressure system has `w_i' A_ij e` for each block, where `e` picks the pressure's column and
//! `w_i` weighs the equations of a cell. Vectors are in the layout's order.

use super::split;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::plain_max;
use crate::sliced::{PADDING, Part, Sliced};
use crate::{Kernel, Ptr, Scalar, Sums};

/// Rates a column of the blocks. Raising the pressure evenly drives no flow, so the entries of its
/// column nearly cancel in each row. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RatePressure<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// The column.
    pub index: usize,
    /// Receives the sum over the rows of the share that cancels, and the number of rows that have entries.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for RatePressure<T> {
    const SUMS: usize = 2;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, sums: &mut Sums) {
        let (position, line) = split(scalar_row, size.get());
        let (row, mut sum, mut total) = (self.matrix.layout.row(position), T::ZERO, 0.0);
        row.for_each_block(
            #[inline(always)]
            |part, entry, _| {
                let block = part.block(size, self.matrix.values, entry, row.within);
                let value = block.column(self.index).get(line);
                (sum, total) = (sum + value, total + value.abs());
            },
        );
        if total > 0.0 {
            sums.0[0] += 1.0 - sum.abs() / total;
            sums.0[1] += 1.0;
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("cpr_rate": RatePressure<T>);

/// The quasi-IMPES weights: the pressure's row of the inverse of each diagonal block, scaled to a
/// largest entry of 1. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WeighEquations<T> {
    /// As [`crate::ilu::InvertDiagonal`] left them.
    pub inverses: Ptr<T>,
    /// The number of scalar rows.
    pub rows: usize,
    /// The pressure's place in a block.
    pub index: usize,
    /// Receives one for each scalar row.
    pub weights: Ptr<T>,
}

impl<T: Scalar> Kernel for WeighEquations<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let first = position * size.get();
        let weight = |line: usize| self.inverses.get(line * self.rows + first + self.index);
        let largest = (0..size.get()).fold(0.0, |most, line| plain_max(weight(line).abs(), most));
        for line in 0..size.get() {
            self.weights.set(first + line, weight(line).scaled(1.0 / largest));
        }
    }
}

declare!("cpr_weigh": WeighEquations<T>);

/// An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ExtractPressure<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// One for each scalar row.
    pub weights: Ptr<T>,
    /// The pressure's place in a block.
    pub index: usize,
    /// Receives the values of the pressure system, in the caller's order.
    pub pressure: Ptr<T>,
}

impl<T: Scalar> Kernel for ExtractPressure<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let (row, weights) =
            (self.matrix.layout.row(position), self.weights.at(position * size.get()));
        row.for_each_block(
            #[inline(always)]
            |part, entry, source| {
                let column =
                    part.block(size, self.matrix.values, entry, row.within).column(self.index);
                let add = |sum, line| weights.get(line).mul_add(column.get(line), sum);
                self.pressure.set(source, (0..size.get()).fold(T::ZERO, add));
            },
        );
    }
}

declare!("cpr_extract": ExtractPressure<T>);

/// `output = input - A e p`, which reads one column of each block. An item is a scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SubtractPressure<T> {
    /// The matrix.
    pub matrix: Sliced<T>,
    /// The pressure's place in a block.
    pub index: usize,
    /// `p`, for each position.
    pub pressure: Ptr<T>,
    /// A vector.
    pub input: Ptr<T>,
    /// Another.
    pub output: Ptr<T>,
}

impl<T: Scalar> Kernel for SubtractPressure<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, scalar_row: usize, _: &mut Sums) {
        let Sliced { layout, values } = self.matrix;
        let (position, line) = split(scalar_row, size.get());
        let [lower, upper] = match layout.lower_parts.is_given() {
            true => layout.parts(layout.slice_of.index(position)),
            false => layout.single_parts(position),
        };
        let within = position - lower.first_position as usize;
        let value = |part: Part, entry| {
            part.block(size, values, entry, within).column(self.index).get(line)
        };
        let mut sum = value(layout.diagonal_of(lower), 0) * self.pressure.get(position);
        let mut add = |part: Part| {
            for entry in 0..part.width() {
                // Padding is zeros.
                let column = layout.columns.get(part.panel_slot(entry) + within);
                let column = if column == PADDING { position } else { column as usize };
                sum = value(part, entry).mul_add(self.pressure.get(column), sum);
            }
        };
        add(lower);
        add(upper);
        self.output.set(scalar_row, self.input.get(scalar_row) - sum);
    }
}

declare!("cpr_subtract": SubtractPressure<T>, sized);

/// `output += e p`. An item is a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AddPressure<T> {
    /// The pressure's place in a block.
    pub index: usize,
    /// `p`.
    pub pressure: Ptr<T>,
    /// A vector.
    pub output: Ptr<T>,
}

impl<T: Scalar> Kernel for AddPressure<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let place = self.output.at(position * size.get() + self.index);
        place.set(0, place.get(0) + self.pressure.get(position));
    }
}

declare!("cpr_add": AddPressure<T>);
