//! Times sparse Cholesky on both sides.

use std::time::Instant;

use axeb::{Buffer, Device, DeviceChoice, Method, Options, Random, Residual, Solver, SparseMatrix};

use crate::Result;
use crate::measurement::three_digits;
use crate::peer::Real;
use crate::peer::cudss::Cudss;
use crate::peer::triangular::default_stream;
use crate::problem::Problem;
use crate::triangular::synchronized_ms;

const HEADER: &str = "| problem | analysis | first solution | refactor | solve 1 | solve 32 | nnz(L), M | Gflop | peak MB | backward error |";
pub const STANDARD_SET: [&str; 7] = [
    "poisson2d:100",
    "poisson2d:1000",
    "poisson3d:64",
    "poisson3d:100",
    "elasticity3d:40",
    "mesh2d:1000000",
    "mesh3d:300000",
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

impl<T: Real> Factorization<T> for Solver<T> {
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

/// Prints a row for each problem. The peer is left out where it is not installed.
pub fn print_table(problems: &[Problem], with_peer: bool, on_cpu: bool) -> Result<()> {
    let device = if on_cpu { Device::cpu(None)? } else { default_stream()? };
    let with_peer =
        with_peer && Cudss::<f64>::load().inspect_err(|why| println!("no cuDSS: {why}")).is_ok();
    println!("{device}, in ms\n\n{HEADER}\n{}|", "|---".repeat(HEADER.matches('|').count() - 1));
    for problem in problems {
        let a = problem.load()?.a;
        let cells = match problem.is_single {
            true => compare(&device, &a.cast::<f32>()?, with_peer)?,
            false => compare(&device, &a, with_peer)?,
        };
        println!("| {problem} | {} |", cells.join(" | "));
    }
    Ok(())
}

fn compare<T: Real>(device: &Device, a: &SparseMatrix<T>, with_peer: bool) -> Result<Vec<String>> {
    let options = Options {
        method: Method::Cholesky,
        device: DeviceChoice::Open(device.clone()),
        ..Options::default()
    };
    let (ours, our_error) = measure(device, a, a.values(), || Ok(Solver::new(a, &options)?))?;
    if !with_peer {
        return Ok(ours
            .into_iter()
            .map(three_digits)
            .chain([format!("{our_error:.0e}")])
            .collect());
    }
    device.release_memory();
    let peer = Cudss::load()?.with_matrix(device, a)?;
    let (theirs, their_error) = measure(device, a, peer.lower().values(), || peer.factor())?;
    let cell = |(ours, theirs): (f64, f64)| match theirs.is_nan() {
        true => three_digits(ours),
        false => format!(
            "{} / {}, {}",
            three_digits(ours),
            three_digits(theirs),
            three_digits(theirs / ours)
        ),
    };
    Ok(ours
        .into_iter()
        .zip(theirs)
        .map(cell)
        .chain([format!("{our_error:.0e} / {their_error:.0e}")])
        .collect())
}

/// A row of the table, and the backward error. `values` are those that the side takes.
fn measure<T: Real, F: Factorization<T>>(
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
