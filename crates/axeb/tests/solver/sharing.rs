//! Several streams and threads on one processor, and cancelling from another.

use axeb::{Cancel, Cause, Error, Options, Preconditioner, Solver, Stop};
use std::ops::ControlFlow;

use crate::oracle::relative_residual;
use crate::problems::{from_gallery, solution_and_rhs};
use crate::resources::solve;
use crate::{ALL, EMULATOR, GPUS, Target, on, tests};

tests! {
    ALL => [eight_threads_solve_at_once, a_cancelled_solve_keeps_its_best_x, cancelled_work_does_not_start],
    GPUS => [memory_passes_safely_from_stream_to_stream],
    EMULATOR => [an_event_orders_two_streams, no_device_waits_for_the_work_of_another],
}

fn eight_threads_solve_at_once(target: Target) {
    // With tiles, and without.
    let problems =
        target.size(["reservoir:4x4x3:2", "mesh3d:60"], ["reservoir:40x40x20:3", "mesh3d:60000"]);
    let devices = target.devices::<6>();
    let run = |thread: usize| {
        solve(problems[thread % 2], &Options { rtol: Some(1e-3), ..on(&devices[thread % 6]) })
    };
    let alone = [run(0), run(1)];
    let start = std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (run, alone, start) = (&run, &alone, &start);
            scope.spawn(move || {
                start.wait();
                for _ in 0..if target == Target::Gpu { 10 } else { 1 } {
                    assert!(run(thread) == alone[thread % 2]);
                }
            });
        }
    });
}

fn memory_passes_safely_from_stream_to_stream(target: Target) {
    let [first, second] = target.devices();
    let len = target.size(1000, 50_000_000);
    for _ in 0..3 {
        let (mut dropped, mut result) =
            (first.zeros::<u8>(len).unwrap(), first.zeros(len).unwrap());
        dropped.fill_bytes(0..len, 1).unwrap();
        result.copy_from(&dropped).unwrap();
        drop(dropped);
        let taker = second.zeros::<u8>(len).unwrap();
        second.synchronize().unwrap();
        assert!(result.to_vec().unwrap().iter().all(|&byte| byte == 1));
        assert!(taker.to_vec().unwrap().iter().all(|&byte| byte == 0));
    }
}

fn an_event_orders_two_streams(target: Target) {
    let [first, second] = target.devices();
    for waiter in [second, Target::Cpu.device()] {
        let _queued = first.zeros::<u8>(9).unwrap();
        let event = first.record().unwrap();
        waiter.synchronize().unwrap();
        assert!(!event.is_done().unwrap());
        waiter.wait_for(&event).unwrap();
        waiter.record().unwrap().wait().unwrap();
        assert!(event.is_done().unwrap());
    }
}

fn a_cancelled_solve_keeps_its_best_x(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:16", "poisson2d:100"));
    let (b, options) = (solution_and_rhs(&a).1, target.options());
    let mut solver = Solver::new(&a, &options).unwrap();
    let whole = solver.solve(&b).unwrap();
    let all_iterations = solver.report().iterations;

    let cancel = options.cancel.clone();
    solver.on_progress(move |_| {
        std::thread::scope(|scope| drop(scope.spawn(|| cancel.cancel())));
        ControlFlow::Continue(())
    });
    let error = solver.solve(&b).unwrap_err();
    assert!(error.is_cancelled() && error.to_string().contains("cancelled"));
    let Error::NotSolved(unsolved) = error else { panic!("there should be a best x") };
    assert!(
        unsolved.report.stop == Some(Stop::Cancelled)
            && unsolved.report.iterations < all_iterations
    );
    assert!(relative_residual(&a, unsolved.best_x().unwrap(), &b) < 0.5);

    solver.on_progress(|_| ControlFlow::Continue(()));
    options.cancel.reset();
    assert_eq!(solver.solve(&b).unwrap(), whole);
}

fn cancelled_work_does_not_start(target: Target) {
    let a = from_gallery::<f64>("poisson2d:4");
    let (b, cancel) = (solution_and_rhs(&a).1, Cancel::default());
    let options = Options { cancel: cancel.clone(), ..target.options() };
    let mut solver = Solver::new(&a, &options).unwrap();
    let mut ilu = Preconditioner::new(&a, &options).unwrap();
    cancel.cancel();
    assert!(matches!(Solver::new(&a, &options), Err(Error::Failed(Cause::Cancelled))));
    let zeros = vec![0.0; a.values().len()];
    assert!(solver.update_values(&zeros).unwrap_err().is_cancelled());
    assert!(ilu.update_values(&zeros).unwrap_err().is_cancelled());
    assert!(
        solver.solve(&b).unwrap_err().is_cancelled() && solver.report().iterations == Some(0.0)
    );
    cancel.reset();
    assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
}

fn no_device_waits_for_the_work_of_another(target: Target) {
    let ([busy, other], data) = (target.devices(), vec![1u8; 3 << 20]);
    drop(busy.zeros::<u8>(100 << 20).unwrap());
    let pending = busy.record().unwrap();
    let _uploaded = busy.upload(&data[..2 << 20]).unwrap();
    assert!(other.upload(&data).unwrap().to_vec().unwrap() == data);
    drop(other.zeros::<u8>(200 << 20).unwrap());
    assert!(!pending.is_done().unwrap());
}
