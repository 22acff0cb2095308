//! Panels: the columns that are factored together, and then update all later ones.

use std::ops::Range;

use axeb_core::{Result, Scalar};
use axeb_device::{Device, GpuInfo};
use axeb_kernels::Ptr;
use axeb_kernels::dense::{CopyBlock, ExchangeRows, Move, SubstituteRows, Triangular, View};
use axeb_kernels::frontal::Verdict;

use crate::Form;
use crate::deal::{Deal, Run};
use crate::routines::{self, Triangle, cpu, gpu};
use crate::site::Site;

/// Each step passes over the rest of its panel, so a GPU factors one that is both taller and wider by halves.
const WHOLE_SHAPE: (usize, usize) = (2048, 256);

#[derive(Clone)]
pub(crate) struct Panel {
    pub run: Run,
    /// The columns in each of its steps.
    step: usize,
}

/// Wide panels make the updates efficient, and narrow ones are sooner ready. On a GPU, the last takes all
/// that is left, once its updates would be too short to hide the next behind.
fn width(form: Form, gpu: Option<&GpuInfo>, rows: usize, columns: usize) -> usize {
    let size = rows.saturating_mul(columns).isqrt();
    match (form, gpu) {
        (Form::Lu, None) if size < 3000 => 128,
        (_, None) => 256,
        (Form::Lu, Some(_)) if size <= 1024 => size.max(1),
        (Form::Lu, Some(_)) if size <= 6000 => 128,
        (Form::Lu, Some(_)) if size <= 9000 => 256,
        (Form::Lu, Some(_)) if size <= 16_384 => 512,
        (Form::Cholesky, Some(_)) if size <= 6144 => size,
        (Form::Cholesky, Some(_)) if size <= 9000 => 512,
        (_, Some(_)) => 1024,
    }
}

impl Panel {
    /// Those of a matrix with so many rows, given the device that has each.
    pub fn all<T: Scalar>(form: Form, rows: usize, deal: Deal, devices: &[Device]) -> Vec<Self> {
        let (pivots, mut first, mut panels) = (rows.min(deal.columns), 0, Vec::new());
        while first < pivots {
            let gpu = devices[deal.first_run(first..pivots).owner].gpu_info();
            let width = width(form, gpu, rows - first, deal.columns - first);
            let run = deal.first_run(first..pivots.min(first + width));
            let step = gpu.map_or(width, |gpu| gpu::step_columns::<T>(gpu, rows - first));
            first = run.columns.end;
            panels.push(Self { run, step });
        }
        panels
    }

    /// Those of each form.
    pub fn of_forms<T: Scalar>(
        forms: &[Form],
        rows: usize,
        deal: Deal,
        devices: &[Device],
    ) -> Vec<(Form, Self)> {
        let of_form = |&form| {
            Self::all::<T>(form, rows, deal, devices).into_iter().map(move |panel| (form, panel))
        };
        forms.iter().flat_map(of_form).collect()
    }

    pub fn first(&self) -> usize {
        self.run.columns.start
    }

    pub fn width(&self) -> usize {
        self.run.columns.len()
    }

    /// Each step's columns of the panel.
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.width()).step_by(self.step).map(|first| first..self.width().min(first + self.step))
    }

    /// They have the same steps.
    fn halves(&self) -> [Self; 2] {
        let middle = (self.width() / 2).next_multiple_of(self.step);
        [0..middle, middle..self.width()].map(|part| {
            let [columns, local] = [&self.run.columns, &self.run.local]
                .map(|whole| whole.start + part.start..whole.start + part.end);
            Self { run: Run { owner: self.run.owner, columns, local }, step: self.step }
        })
    }

    /// Its own place, from the diagonal down.
    pub fn view<T: Scalar>(&self, owner: &Site<T>) -> View<T> {
        let factor = owner.factor();
        factor.block(self.first()..factor.rows, self.run.local.clone())
    }

    /// Queues its factorisation on its owner's urgent stream.
    pub fn factor<T: Scalar>(&self, form: Form, owner: &Site<T>) -> Result<()> {
        let (device, panel) = (&owner.urgent, self.view(owner));
        let moves = owner.moves.ptr().at(self.first());
        // SAFETY, throughout: the site has room for any of its panels.
        match (form, device.gpu_info()) {
            (Form::Lu, Some(_)) if panel.rows > WHOLE_SHAPE.0 && panel.columns > WHOLE_SHAPE.1 => {
                let [left, right] = self.halves();
                left.factor(form, owner)?;
                unsafe {
                    left.update_lu(left.view(owner), (owner, device), right.run.local.clone())?
                };
                right.factor(form, owner)?;
                right.exchange(owner, device, left.run.local)
            }
            (Form::Lu, Some(_)) => self.steps().try_for_each(|step| unsafe {
                eliminate_on_gpu(
                    owner,
                    panel.some_rows(step.start..panel.rows),
                    moves.at(step.start),
                    step,
                )
            }),
            (Form::Lu, None) => unsafe {
                let columns = View::by_columns(
                    owner.arena.ptr(),
                    (panel.rows, panel.columns),
                    owner.arena_pitch(),
                );
                routines::copy(device, CopyBlock::new(columns, panel))?;
                cpu::eliminate(
                    columns,
                    0..panel.columns,
                    std::slice::from_raw_parts_mut(moves.0, panel.columns),
                );
                routines::copy(device, CopyBlock::new(panel, columns))
            },
            (Form::Cholesky, Some(_)) => unsafe {
                gpu::cholesky(device, panel, self.first(), owner.cholesky_room())
            },
            (Form::Cholesky, None) => unsafe {
                if let Err(column) = cpu::cholesky(panel) {
                    let verdict = owner.verdict.ptr();
                    verdict.set(0, verdict.get(0).and(Verdict::of_fault(self.first() + column)));
                }
                Ok(())
            },
        }
    }

    /// Queues its exchanges in some of a site's own columns.
    pub fn exchange<T: Scalar>(
        &self,
        site: &Site<T>,
        device: &Device,
        local: Range<usize>,
    ) -> Result<()> {
        let (factor, moves) = (site.factor(), site.moves.ptr().at(self.first()));
        let (matrix, len) = (factor.block(self.first()..factor.rows, local), self.width());
        // SAFETY, throughout: the moves are this panel's, and stay within its rows.
        match device.gpu_info() {
            _ if matrix.is_empty() => {}
            Some(_) => unsafe {
                gpu::exchange_rows(device, ExchangeRows { matrix, moves, len, width: self.step })?
            },
            None => unsafe { cpu::exchange_rows(matrix, std::slice::from_raw_parts(moves.0, len)) },
        }
        Ok(())
    }

    /// Queues LU's update of some of a site's own columns, which come after the panel.
    ///
    /// # Safety
    ///
    /// `panel` is the factored panel, on that site.
    pub unsafe fn update_lu<T: Scalar>(
        &self,
        panel: View<T>,
        (site, device): (&Site<T>, &Device),
        local: Range<usize>,
    ) -> Result<()> {
        self.exchange(site, device, local.clone())?;
        let columns = site.factor().block(self.first()..self.first() + panel.rows, local);
        let (top, below) = (0..self.width(), self.width()..panel.rows);
        let triangle =
            Triangle { square: panel.some_rows(top.clone()), is_lower: true, is_unit: true };
        let views =
            [columns.some_rows(below.clone()), panel.some_rows(below), columns.some_rows(top)];
        // SAFETY: the caller's contract.
        unsafe {
            routines::solve(device, triangle, views[2])?;
            site.update(device, views, false)
        }
    }

    /// The same for Cholesky, and one run of columns.
    ///
    /// # Safety
    ///
    /// As above.
    pub unsafe fn update_cholesky<T: Scalar>(
        &self,
        panel: View<T>,
        (site, device): (&Site<T>, &Device),
        run: Run,
    ) -> Result<()> {
        let target = site.factor().block(run.columns.start..self.first() + panel.rows, run.local);
        let left = panel.some_rows(run.columns.start - self.first()..panel.rows);
        let right = left.some_rows(0..run.columns.len()).adjoint();
        // SAFETY: the caller's contract.
        unsafe { site.update(device, [target, left, right], true) }
    }
}

/// Eliminates one step, and brings the rest of the panel up to date. `rows` start with the step's.
unsafe fn eliminate_on_gpu<T: Scalar>(
    owner: &Site<T>,
    rows: View<T>,
    moves: Ptr<Move>,
    step: Range<usize>,
) -> Result<()> {
    let (device, columns) = (&owner.urgent, rows.some_columns(step.clone()));
    let (top, below) = (0..step.len(), step.len()..rows.rows);
    let triangle = Triangular { square: columns.some_rows(top.clone()), is_unit: true };
    let later = rows.some_columns(step.end..rows.columns);
    // SAFETY: the caller's contract.
    unsafe {
        gpu::eliminate_step(device, columns, moves, owner.mailbox())?;
        gpu::substitute_rows(
            device,
            SubstituteRows { matrix: rows, moves, triangle, skipped: [step.start, step.end] },
        )?;
        let views =
            [later.some_rows(below.clone()), columns.some_rows(below), later.some_rows(top)];
        routines::subtract_product(device, views, false)
    }
}
