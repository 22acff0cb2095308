//! BiCGStab: its successes are real, and its failures say so.

use std::ops::ControlFlow;
use std::sync::mpsc;

use axeb::{C32, C64, Error, Options, Precond, Random, Scalar, Solver, SparseMatrix, Stop};

use crate::oracle::{self, assert_close, relative_residual, widen};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, solution_and_rhs,
};
use crate::{ALL, REAL, Target, tests, unsolved};

tests! {
    ALL => [
        every_scalar_type_is_solved,
        a_lucky_breakdown_is_convergence,
        an_exact_start_or_a_zero_rhs_takes_no_iterations,
        extreme_scales_give_the_same_x,
        a_breakdown_is_overcome_by_a_restart,
        singular_systems_are_errors,
        a_solution_past_the_largest_number_is_an_error,
        the_iteration_limit_leaves_the_best_x,
        the_absolute_tolerance_suffices,
        values_that_are_not_finite_are_named,
        a_refused_update_leaves_the_solver_working,
        trivial_shapes_are_solved,
    ],
    REAL => [
        penalty_rows_hide_no_error,
        a_pure_neumann_problem_needs_a_consistent_rhs,
        single_precision_converges_or_says_that_it_did_not,
        long_chains_and_dense_rows_are_solved,
        one_analysis_serves_many_right_hand_sides,
        progress_is_reported,
    ],
}

const BOTH: [Precond; 2] = [Precond::Ilu0, Precond::None];

fn solver<T: Scalar>(target: Target, a: &SparseMatrix<T>, precond: Precond) -> Solver<T> {
    Solver::new(a, &Options { precond, ..target.options() }).unwrap()
}

fn every_scalar_type_is_solved(target: Target) {
    fn check<T: Scalar>(target: Target, size: usize, tolerance: f64) {
        let random = &mut Random::new(1);
        let graph = Graph::faulted_grid(target.size([4, 3, 3], [21, 20, 19]), random);
        let a = graph.matrix::<T>(size, random);
        let (_, b) = solution_and_rhs(&a);
        for &precond in &BOTH[..if size == 1 { 2 } else { 1 }] {
            let mut solver = solver(target, &a, precond);
            let x = solver.solve(&b).unwrap();
            let (report, residual) = (solver.report(), relative_residual(&a, &x, &b));
            assert!(residual <= tolerance && report.stop == Some(Stop::Converged));
            assert!((report.relative_residual.unwrap() / residual - 1.0).abs() < 1e-3);
            let backward_error = axeb::Residual::of(&a, &x, &b).unwrap().backward_error;
            assert!((report.backward_error.unwrap() / backward_error - 1.0).abs() < 1e-3);
        }
    }
    for size in [1, 3, 9] {
        check::<f64>(target, size, 1e-8);
        check::<f32>(target, size, 1e-4);
    }
    check::<C64>(target, 1, 1e-8);
    check::<C32>(target, 1, 1e-4);
    check::<C64>(target, 2, 1e-8);
}

fn a_lucky_breakdown_is_convergence(target: Target) {
    for precond in BOTH {
        let mut solver = solver(target, &from_rows(1, [[1.0, 0.0], [0.0, 1.0]]), precond);
        assert_eq!(solver.solve(&[1.0, 2.0]).unwrap(), [1.0, 2.0]);
        assert_eq!(solver.report().iterations, Some(0.5));
    }
}

fn an_exact_start_or_a_zero_rhs_takes_no_iterations(target: Target) {
    let a = from_gallery::<f64>("poisson2d:5");
    let (x, b) = solution_and_rhs(&a);
    let zeros = vec![0.0; a.rows()];
    let mut solver = solver(target, &a, Precond::Ilu0);
    for (b, x0, expected) in [(&b, &x, &x), (&zeros, &x, &zeros), (&zeros, &zeros, &zeros)] {
        assert_eq!(solver.solve_from(b, x0).unwrap(), *expected);
        assert_eq!(solver.report().iterations, Some(0.0));
    }
    for wrong in [1e3, 1e300] {
        let x = solver.solve_from(&b, &vec![wrong; a.rows()]).unwrap();
        assert!(relative_residual(&a, &x, &b) <= 1e-8);
    }
}

fn extreme_scales_give_the_same_x(target: Target) {
    let plain = from_gallery::<f64>(target.size("convdiff3d:3", "convdiff3d:12"));
    for (precond, scale) in
        BOTH.into_iter().flat_map(|p| [1e-290, 1e-150, 1e150, 1e290].map(|s| (p, s)))
    {
        let a = changed(&plain, |_, _, value| value * scale);
        let (x, b) = solution_and_rhs(&a);
        assert_close(&solver(target, &a, precond).solve(&b).unwrap(), &widen(&x), 1e-6, "scaled");
    }
    let (x, b) = solution_and_rhs(&plain);
    for scale in [1e-290, 1e290] {
        let scaled = |vector: &[f64]| vector.iter().map(|value| value * scale).collect::<Vec<_>>();
        let found = solver(target, &plain, Precond::Ilu0).solve(&scaled(&b)).unwrap();
        assert_close(&found, &widen(&scaled(&x)), 1e-6, "a scaled b");
    }
}

/// For both matrices `r' A r = 0` at the start; for the skew one, for every `r`.
fn a_breakdown_is_overcome_by_a_restart(target: Target) {
    for below in [1.0, -1.0] {
        let mut solver = solver(target, &from_rows(1, [[0.0, 1.0], [below, 0.0]]), Precond::None);
        assert_close(&solver.solve(&[1.0, 0.0]).unwrap(), &widen(&[0.0, 1.0]), 1e-8, "restarted");
        assert!(solver.report().restarts >= Some(1));
    }
}

fn singular_systems_are_errors(target: Target) {
    for precond in BOTH {
        let a = from_rows(1, [[0.0, 1.0], [0.0, 1.0]]);
        let unsolved = unsolved(solver(target, &a, precond).solve(&[1.0, 2.0]));
        assert!(unsolved.best_x::<f64>().unwrap().iter().all(|value| value.is_finite()));
    }
    let unsolved = unsolved(solver(target, &from_rows(1, [[0.0]]), Precond::None).solve(&[1.0]));
    assert_eq!(unsolved.report.stop, Some(Stop::Breakdown));
}

fn a_solution_past_the_largest_number_is_an_error(target: Target) {
    let a = from_rows(1, [[1e240, 0.0], [0.0, 1e-300]]);
    for precond in BOTH {
        let unsolved = unsolved(solver(target, &a, precond).solve(&[1e279, 1e50]));
        assert_ne!(unsolved.report.stop, Some(Stop::Converged));
    }
}

fn the_iteration_limit_leaves_the_best_x(target: Target) {
    let a = from_gallery::<f64>("poisson2d:12");
    let (_, b) = solution_and_rhs(&a);
    for (max_iter, bound) in [(0, 1.0), (3, 0.1)] {
        let mut solver = Solver::new(&a, &Options { max_iter, ..target.options() }).unwrap();
        let unsolved = unsolved(solver.solve(&b));
        assert_eq!(unsolved.report.stop, Some(Stop::IterationLimit));
        assert_eq!(unsolved.report.iterations, Some(max_iter.into()));
        let residual = relative_residual(&a, unsolved.best_x().unwrap(), &b);
        assert!(residual <= bound);
        assert!((unsolved.report.relative_residual.unwrap() / residual - 1.0).abs() < 1e-9);
    }
}

fn the_absolute_tolerance_suffices(target: Target) {
    let a = from_gallery::<f64>("poisson2d:12");
    let (_, b) = solution_and_rhs(&a);
    let options = Options { rtol: Some(0.0), atol: 1e-2, ..target.options() };
    let x = Solver::new(&a, &options).unwrap().solve(&b).unwrap();
    assert!((1e-5..=1e-2).contains(&(relative_residual(&a, &x, &b) * axeb::norm(&b))));
}

fn values_that_are_not_finite_are_named(target: Target) {
    let a = from_gallery::<f64>("reservoir:3x3x2:2");
    let (_, b) = solution_and_rhs(&a);
    let mut solver = solver(target, &a, Precond::Ilu0);
    for bad in [f64::NEG_INFINITY, f64::NAN, f64::from_bits(u64::MAX)] {
        let spoiled = |vector: &[f64], index: usize| {
            let mut vector = vector.to_vec();
            (vector[index], vector[index + 7]) = (bad, bad);
            vector
        };
        assert!(solver.solve(&spoiled(&b, 13)).unwrap_err().to_string().contains("row 13 of b"));
        let error = solver.solve_from(&b, &spoiled(&b, 5)).unwrap_err();
        assert!(error.to_string().contains("row 5 of x0"));

        let values = spoiled(a.values(), 6);
        let on_device = solver.device().upload(&values).unwrap();
        for result in [solver.update_values(&values), solver.update_on_device(&on_device)] {
            assert!(result.unwrap_err().to_string().contains("row 1, column 2"));
        }
        assert!(solver.solve(&b).unwrap_err().to_string().contains("last update failed"));
        solver.update(&a).unwrap();
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    }
}

fn a_refused_update_leaves_the_solver_working(target: Target) {
    let a = from_rows(1, [[2.0, 1.0], [0.0, 4.0]]);
    let mut solver = solver(target, &a, Precond::Ilu0);
    let foreign = target.device().upload(a.values()).unwrap();
    let refusals = [
        (solver.update(&from_rows(1, [[2.0, 0.0], [1.0, 4.0]])), "another pattern"),
        (solver.update(&a.with_block_size(2).unwrap()), "another pattern"),
        (solver.update_values(&[1.0]), "stores 3"),
        (solver.update_on_device(&foreign), "another `Device`"),
        (solver.solve(&[1.0]).map(drop), "b has 1 rows"),
    ];
    for (result, cause) in refusals {
        assert!(result.unwrap_err().to_string().contains(cause));
    }
    assert_eq!(solver.solve(&[3.0, 4.0]).unwrap(), [1.0, 1.0]);
    solver.update_values(&[4.0, 2.0, 8.0]).unwrap();
    assert_eq!(solver.solve(&[3.0, 4.0]).unwrap(), [0.5, 0.5]);
}

fn trivial_shapes_are_solved(target: Target) {
    for precond in BOTH {
        assert_eq!(solver(target, &from_rows(1, []), precond).solve(&[]).unwrap(), []);
        assert_eq!(solver(target, &from_rows(1, [[4.0]]), precond).solve(&[2.0]).unwrap(), [0.5]);
    }
    let wide = SparseMatrix::<f64>::from_triplets((2, 3), 1, &[]).unwrap();
    assert!(
        Solver::new(&wide, &target.options()).err().unwrap().to_string().contains("not square")
    );
}

fn penalty_rows_hide_no_error(target: Target) {
    let a = penalized_poisson();
    let (x, b) = solution_and_rhs(&a);
    assert_close(
        &solver(target, &a, Precond::Ilu0).solve(&b).unwrap(),
        &widen(&x),
        1e-4,
        "penalty",
    );
    match solver(target, &a, Precond::None).solve(&b) {
        Ok(found) => assert_close(&found, &widen(&x), 1e-4, "penalty, unpreconditioned"),
        Err(error) => assert!(matches!(error, Error::NotSolved(_))),
    }
}

fn a_pure_neumann_problem_needs_a_consistent_rhs(target: Target) {
    for graph in [Graph::band(200, 1), Graph::grid([10, 10, 1]), Graph::grid([20, 20, 1])] {
        let a = graph.laplacian();
        let (_, mut b) = solution_and_rhs(&a);
        let mut solver = Solver::new(&a, &Options { max_iter: 2000, ..target.options() }).unwrap();
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
        b[3] += 1.0;
        for b in [b.clone(), (0..b.len()).map(|row| f64::from(row == 0)).collect()] {
            let unsolved = unsolved(solver.solve(&b));
            assert!(
                relative_residual(&a, unsolved.best_x().unwrap(), &b) <= 1.0,
                "worse than x = 0"
            );
        }
    }
}

fn single_precision_converges_or_says_that_it_did_not(target: Target) {
    let a = from_gallery::<f32>("reservoir:20x30x10:3");
    let (_, b) = solution_and_rhs(&a);
    let x = solver(target, &a, Precond::Ilu0).solve(&b).unwrap();
    assert!(relative_residual(&a, &x, &b) <= 1e-4);

    let mut solver = Solver::new(&a, &Options { rtol: Some(1e-10), ..target.options() }).unwrap();
    let unsolved = unsolved(solver.solve(&b));
    assert!(unsolved.report.iterations < Some(5000.0), "it should give up by itself");
    assert!(relative_residual(&a, unsolved.best_x().unwrap(), &b) <= 1e-5);
}

fn long_chains_and_dense_rows_are_solved(target: Target) {
    let rows = 200_000;
    for graph in [Graph::band(rows, 1), Graph::arrow(rows, 0), Graph::arrow(rows, rows - 1)] {
        let a = graph.matrix::<f64>(1, &mut Random::new(2));
        let (_, b) = solution_and_rhs(&a);
        let mut solver = solver(target, &a, Precond::Ilu0);
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
        assert!(solver.device().memory_use().peak_bytes < 200 * a.values().len());
    }
}

fn one_analysis_serves_many_right_hand_sides(target: Target) {
    let a = from_gallery::<f64>("convdiff3d:5");
    let (mut solver, mut random) = (solver(target, &a, Precond::Ilu0), Random::new(3));
    let mut x = solver.device().zeros(a.rows()).unwrap();
    for _ in 0..1 + 33 + 1000 {
        let b = random.vector(a.rows()).unwrap();
        solver.solve_on_device(&solver.device().upload(&b).unwrap(), &mut x).unwrap();
        assert!(oracle::relative_residual(&a, &x.to_vec().unwrap(), &b) <= 1e-8);
    }
}

fn progress_is_reported(target: Target) {
    let a = from_gallery::<f64>("poisson2d:40");
    let (sender, receiver) = mpsc::channel();
    let mut solver = solver(target, &a, Precond::Ilu0);
    solver.on_progress(move |progress| {
        sender.send(progress).unwrap();
        ControlFlow::Continue(())
    });
    solver.solve(&solution_and_rhs(&a).1).unwrap();
    let seen: Vec<_> = receiver.try_iter().collect();
    assert!(seen.len() > 3 && seen.is_sorted_by(|a, b| a.iterations < b.iterations));
    assert!(seen[seen.len() - 1].excess < 1e-3 * seen[0].excess);
}
