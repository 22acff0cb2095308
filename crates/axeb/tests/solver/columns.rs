//! The check of what a factor gives for many columns at once.

use axeb::{C64, Cause, Method, Options, Random, Scalar, Solver, SparseMatrix};

use crate::oracle::relative_residual;
use crate::problems::{changed, from_gallery};
use crate::{ALL, Target, cause, tests};

tests! {
    ALL => [each_column_is_checked_at_any_scale, a_column_that_misses_is_refined_alone],
}

/// Also returns the worst residual that the oracle finds.
fn solve_columns<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>, b: &[T]) -> (Vec<T>, f64) {
    let given = solver.device().upload(b).unwrap();
    let mut x = solver.device().zeros(b.len()).unwrap();
    solver.solve_many_on_device(&given, &mut x).unwrap();
    let x = x.to_vec().unwrap();
    let columns = x.chunks(a.rows()).zip(b.chunks(a.rows()));
    let worst = columns.map(|(x, b)| relative_residual(a, x, b)).fold(0.0, f64::max);
    (x, worst)
}

fn check_scales<T: Scalar>(target: Target, name: &str) {
    let (a, random) = (from_gallery::<T>(name), &mut Random::new(1));
    let options = Options { method: Method::Direct, ..target.options() };
    let (mut solver, rows) = (Solver::new(&a, &options).unwrap(), a.rows());
    for count in [2, 9, 35] {
        let plain = random.vector::<T>(count * rows).unwrap();
        let (expected, worst) = solve_columns(&mut solver, &a, &plain);
        assert!(worst < 1e-12 && solver.report().relative_residual < Some(1e-12), "{name}");

        let scale = |place: usize| [1.0, 2f64.powi(600), 0.0, 2f64.powi(-600)][place / rows % 4];
        let scaled = |values: &[T]| {
            Vec::from_iter(
                values.iter().enumerate().map(|(place, value)| value.scaled(scale(place))),
            )
        };
        assert!(solve_columns(&mut solver, &a, &scaled(&plain)).0 == scaled(&expected), "{name}");

        let mut b = solver.device().upload(&plain).unwrap();
        b.write_at(rows + 3, &[T::from_real(f64::NAN)]).unwrap();
        let mut x = solver.device().zeros(b.len()).unwrap();
        let failure = cause(solver.solve_many_on_device(&b, &mut x));
        assert!(matches!(failure, Cause::VectorNotFinite { row: 3, .. }), "{name}");
    }
}

fn each_column_is_checked_at_any_scale(target: Target) {
    check_scales::<f64>(target, target.size("elasticity3d:2", "elasticity3d:9"));
    check_scales::<f64>(target, target.size("mesh2d:70", "mesh2d:17000"));
    check_scales::<C64>(target, target.size("helmholtz3d:3", "helmholtz3d:9"));
}

/// Cholesky reads one side of a matrix that is symmetric only within rounding, so the residual is far above
/// its own rounding, and can be compared with the oracle's.
fn a_column_that_misses_is_refined_alone(target: Target) {
    let whole = from_gallery::<f64>(target.size("mesh2d:300", "mesh2d:17000"));
    let a = changed(&whole, |i, j, value| if j > i { value * (1.0 + 5e-13) } else { value });
    let b = a.multiply(&Random::new(2).vector(a.rows()).unwrap()).unwrap();
    let b = [b.clone(), Random::new(3).vector(a.rows()).unwrap(), b].concat();
    let with = |rtol| {
        let options = Options { method: Method::Cholesky, rtol: Some(rtol), ..target.options() };
        let mut solver = Solver::new(&a, &options).unwrap();
        let worst = solve_columns(&mut solver, &a, &b).1;
        (worst, solver.report().clone())
    };
    let (unrefined, report) = with(1e-6);
    assert_eq!(report.iterations, Some(0.0));
    assert!((report.relative_residual.unwrap() / unrefined - 1.0).abs() < 0.05);
    let (refined, report) = with(unrefined / 2.0);
    assert!(refined <= unrefined / 2.0 && report.iterations == Some(1.0));
}
