//! Orderings are permutations with the property that each promises.

use axeb_core::random::Random;
use axeb_core::{Pattern, SparseMatrix, Triplet};
use axeb_graph::Levels;
use axeb_graph::ordering::{multicolor, permuted, reverse_cuthill_mckee};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn pattern(rows: usize, edges: impl Iterator<Item = (usize, usize)>) -> Pattern {
    let entries: Vec<_> = edges.map(|(i, j)| Triplet::new(i as u32, j as u32, 1f32)).collect();
    Pattern::clone(SparseMatrix::from_triplets((rows, rows), 1, &entries).unwrap().pattern())
}

fn edges_of(pattern: &Pattern) -> impl Iterator<Item = (usize, usize)> {
    (0..pattern.rows()).flat_map(|i| pattern.row(i).iter().map(move |&j| (i, j as usize)))
}

/// Only the lower triangle is stored.
fn grid(nx: usize, ny: usize) -> Pattern {
    let across = (0..nx * ny).filter(|i| i % nx > 0).map(|i| (i, i - 1));
    pattern(nx * ny, across.chain((nx..nx * ny).map(|i| (i, i - nx))))
}

fn levels_in(pattern: &Pattern, order: &[u32]) -> usize {
    Levels::of_pattern(&permuted(pattern, order).unwrap().into()).unwrap().count()
}

#[test]
fn a_grid_has_two_colors() {
    let grid = grid(13, 8);
    assert_eq!(levels_in(&grid, &multicolor(&grid).unwrap()), 2);
}

#[test]
fn cuthill_mckee_finds_the_band_of_a_shuffled_strip() {
    let (mut random, mut order) = (Random::new(1), (0..5 * 200).collect::<Vec<u32>>());
    order.sort_by_cached_key(|_| random.bits());
    let shuffled = permuted(&grid(5, 200), &order).unwrap();
    let banded = permuted(&shuffled, &reverse_cuthill_mckee(&shuffled).unwrap()).unwrap();
    assert!(edges_of(&banded).all(|(i, j)| i.abs_diff(j) <= 6));
}

#[test]
fn the_hub_of_an_arrow_comes_near_the_end() {
    let arrow = pattern(1000, (0..1000).map(|i| (0, i)));
    assert!(reverse_cuthill_mckee(&arrow).unwrap()[998..].contains(&0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn orders_keep_every_row_and_entry(rows in 0..60usize, per_row in 0..4usize, seed: u64) {
        let mut random = Random::new(seed);
        let edges = (0..rows * per_row).map(|_| (random.below(rows), random.below(rows)));
        let original = pattern(rows, edges);
        let by_color = multicolor(&original).unwrap();
        let degree = |row| edges_of(&original).filter(|&(i, j)| i == row || j == row).count();
        let most_colors = 1 + (0..rows).map(degree).max().unwrap_or(0);
        prop_assert!(levels_in(&original, &by_color) <= most_colors);
        for mut order in [by_color, reverse_cuthill_mckee(&original).unwrap()] {
            let moved = permuted(&original, &order).unwrap();
            let back = edges_of(&moved).map(|(i, j)| (order[i] as usize, order[j] as usize));
            prop_assert_eq!(&pattern(rows, back), &original);
            order.sort_unstable();
            prop_assert!(order.into_iter().eq(0..rows as u32));
        }
    }
}
