//! `Info` against the definitions, on a dense copy of the matrix.

use axeb::info::{Extremes, Symmetry, Triangle};
use axeb::io::{AnyMatrix, Matrix, gallery};
use axeb::{C64, DenseMatrix, Info, Scalar, SparseMatrix, Triplet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn symmetry<T: Scalar>(rows: [[T; 2]; 2]) -> Symmetry {
    let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], rows.concat());
    Info::of(&a.unwrap()).unwrap().symmetry.unwrap()
}

fn extremes(numbers: impl Iterator<Item = f64> + Clone) -> Option<Extremes<f64>> {
    let nonzero = numbers.filter(|&number| number > 0.0);
    Some(Extremes { min: nonzero.clone().reduce(f64::min)?, max: nonzero.reduce(f64::max)? })
}

/// Every entry, with `None` where nothing is stored.
struct Plain {
    rows: Vec<Vec<Option<C64>>>,
    columns: usize,
}

impl Plain {
    fn of(a: &SparseMatrix<C64>) -> Self {
        let mut rows = vec![vec![None; a.columns()]; a.rows()];
        a.triplets()
            .for_each(|entry| rows[entry.row as usize][entry.column as usize] = Some(entry.value));
        Self { rows, columns: a.columns() }
    }

    fn at(&self, row: usize, column: usize) -> C64 {
        self.rows[row][column].unwrap_or_default()
    }

    fn size(&self, row: usize, column: usize) -> f64 {
        Scalar::abs(self.at(row, column))
    }

    fn places(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.rows.len()).flat_map(|row| (0..self.columns).map(move |column| (row, column)))
    }

    fn check_structure(&self, info: &Info) {
        let stored = self.rows.iter().flatten().flatten();
        assert_eq!(info.nnz, stored.clone().count());
        assert_eq!(info.stored_zeros, stored.filter(|&&value| value == C64::ZERO).count());
        let lengths = self.rows.iter().map(|row| row.iter().flatten().count());
        let reported = info.row_lengths.map(|lengths| (lengths.min, lengths.max));
        assert_eq!(reported, lengths.clone().min().zip(lengths.max()));
        let nonzeros = self.places().filter(|&(i, j)| self.size(i, j) > 0.0);
        let lower = nonzeros.clone().map(|(i, j)| i.saturating_sub(j)).max().unwrap_or(0);
        let upper = nonzeros.map(|(i, j)| j.saturating_sub(i)).max().unwrap_or(0);
        assert_eq!((info.bandwidth.lower, info.bandwidth.upper), (lower, upper));
        assert_eq!(info.triangular.is_some(), lower == 0 || upper == 0);
        assert_eq!(info.triangular == Some(Triangle::Lower), lower > 0 && upper == 0);
    }

    fn check_scaling(&self, info: &Info) {
        let (rows, columns, scaling) = (0..self.rows.len(), 0..self.columns, info.scaling);
        let by_row =
            rows.clone().map(|i| columns.clone().map(|j| self.size(i, j)).fold(0.0, f64::max));
        let by_column =
            columns.clone().map(|j| rows.clone().map(|i| self.size(i, j)).fold(0.0, f64::max));
        assert_eq!(scaling.entries, extremes(self.places().map(|(i, j)| self.size(i, j))));
        assert_eq!(scaling.row_maxima, extremes(by_row.clone()));
        assert_eq!(scaling.column_maxima, extremes(by_column.clone()));
        assert_eq!(scaling.empty_rows, by_row.clone().filter(|&size| size == 0.0).count());
        assert_eq!(scaling.empty_columns, by_column.clone().filter(|&size| size == 0.0).count());
        assert_eq!(scaling.first_empty_row, by_row.clone().position(|size| size == 0.0));
        assert_eq!(scaling.first_empty_column, by_column.clone().position(|size| size == 0.0));
    }

    fn check_diagonal(&self, info: &Info) {
        let (rows, diagonal) = (0..self.rows.len().min(self.columns), info.diagonal);
        let count = |holds: &dyn Fn(usize) -> bool| rows.clone().filter(|&i| holds(i)).count();
        let margin =
            |i| 2.0 * self.size(i, i) - (0..self.columns).map(|j| self.size(i, j)).sum::<f64>();
        assert_eq!(diagonal.missing, count(&|i| self.rows[i][i].is_none()));
        assert_eq!(diagonal.zero, count(&|i| self.rows[i][i] == Some(C64::ZERO)));
        assert_eq!(diagonal.complex, count(&|i| self.at(i, i).im != 0.0));
        assert_eq!(
            diagonal.positive,
            count(&|i| self.at(i, i).im == 0.0 && self.at(i, i).re > 0.0)
        );
        assert_eq!(
            diagonal.negative,
            count(&|i| self.at(i, i).im == 0.0 && self.at(i, i).re < 0.0)
        );
        assert_eq!(diagonal.first_zero, rows.clone().find(|&i| self.size(i, i) == 0.0));
        assert_eq!(diagonal.dominant, count(&|i| self.size(i, i) > 0.0 && margin(i) > -1e-9));
        assert_eq!(diagonal.strictly_dominant, count(&|i| margin(i) > 1e-9));
    }

    fn check_square(&self, info: &Info) {
        let symmetry = info.symmetry.unwrap();
        let mirrors = |image: fn(C64) -> C64| {
            self.places().all(|(i, j)| self.at(i, j) == image(self.at(j, i)))
        };
        assert_eq!(symmetry.symmetric, mirrors(|z| z));
        assert_eq!(symmetry.hermitian, mirrors(|z| z.conj()));
        assert_eq!(symmetry.skew_symmetric, mirrors(|z| -z));
        assert_eq!(symmetry.skew_hermitian, mirrors(|z| -z.conj()));
        assert_eq!(symmetry.worst.is_none(), symmetry.symmetric);
        assert!(
            symmetry
                .worst
                .is_none_or(|at| self.at(at.row, at.column) != self.at(at.column, at.row))
        );
        let stored = self.places().filter(|&(i, j)| self.rows[i][j].is_some());
        let unmatched = stored.clone().filter(|&(i, j)| self.rows[j][i].is_none()).count();
        assert_eq!((symmetry.unmatched, symmetry.structural), (unmatched, unmatched == 0));

        let size = info.block_size;
        let mut edges: Vec<_> = stored.map(|(i, j)| (i.max(j) / size, i.min(j) / size)).collect();
        edges.sort_unstable();
        let mut depths = vec![1; self.columns / size];
        for (later, earlier) in edges.into_iter().filter(|(later, earlier)| later != earlier) {
            depths[later] = depths[later].max(depths[earlier] + 1);
        }
        assert_eq!(info.levels, Some(depths.into_iter().max().unwrap_or(0)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_figure_follows_its_definition(
        block_rows in 0..5u32,
        block_columns in prop::option::weighted(0.3, 0..5u32),
        size in 1..4u32,
        entries in prop::collection::vec((0..60u32, 0..60u32, -3..4i32, -1..2i32), 0..20),
        // The signs of the real and imaginary part of a mirror image.
        signs in prop::option::of((prop::sample::select(vec![-1i32, 1]), prop::sample::select(vec![-1i32, 1]))),
    ) {
        let (rows, columns) = (block_rows * size, block_columns.unwrap_or(block_rows) * size);
        let mut triplets = Vec::new();
        for (i, j, re, im) in entries.into_iter().filter(|_| rows * columns > 0) {
            let (i, j) = (i % rows, j % columns);
            triplets.push(Triplet::new(i, j, C64::new(re.into(), im.into())));
            if let Some((re_sign, im_sign)) = signs.filter(|_| rows == columns) {
                triplets.push(Triplet::new(j, i, C64::new((re * re_sign).into(), (im * im_sign).into())));
            }
        }
        let a = SparseMatrix::from_triplets((rows as usize, columns as usize), size as usize, &triplets).unwrap();
        let (info, plain) = (Info::of(&a).unwrap(), Plain::of(&a));
        plain.check_structure(&info);
        plain.check_scaling(&info);
        plain.check_diagonal(&info);
        if rows == columns {
            plain.check_square(&info);
        } else {
            prop_assert_eq!((info.symmetry, info.levels), (None, None));
        }
    }
}

#[test]
fn symmetry_is_judged_against_the_diagonal_at_any_scale() {
    for scale in [1e-290, 1.0, 1e290] {
        // sqrt(a_00 a_11) is 1e3 times the scale.
        let off_by =
            |gap: f64| symmetry([[1e8, 1.0], [1.0 + gap, 1e-2]].map(|row| row.map(|a| a * scale)));
        assert!(off_by(1e-10).symmetric);
        assert!((off_by(1e-8).worst.unwrap().difference / 1e-11 - 1.0).abs() < 1e-6);
    }
}

#[test]
fn without_a_diagonal_the_entries_set_the_scale() {
    assert!(symmetry([[0.0, 1.0], [1.0 + 1e-13, 0.0]]).symmetric);
    assert!(!symmetry([[0.0, 1e-30], [2e-30, 0.0]]).symmetric);
    for size in [5e-324, f64::MAX] {
        let (z, zero) = (C64::new(size, size), C64::ZERO);
        let skew = symmetry([[zero, z], [-z, zero]]);
        assert!(skew.skew_symmetric && !skew.symmetric && !skew.hermitian);
        assert!(skew.worst.unwrap().difference.is_finite());
    }
}

#[test]
fn a_dense_matrix_stores_its_zeros() {
    let a = DenseMatrix::new(2, 3, vec![0f32, 0.0, 1.0, 2.0, 3.0, 4.0]).unwrap();
    let info = Info::of_matrix(&Matrix::Dense(a)).unwrap().counting_from(1);
    assert_eq!((info.dense, info.scalar, info.nnz, info.stored_zeros), (true, "f32", 6, 2));
    assert_eq!((info.diagonal.zero, info.diagonal.missing), (1, 0));
    assert_eq!(
        (info.triangular, info.scaling.first_empty_column),
        (Some(Triangle::Upper), Some(1))
    );
}

#[test]
fn neither_the_threads_nor_forgotten_blocks_change_the_description() {
    let Ok(AnyMatrix::Real(Matrix::Sparse(a))) = gallery::make("reservoir:11x9x7:3") else {
        panic!("a reservoir problem is real and sparse");
    };
    let given = Info::of(&a).unwrap();
    for threads in [1, 2, 4] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut detected = pool.install(|| Info::of(&a.with_block_size(1)?)).unwrap();
        assert!(!std::mem::replace(&mut detected.block_size_given, true));
        assert_eq!(detected, given);
    }
}
