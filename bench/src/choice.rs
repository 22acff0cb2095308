//! Times the automatic choice of method against every explicit one.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use axeb::bench::median_ms;
use axeb::{
    Cancel, Device, DeviceChoice, Method, Options, Precond, Random, Scalar, Solver, SparseMatrix,
};

use crate::kind::Kind;
use crate::measurement::three_digits;
use crate::problem::{Problem, with_matrix};
use crate::table::header;
use crate::{GPU, Result};

const COLUMNS: [&str; 6] = ["problem", "auto used", "ms", "best explicit", "ms", "ratio"];
/// A run is stopped at this many times the best so far.
const PATIENCE: f64 = 3.0;
/// A warm run that takes this many times the best explicit choice is not repeated.
const HOPELESS: f64 = 1.5;
/// Allowed on top: for a first run, which may load kernels, and for the jitter of any run.
const COLD_MS: f64 = 1000.0;
const JITTER_MS: f64 = 1.0;
/// The limit while nothing has succeeded.
const LONGEST_MS: f64 = 600_000.0;
const GOOD_RATIO: f64 = 2.0;

/// What solved a problem, and its median time.
struct Timed {
    used: String,
    ms: f64,
}

/// Prints a row for each problem, and how often `auto` is near the best.
pub fn print_table(problems: &[Problem], on_cpu: bool) -> Result<()> {
    let (device, choice) = match on_cpu {
        true => (Device::cpu(None)?, DeviceChoice::Cpu),
        false => (Device::gpu(GPU)?, DeviceChoice::Gpu(GPU)),
    };
    println!("{device}, set-up and one solve\n\n{}", header(&COLUMNS));
    let (mut solved, mut good) = (0, 0);
    for problem in problems {
        let (auto, best) = with_matrix!(problem, |a| compare(a, &choice)?);
        let ratio = time_of(&auto) / time_of(&best);
        solved += usize::from(auto.is_some() || best.is_some());
        good += usize::from(ratio <= GOOD_RATIO);
        let ratio =
            if auto.is_some() && best.is_some() { format!("{ratio:.2}") } else { "-".into() };
        println!("| {problem} | {} | {} | {ratio} |", cells(auto), cells(best));
    }
    let percent = 100.0 * good as f64 / solved.max(1) as f64;
    println!(
        "\nauto is within {GOOD_RATIO}x of the best on {good} of {solved} solved ({percent:.0}%)"
    );
    Ok(())
}

fn time_of(timed: &Option<Timed>) -> f64 {
    timed.as_ref().map_or(f64::INFINITY, |timed| timed.ms)
}

fn cells(timed: Option<Timed>) -> String {
    timed.map_or("none | -".into(), |Timed { used, ms }| format!("{used} | {}", three_digits(ms)))
}

/// The automatic choice and the best explicit one, of those that succeed.
fn compare<T: Scalar>(
    a: &SparseMatrix<T>,
    device: &DeviceChoice,
) -> Result<(Option<Timed>, Option<Timed>)> {
    let b = a.multiply(&Random::new(0).vector::<T>(a.columns())?)?;
    let run = |method, precond| Run {
        a,
        b: &b,
        options: Options {
            method,
            precond,
            device: device.clone(),
            expected_solves: 1,
            ..Options::default()
        },
    };
    let auto = run(Method::Auto, Precond::Auto).time(LONGEST_MS, f64::INFINITY);
    let mut best = None;
    for (method, precond) in explicit_choices(Kind::of(a)?, a.block_size() > 1)? {
        let limit_ms = (PATIENCE * time_of(&auto).min(time_of(&best))).min(LONGEST_MS);
        let timed = run(method, precond).time(limit_ms, HOPELESS * time_of(&best));
        if time_of(&timed) < time_of(&best) {
            best = timed;
        }
    }
    Ok((auto, best))
}

fn explicit_choices(kind: Kind, has_blocks: bool) -> Result<Vec<(Method, Precond)>> {
    let is_definite = kind == Kind::PositiveDefinite;
    let choices = [
        (is_definite, Method::Cg, Precond::Ic0),
        (is_definite, Method::Cg, Precond::Jacobi),
        (is_definite, Method::Cg, Precond::Amg),
        (!is_definite, Method::Bicgstab, if has_blocks { Precond::Cpr } else { Precond::Amg }),
        (is_definite, Method::Cholesky, Precond::Auto),
        (is_definite || kind == Kind::Hermitian, Method::Minres, Precond::Auto),
        (true, Method::Bicgstab, Precond::Ilu0),
        (true, Method::Bicgstab, Precond::Dilu),
        (true, Method::Bicgstab, Precond::Jacobi),
        (true, Method::Gmres, Precond::Ilu0),
        (kind != Kind::General, Kind::Hermitian.factorization()?, Precond::Auto),
        (true, Kind::General.factorization()?, Precond::Auto),
    ];
    let applicable = choices.into_iter().filter(|&(applies, ..)| applies);
    Ok(applicable.map(|(_, method, precond)| (method, precond)).collect())
}

/// Set-up and one solve, from data on the host.
struct Run<'a, T> {
    a: &'a SparseMatrix<T>,
    b: &'a [T],
    options: Options,
}

impl<T: Scalar> Run<'_, T> {
    /// `None` if it fails, passes the limit, or is hopeless.
    fn time(&self, limit_ms: f64, hopeless_ms: f64) -> Option<Timed> {
        let used = self.once_within(limit_ms + COLD_MS)?.used;
        if self.once_within(limit_ms + JITTER_MS)?.ms > hopeless_ms + JITTER_MS {
            return None;
        }
        Some(Timed { used, ms: median_ms(|| self.solve()).ok()? })
    }

    fn once_within(&self, limit_ms: f64) -> Option<Timed> {
        with_deadline(&self.options.cancel, limit_ms, || {
            let began = Instant::now();
            let solver = self.solve().ok()?;
            let ms = began.elapsed().as_secs_f64() * 1e3;
            let used = match (solver.report().method, solver.report().precond) {
                (method, Precond::None) => method.to_string(),
                (method, precond) => format!("{method}, {precond}"),
            };
            Some(Timed { used, ms })
        })
    }

    fn solve(&self) -> axeb::Result<Solver<T>> {
        let mut solver = Solver::new(self.a, &self.options)?;
        solver.solve(self.b)?;
        Ok(solver)
    }
}

/// Sets `cancel` if `work` runs past the limit, and clears it afterwards.
fn with_deadline<R>(cancel: &Cancel, limit_ms: f64, work: impl FnOnce() -> R) -> R {
    let (running, ended) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        scope.spawn(move || {
            let limit = Duration::from_secs_f64(limit_ms / 1e3);
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                cancel.cancel();
            }
        });
        let _running = running;
        work()
    });
    cancel.reset();
    result
}
