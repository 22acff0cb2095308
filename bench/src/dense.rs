//! Times dense LU and Cholesky beside cuSOLVER.

use std::time::Instant;

use axeb::io::{AnyMatrix, Matrix};
use axeb::{
    DenseMatrix, DenseSolver, Device, FactorPrecision, Method, Options, Part, Random, Residual,
    Storage,
};

use crate::measurement::{side_by_side, three_digits};
use crate::peer::CudaScalar;
use crate::peer::cusolver::Cusolver;
use crate::peer::triangular::default_stream;
use crate::problem::Problem;
use crate::table::header;
use crate::triangular::synchronized_ms;
use crate::{GPU, Result};

const COLUMNS: [&str; 5] = ["problem", "factor", "solve", "both", "backward error"];
pub const STANDARD_SET: [&str; 7] = [
    "dense:1024",
    "dense:4096",
    "dense:16384",
    "dense:32768",
    "cdense:1024",
    "cdense:4096",
    "cdense:16384",
];
const PEER_RUNS: usize = 3;

/// The times to factor and to solve, and the backward error.
type Figures = [f64; 3];

/// Prints rows for each problem: its LU, and Cholesky of a positive definite matrix made from it.
pub fn print_table(
    problems: &[Problem],
    with_peer: bool,
    (devices, is_mixed): (usize, bool),
) -> Result<()> {
    let (device, ours) = (default_stream()?, Device::gpus(&vec![GPU; devices])?);
    println!("{device}, in ms\n\n{}", header(&COLUMNS));
    for problem in problems {
        let devices = (&ours[..], with_peer.then_some(&device), is_mixed);
        match (problem.matrix()?, problem.is_single) {
            (AnyMatrix::Real(Matrix::Dense(a)), false) => print_rows(problem, a, devices)?,
            (AnyMatrix::Real(Matrix::Dense(a)), true) => {
                print_rows(problem, a.cast::<f32>()?, devices)?
            }
            (AnyMatrix::Complex(Matrix::Dense(a)), false) => print_rows(problem, a, devices)?,
            _ => {
                return Err(
                    format!("{problem} is not dense, or is complex in single precision").into()
                );
            }
        }
    }
    Ok(())
}

fn print_rows<T: CudaScalar>(
    problem: &Problem,
    mut a: DenseMatrix<T>,
    (devices, peer, is_mixed): (&[Device], Option<&Device>, bool),
) -> Result<()> {
    for method in [Method::Lu, Method::Cholesky] {
        if method == Method::Cholesky {
            a = definite(&a)?;
        }
        let b = a.multiply(&Random::new(0).vector(a.rows())?)?;
        let cells = |[factor, solve, error]: Figures| [factor, solve, factor + solve, error];
        let ours = cells(measure_ours(devices, &a, &b, method, FactorPrecision::Auto)?);
        devices[0].release_memory();
        let theirs =
            peer.map(|device| measure_peer(device, &a, &b, method)).transpose()?.map(cells);
        let times = (0..3).map(|cell| match theirs {
            Some(theirs) => side_by_side((ours[cell], theirs[cell])),
            None => three_digits(ours[cell]),
        });
        let errors =
            [Some(ours), theirs].into_iter().flatten().map(|cells| format!("{:.1e}", cells[3]));
        let (times, errors) =
            (times.collect::<Vec<_>>().join(" | "), errors.collect::<Vec<_>>().join(" / "));
        println!("| {problem}, {method} | {times} | {errors} |");
        for precision in
            [FactorPrecision::F32, FactorPrecision::Tf32].into_iter().filter(|_| is_mixed)
        {
            let [factor, solve, both, error] =
                cells(measure_ours(devices, &a, &b, method, precision)?);
            devices[0].release_memory();
            let times = [factor, solve, both].map(three_digits).join(" | ");
            println!("| {problem}, {method} from {precision} | {times} | {error:.1e} |");
        }
    }
    Ok(())
}

/// `A + A'`, with enough on its diagonal to outweigh the gallery's deviation.
fn definite<T: CudaScalar>(a: &DenseMatrix<T>) -> Result<DenseMatrix<T>> {
    let (n, mirror) = (a.rows(), a.transposed()?);
    let mut values: Vec<T> =
        a.values().iter().zip(mirror.values()).map(|(&a, b)| a + b.conj()).collect();
    let shift = T::from_real(250.0 * (n as f64).sqrt());
    values.iter_mut().step_by(n + 1).for_each(|value| *value = *value + shift);
    Ok(DenseMatrix::new(n, n, values)?)
}

fn measure_ours<T: CudaScalar>(
    devices: &[Device],
    a: &DenseMatrix<T>,
    b: &[T],
    method: Method,
    factor_precision: FactorPrecision,
) -> Result<Figures> {
    let (device, n) = (&devices[0], a.rows());
    let mut solver = DenseSolver::on_devices(
        devices,
        n,
        &Options { method, factor_precision, ..Options::default() },
    )?;
    let (values, given, mut x) = (device.upload(a.values())?, device.upload(b)?, device.zeros(n)?);
    let factor = synchronized_ms(device, || {
        Ok(solver.update_with(|matrix| matrix.copy_from(&values, Storage::ByColumns(n)))?)
    })?;
    let solve =
        synchronized_ms(device, || Ok(solver.solve_on_device(Part::Whole, &given, &mut x)?))?;
    Ok([factor, solve, Residual::of_dense(a, &x.to_vec()?, b)?.backward_error])
}

/// It factors in place, and the copy before each run is not timed.
fn measure_peer<T: CudaScalar>(
    device: &Device,
    a: &DenseMatrix<T>,
    b: &[T],
    method: Method,
) -> Result<Figures> {
    let (values, given) = (device.upload(a.values())?, device.upload(b)?);
    let (mut factor, mut x) = (device.duplicate(&values)?, device.duplicate(&given)?);
    let peer = Cusolver::new(&factor, a.rows(), method == Method::Cholesky)?;
    let mut runs = [[0.0; PEER_RUNS + 1]; 2];
    for run in 0..=PEER_RUNS {
        factor.copy_from(&values)?;
        x.copy_from(&given)?;
        for (phase, times) in runs.iter_mut().enumerate() {
            device.synchronize()?;
            let began = Instant::now();
            if phase == 0 {
                peer.factor(&mut factor)?
            } else {
                peer.solve(&factor, &mut x)?
            }
            device.synchronize()?;
            times[run] = began.elapsed().as_secs_f64() * 1e3;
        }
    }
    let [factor, solve] = runs.map(|[_warm_up, mut times @ ..]| {
        times.sort_by(f64::total_cmp);
        times[PEER_RUNS / 2]
    });
    Ok([factor, solve, Residual::of_dense(a, &x.to_vec()?, b)?.backward_error])
}
