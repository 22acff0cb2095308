//! Times sparse Cholesky, LDL' and LU on both sides.

use std::time::Instant;

use axeb::{Buffer, Device, DeviceChoice, Options, Random, Residual, Solver, SparseMatrix};

use crate::Result;
use crate::kind::Kind;
use crate::measurement::{side_by_side, three_digits};
use crate::peer::CudaScalar;
use crate::peer::cudss::Cudss;
use crate::peer::triangular::default_stream;
use crate::problem::{Problem, with_matrix};
use crate::table::header;
use crate::triangular::synchronized_ms;

const COLUMNS: [&str; 11] = [
    "problem",
    "method",
    "analysis",
    "first solution",
    "refactor",
    "solve 1",
    "solve 32",
    "nnz(factor), M",
    "Gflop",
    "peak MB",
    "backward error",
];
pub const STANDARD_SET: [&str; 10] = [
    "poisson2d:100",
    "poisson2d:1000",
    "poisson3d:64",
    "poisson3d:100",
    "elasticity3d:40",
    "mesh2d:1000000",
    "mesh3d:300000",
    "kkt:40",
    "convdiff3d:64",
    "helmholtz3d:64",
];
const MANY: usize = 32;
/// A first solution is timed so often, after one to warm up.
const FIRST_SOLUTIONS: usize = 3;

/// One side of the comparison, once it has analysed and factored.
pub trait Factorization<T> {
    fn refactor(&mut self, values: &Buffer<T>) -> Result<()>;
    fn solve(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()>;
    fn figures(&self) -> Result<Figures>;
}

pub struct Figures {
    pub analysis_ms: f64,
    pub nnz: f64,
    pub flops: Option<f64>,
    pub peak_bytes: f64,
}

impl<T: CudaScalar> Factorization<T> for Solver<T> {
    fn refactor(&mut self, values: &Buffer<T>) -> Result<()> {
        Ok(self.update_on_device(values)?)
    }

    fn solve(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        Ok(self.solve_many_on_device(b, x)?)
    }

    fn figures(&self) -> Result<Figures> {
        let report = self.report();
        Ok(Figures {
            analysis_ms: report.ms.analyze.unwrap_or(f64::NAN),
            nnz: report.factor_nnz.unwrap_or(0) as f64,
            flops: report.factor_flops,
            peak_bytes: report.peak_device_bytes.or(report.factor_bytes).unwrap_or(0) as f64,
        })
    }
}

/// Prints a row for each problem.
pub fn print_table(problems: &[Problem], with_peer: bool, on_cpu: bool) -> Result<()> {
    let device = if on_cpu { Device::cpu(None)? } else { default_stream()? };
    println!("{device}, in ms\n\n{}", header(&COLUMNS));
    let mut failures = 0;
    for problem in problems {
        match with_matrix!(problem, |a| compare(&device, a, with_peer)) {
            Ok(cells) => println!("| {problem} | {} |", cells.join(" | ")),
            Err(error) => {
                println!("| {problem} | FAILED: {error} |");
                failures += 1;
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of the problems failed").into()) }
}

fn compare<T: CudaScalar>(
    device: &Device,
    a: &SparseMatrix<T>,
    with_peer: bool,
) -> Result<Vec<String>> {
    let (kind, (ours, our_error)) = measure_ours(device, a, Kind::of(a)?)?;
    let mut cells = vec![kind.factorization()?.to_string()];
    if with_peer {
        device.release_memory();
        let peer = Cudss::load()?.with_matrix(device, a, kind)?;
        let (theirs, their_error) = measure(device, a, peer.values(), || peer.factor())?;
        cells.extend(ours.into_iter().zip(theirs).map(side_by_side));
        cells.push(format!("{our_error:.0e} / {their_error:.0e}"));
    } else {
        cells.extend(ours.into_iter().map(three_digits));
        cells.push(format!("{our_error:.0e}"));
    }
    Ok(cells)
}

/// [`measure`] for axeb, and the kind that the matrix proves to be.
fn measure_ours<T: CudaScalar>(
    device: &Device,
    a: &SparseMatrix<T>,
    kind: Kind,
) -> Result<(Kind, (Vec<f64>, f64))> {
    let options = Options {
        method: kind.factorization()?,
        device: DeviceChoice::Open(device.clone()),
        ..Options::default()
    };
    match measure(device, a, a.values(), || Ok(Solver::new(a, &options)?)) {
        Err(error) if kind == Kind::PositiveDefinite && is_indefinite(&*error) => {
            measure_ours(device, a, Kind::Hermitian)
        }
        measured => Ok((kind, measured?)),
    }
}

fn is_indefinite(error: &(dyn std::error::Error + 'static)) -> bool {
    matches!(
        error.downcast_ref(),
        Some(axeb::Error::Failed(axeb::Cause::NotPositiveDefinite { .. }))
    )
}

/// A row of the table, and the backward error. `values` are those that the side takes.
fn measure<T: CudaScalar, F: Factorization<T>>(
    device: &Device,
    a: &SparseMatrix<T>,
    values: &[T],
    factor: impl Fn() -> Result<F>,
) -> Result<(Vec<f64>, f64)> {
    let (rows, exact) = (a.rows(), Random::new(0).vector::<T>(a.rows())?);
    let host_b = a.multiply(&exact)?;
    let (b, mut x) = (device.upload(&host_b)?, device.zeros(rows)?);
    let mut first_solution = || {
        let began = Instant::now();
        let mut side = factor()?;
        side.solve(&b, &mut x)?;
        device.synchronize()?;
        Ok::<_, Box<dyn std::error::Error>>((began.elapsed().as_secs_f64() * 1e3, side))
    };
    let (mut runs, mut side) = (Vec::new(), first_solution()?.1);
    for _ in 0..FIRST_SOLUTIONS {
        drop(side);
        let ms;
        (ms, side) = first_solution()?;
        runs.push((ms, side.figures()?));
    }
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (first_ms, figures) = runs.swap_remove(FIRST_SOLUTIONS / 2);

    let one_ms = synchronized_ms(device, || side.solve(&b, &mut x))?;
    let (all, mut all_x) = (device.upload(&host_b.repeat(MANY))?, device.zeros(MANY * rows)?);
    let many_ms = synchronized_ms(device, || side.solve(&all, &mut all_x))?;
    let mut last = vec![T::ZERO; rows];
    all_x.read_at((MANY - 1) * rows, &mut last)?;
    let errors = [Residual::of(a, &x.to_vec()?, &host_b)?, Residual::of(a, &last, &host_b)?];

    let changed: Vec<T> = values.iter().map(|value| value.scaled(0.97)).collect();
    let (values, mut turn) = ([device.upload(values)?, device.upload(&changed)?], 0);
    let refactor_ms = synchronized_ms(device, || {
        turn += 1;
        side.refactor(&values[turn % 2])
    })?;
    let Figures { analysis_ms, nnz, flops, peak_bytes } = figures;
    let sizes = [nnz / 1e6, flops.unwrap_or(f64::NAN) / 1e9, peak_bytes / 1e6];
    let times = [analysis_ms, first_ms, refactor_ms, one_ms, many_ms];
    Ok((
        times.into_iter().chain(sizes).collect(),
        errors[0].backward_error.max(errors[1].backward_error),
    ))
}
