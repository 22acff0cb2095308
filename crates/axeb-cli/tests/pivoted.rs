//! LDL', LU and the automatic choice.

mod common;

use axeb::C64;
use common::{Folder, System, number};
use serde_json::json;

const SADDLE: [[f64; 3]; 3] = [[2.0, 0.0, 1.0], [0.0, 3.0, 1.0], [1.0, 1.0, 0.0]];
const CYCLE: [[f64; 3]; 3] = [[0.0, 2.0, 0.0], [0.0, 0.0, 3.0], [-4.0, 0.0, 0.0]];
const B: [f64; 3] = [1.0, 2.0, 3.0];

#[test]
fn the_method_follows_the_matrix() {
    for (system, method) in [
        (System::from_rows([[2.0, 1.0], [1.0, 2.0]], [1.0, 2.0]), "cholesky"),
        (System::from_rows([[1.0, 2.0], [2.0, 1.0]], [1.0, 2.0]), "ldlt"),
        (System::from_rows(SADDLE, B), "ldlt"),
        (System::from_rows(CYCLE, B), "lu"),
        (System::grid(C64::new(0.0, 1.0)), "lu"),
    ] {
        for options in ["", "--method direct", &format!("--method {method}")] {
            let (report, residual) = Folder::with(&system).solve(&system, options);
            assert!(
                residual <= 1e-14 && report["method"] == method && report["singular"] == false,
                "{report}"
            );
        }
    }
}

#[test]
fn the_inertia_and_the_determinant_are_given() {
    let system = System::from_rows(SADDLE, B);
    let folder = Folder::with(&system);
    let (report, _) = folder.solve(&system, "--inertia --log-determinant");
    assert_eq!(report["inertia"], json!({"positive": 2, "negative": 1, "zero": 0}));
    assert_eq!(report["determinant_sign"][0], -1.0);
    assert!((number(&report["log_determinant"]) - 5f64.ln()).abs() < 1e-14);
    let run = folder.run("solve a.mtx --inertia --log-determinant");
    run.succeeds().prints("2 positive, 1 negative, 0 zero").prints("the sign is -1");
    folder.run("solve a.mtx --method lu --inertia").fails(2, "cholesky or ldlt");
    folder
        .run("solve a.mtx --method ldlt --write-factor l.mtx")
        .fails(2, "needs --method cholesky");

    let folder = Folder::with(&System::from_rows(CYCLE, B));
    let report = folder.run("solve a.mtx --log-determinant --condition --json").succeeds().json();
    assert_eq!((&report["determinant_sign"][0], &report["condition"]), (&json!(-1.0), &json!(2.0)));
    folder.run("solve a.mtx --inertia").fails(2, "has an inertia");
    folder.run("solve a.mtx --method ldlt").fails(2, "not symmetric, as LDL' needs");
    folder
        .run("solve a.mtx --triangle upper")
        .fails(2, "not symmetric, as the option triangle needs");
}

#[test]
fn a_transposed_system_is_solved() {
    let system = System::real_grid();
    let entries = system.entries.iter().map(|&(row, column, value)| (column, row, value)).collect();
    let transposed = System { entries, b: system.b.clone() };
    assert!(Folder::with(&system).solve(&transposed, "--transpose").1 <= 1e-14);
}

#[test]
fn a_singular_matrix_is_named_as_the_file_counts_or_else_flagged() {
    let empty_row = [[1.0, 2.0, 3.0], [0.0; 3], [4.0, 5.0, 7.0]];
    let folder = Folder::with(&System::from_rows(empty_row, B));
    let run = folder.run("solve a.mtx b.mtx -o x.mtx --json");
    let report = run.fails(1, "structurally singular").fails(1, "row 2 ").json();
    assert!(
        report["stop"] == "singular"
            && report["singular"] == true
            && !folder.path("x.mtx").exists()
    );

    let folder = Folder::with(&System::from_rows([[1.0, 2.0], [3.0, 6.0]], [1.0, 2.0]));
    folder.run("solve a.mtx b.mtx").fails(1, "numerically singular");
    folder.run("solve a.mtx").succeeds().prints("one of many solutions");
    folder.run("solve a.mtx --log-determinant").fails(1, "determinant cannot be trusted");
}
