//! The gallery's structure, mathematics and repeatability.

mod common;

use std::f64::consts::TAU;

use axeb_core::{C64, Scalar, SparseMatrix};
use axeb_io::{AnyMatrix, Matrix, gallery::make};
use common::*;

const RANDOM: [&str; 5] =
    ["mesh2d:3001", "mesh3d:3001", "kkt:9", "reservoir:17x13x11:3", "dense:67"];

fn sparse(name: &str) -> SparseMatrix<f64> {
    real_sparse(make(name).unwrap())
}

fn is_symmetric<T: Scalar>(a: &SparseMatrix<T>) -> bool {
    a.triplets().all(|t| a.row(t.column as usize).any(|entry| entry == (t.row as usize, t.value)))
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-11, "{found} is not {expected}");
}

#[test]
fn sizes_and_symmetry() {
    for (name, rows, block_size, blocks, symmetric) in [
        ("poisson2d:1", 1, 1, 1, true),
        ("poisson2d:5", 25, 1, 105, true),
        ("poisson3d:4", 64, 1, 352, true),
        ("elasticity3d:1", 12, 3, 16, true),
        ("elasticity3d:3", 144, 3, 700, true),
        ("kkt:1", 3, 1, 6, true),
        ("kkt:4", 192, 1, 960, true),
        ("convdiff3d:1", 1, 1, 1, true),
        ("convdiff3d:4", 64, 1, 352, false),
        ("helmholtz3d:4", 64, 1, 352, true),
        ("mesh2d:1", 1, 1, 1, true),
        ("mesh2d:2", 2, 1, 4, true),
        ("mesh2d:3", 3, 1, 9, true),
        ("mesh3d:1", 1, 1, 1, true),
        ("mesh3d:2", 2, 1, 4, true),
        ("mesh3d:11", 11, 1, 121, true),
        ("reservoir:1x1x1:1", 1, 1, 1, true),
        ("reservoir:1x1x2:6", 12, 6, 4, false),
        ("reservoir:5x4x3:1", 60, 1, 326, true),
        ("reservoir:5x4x3:3", 180, 3, 326, false),
    ] {
        let a = make(name).unwrap().into_complex().unwrap().into_sparse().unwrap();
        let found = (a.rows(), a.block_size(), a.pattern().columns().len(), is_symmetric(&a));
        assert_eq!(found, (rows, block_size, blocks, symmetric), "{name}");
    }
}

#[test]
fn stencils_have_their_textbook_rows() {
    let row = |name, index: usize| real_rows(make(name).unwrap()).swap_remove(index);
    assert_eq!(row("poisson2d:2", 0), [4.0, -1.0, -1.0, 0.0]);
    assert_eq!(row("poisson3d:2", 0), [6.0, -1.0, -1.0, 0.0, -1.0, 0.0, 0.0, 0.0]);
    // At x = 0, y = 1 the wind is (1, 0, 1/4), so the upwind cells are those before in x and z.
    let upwind: Vec<_> = sparse("convdiff3d:3").row(16).collect();
    assert_eq!(upwind, [(7, -3.5), (13, -1.0), (15, -11.0), (16, 18.5), (17, -1.0), (25, -1.0)]);

    let kh = TAU / 10.0;
    let corner = complex_rows(make("helmholtz3d:2").unwrap())[0][0];
    assert_close((corner - C64::new(3.0 - kh * kh, -3.0 * kh)).abs(), 0.0);
}

#[test]
fn kkt_has_no_diagonal_for_its_multipliers() {
    let rows = real_rows(make("kkt:1").unwrap());
    let (w, r) = (rows[0][0], rows[1][1]);
    assert!((0.5..1.5).contains(&w) && (0.005..0.015).contains(&r));
    assert_eq!(rows, [[w, 0.0, 6.0], [0.0, r, -1.0], [6.0, -1.0, 0.0]]);
}

#[test]
fn a_uniform_strain_stores_its_exact_energy() {
    let (lambda, mu) = (15.0 / 26.0, 5.0 / 13.0);
    let a = sparse("elasticity3d:3");
    // A displacement equal to z stretches the 27 cubes if it is along z, and else shears them.
    for (component, modulus) in [lambda + 2.0 * mu, mu, mu].into_iter().enumerate() {
        let height = |row: usize| if row % 3 == component { (row / 48 + 1) as f64 } else { 0.0 };
        let u: Vec<_> = (0..a.rows()).map(height).collect();
        let energy: f64 = a.multiply(&u).unwrap().iter().zip(&u).map(|(f, u)| f * u).sum();
        assert_close(energy, 27.0 * modulus);
    }
}

#[test]
fn meshes_are_shifted_laplacians_in_random_order() {
    for (name, row_lengths) in [("mesh2d:3001", 6.95..7.0), ("mesh3d:3001", 12.5..13.0)] {
        let a = sparse(name);
        assert!(is_symmetric(&a));
        a.multiply(&[1.0; 3001]).unwrap().into_iter().for_each(|sum| assert_close(sum, 1e-3));
        assert!(row_lengths.contains(&(a.values().len() as f64 / 3001.0)), "{name}");
        let spread: usize = a.triplets().map(|t| t.row.abs_diff(t.column) as usize).sum();
        assert!(spread / a.values().len() > 800, "{name}");
    }
}

#[test]
fn reservoir_fluxes_are_conserved() {
    let a = sparse("reservoir:7x6x5:3");
    let mut column_sums = vec![[0.0; 3]; a.columns()];
    a.triplets().for_each(|t| column_sums[t.column as usize][t.row as usize % 3] += t.value);
    let mut wells = Vec::new();
    for (cell, sums) in column_sums.chunks(3).enumerate() {
        // What is left is accumulation, and at a well the outflow too.
        let storage = sums[1][1];
        assert!(storage > 0.0);
        assert_close(sums[2][2], storage);
        for sum in [sums[1][0], sums[1][2], sums[2][0], sums[2][1]] {
            assert_close(sum, 0.0);
        }
        if sums[0][1].abs() > 1e-9 {
            wells.push(cell);
        } else {
            assert_close(sums[0][0], storage / 100.0);
        }
    }
    let expected: Vec<_> = (0..5).flat_map(|z| [0, 6, 24, 35, 41].map(|xy| 42 * z + xy)).collect();
    assert_eq!(wells, expected);
}

#[test]
fn dense_entries_have_their_mean_and_deviation() {
    let AnyMatrix::Real(Matrix::Dense(a)) = make("dense:300").unwrap() else { panic!("not dense") };
    let mean = a.values().iter().sum::<f64>() / 9e4;
    let variance = a.values().iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 9e4;
    assert!((mean - 100.0).abs() < 0.7 && (variance.sqrt() - 50.0).abs() < 0.5);
}

#[test]
fn only_the_seed_changes_a_problem() {
    for name in RANDOM {
        let [one, two, four] = [1, 2, 4].map(|count| with_threads(count, || make(name).unwrap()));
        assert!(one == two && one == four, "{name}");
        assert!(one == make(&format!("{name}@0")).unwrap(), "{name}");
        assert!(one != make(&format!("{name}@1")).unwrap(), "{name}");
    }
}

#[test]
fn bad_names_and_sizes_are_refused_at_once() {
    for name in ["poison2d:4", "poisson2d", "poisson2d:4:4", "poisson2d:-4", "reservoir:2x2x2", ""]
    {
        assert_says(make(name), "the names are poisson2d:N");
    }
    assert_says(make("mesh2d:0"), "gallery:mesh2d:0: every size must be at least 1");
    assert_says(make("kkt:2@x"), "the seed must be");
    for name in [
        "poisson2d:30000",
        "poisson3d:2000000000",
        "poisson3d:99999999999999999999999",
        "elasticity3d:500",
        "kkt:600",
        "mesh2d:400000000",
        "mesh3d:200000000",
        "reservoir:100x100x100:3000",
    ] {
        assert_says(make(name), "past the limit");
        assert!(!make(name).unwrap_err().is_out_of_memory());
    }
    for name in ["dense:2000000000", "reservoir:1x1x2:1000000000"] {
        assert!(make(name).unwrap_err().is_out_of_memory(), "{name}");
    }
}
