//! Results repeat, and memory is taken once and given back.

use axeb::{Buffer, Cause, DeviceChoice, Error, Method, Options, Solver, Version};
use axeb_device::{Emulator, Specification};

use crate::oracle::relative_residual;
use crate::problems::{from_gallery, solution_and_rhs};
use crate::{ALL, EMULATOR, REAL, Target, on, tests};

tests! {
    ALL => [two_runs_give_the_same_bits, a_solve_starts_from_borrowed_memory],
    REAL => [a_benchmark_times_every_phase],
    &[Target::Cpu] => [the_thread_count_changes_no_bit, the_report_says_why_the_cpu_was_chosen],
    EMULATOR => [updates_and_solves_allocate_nothing, a_gpu_without_signals_solves_too],
    &[Target::Gpu] => [values_larger_than_the_staging_buffer_arrive_whole],
}

/// Solves a gallery problem, and checks the answer.
pub fn solve(problem: &str, options: &Options) -> Vec<f64> {
    let a = from_gallery::<f64>(problem);
    let (_, b) = solution_and_rhs(&a);
    let x = Solver::new(&a, options).unwrap().solve(&b).unwrap();
    assert!(relative_residual(&a, &x, &b) <= options.rtol.unwrap_or(1e-8));
    x
}

fn two_runs_give_the_same_bits(target: Target) {
    for problem in
        target.size(["reservoir:6x6x5:3", "mesh3d:300"], ["reservoir:30x40x20:3", "mesh3d:50000"])
    {
        let run = || solve(problem, &Options { rtol: Some(1e-4), ..target.options() });
        assert_eq!(run(), run());
    }
}

#[allow(unsafe_code)]
fn a_solve_starts_from_borrowed_memory(target: Target) {
    let a = from_gallery::<f64>("poisson2d:5");
    let (exact, b) = solution_and_rhs(&a);
    let mut solver = Solver::new(&a, &target.options()).unwrap();
    let device = solver.device().clone();
    let on_device = device.upload(&b).unwrap();
    for (start, iterates) in [(exact, false), (vec![1.0; a.rows()], true)] {
        let owner = device.upload(&start).unwrap();
        let bytes = device.memory_use().used_bytes;
        // SAFETY: `owner` outlives the borrow, and is not used meanwhile.
        let mut x = unsafe { Buffer::borrow(&device, owner.address(), owner.len()) }.unwrap();
        solver.solve_on_device_from(&on_device, &mut x).unwrap();
        drop(x);
        assert_eq!(device.memory_use().used_bytes, bytes);
        assert_eq!(solver.report().iterations > Some(0.0), iterates);
        assert!(relative_residual(&a, &owner.to_vec().unwrap(), &b) <= 1e-8);
    }
}

fn the_thread_count_changes_no_bit(_: Target) {
    for problem in ["reservoir:30x40x20:3", "mesh3d:50000"] {
        let run = |threads| {
            let device = DeviceChoice::Cpu;
            solve(problem, &Options { threads, device, rtol: Some(1e-4), ..Options::default() })
        };
        let serial = run(Some(1));
        assert!([Some(2), Some(4), None].into_iter().all(|threads| run(threads) == serial));
    }
}

fn the_report_says_why_the_cpu_was_chosen(_: Target) {
    let solver = Solver::new(&from_gallery::<f64>("poisson2d:9"), &Options::default()).unwrap();
    assert_eq!(solver.report().device, "cpu");
    assert!(solver.report().why.contains("too small"));

    let absent = Options { device: DeviceChoice::Gpu(99), ..Options::default() };
    let error = Solver::new(&from_gallery::<f64>("poisson2d:9"), &absent).err();
    assert!(matches!(error, Some(Error::Failed(Cause::NoGpu(_)))));
}

fn a_benchmark_times_every_phase(target: Target) {
    let a = from_gallery::<f64>("reservoir:5x5x5:2");
    let b = axeb::DenseMatrix::from_column(solution_and_rhs(&a).1);
    let report = axeb::bench::run(&a, &b, &target.options()).unwrap();
    let ms = report.ms;
    assert!(
        [ms.analyze, ms.factor, ms.refactor, ms.solve, ms.apply, ms.spmv]
            .iter()
            .all(Option::is_some)
    );
    assert!(report.relative_residual <= Some(1e-8) && report.iterations > Some(0.0));
}

fn updates_and_solves_allocate_nothing(_: Target) {
    let emulator = Emulator::new(Specification::default());
    let device = emulator.device().unwrap();
    let a = from_gallery::<f64>("elasticity3d:2");
    let (values, b) = (device.upload(a.values()).unwrap(), solution_and_rhs(&a).1);
    for method in [Method::Bicgstab, Method::Cholesky, Method::Ldlt, Method::Lu] {
        let mut solver = Solver::new(&a, &Options { method, ..on(&device) }).unwrap();
        let before = device.memory_use();
        solver.update(&a).unwrap();
        solver.update_on_device(&values).unwrap();
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
        assert_eq!(device.memory_use(), before);
    }
}

fn values_larger_than_the_staging_buffer_arrive_whole(target: Target) {
    solve("reservoir:46x112x30:3", &Options { rtol: Some(1e-6), ..target.options() });
}

fn a_gpu_without_signals_solves_too(_: Target) {
    let turing =
        Specification { capability: Version(7, 5), multiprocessors: 4, ..Default::default() };
    let options = on(&Emulator::new(turing).device().unwrap());
    solve("reservoir:6x6x5:3", &Options { rtol: Some(1e-4), ..options });
}
