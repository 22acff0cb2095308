//! The two triangular sweeps that apply the factor.
//!
//! ```text
//! forward:   t_i = w D_i^-1 d_i - sum_j (D^-1 L)_ij t_j
//! backward:  z_i = t_i          - sum_j (D^-1 U)_ij z_j
//! ```

use core::ops::Range;

use super::Tiles;
use super::relay::Relay;
use super::sources::Sources;
use crate::block::{Awaited, BlockSize, LARGEST_FIXED, Ready, load_strip, product, store_strip};
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::sliced::row_sum::RowSum;
use crate::sliced::{Layout, Part};
use crate::{Kernel, Ptr, Scalar, Sums};

/// One sweep. An item is a position, and runs after those that it depends on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sweep<T, const FORWARD: bool> {
    /// The layout.
    pub layout: Layout,
    /// Its tiles. For the GPU only.
    pub tiles: Tiles,
    /// For the GPU, at a fixed block size: this direction's [`Sources`].
    pub sources: Ptr<Sources>,
    /// The factor: a block for each slot, and then [`super::SLACK_SLOTS`]. All of it is finite.
    pub factor: Ptr<T>,
    /// `d` or `t`.
    pub input: Ptr<T>,
    /// `t` or `z`. On the GPU it must start out pending; on the CPU `z` may be `t`.
    pub output: Ptr<T>,
    /// For the GPU only: the other sweep's output, which this one leaves pending.
    pub other_output: Ptr<T>,
    /// `w`.
    pub relaxation: T,
    /// TUNE
    pub prefetch: usize,
}

/// `t = w (I + D^-1 L)^-1 D^-1 d`.
pub type ForwardSweep<T> = Sweep<T, true>;
/// `z = (I + D^-1 U)^-1 t`.
pub type BackwardSweep<T> = Sweep<T, false>;

impl<T: Scalar, const FORWARD: bool> Sweep<T, FORWARD> {
    #[inline(always)]
    pub(super) fn row_sum(&self, part: Part) -> RowSum<T> {
        RowSum { part, columns: self.layout.columns, values: self.factor, x: self.output }
    }

    /// The part of slice number `turn` of a tile, in this sweep's direction.
    #[inline(always)]
    pub(super) unsafe fn part(&self, tile: &Range<u32>, turn: u32) -> Part {
        let (parts, slice) = match FORWARD {
            true => (self.layout.lower_parts, tile.start + turn),
            false => (self.layout.upper_parts, tile.end - 1 - turn),
        };
        Part::load(parts, slice)
    }

    /// Publishes a result.
    #[inline(always)]
    pub(super) unsafe fn store(&self, scalar_row: u32, value: T) {
        simt::publish(simt::offset(self.output, scalar_row, 1), value);
        simt::offset(self.other_output, scalar_row, 1).set(0, simt::pending());
    }

    /// A tile at any block size: a warp takes a slice, and results go through global memory.
    #[inline(always)]
    unsafe fn run_by_polling<S: BlockSize>(&self, size: S, tile: Range<u32>) {
        let b = size.get();
        for turn in strided(simt::warp(), (tile.end - tile.start) as usize, simt::warps()) {
            let part = self.part(&tile, turn as u32);
            for line in strided(simt::lane(), part.rows as usize * b, WARP) {
                let scalar_row = part.first_position as usize * b + line;
                let first_term = if FORWARD {
                    let d = self.input.at((part.first_position as usize + quotient(line, b)) * b);
                    let inverses = self.layout.diagonal_of(part).block(size, self.factor, 0, 0);
                    inverses.row_times(size, line, d) * self.relaxation
                } else {
                    self.input.get(scalar_row)
                };
                let sum = self.row_sum(part).lane::<S, Awaited>(size, line as u32, 0, (0, 1));
                self.store(scalar_row as u32, first_term - sum);
            }
        }
    }
}

impl<T: Scalar, const FORWARD: bool> Kernel for Sweep<T, FORWARD> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let slots = if FORWARD { self.layout.lower_slots } else { self.layout.upper_slots };
        let part = Part::of_slice(slots, position, position, 1);
        let input = self.input.at(position * size.get());
        for first_row in size.strips() {
            let sum = self.row_sum(part).strip(size, first_row);
            let mut result = [T::ZERO; LARGEST_FIXED];
            if FORWARD {
                let inverse = self.layout.diagonal_of(part).block(size, self.factor, 0, 0);
                let scaled = product::<T, S, Ready>(size, inverse, first_row, input);
                for row in 0..S::STRIP {
                    result[row] = scaled[row].mul_add(self.relaxation, -sum[row]);
                }
            } else {
                let t = load_strip::<T, S, Ready>(input.at(first_row));
                for row in 0..S::STRIP {
                    result[row] = t[row] - sum[row];
                }
            }
            store_strip::<T, S>(self.output.at(position * size.get() + first_row), &result);
        }
    }

    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, size: S, positions: Range<usize>) -> Sums {
        let mut unused = Sums::ZERO;
        for offset in 0..positions.len() {
            let position =
                if FORWARD { positions.start + offset } else { positions.end - 1 - offset };
            self.item(size, position, &mut unused);
        }
        unused
    }

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, _: usize, _: &mut Sums) {
        let tile = self.tiles.claim(FORWARD);
        if S::IS_FIXED { Relay::new(self, size).run(tile) } else { self.run_by_polling(size, tile) }
    }
}

declare!("ilu_forward": ForwardSweep<T>, sized);
declare!("ilu_backward": BackwardSweep<T>, sized);
