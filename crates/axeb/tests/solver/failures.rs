//! Each allocation and each driver call fails in turn, on the emulator.

use axeb::{
    Cause, DenseMatrix, Error, Method, Options, Ordering, PrecondPrecision, Preconditioner, Solver,
    SparseMatrix, Triangle,
};
use axeb_device::{Emulator, Live, Specification};

use crate::oracle::relative_residual;
use crate::problems::{from_gallery, solution_and_rhs};
use crate::{EMULATOR, METHODS, Target, on, tests};

tests! {
    EMULATOR => [
        every_failed_allocation_is_a_clean_error,
        every_failed_call_is_a_clean_error,
        a_loss_at_any_call_is_told_apart_and_stays,
        a_solver_outlives_any_failed_call,
        every_method_outlives_any_failed_call,
        a_preconditioner_outlives_any_failed_call,
        a_failed_copy_between_gpus_leaves_nothing,
        factorizations_outlive_any_failure,
    ],
}

const RTOL: f64 = 1e-2;

fn new_emulator() -> Emulator {
    Emulator::new(Specification { multiprocessors: 1, ..Default::default() })
}

fn system() -> (SparseMatrix<f64>, Vec<f64>) {
    let a = from_gallery("poisson2d:3");
    let b = solution_and_rhs(&a).1;
    (a, b)
}

fn options(emulator: &Emulator) -> axeb::Result<Options> {
    Ok(Options { rtol: Some(RTOL), ..on(&emulator.device()?) })
}

/// From opening a device to dropping it. An answer, if there is one, is checked.
fn whole_solve(emulator: &Emulator) -> axeb::Result<()> {
    let (a, b) = system();
    let x = Solver::new(&a, &options(emulator)?)?.solve(&b)?;
    assert!(relative_residual(&a, &x, &b) <= RTOL);
    Ok(())
}

/// An error that leaves the device usable, and names what failed.
fn assert_survivable(error: &Error) {
    let Error::Failed(Cause::OutOfGpuMemory { operation, .. } | Cause::Device { operation, .. }) =
        error
    else {
        panic!("{error}")
    };
    assert!(operation.contains("ing "), "{error}");
}

/// Has `attempt` meet a failure after 0, 1, ... successes, until it says that none came.
fn count_failures(mut attempt: impl FnMut(usize) -> bool) -> usize {
    (0..).take_while(|&successes| attempt(successes)).count()
}

fn every_failed_allocation_is_a_clean_error(_: Target) {
    let emulator = new_emulator();
    let allocations = count_failures(|successes| {
        emulator.fail_allocation_after(successes);
        let result = whole_solve(&emulator);
        let has_failed = !emulator.call_off_failure();
        let is_refused = matches!(result, Err(Error::Failed(Cause::OutOfGpuMemory { .. })));
        assert!(is_refused == has_failed, "allocation {successes}: {result:?}");
        assert_eq!(emulator.live_after_release(), Live::default());
        whole_solve(&emulator).unwrap();
        assert_eq!(emulator.live_after_release(), Live::default());
        has_failed
    });
    assert!(allocations > 30);
}

fn every_failed_call_is_a_clean_error(_: Target) {
    let calls = count_failures(|successes| {
        let emulator = new_emulator();
        emulator.fail_call_after(successes);
        let result = whole_solve(&emulator);
        let has_failed = !emulator.call_off_failure();
        if let Err(error) = result {
            assert_survivable(&error);
            whole_solve(&emulator).unwrap();
        }
        assert_eq!(emulator.live_after_release(), Live::default(), "call {successes}");
        has_failed
    });
    assert!(calls > 150);
}

fn a_loss_at_any_call_is_told_apart_and_stays(_: Target) {
    let calls = count_failures(|successes| {
        let emulator = new_emulator();
        let witness = emulator.device().unwrap();
        emulator.lose_after(successes);
        let result = whole_solve(&emulator);
        let is_lost = !emulator.call_off_failure();
        assert_eq!(witness.is_lost(), is_lost);
        let later = [whole_solve(&emulator), witness.synchronize().map_err(Error::from)];
        assert!(later.iter().all(|result| result.is_err() == is_lost));
        for error in later.into_iter().chain([result]).filter_map(Result::err) {
            assert!(matches!(error, Error::Failed(Cause::DeviceLost { .. })), "{error}");
        }
        drop(witness);
        assert_eq!(emulator.live_after_release(), Live::default());
        is_lost
    });
    assert!(calls > 150);
}

fn a_solver_outlives_any_failed_call(_: Target) {
    outlives_any_failed_call(None);
    outlives_any_failed_call(Some(Triangle::Lower));
}

fn outlives_any_failed_call(triangle: Option<Triangle>) {
    let (emulator, (a, b)) = (new_emulator(), system());
    let calls = count_failures(|successes| {
        let options = Options { triangle, ..options(&emulator).unwrap() };
        let mut solver = Solver::new(&a, &options).unwrap();
        emulator.fail_call_after(successes);
        let update = solver.update(&a);
        let result = update.as_ref().ok().map(|()| solver.solve(&b));
        let has_failed = !emulator.call_off_failure();
        if let Err(error) = update {
            assert_survivable(&error);
            assert!(solver.solve(&b).unwrap_err().to_string().contains("update again"));
            solver.update(&a).unwrap();
        }
        result.and_then(Result::err).inspect(assert_survivable);
        assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= RTOL);
        has_failed
    });
    assert!(calls > 20);
}

fn every_method_outlives_any_failed_call(_: Target) {
    let (emulator, (a, b)) = (new_emulator(), system());
    for method in METHODS {
        let (ordering, precond_precision) = (Ordering::Rcm, PrecondPrecision::F32);
        let precond = axeb::Precond::Ic0;
        let options =
            Options { method, precond, ordering, precond_precision, ..options(&emulator).unwrap() };
        let mut solver = Solver::new(&a, &options).unwrap();
        let expected = solver.solve(&b).unwrap();
        let calls = count_failures(|successes| {
            // A few are enough, as the other tests try every call of the shared code.
            emulator.fail_call_after(3 * successes);
            solver.solve(&b).err().inspect(assert_survivable);
            let has_failed = !emulator.call_off_failure();
            assert_eq!(solver.solve(&b).unwrap(), expected, "{method}, call {successes}");
            has_failed
        });
        assert!(calls > 5);
    }
}

fn a_preconditioner_outlives_any_failed_call(_: Target) {
    let (emulator, (a, d)) = (new_emulator(), system());
    let mut ilu = Preconditioner::new(&a, &options(&emulator).unwrap()).unwrap();
    let expected = ilu.apply(&d).unwrap();
    let calls = count_failures(|successes| {
        emulator.fail_call_after(successes);
        ilu.apply(&vec![1.0; d.len()]).err().inspect(assert_survivable);
        let has_failed = !emulator.call_off_failure();
        assert_eq!(ilu.apply(&d).unwrap(), expected, "call {successes}");
        has_failed
    });
    assert!(calls > 6);
}

fn a_failed_copy_between_gpus_leaves_nothing(_: Target) {
    let data: Vec<u32> = (0..700_000).collect();
    for has_peer_access in [true, false] {
        let specification = Specification { has_peer_access, ..Default::default() };
        let first = Emulator::new(specification);
        let second = first.neighbor(specification);
        let round_trip = || {
            let source = first.device()?.upload(&data)?;
            let mut copy = second.device()?.zeros(data.len())?;
            copy.copy_from(&source)?;
            drop(source);
            copy.to_vec().map(|back| assert!(back == data))
        };
        for failing in [&first, &second] {
            let calls = count_failures(|successes| {
                failing.fail_call_after(successes);
                round_trip().err().map(Error::from).inspect(assert_survivable);
                let has_failed = !failing.call_off_failure();
                round_trip().unwrap();
                assert_eq!(
                    [&first, &second].map(Emulator::live_after_release),
                    [Live::default(); 2]
                );
                has_failed
            });
            assert!(calls > 20);
        }
    }
}

fn factorizations_outlive_any_failure(_: Target) {
    [Method::Cholesky, Method::Ldlt, Method::Lu].into_iter().for_each(outlives_any_failure);
}

fn outlives_any_failure(method: Method) {
    let (emulator, (a, b)) = (new_emulator(), system());
    let both = DenseMatrix::new(b.len(), 2, b.repeat(2)).unwrap();
    let new = || Solver::new(&a, &Options { method, ..options(&emulator)? });
    let allocations = count_failures(|successes| {
        emulator.fail_allocation_after(successes);
        let result = new().and_then(|mut solver| solver.solve_many(&both));
        let has_failed = !emulator.call_off_failure();
        match result {
            Ok(x) => assert!(relative_residual(&a, x.column(1), &b) <= 1e-14),
            Err(error) => assert_survivable(&error),
        }
        assert_eq!(emulator.live_after_release(), Live::default());
        has_failed
    });
    let mut solver = new().unwrap();
    let expected = solver.solve(&b).unwrap();
    let calls = count_failures(|successes| {
        emulator.fail_call_after(successes);
        let update = solver.update(&a);
        update.as_ref().ok().and_then(|()| solver.solve(&b).err()).inspect(assert_survivable);
        let has_failed = !emulator.call_off_failure();
        if let Err(error) = update {
            assert_survivable(&error);
            assert!(solver.solve(&b).unwrap_err().to_string().contains("update again"));
            solver.update(&a).unwrap();
        }
        assert_eq!(solver.solve(&b).unwrap(), expected, "call {successes}");
        has_failed
    });
    assert!(allocations > 30 && calls > 20);
}
