//! What the commands print.

mod common;

use common::{Folder, Run, System, number};
use serde_json::json;

#[test]
fn the_json_has_every_field() {
    let system = System::real_grid();
    let (report, _) = Folder::with(&system).solve(&system, "--method bicgstab");
    let fixed = json!({
        "method": "bicgstab", "precond": "ilu0", "device": "cpu", "stop": "converged",
        "n": system.rows(), "nnz": system.entries.len(), "block_size": 1, "nrhs": 1,
        "factor_nnz": null, "factor_flops": null, "singular": null, "reanalyzed": false,
        "peak_device_bytes": null, "solution_error": null, "error": null,
    });
    for (field, expected) in fixed.as_object().unwrap() {
        assert_eq!(report.get(field), Some(expected), "{field}");
    }
    assert!(report["why"].is_string());
    for field in ["iterations", "relative_residual", "backward_error"] {
        assert!(number(&report[field]) > 0.0, "{field}");
    }
    for phase in ["read", "analyze", "factor", "solve"] {
        assert!(number(&report["ms"][phase]) > 0.0, "{phase}");
    }
}

#[test]
fn bench_times_every_phase() {
    let report = Folder::new().run("bench gallery:poisson2d:8 --nrhs 3 --json").succeeds().json();
    for phase in ["read", "analyze", "factor", "refactor", "apply", "spmv", "solve"] {
        assert!(number(&report["ms"][phase]) > 0.0, "{phase}");
    }
    assert_eq!(report["nrhs"], 3);
    assert!(number(&report["solution_error"]) < 1e-6);
}

#[test]
fn bench_keeps_the_key_of_a_phase_that_does_not_apply() {
    let folder = Folder::with(&System::real_grid());
    let report = folder.run("bench a.mtx b.mtx --precond none --nrhs 2 --json").succeeds().json();
    assert_eq!(report["ms"].get("apply"), Some(&json!(null)));
    assert_eq!(report["nrhs"], 2);
}

#[test]
fn bench_times_a_solve_that_falls_short() {
    let run = Folder::new()
        .run("bench gallery:poisson2d:8 --method cg --precond jacobi --max-iter 1 --json");
    assert!(number(&run.fails(1, "iteration limit").json()["ms"]["apply"]) > 0.0);
}

#[test]
fn the_summary_says_why_the_device_was_chosen() {
    let run = Folder::with(&System::real_grid()).run("solve a.mtx b.mtx");
    run.succeeds().prints("on cpu").prints("too small").prints("solved");
    assert!(!run.stdout.contains("replaced") && !run.stdout.contains("x*"));
}

#[test]
fn the_summary_mentions_replaced_diagonal_entries() {
    let folder = Folder::with(&System::from_rows([[0.0, 1.0], [1.0, 1.0]], [1.0, 2.0]));
    folder
        .run("solve a.mtx b.mtx --method bicgstab")
        .succeeds()
        .prints("diagonal entries replaced");
}

#[test]
fn the_version_is_printed() {
    let version = concat!("axeb ", env!("CARGO_PKG_VERSION"));
    Folder::new().run("--version").succeeds().prints(version);
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let folder = Folder::new();
    let closed = || std::io::pipe().unwrap().1;
    Run::of(folder.command("solve gallery:poisson2d:8").stdout(closed())).succeeds();
    let mut failing = folder.command("solve missing.mtx --json");
    Run::of(failing.stdout(closed()).stderr(closed())).fails(2, "");
}

#[cfg(unix)]
#[test]
fn file_names_stay_text() {
    use std::os::unix::ffi::OsStrExt;

    let name = std::ffi::OsStr::from_bytes(b"two\nlines\x1b[31m\xff.mtx");
    let run = Run::of(Folder::new().command("solve --json").arg(name));
    run.fails(2, "two\\nlines\\u{1b}[31m\u{fffd}.mtx");
    assert!(run.json()["error"].is_string());
}

#[test]
fn convergence_is_drawn_whether_or_not_it_comes() {
    let folder = Folder::with(&System::real_grid());
    folder.run("solve a.mtx b.mtx --method bicgstab --plot good.svg").succeeds();
    folder
        .run("solve a.mtx b.mtx --method bicgstab --plot bad.svg --max-iter 1")
        .fails(1, "iteration limit");
    assert!(
        folder.read("good.svg").contains("solved in")
            && folder.read("bad.svg").contains("NOT solved")
    );
    folder.run("solve missing.mtx --plot c.pdf").fails(2, ".svg");
}
