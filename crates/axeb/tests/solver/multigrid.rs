//! Multigrid and CPR.

use axeb::{
    Budget, C32, C64, Cause, DenseMatrix, DeviceChoice, Extras, Method, Operator, Options, Precond,
    Preconditioner, Random, Report, Scalar, Solver, SparseMatrix, Triplet,
};
use axeb_device::{Emulator, Specification};

use crate::oracle::{assert_close, dot, relative_residual, widen};
use crate::problems::{Graph, changed, from_gallery, penalized_poisson, solution_and_rhs};
use crate::{ALL, EMULATOR, GPUS, REAL, Target, cause, check_property, on, tests};

tests! {
    ALL => [
        multigrid_is_symmetric_and_solves_in_every_scalar_type,
        multigrid_handles_what_does_not_coarsen,
        multigrid_is_built_again_only_when_it_has_worn,
        cpr_is_its_two_stages,
        multigrid_refuses_what_it_cannot_use,
    ],
    REAL => [
        multigrid_takes_few_iterations_at_any_size,
        multigrid_takes_any_scale_sign_and_anisotropy,
        multigrid_takes_parts_that_float,
        multigrid_gains_from_rigid_motions,
        multigrid_solves_random_graphs,
        multigrid_repeats_at_any_thread_count,
        cpr_finds_the_pressure_and_halves_the_iterations,
        auto_takes_multigrid_and_leaves_it,
    ],
    GPUS => [multigrid_keeps_its_budget],
    EMULATOR => [multigrid_outlives_any_failed_call],
}

fn amg(target: Target, method: Method) -> Options {
    Options { method, precond: Precond::Amg, ..target.options() }
}

fn cpr(target: Target) -> Options {
    Options { precond: Precond::Cpr, rtol: Some(1e-6), ..target.options() }
}

#[track_caller]
fn iterations_of<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>) -> f64 {
    let b = solution_and_rhs(a).1;
    let residual = relative_residual(a, &solver.solve(&b).unwrap(), &b);
    assert!(residual <= if T::EPSILON > 1e-10 { 1e-4 } else { 1e-6 }, "{residual}");
    solver.report().iterations.unwrap()
}

#[track_caller]
fn solved<T: Scalar>(a: &SparseMatrix<T>, options: &Options, most: f64) -> Report {
    let mut solver = Solver::new(a, options).unwrap();
    let iterations = iterations_of(&mut solver, a);
    assert!(iterations <= most, "{iterations} iterations on {:?}", solver.report().levels);
    solver.report().clone()
}

/// A square grid whose couplings along x and along y have these weights.
fn anisotropic(side: usize, weights: [f64; 2]) -> SparseMatrix<f64> {
    changed(&from_gallery(&format!("poisson2d:{side}")), |i, j, _| match i.abs_diff(j) {
        0 => 2.0 * (weights[0] + weights[1]),
        distance => -weights[usize::from(distance > 1)],
    })
}

/// Bilinear finite elements on a square grid, with this weight along y.
fn stretched_elements(side: usize, weight: f64) -> SparseMatrix<f64> {
    let (stiffness, mass) = ([2.0, -1.0], [4.0 / 6.0, 1.0 / 6.0]);
    let near = |at: usize| at.saturating_sub(1)..side.min(at + 2);
    let mut entries = Vec::new();
    for (x, y) in (0..side * side).map(|node| (node % side, node / side)) {
        for (i, j) in near(x).flat_map(|i| near(y).map(move |j| (i, j))) {
            let (across, down) = (x.abs_diff(i), y.abs_diff(j));
            let value = stiffness[across] * mass[down] + weight * mass[across] * stiffness[down];
            entries.push(Triplet::new((y * side + x) as u32, (j * side + i) as u32, value));
        }
    }
    SparseMatrix::from_triplets((side * side, side * side), 1, &entries).unwrap()
}

fn multigrid_is_symmetric_and_solves_in_every_scalar_type(target: Target) {
    fn check<T: Scalar>(target: Target) {
        let a = from_gallery::<T>(target.size("poisson2d:11", "poisson3d:24"));
        let report = solved(&a, &amg(target, Method::Cg), 15.0);
        let (levels, complexity) = (report.levels.unwrap(), report.operator_complexity.unwrap());
        assert!(levels[0] == a.rows() && levels.len() > 1 && levels[levels.len() - 1] <= 100);
        assert!((1.1..1.6).contains(&complexity));

        let mut inverse = Preconditioner::new(&a, &amg(target, Method::Cg)).unwrap();
        let [u, v] = [1, 2].map(|seed| Random::new(seed).vector::<T>(a.rows()).unwrap());
        let mut form = |u: &[T], v: &[T]| dot(&widen(u), &widen(&inverse.apply(v).unwrap()));
        let (one, other, energy) = (form(&u, &v), form(&v, &u), form(&u, &u));
        assert!(energy.re > 0.0 && (one - other.conj()).norm() < 1e-5 * energy.re);
    }
    check::<f64>(target);
    check::<C32>(target);
    if target != Target::Emulator {
        check::<f32>(target);
        check::<C64>(target);
    }
}

fn multigrid_takes_few_iterations_at_any_size(target: Target) {
    let count = |name, method, most| {
        solved(&from_gallery::<f64>(name), &amg(target, method), most).iterations.unwrap()
    };
    let [small, large] = ["poisson3d:16", "poisson3d:64"].map(|name| count(name, Method::Cg, 15.0));
    assert!(large <= 1.5 * small);
    count("mesh2d:50000", Method::Cg, 22.0);
    count("mesh3d:20000", Method::Minres, 22.0);
    count("reservoir:30x40x20:1", Method::Cg, 22.0);
    count("convdiff3d:32", Method::Bicgstab, 20.0);
    count("convdiff3d:32", Method::Gmres, 35.0);
}

fn multigrid_takes_any_scale_sign_and_anisotropy(target: Target) {
    let (cg, grid) = (amg(target, Method::Cg), anisotropic(70, [1.0, 1.0]));
    let usual = solved(&grid, &cg, 16.0).iterations.unwrap();
    for scale in [1e-150, 1e150] {
        solved(&changed(&grid, |_, _, value| scale * value), &cg, usual + 1.0);
    }
    solved(&changed(&grid, |_, _, value| -value), &amg(target, Method::Bicgstab), usual);
    solved(&anisotropic(70, [1e-4, 1.0]), &cg, 20.0);
    solved(&stretched_elements(90, 1e-4), &cg, 25.0);
    solved(&penalized_poisson(), &cg, 20.0);

    // Islands that conduct a hundred million times better than their surroundings.
    let is_island = |node: usize| (node % 70 / 7) % 2 == 1 && (node / 70 / 7) % 2 == 1;
    let weight = |i: usize, j: usize| if is_island(i) && is_island(j) { 1e8 } else { 1.0 };
    let extra = |i: usize| {
        grid.pattern()
            .row(i)
            .iter()
            .filter(|&&j| j as usize != i)
            .map(|&j| weight(i, j as usize) - 1.0)
            .sum::<f64>()
    };
    solved(
        &changed(&grid, |i, j, value| if i == j { value + extra(i) } else { -weight(i, j) }),
        &cg,
        35.0,
    );
}

fn multigrid_takes_parts_that_float(target: Target) {
    // Many small parts, a large one, and nodes that are alone.
    let Graph(mut edges, rows) = Graph::grid([20, 20, 10]);
    edges.retain(|&(i, j)| i.max(j) < 2400 || (i.min(j) >= 2400 && i / 5 == j / 5 && i < 3900));
    solved(&Graph(edges, rows).laplacian(), &amg(target, Method::Cg), 20.0);

    let a = Graph::grid([30, 30, 8]).laplacian();
    let nullspace = Some(DenseMatrix::from_column(vec![1.0; a.rows()]));
    let extras = Extras { nullspace, ..Extras::default() };
    let mut solver = Solver::with_extras(&a, &amg(target, Method::Cg), &extras).unwrap();
    assert!(iterations_of(&mut solver, &a) <= 18.0);
    assert!(solver.solve(&vec![1.0; a.rows()]).is_err());
}

fn multigrid_handles_what_does_not_coarsen(target: Target) {
    let (rows, cg) = (target.size(150, 100_000), amg(target, Method::Cg));
    for rows in [0, 1, rows] {
        let entries: Vec<_> = (0..rows as u32).map(|row| Triplet::new(row, row, 1.0)).collect();
        let identity = SparseMatrix::from_triplets((rows, rows), 1, &entries).unwrap();
        let b = solution_and_rhs::<f64>(&identity).1;
        let mut solver = Solver::new(&identity, &cg).unwrap();
        assert!(solver.solve(&b).unwrap().iter().zip(&b).all(|(x, b)| (x - b).abs() < 1e-8));
        assert_eq!(solver.report().levels, Some(vec![rows]));
    }
    // A hub, and a graph with no geometry, must not make the next level dense.
    let Graph(mut edges, nodes) = Graph::grid(target.size([20, 12, 1], [40, 40, 10]));
    edges.extend(Graph::arrow(nodes, 5).0);
    let mut scattered = Graph::scattered(target.size(130, 20_000), 4, &mut Random::new(1));
    scattered.0.extend(scattered.0.clone().into_iter().map(|(i, j)| (j, i)));
    for graph in [Graph(edges, nodes), scattered] {
        let a =
            changed(&graph.laplacian(), |i, j, value| if i == j { value + 1e-3 } else { value });
        assert!(solved(&a, &cg, 30.0).operator_complexity.unwrap() < 3.0);
    }
}

fn multigrid_gains_from_rigid_motions(target: Target) {
    let (a, side) = (from_gallery::<f64>("elasticity3d:14"), 15);
    let motion = |column: usize, row: usize| {
        // The solid lies far from the origin.
        let place = [row / 3 / side / side, row / 3 / side % side, row / 3 % side]
            .map(|at| 1e6 + at as f64);
        match (column, (row + 3 - column % 3) % 3) {
            (0..3, turn) => f64::from(turn == 0),
            (_, 0) => 0.0,
            (_, 1) => -place[(column + 2) % 3],
            _ => place[(column + 1) % 3],
        }
    };
    let values =
        (0..6 * a.rows()).map(|index| motion(index / a.rows(), index % a.rows())).collect();
    let near_nullspace = Some(DenseMatrix::new(a.rows(), 6, values).unwrap());
    let options = Options { method: Method::Auto, ..target.options() };
    let extras = Extras { near_nullspace, ..Extras::default() };
    let mut solver = Solver::with_extras(&a, &options, &extras).unwrap();
    let without = solved(&a, &amg(target, Method::Cg), 45.0).iterations.unwrap();
    assert!(iterations_of(&mut solver, &a) <= 0.7 * without);
    assert_eq!((solver.report().method, solver.report().precond), (Method::Cg, Precond::Amg));
}

fn multigrid_solves_random_graphs(target: Target) {
    check_property(24, (0..u64::MAX, 2..16usize, 1..4usize), |(seed, side, size)| {
        let mut random = Random::new(seed);
        let graph = Graph::faulted_grid([side, 9, 7], &mut random);
        solved(&graph.hermitian::<C64>(size, &mut random), &amg(target, Method::Cg), 40.0);
        solved(&graph.laplacian(), &amg(target, Method::Cg), 25.0);
    });
}

fn multigrid_repeats_at_any_thread_count(target: Target) {
    let a = from_gallery::<f64>("mesh2d:60000");
    let [one, two, four] = [1, 2, 4].map(|threads| {
        let mut options = Options { threads: Some(threads), ..amg(target, Method::Cg) };
        if target == Target::Cpu {
            options.device = DeviceChoice::Cpu;
        }
        Solver::new(&a, &options).unwrap().solve(&solution_and_rhs(&a).1).unwrap()
    });
    assert!(one == two && one == four);
}

fn multigrid_is_built_again_only_when_it_has_worn(target: Target) {
    let side = target.size(13, 80);
    let (along_x, along_y) = (anisotropic(side, [1.0, 1e-3]), anisotropic(side, [1e-3, 1.0]));
    let mut solver = Solver::new(&along_x, &amg(target, Method::Cg)).unwrap();
    // The pool is the card's, which other tests use too.
    let own_memory = |solver: &Solver<f64>| {
        let memory = solver.device().memory_use();
        (memory.used_bytes, memory.peak_bytes)
    };
    let (usual, allocations) = (iterations_of(&mut solver, &along_x), own_memory(&solver));
    let similar = anisotropic(side, [3.0, 2e-3]);
    solver.update(&similar).unwrap();
    assert!(iterations_of(&mut solver, &similar) <= usual + 1.0 && !solver.report().reanalyzed);
    assert_eq!(own_memory(&solver), allocations);

    // It is built again within the solve, or else by the next update.
    solver.update(&along_y).unwrap();
    assert!(iterations_of(&mut solver, &along_y) <= 4.0 * usual + 12.0);
    if !solver.report().reanalyzed {
        solver.update(&along_y).unwrap();
    }
    assert!(solver.report().reanalyzed && solver.report().why.contains("built again"));
    assert!(iterations_of(&mut solver, &along_y) <= usual + 3.0);

    if target != Target::Emulator {
        let fixed = Options { reanalyze: false, ..amg(target, Method::Cg) };
        let mut solver = Solver::new(&along_x, &fixed).unwrap();
        solver.update(&along_y).unwrap();
        assert!(iterations_of(&mut solver, &along_y) > 5.0 * usual && !solver.report().reanalyzed);

        // The same beside an operator.
        let product = along_y.clone();
        let operator = Operator::on_host(side * side, move |x: &[f64], y| {
            y.copy_from_slice(&product.multiply(x)?);
            Ok(())
        });
        let options = amg(target, Method::Cg);
        let mut solver =
            Solver::with_operator(&operator, &along_x, &options, &Extras::default()).unwrap();
        solver.update(&along_y).unwrap();
        assert!(iterations_of(&mut solver, &along_y) <= 120.0 && solver.report().reanalyzed);
    }
}

fn cpr_is_its_two_stages(target: Target) {
    // The pressure system is small enough to be inverted, and the pressure comes second.
    let a = with_pressure_at(&from_gallery("reservoir:5x4x3:3"), 1);
    let (rows, mut random) = (a.rows(), Random::new(3));
    let weights: Vec<f64> = (0..rows).map(|_| random.uniform(0.9, 1.1)).collect();
    let d: Vec<f64> = random.vector(rows).unwrap();
    let of_pressure = a.triplets().filter(|entry| entry.column % 3 == 1);
    let weighted = |entry: Triplet<f64>| {
        Triplet::new(entry.row / 3, entry.column / 3, weights[entry.row as usize] * entry.value)
    };
    let entries: Vec<_> = of_pressure.map(weighted).collect();
    let pressure = SparseMatrix::from_triplets((rows / 3, rows / 3), 1, &entries).unwrap();
    let sums: Vec<f64> = (0..rows / 3)
        .map(|cell| (3 * cell..3 * cell + 3).map(|row| weights[row] * d[row]).sum())
        .collect();
    let found = axeb::solve(&pressure, &sums).unwrap();
    let first: Vec<f64> =
        (0..rows).map(|row| if row % 3 == 1 { found[row / 3] } else { 0.0 }).collect();
    let left: Vec<f64> =
        d.iter().zip(a.multiply(&first).unwrap()).map(|(d, image)| d - image).collect();

    let extras = Extras { pressure_weights: Some(weights), ..Extras::default() };
    for (precond, second) in [
        (Precond::Cpr, crate::oracle::ilu0(&a, &left)),
        (Precond::CprDilu, crate::oracle::dilu(&a, &left)),
    ] {
        let options = Options { precond, ..cpr(target) };
        let applied =
            Preconditioner::with_extras(&a, &options, &extras).unwrap().apply(&d).unwrap();
        let expected: Vec<C64> =
            second.iter().zip(&first).map(|(second, first)| second + first).collect();
        assert_close(&applied, &expected, 1e-3, "CPR");

        let mut later = Preconditioner::new(&a, &options).unwrap();
        later.set_pressure_weights(extras.pressure_weights.as_ref().unwrap()).unwrap();
        later.update(&a).unwrap();
        assert_eq!(later.apply(&d).unwrap(), applied);
    }
    assert_eq!(solved(&a, &cpr(target), 8.0).pressure_index, Some(1));
}

/// The unknowns of each block, turned so that the first comes to `index`.
fn with_pressure_at(a: &SparseMatrix<f64>, index: usize) -> SparseMatrix<f64> {
    let (size, mut values) = (a.block_size(), a.values().to_vec());
    values.chunks_mut(size).for_each(|line| line.rotate_right(index));
    a.with_values(values).unwrap()
}

fn cpr_finds_the_pressure_and_halves_the_iterations(target: Target) {
    for (size, index) in [(2, 1), (3, 0), (4, 2), (9, 8)] {
        let a = with_pressure_at(&from_gallery(&format!("reservoir:20x30x8:{size}")), index);
        let plain = solved(&a, &Options { precond: Precond::Ilu0, ..cpr(target) }, 500.0);
        let report = solved(&a, &cpr(target), plain.iterations.unwrap() / 2.0);
        assert_eq!(report.pressure_index, Some(index));
        let told =
            Options { precond: Precond::Auto, pressure_index: Some(index as u32), ..cpr(target) };
        assert_eq!(solved(&a, &told, 20.0).iterations, report.iterations);
    }
}

fn auto_takes_multigrid_and_leaves_it(target: Target) {
    let auto = Options { method: Method::Auto, expected_solves: 10, ..target.options() };
    let chosen = |a: &SparseMatrix<f64>| solved(a, &auto, 400.0);
    assert_eq!(chosen(&from_gallery("poisson3d:70")).precond, Precond::Amg);
    assert_eq!(chosen(&from_gallery("reservoir:40x80x20:3")).precond, Precond::Cpr);
    let graph = Graph::grid([100, 30, 20]);
    let without_pressure =
        changed(&graph.matrix::<f64>(2, &mut Random::new(1)), |_, _, value| value.abs());
    assert_eq!(chosen(&without_pressure).precond, Precond::Ilu0);

    // Once the unknowns are scaled, constants are far from null.
    let a = from_gallery::<f64>("poisson3d:70");
    let mut solver = Solver::new(&a, &auto).unwrap();
    let mut random = Random::new(2);
    let scales: Vec<f64> = (0..a.rows()).map(|_| 2f64.powi(random.below(20) as i32)).collect();
    let scaled = changed(&a, |i, j, value| scales[i] * value * scales[j]);
    solver.update(&scaled).unwrap();
    iterations_of(&mut solver, &scaled);
    let report = solver.report();
    assert!(
        report.reanalyzed && report.levels.is_none() && report.why.contains("gave way"),
        "{}",
        report.why
    );
}

fn multigrid_refuses_what_it_cannot_use(target: Target) {
    let a = from_gallery::<f64>("reservoir:3x2x2:2");
    let near = |columns, value: f64| Extras {
        near_nullspace: Some(DenseMatrix::new(24, columns, vec![value; 24 * columns]).unwrap()),
        ..Extras::default()
    };
    let weights =
        |len, value: f64| Extras { pressure_weights: Some(vec![value; len]), ..Extras::default() };
    let (amg, cpr, none) = (amg(target, Method::Gmres), cpr(target), Extras::default());
    for (options, extras, words) in [
        (
            Options { pressure_index: Some(2), ..cpr.clone() },
            &none,
            "with blocks of 2 it cannot be 2",
        ),
        (Options { pressure_index: Some(0), ..amg.clone() }, &none, "for the preconditioner cpr"),
        (Options { method: Method::Cg, ..cpr.clone() }, &none, "not symmetric"),
        (Options { relaxation: 0.5, ..amg.clone() }, &none, "no relaxation"),
        (cpr.clone(), &near(1, 1.0), "a near-null space is for the preconditioner amg"),
        (amg.clone(), &near(2, 1.0), "column 1 of the near-null space"),
        (amg.clone(), &near(33, 1.0), "past the limit of 32"),
        (amg.clone(), &near(1, f64::NAN), "the near-null space"),
        (cpr.clone(), &weights(12, 1.0), "12 pressure weights, but the matrix has 24 rows"),
        (cpr.clone(), &weights(24, f64::INFINITY), "the pressure weights"),
    ] {
        let message = Solver::with_extras(&a, &options, extras).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
}

fn multigrid_keeps_its_budget(target: Target) {
    let a = from_gallery::<f64>(target.size("poisson2d:12", "poisson3d:40"));
    let within = |gpu_memory| Solver::new(&a, &Options { gpu_memory, ..amg(target, Method::Cg) });
    let solver = within(Budget::default()).unwrap();
    let (needed, taken) =
        (solver.report().peak_device_bytes.unwrap(), solver.device().memory_use().peak_bytes);
    assert!(
        (0.8 * needed as f64..=1.01 * needed as f64).contains(&(taken as f64)),
        "{needed}, {taken}"
    );
    within(Budget::of_bytes(needed)).unwrap();
    assert!(matches!(cause(within(Budget::of_bytes(needed - 1))), Cause::OutOfGpuMemory { .. }));
}

fn multigrid_outlives_any_failed_call(_: Target) {
    let emulator = Emulator::new(Specification { multiprocessors: 1, ..Default::default() });
    let options = Options { precond: Precond::Amg, ..on(&emulator.device().unwrap()) };
    let (a, none) = (anisotropic(11, [1.0, 0.5]), Extras::default());
    let d = solution_and_rhs(&a).1;
    let expected = Preconditioner::new(&a, &options).unwrap().apply(&d).unwrap();
    for successes in (0..).step_by(7) {
        let mut inverse = Preconditioner::analyze(&a, &options, &none).unwrap();
        emulator.fail_call_after(successes);
        let updated = inverse.update(&a);
        if emulator.call_off_failure() {
            return assert!(successes > 50);
        }
        assert_eq!(inverse.apply(&d).is_err(), updated.is_err());
        inverse.update(&a).unwrap();
        assert_eq!(inverse.apply(&d).unwrap(), expected);
    }
}
