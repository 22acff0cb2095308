//! What follows when a factor is not good enough, or its matrix is singular.

use axeb::{
    Budget, Cause, Inertia, Method, Options, Ordering, Random, Solver, SparseMatrix, Triangle,
    Triplet,
};
use axeb_device::{Emulator, Live, Specification};

use crate::oracle::{self, backward_error};
use crate::pivoted::{Kind, check_figures};
use crate::problems::{Graph, changed, from_gallery, from_rows, solution_and_rhs};
use crate::{ALL, EMULATOR, REAL, Target, cause, on, tests, unsolved};

tests! {
    ALL => [
        stale_pivots_are_chosen_again_unless_that_is_forbidden,
        perturbed_pivots_lead_to_a_stronger_factor,
        gmres_finishes_what_refinement_cannot,
        a_cancelled_recovery_leaves_the_solver_usable,
        singular_matrices_are_named_or_flagged,
        rounding_passes_for_no_solution_and_no_figure,
    ],
    REAL => [scales_that_grow_along_a_flow_make_no_matrix_singular],
    EMULATOR => [auto_iterates_where_a_factor_does_not_fit,recovery_outlives_any_failed_allocation],
}

fn stale_pivots_are_chosen_again_unless_that_is_forbidden(target: Target) {
    let (rows, random) = (target.size(200, 3000), &mut Random::new(6));
    let first = Graph::band(rows, 1).matrix::<f64>(1, random);
    // A cyclic shift, but for entries far too small to pivot on.
    let mut entries: Vec<_> = first.triplets().collect();
    entries.push(Triplet::new(rows as u32 - 1, 0, 0.0));
    let first = Kind::General.assemble((rows, 1), &entries);
    let second =
        changed(&first, |i, j, value| if j == (i + 1) % rows { 1.0 } else { 1e-13 * value });
    let (options, b) = (Kind::General.options(&target.options()), solution_and_rhs(&second).1);

    let mut solver = Solver::new(&first, &options).unwrap();
    solver.update(&second).unwrap();
    assert!(backward_error(&second, &solver.solve(&b).unwrap(), &b) < 1e-14);
    assert!(
        solver.report().reanalyzed && solver.report().why.contains("analysed again"),
        "{}",
        solver.report().why
    );
    solver.update(&second).unwrap();
    assert!(backward_error(&second, &solver.solve(&b).unwrap(), &b) < 1e-14);
    assert!(!solver.report().reanalyzed && !solver.report().why.contains("analysed again"));

    let mut solver = Solver::new(&first, &Options { reanalyze: false, ..options }).unwrap();
    solver.update(&second).unwrap();
    assert!(!unsolved(solver.solve(&b)).report.reanalyzed);
    assert!(matches!(cause(solver.factor().unwrap().determinant()), Cause::Untrusted { .. }));
}

/// The first window starts with a singular block of ones, which only a row of the next resolves.
fn with_singular_window(coupling: f64) -> SparseMatrix<f64> {
    let rows = 70u32;
    let mut entries: Vec<_> =
        (0..rows).flat_map(|i| (0..=i).map(move |j| Triplet::new(i, j, 0.0))).collect();
    entries.extend((0..rows).map(|i| Triplet::new(i, i, 0.5)));
    entries.extend(
        [(1, 0, 1.0), (40, 0, coupling), (40, 1, -coupling)]
            .map(|(i, j, value)| Triplet::new(i, j, value)),
    );
    Kind::Hermitian.assemble((rows as usize, 1), &entries)
}

fn perturbed_pivots_lead_to_a_stronger_factor(target: Target) {
    let a = with_singular_window(0.5);
    for kind in [Kind::Hermitian, Kind::General] {
        let options = Options { ordering: Ordering::Natural, ..kind.options(&target.options()) };
        let (mut solver, b) = (Solver::new(&a, &options).unwrap(), solution_and_rhs(&a).1);
        assert_eq!(solver.report().perturbed_pivots, Some(1));
        assert!(backward_error(&a, &solver.solve(&b).unwrap(), &b) < 1e-12);
        assert!(solver.report().iterations > Some(0.0) && solver.report().singular == Some(false));
        check_figures(&mut solver, &a, kind);
        assert!(
            solver.report().why.contains("delayed") && solver.report().perturbed_pivots == Some(0)
        );
        assert!(backward_error(&a, &solver.solve(&b).unwrap(), &b) < 1e-15);
    }
}

fn singular_matrices_are_named_or_flagged(target: Target) {
    let options = |method| Options { method, ..target.options() };
    let blame = |method, a: &SparseMatrix<f64>, b: &[f64]| {
        let failure = unsolved(Solver::new(a, &options(method)).unwrap().solve(b));
        assert_eq!(
            (failure.report.singular, failure.report.stop),
            (Some(true), Some(axeb::Stop::Singular))
        );
        let singularity = failure.singularity.unwrap();
        assert_eq!(
            failure.to_string().contains("structurally"),
            singularity.structural_rank.is_some()
        );
        (singularity.structural_rank, singularity.row)
    };
    for method in [Method::Auto, Method::Lu] {
        assert_eq!(blame(method, &from_rows(1, [[0.0]]), &[1.0]), (Some(0), 0));
        assert_eq!(blame(method, &from_rows(1, [[0.0, 1.0], [0.0, 1.0]]), &[1.0, 2.0]).0, Some(1));
        let with_empty_row = from_rows(1, [[1.0, 2.0, 3.0], [0.0; 3], [4.0, 5.0, 7.0]]);
        assert_eq!(blame(method, &with_empty_row, &[1.0; 3]), (Some(2), 1));
        let with_twins = from_rows(1, [[5.0, 1.0, 0.0], [1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]);
        assert!(matches!(blame(method, &with_twins, &[1.0; 3]), (None, 1 | 2)));
    }
    let neumann = Graph::grid(target.size([5, 4, 1], [20, 17, 1])).laplacian();
    for method in [Method::Auto, Method::Direct, Method::Ldlt, Method::Lu] {
        assert_eq!(blame(method, &neumann, &vec![1.0; neumann.rows()]).0, None);
        let (mut solver, b) =
            (Solver::new(&neumann, &options(method)).unwrap(), solution_and_rhs(&neumann).1);
        assert!(oracle::relative_residual(&neumann, &solver.solve(&b).unwrap(), &b) < 1e-8);
        assert_eq!(solver.report().singular, Some(true), "{method}");
        let mut factor = solver.factor().unwrap();
        assert!(matches!(cause(factor.determinant()), Cause::Untrusted { .. }));
        assert_eq!(factor.condition_estimate().unwrap(), f64::INFINITY);
        if method != Method::Lu {
            assert_eq!(
                factor.inertia().unwrap(),
                Inertia { positive: neumann.rows() - 1, negative: 0, zero: 1 }
            );
        }
    }
}

fn rounding_passes_for_no_solution_and_no_figure(target: Target) {
    let options = Options { method: Method::Auto, ..target.options() };
    let solver = |a: &SparseMatrix<f64>| Solver::new(a, &options).unwrap();
    unsolved(solver(&from_rows(1, [[1e300, 1e299], [2e299, 1e300]])).solve(&[1e-300; 2]));

    // A free chain of springs, whose last pivot is what rounding has left of the stiffest.
    let springs = [5e9, 4e6, 1e5, 60.0];
    let spring = |(i, k): (u32, f64)| [(i, i, k / 2.0), (i + 1, i + 1, k / 2.0), (i + 1, i, -k)];
    let entries: Vec<_> = (0..)
        .zip(springs)
        .flat_map(spring)
        .map(|(i, j, value)| Triplet::new(i, j, value))
        .collect();
    let mut chain = solver(&Kind::Hermitian.assemble((5, 1), &entries));
    assert!(matches!(cause(chain.factor().unwrap().determinant()), Cause::Untrusted { .. }));
    assert_eq!(
        chain.factor().unwrap().inertia().unwrap(),
        Inertia { positive: 4, negative: 0, zero: 1 }
    );
    assert!(unsolved(chain.solve(&[1.0; 5])).report.relative_residual <= Some(1.0));

    let nearly_symmetric = from_rows(1, [[1.0, 1.0], [1.0 + 1e-13, 1.0 + 5e-14]]);
    let expected = oracle::eliminate(&nearly_symmetric).logarithm;
    let found =
        solver(&oracle::transposed(&nearly_symmetric, false)).factor().unwrap().log_determinant();
    assert!(found.is_err() || (found.unwrap() - expected).abs() < 0.02);
    let x = solver(&nearly_symmetric).solve(&[1.0, 0.0]).unwrap();
    assert!(backward_error(&nearly_symmetric, &x, &[1.0, 0.0]) < 1e-15);

    let lower = from_rows(1, [[2.0, 0.0], [1.0, 2.0]]);
    let as_upper = Options { triangle: Some(Triangle::Upper), ..options.clone() };
    assert!(matches!(cause(Solver::new(&lower, &as_upper)), Cause::NotHermitian { .. }));
    assert!(matches!(
        cause(axeb::whole_matrix(&lower, as_upper.triangle, 0.0)),
        Cause::NotHermitian { .. }
    ));
}

/// Navier-Stokes on a staggered grid, by central differences, with the last pressure left out.
fn channel_flow(n: u32, peclet: f64) -> SparseMatrix<f64> {
    let (faces, mut entries) = (n * (n - 1), Vec::new());
    let rows = 2 * faces + n * n - 1;
    for (first, [width, height], next_cell) in [(0, [n - 1, n], 1), (faces, [n, n - 1], n)] {
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let (face, cell) = (first + y * width + x, 2 * faces + y * n + x);
            entries.push((face, face, 4.0));
            for before in
                [(x > 0).then(|| face - 1), (y > 0).then(|| face - width)].into_iter().flatten()
            {
                entries.extend([(face, before, -1.0 - peclet), (before, face, peclet - 1.0)]);
            }
            for (cell, sign) in
                [(cell, -1.0), (cell + next_cell, 1.0)].into_iter().filter(|&(cell, _)| cell < rows)
            {
                entries
                    .extend([(face, cell, sign / f64::from(n)), (cell, face, sign / f64::from(n))]);
            }
        }
    }
    let entries: Vec<_> =
        entries.into_iter().map(|(i, j, value)| Triplet::new(i, j, value)).collect();
    Kind::General.assemble((rows as usize, 1), &entries)
}

fn scales_that_grow_along_a_flow_make_no_matrix_singular(target: Target) {
    let scalars = channel_flow(100, 10.0).cast::<f32>().unwrap();
    // In blocks it gets a matching, and not pairs.
    for (a, needs_recovery) in [(&scalars, false), (&scalars.with_block_size(3).unwrap(), true)] {
        let (mut solver, b) = (
            Solver::new(a, &Kind::General.options(&target.options())).unwrap(),
            solution_and_rhs(a).1,
        );
        assert!(oracle::relative_residual(a, &solver.solve(&b).unwrap(), &b) < 1e-4);
        let report = solver.report();
        assert_eq!(
            (report.singular, report.why.contains("other scales")),
            (Some(false), needs_recovery),
            "{}",
            report.why
        );
    }
}

fn gmres_finishes_what_refinement_cannot(target: Target) {
    let a = with_singular_window(1e-5);
    let options = Options {
        ordering: Ordering::Natural,
        rtol: Some(1e-14),
        reanalyze: false,
        ..Kind::General.options(&target.options())
    };
    let (mut solver, b) = (Solver::new(&a, &options).unwrap(), solution_and_rhs(&a).1);
    solver.update(&a).unwrap();
    assert!(oracle::relative_residual(&a, &solver.solve(&b).unwrap(), &b) < 2e-14);
    assert!(
        solver.report().why.contains("GMRES") && !solver.report().reanalyzed,
        "{}",
        solver.report().why
    );
}

fn a_cancelled_recovery_leaves_the_solver_usable(target: Target) {
    let a = with_singular_window(0.5);
    let options =
        Options { ordering: Ordering::Natural, ..Kind::General.options(&target.options()) };
    let (mut solver, b) = (Solver::new(&a, &options).unwrap(), solution_and_rhs(&a).1);
    solver.update(&a).unwrap();
    options.cancel.cancel();
    assert!(solver.factor().unwrap().determinant().unwrap_err().is_cancelled());
    options.cancel.reset();
    assert!(backward_error(&a, &solver.solve(&b).unwrap(), &b) < 1e-12);
}

fn recovery_outlives_any_failed_allocation(_: Target) {
    let emulator = Emulator::new(Specification { multiprocessors: 1, ..Default::default() });
    let with = |upper, lower| from_rows(1, [[1.0, upper], [lower, 1.0]]);
    let (first, second, b) = (with(0.5, 0.5), with(2.0, 3.0), [1.0, 2.0]);
    let survives = |&successes: &usize| {
        let mut solver = Solver::new(
            &first,
            &Options { method: Method::Auto, ..on(&emulator.device().unwrap()) },
        )
        .unwrap();
        solver.device().release_memory();
        emulator.fail_allocation_after(successes);
        let update = solver.update(&second);
        let has_failed = !emulator.call_off_failure();
        if update.is_err() {
            assert!(solver.solve(&b).unwrap_err().to_string().contains("update again"));
            solver.update(&second).unwrap();
        }
        assert!(backward_error(&second, &solver.solve(&b).unwrap(), &b) < 1e-15);
        drop(solver);
        assert_eq!(emulator.live_after_release(), Live::default());
        has_failed
    };
    assert!((0..).take_while(survives).count() > 3);
}

fn auto_iterates_where_a_factor_does_not_fit(target: Target) {
    let a = from_gallery::<f64>("poisson3d:6");
    let within = |method, gpu_memory| {
        Solver::new(&a, &Options { method, gpu_memory, ..target.options() }).unwrap()
    };
    let budget = within(Method::Cg, Budget::default()).report().peak_device_bytes.unwrap();
    assert_eq!(within(Method::Auto, Budget::default()).report().method, Method::Cholesky);
    let (mut solver, b) = (within(Method::Auto, Budget::of_bytes(budget)), solution_and_rhs(&a).1);
    assert!(oracle::relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert!(
        solver.report().method == Method::Cg && solver.report().why.contains("did not fit"),
        "{}",
        solver.report().why
    );
}
