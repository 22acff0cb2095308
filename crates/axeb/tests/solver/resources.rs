//! Results repeat, and memory is taken once and given back.

use axeb::{Buffer, Cause, DeviceChoice, Error, Options, Solver};
use axeb_device::Emulator;

use crate::oracle::relative_residual;
use crate::problems::{from_gallery, solution_and_rhs};
use crate::{ALL, REAL, Target, tests};

tests! {
    ALL => [two_runs_give_the_same_bits, a_solve_starts_from_borrowed_memory],
    REAL => [solvers_run_side_by_side, a_benchmark_times_every_phase],
    &[Target::Cpu] => [the_thread_count_changes_no_bit, the_report_says_why_the_cpu_was_chosen],
    &[Target::Emulator] => [updates_and_solves_allocate_nothing, every_failed_allocation_is_a_clean_error, a_gpu_without_signals_solves_too],
    &[Target::Gpu] => [values_larger_than_the_staging_buffer_arrive_whole],
}

fn solve(problem: &str, options: &Options) -> Vec<f64> {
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
        let bytes = device.bytes_in_use();
        // SAFETY: `owner` outlives the borrow, and is not used meanwhile.
        let mut x = unsafe { Buffer::borrow(&device, owner.ptr().0, owner.len()) };
        solver.solve_on_device_from(&on_device, &mut x).unwrap();
        drop(x);
        assert_eq!(device.bytes_in_use(), bytes);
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

fn solvers_run_side_by_side(target: Target) {
    let run = || solve("reservoir:20x30x12:3", &Options { rtol: Some(1e-4), ..target.options() });
    let alone = run();
    std::thread::scope(|scope| {
        for thread in [(); 4].map(|()| scope.spawn(run)) {
            assert_eq!(thread.join().unwrap(), alone);
        }
    });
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

fn on_emulator(emulator: &std::sync::Arc<Emulator>) -> (axeb::Device, Options) {
    let device = emulator.device().unwrap();
    (device.clone(), Options { device: DeviceChoice::Open(device), ..Options::default() })
}

fn updates_and_solves_allocate_nothing(_: Target) {
    let emulator = Emulator::new(2, 1);
    let (device, options) = on_emulator(&emulator);
    let a = from_gallery::<f64>("elasticity3d:2");
    let (values, b) = (device.upload(a.values()).unwrap(), solution_and_rhs(&a).1);
    let mut solver = Solver::new(&a, &options).unwrap();
    let before = emulator.allocations();
    solver.update(&a).unwrap();
    solver.update_on_device(&values).unwrap();
    assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert_eq!(emulator.allocations(), before);
}

fn every_failed_allocation_is_a_clean_error(_: Target) {
    let emulator = Emulator::new(2, 2);
    let (device, options) = on_emulator(&emulator);
    let a = from_gallery::<f64>("elasticity3d:1");
    let b = solution_and_rhs(&a).1;
    for successes in 0.. {
        emulator.fail_allocation_after(successes);
        match Solver::new(&a, &options) {
            Err(error) => assert!(matches!(error, Error::Failed(Cause::OutOfMemory { .. }))),
            Ok(mut solver) => {
                assert!(
                    successes > 20 && relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8
                );
                break;
            }
        }
        assert_eq!(device.bytes_in_use(), 0);
    }
}

fn values_larger_than_the_staging_buffer_arrive_whole(target: Target) {
    solve("reservoir:46x112x30:3", &Options { rtol: Some(1e-6), ..target.options() });
}

fn a_gpu_without_signals_solves_too(_: Target) {
    let (_, options) = on_emulator(&Emulator::of_capability((7, 5), 4, 3));
    solve("reservoir:6x6x5:3", &Options { rtol: Some(1e-4), ..options });
}
