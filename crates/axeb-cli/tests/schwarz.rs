//! Schwarz in one process, and under `mpirun`.

mod common;

use std::process::Command;

use axeb::C64;
use common::{Folder, Run, System, number, wave};

/// It is regular, but its last two rows are equal in their own columns.
fn singular_subdomain() -> Folder {
    let rows =
        [[4.0, 1.0, 1.0, 0.0], [1.0, 4.0, 0.0, 0.0], [1.0, 0.0, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0]];
    let folder = Folder::with(&System::from_rows(rows, [1.0; 4]));
    folder.write("parts.txt", "1\n1\n0\n0\n");
    folder
}

#[test]
fn one_process_takes_every_option() {
    let system = System::real_grid();
    let folder = Folder::with(&system);
    folder.write("parts.txt", &"5\n8\n".repeat(18));
    for (options, method, subdomains, has_coarse_space) in [
        ("--method schwarz", "schwarz", 4, false),
        ("--asynchronous --subdomains 3 --partition contiguous", "schwarz", 3, false),
        ("--precond schwarz --partition grid --subdomains 6 --overlap 1", "bicgstab", 6, true),
        (
            "--method gmres --partition parts.txt --coarse-space false --local-solver ilu0",
            "gmres",
            2,
            false,
        ),
    ] {
        let (report, residual) = folder.solve(&system, options);
        assert!(
            residual <= 1e-8 && report["method"] == method && report["subdomains"] == subdomains,
            "{report}"
        );
        assert_eq!(report["coarse_rows"].is_number(), has_coarse_space);
    }
    folder.run("bench a.mtx --precond schwarz").succeeds().prints("subdomains  4, overlap 2");
    folder
        .run("solve a.mtx --partition metis")
        .fails(2, "the choices are auto, contiguous, grid, kway, or a file");
    folder.write("parts.txt", &"1.5\n".repeat(36));
    folder.run("solve a.mtx --partition parts.txt").fails(2, "holds 1.5");
}

#[test]
fn a_singular_subdomain_is_named_in_the_numbering_of_the_file() {
    let run =
        singular_subdomain().run("solve a.mtx --method schwarz --partition parts.txt --overlap 0");
    run.fails(1, "subdomain 0: its matrix is singular, at row 3");
}

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_refuses_several_ranks() {
    let folder = Folder::with(&System::real_grid());
    Run::of(folder.command("solve a.mtx -o x.mtx").env("OMPI_COMM_WORLD_SIZE", "4"))
        .fails(2, "built without MPI");
    assert!(!folder.path("x.mtx").exists());
    Run::of(folder.command("solve a.mtx").env("PMI_SIZE", "1")).succeeds();
}

/// On this machine alone. Open MPI ends a run that hangs.
fn mpirun(folder: &Folder, ranks: usize, arguments: &str) -> Run {
    let solo = folder.command(arguments);
    let mut command = Command::new("mpirun");
    command.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--timeout",
        "120",
        "-n",
        &ranks.to_string(),
    ]);
    command.args(["--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1", "--quiet"]);
    Run::of(command.arg(solo.get_program()).args(solo.get_args()).current_dir(folder.path("")))
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "it needs the feature mpi")]
fn any_number_of_ranks_gives_one_report_and_one_file() {
    let mut system = System::grid(C64::new(4.1, 0.5));
    system.b.push(wave(36, 0.3));
    let folder = Folder::with(&system);
    let forms = [
        "",
        "--asynchronous",
        "--method schwarz",
        "--subdomains 2",
        "--precond ilu0",
        "--subdomains 13 --x0 b.mtx",
    ];
    for (ranks, options) in (1..=8).zip(forms.into_iter().cycle()) {
        let report =
            mpirun(&folder, ranks, &format!("solve a.mtx b.mtx -o x.mtx --json {options}"))
                .succeeds()
                .json();
        assert!(system.worst_residual(&folder.read_columns("x.mtx")) <= 1e-8);
        std::fs::remove_file(folder.path("x.mtx")).unwrap();
        if let Some(each) = report["ranks"].as_array() {
            assert_eq!(
                (each.len(), each.iter().map(|rank| number(&rank["rows"])).sum()),
                (ranks, 36.0)
            );
            assert!(each.iter().all(
                |rank| number(&rank["bytes_sent"]) > 0.0 && number(&rank["ms"]["solve"]) > 0.0
            ));
        }
        assert_eq!(report["ranks"].is_array(), ranks > 1, "{report}");
    }
    let large = mpirun(&folder, 3, "solve gallery:elasticity3d:14 --precision f32 --shift 0.1");
    large.succeeds().prints("cg, preconditioner schwarz").prints("rank 2 ");
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "it needs the feature mpi")]
fn trouble_on_one_rank_ends_all_with_one_message() {
    let folder = singular_subdomain();
    folder.write("bad.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 x\n");
    for (arguments, status, message) in [
        (
            "a.mtx --method schwarz --partition parts.txt --overlap 0",
            1,
            "rank 0, subdomain 0: its matrix is singular, at row 3",
        ),
        (
            "a.mtx --precond schwarz --partition contiguous --overlap 0 --subdomains 2",
            1,
            "rank 1, subdomain 1: its matrix is singular",
        ),
        ("gallery:poisson2d:30 --method schwarz --max-iter 2", 1, "the iteration limit"),
        ("bad.mtx", 2, "bad.mtx"),
        ("a.mtx --method lu", 2, "runs on one rank"),
        ("a.mtx --device gpu:99", 3, "no usable GPU"),
    ] {
        let run = mpirun(&folder, 3, &format!("solve {arguments} -o x.mtx"));
        assert_eq!(run.fails(status, message).stderr.matches("error:").count(), 1, "{run:#?}");
        assert!(!folder.path("x.mtx").exists());
    }
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "it needs the feature mpi")]
fn an_open_choice_falls_back_to_one_rank() {
    // A cycle, so that every subdomain lacks the column of one of its rows.
    let entries = (0..40).map(|row| (row, (row + 1) % 40, C64::ONE)).collect();
    let system = System { entries, b: vec![wave(40, 1.0)] };
    let folder = Folder::with(&system);
    mpirun(&folder, 4, "solve a.mtx b.mtx -o x.mtx")
        .succeeds()
        .prints("on rank 0 alone, as Schwarz");
    assert!(system.worst_residual(&folder.read_columns("x.mtx")) <= 1e-8);
}

#[test]
#[ignore = "it needs a GPU, and the feature mpi"]
fn ranks_share_a_gpu() {
    let system = System::real_grid();
    let folder = Folder::with(&system);
    for (ranks, options) in [(2, ""), (4, "--local-solver amg"), (4, "--asynchronous")] {
        let run = mpirun(
            &folder,
            ranks,
            &format!("solve a.mtx b.mtx -o x.mtx --json --device gpu:0 {options}"),
        );
        assert_eq!(run.succeeds().json()["ranks"][1]["sharers"], ranks);
        assert!(system.worst_residual(&folder.read_columns("x.mtx")) <= 1e-8);
    }
}
