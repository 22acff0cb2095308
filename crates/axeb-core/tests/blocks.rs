//! Finding a pattern's block size, and regrouping.

use axeb_core::random::Random;
use axeb_core::{SparseMatrix, Triplet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn square(rows: usize, places: impl Iterator<Item = (usize, usize)>) -> SparseMatrix<f64> {
    let entry = |(row, column)| Triplet::new(row as u32, column as u32, (row + 3 * column) as f64);
    SparseMatrix::from_triplets((rows, rows), 1, &places.map(entry).collect::<Vec<_>>()).unwrap()
}

fn detect(rows: usize, is_stored: impl Fn(usize, usize) -> bool) -> usize {
    let places = (0..rows).flat_map(|row| (0..rows).map(move |column| (row, column)));
    square(rows, places.filter(|&(row, column)| is_stored(row, column)))
        .detect_block_size()
        .unwrap()
}

/// Diagonal blocks and three more in each block row, each value kept with probability `kept`.
fn random_blocks(block_rows: usize, size: usize, kept: f64, seed: u64) -> SparseMatrix<f64> {
    let mut random = Random::new(seed);
    let mut places = Vec::new();
    for block_row in 0..block_rows {
        let others = [(); 3].map(|()| random.below(block_rows));
        for block_column in others.into_iter().chain([block_row]) {
            let within = (0..size * size).filter(|_| random.uniform(0.0, 1.0) < kept);
            places.extend(
                within.map(|at| (block_row * size + at / size, block_column * size + at % size)),
            );
        }
    }
    square(block_rows * size, places.into_iter())
}

#[test]
fn bands_and_triangles_have_no_blocks() {
    for rows in (0..=48).chain([120, 168]) {
        for (below, above) in
            [0, 1, 2, 3, 4, 7, 20, 200].into_iter().flat_map(|w| [(w, w), (w, 0), (1, w)])
        {
            let size = detect(rows, |row, column| column + below >= row && column <= row + above);
            assert_eq!(size, 1, "{rows} rows, {below} below and {above} above");
        }
    }
}

#[test]
fn box_stencils_have_no_blocks() {
    for side in 4..=24 {
        let is_near = |a: usize, b: usize| {
            (a / side).abs_diff(b / side).max((a % side).abs_diff(b % side)) <= 1
        };
        assert_eq!(detect(side * 12, is_near), 1, "a grid {side} wide");
    }
}

#[test]
fn full_blocks_are_found_in_small_matrices_and_wide_bands() {
    for size in 2..=8 {
        for (block_rows, reach) in [(2, 0), (4, 1), (24, 0), (24, 1), (40, 9)] {
            let found = detect(block_rows * size, |row, column| {
                (row / size).abs_diff(column / size) <= reach
            });
            assert_eq!(found, size, "{block_rows} block rows, reach {reach}");
        }
    }
}

#[test]
fn nearly_empty_blocks_are_not_worth_having() {
    assert_eq!(random_blocks(301, 5, 0.2, 1).detect_block_size(), Ok(1));
}

#[test]
fn long_rows_count_only_if_they_hold_most_entries() {
    let blocks = random_blocks(1000, 3, 1.0, 1);
    for (long_rows, expected) in [(1, 3), (40, 1)] {
        let border = (0..long_rows).flat_map(|row| (0..3000).map(move |column| (70 * row, column)));
        let places = blocks.triplets().map(|entry| (entry.row as usize, entry.column as usize));
        assert_eq!(square(3000, places.chain(border)).detect_block_size(), Ok(expected));
    }
}

#[test]
fn regrouping_across_stretches_is_assembly_on_any_number_of_threads() {
    let a = random_blocks(2 * 1031, 3, 0.5, 1);
    let triplets: Vec<_> = a.triplets().collect();
    for (size, threads) in [(1, 2), (2, 1), (3, 4), (6, 2)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let assembled = SparseMatrix::from_triplets((a.rows(), a.rows()), size, &triplets);
        assert!(pool.install(|| a.with_block_size(size)) == assembled);
    }
    assert!(a.with_block_size(4).unwrap_err().to_string().contains("does not divide"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn random_blocks_are_found_without_their_zeros(
        block_rows in 100..700usize,
        size in 1..=8usize,
        kept in 0.6..1.1,
        seed: u64,
    ) {
        prop_assert_eq!(random_blocks(block_rows, size, kept, seed).detect_block_size(), Ok(size));
    }
}
