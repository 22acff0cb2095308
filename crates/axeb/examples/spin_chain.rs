//! The steady state of a damped, driven chain of spins: GMRES on the Lindbladian as a sum of gates,
//! checked against a dense solve.
//!
//!     cargo run --release -p axeb --example spin_chain

use axeb::{
    C64, DenseMatrix, Device, Extras, Gate, GateSum, Method, Options, Result, Solver, State,
    StateKind,
};

const SPINS: usize = 4;
const COUPLING: f64 = 1.0;
const DRIVE: f64 = 0.7;
const DAMPING: f64 = 0.5;

const IDENTITY: [f64; 4] = [1.0, 0.0, 0.0, 1.0];
const X: [f64; 4] = [0.0, 1.0, 1.0, 0.0];
const Z: [f64; 4] = [1.0, 0.0, 0.0, -1.0];
const LOWERING: [f64; 4] = [0.0, 1.0, 0.0, 0.0];
const EXCITED: [f64; 4] = [0.0, 0.0, 0.0, 1.0];

fn kronecker(a: &[f64], b: &[f64]) -> Vec<f64> {
    let (n, m) = (a.len().isqrt(), b.len().isqrt());
    let entry = |i: usize, j: usize| a[i / m * n + j / m] * b[i % m * m + j % m];
    (0..a.len() * b.len()).map(|place| entry(place / (n * m), place % (n * m))).collect()
}

fn complex(matrix: &[f64]) -> Vec<C64> {
    matrix.iter().map(C64::from).collect()
}

/// `rho -> left rho transpose(right)`.
fn sandwich(left: &[f64], right: &[f64], targets: &[usize]) -> Result<Gate> {
    Gate::superoperator(complex(&kronecker(right, left)), targets)
}

fn lindbladian() -> Result<GateSum> {
    let mut sum = GateSum::new(StateKind::DensityMatrix, SPINS)?;
    let (both, neither) = (kronecker(&Z, &Z), kronecker(&IDENTITY, &IDENTITY));
    for spin in 0..SPINS {
        sum.add(-C64::I * DRIVE, &sandwich(&X, &IDENTITY, &[spin])?)?;
        sum.add(C64::I * DRIVE, &sandwich(&IDENTITY, &X, &[spin])?)?;
        sum.add(DAMPING, &sandwich(&LOWERING, &LOWERING, &[spin])?)?;
        sum.add(-DAMPING / 2.0, &sandwich(&EXCITED, &IDENTITY, &[spin])?)?;
        sum.add(-DAMPING / 2.0, &sandwich(&IDENTITY, &EXCITED, &[spin])?)?;
        if spin > 0 {
            sum.add(-C64::I * COUPLING, &sandwich(&both, &neither, &[spin - 1, spin])?)?;
            sum.add(C64::I * COUPLING, &sandwich(&neither, &both, &[spin - 1, spin])?)?;
        }
    }
    Ok(sum)
}

fn column(sum: &GateSum, index: usize) -> Result<Vec<C64>> {
    let cpu = Device::cpu(None)?;
    let (mut unit, mut image) = (cpu.zeros(sum.rows())?, cpu.zeros(sum.rows())?);
    unit.write_at(index, &[C64::ONE])?;
    sum.product()(&unit, &mut image)?;
    Ok(image.to_vec()?)
}

/// `L` is singular, but not on matrices of trace 0, which are all that it gives. So the correction to the
/// zero state, whose trace is 1, has trace 0 too.
fn by_gmres(sum: &GateSum) -> Result<Vec<C64>> {
    let b = Vec::from_iter(column(sum, 0)?.iter().map(|entry| -entry));
    let options = Options {
        method: Method::Gmres,
        restart: Some(100),
        rtol: Some(1e-12),
        ..Options::default()
    };
    let mut solver = Solver::matrix_free(&sum.operator(), &options, &Extras::default())?;
    let mut steady = solver.solve(&b)?;
    steady[0] += 1.0;
    println!("GMRES took {} iterations", solver.report().iterations.unwrap_or(0.0));
    Ok(steady)
}

/// The first equation follows from the others, so `trace = 1` takes its place.
fn by_dense_lu(sum: &GateSum) -> Result<Vec<C64>> {
    let (rows, mut values) = (sum.rows(), Vec::new());
    for index in 0..rows {
        values.extend(column(sum, index)?);
        values[index * rows] = f64::from(index % ((1 << SPINS) + 1) == 0).into();
    }
    let b = Vec::from_iter((0..rows).map(|row| C64::from(f64::from(row == 0))));
    axeb::solve(&DenseMatrix::new(rows, rows, values)?, &b)
}

fn main() -> Result<()> {
    let sum = lindbladian()?;
    let (steady, dense) = (by_gmres(&sum)?, by_dense_lu(&sum)?);
    let gap = axeb::norm(&Vec::from_iter(steady.iter().zip(&dense).map(|(a, b)| a - b)));
    println!("it differs from the dense solve by {gap:.1e}");
    assert!(gap < 1e-10);

    let mut state = State::density_matrix(SPINS, &Options::default())?;
    state.write(0, &steady)?;
    for spin in 0..SPINS {
        let polarization = state.expectation(&Gate::dense(complex(&Z), &[spin])?)?;
        println!("<Z{spin}> = {:.6}", polarization.re);
    }
    Ok(())
}

#[test]
fn the_two_solves_agree() {
    main().unwrap();
}
