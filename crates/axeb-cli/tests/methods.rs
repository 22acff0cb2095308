//! The methods and preconditioners, their options, and their failures.

mod common;

use axeb::C64;
use common::{Folder, System, number};

/// A chain of springs whose first node is held by one of this stiffness.
fn springs(hold: f64, b: [f64; 4]) -> System {
    let a = [
        [1.0 + hold, -1.0, 0.0, 0.0],
        [-1.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -1.0],
        [0.0, 0.0, -1.0, 1.0],
    ];
    System::from_rows(a, b)
}

#[test]
fn every_method_takes_every_preconditioner() {
    let system = springs(1.0, [1.0, 2.0, 3.0, 4.0]);
    let folder = Folder::with(&system);
    for method in ["cg", "minres", "bicgstab", "gmres"] {
        for precond in ["none", "jacobi", "ilu0", "dilu", "ic0", "amg"] {
            let (report, residual) =
                folder.solve(&system, &format!("--method {method} --precond {precond}"));
            assert!(residual <= 1e-8 && report["method"] == method && report["precond"] == precond);
            assert_eq!(report["shift"].is_null(), precond != "ic0");
        }
    }
}

#[test]
fn the_tuning_options_reach_the_solver() {
    let system = System::real_grid();
    let folder = Folder::with(&system);
    let solve = |options| {
        let (report, residual) = folder.solve(&system, options);
        assert!(residual <= 1e-8, "{options}");
        report
    };
    let iterations = |options| number(&solve(options)["iterations"]);
    assert!(iterations("--fill-level 2") < iterations("--precond ilu0"));
    assert!(iterations("--ordering multicolor") > iterations("--ordering rcm"));
    assert!(iterations("--fill-level 99 --precond-precision f32") > iterations("--fill-level 99"));
    assert!(number(&solve("--method gmres --restart 2")["restarts"]) > 1.0);
}

#[test]
fn multigrid_and_cpr_report_their_levels_and_take_files() {
    let system = springs(1.0, [1.0, 2.0, 3.0, 4.0]);
    let folder = Folder::with(&system);
    let column = |values: [f64; 4]| values.map(C64::from).to_vec();
    folder.write_columns("ones.mtx", &[column([1.0; 4])]);
    folder.write_columns("twice.mtx", &[column([1.0; 4]), column([2.0; 4])]);
    for (options, precond) in [
        ("--near-nullspace ones.mtx", "amg"),
        ("--block-size 2 --pressure-weights ones.mtx", "cpr"),
        ("--block-size 2 --pressure-index 1 --precond cpr-dilu", "cpr-dilu"),
    ] {
        let (report, residual) = folder.solve(&system, options);
        assert!(residual <= 1e-8 && report["precond"] == precond, "{options}");
    }
    folder
        .run("solve a.mtx --near-nullspace twice.mtx")
        .fails(2, "twice.mtx: column 2 of the near-null");
    folder.run("solve a.mtx --pressure-weights twice.mtx").fails(2, "8 pressure weights");

    let report =
        folder.run("bench gallery:reservoir:12x12x4:2 --precond cpr --json").succeeds().json();
    assert!(report["levels"][0] == 576 && report["pressure_index"] == 0);
    assert!(number(&report["operator_complexity"]) > 1.0 && number(&report["ms"]["apply"]) > 0.0);
    let report =
        folder.run("solve gallery:dense:60 --factor-precision f32 --json").succeeds().json();
    assert!(report["factor_precision"] == "f32" && number(&report["backward_error"]) < 3e-16);
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let folder = Folder::with(&System::real_grid());
    for (options, cause) in [
        ("--restart 5", "restart is for the method gmres"),
        ("--method gmres --restart 0", "at least 1"),
        ("--precond jacobi --fill-level 1", "not for jacobi"),
        ("--precond none --precond-precision f32", "not for none"),
        ("--ordering metis", "natural, multicolor, rcm"),
        ("--ordering amd --precond ilu0", "is for the methods cholesky, ldlt and lu"),
        ("--precond custom", "jacobi, ilu0, dilu, ic0"),
    ] {
        folder.run(&format!("solve a.mtx {options}")).fails(2, cause);
    }
}

#[test]
fn cg_names_what_is_wrong_with_the_matrix() {
    let run = |a, options: &str| {
        let folder = Folder::with(&System::from_rows(a, [1.0, 0.0]));
        folder.run(&format!("solve a.mtx b.mtx --method cg {options}"))
    };
    run([[2.0, 0.0], [1.0, 2.0]], "")
        .fails(2, "not symmetric, as CG needs: the entry in row 2, column 1");
    run([[1.0, 0.0], [0.0, -1.0]], "").fails(1, "not positive definite, as block row 2");
    run([[1.0, 2.0], [2.0, 1.0]], "--precond none").fails(1, "not definite, as CG needs");
}

#[test]
fn a_shift_is_noted() {
    let kershaw = [
        [3.0, -2.0, 0.0, 2.0],
        [-2.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -2.0],
        [2.0, 0.0, -2.0, 3.0],
    ];
    let folder = Folder::with(&System::from_rows(kershaw, [1.0; 4]));
    folder.run("solve a.mtx b.mtx --method cg").succeeds().prints("A + 0.256 diag(A)");
}

#[test]
fn a_null_space_is_kept_out_of_x() {
    let with_nullspace = |system: &System, column: [f64; 4]| {
        let folder = Folder::with(system);
        folder.write_columns("n.mtx", &[column.map(C64::from).to_vec()]);
        folder
    };
    let balanced = springs(0.0, [1.0, 2.0, -4.0, 1.0]);
    let folder = with_nullspace(&balanced, [1.0; 4]);
    assert!(folder.solve(&balanced, "--method cg --nullspace n.mtx").1 <= 1e-8);
    assert!(folder.read_columns("x.mtx")[0].iter().sum::<C64>().norm() < 1e-12);
    assert!(folder.solve(&balanced, "--precision f32 --nullspace n.mtx").1 <= 1e-4);
    let timed =
        folder.run("bench a.mtx --method minres --nullspace n.mtx --json").succeeds().json();
    assert!(timed["solution_error"].is_null() && number(&timed["ms"]["apply"]) > 0.0);

    let command = "solve a.mtx b.mtx --nullspace n.mtx";
    with_nullspace(&springs(0.0, [1.0; 4]), [1.0; 4])
        .run(command)
        .fails(1, "lies in the null space");
    with_nullspace(&balanced, [1.0, 2.0, 3.0, 4.0])
        .run(command)
        .fails(2, "n.mtx: column 1 of the null");
    folder
        .run("solve gallery:poisson2d:3 --nullspace n.mtx")
        .fails(2, "the null space (n.mtx) is 4 x 1");
}
