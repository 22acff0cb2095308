//! Every test here runs three times: on the CPU, on the emulated GPU and on a real one.
//! What cannot run, for want of a GPU or of `../shared/matrices`, is reported as ignored.

mod auto;
mod bicgstab;
mod borrowed;
mod budgets;
mod cholesky;
mod columns;
mod data;
mod dense;
mod distributed;
mod extras;
mod factor;
mod failures;
mod hard;
mod ilu;
mod krylov;
mod multigrid;
mod oracle;
mod pivoted;
mod preconditioners;
mod problems;
mod public;
mod recovery;
mod resources;
mod schur;
mod schwarz;
mod sharing;
mod state;
mod triangular;

use std::path::PathBuf;

use axeb::{Device, DeviceChoice, Error, Method, Options, Unsolved};
use axeb_device::{Emulator, Specification};
use libtest_mimic::{Arguments, Trial};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Where a test runs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Cpu,
    Emulator,
    Gpu,
}

impl Target {
    /// New devices on one processor. Each emulated GPU schedules its threads differently.
    fn devices<const N: usize>(self) -> [Device; N] {
        thread_local!(static SEED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        let seed = SEED.replace(SEED.get() + 1);
        let emulator =
            Emulator::new(Specification { multiprocessors: 4, seed, ..Default::default() });
        let open = || match self {
            Self::Cpu => Device::cpu(None),
            Self::Emulator => emulator.device(),
            Self::Gpu => Device::gpu(0),
        };
        [(); N].map(|()| open().unwrap())
    }

    fn device(self) -> Device {
        let [device] = self.devices();
        device
    }

    fn options(self) -> Options {
        on(&self.device())
    }

    /// A size that the emulator can afford, or else a real one.
    fn size<T>(self, emulated: T, real: T) -> T {
        if self == Self::Emulator { emulated } else { real }
    }
}

/// The method is BiCGStab, unless a test names another.
fn on(device: &Device) -> Options {
    Options {
        method: Method::Bicgstab,
        device: DeviceChoice::Open(device.clone()),
        ..Options::default()
    }
}

const METHODS: [Method; 4] = [Method::Cg, Method::Minres, Method::Bicgstab, Method::Gmres];

#[track_caller]
fn unsolved<T>(result: axeb::Result<T>) -> Box<Unsolved> {
    match result {
        Err(Error::NotSolved(unsolved)) => unsolved,
        Err(error) => panic!("{error}"),
        Ok(_) => panic!("the solve should have fallen short"),
    }
}

#[track_caller]
fn cause<R>(result: axeb::Result<R>) -> axeb::Cause {
    match result {
        Err(Error::Failed(cause)) => cause,
        _ => panic!("it should have failed"),
    }
}

/// Runs a test, which panics to fail, on seeded random inputs.
fn check_property<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(4);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Default::default() };
    let property = |input| {
        test(input);
        Ok(())
    };
    TestRunner::new(config).run(&inputs, property).unwrap();
}

/// A test, and the targets that it is for.
struct Test(&'static str, fn(Target), &'static [Target]);

const ALL: &[Target] = &[Target::Cpu, Target::Emulator, Target::Gpu];
const REAL: &[Target] = &[Target::Cpu, Target::Gpu];

const GPUS: &[Target] = &[Target::Emulator, Target::Gpu];
const EMULATOR: &[Target] = &[Target::Emulator];

/// Lists a module's tests as `TESTS`.
macro_rules! tests {
    ($($targets:expr => [$($test:ident),* $(,)?]),* $(,)?) => {
        pub const TESTS: &[crate::Test] = &[$($(crate::Test(stringify!($test), $test, $targets),)*)*];
    };
}
use tests;

fn public_matrices() -> PathBuf {
    let beside_checkout =
        || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/matrices");
    std::env::var_os("AXEB_MATRICES").map_or_else(beside_checkout, PathBuf::from)
}

fn main() {
    let has_gpu = Device::gpu(0).is_ok();
    let modules = [
        (ilu::TESTS, true),
        (bicgstab::TESTS, true),
        (krylov::TESTS, true),
        (preconditioners::TESTS, true),
        (multigrid::TESTS, true),
        (schwarz::TESTS, true),
        (distributed::TESTS, true),
        (extras::TESTS, true),
        (resources::TESTS, true),
        (data::TESTS, true),
        (budgets::TESTS, true),
        (sharing::TESTS, true),
        (failures::TESTS, true),
        (triangular::TESTS, true),
        (cholesky::TESTS, true),
        (factor::TESTS, true),
        (columns::TESTS, true),
        (pivoted::TESTS, true),
        (recovery::TESTS, true),
        (hard::TESTS, true),
        (auto::TESTS, true),
        (borrowed::TESTS, true),
        (schur::TESTS, true),
        (dense::factors::TESTS, true),
        (dense::dealt::TESTS, true),
        (dense::mixed::TESTS, true),
        (dense::trouble::TESTS, true),
        (state::gates::TESTS, true),
        (state::reading::TESTS, true),
        (state::split::TESTS, true),
        (state::trouble::TESTS, true),
        (public::TESTS, public_matrices().is_dir()),
    ];
    let mut trials = Vec::new();
    for (tests, has_input) in modules {
        for &Test(name, test, targets) in tests {
            for &target in targets {
                let run = move || {
                    test(target);
                    Ok(())
                };
                let can_run = has_input && (target != Target::Gpu || has_gpu);
                let name = format!("{target:?}::{name}").to_lowercase();
                trials.push(Trial::test(name, run).with_ignored_flag(!can_run));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
