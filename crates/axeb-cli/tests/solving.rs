//! Solves that succeed, checked from the files that they write.

mod common;

use axeb::C64;
use common::{Folder, System, number, wave};

/// Solves, and checks both the answer and what the report says of it.
#[track_caller]
fn solve_to(tolerance: f64, system: &System, options: &str) -> serde_json::Value {
    let (report, residual) = Folder::with(system).solve(system, options);
    assert!(residual <= tolerance, "the residual is {residual:e}");
    let reported = number(&report["relative_residual"]);
    assert!((reported - residual).abs() <= 1e-14, "{reported:e} is reported for {residual:e}");
    assert_eq!(report["stop"], "converged");
    report
}

#[test]
fn the_default_tolerance_is_met() {
    assert_eq!(solve_to(1e-8, &System::real_grid(), "")["scalar"], "f64");
}

#[test]
fn tolerances_decide_when_to_stop() {
    let iterations = |tolerance, options| {
        let options = format!("--method bicgstab {options}");
        number(&solve_to(tolerance, &System::real_grid(), &options)["iterations"])
    };
    let tight = iterations(1e-13, "--rtol 1e-13");
    assert!(iterations(1e-2, "--rtol 1e-2") < tight);
    assert!(iterations(1e-2, "--rtol 0 --atol 1e-2") < tight);
}

#[test]
fn the_choices_reach_the_solver() {
    let system = System::real_grid();
    let plain =
        solve_to(1e-8, &system, "--method bicgstab --precond none --device cpu --threads 2");
    assert_eq!((&plain["precond"], &plain["device"]), (&"none".into(), &"cpu".into()));
    let relaxed = solve_to(1e-8, &system, "--precond ilu0 --relaxation 0.9");
    assert!(number(&relaxed["iterations"]) < number(&plain["iterations"]));
}

#[test]
fn single_precision_reports_the_residual_of_the_system_that_was_read() {
    assert_eq!(solve_to(1e-4, &System::real_grid(), "--precision f32")["scalar"], "f32");
}

#[test]
fn a_complex_matrix_takes_a_real_right_hand_side() {
    let system = System::grid(C64::new(4.1, 1.5));
    assert_eq!(solve_to(1e-8, &system, "")["scalar"], "c64");
    assert_eq!(solve_to(1e-4, &system, "--precision f32")["scalar"], "c32");
}

#[test]
fn a_real_matrix_takes_a_complex_right_hand_side() {
    let mut system = System::real_grid();
    system.b[0][3].im = 2.0;
    assert_eq!(solve_to(1e-8, &system, "")["scalar"], "c64");
}

#[test]
fn each_column_is_solved() {
    let mut system = System::real_grid();
    system.b = [0.1, 1.0, 2.5].map(|frequency| wave(system.rows(), frequency)).to_vec();
    assert_eq!(solve_to(1e-8, &system, "")["nrhs"], 3);
    solve_to(1e-4, &system, "--precision f32");
}

#[test]
fn a_single_row_is_taken_as_a_column() {
    let system = System::real_grid();
    let folder = Folder::with(&system);
    let row: Vec<_> = system.b[0].iter().map(|&value| vec![value]).collect();
    folder.write_columns("b.mtx", &row);
    assert!(folder.solve(&system, "").1 <= 1e-8);
}

#[test]
fn a_solution_as_the_start_needs_no_iterations() {
    let mut system = System::real_grid();
    system.b.push(wave(system.rows(), 0.3));
    let folder = Folder::with(&system);
    folder.run("solve a.mtx b.mtx -o start.npy --rtol 1e-12").succeeds().prints("start.npy");
    let (report, residual) = folder.solve(&system, "--x0 start.npy");
    assert_eq!(number(&report["iterations"]), 0.0);
    assert!(residual <= 1e-12);
}

#[test]
fn the_block_size_regroups_the_matrix() {
    let system = System::real_grid();
    let report = solve_to(1e-8, &system, "--block-size 3");
    assert_eq!(report["block_size"], 3);
    assert!(number(&report["nnz"]) > system.entries.len() as f64);
}

#[test]
fn without_b_the_error_in_x_is_given() {
    let folder = Folder::new();
    let error = || {
        let run = folder.run("solve gallery:reservoir:5x4x3:2 --rtol 1e-12 --json");
        number(&run.succeeds().json()["solution_error"])
    };
    let first = error();
    assert!(first > 0.0 && first < 1e-6, "the error is {first:e}");
    assert_eq!(first, error());
    folder.run("solve gallery:poisson2d:8").succeeds().prints("b = A x*");
}

#[test]
fn the_smallest_systems_are_solved() {
    solve_to(1e-8, &System::from_rows([[4.0]], [2.0]), "");
    let folder = Folder::new();
    folder.write("empty.mtx", "%%MatrixMarket matrix coordinate real general\n0 0 0\n");
    folder.run("solve empty.mtx -o x.mtx").succeeds();
}

#[test]
fn a_triangular_system_is_solved_by_substitution() {
    let mut system = System::real_grid();
    system.entries.retain(|&(row, column, _)| row <= column);
    let (report, residual) = Folder::with(&system).solve(&system, "--method triangular");
    assert!(residual <= 1e-14 && report["method"] == "triangular" && report["iterations"] == 1.0);

    system.entries.push((7, 2, C64::ONE));
    let run = |system, options| {
        Folder::with(system).run(&format!("solve a.mtx --method triangular {options}"))
    };
    run(&system, "").fails(2, "not upper triangular: it has an entry in row 8, column 3");
    run(&system, "--precond ilu0").fails(2, "takes no preconditioner");
    run(&System::from_rows([[1.0, 0.0], [1.0, 0.0]], [1.0; 2]), "")
        .fails(1, "singular: its diagonal entry in row 2");
}

/// A chain of full 3 x 3 blocks, written as single entries. `first` is the first diagonal block.
fn chain_of_blocks(first: [[f64; 3]; 3]) -> System {
    let places = (0..90usize).flat_map(|row| (0..90usize).map(move |column| (row, column)));
    let entry = |(row, column): (usize, usize)| {
        let value = match (row / 3, column / 3) {
            (0, 0) => first[row][column],
            _ if row == column => 9.0,
            _ => ((row * row + 3 * column) as f64).sin(),
        };
        (row, column, C64::from(value))
    };
    let entries = places.filter(|(row, column)| (row / 3).abs_diff(column / 3) <= 1).map(entry);
    System { entries: entries.collect(), b: vec![common::wave(90, 1.0)] }
}

#[test]
fn blocks_are_detected_unless_they_are_given_or_singular() {
    let regular = chain_of_blocks([[9.0, 1.0, 1.0], [1.0, 9.0, 1.0], [1.0, 1.0, 9.0]]);
    let singular = chain_of_blocks([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    for (system, options, size) in
        [(&regular, "", 3), (&regular, "--block-size 1", 1), (&singular, "", 1)]
    {
        let (report, residual) =
            Folder::with(system).solve(system, &format!("--method bicgstab {options}"));
        assert!(residual <= 1e-8 && report["block_size"] == size, "{report}");
        assert_eq!(report["why"].as_str().unwrap().contains("detected"), size == 3);
    }
}
