//! Sparse products: the pattern once, and the values as often as they change.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axeb_core::{MAX_BLOCKS, Result, Scalar, memory};
use axeb_device::{Buffer, Device};
use axeb_kernels::Ptr;
use axeb_kernels::amg::{Adjoint, Blocks, HELD_ROWS, MergeRows, MultiplyEntries, Rows};
use axeb_kernels::block::prefetch_line;
use axeb_kernels::entry::vectorized;
use rayon::prelude::*;

use crate::store::{BUSY_LANES, Pattern, Store, in_teams};

/// A task on the CPU has at least so many entries of `A`, and there are at most so many for a thread.
const TASK_ENTRIES: usize = 1 << 13;
const THREAD_TASKS: usize = 4;
/// The CPU fetches so many entries of `A` ahead.
const AHEAD: usize = 8;
/// The rows of `B` that a lane of a GPU merges on average, which leaves cursors for longer rows of `A`.
const LANE_ROWS: usize = HELD_ROWS - 1;
/// So many on a multiprocessor have registers for those cursors.
const MERGING_THREADS: usize = 512;

/// The patterns of `A` and `B`, and the number of columns of `B`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub left: &'a Pattern,
    pub right: &'a Pattern,
    pub columns: usize,
}

/// Fetches the rows of `B` that later entries of `A` name, as they may lie anywhere. Returns where one
/// of them starts.
#[inline(always)]
unsafe fn look_ahead((left, len): (Rows, usize), right: Rows, entry: usize) -> usize {
    // SAFETY: the caller vouches for the patterns, and `entry` is below `len`.
    unsafe {
        let row_after = |entries: usize| left.columns.index((entry + entries).min(len - 1));
        prefetch_line(right.starts.at(row_after(2 * AHEAD)), false);
        let first = right.starts.index(row_after(AHEAD));
        prefetch_line(right.columns.at(first), false);
        first
    }
}

impl Product<'_> {
    /// That of `A B`, or `None` if it has over `most` entries. `wanted` is as in [`MergeRows`].
    pub fn pattern(self, store: &Store, wanted: Ptr<u32>, most: usize) -> Result<Option<Pattern>> {
        let mut starts = store.lasting(self.left.count + 1)?;
        let merge = if store.device.gpu_info().is_some() { Self::merge } else { Self::mark };
        let columns = merge(self, store, (&mut starts, wanted), most.min(MAX_BLOCKS))?;
        Ok(columns.map(|columns| Pattern::new(starts, columns)))
    }

    fn merge(
        self,
        store: &Store,
        (starts, wanted): (&mut Buffer<u32>, Ptr<u32>),
        most: usize,
    ) -> Result<Option<Buffer<u32>>> {
        let (rows, lanes_log) = (self.left.count, self.left.lanes_log(self.left.count, LANE_ROWS));
        let merge = |starts: &Buffer<u32>, columns| {
            let (left, right, result) = (self.left.rows, self.right.rows, store.result.ptr());
            let product = Rows { starts: starts.ptr(), columns };
            let kernel = MergeRows { left, right, wanted, product, lanes_log, result };
            // SAFETY: the crate's.
            unsafe { in_teams(kernel, rows, lanes_log).run(store.device) }
        };
        merge(starts, Ptr::NULL)?;
        let len = store.count()?;
        if len > most {
            return Ok(None);
        }
        starts.fill_bytes(rows..rows + 1, 0)?;
        starts.scan(false)?;
        let columns = store.lasting(len)?;
        if len > 0 {
            merge(starts, columns.ptr())?;
        }
        Ok(Some(columns))
    }

    fn tasks(self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        let most = THREAD_TASKS * rayon::current_num_threads();
        let (rows, tasks) = (self.left.count, (self.left.len / TASK_ENTRIES).clamp(1, most));
        let run = move |task: usize| rows * task / tasks..rows * (task + 1) / tasks;
        (0..tasks).into_par_iter().with_max_len(1).map(run)
    }

    /// On the CPU, each column is marked with the last row that had it. Only the rows of a square
    /// product are sorted, as no search needs the others.
    fn mark(
        self,
        store: &Store,
        (starts, wanted): (&mut Buffer<u32>, Ptr<u32>),
        most: usize,
    ) -> Result<Option<Buffer<u32>>> {
        let (left, right, lengths) = (self.left.rows, self.right.rows, starts.ptr());
        let total = AtomicUsize::new(0);
        // SAFETY, throughout: the crate's, and each row has one task.
        let pieces = self.tasks().map(|rows| unsafe {
            let mut marks: Vec<u32> = memory::zeros(self.columns)?;
            let (mut found, mut piece): (Vec<u32>, _) =
                (memory::zeros(self.columns + 1)?, Vec::new());
            for row in rows.clone() {
                let is_wanted = !wanted.is_given() || wanted.get(row) < wanted.get(row + 1);
                let (mark, mut len) = (row as u32 + 1, 0);
                for entry in if is_wanted { left.entries(row) } else { 0..0 } {
                    look_ahead((left, self.left.len), right, entry);
                    for other in right.entries(left.columns.index(entry)) {
                        let column = right.columns.get(other);
                        *found.get_unchecked_mut(len) = column;
                        len += usize::from(
                            std::mem::replace(marks.get_unchecked_mut(column as usize), mark)
                                != mark,
                        );
                    }
                }
                if self.columns == self.left.count {
                    found[..len].sort_unstable();
                }
                lengths.set(row, len as u32);
                memory::reserve(&mut piece, len)?;
                piece.extend_from_slice(&found[..len]);
                if total.load(Relaxed) + piece.len() > most {
                    break;
                }
            }
            total.fetch_add(piece.len(), Relaxed);
            Ok((rows.start, piece))
        });
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        if total.into_inner() > most {
            return Ok(None);
        }
        let columns = store.lasting::<u32>(store.accumulate(starts)?)?;
        let first = columns.ptr();
        pieces.into_par_iter().filter(|(_, piece)| !piece.is_empty()).for_each(
            |(row, piece)| unsafe {
                first
                    .at(lengths.index(row))
                    .0
                    .copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            },
        );
        Ok(Some(columns))
    }

    /// Queues the values of `C = A B`, whose pattern is `pattern`.
    pub fn multiply<T: Scalar>(
        self,
        device: &Device,
        (left, right): (Adjoint<T>, Blocks<T>),
        (pattern, values): (&Pattern, Ptr<T>),
    ) -> Result<()> {
        let product = pattern.with(values, (left.blocks.height, right.width));
        if device.gpu_info().is_none() {
            let on_cpu = CpuProduct { left, left_len: self.left.len, right, product };
            // SAFETY: the crate's, and each row has one task.
            return self.tasks().try_for_each(|rows| unsafe { on_cpu.rows(rows, self.columns) });
        }
        let rows = pattern.count * product.height;
        let lanes_log = self.left.lanes_log(BUSY_LANES, LANE_ROWS);
        let pieces = BUSY_LANES / (rows << lanes_log).max(1);
        let spread_log = pieces.min(pattern.len / pattern.count.max(1)).max(1).ilog2();
        let items = rows << spread_log;
        let kernel = MultiplyEntries { left, right, product, spread_log, lanes_log };
        // SAFETY: the crate's.
        unsafe { in_teams(kernel, items, lanes_log).resident_threads(MERGING_THREADS).run(device) }
    }
}

#[derive(Clone, Copy)]
struct CpuProduct<T> {
    left: Adjoint<T>,
    left_len: usize,
    right: Blocks<T>,
    product: Blocks<T>,
}

impl<T: Scalar> CpuProduct<T> {
    unsafe fn rows(self, rows: Range<usize>, columns: usize) -> Result<()> {
        let shape = [self.product.height, self.right.height, self.product.width];
        let mut sums: Vec<T> = memory::zeros(columns * shape[0] * shape[2])?;
        let sums = Ptr(sums.as_mut_ptr());
        // SAFETY: the caller's contract.
        vectorized(
            #[inline(always)]
            move || unsafe {
                match shape {
                    [1, 1, 1] => self.sum_rows(rows, sums, [1, 1, 1]),
                    [3, 3, 3] => self.sum_rows(rows, sums, [3, 3, 3]),
                    [3, 3, 6] => self.sum_rows(rows, sums, [3, 3, 6]),
                    [6, 3, 6] => self.sum_rows(rows, sums, [6, 3, 6]),
                    [6, 6, 6] => self.sum_rows(rows, sums, [6, 6, 6]),
                    _ => self.sum_rows(rows, sums, shape),
                }
            },
        );
        Ok(())
    }

    /// `sums` is a row of zero blocks, and is left so.
    #[inline(always)]
    unsafe fn sum_rows(self, rows: Range<usize>, sums: Ptr<T>, [height, depth, width]: [usize; 3]) {
        let left = Adjoint { blocks: self.left.blocks.shaped(height, depth), ..self.left };
        let (right, product) =
            (self.right.shaped(depth, width), self.product.shaped(height, width));
        let sums = Blocks { values: sums, ..product };
        // SAFETY: the caller's contract.
        unsafe {
            for row in rows.filter(|&row| !product.rows.entries(row).is_empty()) {
                for entry in left.blocks.rows.entries(row) {
                    let later = look_ahead((left.blocks.rows, self.left_len), right.rows, entry);
                    prefetch_line(right.line(later, 0), false);
                    if left.sources.is_given() {
                        let source = left.sources.index((entry + AHEAD).min(self.left_len - 1));
                        prefetch_line(left.blocks.line(source, 0), false);
                        prefetch_line(right.line(later, 0).cast::<u8>().at(64), false);
                    }
                    let others = right.rows.entries(left.blocks.rows.columns.index(entry));
                    for line in 0..height {
                        Self::add_line(left, (entry, line), (right, others.clone()), sums);
                    }
                }
                for entry in product.rows.entries(row) {
                    let from = sums.line(product.rows.columns.index(entry), 0);
                    for index in 0..height * width {
                        product.line(entry, 0).set(index, from.at(index).0.replace(T::ZERO));
                    }
                }
            }
        }
    }

    /// Adds one line of a block of `A`, times some blocks of `B`.
    #[inline(always)]
    unsafe fn add_line(
        left: Adjoint<T>,
        (entry, line): (usize, usize),
        (right, others): (Blocks<T>, Range<usize>),
        sums: Blocks<T>,
    ) {
        /// The longest line that is held in registers.
        const HELD: usize = 6;
        // SAFETY: the caller's contract.
        unsafe {
            for top in (0..right.height.div_ceil(HELD)).map(|turn| turn * HELD) {
                let (depth, mut factors) = (HELD.min(right.height - top), [T::ZERO; HELD]);
                (0..depth).for_each(|inner| factors[inner] = left.get(entry, line, top + inner));
                for other in others.clone() {
                    let to = sums.line(right.rows.columns.index(other), line);
                    for column in 0..right.width {
                        let mut sum = to.get(column);
                        for (inner, factor) in factors.iter().enumerate().take(depth) {
                            sum = factor.mul_add(right.line(other, top + inner).get(column), sum);
                        }
                        to.set(column, sum);
                    }
                }
            }
        }
    }
}
