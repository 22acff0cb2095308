//! Every schedule keeps the dependencies that the kernels rely on.

use axeb_core::random::Random;
use axeb_core::{SparseMatrix, Triplet};
use axeb_graph::triangular::{Outline, Reading, Rows, Schedule, Triangle, Work};
use axeb_graph::{GpuShape, Levels, Slices, Tiling};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GPU: GpuShape = GpuShape { slice_rows: 10, tile_warps: 20, polled_entries: 4, workers: 24 };

/// A grid that lacks some of its edges, in either direction, and has `extra` random ones.
fn matrix([nx, ny, nz]: [usize; 3], extra: usize, seed: u64) -> SparseMatrix<f32> {
    let (rows, mut random) = (nx * ny * nz, Random::new(seed));
    let mut edges: Vec<_> = (0..extra).map(|_| (random.below(rows), random.below(rows))).collect();
    for i in 0..rows {
        for (step, has_neighbor) in
            [(0, true), (1, i % nx > 0), (nx, i / nx % ny > 0), (nx * ny, i >= nx * ny)]
        {
            if has_neighbor {
                edges
                    .extend([(i, i - step), (i - step, i)].iter().filter(|_| random.below(20) > 0));
            }
        }
    }
    let entries: Vec<_> =
        edges.iter().map(|&(i, j)| Triplet::new(i as u32, j as u32, 1.0)).collect();
    SparseMatrix::from_triplets((rows, rows), 1, &entries).unwrap()
}

/// For each row, the interval of `starts` that its position is in.
fn owners(order: &[u32], starts: &[u32]) -> Vec<usize> {
    let mut owners = vec![usize::MAX; order.len()];
    for (position, &row) in order.iter().enumerate() {
        owners[row as usize] = starts.partition_point(|&start| start as usize <= position) - 1;
    }
    assert!(!owners.contains(&usize::MAX), "the order is not a permutation");
    owners
}

fn assert_ascends_along_edges(a: &SparseMatrix<f32>, rank: impl Fn(usize) -> usize) {
    for entry in a.triplets().filter(|entry| entry.row != entry.column) {
        let (early, late) = (entry.row.min(entry.column), entry.row.max(entry.column));
        assert!(rank(early as usize) < rank(late as usize), "rows {early} and {late}");
    }
}

fn check_gpu(a: &SparseMatrix<f32>) -> Slices {
    let slices = Slices::for_gpu(&Levels::of(a).unwrap(), GPU).unwrap();
    let slice_of = owners(&slices.order, &slices.positions);
    let size = |starts: &[u32], slice: usize| (starts[slice + 1] - starts[slice]) as usize;
    for (row, &slice) in slice_of.iter().enumerate() {
        let (rows, columns) = (size(&slices.positions, slice), a.pattern().row(row));
        let count = |side: std::cmp::Ordering| {
            columns.iter().filter(|&&j| (j as usize).cmp(&row) == side).count()
        };
        assert!(rows <= GPU.slice_rows);
        assert!(rows * count(std::cmp::Ordering::Less) <= size(&slices.lower_slots, slice));
        assert!(rows * count(std::cmp::Ordering::Greater) <= size(&slices.upper_slots, slice));
    }
    assert_ascends_along_edges(a, |row| slice_of[row] / slices.step_slices.max(1));
    if !slices.tiles.is_empty() {
        assert!(slices.tiles.len() - 1 <= GPU.workers);
        assert!(
            slices.tiles.iter().all(|&first| (first as usize).is_multiple_of(slices.step_slices))
        );
        let turn_of = |slice| slices.by_level.iter().position(|&queued| queued as usize == slice);
        let turns: Vec<usize> = slice_of.iter().map(|&slice| turn_of(slice).unwrap()).collect();
        assert_ascends_along_edges(a, |row| turns[row]);
    }
    slices
}

#[test]
fn a_grid_gets_tiles_and_little_padding() {
    let a = matrix([14, 30, 12], 0, 1);
    let slices = check_gpu(&a);
    assert!(slices.tiles.len() > 4);
    assert!((*slices.upper_slots.last().unwrap() as usize) < a.values().len() * 11 / 10);
}

#[test]
fn wide_scattered_levels_get_no_tiles() {
    let (rows, mut random) = (40_000, Random::new(2));
    let mut draw = || random.below(rows) as u32;
    let entries: Vec<_> = (0..rows).map(|_| Triplet::new(draw(), draw(), 1.0)).collect();
    let a = SparseMatrix::from_triplets((rows, rows), 1, &entries).unwrap();
    assert!(check_gpu(&a).tiles.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn schedules_keep_dependencies(shape in [1..12usize, 1..12usize, 1..8usize], extra in 0..200usize, seed: u64) {
        let a = matrix(shape, extra, seed);
        check_gpu(&a);

        let levels = Levels::of(&a).unwrap();
        let tiling = Tiling::in_bands(&levels, 5).unwrap();
        let groups = tiling.groups().unwrap();
        let starts: Vec<u32> = groups.iter().map(|group| group.positions.start).collect();
        let group_of = owners(&tiling.order().unwrap(), &starts);
        assert_ascends_along_edges(&a, |row| group_of[row]);
        assert_ascends_along_edges(&a, |row| groups[group_of[row]].level as usize);
    }
}

/// The slices of a GPU's substitution, and its partial sums.
fn substitution_of(rows: u32, is_entry: impl Fn(u32, u32) -> bool) -> (usize, usize) {
    let places = (0..rows).flat_map(|row| (0..=row).map(move |column| (row, column)));
    let entries: Vec<_> = places
        .filter(|&(i, j)| i == j || is_entry(i, j))
        .map(|(i, j)| Triplet::new(i, j, 1f32))
        .collect();
    let a = SparseMatrix::from_triplets((rows as usize, rows as usize), 1, &entries).unwrap();
    let reading =
        Reading { triangle: Triangle::Lower, unit_diagonal: false, ignore_other_side: false };
    let schedule = Schedule::for_gpu(&Rows::read(a.pattern(), 1, reading).unwrap(), None).unwrap();
    let Work::Slices(slices, Outline { partial_sums, .. }) = schedule.work else {
        panic!("not for a GPU")
    };
    (slices.len(), partial_sums)
}

#[test]
fn supernodes_chains_and_long_rows_are_found() {
    assert_eq!(substitution_of(32, |_, _| true), (1, 0), "a supernode");
    assert_eq!(substitution_of(64, |i, j| i % 2 == j % 2), (2, 0), "two that are interleaved");
    assert_eq!(substitution_of(160, |i, j| i == j + 1), (10, 0), "a chain");
    assert_eq!(substitution_of(1001, |i, _| i == 1000), (32 + 3 + 1, 3), "a long row");
}
