//! What can be told of the matrix without a factor: the sizes of its lines, and its symmetry.

use axeb_core::{Error, Result, Scalar, memory};
use axeb_device::{Device, Launch};
use axeb_kernels::dense::{CompareMirrors, LINE_LANES, LineSize, MeasureLines, View, WeighParts};
use axeb_kernels::entry::Declared;
use axeb_kernels::{Ptr, Sums, first_marked};
use rayon::prelude::*;

use crate::deal::{Deal, Run};
use crate::{Operation, System, routines};

/// The rows of a task on the CPU.
const TASK_LINES: usize = 256;
/// With several devices, mirror images are fetched in pieces of about so many entries.
const MIRROR_ENTRIES: usize = 1 << 18;
/// Parts of a complex number are alike in size within this factor.
const PART_SPREAD: f64 = 16.0;

/// The most that are fetched at once.
pub(crate) fn mirror_entries(deal: Deal) -> usize {
    let tile = deal.tile;
    if deal.devices == 1 { 0 } else { (tile * tile).min(MIRROR_ENTRIES + tile) }
}

/// Runs a kernel whose items are the rows of a view.
///
/// # Safety
///
/// As for [`Launch::run`].
pub(crate) unsafe fn along_rows(device: &Device, kernel: impl Declared, rows: usize) -> Result<()> {
    let launch = Launch::new(kernel, rows).threads_per_item(LINE_LANES).resident_threads(512);
    let tasks = (0..rows.div_ceil(TASK_LINES)).into_par_iter();
    let piece = |task: usize| task * TASK_LINES..rows.min((task + 1) * TASK_LINES);
    // SAFETY, throughout: the caller's contract, and the rows are independent.
    match device.gpu_info() {
        Some(_) => unsafe { launch.run(device) },
        None => unsafe {
            launch.run_ordered(
                device,
                |_| unreachable!("the CPU has no grids"),
                |run| {
                    device.install(rows, || tasks.for_each(|task| _ = run(piece(task))));
                    Sums::ZERO
                },
            )
        },
    }
}

impl<T: Scalar> System<T> {
    /// Those of the rows of what an operation makes of the matrix, with a factor for each column.
    pub fn measure(
        &mut self,
        operation: Operation,
        scales: Option<&[f64]>,
    ) -> Result<Vec<LineSize>> {
        let (deal, is_plain) = (self.matrix.deal, operation == Operation::Plain);
        let len = if is_plain { self.matrix.rows() } else { deal.columns };
        for (index, site) in self.sites.iter_mut().enumerate() {
            site.sizes.clear()?;
            scales.map(|scales| site.scales.write(scales)).transpose()?;
            for run in deal.runs_of(index, 0..deal.columns) {
                let matrix = operation.of(self.matrix.view(&run));
                let (top, left) =
                    if is_plain { (0, run.columns.start) } else { (run.columns.start, 0) };
                let scales = if scales.is_some() { site.scales.ptr().at(left) } else { Ptr::NULL };
                let kernel = MeasureLines { matrix, scales, sizes: site.sizes.ptr().at(top) };
                // SAFETY: the site has a scale and a size for each row and column.
                unsafe { along_rows(&site.device, kernel, matrix.rows)? };
            }
        }
        let (mut sizes, mut share): (Vec<LineSize>, _) = (memory::zeros(len)?, memory::zeros(len)?);
        for site in &self.sites {
            site.sizes.read(&mut share)?;
            sizes.iter_mut().zip(&share).for_each(|(size, &share)| *size = size.and(share));
        }
        Ok(sizes)
    }

    /// [`System::measure`] without factors, which is kept. An entry that is not finite is an error.
    pub fn sizes(&mut self, operation: Operation) -> Result<&[LineSize]> {
        let side = usize::from(operation != Operation::Plain);
        if self.sizes[side].is_none() {
            let sizes = self.measure(operation, None)?;
            let is_suspect = |size: &LineSize| size.total.is_nan() || size.largest.is_infinite();
            if let Some(row) = sizes.iter().position(is_suspect).filter(|_| side == 0) {
                self.check_finite(row)?;
            }
            self.home.largest[side]
                .write(&memory::collect(sizes.iter().map(|size| size.largest))?)?;
            self.sizes[side] = Some(sizes);
        }
        Ok(self.sizes[side].as_ref().expect("they were measured"))
    }

    fn check_finite(&self, row: usize) -> Result<()> {
        let mut entries: Vec<T> = memory::zeros(self.matrix.columns())?;
        self.matrix.read_block(row..row + 1, 0..entries.len(), &mut entries, 1)?;
        let column = entries.iter().position(|entry| !entry.abs().is_finite());
        column
            .map_or(Ok(()), |column| Err(Error::EntryNotFinite { row, column, precision: T::NAME }))
    }

    /// Whether it is in complex double precision on a GPU, and the two parts of most entries are alike
    /// in size. Three real products for a complex one would drown a far smaller part, such as the
    /// derivative that a complex step carries.
    pub(crate) fn has_even_parts(&self) -> Result<bool> {
        let (site, matrix) = (&self.sites[0], self.matrix.part(0));
        let is_complex_double = size_of::<T>() > size_of::<f64>();
        // Without a second panel there is no update.
        if !is_complex_double || site.urgent == site.device || matrix.is_empty() {
            return Ok(false);
        }
        let kernel = WeighParts { matrix, spread: PART_SPREAD, result: site.result.ptr() };
        // SAFETY: both are the site's.
        unsafe { Launch::new(kernel, matrix.rows).run(&site.device)? };
        Ok(site.result.first()?.0[0] > 0.5 * matrix.rows as f64)
    }

    /// That of the matrix.
    pub fn diagonal(&self) -> Result<Vec<T>> {
        self.team().diagonal_of(|run| self.matrix.view(run))
    }

    /// The row and column of the first entry that keeps a square matrix from being Hermitian. The
    /// tolerance is relative to the diagonal.
    pub fn find_asymmetry(
        &mut self,
        diagonal: &[T],
        tolerance: f64,
    ) -> Result<Option<(usize, usize)>> {
        let (deal, rows) = (self.matrix.deal, self.matrix.rows());
        assert!(deal.columns == rows && diagonal.len() == rows);
        let roots = memory::collect(diagonal.iter().map(|entry| entry.abs().sqrt()))?;
        for site in &mut self.sites {
            site.scales.write(&roots)?;
            site.result.clear()?;
        }
        for run in deal.runs(0..rows) {
            deal.runs(run.columns.start..rows)
                .try_for_each(|other| self.compare(&run, other, tolerance))?;
        }
        let mut highest = 0.0;
        for site in &self.sites {
            highest = site.result.first()?.0[0].max(highest);
        }
        Ok(first_marked(highest).map(|place| (place % rows, place / rows)))
    }

    /// Compares a run's entries in the rows of another run with their mirror images.
    fn compare(&self, run: &Run, other: Run, tolerance: f64) -> Result<()> {
        let (site, is_near) = (&self.sites[run.owner], run.owner == other.owner);
        let step =
            if is_near { other.columns.len() } else { MIRROR_ENTRIES.div_ceil(run.columns.len()) };
        for first in other.columns.clone().step_by(step) {
            let piece = self.matrix.deal.first_run(first..other.columns.end.min(first + step));
            let mut image = self.matrix.view(&piece).some_rows(run.columns.clone());
            let room =
                site.device.scratch::<T>(if is_near { 0 } else { image.rows * image.columns })?;
            // SAFETY, throughout: each view is inside its buffer, and on the device that is named.
            if !is_near {
                let fetched = View::by_columns(room.ptr(), (image.rows, image.columns), image.rows);
                unsafe {
                    routines::send(
                        (&site.device, fetched),
                        (self.matrix.device(piece.owner), image),
                    )?
                };
                image = fetched;
            }
            let kernel = CompareMirrors {
                block: self.matrix.view(run).some_rows(piece.columns),
                mirror: image.transposed(),
                corner: [first, run.columns.start],
                rows: self.matrix.rows(),
                roots: site.scales.ptr(),
                tolerance,
                result: site.result.ptr(),
            };
            unsafe {
                Launch::new(kernel, kernel.block.pass_items())
                    .resident_threads(512)
                    .run(&site.device)?
            };
        }
        Ok(())
    }
}
