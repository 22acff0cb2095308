mod oracle;
mod problems;

use axeb_core::random::Random;
use axeb_core::{C32, C64, Cancel, Error, Scalar};
use axeb_graph::elimination::OrderChoice::{MinimumDegree, Natural, NestedDissection};

use super::Symmetry::{General, Hermitian, Symmetric};
use super::{Delayed, Symmetry};
use problems::{Entries, Family, Problem, grid_edges, laplacian};

const KINDS: [Symmetry; 3] = [Hermitian, Symmetric, General];
/// In epsilons, with no refinement.
const MOST_BACKWARD_ERROR: f64 = 200.0;

fn zero_pivots<T: Scalar>(factor: &Delayed<T>) -> usize {
    factor.pivots().iter().filter(|&&pivot| pivot == T::ZERO).count()
}

fn factor_and_check<T: Scalar>(problem: &Problem<T>, name: &str) -> Delayed<T> {
    let factor = problem.factor();
    let error = problem.backward_error(&factor);
    assert!(error < MOST_BACKWARD_ERROR, "{name}, {:?}, {}: {error}", problem.symmetry, T::NAME);
    factor
}

fn compare_with_oracle<T: Scalar>(problem: &Problem<T>, factor: &Delayed<T>, name: &str) {
    let (rank, determinant) = oracle::rank_and_determinant(problem.dense());
    assert_eq!(zero_pivots(factor), problem.a.rows() - rank, "{name}");
    let product: C64 = factor.pivots().iter().map(|pivot| pivot.cast::<C64>()).product();
    let error = Scalar::abs(product - determinant);
    assert!(error <= 10.0 * T::EPSILON.sqrt() * Scalar::abs(determinant), "{name}");
    if problem.symmetry == Hermitian {
        assert!(factor.pivots().iter().all(|pivot| pivot.im() == 0.0), "{name}");
        let positive = factor.pivots().iter().filter(|pivot| pivot.re() > 0.0).count();
        let eigenvalues = oracle::eigenvalues(problem.dense());
        assert_eq!(positive, eigenvalues.iter().filter(|&&value| value > 1e-12).count(), "{name}");
    }
}

/// The oracle is asked up to `most_compared` rows, past which a regular matrix may be singular to
/// working precision.
fn check_small_matrices<T: Scalar>(most_compared: usize) {
    let mut random = Random::new(7);
    for round in 0..120 {
        for (symmetry, family) in KINDS.into_iter().flat_map(|kind| Family::ALL.map(|f| (kind, f)))
        {
            let (n, order) = (round % 60, if round < 60 { MinimumDegree } else { Natural });
            let problem = family.draw::<T>(n, symmetry, &mut random).ordered(order);
            let name = format!("{family:?}, {symmetry:?}, round {round}");
            let factor = factor_and_check(&problem, &name);
            if n <= most_compared {
                compare_with_oracle(&problem, &factor, &name);
            }
        }
    }
}

#[test]
fn small_matrices_agree_with_dense_methods_in_double_precision() {
    check_small_matrices::<f64>(40);
    check_small_matrices::<C64>(40);
}

#[test]
fn small_matrices_agree_with_dense_methods_in_single_precision() {
    check_small_matrices::<f32>(10);
    check_small_matrices::<C32>(10);
}

/// A random graph has fronts of hundreds of rows, and with no diagonal many pivots are delayed.
fn with_large_fronts<T: Scalar>(symmetry: Symmetry) -> Problem<T> {
    let (n, mut random) = (1000, Random::new(3));
    let mut entries = Entries::new(n, symmetry);
    for row in (0..n).cycle().take(4 * n) {
        entries.couple(row, (row + 1 + random.below(n - 1)) % n, &mut random);
    }
    entries.ordered(MinimumDegree)
}

fn check_large_fronts<T: Scalar>(symmetry: Symmetry) {
    let problem = with_large_fronts::<T>(symmetry);
    assert!(problem.symbolic.tree.fronts.iter().any(|front| front.rows() > 300));
    let bits = [1, 2, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let factor = pool.install(|| factor_and_check(&problem, "large fronts"));
        assert_eq!(zero_pivots(&factor), 0);
        let mut x = vec![T::ONE; problem.a.rows()];
        factor.solve(&mut x, false).unwrap();
        bytemuck::cast_slice::<T, u8>(&[&x, factor.pivots()].concat()).to_vec()
    });
    assert!(bits[0] == bits[1] && bits[0] == bits[2]);
}

#[test]
fn large_fronts_give_the_same_bits_with_any_threads() {
    for symmetry in KINDS {
        check_large_fronts::<f64>(symmetry);
        check_large_fronts::<C64>(symmetry);
    }
    check_large_fronts::<f32>(General);
    check_large_fronts::<C32>(Hermitian);
}

#[test]
fn a_laplacian_is_singular_but_not_at_a_condition_of_1e14() {
    for (side, dimensions) in [(3usize, 1), (2000, 1), (7, 2), (100, 2), (14, 3)] {
        let least_eigenvalue = 4.0 * f64::from(dimensions) * 1e-14;
        for (shift, zeros) in [(0.0, 1), (least_eigenvalue, 0)] {
            for symmetry in [Hermitian, General] {
                let (n, edges) = (side.pow(dimensions), grid_edges(side, dimensions));
                let problem = laplacian::<f64>(n, edges, shift, symmetry).ordered(NestedDissection);
                let factor = problem.factor();
                assert_eq!(zero_pivots(&factor), zeros, "{side}^{dimensions}, {symmetry:?}");
            }
        }
    }
}

#[test]
fn each_singular_component_has_a_zero_pivot() {
    let components = 5000;
    for symmetry in KINDS {
        let edges = (0..components)
            .flat_map(|part| grid_edges(2, 2).map(move |(i, j)| (4 * part + i, 4 * part + j)));
        let problem = laplacian::<f64>(4 * components, edges, 0.0, symmetry).ordered(MinimumDegree);
        assert_eq!(zero_pivots(&factor_and_check(&problem, "components")), components);
    }
}

#[test]
fn empty_rows_and_columns_do_not_pile_up() {
    let (n, mut random) = (30_000, Random::new(5));
    for is_transposed in [false, true] {
        let mut entries = Entries::<f64>::new(n, General);
        for row in (0..n).filter(|row| row % 3 != 0) {
            for column in row.saturating_sub(3)..n.min(row + 4) {
                let (i, j) = if is_transposed { (column, row) } else { (row, column) };
                entries.push(i, j, random.scalar());
            }
        }
        let factor = factor_and_check(&entries.ordered(Natural), "a band with empty lines");
        assert_eq!(zero_pivots(&factor), n / 3);
        assert!(factor.entries() < 100 * n as u64);
        assert!(is_transposed || factor.pivots().iter().step_by(3).all(|&pivot| pivot == 0.0));
    }
}

#[test]
fn redundant_constraints_do_not_pile_up() {
    let (n, hubs, mut random) = (30_000, 3, Random::new(5));
    for symmetry in KINDS {
        let mut entries = Entries::<C64>::new(n, symmetry);
        for leaf in hubs..n {
            (0..hubs).for_each(|hub| entries.couple(leaf, hub, &mut random));
        }
        let factor = factor_and_check(&entries.ordered(MinimumDegree), "a star");
        assert_eq!(zero_pivots(&factor), n - 2 * hubs);
    }
}

/// `[0 B; B^T 0]` with a wide band `B`. If the pivots take its first columns, `x` overflows.
#[test]
fn a_singular_matrix_gets_well_conditioned_pivots() {
    let constraints = 10_000;
    for stencil in [&[1.0, 4.0, 1.0][..], &[1.0, 1.1]] {
        for symmetry in [Hermitian, General] {
            let mut entries = Entries::<f64>::new(2 * (constraints + stencil.len()), symmetry);
            for row in 0..constraints {
                for (column, &value) in (row..).zip(stencil) {
                    entries.push(2 * row + 1, 2 * column, value);
                    entries.push(2 * column, 2 * row + 1, value);
                }
            }
            let factor = factor_and_check(&entries.ordered(Natural), "a wide band");
            assert_eq!(zero_pivots(&factor), 2 * stencil.len());
        }
    }
}

#[test]
fn extreme_values_end_with_no_panic() {
    let mut random = Random::new(9);
    for symmetry in KINDS.into_iter().cycle().take(600) {
        let mut entries = Family::Sparse.draw::<C32>(30, symmetry, &mut random);
        for entry in &mut entries.list {
            entry.value = entry.value.scaled(10f64.powf(random.uniform(-45.0, 37.0)));
        }
        let Problem { a, symbolic, .. } = entries.ordered(MinimumDegree);
        let unscaled = a.values().iter().map(|value| value.scaled(1e38)).collect();
        for a in [a.with_values(unscaled).unwrap(), a] {
            if let Ok(factor) = Delayed::new(&symbolic.tree, &a, symmetry, &Cancel::default()) {
                factor.solve(&mut [C32::ONE; 30], false).unwrap();
            }
        }
    }
}

#[test]
fn it_can_be_cancelled() {
    let (problem, cancel) = (with_large_fronts::<f64>(General), Cancel::default());
    cancel.cancel();
    let result = Delayed::new(&problem.symbolic.tree, &problem.a, General, &cancel);
    assert!(matches!(result, Err(Error::Cancelled)));
}
