//! Solvers whose rows are shared among ranks, which here are threads.

use std::ops::{ControlFlow, Range};

use axeb::{
    Budget, C32, C64, Cause, Communicator, DeviceChoice, DistributedSolver, ErrorKind, LocalSolver,
    Method, Options, Precond, Random, Report, Scalar, Solver, SparseMatrix, Stop, Triplet,
};
use axeb_device::{Emulator, Specification};

use crate::oracle::{assert_close, relative_residual, widen};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, solution_and_rhs,
};
use crate::{
    ALL, EMULATOR, GPUS, METHODS, REAL, Target, cause, check_property, on, tests, unsolved,
};

tests! {
    ALL => [ranks_take_the_steps_of_one_process, ranks_share_an_error_and_go_on],
    REAL => [
        ranks_solve_random_graphs,
        ranks_judge_the_whole_residual,
        ranks_refuse_what_they_disagree_on,
        ranks_all_stop_when_one_is_told_to,
    ],
    GPUS => [ranks_that_share_a_card_split_its_budget],
    EMULATOR => [ranks_outlive_any_failed_call_on_one],
}

/// Gives each rank its scalar rows, from the first block row of each and the end of the last.
fn on_ranks<R: Send>(
    cuts: &[usize],
    size: usize,
    work: impl Fn(&Communicator, Range<usize>) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let start = |(ranks, ends): (Communicator, &[usize])| {
            let (work, rows) = (&work, ends[0] * size..ends[1] * size);
            scope.spawn(move || work(&ranks, rows))
        };
        let threads: Vec<_> = Communicator::threads(cuts.len() - 1)
            .into_iter()
            .zip(cuts.windows(2))
            .map(start)
            .collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn rows_of<T: Scalar>(a: &SparseMatrix<T>, rows: &Range<usize>) -> SparseMatrix<T> {
    let own = a.triplets().filter(|entry| rows.contains(&(entry.row as usize)));
    let own: Vec<_> =
        own.map(|entry| Triplet { row: entry.row - rows.start as u32, ..entry }).collect();
    SparseMatrix::from_triplets((rows.len(), a.columns()), a.block_size(), &own).unwrap()
}

/// Each rank has a device of its own, with threads of its own.
fn placed(target: Target, options: &Options) -> Options {
    let device =
        if target == Target::Cpu { DeviceChoice::Cpu } else { DeviceChoice::Open(target.device()) };
    Options { device, ..options.clone() }
}

/// The whole solution, and the first rank's report.
fn solve<T: Scalar>(
    target: Target,
    a: &SparseMatrix<T>,
    b: &[T],
    cuts: &[usize],
    options: &Options,
) -> (Vec<T>, Report) {
    let (parts, mut reports): (Vec<_>, Vec<_>) = on_ranks(cuts, a.block_size(), |ranks, rows| {
        let own = Options {
            parts: options.parts.as_ref().map(|parts| parts[rows.clone()].to_vec()),
            ..placed(target, options)
        };
        let mut solver = DistributedSolver::new(ranks, &rows_of(a, &rows), &own).unwrap();
        assert_eq!(solver.rows(), rows);
        (solver.solve(&b[rows]).unwrap(), solver.report().clone())
    })
    .into_iter()
    .unzip();
    assert!(reports.iter().all(|own| own.relative_residual == reports[0].relative_residual));
    (parts.concat(), reports.swap_remove(0))
}

fn ranks_take_the_steps_of_one_process(target: Target) {
    let mut random = Random::new(2);
    let a: SparseMatrix<C64> =
        Graph::grid(target.size([4, 3, 2], [8, 7, 6])).hermitian(2, &mut random);
    let (b, nodes) = (solution_and_rhs(&a).1, a.pattern().rows());
    let cuts = [0, nodes / 4, nodes / 4, nodes];
    let parts: Vec<u32> = (0..a.rows()).map(|row| (row / 2 * 4 / nodes) as u32).collect();
    let with_schwarz = |method| Options {
        method,
        parts: Some(parts.clone()),
        overlap: Some(target.size(1, 2)),
        coarse_space: Some(false),
        local_solver: LocalSolver::Jacobi,
        rtol: Some(1e-4),
        ..Options::default()
    };
    let plain =
        |method| Options { method, precond: Precond::None, rtol: Some(1e-4), ..Options::default() };
    let exact = Options { local_solver: LocalSolver::Cholesky, ..with_schwarz(Method::Schwarz) };
    let incomplete = Options { local_solver: LocalSolver::Ic0, ..with_schwarz(Method::Cg) };
    let mut all = Vec::from(METHODS.map(with_schwarz));
    all.extend(if target == Target::Emulator {
        vec![plain(Method::Cg)]
    } else {
        vec![plain(Method::Cg), plain(Method::Minres), exact, incomplete]
    });
    for options in all {
        let mut alone = Solver::new(&a, &placed(Target::Cpu, &options)).unwrap();
        let (expected, (x, report)) =
            (alone.solve(&b).unwrap(), solve(target, &a, &b, &cuts, &options));
        assert_close(&x, &expected, 1e-7, "the solution");
        assert_eq!(
            (report.iterations, report.n, report.nnz),
            (alone.report().iterations, a.rows(), a.values().len())
        );
        assert!(
            (report.backward_error.unwrap() / alone.report().backward_error.unwrap() - 1.0).abs()
                < 1e-3
        );
        let ranks = report.ranks.unwrap();
        assert!(
            ranks[1].rows == 0
                && ranks[2].bytes_sent > 0
                && ranks.iter().all(|rank| rank.ms.solve.is_some())
        );
    }
}

fn ranks_solve_random_graphs(target: Target) {
    fn check<T: Scalar>(target: Target, (nodes, size, ranks, form): (usize, usize, usize, usize)) {
        let mut random = Random::new((nodes * ranks) as u64);
        let graph = Graph::scattered(nodes, 2, &mut random);
        let a: SparseMatrix<T> = if form == 0 {
            graph.hermitian(size, &mut random)
        } else {
            graph.matrix(size, &mut random)
        };
        let mut cuts: Vec<usize> =
            (1..ranks).map(|_| random.below(nodes + 1)).chain([0, nodes]).collect();
        cuts.sort_unstable();
        let (overlap, subdomains) =
            (Some(random.below(4) as u32), Some(1 + random.below(20) as u32));
        let mut options = Options { overlap, subdomains, ..Options::default() };
        match form {
            2 => options.method = Method::Schwarz,
            3 => options.asynchronous = true,
            4 => {
                options = Options {
                    precond: Precond::Ilu0,
                    method: Method::Bicgstab,
                    ..Options::default()
                }
            }
            _ => {}
        }
        let b = solution_and_rhs(&a).1;
        let (x, report) = solve(target, &a, &b, &cuts, &options);
        assert!(relative_residual(&a, &x, &b) <= if T::EPSILON > 1e-10 { 1e-3 } else { 1e-7 });
        assert!(form > 0 || report.method == Method::Cg);
    }
    let inputs = (0..150usize, 1..4usize, 1..9usize, 0..5usize);
    check_property(60, inputs.clone(), |input| check::<f64>(target, input));
    check_property(15, inputs, |input| check::<C32>(target, input));
}

fn ranks_judge_the_whole_residual(target: Target) {
    let a = penalized_poisson();
    let (exact, b) = solution_and_rhs(&a);
    let every_line: Vec<usize> = (0..=6).map(|line| 50 * line).chain([2500]).collect();
    assert_close(
        &solve(target, &a, &b, &every_line, &Options::default()).0,
        &widen(&exact),
        1e-4,
        "penalties",
    );

    // A start of 1e17 in the null space rounds b away, unless each row is summed as a whole.
    let floating = Graph::band(6, 1).laplacian();
    on_ranks(&[0, 1, 3, 6], 1, |ranks, rows| {
        let options =
            Options { precond: Precond::None, max_iter: 0, ..placed(target, &Options::default()) };
        let mut solver =
            DistributedSolver::new(ranks, &rows_of(&floating, &rows), &options).unwrap();
        let short = unsolved(solver.solve_into_from(
            &[1.0, 0.0, 1.0, 1.0, 0.0, 0.0][rows.clone()],
            &mut vec![1e17; rows.len()],
        ));
        assert!(short.report.relative_residual >= Some(0.99));
    });
}

fn ranks_share_an_error_and_go_on(target: Target) {
    let singular = from_rows(
        1,
        [[4.0, 1.0, 1.0, 0.0], [1.0, 4.0, 0.0, 0.0], [1.0, 0.0, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0]],
    );
    let a = changed(&singular, |row, column, value| if row == column { 4.0 } else { value });
    let b = [1.0, 2.0, 3.0, 4.0];
    let parts = on_ranks(&[0, 2, 2, 4], 1, |ranks, rows| {
        let options = Options {
            overlap: Some(0),
            local_solver: LocalSolver::Lu,
            ..placed(target, &Options::default())
        };
        let is_last = ranks.rank() == 2;
        let fails =
            |error: Cause, text: &str| assert!(error.to_string().starts_with(text), "{error}");
        let blamed = "rank 2, subdomain 2: its matrix is singular, at row";
        fails(cause(DistributedSolver::new(ranks, &rows_of(&singular, &rows), &options)), blamed);
        let mut solver = DistributedSolver::new(ranks, &rows_of(&a, &rows), &options).unwrap();
        let (own, mut values) = (&b[rows.clone()], rows_of(&a, &rows).values().to_vec());

        fails(cause(solver.solve(if is_last { &b } else { own })), "rank 2: b has 4 rows");
        let not_finite = if is_last { &[1.0, f64::NAN] } else { own };
        fails(
            cause(solver.solve(not_finite)),
            "rank 2: b has a value that is not a finite f64 number, at row 3",
        );
        fails(
            cause(solver.update_values(if is_last { &[] } else { &values })),
            "rank 2: there are 0 new values",
        );
        solver.solve(own).unwrap();
        fails(cause(solver.update(&rows_of(&singular, &rows))), blamed);
        assert!(cause(solver.solve(own)).to_string().contains("update again first"));
        if is_last {
            values[0] = f64::INFINITY;
        }
        fails(
            cause(solver.update_values(&values)),
            "rank 2: the matrix has a value that is not a finite f64 number, at row 2",
        );

        let device = solver.device().clone();
        solver.update_on_device(&device.upload(rows_of(&a, &rows).values()).unwrap()).unwrap();
        let mut x = device.zeros(own.len()).unwrap();
        solver.solve_on_device(&device.upload(own).unwrap(), &mut x).unwrap();
        x.to_vec().unwrap()
    });
    assert!(relative_residual(&a, &parts.concat(), &b) < 1e-7);
}

fn ranks_refuse_what_they_disagree_on(target: Target) {
    let a = from_gallery::<f64>("poisson2d:4");
    let nearly =
        changed(&a, |row, column, value| if row < column { value * (1.0 + 1e-14) } else { value });
    let skewed =
        changed(&a, |row, column, value| if (row, column) == (9, 5) { 0.5 } else { value });
    on_ranks(&[0, 8, 16], 1, |ranks, rows| {
        let (cg, own) = (
            Options { method: Method::Cg, ..placed(target, &Options::default()) },
            rows_of(&a, &rows),
        );
        let new = |rows: &SparseMatrix<f64>, options: &Options| {
            DistributedSolver::new(ranks, rows, options)
        };
        let fails = |error: Cause, text: &str| assert!(error.to_string().contains(text), "{error}");
        fails(
            cause(new(&own, &Options { max_iter: 9 + ranks.rank() as u32, ..cg.clone() })),
            "the same on all ranks",
        );
        fails(
            cause(new(&own, &Options { method: Method::Lu, ..cg.clone() })),
            "name it as the local solver",
        );
        fails(cause(new(&a, &cg)), "32 rows in all, but the matrix has 16 columns");
        assert!(matches!(
            cause(new(&rows_of(&skewed, &rows), &cg)),
            Cause::NotHermitian { row: 5, column: 9, .. }
        ));
        let mut solver = new(&rows_of(&nearly, &rows), &cg).unwrap();
        let call =
            if ranks.rank() == 0 { solver.update(&own) } else { solver.solve(&[1.0; 8]).map(drop) };
        fails(cause(call), "the call must be the same");
    });
}

fn ranks_all_stop_when_one_is_told_to(target: Target) {
    let a = from_gallery::<f64>("poisson2d:30");
    on_ranks(&[0, 300, 600, 900], 1, |ranks, rows| {
        let options = Options { method: Method::Schwarz, ..placed(target, &Options::default()) };
        let mut solver = DistributedSolver::new(ranks, &rows_of(&a, &rows), &options).unwrap();
        if ranks.rank() == 1 {
            solver.on_progress(|progress| {
                if progress.iterations < 3.0 {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        }
        let report = unsolved(solver.solve(&[1.0; 300])).report;
        assert_eq!((report.stop, report.iterations), (Some(Stop::Cancelled), Some(3.0)));
    });
}

fn ranks_that_share_a_card_split_its_budget(target: Target) {
    let (a, devices) = (from_gallery::<f64>("poisson2d:6"), target.devices::<2>());
    on_ranks(&[0, 18, 36], 1, |ranks, rows| {
        let options = Options { local_solver: LocalSolver::Jacobi, ..on(&devices[ranks.rank()]) };
        let new = |gpu_memory| {
            DistributedSolver::new(
                ranks,
                &rows_of(&a, &rows),
                &Options { gpu_memory, ..options.clone() },
            )
        };
        let report = new(Budget::default()).unwrap().report().clone();
        let all = report.ranks.unwrap();
        assert!(all.iter().all(|rank| rank.sharers == 2
            && rank.gpu_uuid.is_some()
            && rank.gpu_uuid == all[0].gpu_uuid));
        assert!(report.why.contains("2 ranks share the card"));
        let peak = all.iter().filter_map(|rank| rank.peak_device_bytes).max().unwrap();
        new(Budget::of_bytes(2 * peak)).unwrap();
        assert_eq!(cause(new(Budget::of_bytes(2 * peak - 2))).kind(), ErrorKind::OutOfMemory);
    });
}

fn ranks_outlive_any_failed_call_on_one(_: Target) {
    let a = from_gallery::<f64>("poisson2d:3");
    on_ranks(&[0, 4, 9], 1, |ranks, rows| {
        let emulator = Emulator::new(Specification { multiprocessors: 1, ..Default::default() });
        let device = DeviceChoice::Open(emulator.device().unwrap());
        let device = if ranks.rank() == 1 { device } else { DeviceChoice::Cpu };
        let options = Options {
            local_solver: LocalSolver::Jacobi,
            rtol: Some(1e-2),
            device,
            ..Options::default()
        };
        for successes in (0..).step_by(37) {
            emulator.fail_call_after(successes);
            let outcome = DistributedSolver::new(ranks, &rows_of(&a, &rows), &options)
                .and_then(|mut solver| solver.solve(&vec![1.0; rows.len()]));
            let is_spared = emulator.call_off_failure();
            assert!(
                ranks
                    .check_same(
                        "the outcome",
                        outcome.as_ref().map(drop).map_err(ToString::to_string)
                    )
                    .is_ok()
            );
            if !ranks.any(ranks.rank() == 1 && !is_spared).unwrap() {
                return assert!(outcome.is_ok() && successes > 200);
            }
        }
    });
}
