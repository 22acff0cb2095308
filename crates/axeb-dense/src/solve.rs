//! Solves with the factor. The right-hand sides travel to the device that has the next columns.

use std::ops::Range;

use axeb_core::{Result, Scalar};
use axeb_device::Buffer;
use axeb_kernels::Ptr;
use axeb_kernels::dense::{CopyBlock, View};

use crate::deal::Run;
use crate::routines::{self, Triangle, gpu};
use crate::team::Team;
use crate::{Form, Operation, System};

/// A GPU sweeps through a triangle for each of up to so many right-hand sides.
const MOST_SWEEPS: usize = 8;

/// A stored triangle of the factor, and what is done to it.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    is_lower: bool,
    is_transposed: bool,
    is_conjugated: bool,
}

impl Side {
    /// The two that make up an operation, in the order of the solve.
    pub fn both(form: Form, operation: Operation) -> [Self; 2] {
        let is_plain = operation == Operation::Plain;
        match form {
            Form::Lu => [is_plain, !is_plain].map(|is_lower| Self {
                is_lower,
                is_transposed: !is_plain,
                is_conjugated: operation == Operation::Adjoint,
            }),
            Form::Cholesky => [false, true].map(|is_transposed| Self {
                is_lower: true,
                is_transposed,
                is_conjugated: is_transposed != (operation == Operation::Transposed),
            }),
        }
    }

    fn is_forward(self) -> bool {
        self.is_lower != self.is_transposed
    }
}

impl<T: Scalar> System<T> {
    /// Queues a solve for some columns of `b`, into the same of `x`. There must be room for them: see
    /// [`System::reserve_sides`].
    pub fn solve(
        &self,
        operation: Operation,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        columns: Range<usize>,
    ) -> Result<()> {
        self.solve_with(operation, &Side::both(self.factors()?.form, operation), b, x, columns)
    }

    /// The same with Cholesky's `L` alone, or with its adjoint.
    pub fn solve_half(
        &self,
        is_adjoint: bool,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        columns: Range<usize>,
    ) -> Result<()> {
        assert_eq!(self.factors()?.form, Form::Cholesky);
        let side = Side::both(Form::Cholesky, Operation::Plain)[usize::from(is_adjoint)];
        self.solve_with(Operation::Plain, &[side], b, x, columns)
    }

    fn solve_with(
        &self,
        operation: Operation,
        sides: &[Side],
        b: &Buffer<T>,
        x: &mut Buffer<T>,
        columns: Range<usize>,
    ) -> Result<()> {
        let (b, x) = (self.vectors("b", b, columns.clone())?, self.vectors("x", x, columns)?);
        let (factors, device, y) = (self.factors()?, self.device(), self.sites[0].sides(b.columns));
        assert!(!factors.is_narrow, "such a factor only refines");
        let (enter, leave) = self.passages(operation, (y, b), (x, y))?;
        // SAFETY: the vectors were checked, and the rest is the system's own.
        device.install(b.rows * b.rows, || unsafe {
            routines::copy(device, enter)?;
            self.team().solve(factors.form, sides, b.columns)?;
            routines::copy(device, leave)
        })
    }

    /// The copies into a solve and out of it, each given as `(to, from)`. One permutes and scales.
    pub(crate) fn passages<U: Scalar>(
        &self,
        operation: Operation,
        enter: (View<U>, View<T>),
        leave: (View<T>, View<U>),
    ) -> Result<(CopyBlock<U, T>, CopyBlock<T, U>)> {
        let (enter, leave) = (CopyBlock::new(enter.0, enter.1), CopyBlock::new(leave.0, leave.1));
        let order =
            if self.factors()?.form == Form::Lu { self.home.order.ptr() } else { Ptr::NULL };
        let scales = self.home.row_scales.ptr();
        Ok(match operation {
            Operation::Plain => (CopyBlock { order, scales, ..enter }, leave),
            _ => (enter, CopyBlock { order, scales, scatters: true, ..leave }),
        })
    }
}

impl<T: Scalar> Team<'_, T> {
    /// Queues a solve for so many right-hand sides of the first site, in their place.
    pub fn solve(self, form: Form, sides: &[Side], count: usize) -> Result<()> {
        let mut holder = 0;
        for &side in sides {
            let mut runs = self.deal.runs(0..self.deal.columns);
            while let Some(run) = if side.is_forward() { runs.next() } else { runs.next_back() } {
                self.pass_sides(std::mem::replace(&mut holder, run.owner), run.owner, count)?;
                self.solve_run(form, side, run, count)?;
            }
        }
        self.pass_sides(holder, 0, count)
    }

    fn solve_run(self, form: Form, side: Side, run: Run, count: usize) -> Result<()> {
        let (site, rows) = (&self.sites[run.owner], self.rows);
        let (device, y) = (&site.device, site.sides(count));
        let block = |rows: Range<usize>| {
            let stored: View<T> =
                site.factor().block(rows, run.local.clone()).conjugated_if(side.is_conjugated);
            if side.is_transposed { stored.transposed() } else { stored }
        };
        let others = if side.is_lower { run.columns.end..rows } else { 0..run.columns.start };
        let (beside, own, rest) =
            (block(others.clone()), y.some_rows(run.columns.clone()), y.some_rows(others));
        let is_unit = form == Form::Lu && side.is_lower;
        let triangle =
            Triangle { square: block(run.columns.clone()), is_lower: side.is_forward(), is_unit };
        // SAFETY: all of it is the site's own.
        unsafe {
            if side.is_transposed {
                routines::subtract_product(device, [own, beside, rest], false)?;
            }
            if device.gpu_info().is_some() && count <= MOST_SWEEPS {
                for column in 0..count {
                    gpu::sweep(
                        device,
                        triangle,
                        own.some_columns(column..column + 1),
                        site.sweep_room(),
                    )?;
                }
            } else {
                routines::solve(device, triangle, own)?;
            }
            if !side.is_transposed {
                routines::subtract_product(device, [rest, beside, own], false)?;
            }
        }
        Ok(())
    }
}
