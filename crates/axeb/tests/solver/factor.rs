//! What a Cholesky factor offers, against the textbook's dense one.

use axeb::{C64, FactorSize, Options, Ordering, Part, Random, Scalar, Solver, SparseMatrix};

use crate::cholesky::options;
use crate::oracle::{self, assert_close, multiply};
use crate::problems::{Graph, changed, shuffled};
use crate::{ALL, Target, tests};

tests! {
    ALL => [
        the_cholesky_factor_matches_the_textbook,
        the_cholesky_condition_is_that_of_the_inverse,
        cholesky_options_that_make_no_sense_are_refused,
    ],
}

fn the_cholesky_factor_matches_the_textbook(target: Target) {
    let random = &mut Random::new(1);
    let a =
        Graph::faulted_grid(target.size([4, 3, 3], [7, 6, 5]), random).hermitian::<C64>(2, random);
    let (rows, given) = (a.rows(), shuffled(a.rows(), random));
    for (ordering, fixed) in [
        (Ordering::NestedDissection, None),
        (Ordering::Natural, Some((0..rows as u32).collect())),
        (Ordering::Given, Some(given.clone())),
    ] {
        let permutation = (ordering == Ordering::Given).then(|| given.clone());
        let options = Options { ordering, permutation, ..options(target) };
        let mut solver = Solver::new(&a, &options).unwrap();
        let (report, mut factor) = (solver.report().clone(), solver.factor().unwrap());
        let (p, lower) = (factor.permutation().unwrap(), factor.lower().unwrap());
        assert!(fixed.is_none_or(|fixed| p == fixed));

        let expected = oracle::cholesky(&a, &p);
        let entry = |index: usize| lower.get(index / rows, index % rows).unwrap_or(C64::ZERO);
        assert_close(
            &(0..rows * rows).map(entry).collect::<Vec<_>>(),
            &expected.concat(),
            1e-14,
            "L",
        );
        let logarithm: f64 = (0..rows).map(|row| 2.0 * expected[row][row].re.ln()).sum();
        assert!((factor.log_determinant().unwrap() / logarithm - 1.0).abs() < 1e-13);

        let counts = (0..rows)
            .map(|column| expected.iter().filter(|row| row[column] != C64::ZERO).count() as u64);
        let sizes = (counts.clone().sum(), counts.map(|count| count.pow(2) as f64).sum());
        let predicted = FactorSize::of(&a, &options).unwrap();
        assert_eq!((predicted.ordering, (predicted.nnz, predicted.flops)), (ordering, sizes));
        assert_eq!(report.factor_nnz.zip(report.factor_flops), Some(sizes));

        for count in [1, 3] {
            let exact: Vec<C64> = random.vector(count * rows).unwrap();
            let images =
                |a: &SparseMatrix<C64>| exact.chunks(rows).flat_map(|x| multiply(a, x)).collect();
            let (mut y, mut x): (Vec<C64>, Vec<C64>) =
                (images(&lower), factor.permute(&images(&a)).unwrap());
            factor.solve(Part::Lower, &mut y).unwrap();
            assert_close(&y, &exact, 1e-13, "a solve with L");
            factor.solve(Part::Lower, &mut x).unwrap();
            factor.solve(Part::Upper, &mut x).unwrap();
            assert_close(&factor.unpermute(&x).unwrap(), &exact, 1e-13, "a solve in parts");
        }
        assert!(factor.solve(Part::Upper, &mut vec![C64::ONE; rows + 1]).is_err());
    }
}

fn the_cholesky_condition_is_that_of_the_inverse(target: Target) {
    fn check<T: Scalar>(target: Target, seed: u64, scale: f64) {
        let a = Graph::scattered(30, 2, &mut Random::new(seed))
            .hermitian::<T>(1, &mut Random::new(seed));
        let weight = |row: usize| 1.0 + (row % 7).pow(3) as f64;
        let a =
            changed(&a, |row, column, value| value.scaled(weight(row) * weight(column) * scale));
        let mut solver = Solver::new(&a, &options(target)).unwrap();
        let mut factor = solver.factor().unwrap();
        let unit = |index: usize| if index.is_multiple_of(31) { T::ONE } else { T::ZERO };
        let mut inverse: Vec<T> = (0..900).map(unit).collect();
        factor.solve(Part::Whole, &mut inverse).unwrap();
        let largest = |sums: Vec<f64>| sums.into_iter().fold(0.0, f64::max);
        let norm =
            largest((0..30).map(|row| a.row(row).map(|(_, value)| value.abs()).sum()).collect());
        let exact = norm
            * largest(
                inverse
                    .chunks(30)
                    .map(|column| column.iter().map(|value| value.abs()).sum())
                    .collect(),
            );
        let ratio = factor.condition_estimate().unwrap() / exact;
        assert!((0.5..1.0 + 1e-10).contains(&ratio), "{ratio} of {exact:e}");
    }
    for seed in 0..target.size(1, 10) {
        check::<f64>(target, seed, 1e-290);
        check::<C64>(target, seed, 1.0);
    }

    // The inverse's large entries cancel in any sum of whole rows.
    let twins = changed(&Graph::band(40, 2).laplacian(), |row, column, _| {
        match (row + column, row.abs_diff(column)) {
            (_, 0) => 1.0,
            (2, 2) => 1.0 - 1e-10,
            (4, 2) => -0.99,
            _ => 0.0,
        }
    });
    let estimate =
        Solver::new(&twins, &options(target)).unwrap().factor().unwrap().condition_estimate();
    assert!((estimate.unwrap() / 2e10 - 1.0).abs() < 1e-4);
}

fn cholesky_options_that_make_no_sense_are_refused(target: Target) {
    let a = Graph::band(3, 1).hermitian::<f64>(1, &mut Random::new(2));
    let with = |permutation: &[u32]| Options {
        permutation: Some(permutation.to_vec()),
        ..options(target)
    };
    for (options, message) in [
        (with(&[0, 1]), "has 2 entries"),
        (with(&[1, 2, 3]), "holds 3"),
        (with(&[1, 1, 0]), "twice"),
        (
            Options { ordering: Ordering::NestedDissection, ..with(&[0, 1, 2]) },
            "a permutation was given",
        ),
        (Options { ordering: Ordering::Rcm, ..options(target) }, "orderings for cholesky"),
        (
            Options { ordering: Ordering::MinimumDegree, ..target.options() },
            "is for the methods cholesky, ldlt and lu",
        ),
        (Options { precond: axeb::Precond::Ic0, ..options(target) }, "no preconditioner"),
        (Options { shift: f64::INFINITY, ..options(target) }, "finite"),
    ] {
        let error = Solver::new(&a, &options).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert!(Solver::new(&a, &target.options()).unwrap().factor().is_err());
}
