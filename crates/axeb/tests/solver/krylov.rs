//! What holds for every Krylov method, and what sets CG, MINRES and GMRES apart.

use std::ops::ControlFlow;

use axeb::{
    C32, C64, Cause, DenseMatrix, DeviceChoice, Error, Method, Options, Precond, Random, Scalar,
    Solver, SparseMatrix, Stop,
};
use proptest::prelude::*;

use crate::oracle::{self, assert_close, relative_residual, widen};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, solution_and_rhs,
};
use crate::{ALL, METHODS, REAL, Target, check_property, tests, unsolved};

tests! {
    ALL => [
        every_method_solves_every_scalar_type,
        cg_follows_the_textbook_recurrence,
        minres_and_gmres_reach_the_least_residual,
        every_method_solves_trivial_systems,
        every_method_ignores_the_scale,
        cg_and_minres_refuse_a_matrix_that_is_not_hermitian,
        cg_stops_on_an_indefinite_matrix_and_minres_solves_it,
        every_method_fails_on_an_inconsistent_system,
        gmres_restarts_or_says_that_it_stalled,
        the_history_has_every_step,
        an_observer_can_stop_a_solve,
        random_systems_are_solved_or_refused,
    ],
    REAL => [
        every_method_solves_large_problems,
        no_method_lets_penalty_rows_hide_an_error,
        every_method_gives_up_below_the_rounding_level,
        every_method_solves_chains_and_arrows,
        several_right_hand_sides_are_solved_together,
    ],
    &[Target::Cpu] => [no_method_depends_on_the_thread_count, options_without_effect_are_refused],
}

fn options(target: Target, method: Method, precond: Precond) -> Options {
    Options { method, precond, ..target.options() }
}

fn solver<T: Scalar>(
    target: Target,
    a: &SparseMatrix<T>,
    method: Method,
    precond: Precond,
) -> Solver<T> {
    Solver::new(a, &options(target, method, precond)).unwrap()
}

/// Solves for a random `x`, and checks the residual.
#[track_caller]
fn solve_checked<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Solver<T> {
    let what = format!("{} with {} in {}", options.method, options.precond, T::NAME);
    let (mut solver, b) = (Solver::new(a, options).unwrap(), solution_and_rhs(a).1);
    let x = solver.solve(&b).unwrap_or_else(|error| panic!("{what}: {error}"));
    let residual = relative_residual(a, &x, &b);
    assert!(residual <= options.tolerance::<T>().unwrap().rtol, "{what}: {residual:e}");
    solver
}

fn every_method_solves_every_scalar_type(target: Target) {
    fn check<T: Scalar>(target: Target, size: usize, precond: Precond) {
        let random = &mut Random::new(1);
        let graph = Graph::faulted_grid(target.size([3, 3, 2], [21, 20, 19]), random);
        let a = graph.hermitian::<T>(size, random);
        for method in [Method::Cg, Method::Minres, Method::Gmres] {
            let rtol = target.size(Some(1e-3), None);
            solve_checked(&a, &Options { rtol, ..options(target, method, precond) });
        }
    }
    check::<f64>(target, 1, Precond::None);
    check::<f64>(target, 3, Precond::Jacobi);
    check::<f64>(target, 9, Precond::Ic0);
    check::<f32>(target, 1, Precond::Jacobi);
    check::<C64>(target, 2, Precond::Dilu);
    check::<C32>(target, 1, Precond::Jacobi);
}

/// Takes as many iterations as `expected` has relative residuals, and compares each. The last is
/// also that of the `x` that is returned.
#[track_caller]
fn assert_history(a: &SparseMatrix<C64>, b: &[C64], options: Options, expected: &[f64]) {
    let options = Options { max_iter: expected.len() as u32, rtol: Some(0.0), ..options };
    let mut solver = Solver::new(a, &options).unwrap();
    let unsolved = unsolved(solver.solve(b));
    let mut found: Vec<f64> = solver.history().iter().map(|step| step.relative_residual).collect();
    assert_eq!(found.remove(0), 1.0);
    found.push(relative_residual(a, unsolved.best_x().unwrap(), b));
    assert_eq!(found.len(), expected.len() + 1);
    for (found, expected) in found.iter().zip(expected.iter().chain(expected.last())) {
        assert!((found / expected - 1.0).abs() < 1e-6, "{}: {found} {expected}", options.method);
    }
}

/// Its size leaves a part of a chunk, and of a warp.
fn awkward_graph(target: Target, random: &mut Random) -> Graph {
    Graph::scattered(target.size(141, 21_031), 2, random)
}

fn cg_follows_the_textbook_recurrence(target: Target) {
    let random = &mut Random::new(2);
    let a = awkward_graph(target, random).hermitian::<C64>(1, random);
    let b = random.vector(a.rows()).unwrap();
    let check = |precond, inverse: &dyn Fn(&[C64]) -> Vec<C64>| {
        let expected = oracle::cg_residuals(&a, &b, inverse, 5);
        assert_history(&a, &b, options(target, Method::Cg, precond), &expected);
    };
    check(Precond::None, &|r| r.to_vec());
    check(Precond::Jacobi, &|r| oracle::jacobi(&a, r));
    check(Precond::Ic0, &|r| oracle::ilu0(&a, r));
}

fn minres_and_gmres_reach_the_least_residual(target: Target) {
    let random = &mut Random::new(3);
    let graph = awkward_graph(target, random);
    let b = random.vector(graph.1).unwrap();
    let indefinite = changed(&graph.hermitian::<C64>(1, random), |row, column, value| {
        if row == column && row % 3 == 0 { -value } else { value }
    });
    let expected = oracle::least_residuals(&indefinite, &b, &|r| r.to_vec(), 6);
    assert_history(&indefinite, &b, options(target, Method::Minres, Precond::None), &expected);

    let general = graph.matrix::<C64>(1, random);
    let expected = oracle::least_residuals(&general, &b, &|r| oracle::jacobi(&general, r), 6);
    assert_history(&general, &b, options(target, Method::Gmres, Precond::Jacobi), &expected);
}

fn every_method_solves_trivial_systems(target: Target) {
    let identity = from_rows(1, [[1.0, 0.0], [0.0, 1.0]]);
    for (method, precond) in
        METHODS.into_iter().flat_map(|m| [(m, Precond::None), (m, Precond::Auto)])
    {
        assert_eq!(solver(target, &from_rows(1, []), method, precond).solve(&[]).unwrap(), []);
        let x = solver(target, &from_rows(1, [[4.0]]), method, precond).solve(&[2.0]).unwrap();
        assert_eq!(x, [0.5]);

        let (mut solver, b) = (solver(target, &identity, method, precond), [1.0, 2.0]);
        assert_close(&solver.solve(&b).unwrap(), &widen(&b), 1e-15, "a lucky breakdown");
        assert!(solver.report().iterations <= Some(1.0));
        for (b, expected) in [(b, b), ([0.0; 2], [0.0; 2])] {
            assert_eq!(solver.solve_from(&b, &[1.0, 2.0]).unwrap(), expected);
            assert_eq!(solver.report().iterations, Some(0.0));
        }
    }
}

fn every_method_ignores_the_scale(target: Target) {
    let plain = from_gallery::<f64>(target.size("poisson2d:3", "poisson2d:20"));
    let preconds =
        target.size(&[Precond::Jacobi][..], &[Precond::None, Precond::Jacobi, Precond::Ic0]);
    for (method, &precond) in METHODS.into_iter().flat_map(|m| preconds.iter().map(move |p| (m, p)))
    {
        for &scale in target.size(&[1e-150, 1e150][..], &[1e-280, 1e-150, 1e150, 1e280]) {
            let a = changed(&plain, |_, _, value| value * scale);
            let (x, b) = solution_and_rhs(&a);
            let found = solver(target, &a, method, precond).solve(&b).unwrap();
            assert_close(&found, &widen(&x), 1e-5, &format!("{method}, {precond}, {scale:e}"));
        }
    }
}

fn cg_and_minres_refuse_a_matrix_that_is_not_hermitian(target: Target) {
    fn refusal<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> (usize, usize) {
        match Solver::new(a, options).err().expect("it is not Hermitian") {
            Error::Failed(Cause::NotHermitian { row, column, .. }) => (row, column),
            error => panic!("{error}"),
        }
    }
    let nearly = |gap| from_rows(2, [[1e6, 1.0], [1.0 + gap, 1e-2]]);
    let complex_symmetric = changed(&nearly(0.0).cast::<C64>().unwrap(), |row, column, value| {
        if row == column { value } else { C64::new(0.0, 1.0) }
    });
    for method in [Method::Cg, Method::Minres] {
        let options = options(target, method, Precond::Jacobi);
        assert_eq!(refusal(&from_rows(1, [[2.0, 0.0], [1.0, 2.0]]), &options), (1, 0));
        assert_eq!(refusal(&from_rows(1, [[1.0, 1.0], [-1.0, 1.0]]), &options), (0, 1));
        assert_eq!(refusal(&complex_symmetric, &options), (0, 1));

        let mut solver = solve_checked(&nearly(1e-13 * 1e2), &options);
        assert!(solver.update(&nearly(1e-6)).unwrap_err().to_string().contains("not symmetric"));
        assert!(solver.solve(&[1.0, 1.0]).is_err());
    }
}

fn cg_stops_on_an_indefinite_matrix_and_minres_solves_it(target: Target) {
    let plain = from_gallery::<f64>(target.size("poisson2d:4", "poisson2d:20"));
    let shifted = changed(&plain, |row, column, value| value - 2.9 * f64::from(row == column));
    let b = solution_and_rhs(&shifted).1;
    let failure = unsolved(solver(target, &shifted, Method::Cg, Precond::Jacobi).solve(&b));
    assert_eq!(failure.report.stop, Some(Stop::Indefinite));
    assert!(failure.to_string().contains("MINRES"));
    assert!(relative_residual(&shifted, failure.best_x().unwrap(), &b) <= 1.0);
    solve_checked(&shifted, &options(target, Method::Minres, Precond::Auto));

    let saddle = from_rows(1, [[2.0, 0.0, 1.0], [0.0, -3.0, 1.0], [1.0, 1.0, 0.0]]);
    solve_checked(&saddle, &options(target, Method::Minres, Precond::Auto));
    let failure =
        unsolved(solver(target, &saddle, Method::Minres, Precond::Ilu0).solve(&[0.0, 1.0, 0.0]));
    assert_eq!(failure.report.stop, Some(Stop::IndefinitePreconditioner));

    let negative = changed(&plain, |_, _, value| -value);
    for precond in [Precond::None, Precond::Jacobi] {
        solve_checked(&negative, &options(target, Method::Cg, precond));
    }
}

fn every_method_fails_on_an_inconsistent_system(target: Target) {
    let a = Graph::grid(target.size([2, 2, 1], [12, 12, 1])).laplacian();
    let b: Vec<f64> = (0..a.rows()).map(|row| f64::from(row == 0)).collect();
    for method in METHODS {
        let options =
            Options { max_iter: target.size(8, 2000), ..options(target, method, Precond::Jacobi) };
        let failure = unsolved(Solver::new(&a, &options).unwrap().solve(&b));
        assert!(relative_residual(&a, failure.best_x().unwrap(), &b) <= 1.0, "{method}");
        unsolved(solver(target, &from_rows(1, [[0.0]]), method, Precond::None).solve(&[1.0]));
    }
}

fn gmres_restarts_or_says_that_it_stalled(target: Target) {
    let gmres = |restart| Options {
        restart: Some(restart),
        ..options(target, Method::Gmres, Precond::None)
    };
    let a = from_gallery::<f64>(target.size("convdiff3d:2", "convdiff3d:12"));
    let short = solve_checked(&a, &Options { rtol: Some(1e-3), ..gmres(2) });
    let cycles = (short.report().iterations.unwrap() / 2.0).ceil() as u32;
    assert!(cycles > 1 && short.report().restarts == Some(cycles - 1));
    assert_eq!(solve_checked(&a, &gmres(u32::MAX)).report().restarts, Some(0));

    // A cyclic shift gains nothing until the last iteration.
    let cycle = from_rows(1, [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    let solve = |restart| Solver::new(&cycle, &gmres(restart)).unwrap().solve(&[1.0, 0.0, 0.0]);
    assert_eq!(unsolved(solve(2)).report.stop, Some(Stop::Stalled));
    assert_eq!(solve(3).unwrap(), [0.0, 0.0, 1.0]);
}

fn the_history_has_every_step(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:3", "poisson2d:70"));
    for method in METHODS {
        let mut solver = solve_checked(&a, &options(target, method, Precond::Jacobi));
        let (history, report) = (solver.history(), solver.report());
        let step = if method == Method::Bicgstab { 0.5 } else { 1.0 };
        assert!(
            (0..).zip(history).all(|(index, entry)| entry.iteration == f64::from(index) * step)
        );
        let last = history.last().unwrap();
        assert_eq!(Some(last.iteration), report.iterations);
        assert!((last.relative_residual - report.relative_residual.unwrap()).abs() < 1e-12);
        let ratios =
            history.windows(2).map(|pair| pair[1].relative_residual / pair[0].relative_residual);
        assert!(ratios.into_iter().all(|ratio| ratio < 1e3), "{method} has a stale entry");

        solver.solve(&vec![0.0; a.rows()]).unwrap();
        assert_eq!(solver.history().len(), 1);
    }
}

fn an_observer_can_stop_a_solve(target: Target) {
    let a = from_gallery::<f64>("poisson2d:8");
    let b = solution_and_rhs(&a).1;
    for method in METHODS {
        let mut solver = solver(target, &a, method, Precond::Jacobi);
        solver.on_progress(|progress| match progress.iterations >= 2.0 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
        let failure = unsolved(solver.solve(&b));
        assert_eq!(
            (failure.report.stop, failure.report.iterations),
            (Some(Stop::Cancelled), Some(2.0))
        );
        assert!(relative_residual(&a, failure.best_x().unwrap(), &b) < 0.5, "{method}");
    }
}

/// The diagonal is lowered by a share that leaves some definite, and makes others indefinite.
fn random_systems_are_solved_or_refused(target: Target) {
    let preconds = [Precond::None, Precond::Jacobi, Precond::Ilu0, Precond::Dilu, Precond::Ic0];
    let choices = (prop::sample::select(&METHODS[..]), prop::sample::select(preconds.to_vec()));
    let inputs = (choices, 1..target.size(5, 60usize), 1..4usize, -1.0..1.0f64, any::<u64>());
    check_property(
        target.size(8, 400),
        inputs,
        |((method, precond), rows, size, lowered, seed)| {
            let random = &mut Random::new(seed);
            let definite = Graph::scattered(rows, 2, random).hermitian::<C64>(size, random);
            let a = changed(&definite, |row, column, value| {
                if row == column { value * (1.0 - lowered.max(0.0)) } else { value }
            });
            let b = random.vector(a.rows()).unwrap();
            let options =
                Options { max_iter: target.size(30, 500), ..options(target, method, precond) };
            match Solver::new(&a, &options).and_then(|mut solver| solver.solve(&b)) {
                Ok(x) => assert!(relative_residual(&a, &x, &b) <= 1e-8),
                Err(error) => assert!(lowered > 0.0, "{error}"),
            }
        },
    );
}

fn every_method_solves_large_problems(target: Target) {
    let solve = |name, method, precond| {
        solve_checked(&from_gallery::<f64>(name), &options(target, method, precond))
    };
    for name in ["poisson3d:30", "elasticity3d:8", "mesh3d:20000"] {
        for method in [Method::Cg, Method::Minres] {
            let [weak, strong] =
                [Precond::Jacobi, Precond::Ic0].map(|precond| solve(name, method, precond));
            assert!(strong.report().iterations < weak.report().iterations, "{name}");
            assert_eq!(weak.report().restarts, Some(0), "{name}");
        }
    }
    solve("kkt:8", Method::Minres, Precond::Auto);
    solve("convdiff3d:30", Method::Gmres, Precond::Auto);
    solve("reservoir:20x30x10:3", Method::Gmres, Precond::Dilu);
    solve_checked(
        &from_gallery::<C64>("helmholtz3d:12"),
        &options(target, Method::Gmres, Precond::Auto),
    );
}

fn no_method_lets_penalty_rows_hide_an_error(target: Target) {
    let a = penalized_poisson();
    let (x, b) = solution_and_rhs(&a);
    for method in METHODS {
        let found = solver(target, &a, method, Precond::Auto).solve(&b).unwrap();
        assert_close(&found, &widen(&x), 1e-4, &method.to_string());
        match solver(target, &a, method, Precond::None).solve(&b) {
            Ok(found) => assert_close(&found, &widen(&x), 1e-4, &method.to_string()),
            Err(error) => assert!(matches!(error, Error::NotSolved(_))),
        }
    }
}

fn every_method_gives_up_below_the_rounding_level(target: Target) {
    let a = from_gallery::<f32>("poisson2d:20");
    let b = Random::new(4).vector(a.rows()).unwrap();
    for method in METHODS {
        let options = Options { rtol: Some(1e-10), ..options(target, method, Precond::Auto) };
        let failure = unsolved(Solver::new(&a, &options).unwrap().solve(&b));
        assert_eq!(failure.report.stop, Some(Stop::Stagnation), "{method}");
        assert!(relative_residual(&a, failure.best_x().unwrap(), &b) <= 1e-5);
    }
}

fn every_method_solves_chains_and_arrows(target: Target) {
    let rows = 100_000;
    for graph in [Graph::band(rows, 0), Graph::band(rows, 1), Graph::arrow(rows, 0)] {
        let a = graph.hermitian::<f64>(1, &mut Random::new(5));
        for method in [Method::Cg, Method::Minres, Method::Gmres] {
            solve_checked(&a, &options(target, method, Precond::Auto));
        }
    }
}

fn several_right_hand_sides_are_solved_together(target: Target) {
    let a = from_gallery::<f64>("poisson2d:5");
    let (rows, mut random) = (a.rows(), Random::new(6));
    let mut solver = solver(target, &a, Method::Cg, Precond::Auto);
    for count in [0, 1, 33, 1000] {
        let b = DenseMatrix::new(rows, count, random.vector(rows * count).unwrap()).unwrap();
        let x = solver.solve_many(&b).unwrap();
        let residuals = (0..count).map(|k| relative_residual(&a, x.column(k), b.column(k)));
        let worst = residuals.fold(0.0, f64::max);
        assert!(worst <= 1e-8 && x.columns() == count);
        assert!((solver.report().relative_residual.unwrap_or(0.0) - worst).abs() < 1e-14);
        assert_eq!(solver.solve_many_from(&b, &x).unwrap(), x);
    }
    let one = DenseMatrix::from_column(vec![1.0; rows]);
    let none = DenseMatrix::new(rows, 0, Vec::new()).unwrap();
    assert!(
        solver.solve_many_from(&one, &none).unwrap_err().to_string().contains("x0 has 0 columns")
    );
    let spoiled = DenseMatrix::new(rows, 2, [vec![1.0; rows], vec![f64::NAN; rows]].concat());
    let error = solver.solve_many(&spoiled.unwrap()).unwrap_err();
    assert!(error.to_string().contains("row 0, column 1 of b"));

    let singular = from_rows(1, [[2.0, 0.0], [0.0, 0.0]]);
    let b = DenseMatrix::new(2, 3, vec![2.0, 0.0, 0.0, 1.0, 4.0, 0.0]).unwrap();
    let mut solver =
        Solver::new(&singular, &options(target, Method::Gmres, Precond::None)).unwrap();
    let failure = unsolved(solver.solve_many(&b));
    assert!(failure.column == Some(1) && failure.to_string().contains("column 1"));
    assert_eq!(failure.best_x::<f64>().unwrap(), [1.0, 0.0, 0.0, 0.0, 2.0, 0.0]);
    assert_ne!(solver.report().stop, Some(Stop::Converged));
}

fn no_method_depends_on_the_thread_count(_: Target) {
    for method in [Method::Cg, Method::Minres, Method::Gmres] {
        let run = |threads| {
            let (device, rtol, precond) = (DeviceChoice::Cpu, Some(1e-3), Precond::Jacobi);
            let options = Options { method, precond, threads, device, rtol, ..Options::default() };
            crate::resources::solve("poisson3d:35", &options)
        };
        let serial = run(Some(1));
        assert!([2, 4].into_iter().all(|threads| run(Some(threads)) == serial));
    }
}

fn options_without_effect_are_refused(target: Target) {
    let with = |precond| options(target, Method::Auto, precond);
    let refused = [
        (Options { restart: Some(5), ..with(Precond::Auto) }, "restart is for"),
        (Options { restart: Some(0), method: Method::Gmres, ..with(Precond::Auto) }, "at least 1"),
        (Options { fill_level: 1, ..with(Precond::Dilu) }, "not for dilu"),
        (Options { ordering: axeb::Ordering::Rcm, ..with(Precond::Jacobi) }, "an ordering"),
        (with(Precond::Custom), "no preconditioner was given"),
    ];
    for (options, cause) in refused {
        let error = Solver::new(&from_rows(1, [[1.0]]), &options).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
