//! Tests that need a real GPU and a process to themselves. They run one at a time, each in a child.

#![allow(unsafe_code)]

mod contexts;
mod memory;
#[allow(dead_code, reason = "only the residual is used here")]
#[path = "../solver/oracle.rs"]
mod oracle;
#[allow(dead_code, reason = "only the gallery is used here")]
#[path = "../solver/problems.rs"]
mod problems;

use std::process::Command;

use axeb::{DeviceChoice, Options, Precond, Solver};
use libtest_mimic::{Arguments, Trial};

/// Names the function that a child runs.
const ROLE: &str = "AXEB_TEST_ROLE";

macro_rules! named {
    ($($function:path),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}

const TESTS: &[(&str, fn())] = named![
    memory::a_thousand_cycles_leave_memory_flat,
    memory::a_solve_works_while_another_process_holds_most_of_the_card,
    contexts::a_small_solve_never_starts_cuda,
    contexts::discovery_agrees_with_the_driver_and_leaves_no_context,
    contexts::work_goes_on_the_callers_stream_and_context,
    contexts::the_default_stream_shares_the_primary_pool,
    contexts::another_thread_may_synchronize_the_context,
    contexts::another_thread_may_capture_a_stream,
    contexts::copies_between_contexts_go_through_the_host,
    contexts::a_released_gpu_has_no_context,
    contexts::a_reset_loses_old_devices_but_not_new_ones,
    contexts::a_sticky_error_marks_the_device_lost,
];
const HELPERS: &[(&str, fn())] = named![memory::hold_most_of_the_card];

fn child(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(ROLE, role);
    command
}

/// Solves a gallery problem, and checks the answer.
fn solve(problem: &str, device: DeviceChoice) -> axeb::Result<axeb::Report> {
    solve_with(problem, device, Precond::Auto)
}

fn solve_with(problem: &str, device: DeviceChoice, precond: Precond) -> axeb::Result<axeb::Report> {
    let a = problems::from_gallery::<f64>(problem);
    let b = problems::solution_and_rhs(&a).1;
    let options = Options { device, precond, rtol: Some(1e-4), ..Options::default() };
    let mut solver = Solver::new(&a, &options)?;
    assert!(oracle::relative_residual(&a, &solver.solve(&b)?, &b) <= 1e-4);
    Ok(solver.report().clone())
}

fn main() {
    if let Ok(role) = std::env::var(ROLE) {
        return TESTS.iter().chain(HELPERS).find(|(name, _)| *name == role).unwrap().1();
    }
    let has_gpu = axeb::devices().gpus.first().is_some_and(|gpu| gpu.unusable.is_none());
    let trials = TESTS.iter().map(|&(name, _)| {
        let run =
            move || if child(name).status()?.success() { Ok(()) } else { Err("see above".into()) };
        Trial::test(format!("gpu::{name}"), run).with_ignored_flag(!has_gpu)
    });
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials.collect()).exit();
}
