//! Times each phase of a dense solve.

use axeb_core::require;
use axeb_dense::Storage;

use super::DenseSolver;
use crate::bench::{changed, median_ms, time_solves, with_times};
use crate::{DenseMatrix, Options, Part, Report, Result, Scalar};

/// [`crate::bench::run`] for a dense matrix. New values come from the first device.
#[inline(never)]
pub fn run_dense<T: Scalar>(
    a: &DenseMatrix<T>,
    b: &DenseMatrix<T>,
    options: &Options,
) -> Result<Report> {
    require!(b.columns() > 0, "there is no right-hand side to time");
    let mut solver = DenseSolver::new(a, options)?;
    let (device, mut ms) = (solver.device().clone(), solver.report().ms);
    let (all, mut x) = (device.upload(b.values())?, device.zeros(b.values().len())?);
    let shortfall = time_solves(&mut ms, || solver.solve_on_device(Part::Whole, &all, &mut x))?;
    let report = solver.report().clone();

    let (values, mut turn) =
        ([device.upload(a.values())?, device.upload(&changed(a.values())?)?], 0);
    let mut update = |turn: usize| {
        solver
            .update_with(|matrix| matrix.copy_from(&values[turn % 2], Storage::ByColumns(a.rows())))
    };
    ms.factor = Some(median_ms(|| update(0))?);
    ms.refactor = Some(median_ms(|| {
        turn += 1;
        update(turn)
    })?);
    drop((solver, values));
    ms.analyze = Some(median_ms(|| DenseSolver::<T>::with_rows(a.rows(), options))?);
    with_times(report, ms, shortfall)
}
