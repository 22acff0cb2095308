//! Matchings and pairings, against a search of all permutations.

use axeb_core::random::Random;
use axeb_core::{C64, Cancel, Error, Scalar, SparseMatrix, Triplet};
use axeb_graph::matching::{Deficiency, Matching, Pair, Pairing, Weights};

type Entry = (usize, usize, f64);
type Matrix = SparseMatrix<f64>;

/// The bound on scaled entries, and the least that a matched one may be.
const LARGEST: f64 = 3.3;
const MATCHED: f64 = 0.45;

fn matrix(len: usize, entries: impl IntoIterator<Item = Entry>) -> Matrix {
    let triplet = |(row, column, value): Entry| Triplet::new(row as u32, column as u32, value);
    let triplets: Vec<_> = entries.into_iter().map(triplet).collect();
    SparseMatrix::from_triplets((len, len), 1, &triplets).unwrap()
}

fn mirrored(entries: impl IntoIterator<Item = Entry>) -> impl Iterator<Item = Entry> {
    let lower = entries.into_iter().filter(|(row, column, _)| row >= column);
    lower.flat_map(|(row, column, value)| [(row, column, value), (column, row, value)])
}

/// Some entries are stored zeros, and the others span `10^-decades` to `10^decades`.
fn random_entries(random: &mut Random, len: usize, decades: f64) -> Vec<Entry> {
    let count = random.below(5 * len + 1);
    let entry = |_| {
        let value = 10f64.powf(random.uniform(-decades, decades));
        (random.below(len), random.below(len), value * [0.0, 1.0, -1.0, 1.0, -1.0][random.below(5)])
    };
    (0..count).map(entry).collect()
}

fn matching<T: Scalar>(a: &SparseMatrix<T>) -> Matching {
    Matching::of::<T>(&Weights::of(a).unwrap(), &Cancel::default()).unwrap()
}

fn pairing<T: Scalar>(a: &SparseMatrix<T>) -> Pairing {
    Pairing::of::<T>(&Weights::of(a).unwrap(), &Cancel::default()).unwrap()
}

fn octaves(a: &Matrix, row: usize, column: usize) -> f64 {
    a.get(row, column).unwrap_or(0.0).abs().log2()
}

/// The most entries that match the rows from `row` on, and the largest sum of their logarithms.
fn best_matching(a: &Matrix, row: usize, taken: u32) -> (usize, f64) {
    if row == a.rows() {
        return (0, 0.0);
    }
    let choices = a.row(row).filter(|&(column, value)| value != 0.0 && taken & (1 << column) == 0);
    choices.fold(best_matching(a, row + 1, taken), |best, (column, value)| {
        let (rank, sum) = best_matching(a, row + 1, taken | (1 << column));
        let with_entry = (rank + 1, sum + value.abs().log2());
        if with_entry > best { with_entry } else { best }
    })
}

struct Scaled<'a>(&'a Matrix, &'a [f64], &'a [f64]);

impl Scaled<'_> {
    fn get(&self, row: usize, column: usize) -> f64 {
        (self.1[row].log2() + octaves(self.0, row, column) + self.2[column].log2()).exp2()
    }

    fn assert_bounded(&self) {
        for scale in self.1.iter().chain(self.2) {
            assert!(scale.is_normal() && scale.to_bits() << 12 == 0, "{scale}");
        }
        for entry in self.0.triplets() {
            assert!(self.get(entry.row as usize, entry.column as usize) <= LARGEST);
        }
    }

    fn assert_equilibrated(&self) {
        let len = self.0.rows();
        for node in 0..len {
            let of_row = (0..len).map(|other| self.get(node, other)).fold(0.0, f64::max);
            let of_column = (0..len).map(|other| self.get(other, node)).fold(0.0, f64::max);
            assert!(if of_row == 0.0 { self.1[node] == 1.0 } else { of_row >= 0.04 });
            assert!(if of_column == 0.0 { self.2[node] == 1.0 } else { of_column >= 0.04 });
        }
    }
}

fn assert_deficiency(a: &Matrix, deficiency: Option<Deficiency>, rank: usize) {
    assert_eq!(deficiency.map(|found| found.rank), (rank < a.rows()).then_some(rank));
    let is_empty = |row| a.row(row).all(|(_, value)| value == 0.0);
    if (0..a.rows()).any(is_empty) {
        assert!(is_empty(deficiency.unwrap().row));
    }
}

/// Checks the permutation and the bound. Returns the scaled diagonal.
fn checked_diagonal(a: &Matrix, found: &Matching) -> Vec<f64> {
    let scaled = Scaled(a, &found.row_scales, &found.column_scales);
    scaled.assert_bounded();
    let row_of = |column: usize| found.rows.get(column).map_or(column, |&row| row as usize);
    let mut rows: Vec<_> = (0..a.rows()).map(row_of).collect();
    assert_eq!(rows.is_sorted(), found.rows.is_empty());
    rows.sort_unstable();
    assert!(rows.into_iter().eq(0..a.rows()));
    (0..a.rows()).map(|column| scaled.get(row_of(column), column)).collect()
}

/// Checks the pairs and the bound. Returns the rows with neither a pair nor a large diagonal.
fn checked_leftovers(a: &Matrix, found: &Pairing, least_link: f64) -> usize {
    let scaled = Scaled(a, &found.scales, &found.scales);
    scaled.assert_bounded();
    let mut is_paired = vec![false; a.rows()];
    for pair in &found.pairs {
        let (first, second) = (pair.first as usize, pair.second as usize);
        for node in [first, second] {
            assert!(!std::mem::replace(&mut is_paired[node], true));
        }
        assert!(octaves(a, first, second).is_finite() && scaled.get(first, second) >= least_link);
        assert!(scaled.get(second, second) < 0.1);
        assert_eq!(pair.is_block, scaled.get(first, first) < 0.1);
    }
    (0..a.rows()).filter(|&node| !is_paired[node] && scaled.get(node, node) < 0.02).count()
}

#[test]
fn matchings_have_the_largest_rank_and_nearly_the_largest_product() {
    for seed in 0..4000 {
        let mut random = Random::new(seed);
        let (len, decades) = (random.below(9), [0.0, 1.0, 8.0][random.below(3)]);
        let a = matrix(len, random_entries(&mut random, len, decades));
        let (found, (rank, best)) = (matching(&a), best_matching(&a, 0, 0));
        assert_deficiency(&a, found.deficiency, rank);
        Scaled(&a, &found.row_scales, &found.column_scales).assert_equilibrated();
        let least = if found.rows.is_empty() { 0.01 } else { MATCHED };
        let diagonal = checked_diagonal(&a, &found);
        assert_eq!(diagonal.iter().filter(|&&size| size >= least).count(), rank, "seed {seed}");
        if rank == len && !found.rows.is_empty() {
            let sum: f64 = (0..len).map(|at| octaves(&a, found.rows[at] as usize, at)).sum();
            assert!(sum >= best - 0.72 * len as f64, "seed {seed}");
        }
    }
}

#[test]
fn pairs_are_disjoint_and_joined_by_large_entries() {
    for seed in 0..4000 {
        let mut random = Random::new(seed);
        let (len, decades) = (random.below(9), [0.0, 1.0, 8.0][random.below(3)]);
        let a = matrix(len, mirrored(random_entries(&mut random, len, decades)));
        let (found, (rank, _)) = (pairing(&a), best_matching(&a, 0, 0));
        assert_deficiency(&a, found.deficiency, rank);
        Scaled(&a, &found.scales, &found.scales).assert_equilibrated();
        // Each odd cycle, of three rows or more, may leave one over.
        assert!(checked_leftovers(&a, &found, MATCHED) <= len - rank + rank / 3, "seed {seed}");
    }
}

#[test]
fn scales_stay_in_range_at_extreme_magnitudes() {
    for seed in 0..2000 {
        let mut random = Random::new(seed);
        let len = random.below(30);
        let entries = random_entries(&mut random, len, 300.0);
        let (a, symmetric) = (matrix(len, entries.clone()), matrix(len, mirrored(entries)));
        checked_diagonal(&a, &matching(&a));
        checked_leftovers(&symmetric, &pairing(&symmetric), 0.0);
    }
}

#[test]
fn blocks_and_complex_scalars_change_nothing() {
    for seed in 0..50 {
        let a = matrix(60, mirrored(random_entries(&mut Random::new(seed), 60, 4.0)));
        let (blocks, complex) = (a.with_block_size(3).unwrap(), a.cast::<C64>().unwrap());
        assert_eq!((matching(&blocks), pairing(&blocks)), (matching(&a), pairing(&a)));
        assert_eq!((matching(&complex), pairing(&complex)), (matching(&a), pairing(&a)));
    }
}

#[test]
fn a_large_diagonal_stays_in_place() {
    let a = matrix(2, [(0, 0, 1.0), (0, 1, 9.0), (1, 0, 9.0), (1, 1, 1.0)]);
    assert!(matching(&a).rows.is_empty() && pairing(&a).pairs.is_empty());
    let a = matrix(2, [(0, 0, 1.0), (0, 1, 30.0), (1, 0, 30.0), (1, 1, 1.0)]);
    assert!(matching(&a).rows.is_empty());
    assert_eq!(pairing(&a).pairs, [Pair { first: 0, second: 1, is_block: true }]);
}

#[test]
fn an_odd_cycle_leaves_out_its_best_pivot() {
    let a = matrix(3, mirrored([(1, 0, 1.0), (2, 0, 1.0), (2, 1, 1.0), (1, 1, 0.2)]));
    let pairs = pairing(&a).pairs;
    assert!(pairs.len() == 1 && pairs[0].is_block && pairs[0].first + pairs[0].second == 2);
}

#[test]
fn dense_rows_are_matched_like_any_others() {
    for seed in 0..300 {
        let (mut random, len) = (Random::new(seed), 200);
        let mut entries = random_entries(&mut random, len, 3.0);
        entries.extend((0..len).map(|row| (row, (row + 7) % len, 1e-3)));
        entries.extend((0..2 * len).map(|at| (at % 2, at / 2, random.uniform(-9.0, 9.0))));
        let has_empty_column = seed % 2 == 1;
        entries.retain(|&(_, column, _)| !(has_empty_column && column == 7));
        let a = matrix(len, entries);
        let (found, rank) = (matching(&a), len - usize::from(has_empty_column));
        assert_deficiency(&a, found.deficiency, rank);
        let diagonal = checked_diagonal(&a, &found);
        assert_eq!(diagonal.iter().filter(|&&size| size >= MATCHED).count(), rank, "seed {seed}");
    }
}

/// Quadratic time would take minutes on any of these.
#[test]
fn chains_and_arrows_take_little_time() {
    let len = 200_000;
    let mut random = Random::new(1);
    let mut noise = || random.uniform(0.01, 1.0);
    let chain: Vec<_> =
        (1..len).flat_map(|at| [(at, at, noise()), (at, at - 1, 2.0 * noise())]).collect();
    let arrow: Vec<_> =
        (1..len).flat_map(|at| [(at, at, 1e-3 * noise()), (at, 0, noise())]).collect();
    let crowded = (0..len).flat_map(|at| [(at, at / 2, 1.0), (at, at / 2 + 1, 1.0)]);
    let cases = [
        (matrix(len, chain.iter().copied().chain([(0, 0, 1.0)])), len),
        (matrix(len, chain.iter().map(|&(row, column, value)| (column, row, value))), len - 1),
        (matrix(len, mirrored(arrow)), len),
        (matrix(len, crowded), len / 2 + 1),
    ];
    for (a, rank) in cases {
        let found = matching(&a);
        assert_deficiency(&a, found.deficiency, rank);
        checked_diagonal(&a, &found);
    }
}

#[test]
fn runaway_scales_give_way_to_equilibration() {
    let spread = |scales: &[f64]| scales.iter().map(|scale| scale.log2().abs()).fold(0.0, f64::max);
    let chain =
        |len| matrix(len, (0..len).flat_map(|at| [(at, at, 1.0), (at, at.max(1) - 1, 32.0)]));
    assert!(spread(&matching(&chain(50)).row_scales) > 100.0);
    assert!(spread(&matching(&chain(50).cast::<f32>().unwrap()).row_scales) < 10.0);
    assert!(spread(&matching(&chain(5000)).row_scales) < 10.0);
    let path = matrix(5000, mirrored((1..5000).map(|at| (at, at - 1, [32.0, 1.0][at % 2]))));
    let found = pairing(&path);
    assert!(spread(&found.scales) < 10.0 && found.pairs.len() == 2500);
}

#[test]
fn threads_change_nothing() {
    let a = matrix(30_000, mirrored(random_entries(&mut Random::new(3), 30_000, 3.0)));
    let with_threads = |count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
        pool.install(|| (matching(&a), pairing(&a)))
    };
    assert!(with_threads(1) == with_threads(4));
}

#[test]
fn cancelling_stops_both() {
    let (a, cancel) = (matrix(2, mirrored([(1, 0, 1.0)])), Cancel::default());
    cancel.cancel();
    let a = Weights::of(&a).unwrap();
    assert!(matches!(Matching::of::<f64>(&a, &cancel), Err(Error::Cancelled)));
    assert!(matches!(Pairing::of::<f64>(&a, &cancel), Err(Error::Cancelled)));
}
