//! The two triangular sweeps that apply the factor.
//!
//! Forward: `t_i = w D_i^-1 d_i - sum_j (D^-1 L)_ij t_j`. Backward: `z_i = t_i - sum_j (D^-1 U)_ij z_j`.
//!
//! On the GPU a sweep is bound by the time from one level to the next, so a block keeps that
//! short. Its warps form groups, which take the tile's steps in turn. A group loads its blocks
//! and polls for the results of other tiles while earlier groups work. Then it waits at a barrier
//! for the step before, reads that step's results from a ring in shared memory, adds its own, and
//! releases the next group.

use core::ops::Range;

use super::{STEP_SLICES, Tiles, slice_rows};
use crate::block::{Awaited, BlockSize, LARGEST_FIXED, Ready, load_strip, product, store_strip};
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::sliced::row_sum::{RowSum, prefetch_by_warp};
use crate::sliced::{Layout, PADDING, Part};
use crate::{Kernel, Ptr, Scalar, Sums};

const MOST_HELD: usize = 6;

/// One sweep. An item is a position, and runs after those that it depends on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sweep<T, const FORWARD: bool> {
    /// The layout.
    pub layout: Layout,
    /// Its tiles. For the GPU only.
    pub tiles: Tiles,
    /// The factor: a block for each slot.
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

/// A slice as one sweep sees it.
#[derive(Clone, Copy)]
struct Slice {
    first_position: u32,
    end_position: u32,
    first_slot: u32,
    end_slot: u32,
}

impl Slice {
    const EMPTY: Self = Self { first_position: 0, end_position: 0, first_slot: 0, end_slot: 0 };

    #[inline(always)]
    fn part(self) -> Part {
        let rows = self.end_position - self.first_position;
        Part { first_slot: self.first_slot, end_slot: self.end_slot, rows }
    }
}

impl<T: Scalar, const FORWARD: bool> Sweep<T, FORWARD> {
    /// How many entries of a row, nearest the diagonal first, a lane holds in registers. The rest
    /// are summed ahead of the barrier, through global memory.
    const fn held(block_size: usize) -> usize {
        match block_size * size_of::<T>() {
            ..=8 => MOST_HELD,
            9..=32 => 4,
            _ => 3,
        }
    }

    /// The block rows in the ring: a power of two, in at most 16 KiB.
    const fn ring_rows(block_size: usize) -> usize {
        1 << ((16 << 10) / (block_size * size_of::<T>())).ilog2()
    }

    /// The shared memory of a block at a fixed block size: the ring, then a place for each held
    /// entry of each thread.
    pub const fn shared_bytes(block_size: usize, threads: usize) -> usize {
        (Self::ring_rows(block_size) * block_size + Self::held(block_size) * threads)
            * size_of::<T>()
    }

    #[inline(always)]
    fn slots(&self) -> Ptr<u32> {
        if FORWARD { self.layout.lower_slots } else { self.layout.upper_slots }
    }

    #[inline(always)]
    fn row_sum(&self, part: Part) -> RowSum<T> {
        RowSum { part, columns: self.layout.columns, values: self.factor, x: self.output }
    }

    /// Slice number `turn` of a tile, in this sweep's direction.
    #[inline(always)]
    unsafe fn slice(&self, tile: &Range<usize>, turn: usize) -> Slice {
        if turn >= tile.end - tile.start {
            return Slice::EMPTY;
        }
        let index = if FORWARD { tile.start + turn } else { tile.end - 1 - turn };
        Slice {
            first_position: self.layout.slice_positions.get(index),
            end_position: self.layout.slice_positions.get(index + 1),
            first_slot: self.slots().get(index),
            end_slot: self.slots().get(index + 1),
        }
    }

    /// The first term of the result, for scalar row `line` of a slice.
    #[inline(always)]
    unsafe fn first_term(&self, size: impl BlockSize, slice: Slice, line: usize) -> T {
        let (b, first) = (size.get(), slice.first_position as usize);
        if !FORWARD {
            return self.input.get(first * b + line);
        }
        let part = self.layout.diagonal_part(first, slice.part().rows as usize);
        let inverse = part.block(size, self.factor, 0, 0);
        let d = self.input.at((first + quotient(line, b)) * b);
        let mut sum = T::ZERO;
        for column in 0..b {
            sum = inverse.column(column).get(line).mul_add(d.get(column), sum);
        }
        sum * self.relaxation
    }

    #[inline(always)]
    unsafe fn store(&self, scalar_row: usize, value: T) {
        simt::publish(self.output.at(scalar_row), value);
        self.other_output.set(scalar_row, simt::pending());
    }

    /// The columns of the entries that this lane will hold.
    #[inline(always)]
    unsafe fn held_columns<S: BlockSize>(&self, slice: Slice) -> [u32; MOST_HELD] {
        let (part, row) = (slice.part(), quotient(simt::lane(), S::STRIP));
        let mut columns = [PADDING; MOST_HELD];
        for entry in 0..Self::held(S::STRIP) {
            if part.has(entry) && row < part.rows as usize {
                columns[entry] = self.layout.columns.get(part.panel_slot(entry) + row);
            }
        }
        columns
    }

    /// This lane's row of each held block.
    #[inline(always)]
    unsafe fn held_values<S: BlockSize>(
        &self,
        size: S,
        part: Part,
    ) -> [[T; LARGEST_FIXED]; MOST_HELD] {
        let mut values = [[T::ZERO; LARGEST_FIXED]; MOST_HELD];
        for entry in 0..Self::held(S::STRIP) {
            if part.has(entry) && simt::lane() < part.rows as usize * S::STRIP {
                let panel = part.block(size, self.factor, entry, 0);
                for column in 0..S::STRIP {
                    values[entry][column] =
                        simt::load_streaming(panel.column(column).at(simt::lane()));
                }
            }
        }
        values
    }

    /// Where in shared memory the results that the held entries multiply will be. Those that the
    /// ring will not have are awaited, one component a lane, and put in the threads' own places.
    #[inline(always)]
    unsafe fn locate_results<S: BlockSize>(
        &self,
        tile: &Range<u32>,
        position: u32,
        columns: &[u32; MOST_HELD],
    ) -> [u32; MOST_HELD] {
        let (b, held, ring_rows) = (S::STRIP, Self::held(S::STRIP), Self::ring_rows(S::STRIP));
        let component = simt::lane() - quotient(simt::lane(), b) * b;
        // The other warps of this step overwrite the oldest rows of the ring.
        let reach = (ring_rows - STEP_SLICES * slice_rows(b)) as u32;
        let in_ring = |column: u32| {
            if FORWARD {
                column >= tile.start && position.wrapping_sub(column) <= reach && column != PADDING
            } else {
                column < tile.end && column.wrapping_sub(position) <= reach
            }
        };
        let mut results = [T::ZERO; MOST_HELD];
        for entry in 0..held {
            if columns[entry] != PADDING && !in_ring(columns[entry]) {
                results[entry] = simt::pending();
            }
        }
        loop {
            for entry in 0..held {
                if simt::is_pending(results[entry]) {
                    let result = self.output.at(columns[entry] as usize * b + component);
                    results[entry] = simt::load_relaxed(result);
                }
            }
            let mut pending = false;
            for entry in 0..held {
                pending |= simt::is_pending(results[entry]);
            }
            if !pending {
                break;
            }
            simt::pause();
        }
        // Lanes past the warp's last whole row share the places of its first.
        let whole = simt::lane() < slice_rows(b) * b;
        let row_thread = simt::thread() - if whole { component } else { simt::lane() };
        let mut addresses = [0; MOST_HELD];
        for entry in 0..held {
            let places = ring_rows * b + entry * simt::threads();
            simt::store_shared(simt::shared_address::<T>(places + simt::thread()), results[entry]);
            addresses[entry] = simt::shared_address::<T>(if in_ring(columns[entry]) {
                columns[entry] as usize % ring_rows * b
            } else {
                places + row_thread
            });
        }
        addresses
    }

    /// `sum_k values_k x_k`, in as many independent chains as there are entries.
    #[inline(always)]
    unsafe fn held_sum<S: BlockSize>(
        values: &[[T; LARGEST_FIXED]; MOST_HELD],
        addresses: &[u32; MOST_HELD],
        first_term: T,
    ) -> T {
        let mut chains = [first_term, T::ZERO];
        for column in 0..S::STRIP {
            for entry in 0..Self::held(S::STRIP) {
                let x = simt::load_shared::<T>(addresses[entry] + (column * size_of::<T>()) as u32);
                chains[entry % 2] = (-values[entry][column]).mul_add(x, chains[entry % 2]);
            }
        }
        chains[0] + chains[1]
    }

    #[inline(always)]
    unsafe fn prefetch(&self, size: impl BlockSize, slice: Slice) {
        if self.prefetch == 0 {
            return;
        }
        let (b, part) = (size.get(), slice.part());
        let (first, rows) = (slice.first_position as usize, part.rows as usize);
        let slots = (part.end_slot - part.first_slot) as usize;
        prefetch_by_warp(part.block(size, self.factor, 0, 0).first, slots * b * b, self.prefetch);
        prefetch_by_warp(self.input.at(first * b), rows * b, self.prefetch);
        if FORWARD {
            let inverses = self.layout.diagonal_part(first, rows).block(size, self.factor, 0, 0);
            prefetch_by_warp(inverses.first, rows * b * b, self.prefetch);
        }
    }

    /// A tile at a fixed block size. Slices are looked up two turns ahead, and columns one.
    #[inline(always)]
    unsafe fn run_in_steps<S: BlockSize>(&self, size: S, tile: Range<usize>) {
        const HANDOVER_THREADS: usize = 2 * STEP_SLICES * WARP;
        let (b, warps, turns) = (S::STRIP, simt::warps(), tile.end - tile.start);
        let starts = self.layout.slice_positions;
        let positions = starts.get(tile.start)..starts.get(tile.end);
        let own_barrier = 1 + simt::warp() / STEP_SLICES;
        let next_barrier = if own_barrier * STEP_SLICES == warps { 1 } else { own_barrier + 1 };

        let mut slice = self.slice(&tile, simt::warp());
        let mut next = self.slice(&tile, simt::warp() + warps);
        let mut columns = self.held_columns::<S>(slice);
        for turn in strided(simt::warp(), turns, warps) {
            let part = slice.part();
            let is_active = simt::lane() < part.rows as usize * b;
            let scalar_row = slice.first_position as usize * b + simt::lane();
            let position = slice.first_position + quotient(simt::lane(), b) as u32;

            let mut far = T::ZERO;
            if part.has(Self::held(b)) {
                far = self.row_sum(part).warp::<S, Awaited>(size, Self::held(b));
            }
            let values = self.held_values(size, part);
            let next_columns = self.held_columns::<S>(next);
            let after_next = self.slice(&tile, turn + 2 * warps);
            self.prefetch(size, next);
            let first_term =
                if is_active { self.first_term(size, slice, simt::lane()) } else { T::ZERO };
            let addresses = self.locate_results::<S>(&positions, position, &columns);
            let first_term = first_term - far;
            let ring_index = position as usize % Self::ring_rows(b) * b + simt::lane() % b;
            let own_address = simt::shared_address::<T>(ring_index);

            simt::sync_warp();
            if turn >= STEP_SLICES {
                simt::barrier_wait(own_barrier, HANDOVER_THREADS);
            }
            let result = Self::held_sum::<S>(&values, &addresses, first_term);
            if is_active {
                simt::store_shared(own_address, result);
            }
            if turn + STEP_SLICES < turns {
                simt::barrier_arrive(next_barrier, HANDOVER_THREADS);
            }
            if is_active {
                self.store(scalar_row, result);
            }
            (slice, next, columns) = (next, after_next, next_columns);
        }
    }

    /// A tile at any block size: every result goes through global memory.
    #[inline(always)]
    unsafe fn run_by_polling<S: BlockSize>(&self, size: S, tile: Range<usize>) {
        for turn in strided(simt::warp(), tile.end - tile.start, simt::warps()) {
            let slice = self.slice(&tile, turn);
            for line in strided(simt::lane(), slice.part().rows as usize * size.get(), WARP) {
                let sum = self.row_sum(slice.part()).lane::<S, Awaited>(size, line, 0, (0, 1));
                let result = self.first_term(size, slice, line) - sum;
                self.store(slice.first_position as usize * size.get() + line, result);
            }
        }
    }
}

impl<T: Scalar, const FORWARD: bool> Kernel for Sweep<T, FORWARD> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, _: &mut Sums) {
        let input = self.input.at(position * size.get());
        let row_sum = self.row_sum(Layout::part(self.slots(), position, 1));
        for first_row in size.strips() {
            let mut result = if FORWARD {
                let inverse = self.layout.diagonal_part(position, 1).block(size, self.factor, 0, 0);
                product::<T, S, Ready>(size, inverse, first_row, input)
            } else {
                load_strip::<T, S, Ready>(input.at(first_row))
            };
            let sum = row_sum.strip(size, first_row);
            for row in 0..S::STRIP {
                result[row] = if FORWARD {
                    result[row].mul_add(self.relaxation, -sum[row])
                } else {
                    result[row] - sum[row]
                };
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
        if S::IS_FIXED { self.run_in_steps(size, tile) } else { self.run_by_polling(size, tile) }
    }
}

declare!("ilu_forward": ForwardSweep<T>, sized);
declare!("ilu_backward": BackwardSweep<T>, sized);
