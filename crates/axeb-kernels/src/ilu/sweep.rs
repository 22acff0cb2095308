//! The two triangular sweeps that apply the factor.
//!
//! ```text
//! forward:   t_i = w D_i^-1 d_i - sum_j (D^-1 L)_ij t_j
//! backward:  z_i = t_i          - sum_j (D^-1 U)_ij z_j
//! ```

use core::ops::Range;

use super::Queue;
use crate::block::{
    Awaited, BlockSize, LARGEST_FIXED, Ready, batch_within, product, stream_past, with_tallest,
};
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::sliced::row_sum::RowSum;
use crate::sliced::{Layout, Part};
use crate::{Kernel, Ptr, Scalar, Sums};

/// The registers that a lane has for the values of a row.
const POLLED_BYTES: usize = 96;

/// The most entries of a row that a lane loads at once. A longer row takes several rounds of
/// polling, and holds up its whole level.
#[inline(always)]
pub const fn polled_entries<T>(block_size: usize) -> usize {
    batch_within(POLLED_BYTES, block_size * size_of::<T>())
}

/// One sweep. An item is a position, and runs after those that it depends on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sweep<T, const FORWARD: bool> {
    /// The layout.
    pub layout: Layout,
    /// Its slices. For the GPU only.
    pub queue: Queue,
    /// The factor: a finite block for each slot, and with tiles [`super::SLACK_SLOTS`] more.
    pub factor: Ptr<T>,
    /// `d` or `t`.
    pub input: Ptr<T>,
    /// `t` or `z`. On the GPU it must start out pending; on the CPU `z` may be `t`.
    pub output: Ptr<T>,
    /// For the GPU only: the other sweep's output, which this one leaves pending.
    pub other_output: Ptr<T>,
    /// `w`.
    pub relaxation: T,
}

/// `t = w (I + D^-1 L)^-1 D^-1 d`.
type ForwardSweep<T> = Sweep<T, true>;
/// `z = (I + D^-1 U)^-1 t`.
type BackwardSweep<T> = Sweep<T, false>;

impl<T: Scalar, const FORWARD: bool> Sweep<T, FORWARD> {
    #[inline(always)]
    pub(super) fn row_sum(&self, part: Part) -> RowSum<T> {
        RowSum { part, columns: self.layout.columns, values: self.factor, x: self.output }
    }

    /// This direction's part of a slice, on the GPU.
    #[inline(always)]
    pub(super) unsafe fn part(&self, slice: u32) -> Part {
        Part::load(if FORWARD { self.layout.lower_parts } else { self.layout.upper_parts }, slice)
    }

    /// Publishes a result.
    #[inline(always)]
    pub(super) unsafe fn store(&self, scalar_row: u32, value: T) {
        simt::publish(simt::offset(self.output, scalar_row, 1), value);
        simt::offset(self.other_output, scalar_row, 1).set(0, simt::pending());
    }

    /// The first term of the result, for scalar row `line` of a slice.
    #[inline(always)]
    unsafe fn first_term(&self, size: impl BlockSize, part: Part, line: usize) -> T {
        let (b, first) = (size.get(), part.first_position as usize);
        if !FORWARD {
            return self.input.get(first * b + line);
        }
        let inverses = self.layout.diagonal_of(part).block(size, self.factor, 0, 0);
        inverses.row_times(size, line, self.input.at((first + quotient(line, b)) * b))
            * self.relaxation
    }

    /// On the CPU.
    #[inline(always)]
    unsafe fn block_row<S: BlockSize>(&self, size: S, position: usize) {
        let slots = if FORWARD { self.layout.lower_slots } else { self.layout.upper_slots };
        let part = Part::of_slice(slots, position, position, 1);
        let input = self.input.at(position * size.get());
        for (first_row, repeated) in size.products() {
            let sum = self.row_sum(part).strip(size, first_row, FORWARD);
            let mut result = [T::ZERO; LARGEST_FIXED];
            if FORWARD {
                let inverse = self.layout.diagonal_of(part).block(size, self.factor, 0, 0);
                if first_row == 0 {
                    stream_past(size, inverse, true);
                }
                let scaled = product::<T, S, Ready>(size, inverse, first_row, input);
                for row in 0..S::HEIGHT {
                    result[row] = scaled[row].mul_add(self.relaxation, -sum[row]);
                }
            } else {
                for row in 0..S::HEIGHT {
                    result[row] = input.get(first_row + row) - sum[row];
                }
            }
            for row in repeated..S::HEIGHT {
                self.output.set(position * size.get() + first_row + row, result[row]);
            }
        }
    }
}

impl<T: Scalar, const FORWARD: bool> Kernel for Sweep<T, FORWARD> {
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, size: S, positions: Range<usize>) -> Sums {
        for offset in 0..positions.len() {
            let position =
                if FORWARD { positions.start + offset } else { positions.end - 1 - offset };
            with_tallest!(size: S, self.block_row(size, position));
        }
        Sums::ZERO
    }

    /// A warp takes a slice and a lane a scalar row, which polls for the results that it needs.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, _: usize, _: &mut Sums) {
        let turns = self.queue.len;
        while let Some(turn) = self.queue.claim(turns) {
            let part =
                self.part(self.queue.slice(if FORWARD { turn } else { turns - 1 - turn }) as u32);
            let (row_sum, lines) = (self.row_sum(part), part.rows as usize * size.get());
            let store = |line: usize, value| {
                self.store((part.first_position as usize * size.get() + line) as u32, value)
            };

            if S::IS_FIXED {
                let first_term = self.first_term(size, part, simt::lane().min(lines - 1));
                let sum = if 2 * part.width() <= polled_entries::<T>(S::STRIP) {
                    row_sum.warp::<S, Awaited, { POLLED_BYTES / 2 }>(size, 0)
                } else {
                    row_sum.warp::<S, Awaited, POLLED_BYTES>(size, 0)
                };
                if simt::lane() < lines {
                    store(simt::lane(), first_term - sum);
                }
                continue;
            }
            for line in strided(simt::lane(), lines, WARP) {
                let first_term = self.first_term(size, part, line);
                store(line, first_term - row_sum.line::<Awaited>(size, line));
            }
        }
    }
}

declare!("ilu_forward": ForwardSweep<T>, sized);
declare!("ilu_backward": BackwardSweep<T>, sized);
