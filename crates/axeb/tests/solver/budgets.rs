//! Budgets, the pool and the scratch cache.

use axeb::{
    Bound, Budget, Cause, Device, DeviceChoice, Error, Options, Precond, PrecondPrecision,
    Preconditioner, Shortage, Solver,
};
use axeb_device::{Emulator, Live, Specification};

use crate::problems::from_gallery;
use crate::resources::solve;
use crate::{ALL, EMULATOR, GPUS, METHODS, Target, on, tests};

tests! {
    ALL => [memory_is_counted_and_a_refusal_is_an_error, scratch_grows_and_is_cleared],
    GPUS => [
        the_reported_peak_is_the_least_budget,
        every_method_foresees_its_memory,
        each_device_has_its_own_budget,
    ],
    EMULATOR => [
        work_that_cannot_fit_takes_nothing,
        memory_that_is_only_reported_free_is_found_out,
        the_environment_limits_all_devices_together,
        the_pool_serves_the_next_solve,
        the_pool_holds_little_more_than_the_largest_job,
        idle_memory_makes_way,
        a_report_has_the_solvers_own_peak,
        a_stand_in_that_is_kept_refuses_all_work,
    ],
    &[Target::Gpu] => [options_give_a_new_device_its_budget],
}

const MIB: usize = 1 << 20;
const PROBLEM: &str = "reservoir:5x4x3:3";

fn shortage<R>(result: Result<R, impl Into<Error>>) -> Shortage {
    match result.err().expect("it should not fit").into() {
        Error::Failed(Cause::OutOfGpuMemory { shortage: Some(shortage), .. }) => shortage,
        other => panic!("{other}"),
    }
}

fn emulated(specification: Specification) -> (Emulator, Device) {
    let emulator = Emulator::new(specification);
    let device = emulator.device().unwrap();
    (emulator, device)
}

fn memory_is_counted_and_a_refusal_is_an_error(target: Target) {
    let device = target.device();
    drop(device.zeros::<f64>(640).unwrap());
    let _kept = device.zeros::<f64>(64).unwrap();
    for len in [1 << 50, usize::MAX / 4] {
        assert!(device.zeros::<f64>(len).unwrap_err().to_string().contains("out of"));
    }
    let memory = device.memory_use();
    assert_eq!((memory.used_bytes, memory.peak_bytes), (512, 5120));
}

fn scratch_grows_and_is_cleared(target: Target) {
    let device = target.device();
    let held = || (device.memory_use().used_bytes, device.memory_use().scratch_bytes);
    let address = device.scratch::<u8>(4096).unwrap().address();
    assert_eq!(held(), (4096, 4096));
    let mut reused = device.scratch::<f32>(2).unwrap();
    assert_eq!((reused.address().cast(), reused.len(), held()), (address, 2, (4096, 0)));
    let mut second = device.scratch::<f32>(128).unwrap();
    reused.write(&[1.0, 2.0]).unwrap();
    second.clear().unwrap();
    assert_eq!(reused.to_vec().unwrap(), [1.0, 2.0]);
    drop((reused, second));
    drop(device.scratch::<u8>(8192).unwrap());
    assert_eq!(held(), (8192 + 512, 8192 + 512));
    device.clear_scratch();
    assert_eq!(held(), (0, 0));
}

fn the_reported_peak_is_the_least_budget(target: Target) {
    for problem in [target.size(PROBLEM, "reservoir:30x40x20:3"), "mesh3d:200", "reservoir:3x3x2:9"]
    {
        let a = from_gallery::<f64>(problem);
        let within = |gpu_memory| Options { gpu_memory, rtol: Some(1e-3), ..target.options() };
        let unlimited = Solver::new(&a, &within(Budget::default())).unwrap();
        let needed = unlimited.report().peak_device_bytes.unwrap();
        solve(problem, &within(Budget::of_bytes(needed)));

        let total = unlimited.device().gpu_info().unwrap().total_bytes;
        let (low, high) = ((needed as f64 - 0.5) / total as f64, 1.0);
        for (bytes, fraction) in
            [(Some(needed - 1), Some(high)), (Some(total), Some(low)), (None, Some(low))]
        {
            let refusal = shortage(Solver::new(&a, &within(Budget { bytes, fraction })));
            assert_eq!(refusal, Shortage { needed, available: needed - 1, bound: Bound::Budget });
        }
        assert!(shortage(Preconditioner::new(&a, &within(Budget::of_bytes(9)))).needed < needed);
    }
}

fn every_method_foresees_its_memory(target: Target) {
    let a = from_gallery::<f64>("poisson2d:4");
    for (method, is_incomplete) in METHODS.into_iter().zip([true, false, false, true]) {
        let within = |gpu_memory| {
            let options = Options { method, gpu_memory, ..target.options() };
            match is_incomplete {
                true => {
                    Options { fill_level: 1, precond_precision: PrecondPrecision::F32, ..options }
                }
                false => Options { precond: Precond::Jacobi, ..options },
            }
        };
        let mut solver = Solver::new(&a, &within(Budget::default())).unwrap();
        solver.solve(&[1.0; 16]).unwrap();
        let needed = solver.device().memory_use().peak_bytes;
        assert_eq!(shortage(Solver::new(&a, &within(Budget::of_bytes(needed - 1)))).needed, needed);
    }
}

fn each_device_has_its_own_budget(target: Target) {
    let [small, large] = target.devices();
    small.set_budget(Budget::of_bytes(6 * MIB)).unwrap();
    let _held = (small.zeros::<u8>(4 * MIB).unwrap(), large.zeros::<u8>(8 * MIB).unwrap());
    let expected = Shortage { needed: 4 * MIB, available: 2 * MIB, bound: Bound::Budget };
    assert_eq!(shortage(small.zeros::<u8>(3 * MIB)), expected);
    assert_eq!(small.allocatable_bytes().unwrap(), Some(2 * MIB));
    solve(PROBLEM, &on(&small));
    assert!(small.set_budget(Budget { bytes: None, fraction: Some(f64::NAN) }).is_err());
}

fn options_give_a_new_device_its_budget(_: Target) {
    let device = DeviceChoice::Gpus(vec![0, 0]);
    let options = Options { device, gpu_memory: Budget::of_bytes(MIB), ..Options::default() };
    let solver = Solver::new(&from_gallery::<f64>(PROBLEM), &options).unwrap();
    assert!(solver.report().device == "gpu:0" && solver.report().why.contains("the first GPU"));
    assert_eq!(shortage(solver.device().zeros::<u8>(MIB)).bound, Bound::Budget);
}

fn work_that_cannot_fit_takes_nothing(_: Target) {
    let (emulator, device) = emulated(Specification { total_bytes: MIB, ..Default::default() });
    let (allocations, free) = (emulator.allocations(), MIB - emulator.live().memory_bytes);
    let refusal = shortage(Solver::new(&from_gallery::<f64>("poisson2d:100"), &on(&device)));
    assert!(refusal.needed > MIB && refusal.available == free && refusal.bound == Bound::Card);
    assert_eq!(emulator.allocations(), allocations);
    solve(PROBLEM, &on(&device));
}

fn memory_that_is_only_reported_free_is_found_out(_: Target) {
    let specification =
        Specification { total_bytes: 64 * MIB, phantom_bytes: 55 * MIB, ..Default::default() };
    let (emulator, device) = emulated(specification);
    let real = 9 * MIB - emulator.live().memory_bytes;
    let is_found = |bytes: usize| bytes <= real && bytes + 2 * MIB > real;
    assert!(is_found(device.allocatable_bytes().unwrap().unwrap()));
    let refusal = shortage(Solver::new(&from_gallery::<f64>("dense:800"), &on(&device)));
    assert!(
        refusal.needed < 63 * MIB && is_found(refusal.available) && refusal.bound == Bound::Card
    );
    assert_eq!(device.memory_use().used_bytes, 0);
    solve(PROBLEM, &on(&device));
}

fn the_environment_limits_all_devices_together(_: Target) {
    let environment = Budget::of_bytes(7 * MIB);
    let (emulator, first) = emulated(Specification { environment, ..Default::default() });
    let second = emulator.device().unwrap();
    let held = first.zeros::<u8>(4 * MIB).unwrap();
    assert_eq!(shortage(second.zeros::<u8>(4 * MIB)).bound, Bound::Environment);
    let large = from_gallery::<f64>("poisson2d:150");
    assert_eq!(shortage(Solver::new(&large, &on(&second))).bound, Bound::Environment);
    drop(held);
    let _held = second.zeros::<u8>(6 * MIB).unwrap();
    assert!(emulator.live().memory_bytes <= 7 * MIB);
}

fn the_pool_serves_the_next_solve(_: Target) {
    let emulator = Emulator::new(Specification::default());
    let run = || solve(PROBLEM, &Options { rtol: Some(1e-2), ..on(&emulator.device().unwrap()) });
    let first = run();
    let (allocations, live) = (emulator.allocations(), emulator.live());
    assert_eq!(run(), first);
    assert_eq!((emulator.allocations(), emulator.live()), (allocations, live));

    let device = emulator.device().unwrap();
    assert!(device.memory_use().pooled_bytes > 0);
    device.release_memory();
    assert_eq!(device.memory_use().pooled_bytes, 0);
    drop(device);
    assert_eq!(emulator.live_after_release(), Live::default());
}

fn the_pool_holds_little_more_than_the_largest_job(_: Target) {
    let (emulator, device) = emulated(Specification::default());
    for size in (1..=12).map(|step| 4 * step * MIB) {
        drop(device.zeros::<u8>(size).unwrap());
        assert!(emulator.live().memory_bytes <= size + 65 * MIB);
    }
    device.release_memory();
    device.set_budget(Budget::of_bytes(10 * MIB)).unwrap();
    for size in [8 * MIB, 6 * MIB, 4 * MIB] {
        drop(device.zeros::<u8>(size).unwrap());
        assert!(emulator.live().memory_bytes <= 11 * MIB);
    }
}

fn a_report_has_the_solvers_own_peak(_: Target) {
    let (a, (_emulator, device)) =
        (from_gallery::<f64>(PROBLEM), emulated(Specification::default()));
    let peak = |device| Solver::new(&a, &on(device)).unwrap().report().peak_device_bytes.unwrap();
    let needed = peak(&device);
    assert_eq!(device.memory_use().peak_bytes, needed);
    let _other = device.zeros::<u8>(MIB).unwrap();
    assert_eq!(peak(&device), needed);
    let environment = Budget::of_bytes(needed);
    assert_eq!(peak(&emulated(Specification { environment, ..Default::default() }).1), needed);
}

fn a_stand_in_that_is_kept_refuses_all_work(target: Target) {
    let (device, kept) = (target.device(), std::sync::Mutex::new(Vec::new()));
    let keep = |device: &Device| device.upload(&[1.0]).map(|new| kept.lock().unwrap().push(new));
    device.set_up("keeping", Budget::default(), keep).unwrap();
    let [stand_in, real] = &mut kept.into_inner().unwrap()[..] else { panic!("two calls") };
    assert!(stand_in.to_vec().is_err() && real.copy_from(stand_in).is_err());
    assert!(Solver::new(&from_gallery::<f64>(PROBLEM), &on(stand_in.device())).is_err());
    assert_eq!(real.to_vec().unwrap(), [1.0]);
}

fn idle_memory_makes_way(_: Target) {
    let (_emulator, device) =
        emulated(Specification { total_bytes: 11 * MIB, ..Default::default() });
    drop((device.zeros::<u8>(4 * MIB).unwrap(), device.scratch::<u8>(6 * MIB).unwrap()));
    assert_eq!(device.upload(&vec![7u8; 10 * MIB]).unwrap().first().unwrap(), 7);
    drop(device.scratch::<u8>(8 * MIB).unwrap());
    let both = |device: &Device| Ok((device.scratch::<u8>(8)?, device.zeros::<u8>(4 * MIB)?));
    assert_eq!(device.set_up("testing", Budget::default(), both).unwrap().1, Some(4 * MIB + 512));
}
