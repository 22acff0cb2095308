//! Null spaces, and the caller's own operators and preconditioners.

use axeb::{
    C64, Cause, DenseMatrix, Error, Extras, Method, Operator, Options, Precond, Preconditioner,
    Random, Scalar, Solver, SparseMatrix, Stop, Triplet,
};

use crate::oracle::{self, assert_close, relative_residual, widen};
use crate::problems::{Graph, changed, from_gallery, solution_and_rhs};
use crate::{ALL, METHODS, REAL, Target, tests, unsolved};

tests! {
    ALL => [
        a_neumann_problem_is_solved_only_if_consistent,
        a_false_null_space_is_refused,
        an_operator_takes_the_place_of_a_matrix,
        a_custom_preconditioner_sees_the_callers_order,
        a_failing_function_ends_the_solve_cleanly,
    ],
    REAL => [
        several_null_vectors_need_not_be_orthogonal,
        a_floating_truss_takes_rounded_rigid_motions,
        a_nonsymmetric_matrix_has_a_null_space_too,
        an_operator_may_have_any_scale,
        gmres_allows_a_preconditioner_that_changes,
        an_erratic_operator_gives_no_success,
    ],
}

fn without<T: Scalar>(columns: &[Vec<T>]) -> Extras<T> {
    let nullspace = DenseMatrix::new(columns[0].len(), columns.len(), columns.concat()).unwrap();
    Extras { nullspace: Some(nullspace), ..Extras::default() }
}

fn preconditioned_by<T>(operator: Operator<T>) -> Extras<T> {
    Extras { preconditioner: Some(operator), ..Extras::default() }
}

fn less_its_mean(vector: &[f64]) -> Vec<f64> {
    let mean = vector.iter().sum::<f64>() / vector.len() as f64;
    vector.iter().map(|value| value - mean).collect()
}

fn a_neumann_problem_is_solved_only_if_consistent(target: Target) {
    let chain = target.size(None, Some(Graph::band(200, 1)));
    for graph in chain.into_iter().chain([Graph::grid(target.size([3, 2, 1], [30, 25, 23]))]) {
        let a = graph.laplacian();
        let (x, b) = solution_and_rhs(&a);
        let (x, ones) = (widen(&less_its_mean(&x)), vec![1.0; a.rows()]);
        for method in METHODS {
            let options = Options { method, ..target.options() };
            let mut solver =
                Solver::with_extras(&a, &options, &without(std::slice::from_ref(&ones))).unwrap();
            let found = solver.solve_from(&b, &ones).unwrap();
            assert!(relative_residual(&a, &found, &b) <= 1e-8);
            assert_close(&found, &x, 1e-4, &format!("{method}, consistent"));

            let raised: Vec<f64> = b.iter().map(|value| value + 1e-3).collect();
            let failure = unsolved(solver.solve(&raised));
            assert_eq!(failure.report.stop, Some(Stop::Inconsistent), "{method}");
            assert!(failure.report.iterations < Some(1000.0), "{method}");
            assert_close(failure.best_x::<f64>().unwrap(), &x, 1e-4, &format!("{method}, nearest"));
            assert_eq!(unsolved(solver.solve(&ones)).report.stop, Some(Stop::Inconsistent));
        }
    }
}

fn a_false_null_space_is_refused(target: Target) {
    let a = Graph::band(3, 1).laplacian();
    let refusals = [
        (vec![vec![1.0; 2]], "has 2 rows"),
        (vec![vec![1.0, f64::NAN, 1.0]], "row 1 of the null space"),
        (vec![vec![0.0; 3]], "column 0 of the null space is zero"),
        (vec![vec![1.0; 3], vec![3.0; 3]], "column 1 of the null space is zero, or a combination"),
        (vec![vec![1.0; 3], vec![1.0, 2.0, 3.0]], "column 1 of the null space is not a null"),
    ];
    for (columns, cause) in refusals {
        let error = Solver::with_extras(&a, &target.options(), &without(&columns)).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let mut solver =
        Solver::with_extras(&a, &target.options(), &without(&[vec![1e300; 3]])).unwrap();
    let held = changed(&a, |row, column, value| value + f64::from(row + column == 0));
    assert!(matches!(solver.update(&held), Err(Error::Failed(Cause::NotANullVector { .. }))));
}

/// Five separate chains, each with a phase on every unknown.
fn several_null_vectors_need_not_be_orthogonal(target: Target) {
    let (pieces, len) = (5, 30);
    let Graph(mut edges, rows) = Graph::band(pieces * len, 1);
    edges.retain(|(i, j)| i / len == j / len);
    let phase = |row: usize| C64::new((row as f64).cos(), (row as f64).sin());
    let real = Graph(edges, rows).laplacian().cast::<C64>().unwrap();
    let a = changed(&real, |row, column, value| phase(row) * value * phase(column).conj());
    let first_pieces =
        |count| (0..rows).map(|row| phase(row) * f64::from(row < count * len)).collect();
    let columns: Vec<Vec<C64>> = (1..=pieces).map(first_pieces).collect();
    let b = solution_and_rhs(&a).1;
    for method in METHODS {
        let options = Options { method, precond: Precond::Jacobi, ..target.options() };
        let x = Solver::with_extras(&a, &options, &without(&columns)).unwrap().solve(&b).unwrap();
        assert!(relative_residual(&a, &x, &b) <= 1e-8);
        assert!(columns.iter().all(|column| oracle::dot(column, &x).norm() < 1e-10));
    }
}

/// Bars between the jittered nodes of a plane grid, and the three rigid motions.
fn floating_truss(side: usize) -> (SparseMatrix<f64>, Vec<Vec<f64>>) {
    let mut random = Random::new(4);
    let mut place =
        |node| [node % side, node / side].map(|at| at as f64 + random.uniform(0.0, 0.4));
    let places: Vec<[f64; 2]> = (0..side * side).map(&mut place).collect();
    let is_bar =
        |&(i, j): &(usize, usize)| (i % side).abs_diff(j % side) <= 1 && i / side - j / side <= 1;
    let mut triplets = Vec::new();
    for (i, j) in (0..places.len()).flat_map(|i| (0..i).map(move |j| (i, j))).filter(is_bar) {
        let [dx, dy] = [0, 1].map(|axis| places[i][axis] - places[j][axis]);
        let stretch = [(2 * i, dx), (2 * i + 1, dy), (2 * j, -dx), (2 * j + 1, -dy)];
        for (row, left) in stretch {
            triplets.extend(
                stretch
                    .map(|(column, right)| Triplet::new(row as u32, column as u32, left * right)),
            );
        }
    }
    type Motion = fn(&[f64; 2]) -> [f64; 2];
    let motions: [Motion; 3] = [|_| [1.0, 0.0], |_| [0.0, 1.0], |&[x, y]| [-y, x]];
    let rows = 2 * places.len();
    let a = SparseMatrix::from_triplets((rows, rows), 2, &triplets).unwrap();
    (a, motions.map(|motion| places.iter().flat_map(motion).collect()).to_vec())
}

/// The error in the vectors is far above the tolerance, and must not pass for inconsistency.
fn a_floating_truss_takes_rounded_rigid_motions(target: Target) {
    let (a, exact) = floating_truss(12);
    let rounded =
        exact.iter().map(|motion| motion.iter().map(|v| (v * 1e5).round() / 1e5).collect());
    let (balanced, pushed) = (solution_and_rhs(&a).1, Random::new(5).vector(a.rows()).unwrap());
    for motions in [rounded.collect(), exact.clone()] {
        for method in METHODS {
            let options = Options { method, rtol: Some(1e-11), ..target.options() };
            let mut solver = Solver::with_extras(&a, &options, &without(&motions)).unwrap();
            assert!(relative_residual(&a, &solver.solve(&balanced).unwrap(), &balanced) <= 1e-11);
            assert_eq!(unsolved(solver.solve(&pushed)).report.stop, Some(Stop::Inconsistent));
        }
    }
}

fn a_nonsymmetric_matrix_has_a_null_space_too(target: Target) {
    let a = changed(&Graph::grid([15, 14, 1]).laplacian(), |row, _, value| {
        value * (1 + row % 5) as f64
    });
    let (x, mut b) = solution_and_rhs(&a);
    let mut solvers = [Method::Bicgstab, Method::Gmres].map(|method| {
        let options = Options { method, max_iter: 500, ..target.options() };
        Solver::with_extras(&a, &options, &without(&[vec![1.0; a.rows()]])).unwrap()
    });
    for solver in &mut solvers {
        assert_close(&solver.solve(&b).unwrap(), &widen(&less_its_mean(&x)), 1e-5, "scaled rows");
    }
    b[0] += 1.0;
    solvers.iter_mut().for_each(|solver| drop(unsolved(solver.solve(&b))));
}

fn product_on_host(a: &SparseMatrix<f64>) -> Operator<f64> {
    let a = a.clone();
    Operator::on_host(a.rows(), move |x, y| {
        y.copy_from_slice(&a.multiply(x)?);
        Ok(())
    })
}

fn an_operator_takes_the_place_of_a_matrix(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:3", "poisson3d:27"));
    let (b, options) = (solution_and_rhs(&a).1, target.options());
    let mut holder = Preconditioner::new(&a, &options).unwrap();
    let on_device = Operator::on_device(a.rows(), move |x, y| Ok(holder.multiply_on_device(x, y)?));
    for (method, operator) in METHODS.into_iter().zip([&product_on_host(&a), &on_device].repeat(2))
    {
        let options = Options { method, ..options.clone() };
        let mut solver = Solver::matrix_free(operator, &options, &Extras::default()).unwrap();
        let residual = relative_residual(&a, &solver.solve(&b).unwrap(), &b);
        let report = solver.report();
        assert!(residual <= 1e-8 && (report.relative_residual.unwrap() - residual).abs() < 1e-14);
        assert_eq!((report.nnz, report.backward_error, report.precond), (0, None, Precond::None));
        assert!(solver.update(&a).unwrap_err().to_string().contains("no values to update"));
    }
    let ilu = Options { precond: Precond::Ilu0, ..options };
    let error = Solver::matrix_free(&on_device, &ilu, &Extras::default()).err().unwrap();
    assert!(error.to_string().contains("needs a matrix"));
}

fn an_operator_may_have_any_scale(target: Target) {
    let plain = from_gallery::<f64>("poisson2d:10");
    for (method, scale) in
        METHODS.into_iter().flat_map(|method| [(method, 1e-250), (method, 1e250)])
    {
        let a = changed(&plain, |_, _, value| value * scale);
        let ((x, b), options) = (solution_and_rhs(&a), Options { method, ..target.options() });
        let solver = Solver::matrix_free(&product_on_host(&a), &options, &Extras::default());
        assert_close(&solver.unwrap().solve(&b).unwrap(), &widen(&x), 1e-6, &method.to_string());
    }
}

/// Ragged rows are sorted on a GPU, so the solver's order is not the caller's.
fn a_custom_preconditioner_sees_the_callers_order(target: Target) {
    let random = &mut Random::new(1);
    let a = Graph::faulted_grid(target.size([4, 3, 2], [20, 20, 9]), random)
        .hermitian::<f64>(2, random);
    let b = solution_and_rhs(&a).1;
    let options = Options { method: Method::Cg, rtol: Some(1e-6), ..target.options() };
    let mut built_in = Solver::new(&a, &options).unwrap();
    built_in.solve(&b).unwrap();

    let new_ilu = || Preconditioner::new(&a, &options).unwrap();
    let (mut first, mut second) = (new_ilu(), new_ilu());
    let on_host = Operator::on_host(a.rows(), move |d, z| {
        z.copy_from_slice(&first.apply(d)?);
        Ok(())
    });
    let on_device = Operator::on_device(a.rows(), move |d, z| Ok(second.apply_on_device(d, z)?));
    let solvers = [
        Solver::with_extras(&a, &options, &preconditioned_by(on_host)),
        Solver::matrix_free(&product_on_host(&a), &options, &preconditioned_by(on_device)),
    ];
    for mut solver in solvers.map(Result::unwrap) {
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-6);
        assert_eq!(solver.report().iterations, built_in.report().iterations);
        assert_eq!(solver.report().precond, Precond::Custom);
    }
}

fn a_failing_function_ends_the_solve_cleanly(target: Target) {
    let a = from_gallery::<f64>("poisson2d:3");
    let (b, options) = (solution_and_rhs(&a).1, target.options());
    let mut calls = 0;
    let fails_once = Operator::on_host(a.rows(), move |d: &[f64], z| {
        calls += 1;
        z.copy_from_slice(d);
        if calls == 2 { Err("the licence ran out".into()) } else { Ok(()) }
    });
    let mut solver = Solver::with_extras(&a, &options, &preconditioned_by(fails_once)).unwrap();
    let message = solver.solve(&b).unwrap_err().to_string();
    assert_eq!(message, "the custom preconditioner failed: the licence ran out");
    assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);

    let gives_nan = |rows| {
        Operator::on_host(rows, |_, y: &mut [f64]| {
            y.fill(f64::NAN);
            Ok(())
        })
    };
    for method in METHODS {
        let options = Options { method, ..options.clone() };
        let solver = Solver::matrix_free(&gives_nan(a.rows()), &options, &Extras::default());
        unsolved(solver.unwrap().solve(&b));
    }
    let error = Solver::with_extras(&a, &options, &preconditioned_by(gives_nan(2))).err().unwrap();
    assert!(error.to_string().contains("has 2 rows, but the system has 9"));
}

fn gmres_allows_a_preconditioner_that_changes(target: Target) {
    let a = from_gallery::<f64>("convdiff3d:8");
    let (b, mut random) = (solution_and_rhs(&a).1, Random::new(2));
    let noisy = Operator::on_host(a.rows(), move |d: &[f64], z| {
        z.iter_mut().zip(d).for_each(|(z, d)| *z = d * random.uniform(0.9, 1.1));
        Ok(())
    });
    let options = Options { method: Method::Gmres, restart: Some(200), ..target.options() };
    let mut solver = Solver::with_extras(&a, &options, &preconditioned_by(noisy)).unwrap();
    assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert_eq!(solver.report().restarts, Some(0));
}

/// The recurrences converge all the same: only the true residual can tell.
fn an_erratic_operator_gives_no_success(target: Target) {
    let mut random = Random::new(3);
    let erratic = Operator::on_host(50, move |x: &[f64], y| {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x * random.uniform(0.999, 1.001));
        Ok(())
    });
    for method in METHODS {
        let options = Options { method, ..target.options() };
        let mut solver = Solver::matrix_free(&erratic, &options, &Extras::default()).unwrap();
        assert!(unsolved(solver.solve(&[1.0; 50])).report.relative_residual > Some(1e-5));
    }
}
