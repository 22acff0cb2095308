//! The `info` command.

mod common;

use axeb::C64;
use common::{Folder, System};
use serde_json::{Value, json};

fn folder_with(kind: &str, body: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.mtx", &format!("%%MatrixMarket matrix {kind}\n{body}"));
    folder
}

#[test]
fn rows_are_counted_as_the_file_counts_them() {
    let folder = folder_with("coordinate real general", "3 3 3\n1 1 2\n2 1 -4\n2 2 0\n");
    let run = folder.run("info a.mtx");
    run.succeeds().prints("3 stored, 1 of them zero").prints("a(2, 1) and a(1, 2) differ most");
    run.prints("1 positive, 1 zero, 1 missing; the first zero is in row 2");
    run.prints("row 3, 2 columns (the first is 2)").prints("triangular  lower");
    let info = folder.run("info a.mtx --json").succeeds().json();
    assert_eq!([&info["n"], &info["nnz"], &info["levels"]], [3, 3, 2]);
    assert_eq!(info["symmetry"]["worst"], json!({ "row": 2, "column": 1, "difference": 1.0 }));
    assert_eq!(info["scaling"]["entries"], json!({ "min": 2.0, "max": 4.0 }));
}

#[test]
fn each_symmetry_is_named() {
    for (kind, entry, name) in [
        ("real symmetric", "3", "symmetric"),
        ("real skew-symmetric", "3", "skew-symmetric"),
        ("complex symmetric", "3 1", "complex symmetric"),
        ("complex hermitian", "3 1", "Hermitian"),
    ] {
        let folder = folder_with(&format!("coordinate {kind}"), &format!("2 2 1\n2 1 {entry}\n"));
        folder.run("info a.mtx").succeeds().prints(&format!("symmetry    {name}\n"));
    }
}

#[test]
fn blocks_are_given_or_detected() {
    let places = (0..12).flat_map(|row| (0..3).map(move |within| (row, row / 3 * 3 + within)));
    let entries = places.map(|(row, column)| (row, column, C64::from(1.0))).collect();
    let folder = Folder::with(&System { entries, b: vec![common::wave(12, 1.0)] });
    folder.run("info a.mtx").succeeds().prints("3 x 3, detected: 4 of them");
    folder.run("info gallery:reservoir:4x3x2:2").succeeds().prints("2 x 2, given");
    folder
        .run("info gallery:poisson3d:6")
        .succeeds()
        .prints("blocks      none")
        .prints("levels      16");
}

#[test]
fn any_shape_is_described_and_drawn() {
    for (kind, body, n) in [
        ("coordinate real general", "0 0 0\n", json!(0)),
        ("coordinate real general", "0 7 0\n", Value::Null),
        ("coordinate complex general", "1 1 1\n1 1 0 2\n", json!(1)),
        ("array real general", "3 1\n1\n0\n2\n", Value::Null),
    ] {
        let folder = folder_with(kind, body);
        let run = folder.run("info a.mtx --plot a.png");
        assert!(!run.succeeds().prints("a.png").stdout.contains("NaN"));
        assert!(std::fs::read(folder.path("a.png")).unwrap().starts_with(b"\x89PNG"));
        assert_eq!(folder.run("info a.mtx --json --plot a.svg").succeeds().json()["n"], n);
        assert!(folder.read("a.svg").contains("a.mtx"));
    }
}

#[test]
fn a_bad_plot_path_is_refused_before_the_matrix_is_read() {
    let folder = Folder::new();
    folder.run("info absent.mtx --plot a.jpg").fails(2, "must end in .svg or .png");
    folder.run("info absent.mtx --plot nowhere/a.png").fails(2, "there is no folder");
    let failure = folder.run("info absent.mtx --plot a.png --json").fails(2, "absent.mtx").json();
    assert!(failure["error"].as_str().unwrap().starts_with("absent.mtx"));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
}
