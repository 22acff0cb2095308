//! Schwarz in one process.

use std::collections::BTreeSet;

use axeb::{
    Budget, C32, C64, Cause, DenseMatrix, DeviceChoice, ErrorKind, Extras, LocalSolver, Method,
    Options, Partition, Precond, Preconditioner, Random, Report, Scalar, Solver, SparseMatrix,
    Stop, Triplet,
};

use crate::oracle::{assert_close, dot, jacobi, relative_residual, widen};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, solution_and_rhs,
};
use crate::{ALL, GPUS, REAL, Target, cause, check_property, tests, unsolved};

tests! {
    ALL => [
        schwarz_is_the_sum_of_its_local_solves,
        schwarz_with_a_coarse_space_is_symmetric_for_cg,
        schwarz_iterates_by_itself,
        schwarz_names_a_singular_subdomain,
    ],
    REAL => [
        schwarz_takes_every_local_solver_and_partition,
        schwarz_takes_as_many_iterations_on_more_subdomains,
        schwarz_solves_random_graphs,
        schwarz_takes_the_awkward_cases,
        schwarz_stops_as_it_is_told,
        schwarz_repeats_at_any_thread_count,
        schwarz_refuses_options_that_do_not_fit,
    ],
    GPUS => [schwarz_keeps_its_budget],
}

fn schwarz(target: Target, method: Method) -> Options {
    Options { method, precond: Precond::Schwarz, ..target.options() }
}

#[track_caller]
fn solved<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Report {
    let (mut solver, b) = (Solver::new(a, options).unwrap(), solution_and_rhs(a).1);
    let residual = relative_residual(a, &solver.solve(&b).unwrap(), &b);
    assert!(residual <= if T::EPSILON > 1e-10 { 1e-3 } else { 1e-6 }, "{residual}");
    solver.report().clone()
}

/// One-level Schwarz by its definition, with dense solves.
fn one_level<T: Scalar>(
    a: &SparseMatrix<T>,
    parts: &[u32],
    overlap: u32,
    is_restricted: bool,
    d: &[T],
) -> Vec<C64> {
    let (size, mut sum) = (a.block_size(), vec![C64::ZERO; d.len()]);
    let grown = |part: u32| {
        let mut nodes: BTreeSet<usize> =
            (0..parts.len()).filter(|&node| parts[node] == part).collect();
        for _ in 0..overlap {
            nodes.extend(
                nodes
                    .clone()
                    .into_iter()
                    .flat_map(|node| a.pattern().row(node))
                    .map(|&other| other as usize),
            );
        }
        nodes
    };
    let subdomains =
        Vec::from_iter(BTreeSet::from_iter(parts).into_iter().map(|&part| (part, grown(part))));
    let weight = |row: usize| {
        let count = subdomains.iter().filter(|(_, nodes)| nodes.contains(&(row / size))).count();
        if is_restricted { 1.0 } else { (2.0 / count as f64).sqrt().min(1.0) }
    };
    for &(part, ref nodes) in &subdomains {
        let rows: Vec<usize> =
            nodes.iter().flat_map(|node| node * size..(node + 1) * size).collect();
        let len = rows.len();
        let entry = |k: usize| {
            Triplet::new(
                (k / len) as u32,
                (k % len) as u32,
                a.get(rows[k / len], rows[k % len]).unwrap_or(T::ZERO),
            )
        };
        let local = SparseMatrix::from_triplets(
            (len, len),
            len,
            &Vec::from_iter((0..len * len).map(entry)),
        );
        let weighed = Vec::from_iter(rows.iter().map(|&row| d[row].scaled(weight(row))));
        for (&row, value) in rows.iter().zip(jacobi(&local.unwrap(), &weighed)) {
            if !is_restricted || parts[row / size] == part {
                sum[row] += value * weight(row);
            }
        }
    }
    sum
}

fn schwarz_is_the_sum_of_its_local_solves(target: Target) {
    fn check<T: Scalar>(target: Target, size: usize, overlap: u32, method: Method) {
        let mut random = Random::new(u64::from(overlap));
        let graph = Graph::faulted_grid([5, 4, 2], &mut random);
        let a: SparseMatrix<T> = match method {
            Method::Cg => graph.hermitian(size, &mut random),
            _ => graph.matrix(size, &mut random),
        };
        let parts: Vec<u32> = (0..40).map(|node| [7, 2, 900][node % 5 / 2]).collect();
        let options = Options {
            parts: Some(parts.clone()),
            overlap: Some(overlap),
            coarse_space: Some(false),
            local_solver: LocalSolver::Direct,
            ..schwarz(target, method)
        };
        let (d, other) =
            (random.vector::<T>(a.rows()).unwrap(), changed(&a, |_, _, value| value.scaled(3.0)));
        let mut inverse = Preconditioner::new(&other, &options).unwrap();
        inverse.update(&a).unwrap();
        let expected = one_level(&a, &parts, overlap, method != Method::Cg, &d);
        assert_close(&inverse.apply(&d).unwrap(), &expected, 1e3 * T::EPSILON, "Schwarz");
    }
    check::<f64>(target, 1, 0, Method::Gmres);
    check::<f32>(target, 3, 1, Method::Gmres);
    check::<C64>(target, 2, 1, Method::Cg);
    check::<C32>(target, 1, 2, Method::Cg);
}

fn schwarz_with_a_coarse_space_is_symmetric_for_cg(target: Target) {
    let mut random = Random::new(1);
    let a: SparseMatrix<C64> = Graph::grid([7, 6, 1]).hermitian(2, &mut random);
    let options = Options { overlap: Some(1), subdomains: Some(3), ..schwarz(target, Method::Cg) };
    let mut inverse = Preconditioner::new(&a, &options).unwrap();
    let [u, v] = [(); 2].map(|()| random.vector::<C64>(a.rows()).unwrap());
    let (image_u, image_v) = (inverse.apply(&u).unwrap(), inverse.apply(&v).unwrap());
    assert!((dot(&u, &image_v) - dot(&image_u, &v)).norm() < 1e-12 && dot(&u, &image_u).re > 0.0);

    // Constants lie in the coarse space, so it is exact for them.
    let constants: Vec<C64> = (0..a.rows()).map(|row| C64::new(1.0, (row % 2) as f64)).collect();
    let found = inverse.apply(&a.multiply(&constants).unwrap()).unwrap();
    assert_close(&found, &constants, 1e-9, "the coarse space");
    assert!(solved(&a, &options).coarse_rows.is_some());
}

fn schwarz_iterates_by_itself(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:7", "poisson2d:40"));
    let options =
        Options { subdomains: Some(target.size(2, 5)), ..schwarz(target, Method::Schwarz) };
    let plain = solved(&a, &options);
    assert_eq!(
        (plain.coarse_rows, plain.local_solver.as_deref(), plain.overlap),
        (None, Some("cholesky"), Some(2))
    );
    let asynchronous =
        solved(&a, &Options { method: Method::Auto, asynchronous: true, ..options.clone() });
    assert!(asynchronous.method == Method::Schwarz && asynchronous.iterations > Some(3.0));
    if target != Target::Emulator {
        let with_coarse_space =
            solved(&a, &Options { coarse_space: Some(true), ..options.clone() });
        assert!(with_coarse_space.iterations.unwrap() < 0.6 * plain.iterations.unwrap());
        let blocks: SparseMatrix<C32> = Graph::grid([6, 5, 4]).matrix(3, &mut Random::new(0));
        solved(
            &blocks,
            &Options { asynchronous: true, local_solver: LocalSolver::Ilu0, ..options },
        );
    }
}

fn schwarz_names_a_singular_subdomain(target: Target) {
    // It is regular, but its last two rows are equal in their own columns.
    let singular = from_rows(
        1,
        [[4.0, 1.0, 1.0, 0.0], [1.0, 4.0, 0.0, 0.0], [1.0, 0.0, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0]],
    );
    let regular = changed(&singular, |row, column, value| if row == column { 4.0 } else { value });
    for asynchronous in [false, true] {
        let options = Options {
            parts: Some(vec![3, 3, 1, 1]),
            overlap: Some(0),
            asynchronous,
            ..schwarz(target, Method::Schwarz)
        };
        let mut solver = Solver::new(&regular, &options).unwrap();
        for error in [cause(Solver::new(&singular, &options)), cause(solver.update(&singular))] {
            assert!(
                matches!(error, Cause::Located { kind: ErrorKind::Singular, row: Some(2 | 3), .. }),
                "{error}"
            );
            assert!(error.to_string().contains("subdomain 1: its matrix is singular"), "{error}");
        }
        assert!(solver.solve(&[1.0; 4]).is_err());
        solver.update(&regular).unwrap();
        assert!(relative_residual(&regular, &solver.solve(&[1.0; 4]).unwrap(), &[1.0; 4]) < 1e-7);
    }
}

fn schwarz_takes_every_local_solver_and_partition(target: Target) {
    let a = from_gallery::<f64>("poisson2d:36");
    for name in [
        "cholesky", "ldlt", "lu", "jacobi", "ilu0", "dilu", "ic0", "amg", "cg", "bicgstab", "gmres",
    ] {
        let report = solved(
            &a,
            &Options {
                local_solver: name.parse().unwrap(),
                method: Method::Auto,
                ..target.options()
            },
        );
        let method =
            if ["cg", "bicgstab", "gmres"].contains(&name) { Method::Gmres } else { Method::Cg };
        assert_eq!(
            (report.local_solver.as_deref(), report.method, report.precond),
            (Some(name), method, Precond::Schwarz)
        );
    }
    solved(
        &from_gallery::<f64>("reservoir:12x11x5:3"),
        &Options { local_solver: LocalSolver::Cpr, ..target.options() },
    );
    for partition in [Partition::Contiguous, Partition::Grid, Partition::Kway] {
        let options = Options { partition, subdomains: Some(6), ..schwarz(target, Method::Minres) };
        assert_eq!(solved(&a, &options).subdomains, Some(6));
    }
    let mesh = Solver::new(
        &from_gallery::<f64>("mesh2d:500"),
        &Options { partition: Partition::Grid, ..target.options() },
    );
    assert!(cause(mesh).to_string().contains("needs a regular grid"));
}

fn schwarz_takes_as_many_iterations_on_more_subdomains(target: Target) {
    let local_solver =
        if target == Target::Cpu { LocalSolver::Auto } else { LocalSolver::Cholesky };
    for name in ["poisson2d:150", "mesh2d:20000"] {
        let a = from_gallery::<f64>(name);
        let [few, many] = [8, 64].map(|count| {
            let options =
                Options { subdomains: Some(count), local_solver, ..schwarz(target, Method::Cg) };
            solved(&a, &options).iterations.unwrap()
        });
        assert!(many <= 1.5 * few && many < 40.0, "{name}: {few}, {many}");
    }
}

fn schwarz_solves_random_graphs(target: Target) {
    check_property(
        40,
        (0..120usize, 1..4usize, 1..12u32, 0..4u32, 0..4usize),
        |(rows, size, count, overlap, method)| {
            let mut random = Random::new(rows as u64);
            let graph = Graph::scattered(rows, 2, &mut random);
            let method = [Method::Cg, Method::Bicgstab, Method::Gmres, Method::Schwarz][method];
            let a: SparseMatrix<f64> = if method == Method::Cg {
                graph.hermitian(size, &mut random)
            } else {
                graph.matrix(size, &mut random)
            };
            let asynchronous = method == Method::Schwarz && size > 1;
            solved(
                &a,
                &Options {
                    subdomains: Some(count),
                    overlap: Some(overlap),
                    asynchronous,
                    ..schwarz(target, method)
                },
            );
        },
    );
}

fn schwarz_takes_the_awkward_cases(target: Target) {
    let options = Options { method: Method::Auto, ..schwarz(target, Method::Auto) };
    let a = penalized_poisson();
    let (exact, b) = solution_and_rhs(&a);
    assert_close(
        &Solver::new(&a, &options).unwrap().solve(&b).unwrap(),
        &widen(&exact),
        1e-4,
        "penalties",
    );
    for scale in [1e-150, -1e150] {
        solved(
            &changed(&from_gallery::<f64>("poisson2d:20"), |_, _, value| scale * value),
            &options,
        );
    }
    let floating = Graph::grid([20, 20, 1]).laplacian();
    solved(&floating, &options);
    assert!(Solver::new(&floating, &options).unwrap().solve(&[1.0; 400]).is_err());
    let extras =
        Extras { nullspace: Some(DenseMatrix::from_column(vec![1.0; 400])), ..Extras::default() };
    let b = solution_and_rhs(&floating).1;
    let x = Solver::with_extras(&floating, &options, &extras).unwrap().solve(&b).unwrap();
    assert!(relative_residual(&floating, &x, &b) < 1e-7 && x.iter().sum::<f64>().abs() < 1e-9);

    let mut random = Random::new(0);
    for graph in [Graph::band(30_000, 0), Graph::band(30_000, 1), Graph::arrow(30_000, 5)] {
        solved(&graph.hermitian::<f64>(1, &mut random), &options);
    }
    solved(
        &from_rows(1, [[2.0, 1.0], [1.0, 2.0]]),
        &Options { subdomains: Some(u32::MAX), overlap: Some(u32::MAX), ..options },
    );
}

fn schwarz_stops_as_it_is_told(target: Target) {
    let a = from_gallery::<f64>("poisson2d:40");
    let (b, repelling) = (solution_and_rhs(&a).1, from_rows(1, [[1.0, 3.0], [3.0, 1.0]]));
    for asynchronous in [false, true] {
        let options =
            Options { asynchronous, overlap: Some(0), ..schwarz(target, Method::Schwarz) };
        let short = unsolved(
            Solver::new(&a, &Options { max_iter: 3, ..options.clone() }).unwrap().solve(&b),
        );
        assert_eq!(short.report.stop, Some(Stop::IterationLimit));
        assert!(
            short.report.iterations >= Some(3.0)
                && relative_residual(&a, short.best_x().unwrap(), &b) < 1.0
        );
        let diverged = unsolved(Solver::new(&repelling, &options).unwrap().solve(&[1.0, 2.0]));
        assert!(diverged.best_x::<f64>().unwrap().iter().all(|value| value.is_finite()));
        let mut solver = Solver::new(&a, &options).unwrap();
        options.cancel.cancel();
        assert!(solver.solve(&b).unwrap_err().is_cancelled());
    }
}

fn schwarz_repeats_at_any_thread_count(target: Target) {
    let a = from_gallery::<f64>("mesh3d:20000");
    let solutions = [1, 2, 4].map(|threads| {
        let device = if target == Target::Cpu { DeviceChoice::Cpu } else { DeviceChoice::AnyGpu };
        let options = Options { threads: Some(threads), device, ..schwarz(target, Method::Cg) };
        Solver::new(&a, &options).unwrap().solve(&solution_and_rhs(&a).1).unwrap()
    });
    assert!(solutions.iter().all(|x| *x == solutions[0]));
}

fn schwarz_refuses_options_that_do_not_fit(target: Target) {
    for (settings, message) in [
        ("method=lu overlap=1", "overlap is for schwarz, not for lu"),
        ("precond=amg subdomains=2", "subdomains is for schwarz, not for amg"),
        ("method=schwarz precond=ilu0", "takes a local_solver"),
        ("subdomains=0", "at least 1"),
        ("method=cg asynchronous=true", "asynchronous is for the method schwarz"),
        ("method=auto asynchronous=true coarse_space=true", "has no coarse space"),
        ("method=cg local_solver=gmres", "is not linear"),
        ("local_solver=amg fill_level=1", "a fill level is for"),
    ] {
        let mut options = target.options();
        for (name, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
            options.set(name, value).unwrap();
        }
        let error = cause(Solver::new(&from_rows(1, [[1.0]]), &options)).to_string();
        assert!(error.contains(message), "{error}");
    }
    let short = Options { parts: Some(vec![0; 3]), ..target.options() };
    assert!(
        cause(Solver::new(&from_rows(1, [[1.0]]), &short))
            .to_string()
            .contains("the partition has 3 entries")
    );
}

fn schwarz_keeps_its_budget(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:8", "poisson3d:30"));
    let options =
        |gpu_memory| Options { gpu_memory, local_solver: LocalSolver::Ilu0, ..target.options() };
    let plain = Solver::new(&a, &Options { precond: Precond::None, ..target.options() }).unwrap();
    let peak =
        Solver::new(&a, &options(Budget::default())).unwrap().report().peak_device_bytes.unwrap();
    assert!(peak > 2 * plain.report().peak_device_bytes.unwrap());
    Solver::new(&a, &options(Budget::of_bytes(peak))).unwrap();
    assert_eq!(
        cause(Solver::new(&a, &options(Budget::of_bytes(peak - 1)))).kind(),
        ErrorKind::OutOfMemory
    );
}
