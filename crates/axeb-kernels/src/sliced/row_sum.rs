//! `sum_k A_ik x_k` over one part of a slice: the inner loop of products and sweeps.

use super::{PADDING, Part};
use crate::block::{BlockSize, LARGEST_FIXED, Ready, Source, Strip, product};
use crate::ptr::quotient;
use crate::simt::{self, WARP};
use crate::{Ptr, Scalar};

/// The most entries whose loads a lane has in flight at once.
const BATCH: usize = 4;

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
    pub unsafe fn strip<S: BlockSize>(&self, size: S, first_row: usize) -> Strip<T> {
        let mut sum = [T::ZERO; LARGEST_FIXED];
        for entry in (0..self.part.width()).rev() {
            let x = self.x.at(self.columns.index(self.part.panel_slot(entry)) * size.get());
            let block = self.part.block(size, self.values, entry, 0);
            let term = product::<T, S, Ready>(size, block, first_row, x);
            for row in 0..S::STRIP {
                sum[row] = sum[row] + term[row];
            }
        }
        sum
    }

    /// As many entries as the registers hold. A sweep, which polls, has others in them already.
    const fn batch<S: BlockSize, F: Source>() -> usize {
        let fit = if F::POLLS { 32 } else { 72 } / (S::STRIP * size_of::<T>());
        if fit == 0 {
            1
        } else if fit > BATCH {
            BATCH
        } else {
            fit
        }
    }

    /// On the GPU: the sum for scalar row `line` of the slice, over the entries from `first` on.
    /// Of each `ways` batches of entries, it takes number `way`.
    #[inline(always)]
    pub unsafe fn lane<S: BlockSize, F: Source>(
        &self,
        size: S,
        line: u32,
        first: u32,
        (way, ways): (u32, u32),
    ) -> T {
        let (b, batch) = (size.get() as u32, Self::batch::<S, F>());
        let Part { first_slot, rows, width, .. } = self.part;
        let first_column_slot = first_slot + quotient(line as usize, size.get()) as u32;
        let values = simt::offset(self.values, line, 1);
        let mut sum = T::ZERO;
        let mut first_entry = first + way * batch as u32;
        while first_entry < width {
            // Entries past the end repeat the last one's values, times zero: that needs no branch.
            let mut columns = [PADDING; BATCH];
            let mut panels = [values; BATCH];
            for j in 0..batch {
                let entry = first_entry + j as u32;
                let offset = entry.min(width - 1) * rows;
                let column = simt::offset(self.columns, first_column_slot + offset, 1).get(0);
                columns[j] = if entry < width { column } else { PADDING };
                panels[j] = values.at((first_slot + offset) as usize * size.get().pow(2));
            }
            for first_column in size.strips() {
                let mut entries = [[T::ZERO; LARGEST_FIXED]; BATCH];
                for j in 0..batch {
                    let strip = panels[j].at(first_column * (rows * b) as usize);
                    for column in 0..S::STRIP {
                        let value = simt::offset(strip, rows, column as u32 * b);
                        entries[j][column] = simt::load_streaming(value);
                    }
                }
                let x = Self::gather::<S, F>(self.x.at(first_column), b, &columns);
                for j in 0..batch {
                    for column in 0..S::STRIP {
                        sum = entries[j][column].mul_add(x[j][column], sum);
                    }
                }
            }
            first_entry += ways * batch as u32;
        }
        sum
    }

    /// A strip of `x` for each column of a batch, all polled together.
    #[inline(always)]
    unsafe fn gather<S: BlockSize, F: Source>(
        x: Ptr<T>,
        block_size: u32,
        columns: &[u32; BATCH],
    ) -> [Strip<T>; BATCH] {
        let mut strips = [[T::ZERO; LARGEST_FIXED]; BATCH];
        loop {
            for j in 0..Self::batch::<S, F>() {
                if columns[j] != PADDING {
                    for row in 0..S::STRIP {
                        strips[j][row] =
                            F::peek(x.at(columns[j] as usize * block_size as usize + row));
                    }
                }
            }
            let mut pending = false;
            for j in 0..Self::batch::<S, F>() {
                for row in 0..S::STRIP {
                    pending |= F::POLLS && simt::is_pending(strips[j][row]);
                }
            }
            if !pending {
                return strips;
            }
            simt::pause();
        }
    }

    /// [`RowSum::lane`] for a whole warp and a fixed block size: lane `l` gets line `l`.
    /// Where the slice leaves lanes idle, they take a share of its long rows.
    #[inline(always)]
    pub unsafe fn warp<S: BlockSize, F: Source>(&self, size: S, first: u32) -> T {
        let lines = self.part.rows * size.get() as u32;
        let (mut line, mut way, mut ways) = (simt::lane() as u32, 0, 1);
        if self.part.width > first + Self::batch::<S, F>() as u32 && 2 * lines <= WARP as u32 {
            // The largest power of two whose shares fit in the warp.
            ways = 1 << ((lines - 1).leading_zeros() - (WARP as u32 - 1).leading_zeros());
            way = (quotient(line as usize, lines as usize) as u32).min(ways - 1);
            line -= way * lines;
        }
        let mut sum = T::ZERO;
        if line < lines {
            sum = self.lane::<S, F>(size, line, first, (way, ways));
        }
        while ways > 1 {
            ways /= 2;
            sum = sum + simt::shuffle(sum, simt::lane() + (ways * lines) as usize);
        }
        sum
    }

    /// Starts to fetch the part's values and columns.
    #[inline(always)]
    pub unsafe fn prefetch(&self, size: impl BlockSize) {
        self.part.prefetch(self.values, size.get().pow(2));
        self.part.prefetch(self.columns, 1);
    }
}
