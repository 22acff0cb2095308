//! Finding, choosing and budgeting GPUs, with a mock in the driver's place.

#![cfg(target_os = "linux")]

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::{Folder, Run, number};
use serde_json::json;

/// Enough work to repay a GPU on one thread, and little enough to be quick.
const LARGE: &str = "solve gallery:poisson3d:50 --threads 1 --rtol 1e-12 --json";

/// Cargo does not tell a test where it puts another package's shared library, so it is built here.
static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libmock_driver.so");
    let built = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "tests/mock-driver/lib.rs", "-o"])
        .arg(&library)
        .status();
    assert!(built.unwrap().success());
    library
});

fn mocked(folder: &Folder, arguments: &str, settings: &[(&str, &str)]) -> Run {
    std::fs::copy(&*MOCK, folder.path("libcuda.so")).unwrap();
    let mut command = folder.command(arguments);
    command.env("LD_LIBRARY_PATH", folder.path("")).env_remove("CUDA_VISIBLE_DEVICES");
    Run::of(command.envs(settings.iter().copied()))
}

fn run(arguments: &str, settings: &[(&str, &str)]) -> Run {
    mocked(&Folder::new(), arguments, settings)
}

#[test]
fn devices_succeeds_with_no_gpu_to_see() {
    let folder = Folder::new();
    let hidden = |arguments| Run::of(folder.command(arguments).env("CUDA_VISIBLE_DEVICES", ""));
    let found = hidden("devices --json").succeeds().json();
    assert_eq!((&found["count"], &found["gpus"]), (&json!(0), &json!([])));
    let has_driver = !found["driver"].is_null();
    assert_eq!(found["unusable"]["reason"], if has_driver { "no_device" } else { "no_driver" });
    hidden("devices").succeeds().prints(found["unusable"]["message"].as_str().unwrap());
}

#[test]
fn devices_describes_every_gpu() {
    let settings = [("MOCK_GPUS", "61,90"), ("CUDA_VISIBLE_DEVICES", "3,\x1b1")];
    let found = run("devices --json", &settings).succeeds().json();
    let expected = json!({
        "index": 1, "name": "Mock GPU", "uuid": "GPU-00000000-0000-0000-0000-000000000001",
        "capability": "9.0", "multiprocessors": 100, "resident_threads": 2048, "max_threads": 1024,
        "max_shared_bytes": 102_400, "memory_pools": true, "total_bytes": 8_000_000_000u64,
        "free_bytes": 6_000_000_000u64, "used_bytes": 2_000_000_000, "unusable": null,
        "single_to_double": 2,
    });
    assert_eq!(found["gpus"][1], expected);
    assert_eq!(found["gpus"][0]["unusable"]["reason"], "unsuitable");
    assert_eq!(found["peer_access"], json!([[true, true], [false, true]]));
    assert!(found["count"] == 2 && found["driver"] == "13.0" && found["unusable"].is_null());

    let text = run("devices", &settings);
    text.succeeds().prints("8.0 GB total, 6.0 GB free, 2.0 GB used").prints("peers       gpu:1");
    text.prints("7.5 is needed").prints(r"CUDA_VISIBLE_DEVICES=3,\u{1b}1");
}

#[test]
fn each_obstacle_has_its_own_reason() {
    for (setting, reason, message) in [
        (("MOCK_VERSION", "11080"), "old_driver", "is for CUDA 11.8, and 12.0 is needed"),
        (("MOCK_INIT", "34"), "no_driver", "the toolkit's stub"),
        (("MOCK_INIT", "100"), "no_device", "sees no GPU"),
        (("MOCK_INIT", "803"), "broken_driver", "mocked trouble (CUDA error 803)"),
        (("MOCK_GPUS", "70"), "unsuitable", "has compute capability 7.0"),
        (("MOCK_CONTEXT", "46"), "unavailable", "creating a context failed"),
        (("MOCK_CONTEXT", "2"), "unavailable", "out of GPU memory while creating a context"),
    ] {
        let found = run("devices --json", &[setting]).succeeds().json();
        assert_eq!(found["unusable"]["reason"], reason, "{found}");
        run("devices", &[setting]).succeeds().prints(message);
        run("solve gallery:poisson2d:4 --device gpu", &[setting]).fails(3, message);
    }
}

#[test]
fn every_gpu_that_is_asked_for_must_be_there() {
    run("solve missing.mtx --device gpu:0,2", &[("MOCK_GPUS", "90,90")])
        .fails(3, "there is no gpu:2; 2 can be seen");
}

#[test]
fn a_small_solve_never_loads_the_driver() {
    let folder = Folder::new();
    for (arguments, is_loaded) in [("solve gallery:poisson2d:30", false), ("devices", true)] {
        mocked(&folder, arguments, &[("MOCK_TRACE", "called")]).succeeds();
        assert_eq!(folder.path("called").exists(), is_loaded);
    }
}

#[test]
fn work_over_a_budget_is_refused_with_both_figures() {
    for (options, environment, ending) in [
        ("--gpu-memory 1MB", "", "and 1000000 bytes (1.0 MB) are available within the budget"),
        ("--gpu-memory 1GB,0.025%", "1GB", "and 2000000 bytes (2.0 MB) are available"),
        ("--gpu-memory 1GB", "1MB", "(1.0 MB) are available within AXEB_GPU_MEMORY"),
    ] {
        let arguments = format!("solve gallery:poisson2d:200 --device gpu {options}");
        run(&arguments, &[("AXEB_GPU_MEMORY", environment)])
            .fails(3, "are needed")
            .fails(3, ending);
    }
    run("solve missing.mtx", &[("AXEB_GPU_MEMORY", "2,5GB")])
        .fails(2, "AXEB_GPU_MEMORY: the comma");
}

#[test]
fn auto_tries_each_gpu_and_says_why_it_fell_back() {
    for (options, cause) in
        [("", "gpu:1: loading the kernel"), ("--gpu-memory 1MB", "within the budget")]
    {
        let report =
            run(&format!("{LARGE} {options}"), &[("MOCK_GPUS", "61,90")]).succeeds().json();
        let why = report["why"].as_str().unwrap();
        assert!(why.contains("capability 6.1") && why.contains(cause), "{why}");
        assert!(report["device"] == "cpu" && number(&report["relative_residual"]) <= 1e-12);
    }
}

#[test]
fn a_faulty_gpu_hides_no_other() {
    let found = run("devices --json", &[("MOCK_GPUS", "0,90")]).succeeds().json();
    assert_eq!(found["gpus"][0]["unusable"]["reason"], "unavailable");
    assert!(
        found["count"] == 2
            && found["gpus"][1]["name"] == "Mock GPU"
            && found["unusable"].is_null()
    );
}

#[test]
fn auto_starts_no_more_gpus_for_work_that_is_over_its_budget() {
    let report =
        run(&format!("{LARGE} --gpu-memory 1MB"), &[("MOCK_GPUS", "90,90")]).succeeds().json();
    let why = report["why"].as_str().unwrap();
    assert!(why.contains("gpu:0") && !why.contains("gpu:1"), "{why}");
}
