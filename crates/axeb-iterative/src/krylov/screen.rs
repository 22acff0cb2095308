//! Checks what a complete factor has given, for any number of columns, with one launch and one wait.

use std::ops::RangeInclusive;

use axeb_core::{Result, Scalar, count_columns, memory};
use axeb_device::{Buffer, GpuInfo, Grid, Launch};
use axeb_kernels::sliced::{MeasureColumns, TrueResidual};
use axeb_kernels::{Ptr, Sums};
use rayon::prelude::*;

use super::judge::Judge;
use super::workspace::{Scales, Workspace};
use crate::matrix::Matrix;
use crate::{HistoryEntry, Outcome, Stop, Stopping};

/// With `|b|^2` in this range, no square that counts overflows or underflows, though `b` is not scaled.
const SAFE_SQUARES: RangeInclusive<f64> = 1e-200..=1e200;
const UNSCALED: Scales = Scales { plain: 1.0, weighted: 1.0 };
/// A GPU's thread block, and those on a multiprocessor.
const THREADS: usize = 256;
const RESIDENT: usize = 4;
/// The rows of a task on the CPU.
const TASK_ROWS: usize = 1 << 13;
/// A launch takes no more of `x`, so that scattered reads find it in the cache.
const CACHED_BYTES: usize = 32 << 20;
/// A launch has room for at least so many columns, and for at most so many parts of them.
const LEAST_COLUMNS: usize = 32;
const MOST_ITEMS: usize = 1024;

/// Room for the sums of the parts of columns.
pub(super) struct Screen(Buffer<[Sums; 2]>);

impl Screen {
    pub fn new<T: Scalar>(matrix: &Matrix<T>) -> Result<Self> {
        let items = LEAST_COLUMNS * matrix.layout.rows().div_ceil(THREADS).max(1);
        matrix.layout.device.zeros(items.min(MOST_ITEMS)).map(Self)
    }

    /// For each column, the unscaled [`Workspace::true_residual`] of 0 and that of its `x`.
    pub fn measure<T: Scalar>(
        &self,
        matrix: &Matrix<T>,
        [b, x]: [&Buffer<T>; 2],
    ) -> Result<Vec<[Sums; 2]>> {
        let (device, rows) = (&matrix.layout.device, matrix.layout.rows());
        let all = count_columns("b", b.len(), rows)?;
        b.expect("b", device, all * rows)?;
        x.expect("x", device, all * rows)?;
        let cached = CACHED_BYTES / (rows * size_of::<T>()).max(1);
        let parts = self.parts(device.gpu_info(), rows, all.min(cached));
        let together = (self.0.len() / parts).min(cached).max(1);
        let mut totals = memory::zeros::<[Sums; 2]>(all)?;
        for (batch, totals) in totals.chunks_mut(together).enumerate() {
            let (first, count) = (batch * together * rows, totals.len());
            let vectors = [b.ptr().at(first), x.ptr().at(first), Ptr::NULL];
            let residual = matrix.residual_kernel(vectors, [1.0; 2], self.0.ptr().cast());
            // SAFETY: the columns were checked just now, and there is room for their parts.
            unsafe { run(matrix, MeasureColumns { residual, rows, count, parts })? };
            let mut found = memory::zeros(count * parts)?;
            self.0.read(&mut found)?;
            for part in found.chunks(count) {
                for (total, sums) in totals.iter_mut().zip(part) {
                    *total = [0, 1].map(|side| total[side].merge::<TrueResidual<T>>(sums[side]));
                }
            }
        }
        Ok(totals)
    }

    fn parts(&self, gpu: Option<&GpuInfo>, rows: usize, columns: usize) -> usize {
        let wanted = match gpu {
            Some(gpu) => rows
                .div_ceil(THREADS)
                .min(RESIDENT * gpu.multiprocessors / columns.clamp(1, LEAST_COLUMNS)),
            None => rows / TASK_ROWS,
        };
        wanted.clamp(1, self.0.len())
    }
}

/// # Safety
///
/// As for [`Launch::run`].
unsafe fn run<T: Scalar>(matrix: &Matrix<T>, kernel: MeasureColumns<T>) -> Result<()> {
    let (layout, items) = (&matrix.layout, kernel.count * kernel.parts);
    let launch = Launch::new(kernel, items).block_size(layout.block_size);
    let grid = Grid { blocks: items, threads: THREADS, shared_bytes: 0, resident: RESIDENT };
    let least = (TASK_ROWS * kernel.parts).div_ceil(kernel.rows.max(1));
    // SAFETY: the caller's contract, and the items are independent.
    unsafe {
        launch.run_ordered(
            &layout.device,
            |_| grid,
            |run| {
                (0..items)
                    .into_par_iter()
                    .with_min_len(least)
                    .for_each(|item| _ = run(item..item + 1));
                Sums::ZERO
            },
        )
    }
}

impl<T: Scalar> Workspace<T> {
    /// The outcome of each column whose `x` a solve would accept as it stands. It is empty unless the
    /// method is refinement.
    pub fn screen(
        &mut self,
        vectors: [&Buffer<T>; 2],
        stopping: &Stopping,
    ) -> Result<Vec<Option<Outcome>>> {
        let Some(screen) = self.screen.as_ref().filter(|_| self.recurrence.is_exact()) else {
            return Ok(Vec::new());
        };
        let outcome = |[b_norms, norms]: [Sums; 2]| {
            let judge = Judge::new(self, stopping.tolerance, UNSCALED, b_norms);
            let checked = judge.check(norms);
            let is_safe = b_norms.0[2..].iter().all(|square| SAFE_SQUARES.contains(square));
            (is_safe && judge.is_finished(&checked)).then_some(Outcome {
                stop: Stop::Converged,
                iterations: 0.0,
                restarts: 0,
                residual: checked.residual,
            })
        };
        let outcomes = memory::collect(
            screen.measure(&self.system.matrix, vectors)?.into_iter().map(outcome),
        )?;
        self.history.clear();
        if let Some(Some(Outcome { residual, .. })) = outcomes.last() {
            self.history
                .push(HistoryEntry { iteration: 0.0, relative_residual: residual.relative });
        }
        Ok(outcomes)
    }
}
