//! Block ILU(0) and the product, against their oracles.

use axeb::{C32, C64, Cause, Error, Options, Preconditioner, Random, Scalar, SparseMatrix};
use proptest::prelude::*;

use crate::oracle::{self, assert_close};
use crate::problems::{Graph, changed, from_gallery, from_rows};
use crate::{ALL, REAL, Target, check_property, tests};

tests! {
    ALL => [
        every_block_size_and_scalar_matches_the_oracle,
        every_shape_of_graph_matches_the_oracle,
        random_patterns_match_the_oracle,
        an_update_gives_the_bits_of_a_fresh_factor,
        a_small_determinant_is_not_singularity,
        diagonal_blocks_are_pivoted,
        no_scaling_of_a_block_makes_it_singular,
        a_singular_block_names_its_row,
        zero_and_missing_pivots_are_replaced_and_counted,
        an_overflowing_factor_names_its_row,
        nan_in_the_input_never_hangs_a_sweep,
    ],
    REAL => [large_problems_match_the_oracle],
}

/// Applies twice, as each application must leave the sweeps ready for the next.
fn check<T: Scalar>(target: Target, a: &SparseMatrix<T>, what: &str) {
    let what = format!("{what}, block size {}", a.block_size());
    let mut ilu =
        Preconditioner::new(a, &Options { relaxation: 0.75, ..target.options() }).unwrap();
    let mut random = Random::new(1);
    for _ in 0..2 {
        let d: Vec<T> = random.vector(a.rows()).unwrap();
        let expected: Vec<C64> = oracle::ilu0(a, &d).iter().map(|value| value * 0.75).collect();
        assert_close(&ilu.apply(&d).unwrap(), &expected, 200.0 * T::EPSILON, &what);
    }
    let x: Vec<T> = random.vector(a.rows()).unwrap();
    let (input, mut output) = (ilu.device().upload(&x).unwrap(), ilu.device().upload(&x).unwrap());
    ilu.multiply_on_device(&input, &mut output).unwrap();
    assert_close(&output.to_vec().unwrap(), &oracle::multiply(a, &x), 50.0 * T::EPSILON, &what);
}

fn every_block_size_and_scalar_matches_the_oracle(target: Target) {
    let random = &mut Random::new(2);
    let graph = Graph::faulted_grid([5, 4, 3], random);
    for size in (1..=9).chain([12]) {
        check::<f64>(target, &graph.matrix(size, random), "a faulted grid");
        check::<f32>(target, &graph.matrix(size, random), "a faulted grid");
    }
    for size in [1, 2, 5] {
        check::<C64>(target, &graph.matrix(size, random), "a faulted grid");
        check::<C32>(target, &graph.matrix(size, random), "a faulted grid");
    }
    check::<f64>(target, &Graph::band(4, 2).matrix(35, random), "blocks wider than a warp");
}

fn every_shape_of_graph_matches_the_oracle(target: Target) {
    let random = &mut Random::new(3);
    let graphs = [
        ("no rows", Graph::band(0, 0)),
        ("one row", Graph::band(1, 0)),
        ("a diagonal", Graph::band(1031, 0)),
        ("a chain", Graph::band(331, 1)),
        ("a band", Graph::band(70, 11)),
        ("a full matrix", Graph::band(33, 33)),
        ("an arrow pointing down", Graph::arrow(300, 299)),
        ("an arrow pointing up", Graph::arrow(300, 0)),
        ("a grid of several tiles", Graph::grid([13, 17, 11])),
        ("a grid whose layers outreach the ring", Graph::grid([300, 2, 2])),
        ("a scattered pattern", Graph::scattered(1031, 5, random)),
    ];
    for (name, graph) in graphs {
        for size in [1, 3] {
            check::<f64>(target, &graph.matrix(size, random), name);
        }
    }
}

fn random_patterns_match_the_oracle(target: Target) {
    let inputs = (1..120usize, 0..9usize, 1..10usize, any::<u64>());
    check_property(target.size(20, 100), inputs, |(rows, per_row, size, seed)| {
        let random = &mut Random::new(seed);
        check::<f64>(
            target,
            &Graph::scattered(rows, per_row, random).matrix(size, random),
            "random",
        );
    });
}

fn large_problems_match_the_oracle(target: Target) {
    let random = &mut Random::new(5);
    check::<f64>(target, &Graph::grid([40, 31, 23]).matrix(3, random), "a grid");
    check::<f32>(target, &Graph::faulted_grid([30, 31, 13], random).matrix(2, random), "faults");
    check::<f64>(target, &Graph::scattered(30_000, 4, random).matrix(1, random), "scattered");
    check::<f64>(target, &from_gallery("elasticity3d:9"), "elasticity");
    check::<f64>(target, &from_gallery("convdiff3d:40"), "convection");
}

fn an_update_gives_the_bits_of_a_fresh_factor(target: Target) {
    let random = &mut Random::new(6);
    let graph = Graph::faulted_grid([6, 5, 4], random);
    let (first, second) = (graph.matrix::<f64>(3, random), graph.matrix::<f64>(3, random));
    let d = random.vector(first.rows()).unwrap();
    let fresh = |a| Preconditioner::new(a, &target.options()).unwrap().apply(&d).unwrap();

    let mut ilu = Preconditioner::new(&first, &target.options()).unwrap();
    ilu.update(&second).unwrap();
    assert_eq!(ilu.apply(&d).unwrap(), fresh(&second));
    ilu.update_values(first.values()).unwrap();
    assert_eq!(ilu.apply(&d).unwrap(), fresh(&first));
    ilu.update_on_device(&ilu.device().upload(second.values()).unwrap()).unwrap();
    assert_eq!(ilu.apply(&d).unwrap(), fresh(&second));
}

/// For a matrix of one block, ILU(0) is the inverse.
fn assert_inverts(target: Target, a: &SparseMatrix<f64>, x: &[f64], tolerance: f64) {
    let mut ilu = Preconditioner::new(a, &target.options()).unwrap();
    assert_eq!(ilu.replaced_pivots(), 0);
    for (found, expected) in ilu.apply(&a.multiply(x).unwrap()).unwrap().iter().zip(x) {
        assert!((found / expected - 1.0).abs() <= tolerance, "{found:e} for {expected:e}");
    }
}

fn a_small_determinant_is_not_singularity(target: Target) {
    let rows =
        [[2.0, 1.0, 0.0, 0.0], [1.0, 2.0, 1.0, 0.0], [0.0, 1.0, 2.0, 1.0], [0.0, 0.0, 1.0, 2.0]];
    let a = changed(&from_rows(4, rows), |_, _, value| 1e-11 * value);
    assert_inverts(target, &a, &[1.0, -2.0, 3.0, 4.0], 1e-12);
}

fn diagonal_blocks_are_pivoted(target: Target) {
    assert_inverts(target, &from_rows(2, [[0.0, 1.0], [1.0, 0.0]]), &[1.0, 2.0], 0.0);
    assert_inverts(target, &from_rows(2, [[1e-18, 1.0], [1.0, 1.0]]), &[1.0, 2.0], 1e-15);
}

fn no_scaling_of_a_block_makes_it_singular(target: Target) {
    let plain = from_rows(3, [[1.0, 1.0, 1.0], [1.0, 2.0, 3.0], [0.0, 1.0, 1.0]]);
    let (wide, narrow) = ([1e-170, 1.0, 1e170], [1e20, 1.0, 1e-40]);
    for (row_scales, column_scales) in [(wide, narrow), (narrow, wide.map(f64::sqrt))] {
        let a =
            changed(&plain, |row, column, value| row_scales[row] * value * column_scales[column]);
        assert_inverts(target, &a, &column_scales.map(|scale| 1.0 / scale), 1e-13);
    }
}

fn failure<T: Scalar>(target: Target, a: &SparseMatrix<T>) -> Cause {
    match Preconditioner::new(a, &target.options()) {
        Err(Error::Failed(cause)) => cause,
        _ => panic!("the factorisation should have failed"),
    }
}

fn a_singular_block_names_its_row(target: Target) {
    let good = Graph::band(9, 1).matrix::<f64>(4, &mut Random::new(8));
    for (block_row, scale) in [(0, 1.0), (0, 0.1), (0, 1e-30), (6, 0.3), (8, 0.0)] {
        let a = changed(&good, |row, column, value| {
            match (row / 4 == block_row, column / 4 == block_row) {
                (true, true) => scale * (row % 4 + 4 * (column % 4) + 1) as f64,
                (true, false) => 0.0,
                (false, _) => value,
            }
        });
        assert_eq!(failure(target, &a), Cause::SingularBlock { block_row });
        assert_eq!(failure(target, &a.cast::<f32>().unwrap()), Cause::SingularBlock { block_row });
    }
    assert_eq!(failure(target, &from_rows(1, [[0.0]])), Cause::SingularBlock { block_row: 0 });
}

fn zero_and_missing_pivots_are_replaced_and_counted(target: Target) {
    let missing =
        [[0.0, 2.0, 0.0, 0.0], [3.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 5.0], [0.0, 0.0, 7.0, 1.0]];
    let cancelled = [[0.3, 0.1, 0.0], [0.9, 0.3, 1.0], [0.0, 1.0, 1.0]];
    let zero_block =
        [[0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 2.0], [1.0, 0.0, 1.0, 0.0], [0.0, 2.0, 0.0, 1.0]];
    let stored_zero = changed(&from_rows(1, [[9.0, 1.0], [1.0, 1.0]]), |_, _, value| value % 9.0);
    let cases = [
        (from_rows(1, missing), 2),
        (from_rows(1, cancelled), 1),
        (from_rows(2, zero_block), 2),
        (stored_zero, 1),
    ];
    for (plain, count) in cases {
        for scale in [1e-100, 1.0, 1e100] {
            let a = changed(&plain, |_, _, value| value * scale);
            let b = vec![1.0; a.rows()];
            let mut solver = axeb::Solver::new(&a, &target.options()).unwrap();
            assert_eq!(solver.report().replaced_pivots, Some(count));
            assert!(oracle::relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
        }
    }
}

fn an_overflowing_factor_names_its_row(target: Target) {
    let a = from_rows(1, [[1.0, 0.0, 0.0], [0.0, 1e-200, 1e200], [0.0, 1.0, 1.0]]);
    assert_eq!(failure(target, &a), Cause::FactorOverflow { block_row: 1 });
}

fn nan_in_the_input_never_hangs_a_sweep(target: Target) {
    fn check<T: Scalar>(target: Target, size: usize, nan: T) {
        let a = Graph::grid([9, 9, 5]).matrix::<T>(size, &mut Random::new(9));
        let mut ilu = Preconditioner::new(&a, &target.options()).unwrap();
        let (bad, good) = (vec![nan; a.rows()], vec![T::ONE; a.rows()]);
        assert!(ilu.apply(&bad).unwrap_err().to_string().contains("row 0 of d"));
        let (input, mut output) =
            (ilu.device().upload(&bad).unwrap(), ilu.device().upload(&good).unwrap());
        ilu.apply_on_device(&input, &mut output).unwrap();
        assert!(output.to_vec().unwrap().iter().all(|value| !value.is_finite()));
        assert_close(
            &ilu.apply(&good).unwrap(),
            &oracle::ilu0(&a, &good),
            200.0 * T::EPSILON,
            "after NaN",
        );
    }
    let (wide, narrow) = (f64::from_bits(u64::MAX), f32::from_bits(u32::MAX));
    check(target, 3, wide);
    check(target, 9, narrow);
    check(target, 1, C64::new(wide, wide));
    check(target, 1, C32::new(narrow, narrow));
}
