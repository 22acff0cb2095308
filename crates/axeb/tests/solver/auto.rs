//! The automatic choice of a method.

use axeb::{
    C64, DenseMatrix, Extras, Method, Options, Ordering, Part, Precond, Random, Scalar, Solver,
    SparseMatrix, Stop, Triangle,
};

use crate::oracle::{relative_residual, transposed};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, solution_and_rhs,
};
use crate::{ALL, REAL, Target, cause, tests, unsolved};

tests! {
    ALL => [auto_follows_the_symmetry_through_updates, auto_keeps_what_was_named, auto_chooses_alike_from_values_on_a_device],
    REAL => [auto_picks_by_structure_and_size, auto_leaves_an_iteration_that_stagnates, auto_factors_on_demand],
}

fn auto(target: Target) -> Options {
    Options { method: Method::Auto, expected_solves: 1, ..target.options() }
}

#[track_caller]
fn solved_by<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>) -> Method {
    let b = solution_and_rhs(a).1;
    assert!(relative_residual(a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    solver.report().method
}

#[track_caller]
fn chosen<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Method {
    solved_by(&mut Solver::new(a, options).unwrap(), a)
}

fn auto_picks_by_structure_and_size(target: Target) {
    let (options, real) = (&auto(target), from_gallery::<f64>);
    assert_eq!(chosen(&real("poisson2d:20"), options), Method::Cholesky);
    assert_eq!(chosen(&real("poisson3d:40"), options), Method::Cg);
    assert_eq!(chosen(&real("convdiff3d:40"), options), Method::Bicgstab);
    assert_eq!(chosen(&real("kkt:4"), options), Method::Ldlt);
    assert_eq!(chosen(&from_gallery::<C64>("helmholtz3d:6"), options), Method::Ldlt);
    let lower = changed(&real("poisson2d:90"), |i, j, value| if j > i { 0.0 } else { value });
    assert_eq!(chosen(&lower, options), Method::Triangular);
    assert_eq!(
        chosen(
            &real("poisson3d:12"),
            &Options { ordering: Ordering::MinimumDegree, ..auto(target) }
        ),
        Method::Cholesky
    );

    let a = penalized_poisson();
    let (exact, b) = solution_and_rhs(&a);
    let x = Solver::new(&a, options).unwrap().solve(&b).unwrap();
    assert!(x.iter().zip(exact).all(|(x, exact)| (x - exact).abs() < 1e-4));
}

#[track_caller]
fn chosen_on_device<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Method {
    let mut from_host = Solver::new(a, options).unwrap();
    let values = from_host.device().upload(a.values()).unwrap();
    let [starts, columns] = [a.pattern().row_starts(), a.pattern().columns()]
        .map(|indices| values.device().upload(indices).unwrap());
    let pattern = axeb::DevicePattern::new(starts, columns, a.block_size()).unwrap();
    let mut solver = Solver::new_on_device(&pattern, &values, options, &Extras::default()).unwrap();
    drop(pattern);
    assert_eq!(solver.report().why, from_host.report().why);
    assert_eq!(solved_by(&mut solver, a), solved_by(&mut from_host, a));
    solver.report().method
}

fn auto_chooses_alike_from_values_on_a_device(target: Target) {
    let (options, real) = (&auto(target), from_gallery::<f64>);
    let blocks = real("poisson2d:6").with_block_size(3).unwrap();
    let skewed = |by: f64| changed(&blocks, |i, j, value| if j > i { value * by } else { value });
    for (a, method) in [
        (skewed(1.0), Method::Cholesky),
        (skewed(1.0 + 1e-14), Method::Cholesky),
        (skewed(1.0 - 1e-9), Method::Lu),
        (skewed(0.0), Method::Triangular),
        (real("kkt:3"), Method::Ldlt),
        (from_rows(1, [[1.0, 2.0], [2.0, 1.0]]), Method::Ldlt),
        (from_rows(1, [[0.0, 2.0], [3.0, 1e-30]]), Method::Lu),
    ] {
        assert_eq!(chosen_on_device(&a, options), method);
    }
    assert_eq!(
        chosen_on_device(&skewed(0.0).transposed(false).unwrap(), options),
        Method::Triangular
    );
    assert_eq!(chosen_on_device(&from_gallery::<C64>("helmholtz3d:4"), options), Method::Ldlt);
    if target != Target::Emulator {
        assert_eq!(chosen_on_device(&real("poisson3d:40"), options), Method::Cg);
        assert_eq!(chosen_on_device(&real("convdiff3d:40"), options), Method::Bicgstab);
    }

    let a = real("poisson2d:3");
    let mut values = a.values().to_vec();
    values[4] = f64::NAN;
    let values = target.device().upload(&values).unwrap();
    let pattern = axeb::DevicePattern::upload(values.device(), a.pattern(), 1).unwrap();
    let solver = Solver::new_on_device(&pattern, &values, options, &Extras::default());
    assert!(matches!(cause(solver), axeb::Cause::EntryNotFinite { row: 1, column: 1, .. }));
}

fn auto_follows_the_symmetry_through_updates(target: Target) {
    let with = |upper, lower| from_rows(1, [[1.0, upper], [lower, 1.0]]);
    assert_eq!(chosen(&with(2.0, 2.0), &auto(target)), Method::Ldlt);
    let mut solver = Solver::new(&with(0.5, 0.5), &auto(target)).unwrap();
    for (a, method, reanalyzed) in [
        (with(0.5, 0.5), Method::Cholesky, false),
        (with(2.0, 2.0), Method::Ldlt, true),
        (with(3.0, 3.0), Method::Ldlt, false),
        (with(2.0, 3.0), Method::Lu, true),
    ] {
        solver.update(&a).unwrap();
        assert_eq!((solved_by(&mut solver, &a), solver.report().reanalyzed), (method, reanalyzed));
    }
    assert!(solver.report().why.contains("lost its symmetry"));

    let mut fixed =
        Solver::new(&with(0.5, 0.5), &Options { reanalyze: false, ..auto(target) }).unwrap();
    assert!(matches!(
        cause(fixed.update(&with(2.0, 2.0))),
        axeb::Cause::NotPositiveDefinite { .. }
    ));

    let lower = from_rows(1, [[1.0, 0.0], [2.0, 1.0]]);
    let mut mirrored =
        Solver::new(&lower, &Options { triangle: Some(Triangle::Lower), ..auto(target) }).unwrap();
    assert_eq!(solved_by(&mut mirrored, &with(2.0, 2.0)), Method::Ldlt);

    let mut solver = Solver::new(
        &changed(&with(1.0, 2.0), |i, j, value| if j > i { 0.0 } else { value }),
        &auto(target),
    )
    .unwrap();
    assert_eq!(solver.report().method, Method::Triangular);
    solver.update(&with(1.0, 2.0)).unwrap();
    assert_eq!(solved_by(&mut solver, &with(1.0, 2.0)), Method::Lu);
}

fn auto_keeps_what_was_named(target: Target) {
    let a = Graph::grid([4, 3, 2]).hermitian::<f64>(1, &mut Random::new(1));
    let mut solver =
        Solver::new(&a, &Options { precond: Precond::Jacobi, ..auto(target) }).unwrap();
    assert_eq!(
        (solved_by(&mut solver, &a), solver.report().precond),
        (Method::Cg, Precond::Jacobi)
    );
    let skewed = changed(&a, |i, j, value| if i < j { 0.5 * value } else { value });
    solver.update(&skewed).unwrap();
    assert_eq!(
        (solved_by(&mut solver, &skewed), solver.report().precond),
        (Method::Gmres, Precond::Jacobi)
    );

    let options =
        Options { method: Method::Cg, precond: Precond::None, max_iter: 1, ..auto(target) };
    let mut solver = Solver::new(&a, &options).unwrap();
    assert_eq!(unsolved(solver.solve(&solution_and_rhs(&a).1)).report.method, Method::Cg);
    assert!(solver.factor().is_err() && solver.solve_with(Part::Transpose, &[0.0; 24]).is_err());
}

fn auto_leaves_an_iteration_that_stagnates(target: Target) {
    let easy = from_gallery::<f64>("convdiff3d:28");
    let values = Random::new(2).vector(easy.values().len()).unwrap();
    let hard = easy.with_values(values).unwrap();
    let b =
        DenseMatrix::new(easy.rows(), 2, Random::new(3).vector(2 * easy.rows()).unwrap()).unwrap();

    let mut solver = Solver::new(&easy, &auto(target)).unwrap();
    assert_eq!(solved_by(&mut solver, &easy), Method::Bicgstab);
    let device = solver.device().clone();
    let (on_device, mut x) =
        (device.upload(b.values()).unwrap(), device.zeros(2 * easy.rows()).unwrap());
    solver.update(&hard).unwrap();
    solver.solve_many_on_device(&on_device, &mut x).unwrap();
    for (column, x) in x.to_vec().unwrap().chunks(easy.rows()).enumerate() {
        assert!(relative_residual(&hard, x, b.column(column)) <= 1e-8);
    }
    let report = solver.report();
    assert!(
        report.method == Method::Lu && report.reanalyzed && report.why.contains("gave way to LU"),
        "{}",
        report.why
    );

    let mut fixed =
        Solver::new(&easy, &Options { reanalyze: false, max_iter: 50, ..auto(target) }).unwrap();
    fixed.update(&hard).unwrap();
    let report = unsolved(fixed.solve(b.column(0))).report;
    assert!(report.method == Method::Bicgstab && report.stop != Some(Stop::Cancelled));
}

fn auto_factors_on_demand(target: Target) {
    let a = from_gallery::<f64>("convdiff3d:28");
    let (mut solver, b) = (Solver::new(&a, &auto(target)).unwrap(), solution_and_rhs(&a).1);
    assert_eq!(solver.report().method, Method::Bicgstab);
    let x = solver.solve_with(Part::Transpose, &b).unwrap();
    assert!(relative_residual(&transposed(&a, false), &x, &b) < 1e-13);
    assert_eq!(solver.history().len(), 1);
    assert_eq!(solved_by(&mut solver, &a), Method::Lu);

    let mut solver = Solver::new(&a, &auto(target)).unwrap();
    assert!(solver.update_values(&vec![f64::NAN; a.values().len()]).is_err());
    solver.update_shifted(&a, 2.0).unwrap();
    let shifted = changed(&a, |i, j, value| if i == j { value + 2.0 } else { value });
    assert_eq!(solved_by(&mut solver, &shifted), Method::Lu);
}
