//! True residuals, in twice the precision of `f64`. Their sums pass from one device to the next.

use std::ops::Range;

use axeb_core::{Residual, Result, Scalar, Tolerance, memory, norm};
use axeb_device::{Buffer, Launch};
use axeb_kernels::dense::{CopyBlock, FinishResidual, Norm, Norms, SubtractLines, View};

use crate::measure::along_rows;
use crate::system::MOST_PARTS;
use crate::{Operation, System, routines};

/// One pass over the matrix serves so many right-hand sides.
const TOGETHER: usize = 4;
/// The rows in each part of a residual, at least.
const PART_ROWS: usize = 4;

/// From so many right-hand sides on, a plain product is tried first.
const MANY_SIDES: usize = 16;

fn smallest_normal<T: Scalar>() -> f64 {
    if size_of::<T>() == size_of::<T::Wide>() {
        f64::MIN_POSITIVE
    } else {
        f32::MIN_POSITIVE.into()
    }
}

impl<T: Scalar> System<T> {
    /// Waits, and measures `b - A x` in some columns. There must be room for them. A column of `b` that
    /// is not finite has no residual.
    pub fn residuals(
        &mut self,
        operation: Operation,
        b: &Buffer<T>,
        x: &Buffer<T>,
        columns: Range<usize>,
    ) -> Result<Vec<Option<Residual>>> {
        let (b, x) = (self.vectors("b", b, columns.clone())?, self.vectors("x", x, columns)?);
        let norms = self.measure_residuals(operation, b, x)?;
        self.summarize(operation, &norms)
    }

    /// [`System::residuals`] for many columns by one plain product, if they all meet the tolerance even
    /// with the worst that its rounding could hide.
    pub fn quick_residuals(
        &mut self,
        operation: Operation,
        (b, x): (&Buffer<T>, &Buffer<T>),
        columns: Range<usize>,
        tolerance: &Tolerance,
    ) -> Result<Option<Vec<Option<Residual>>>> {
        if columns.len() < MANY_SIDES || self.sites.len() > 1 {
            return Ok(None);
        }
        let (b, x) = (self.vectors("b", b, columns.clone())?, self.vectors("x", x, columns)?);
        self.sites[0].products.fill_bytes(0..b.rows * b.columns, 0)?;
        let mut norms = self.finish_residuals(operation, b, x)?;

        // Row `i` is wrong by at most `(n + 4) eps (|b_i| + |x|inf sum_j |a_ij|)`, or by what underflows.
        let (sizes, terms) = (self.sizes(operation)?, b.rows as f64 + 4.0);
        let totals = norm(&memory::collect(sizes.iter().map(|size| size.total))?);
        let weighted_totals =
            norm(&memory::collect(sizes.iter().map(|size| size.total / size.largest))?);
        let least = sizes.iter().map(|size| size.largest).fold(1.0, f64::min);
        let underflow = terms * terms * smallest_normal::<T>();
        let passes = |norms: &Norms, [r, weighted_r]: [f64; 2]| {
            let (b, weighted_b, x) =
                (norms.b.euclidean(), norms.weighted_b.euclidean(), norms.x.largest);
            let norm = r + terms * T::EPSILON * (b + x * totals) + underflow;
            let weighted = weighted_r
                + terms * T::EPSILON * (weighted_b + x * weighted_totals)
                + underflow / least;
            tolerance.accepts(&Residual {
                norm,
                relative: norm / b,
                row_scaled: weighted / weighted_b,
                backward_error: 0.0,
            })
        };
        if !norms.iter().all(|norms| passes(norms, [0.0; 2])) {
            return Ok(None);
        }

        let (device, r) = (self.device(), self.sites[0].sides(b.columns));
        // SAFETY: the vectors were checked, and the site has room for them.
        device.install(b.rows * b.rows, || unsafe {
            routines::copy(device, CopyBlock::new(r, b))?;
            routines::subtract_product(device, [r, operation.of(self.matrix.part(0)), x], false)
        })?;
        for (norms, of_r) in norms.iter_mut().zip(self.finish_residuals(operation, r, x)?) {
            (norms.r, norms.weighted_r) = (of_r.r, of_r.weighted_r);
        }
        let is_sure = norms
            .iter()
            .all(|norms| passes(norms, [norms.r, norms.weighted_r].map(Norm::euclidean)));
        is_sure.then(|| self.summarize(operation, &norms)).transpose()
    }

    pub(crate) fn measure_residuals(
        &mut self,
        operation: Operation,
        b: View<T>,
        x: View<T>,
    ) -> Result<Vec<Norms>> {
        self.subtract_products(operation, x)?;
        self.finish_residuals(operation, b, x)
    }

    /// So many residuals, of those that were last measured.
    pub(crate) fn residual_view(&self, count: usize) -> View<T> {
        let rows = self.matrix.rows();
        assert!(self.home.residuals.len() >= rows * count);
        View::by_columns(self.home.residuals.ptr(), (rows, count), rows)
    }

    /// Adds `b` to the first site's products.
    pub(crate) fn finish_residuals(
        &mut self,
        operation: Operation,
        b: View<T>,
        x: View<T>,
    ) -> Result<Vec<Norms>> {
        self.sizes(operation)?;
        let parts = (MOST_PARTS / b.columns.max(1)).min(b.rows / PART_ROWS).max(1);
        let kernel = FinishResidual {
            products: self.sites[0].products.ptr(),
            b,
            x,
            r: self.residual_view(b.columns),
            largest: self.home.largest[usize::from(operation != Operation::Plain)].ptr(),
            parts,
            norms: self.home.norms.ptr(),
        };
        // SAFETY: the vectors were checked, and the rest has room for them.
        unsafe { Launch::new(kernel, parts * b.columns).resident_threads(512).run(self.device())? };
        let mut norms: Vec<Norms> = memory::zeros(parts * b.columns)?;
        self.home.norms.read(&mut norms)?;
        let of_column = |parts: &[Norms]| parts[1..].iter().copied().fold(parts[0], Norms::and);
        memory::collect(norms.chunks(parts).map(of_column))
    }

    pub(crate) fn summarize(
        &mut self,
        operation: Operation,
        norms: &[Norms],
    ) -> Result<Vec<Option<Residual>>> {
        let norm = self.sizes(operation)?.iter().map(|size| size.total).fold(0.0, f64::max);
        let of_column = |&Norms { r, weighted_r, b, weighted_b, x }: &Norms| {
            b.largest.is_finite().then(|| Residual {
                norm: r.euclidean(),
                relative: Residual::ratio(r.euclidean(), b.euclidean()),
                row_scaled: Residual::ratio(weighted_r.euclidean(), weighted_b.euclidean()),
                backward_error: Residual::ratio(r.largest, norm * x.largest + b.largest),
            })
        };
        memory::collect(norms.iter().map(of_column))
    }

    /// The first of the residuals that were last measured.
    pub fn read_residual(&self, r: &mut [T]) -> Result<()> {
        self.home.residuals.read(r)
    }

    /// Leaves `-A X` on the first device, which takes its turn last.
    fn subtract_products(&mut self, operation: Operation, x: View<T>) -> Result<()> {
        let (deal, len, last) = (self.matrix.deal, x.rows * x.columns, self.sites.len() - 1);
        // SAFETY, throughout: each site has room for `x` and its products.
        unsafe {
            routines::copy(self.device(), CopyBlock::new(self.sites[0].sides(x.columns), x))?
        };
        self.sites[last].products.fill_bytes(0..len, 0)?;
        for index in (0..=last).rev() {
            self.team().pass_sides(0, index, x.columns)?;
            if let [site, earlier, ..] = &mut self.sites[index..] {
                site.products.copy_range(0, &earlier.products, 0..len)?;
            }
            for run in deal.runs_of(index, 0..deal.columns) {
                let (site, matrix) = (&self.sites[index], operation.of(self.matrix.view(&run)));
                let (x, top) = match operation {
                    Operation::Plain => (site.sides(x.columns).some_rows(run.columns), 0),
                    _ => (site.sides(x.columns), run.columns.start),
                };
                let (whole, pitch) = (x.columns / TOGETHER * TOGETHER, deal.columns);
                for side in (0..whole).step_by(TOGETHER).chain(whole..x.columns) {
                    let residuals = site.products.ptr().at(side * pitch + top);
                    let (device, x) = (&site.device, x.some_columns(side..x.columns));
                    match side < whole {
                        true => unsafe {
                            along_rows(
                                device,
                                SubtractLines::<T, TOGETHER> { matrix, x, residuals, pitch },
                                matrix.rows,
                            )?
                        },
                        false => unsafe {
                            along_rows(
                                device,
                                SubtractLines::<T, 1> { matrix, x, residuals, pitch },
                                matrix.rows,
                            )?
                        },
                    }
                }
            }
        }
        Ok(())
    }
}
