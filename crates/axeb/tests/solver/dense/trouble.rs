//! Singular, ill-conditioned and badly scaled matrices, and bad input.

use axeb::{Cause, DenseMatrix, DenseSolver, ErrorKind, Method, Options, Part, Random};

use super::{PARTS, backward_epsilons, definite, matrix, options, random};
use crate::{ALL, REAL, Target, cause, tests, unsolved};

tests! {
    ALL => [
        dense_singular_matrices_name_a_column,
        dense_scales_change_nothing,
        dense_scaled_columns_do_not_pass_for_singular,
        dense_ill_conditioning_is_excused_up_to_a_point,
        dense_bad_input_is_named,
        dense_one_bad_column_among_many_is_found,
    ],
    REAL => [dense_pivot_growth_is_repaired_or_reported, dense_hard_matrices_are_solved_or_rightly_refused],
}

fn solve(target: Target, a: &DenseMatrix<f64>, b: &[f64]) -> axeb::Result<Vec<f64>> {
    DenseSolver::new(a, &options(target))?.solve(b)
}

fn dense_singular_matrices_name_a_column(target: Target) {
    let blamed =
        |a: &DenseMatrix<f64>, b: &[f64]| unsolved(solve(target, a, b)).singularity.unwrap().column;
    assert_eq!(blamed(&matrix((2, 2), |_, j| j as f64), &[1.0, 2.0]), Some(0));
    assert_eq!(blamed(&matrix((1, 1), |_, _| 0.0), &[1.0]), Some(0));

    let n = target.size(20, 300);
    let (full, b) = (random::<f64>((n, n), 1), random::<f64>((n, 1), 2));
    let a = matrix((n, n), |i, j| {
        if j == 11 { full.column(3)[i] - 0.3 * full.column(8)[i] } else { full.column(j)[i] }
    });
    assert_eq!(blamed(&a, b.values()), Some(11));
    let error = solve(target, &a, b.values()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Singular && error.to_string().contains("column 11 is zero, or")
    );

    // A consistent system is solved, and flagged.
    for a in [a, matrix((2, 2), |i, j| f64::from(j > i))] {
        let (mut solver, b) = (
            DenseSolver::new(&a, &options(target)).unwrap(),
            a.multiply(&b.values()[..a.rows()]).unwrap(),
        );
        let image = a.multiply(&solver.solve(&b).unwrap()).unwrap();
        assert!(image.iter().zip(b).all(|(image, b)| (image - b).abs() < 1e-7));
        assert_eq!(solver.report().singular, Some(true));
        assert!(
            solver.determinant().is_err() && solver.condition_estimate().unwrap().is_infinite()
        );
    }
}

fn dense_one_bad_column_among_many_is_found(target: Target) {
    let n = target.size(9, 330);
    let (full, x) = (random::<f64>((n, n), 1), random::<f64>((n, 16), 2));
    let a = matrix((n, n), |i, j| full.column(j)[i.max(1)]);
    let mut b: Vec<f64> =
        (0..16).flat_map(|column| a.multiply(x.column(column)).unwrap()).collect();
    let mut solver = DenseSolver::new(&a, &options(target)).unwrap();
    assert!(backward_epsilons(&a, Part::Whole, &solver.solve(&b).unwrap(), &b) < 100.0);
    assert!(solver.report().relative_residual.unwrap() > 0.0);
    b[13 * n] += 1e-5;
    assert_eq!(unsolved(solver.solve(&b)).column, Some(13));
}

fn dense_scales_change_nothing(target: Target) {
    for diagonal in [[1e300, 1e-300], [1e-310, 1e-320]] {
        let a = matrix((2, 2), |i, j| if i == j { diagonal[i] } else { 0.0 });
        let factors = axeb::lu(&a, &options(target)).unwrap();
        assert_eq!((factors.packed, factors.singular_column), (a, None));
    }
    let n = target.size(9, 120);
    let exact = random::<f64>((n, 1), 3);
    for plain in [random::<f64>((n, n), 4), definite(n, 5)] {
        let scalings: [&dyn Fn(usize, usize) -> f64; 4] =
            [&|_, _| 1e-150, &|_, _| 1e150, &|i, _| 10f64.powi(i as i32 % 7 * 30 - 90), &|i, _| {
                if i == 2 { 1e10 } else { 1.0 }
            }];
        for scale in scalings {
            let a = matrix((n, n), |i, j| scale(i, j) * plain.column(j)[i]);
            let mut solver = DenseSolver::new(&a, &options(target)).unwrap();
            let x = solver.solve(&a.multiply(exact.values()).unwrap()).unwrap();
            assert!(x.iter().zip(exact.values()).all(|(x, exact)| (x - exact).abs() < 1e-10));
            assert_eq!(
                (solver.report().singular, solver.report().iterations),
                (Some(false), Some(0.0))
            );
        }
    }
}

/// Scaling each row and then each column to a largest entry of 1 leaves this one a condition of 1e30.
fn dense_scaled_columns_do_not_pass_for_singular(target: Target) {
    let plain =
        [[2.0, 1.0, 0.0, 0.0], [1.0, 2.0, 1.0, 0.0], [0.0, 1.0, 2.0, 1.0], [0.0, 0.0, 1.0, 2.0]];
    let a = matrix((4, 4), |i, j| plain[i][j] * 1e30f64.powi(j as i32));
    let mut solver = DenseSolver::new(&a, &options(target)).unwrap();
    let x = solver.solve(&[3.0, 4.0, 4.0, 3.0]).unwrap();
    assert!(x.iter().zip(0..).all(|(x, j)| (x * 1e30f64.powi(j) - 1.0).abs() < 1e-7));
    assert_eq!(solver.report().singular, Some(false));
    assert!((solver.determinant().unwrap().logarithm - 5e180f64.ln()).abs() < 1e-9);
}

fn dense_ill_conditioning_is_excused_up_to_a_point(target: Target) {
    let hilbert = |n| matrix((n, n), |i, j| 1.0 / (i + j + 1) as f64);
    for method in [Method::Auto, Method::Lu] {
        let (a, b) = (hilbert(10), random::<f64>((10, 2), 6));
        let mut solver = DenseSolver::new(&a, &Options { method, ..options(target) }).unwrap();
        for part in PARTS {
            let x = solver.solve_with(part, b.values()).unwrap();
            assert!(backward_epsilons(&a, part, &x, b.values()) <= 50.0);
            assert!(
                solver.report().equilibrated_condition.is_some_and(|condition| condition > 1e11)
            );
        }
    }
    let b = random::<f64>((20, 1), 7);
    assert_eq!(solve(target, &hilbert(20), b.values()).unwrap_err().kind(), ErrorKind::Singular);
}

/// Partial pivoting doubles the last column of Wilkinson's matrix at each step.
fn dense_pivot_growth_is_repaired_or_reported(target: Target) {
    let wilkinson =
        |n| matrix((n, n), |i, j| if i == j || j == n - 1 { 1.0 } else { -f64::from(i > j) });
    for n in [45, 200] {
        let (a, b) = (wilkinson(n), random::<f64>((n, 1), 8));
        let mut solver = DenseSolver::new(&a, &options(target)).unwrap();
        let image = a.multiply(&solver.solve(b.values()).unwrap()).unwrap();
        assert!(image.iter().zip(b.values()).all(|(image, b)| (image - b).abs() < 1e-7));
        assert_eq!(solver.report().singular, Some(false));
    }
    let failure = unsolved(solve(target, &wilkinson(2100), random::<f64>((2100, 1), 9).values()));
    assert!(failure.singularity.is_none() && failure.report.why.contains("pivots grew"));
    assert!(failure.best_x::<f64>().unwrap().iter().all(|value| value.is_finite()));
}

/// Whole numbers make the exact rank known, and powers of two keep it.
fn dense_hard_matrices_are_solved_or_rightly_refused(target: Target) {
    let (options, mut random) = (options(target), Random::new(10));
    for case in 0..600 {
        let (n, is_singular) = (2 + random.below(12), case % 2 == 1);
        let order = crate::problems::shuffled(n, &mut random);
        let mut whole = |_, _| random.below(3) as f64 - 1.0;
        let (l, u) = (matrix((n, n), &mut whole), matrix((n, n), &mut whole));
        let lost = if is_singular { random.below(n) } else { n };
        let unit = |t: &DenseMatrix<f64>, i: usize, k: usize| {
            if i > k { t.column(k)[i] } else { f64::from(i == k) }
        };
        let scales: Vec<f64> = (0..n).map(|_| (random.below(100) as f64 - 50.0).exp2()).collect();
        let entry = |i: usize, j| {
            (0..n)
                .filter(|&k| k != lost)
                .map(|k| unit(&l, order[i] as usize, k) * unit(&u, j, k))
                .sum::<f64>()
        };
        let (plain, a) = (matrix((n, n), entry), matrix((n, n), |i, j| scales[i] * entry(i, j)));
        let plain_b: Vec<f64> = random.vector(n).unwrap();
        // An empty row has no scale, so only a large entry of `b` makes it inconsistent.
        let scale = |i: usize| if (0..n).all(|j| entry(i, j) == 0.0) { 1e16 } else { scales[i] };
        let b: Vec<f64> = (0..n).map(|i| plain_b[i] * scale(i)).collect();
        match DenseSolver::new(&a, &options).unwrap().solve(&b) {
            Ok(x) => assert!(
                !is_singular && backward_epsilons(&plain, Part::Whole, &x, &plain_b) < 1e3,
                "case {case}"
            ),
            Err(error) => {
                assert!(is_singular && error.kind() == ErrorKind::Singular, "case {case}: {error}")
            }
        }
    }
}

fn dense_bad_input_is_named(target: Target) {
    let (options, good) = (options(target), random::<f64>((5, 5), 11));
    let mut solver = DenseSolver::new(&good, &options).unwrap();
    let message = |result: axeb::Result<Vec<f64>>| result.unwrap_err().to_string();
    assert!(message(solver.solve(&[1.0; 7])).contains("no multiple of the 5 rows"));
    assert!(message(solver.solve(&[1.0, 1.0, f64::NAN, 1.0, 1.0])).contains("row 2 of b"));
    assert!(
        message(solver.solve(&[[1.0; 5], [f64::INFINITY; 5]].concat()))
            .contains("row 0, column 1 of b")
    );
    assert!(message(solver.solve_with(Part::Lower, &[1.0; 5])).contains("Cholesky"));
    assert_eq!(solver.solve(&[0.0; 5]).unwrap(), [0.0; 5]);

    for bad in [f64::from_bits(u64::MAX), f64::NEG_INFINITY] {
        let a = matrix((5, 5), |i, j| if (i, j) == (3, 1) { bad } else { good.column(j)[i] });
        assert!(matches!(
            cause(solver.update(&a)),
            Cause::EntryNotFinite { row: 3, column: 1, .. }
        ));
        assert!(message(solver.solve(&[1.0; 5])).contains("no factor"));
    }
    assert!(solver.update(&random((4, 4), 0)).is_err() && solver.update(&good).is_ok());
    assert!(DenseSolver::new(&random::<f64>((4, 5), 0), &options).is_err());
    assert!(DenseSolver::new(&good, &Options { method: Method::Cg, ..options.clone() }).is_err());
    options.cancel.cancel();
    assert!(solver.update(&good).unwrap_err().is_cancelled());
}
