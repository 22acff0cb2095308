//! Factors in single precision, under solves in double.

use axeb::{
    C64, DenseMatrix, DenseSolver, ErrorKind, FactorPrecision, Method, Options, Part, Scalar,
    Solver,
};

use super::dealt::{devices, solver_on};
use super::{PARTS, backward_epsilons, definite, in_tiles, matrix, options, random};
use crate::{ALL, GPUS, Target, tests};

tests! {
    ALL => [
        mixed_solutions_are_as_good_as_full_ones,
        mixed_factors_give_way_when_they_do_not_serve,
        mixed_factors_give_figures_in_full,
    ],
    GPUS => [mixed_factors_are_dealt_out_and_use_tensor_cores],
}

fn single(target: Target) -> Options {
    Options { factor_precision: FactorPrecision::F32, ..options(target) }
}

#[track_caller]
fn check_refined<T: Scalar>(
    solver: &mut DenseSolver<T>,
    a: &DenseMatrix<T>,
    b: &[T],
    precision: FactorPrecision,
) -> f64 {
    for part in PARTS {
        let x = solver.solve_with(part, b).unwrap();
        let found = backward_epsilons(a, part, &x, b);
        assert!(found <= 2.0, "{} {part:?}: {found} epsilons", T::NAME);
        assert_eq!(solver.report().factor_precision, Some(precision), "{}", solver.report().why);
    }
    solver.report().iterations.unwrap()
}

fn mixed_solutions_are_as_good_as_full_ones(target: Target) {
    fn check<T: Scalar>(target: Target, n: usize) {
        // Neither the rows nor the right-hand sides lie in the range of single precision.
        let (plain, positive, sides) =
            (random::<T>((n, n), 1), definite::<T>(n, 2), random::<T>((n, 3), 3));
        let b = matrix((n, 3), |i, j| sides.column(j)[i].scaled([1e-80, 0.0, 1e70][j]));
        let uneven = matrix((n, n), |i, j| plain.column(j)[i].scaled(1e60 * (1 + i % 50) as f64));
        let tiny = matrix((n, n), |i, j| positive.column(j)[i].scaled(1e-60));
        for (a, method) in [(uneven, Method::Lu), (tiny, Method::Cholesky)] {
            let mut solver = DenseSolver::new(&a, &single(target)).unwrap();
            assert!(check_refined(&mut solver, &a, b.values(), FactorPrecision::F32) >= 1.0);
            assert_eq!(solver.report().method, method);
            assert_eq!(solver.report().factor_bytes, Some(n * n * size_of::<T>() / 2));
        }
    }
    check::<f64>(target, target.size(37, 900));
    check::<C64>(target, target.size(9, 300));
}

fn mixed_factors_give_way_when_they_do_not_serve(target: Target) {
    let n = target.size(12, 200);
    let (full, x) = (random::<f64>((n, n), 1), random::<f64>((n, 1), 2));
    let nearly_dependent = |distance: f64| {
        matrix((n, n), |i, j| match j {
            7 => full.column(3)[i] + distance * full.column(7)[i],
            _ => full.column(j)[i],
        })
    };
    let mut solver = DenseSolver::new(&full, &single(target)).unwrap();
    for (distance, is_singular) in [(1e-10, false), (0.0, true)] {
        let a = nearly_dependent(distance);
        let b = a.multiply(x.values()).unwrap();
        solver.update(&a).unwrap();
        assert!(backward_epsilons(&a, Part::Whole, &solver.solve(&b).unwrap(), &b) < 20.0);
        let report = solver.report();
        assert_eq!(report.factor_precision, Some(FactorPrecision::Same));
        assert!(report.why.contains("did not serve") && report.singular == Some(is_singular));
    }
    assert_eq!(solver.solve(x.values()).unwrap_err().kind(), ErrorKind::Singular);
    solver.update(&full).unwrap();
    check_refined(&mut solver, &full, x.values(), FactorPrecision::F32);
    assert!(solver.solve(&vec![f64::NAN; n]).unwrap_err().to_string().contains("finite"));

    // Neither a tiny row nor one of zeros may hide that the matrix is singular.
    for (first_row, last_row) in [(1e-20, 1.0), (1.0, 0.0)] {
        let a = matrix((n, n), |i, j| match i {
            0 => first_row * full.column(j)[0],
            _ if i == n - 1 => last_row * full.column(j)[1],
            _ => full.column(j)[i],
        });
        solver.update(&a).unwrap();
        assert_eq!(solver.report().singular, Some(true));
    }

    // In single precision it is not positive definite.
    let a = matrix((2, 2), |i, j| if i == j { 1.0 + 1e-10 } else { 1.0 });
    let report = DenseSolver::new(&a, &single(target)).unwrap().report().clone();
    assert_eq!(
        (report.method, report.factor_precision),
        (Method::Cholesky, Some(FactorPrecision::Same))
    );
    let sparse = axeb::io::Matrix::Dense(a).into_sparse().unwrap();
    let refusal = Solver::new(&sparse, &single(target)).err().unwrap();
    assert!(refusal.to_string().contains("for a dense matrix"));
}

fn mixed_factors_give_figures_in_full(target: Target) {
    let n = target.size(10, 150);
    let solvers = |a: &DenseMatrix<f64>| {
        [single(target), options(target)].map(|options| DenseSolver::new(a, &options).unwrap())
    };
    let (general, positive) = (random((n, n), 1), definite(n, 2));
    let [mixed, full] = solvers(&general).map(|mut solver| solver.lu_factors().unwrap());
    assert_eq!(mixed, full);
    let [mixed, full] = solvers(&general).map(|mut solver| solver.determinant().unwrap().logarithm);
    assert_eq!(mixed, full);
    let [mixed, full] = solvers(&positive).map(|mut solver| solver.cholesky_factor().unwrap());
    assert_eq!(mixed, full);
    let half = |mut solver: DenseSolver<f64>| solver.solve_with(Part::Lower, general.column(0));
    let [mixed, full] = solvers(&positive).map(|solver| half(solver).unwrap());
    assert_eq!(mixed, full);
}

fn mixed_factors_are_dealt_out_and_use_tensor_cores(target: Target) {
    fn check<T: Scalar>(target: Target, method: Method) {
        let (n, tile) = target.size((30, 11), (1300, 192));
        let (a, b) = (definite::<T>(n, 1), random::<T>((n, 1), 2));
        let [single, rounded] = [FactorPrecision::F32, FactorPrecision::Tf32].map(|precision| {
            let options = Options { method, factor_precision: precision, ..in_tiles(tile) };
            let mut solver = solver_on(&devices(target, 2), &a, &options).unwrap();
            check_refined(&mut solver, &a, b.values(), precision)
        });
        assert!(single < rounded && rounded <= 6.0, "{single} and {rounded} steps");
    }
    check::<f64>(target, Method::Lu);
    check::<C64>(target, Method::Cholesky);
}
