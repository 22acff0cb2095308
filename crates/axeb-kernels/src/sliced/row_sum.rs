//! `sum_k A_ik x_k` over one part of a slice: the inner loop of products and sweeps.

use super::{PADDING, Part};
use crate::block::{BlockSize, LARGEST_FIXED, Ready, Source, Strip, product};
use crate::ptr::{quotient, strided};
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
        for entry in (0..(self.part.end_slot - self.part.first_slot) as usize).rev() {
            let x = self.x.at(self.columns.index(self.part.panel_slot(entry)) * size.get());
            let block = self.part.block(size, self.values, entry, 0);
            let term = product::<T, S, Ready>(size, block, first_row, x);
            for row in 0..S::STRIP {
                sum[row] = sum[row] + term[row];
            }
        }
        sum
    }

    /// On the GPU: the sum for scalar row `line` of the slice, over the entries from `first` on.
    /// Of each `ways` batches of entries, it takes number `way`.
    #[inline(always)]
    pub unsafe fn lane<S: BlockSize, F: Source>(
        &self,
        size: S,
        line: usize,
        first: usize,
        (way, ways): (usize, usize),
    ) -> T {
        let batch = (96 / (S::STRIP * size_of::<T>())).clamp(1, BATCH);
        let row = quotient(line, size.get());
        let mut sum = T::ZERO;
        let mut first_entry = first + way * batch;
        while self.part.has(first_entry) {
            let mut columns = [PADDING; BATCH];
            for j in 0..batch {
                if self.part.has(first_entry + j) {
                    columns[j] = self.columns.get(self.part.panel_slot(first_entry + j) + row);
                }
            }
            for first_column in size.strips() {
                let mut values = [[T::ZERO; LARGEST_FIXED]; BATCH];
                for j in 0..batch {
                    if self.part.has(first_entry + j) {
                        let panel = self.part.block(size, self.values, first_entry + j, 0);
                        for column in 0..S::STRIP {
                            let value = panel.column(first_column + column).at(line);
                            values[j][column] = simt::load_streaming(value);
                        }
                    }
                }
                let x = self.gather::<S, F>(size, &columns, batch, first_column);
                for j in 0..batch {
                    for column in 0..S::STRIP {
                        sum = values[j][column].mul_add(x[j][column], sum);
                    }
                }
            }
            first_entry += ways * batch;
        }
        sum
    }

    /// A strip of `x` for each column of a batch, all polled together.
    #[inline(always)]
    unsafe fn gather<S: BlockSize, F: Source>(
        &self,
        size: S,
        columns: &[u32; BATCH],
        batch: usize,
        first_row: usize,
    ) -> [Strip<T>; BATCH] {
        loop {
            let mut x = [[T::ZERO; LARGEST_FIXED]; BATCH];
            for j in 0..batch {
                if columns[j] != PADDING {
                    for row in 0..S::STRIP {
                        x[j][row] =
                            F::peek(self.x.at(columns[j] as usize * size.get() + first_row + row));
                    }
                }
            }
            let mut pending = false;
            for j in 0..batch {
                for row in 0..S::STRIP {
                    pending |= F::POLLS && simt::is_pending(x[j][row]);
                }
            }
            if !pending {
                return x;
            }
            simt::pause();
        }
    }

    /// [`RowSum::lane`] for a whole warp and a fixed block size: lane `l` gets line `l`.
    /// Where the slice leaves lanes idle, they take a share of its long rows.
    #[inline(always)]
    pub unsafe fn warp<S: BlockSize, F: Source>(&self, size: S, first: usize) -> T {
        let lines = self.part.rows as usize * size.get();
        let (mut line, mut way, mut ways) = (simt::lane(), 0, 1);
        if self.part.has(first + BATCH) {
            while 2 * ways * lines <= WARP {
                ways *= 2;
            }
            way = quotient(line, lines).min(ways - 1);
            line -= way * lines;
        }
        let mut sum = T::ZERO;
        if line < lines {
            sum = self.lane::<S, F>(size, line, first, (way, ways));
        }
        while ways > 1 {
            ways /= 2;
            sum = sum + simt::shuffle(sum, simt::lane() + ways * lines);
        }
        sum
    }
}

/// Starts to fetch `len` consecutive values, the warp's lanes taking turns.
#[inline(always)]
pub(crate) unsafe fn prefetch_by_warp<T: Copy>(first: Ptr<T>, len: usize, stride_bytes: usize) {
    let step = stride_bytes / size_of::<T>();
    for index in strided(simt::lane() * step, len.min(PREFETCH_LIMIT / size_of::<T>()), WARP * step)
    {
        simt::prefetch(first.at(index));
    }
}

/// More bytes than this are a long row, which streams well enough by itself.
const PREFETCH_LIMIT: usize = 8192;
