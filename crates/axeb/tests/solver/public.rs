//! Public matrices, from `../shared/matrices` beside the checkout or from `AXEB_MATRICES`.

use std::path::Path;

use axeb::io::{AnyMatrix, Matrix};
use axeb::{Cause, Error, Inertia, Method, Options, Random, Scalar, Solver, SparseMatrix};

use crate::oracle::{backward_error, relative_residual};
use crate::problems::solution_and_rhs;
use crate::{REAL, Target, public_matrices, tests};

tests! {
    REAL => [
        reservoir_systems_take_as_many_iterations_as_in_flow,
        collection_matrices_are_solved_or_refused,
        cg_solves_the_positive_definite_ones,
 the_defaults_solve_all_but_the_singular_ones,
 the_inertias_are_those_of_the_eigenvalues,
 cholesky_is_backward_stable_on_the_positive_definite_ones,
    ],
}

fn read_real(path: &Path) -> Matrix<f64> {
    match axeb::io::read(path).unwrap().matrix {
        AnyMatrix::Real(matrix) => matrix,
        AnyMatrix::Complex(_) => panic!("{} is complex", path.display()),
    }
}

fn reservoir_systems_take_as_many_iterations_as_in_flow(target: Target) {
    let systems = [
        ("spe1_day546_newton0", 6.5),
        ("spe1_day546_newton1", 7.0),
        ("spe1_day546_newton2", 14.5),
        ("spe9_day10_newton0", 9.5),
        ("norne_day56_newton0", 58.5f64),
    ];
    for (name, in_flow) in systems {
        let read =
            |part| read_real(&public_matrices().join(format!("reservoir/{name}_{part}.mm.xz")));
        let (a, b) = (read("matrix").into_sparse().unwrap(), read("rhs").into_dense().unwrap());
        let mut solver =
            Solver::new(&a, &Options { rtol: Some(1e-2), ..target.options() }).unwrap();
        assert!(relative_residual(&a, &solver.solve(b.values()).unwrap(), b.values()) <= 1e-2);
        let iterations = solver.report().iterations.unwrap();
        assert!((iterations - in_flow).abs() <= (0.1 * in_flow).max(1.0), "{name}: {iterations}");
        assert_eq!((a.block_size(), solver.report().replaced_pivots), (3, Some(0)));

        let [plain, cpr] = [axeb::Precond::Ilu0, axeb::Precond::Cpr].map(|precond| {
            let options = Options { precond, rtol: Some(1e-6), ..target.options() };
            let mut solver = Solver::new(&a, &options).unwrap();
            assert!(relative_residual(&a, &solver.solve(b.values()).unwrap(), b.values()) <= 1e-6);
            solver.report().clone()
        });
        let most = (plain.iterations.unwrap() / 2.0).min(15.0);
        assert!(cpr.iterations.unwrap() <= most && cpr.pressure_index == Some(1), "{name}");

        let x = Solver::new(&a, &target.options()).unwrap().solve(b.values()).unwrap();
        assert!(relative_residual(&a, &x, b.values()) <= 1e-8, "{name}");
    }
}

/// Whether it was solved.
fn solved_or_refused<T: Scalar>(target: Target, a: &SparseMatrix<T>) -> bool {
    let (_, b) = solution_and_rhs(a);
    let options = Options { max_iter: 500, ..target.options() };
    match Solver::new(a, &options).and_then(|mut solver| solver.solve(&b)) {
        Ok(x) => {
            assert!(relative_residual(a, &x, &b) <= 1.001e-8);
            true
        }
        Err(
            Error::NotSolved(_)
            | Error::Failed(Cause::SingularBlock { .. } | Cause::FactorOverflow { .. }),
        ) => false,
        Err(error) => panic!("{error}"),
    }
}

fn collection_matrices_are_solved_or_refused(target: Target) {
    let mut solved = Vec::new();
    for file in public_matrices().join("collection").read_dir().unwrap() {
        let path = file.unwrap().path();
        let success = match axeb::io::read(&path).unwrap().matrix {
            AnyMatrix::Real(Matrix::Sparse(a)) if a.rows() == a.columns() => {
                solved_or_refused(target, &a)
            }
            AnyMatrix::Complex(Matrix::Sparse(a)) => solved_or_refused(target, &a),
            _ => false,
        };
        solved.extend(success.then(|| path.file_prefix().unwrap().to_owned()));
    }
    for name in [
        "1138_bus", "Dubcova1", "bcsstk16", "mhd1280b", "orsirr_1", "sherman2", "sherman3",
        "sherman5",
    ] {
        assert!(solved.iter().any(|found| found == name), "{name} is not among {solved:?}");
    }
}

fn cg_solves_the_positive_definite_ones(target: Target) {
    let needs_shift =
        [("1138_bus", false), ("nos7", false), ("bcsstk14", true), ("bcsstk18", true)];
    for (name, needs_shift) in needs_shift {
        let path = public_matrices().join(format!("collection/{name}.mtx.xz"));
        let a = read_real(&path).into_sparse().unwrap();
        let (b, options) =
            (solution_and_rhs(&a).1, Options { method: Method::Cg, ..target.options() });
        let mut solver = Solver::new(&a, &options).unwrap();
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8, "{name}");
        assert_eq!(solver.report().shift > Some(0.0), needs_shift, "{name}");
    }
}

fn cholesky_is_backward_stable_on_the_positive_definite_ones(target: Target) {
    fn check<T: Scalar>(target: Target, name: &str, a: &SparseMatrix<T>) {
        let mut solver = Solver::new(a, &crate::cholesky::options(target)).unwrap();
        for b in [solution_and_rhs(a).1, vec![T::ONE; a.rows()]] {
            let error = backward_error(a, &solver.solve(&b).unwrap(), &b);
            assert!(error <= 1e-14, "{name}: {error:e}");
        }
    }
    for name in ["1138_bus", "Dubcova1", "bcsstk14", "bcsstk16", "bcsstk18", "mhd1280b", "nos7"] {
        let path = public_matrices().join(format!("collection/{name}.mtx.xz"));
        match axeb::io::read(&path).unwrap().matrix {
            AnyMatrix::Real(a) => check(target, name, &a.into_sparse().unwrap()),
            AnyMatrix::Complex(a) => check(target, name, &a.into_sparse().unwrap()),
        }
    }
}

fn the_defaults_solve_all_but_the_singular_ones(target: Target) {
    fn check<T: Scalar>(target: Target, name: &str, a: &SparseMatrix<T>) {
        let is_singular = ["laser", "plsk1919", "oscil_dcop_24"].contains(&name);
        for method in [Method::Auto, Method::Direct] {
            let options = Options { method, expected_solves: 1, ..target.options() };
            let (mut solver, b) = (Solver::new(a, &options).unwrap(), solution_and_rhs(a).1);
            assert!(relative_residual(a, &solver.solve(&b).unwrap(), &b) <= 1.001e-8, "{name}");
            assert_eq!(solver.report().singular == Some(true), is_singular, "{name}");

            let b = Random::new(1).vector(a.rows()).unwrap();
            match solver.solve(&b) {
                Ok(x) => {
                    let is_good =
                        relative_residual(a, &x, &b) <= 1.1e-8 || backward_error(a, &x, &b) < 1e-14;
                    assert!(is_good && !is_singular, "{name}");
                }
                Err(Error::NotSolved(unsolved)) if is_singular => {
                    assert_eq!(
                        unsolved.singularity.unwrap().structural_rank,
                        (name == "laser").then_some(3000)
                    );
                }
                Err(error) => panic!("{name}: {error}"),
            }
        }
    }
    let files = ["collection", "reservoir"]
        .map(|folder| public_matrices().join(folder).read_dir().unwrap());
    for path in files.into_iter().flatten().map(|file| file.unwrap().path()) {
        let name = path.file_prefix().unwrap().to_str().unwrap();
        match axeb::io::read(&path).unwrap().matrix {
            _ if name.starts_with("norne") => {}
            AnyMatrix::Real(Matrix::Sparse(a)) if a.rows() == a.columns() => {
                check(target, name, &a)
            }
            AnyMatrix::Complex(Matrix::Sparse(a)) => check(target, name, &a),
            _ => {}
        }
    }
}

fn the_inertias_are_those_of_the_eigenvalues(target: Target) {
    for (name, [positive, negative, zero]) in [
        ("hangGlider_2", [914, 733, 0]),
        ("reorientation_1", [396, 281, 0]),
        ("ACTIVSg200_kkt", [2768, 1876, 0]),
        ("laser", [2000, 1000, 2]),
        ("1138_bus", [1138, 0, 0]),
    ] {
        let a = read_real(&public_matrices().join(format!("collection/{name}.mtx.xz")))
            .into_sparse()
            .unwrap();
        let mut solver =
            Solver::new(&a, &Options { method: Method::Auto, ..target.options() }).unwrap();
        assert_eq!(
            solver.factor().unwrap().inertia().unwrap(),
            Inertia { positive, negative, zero },
            "{name}"
        );
    }
}
