//! Times each phase of a solve: warm, synchronised medians, with the data already on the device.

use std::time::{Duration, Instant};

pub use crate::dense::run_dense;
use crate::{
    DenseMatrix, DeviceChoice, Error, Extras, Milliseconds, Options, Precond, Report, Result,
    Scalar, Solver, SparseMatrix, Unsolved,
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
#[inline(never)]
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
    let mut ms = solver.report().ms;
    let options = Options { device: DeviceChoice::Open(device.clone()), ..options.clone() };

    let (all, mut x) = (device.upload(b.values())?, device.zeros(b.values().len())?);
    let shortfall = time_solves(&mut ms, || solver.solve_many_on_device(&all, &mut x))?;
    let report = solver.report().clone();
    drop((all, x));
    time_steps(&mut solver, a, b.column(0), &options, &mut ms)?;
    drop(solver);
    ms.analyze = Some(median_ms(|| Solver::analyze(a, None, &options, extras))?);
    with_times(report, ms, shortfall)
}

/// Returns how the solves fell short, if they did.
pub(crate) fn time_solves(
    ms: &mut Milliseconds,
    mut solve: impl FnMut() -> Result<()>,
) -> Result<Option<Box<Unsolved>>> {
    let mut shortfall = None;
    ms.solve = Some(median_ms(|| match solve() {
        Err(Error::NotSolved(unsolved)) => Ok(shortfall.replace(unsolved)),
        other => other.map(|()| None),
    })?);
    Ok(shortfall)
}

pub(crate) fn with_times(
    report: Report,
    ms: Milliseconds,
    shortfall: Option<Box<Unsolved>>,
) -> Result<Report> {
    let report = Report { ms, ..report };
    match shortfall {
        None => Ok(report),
        Some(mut unsolved) => {
            unsolved.report = report;
            Err(Error::NotSolved(unsolved))
        }
    }
}

/// Times updates, the preconditioner or the factor, and the product.
fn time_steps<T: Scalar>(
    solver: &mut Solver<T>,
    a: &SparseMatrix<T>,
    b: &[T],
    options: &Options,
    ms: &mut Milliseconds,
) -> Result<()> {
    let device = solver.device().clone();
    let values = [device.upload(a.values())?, device.upload(&changed(a.values())?)?];
    ms.factor = Some(median_ms(|| solver.update_on_device(&values[0]))?);
    let mut turn = 0;
    ms.refactor = Some(median_ms(|| {
        turn += 1;
        solver.update_on_device(&values[turn % 2])
    })?);
    let (method, b, mut x) = (&mut solver.method, device.upload(b)?, device.zeros(b.len())?);
    let finish = |queued: axeb_core::Result<()>| queued.and_then(|()| device.synchronize());
    if options.precond != Precond::None {
        ms.apply = Some(median_ms(|| finish(method.precondition(&b, &mut x)))?);
    }
    ms.spmv = Some(median_ms(|| finish(method.multiply(&b, &mut x)))?);
    Ok(())
}

/// Values that differ from the matrix's in every nonzero entry, and are as easy to factor.
pub(crate) fn changed<T: Scalar>(values: &[T]) -> axeb_core::Result<Vec<T>> {
    axeb_core::memory::collect(values.iter().map(|value| value.scaled(0.97)))
}
