//! Times each phase of a solve: warm, synchronised medians, with the data already on the device.

use std::time::{Duration, Instant};

use crate::selection::Selection;
use crate::{
    Buffer, DenseMatrix, Device, DeviceChoice, Error, Extras, Options, Precond, Preconditioner,
    Report, Result, Scalar, Solver, SparseMatrix,
};

/// A phase is repeated for about this long, within the bounds below.
const PHASE_TIME: Duration = Duration::from_millis(300);
const SAMPLES: std::ops::RangeInclusive<usize> = 3..=101;

/// The median time of `work` in milliseconds, after one run to warm up. `work` waits for its own
/// results, and returns anything whose disposal should not be timed.
pub fn median_ms<R, E>(
    mut work: impl FnMut() -> std::result::Result<R, E>,
) -> std::result::Result<f64, E> {
    work()?;
    let (began, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < *SAMPLES.start()
        || (samples.len() < *SAMPLES.end() && began.elapsed() < PHASE_TIME)
    {
        let start = Instant::now();
        let _kept = work()?;
        samples.push(start.elapsed().as_secs_f64() * 1e3);
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}

/// Benchmarks the solution of `A X = B`. A solve that falls short is timed too, and is then an
/// [`Error::NotSolved`] whose report has the times.
pub fn run<T: Scalar>(
    a: &SparseMatrix<T>,
    b: &DenseMatrix<T>,
    options: &Options,
) -> Result<Report> {
    run_with_extras(a, b, options, &Extras::default())
}

/// [`run`] for [`Solver::with_extras`].
pub fn run_with_extras<T: Scalar>(
    a: &SparseMatrix<T>,
    b: &DenseMatrix<T>,
    options: &Options,
    extras: &Extras<T>,
) -> Result<Report> {
    axeb_core::require!(b.columns() > 0, "there is no right-hand side to time");
    // The first solver settles the device, and its report has the memory of one solver alone.
    let mut solver = Solver::with_extras(a, options, extras)?;
    let device = solver.device().clone();
    let Report { why, mut ms, .. } = solver.report().clone();
    let options = Options { device: DeviceChoice::Open(device.clone()), ..options.clone() };

    let columns = (0..b.columns()).map(|column| device.upload(b.column(column)));
    let columns = columns.collect::<std::result::Result<Vec<_>, _>>()?;
    let mut x = device.zeros(a.rows())?;
    let mut solved = None;
    ms.solve = Some(median_ms(|| {
        solved = Some(solve_each(&mut solver, &columns, &mut x)?);
        Ok::<_, Error>(())
    })?);
    drop(solver);

    let selection = Selection::new(a.rows(), &options, extras, None)?;
    ms.analyze = Some(median_ms(|| Solver::analyze(a, &options, &selection))?);
    let values = [device.upload(a.values())?, upload_changed(a, &device)?];
    let mut system = Preconditioner::of_any_kind(a, &options, &selection)?;
    ms.factor = Some(median_ms(|| system.update_on_device(&values[0]))?);
    let mut turn = 0;
    ms.refactor = Some(median_ms(|| {
        turn += 1;
        system.update_on_device(&values[turn % 2])
    })?);
    let finish = |queued: Result<()>| queued.and_then(|()| Ok(device.synchronize()?));
    if options.precond != Precond::None {
        ms.apply = Some(median_ms(|| finish(system.apply_on_device(&columns[0], &mut x)))?);
    }
    ms.spmv = Some(median_ms(|| finish(system.multiply_on_device(&columns[0], &mut x)))?);

    let (report, shortfall) = solved.expect("the solve was timed");
    let report = Report { why, ms, ..report };
    match shortfall {
        None => Ok(report),
        Some(mut unsolved) => {
            unsolved.report = report;
            Err(Error::NotSolved(unsolved))
        }
    }
}

/// The report over all right-hand sides, and the first that fell short.
fn solve_each<T: Scalar>(
    solver: &mut Solver<T>,
    columns: &[Buffer<T>],
    x: &mut Buffer<T>,
) -> Result<(Report, Option<Box<crate::Unsolved>>)> {
    let (mut report, mut shortfall) = (None::<Report>, None);
    for b in columns {
        match solver.solve_on_device(b, x) {
            Err(Error::NotSolved(unsolved)) => shortfall = shortfall.or(Some(unsolved)),
            other => other?,
        }
        match &mut report {
            Some(report) => report.include(solver.report()),
            None => report = Some(solver.report().clone()),
        }
    }
    Ok((report.expect("there is a right-hand side"), shortfall))
}

/// Values that differ from the matrix's in every nonzero entry, and are as easy to factor.
fn upload_changed<T: Scalar>(a: &SparseMatrix<T>, device: &Device) -> Result<Buffer<T>> {
    let changed = axeb_core::memory::collect(a.values().iter().map(|value| value.scaled(0.97)))?;
    Ok(device.upload(&changed)?)
}
