//! `sum_k A_ik x_k` over one part of a slice: the inner loop of products and sweeps.

use super::{PADDING, Part};
use crate::block::{
    Any, AtLeast, BlockSize, LARGEST_FIXED, MOST_BATCHED, Ready, Source, Strip, batch_within,
    gather_strips, product, stream_past,
};
use crate::ptr::quotient;
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

/// A GPU thread's share of a part.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// Its scalar row of the slice.
    pub line: u32,
    /// The entry to start from.
    pub first: u32,
    /// Of each `ways` batches of entries it takes number `way`, which may be past the last.
    pub way: u32,
    pub ways: u32,
}

impl Share {
    /// All of a line.
    #[inline(always)]
    pub fn whole(line: usize) -> Self {
        Self { line: line as u32, first: 0, way: 0, ways: 1 }
    }
}

/// The most entries in a part of a [`ShortRow`].
pub(crate) const SHORT_PART: usize = 4;

/// A GPU thread's scalar row of a narrow part, in registers.
#[derive(Clone, Copy)]
pub(crate) struct ShortRow<T> {
    positions: [u32; SHORT_PART],
    entries: [T; SHORT_PART],
}

impl<T: Scalar> ShortRow<T> {
    /// The entries of `x` that it multiplies.
    #[inline(always)]
    pub unsafe fn gather(&self, x: Ptr<T>) -> [T; SHORT_PART] {
        let mut factors = [T::ZERO; SHORT_PART];
        for entry in 0..SHORT_PART {
            if self.positions[entry] != PADDING {
                factors[entry] = simt::offset(x, self.positions[entry], 1).get(0);
            }
        }
        factors
    }

    #[inline(always)]
    pub fn times(&self, factors: [T; SHORT_PART]) -> T {
        let mut sum = T::ZERO;
        for entry in 0..SHORT_PART {
            sum = self.entries[entry].mul_add(factors[entry], sum);
        }
        sum
    }
}

/// One part of a slice, and the vector that it multiplies.
#[derive(Clone, Copy)]
pub(crate) struct RowSum<T> {
    pub part: Part,
    pub columns: Ptr<u32>,
    pub values: Ptr<T>,
    pub x: Ptr<T>,
}

impl<T: Scalar> RowSum<T> {
    /// On the CPU, where a slice is one row and has no padding: a strip of the sum.
    ///
    /// The entry nearest the diagonal comes last, as its `x` is the newest in a sweep.
    #[inline(always)]
    pub unsafe fn strip<S: BlockSize>(
        &self,
        size: S,
        first_row: usize,
        ascending: bool,
    ) -> Strip<T> {
        let mut sum = [T::ZERO; LARGEST_FIXED];
        for entry in (0..self.part.width()).rev() {
            let x = self.x.at(self.columns.index(self.part.panel_slot(entry)) * size.get());
            let block = self.part.block(size, self.values, entry, 0);
            if first_row == 0 {
                stream_past(size, block, ascending);
            }
            let term = product::<T, S, Ready>(size, block, first_row, x);
            for row in 0..S::HEIGHT {
                sum[row] = sum[row] + term[row];
            }
        }
        sum
    }

    /// On the CPU, at block size 1: adds the whole sum to `start`. On a stencil's rows a loop would
    /// cost more than their arithmetic, so short ones have straight code.
    #[inline(always)]
    pub unsafe fn add_scalars(&self, start: T) -> T {
        match self.part.width() {
            2 => self.add_first(2, start),
            3 => self.add_first(3, start),
            4 => self.add_first(4, start),
            width => self.add_first(width, start),
        }
    }

    #[inline(always)]
    unsafe fn add_first(&self, count: usize, mut sum: T) -> T {
        for entry in 0..count {
            let slot = self.part.first_slot as usize + entry;
            sum = self.values.get(slot).mul_add(self.x.get(self.columns.index(slot)), sum);
        }
        sum
    }

    /// On the GPU, at block size 1: starts to load a line of a part of up to [`SHORT_PART`] entries.
    #[inline(always)]
    pub unsafe fn short_row(&self, line: usize) -> ShortRow<T> {
        let Part { first_slot, rows, width, .. } = self.part;
        let mut row = ShortRow { positions: [PADDING; SHORT_PART], entries: [T::ZERO; SHORT_PART] };
        for entry in 0..SHORT_PART {
            if (entry as u32) < width {
                let slot = first_slot + entry as u32 * rows + line as u32;
                row.positions[entry] = simt::offset(self.columns, slot, 1).get(0);
                row.entries[entry] = simt::load_streaming(simt::offset(self.values, slot, 1));
            }
        }
        row
    }

    /// On the GPU: one thread's share of the sum, again the nearest entries last. It loads as many
    /// entries at once as have their values in `BYTES` of registers.
    #[inline(always)]
    pub unsafe fn lane<S: BlockSize, F: Source, const BYTES: usize>(
        &self,
        size: S,
        share: Share,
    ) -> T {
        let (b, batch) = (size.get(), batch_within(BYTES, S::STRIP * size_of::<T>()));
        let Part { first_slot, rows, width, .. } = self.part;
        let columns =
            simt::offset(self.columns, first_slot + quotient(share.line as usize, b) as u32, 1);
        let values = simt::offset(self.values, share.line, 1);
        let mut sum = T::ZERO;
        let mut batches = width.saturating_sub(share.first).div_ceil(batch as u32);
        while batches > 0 {
            // Entries past the end repeat the last one's values, times zero: that needs no branch.
            let has_batch = share.way < batches.min(share.ways);
            let first_entry = if has_batch {
                share.first + (batches - 1 - share.way) * batch as u32
            } else {
                width
            };
            let offset = |turn: usize| (first_entry + turn as u32).min(width - 1) * rows;
            let mut positions = [PADDING; MOST_BATCHED];
            for turn in 0..batch {
                let column = simt::offset(columns, offset(turn), 1).get(0);
                positions[turn] =
                    if first_entry + (turn as u32) < width { column } else { PADDING };
            }
            for (first_column, repeated) in size.products() {
                let mut entries = [[T::ZERO; LARGEST_FIXED]; MOST_BATCHED];
                for turn in 0..batch {
                    let panel = (first_slot + offset(turn)) as usize * b;
                    let mut next = values.at((panel + first_column * rows as usize) * b);
                    for column in 0..S::STRIP {
                        if column >= repeated {
                            entries[turn][column] = simt::load_streaming(next);
                        }
                        next = simt::offset(next, rows, b as u32);
                    }
                }
                let source =
                    |turn: usize| simt::offset(self.x.at(first_column), positions[turn], b as u32);
                let x = gather_strips::<T, S, F>(
                    batch,
                    positions.map(|position| position != PADDING),
                    source,
                );
                for turn in 0..batch {
                    for column in 0..S::STRIP {
                        sum = entries[turn][column].mul_add(x[turn][column], sum);
                    }
                }
            }
            batches = batches.saturating_sub(share.ways);
        }
        sum
    }

    /// [`RowSum::lane`] for a whole line, at a block size that is not fixed. One column at a time
    /// would wait for memory as often.
    #[inline(always)]
    pub unsafe fn line<F: Source>(&self, size: impl BlockSize, line: usize) -> T {
        let (b, share) = (size.get(), Share::whole(line));
        match (size_of::<T>() <= 8, b) {
            (true, 4..) => self.lane::<_, F, 96>(AtLeast::<4, 4>::new(b), share),
            (false, 2..) => self.lane::<_, F, 96>(AtLeast::<2, 2>::new(b), share),
            _ => self.lane::<_, F, 32>(Any::new(b), share),
        }
    }

    /// [`RowSum::lane`] for a whole warp and a fixed block size: lane `l` gets line `l`, over the
    /// entries from `first` on. Where the slice leaves lanes idle, they share its long rows.
    #[inline(always)]
    pub unsafe fn warp<S: BlockSize, F: Source, const BYTES: usize>(
        &self,
        size: S,
        first: u32,
    ) -> T {
        let (lane, lines) = (simt::lane() as u32, self.part.rows * size.get() as u32);
        let mut share =
            Share { line: lane.min(lines - 1), first, way: (lane >= lines).into(), ways: 1 };
        let batch = batch_within(BYTES, S::STRIP * size_of::<T>()) as u32;
        if self.part.width > first + batch && 2 * lines <= WARP as u32 {
            // The largest power of two whose shares fit in the warp.
            share.ways = 1 << ((lines - 1).leading_zeros() - (WARP as u32 - 1).leading_zeros());
            share.way = quotient(lane as usize, lines as usize) as u32;
            share.line = lane - share.way * lines;
        }
        let mut sum = self.lane::<S, F, BYTES>(size, share);
        while share.ways > 1 {
            share.ways /= 2;
            sum = sum + simt::shuffle(sum, (lane + share.ways * lines) as usize);
        }
        sum
    }
}
