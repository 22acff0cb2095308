//! Solves by sparse Cholesky.

use axeb::{
    Budget, C32, C64, Cause, DenseMatrix, Device, Method, Options, Ordering, Random, Scalar,
    Solver, SparseMatrix, Triangle,
};
use axeb_device::{Emulator, Specification};
use proptest::prelude::*;

use crate::oracle::{assert_close, backward_error, widen};
use crate::problems::{
    Graph, changed, from_gallery, from_rows, penalized_poisson, shuffled, solution_and_rhs,
};
use crate::{ALL, EMULATOR, GPUS, REAL, Target, cause, check_property, on, tests, unsolved};

tests! {
    ALL => [
        cholesky_solves_every_scalar_type,
        cholesky_solves_every_shape,
        cholesky_solves_random_systems,
        cholesky_takes_any_number_of_right_hand_sides,
        cholesky_solves_with_long_fronts,
        cholesky_updates_as_if_fresh,
        cholesky_takes_one_triangle,
        cholesky_refuses_what_is_not_symmetric_or_definite,
        a_dense_row_is_measured_as_any_other,
        cholesky_is_blind_to_scale,
        cholesky_tells_ill_conditioned_from_singular,
    ],
    REAL => [cholesky_solves_large_systems, cholesky_gives_the_same_bits_at_any_thread_count, cholesky_solves_no_inconsistent_system],
    GPUS => [cholesky_goes_out_of_core_with_the_same_bits],
    EMULATOR => [cholesky_needs_no_tensor_cores],
}

pub fn options(target: Target) -> Options {
    Options { method: Method::Cholesky, ..target.options() }
}

/// The factor alone must be good enough.
#[track_caller]
fn check_solve<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>) {
    let (_, b) = solution_and_rhs(a);
    let error = backward_error(a, &solver.solve(&b).unwrap(), &b);
    assert!(error <= 40.0 * T::EPSILON, "{} rows of {}: {error:e}", a.rows(), T::NAME);
    assert_eq!(solver.report().iterations, Some(0.0), "{} rows of {}", a.rows(), T::NAME);
}

#[track_caller]
fn check<T: Scalar>(options: &Options, graph: &Graph, size: usize) {
    let a = graph.hermitian::<T>(size, &mut Random::new(1));
    check_solve(&mut Solver::new(&a, options).unwrap(), &a);
}

/// Two cliques, which meet only through a third.
pub fn bridged_cliques(side: usize, bridge: usize) -> Graph {
    let rows = 2 * side + bridge;
    let are_joined = |&(i, j): &(usize, usize)| i >= 2 * side || i / side == j / side;
    Graph((0..rows).flat_map(|i| (0..i).map(move |j| (i, j))).filter(are_joined).collect(), rows)
}

fn check_scalars(options: &Options, graph: &Graph) {
    check::<f32>(options, graph, 1);
    check::<f64>(options, graph, 1);
    check::<C32>(options, graph, 1);
    check::<C64>(options, graph, 1);
}

fn cholesky_solves_every_scalar_type(target: Target) {
    let natural = Options { ordering: Ordering::Natural, ..options(target) };
    check_scalars(&natural, &target.size(bridged_cliques(67, 70), bridged_cliques(301, 530)));
    check_scalars(&options(target), &Graph::grid(target.size([4, 5, 3], [13, 12, 11])));
}

fn cholesky_needs_no_tensor_cores(_: Target) {
    let emulator = Emulator::new(Specification { capability: (7, 5).into(), ..Default::default() });
    let options = Options { method: Method::Cholesky, ..on(&emulator.device().unwrap()) };
    check_scalars(&options, &Graph::band(75, 75));
}

/// Graphs and block sizes at the edges of the fronts' tiles and windows.
pub fn shapes() -> Vec<(Graph, usize)> {
    let random = &mut Random::new(2);
    vec![
        (Graph::band(0, 0), 1),
        (Graph::band(1, 0), 1),
        (Graph::band(131, 0), 1),
        (Graph::band(40, 0), 3),
        (Graph::band(231, 1), 1),
        (Graph::band(33, 33), 1),
        (Graph::band(64, 64), 1),
        (Graph::band(129, 129), 1),
        (Graph::band(150, 70), 1),
        (Graph::arrow(700, 0), 1),
        (Graph::grid([9, 8, 1]), 2),
        (Graph::faulted_grid([5, 4, 3], random), 3),
        (Graph::scattered(200, 3, random), 1),
    ]
}

pub fn order_at_random(options: &mut Options, rows: usize, random: &mut Random) {
    match random.below(4) {
        0 => options.permutation = Some(shuffled(rows, random)),
        1 => options.ordering = Ordering::Natural,
        2 => options.ordering = Ordering::NestedDissection,
        _ => {}
    }
}

fn cholesky_solves_every_shape(target: Target) {
    let shapes = shapes();
    let orderings = [Ordering::Auto, Ordering::NestedDissection, Ordering::MinimumDegree];
    for ordering in target.size(&orderings[..2], &orderings) {
        let options = Options { ordering: *ordering, ..options(target) };
        shapes.iter().for_each(|(graph, size)| check::<f64>(&options, graph, *size));
    }
}

fn cholesky_solves_random_systems(target: Target) {
    let inputs = (1..target.size(50, 300usize), 0..6usize, 1..4usize, any::<u64>());
    check_property(target.size(8, 150), inputs, |(rows, per_row, size, seed)| {
        let random = &mut Random::new(seed);
        let mut options = options(target);
        order_at_random(&mut options, rows * size, random);
        check::<C64>(&options, &Graph::scattered(rows, per_row, random), size);
    });
}

fn cholesky_solves_large_systems(target: Target) {
    for name in ["poisson2d:150", "poisson3d:23", "elasticity3d:11", "mesh2d:20000", "mesh3d:9000"]
    {
        let a = from_gallery::<f64>(name);
        for ordering in [Ordering::MinimumDegree, Ordering::NestedDissection] {
            check_solve(
                &mut Solver::new(&a, &Options { ordering, ..options(target) }).unwrap(),
                &a,
            );
        }
    }
    for graph in [Graph::band(50_000, 0), Graph::band(50_000, 1), Graph::arrow(50_000, 7)] {
        let a = graph.hermitian::<f64>(1, &mut Random::new(3));
        let mut solver = Solver::new(&a, &options(target)).unwrap();
        check_solve(&mut solver, &a);
        assert!(solver.report().factor_bytes.unwrap() <= 400 * a.rows());
    }
}

fn cholesky_takes_any_number_of_right_hand_sides(target: Target) {
    fn check<T: Scalar>(target: Target, counts: &[usize]) {
        let random = &mut Random::new(4);
        let a = Graph::grid(target.size([4, 4, 5], [9, 10, 8])).hermitian::<T>(1, random);
        let (rows, mut solver) = (a.rows(), Solver::new(&a, &options(target)).unwrap());
        for &count in counts {
            let b = DenseMatrix::new(rows, count, random.vector(rows * count).unwrap()).unwrap();
            let x = solver.solve_many(&b).unwrap();
            for column in 0..count {
                assert!(
                    backward_error(&a, x.column(column), b.column(column)) <= 40.0 * T::EPSILON
                );
            }
            assert!(count == 0 || solver.report().iterations == Some(0.0));
            let [b, mut on_device] = [(); 2].map(|()| solver.device().upload(b.values()).unwrap());
            solver.solve_many_on_device(&b, &mut on_device).unwrap();
            assert!(on_device.to_vec().unwrap() == x.values(), "{count} columns");
        }
    }
    check::<f64>(target, &[1, 33, target.size(2, 1000), 0]);
    check::<f32>(target, &[9]);
    check::<C64>(target, &[3]);
}

/// A GPU inverts their diagonal blocks as it solves.
fn cholesky_solves_with_long_fronts(target: Target) {
    fn check<T: Scalar>(target: Target, count: usize) {
        let random = &mut Random::new(5);
        let a = Graph::band(261, 261).hermitian::<T>(1, random);
        let size = |row: usize| 10f64.powi(row as i32 % 9 - 4);
        let a = changed(&a, |i, j, value| value.scaled(size(i) * size(j)));
        let options = Options { rtol: Some(0.5), ..options(target) };
        let mut solver = Solver::new(&a, &options).unwrap();
        let exact: Vec<T> = random.vector(a.rows()).unwrap();
        let x = Vec::from_iter((0..a.rows()).map(|row| exact[row].scaled(1.0 / size(row))));
        let b = DenseMatrix::new(a.rows(), count, a.multiply(&x).unwrap().repeat(count)).unwrap();
        let found = solver.solve_many(&b).unwrap();
        assert_eq!(solver.report().iterations, Some(0.0));
        for (place, value) in found.values().iter().enumerate() {
            let row = place % a.rows();
            let error = (value.scaled(size(row)) - exact[row]).abs();
            assert!(error <= 100.0 * T::EPSILON, "row {row} of {}: {error:e}", T::NAME);
        }
    }
    check::<f32>(target, 1);
    check::<f64>(target, 1);
    check::<f64>(target, target.size(32, 64));
}

fn cholesky_updates_as_if_fresh(target: Target) {
    let (graph, random) = (Graph::grid([4, 3, 3]), &mut Random::new(5));
    let [first, second] = [(); 2].map(|()| graph.hermitian::<f64>(2, random));
    let b = random.vector(first.rows()).unwrap();
    let fresh =
        |a: &SparseMatrix<f64>| Solver::new(a, &options(target)).unwrap().solve(&b).unwrap();
    let mut solver = Solver::new(&first, &options(target)).unwrap();
    let held = solver.device().memory_use().peak_bytes;
    solver.update(&second).unwrap();
    assert_eq!(solver.solve(&b).unwrap(), fresh(&second));
    solver.update_shifted(&first, 2.5).unwrap();
    let shifted =
        changed(&first, |row, column, value| if row == column { value + 2.5 } else { value });
    assert_eq!(solver.solve(&b).unwrap(), fresh(&shifted));
    assert_eq!(solver.device().memory_use().peak_bytes, held);

    assert!(solver.update(&graph.hermitian(1, random)).is_err());
    assert!(solver.update_shifted(&first, f64::NAN).is_err());
    assert_eq!(solver.solve(&b).unwrap(), fresh(&shifted));
    assert!(matches!(
        cause(solver.update_shifted(&first, -1e3)),
        Cause::NotPositiveDefinite { .. }
    ));
    assert!(solver.solve(&b).unwrap_err().to_string().contains("update again"));
    assert!(solver.solve_from(&b, &b).unwrap_err().to_string().contains("update again"));
    solver.update_on_device(&solver.device().upload(first.values()).unwrap()).unwrap();
    assert_eq!(solver.solve(&b).unwrap(), fresh(&first));

    let no_diagonal = from_rows(1, [[0.0, 1.0], [1.0, 0.0]]);
    let x = Solver::new(&no_diagonal, &Options { shift: 2.0, ..options(target) })
        .unwrap()
        .solve(&[4.0, 5.0]);
    assert_close(&x.unwrap(), &widen(&[1.0, 2.0]), 1e-15, "a shifted diagonal");
}

fn cholesky_takes_one_triangle(target: Target) {
    for (triangle, size) in
        [(Triangle::Lower, 1), (Triangle::Upper, 1), (Triangle::Lower, 3), (Triangle::Upper, 2)]
    {
        let a = Graph::grid([3, 3, 2]).hermitian::<C64>(size, &mut Random::new(6));
        let is_kept = |row: u32, column: u32| {
            row == column || (row > column) == (triangle == Triangle::Lower)
        };
        let entries: Vec<_> =
            a.triplets().filter(|entry| is_kept(entry.row, entry.column)).collect();
        let half = SparseMatrix::from_triplets((a.rows(), a.rows()), size, &entries).unwrap();
        let options = Options { triangle: Some(triangle), ..options(target) };
        check_solve(&mut Solver::new(&half, &options).unwrap(), &a);
        check_solve(&mut Solver::new(&a, &options).unwrap(), &a);

        let (exact, b) = solution_and_rhs(&a);
        let x = Solver::new(&half, &Options { method: Method::Cg, ..options }).unwrap().solve(&b);
        assert_close(&x.unwrap(), &exact, 1e-6, "CG on a triangle");
    }
}

fn cholesky_refuses_what_is_not_symmetric_or_definite(target: Target) {
    let refusal = |a: &SparseMatrix<f64>, triangle| {
        cause(Solver::new(a, &Options { triangle, ..options(target) }))
    };
    for (rows, triangle) in [
        ([[2.0, 0.0], [1.0, 2.0]], None),
        ([[2.0, 0.0], [1.0, 2.0]], Some(Triangle::Upper)),
        ([[1.0, 1.0], [-1.0, 1.0]], None),
        ([[1.0, 0.5], [0.25, 1.0]], Some(Triangle::Lower)),
        ([[1.0, 0.5], [0.5 + 1e-11, 1.0]], None),
    ] {
        let Cause::NotHermitian { row, column, .. } = refusal(&from_rows(1, rows), triangle) else {
            panic!("{rows:?}")
        };
        assert_eq!(row + column, 1);
    }
    let nearly = from_rows(1, [[1e4, 0.5], [0.5 + 1e-13, 1e-4]]);
    let x = Solver::new(&nearly, &options(target)).unwrap().solve(&[1e4 + 0.5, 0.5001]).unwrap();
    assert_close(&x, &widen(&[1.0, 1.0]), 1e-7, "a nearly symmetric matrix");

    assert!(matches!(
        refusal(&from_rows(1, [[1.0, 2.0], [2.0, 1.0]]), None),
        Cause::NotPositiveDefinite { .. }
    ));
    assert_eq!(refusal(&from_rows(1, [[0.0]]), None), Cause::NotPositiveDefinite { row: 0 });
    let a = target
        .size(bridged_cliques(35, 31), bridged_cliques(270, 20))
        .hermitian::<f64>(1, &mut Random::new(7));
    for (bad, value) in [(3, -1.0), (a.rows() / 2, 0.0), (a.rows() - 9, -1e300)] {
        let a =
            changed(&a, |row, column, old| if (row, column) == (bad, bad) { value } else { old });
        assert_eq!(refusal(&a, None), Cause::NotPositiveDefinite { row: bad });
    }

    let mut solver = Solver::new(&nearly, &options(target)).unwrap();
    let nan = f64::from_bits(u64::MAX);
    assert_eq!(
        cause(solver.solve(&[1.0, nan])),
        Cause::VectorNotFinite { vector: "b", row: 1, precision: "f64" }
    );
    assert!(matches!(
        cause(solver.update_values(&[1.0, nan, 0.0, 1.0])),
        Cause::EntryNotFinite { row: 0, column: 1, .. }
    ));
}

fn a_dense_row_is_measured_as_any_other(target: Target) {
    let a = Graph::arrow(600, 333).hermitian::<C64>(2, &mut Random::new(12));
    let (exact, b) = solution_and_rhs(&a);
    let mut solver = Solver::new(&a, &Options { max_iter: 0, ..options(target) }).unwrap();
    let x0: Vec<C64> = exact.iter().map(|value| value * 1.5).collect();
    let report = unsolved(solver.solve_from(&b, &x0)).report;
    assert!((report.relative_residual.unwrap() - 0.5).abs() < 1e-14);
    assert!((report.backward_error.unwrap() / backward_error(&a, &x0, &b) - 1.0).abs() < 1e-12);

    let mut values = changed(
        &a,
        |row, column, value| if (row, column) == (667, 1100) { value * 2.0 } else { value },
    )
    .values()
    .to_vec();
    assert!(matches!(
        cause(solver.update_values(&values)),
        Cause::NotHermitian { row: 667, column: 1100, .. }
    ));
    let index = (0..values.len()).find(|&index| a.pattern().place_of_value(2, index) == (666, 91));
    values[index.unwrap()].im = f64::INFINITY;
    assert!(matches!(
        cause(solver.update_values(&values)),
        Cause::EntryNotFinite { row: 666, column: 91, .. }
    ));
}

fn cholesky_is_blind_to_scale(target: Target) {
    let a = Graph::grid([4, 4, 2]).hermitian::<f64>(1, &mut Random::new(8));
    let (exact, b) = solution_and_rhs(&a);
    for scale in [1e-300, 1e-150, 1e150, 1e300] {
        let mut solver =
            Solver::new(&changed(&a, |_, _, value| value * scale), &options(target)).unwrap();
        let scaled: Vec<f64> = b.iter().map(|value| value * scale).collect();
        assert_close(&solver.solve(&scaled).unwrap(), &widen(&exact), 1e-14, "a scaled system");
        assert_eq!(solver.solve(&vec![0.0; b.len()]).unwrap(), vec![0.0; b.len()]);
    }
    if target != Target::Emulator {
        let (a, mut solver) =
            (penalized_poisson(), Solver::new(&penalized_poisson(), &options(target)).unwrap());
        let (exact, b) = solution_and_rhs(&a);
        assert_close(&solver.solve(&b).unwrap(), &widen(&exact), 1e-10, "penalty rows");
    }
}

fn cholesky_tells_ill_conditioned_from_singular(target: Target) {
    let random = &mut Random::new(9);
    for shape in [[2, 1, 1], [3, 2, 1], [5, 4, 1], [7, 3, 2], target.size([4, 4, 3], [40, 41, 1])] {
        let laplacian = changed(&Graph::grid(shape).laplacian(), |_, _, value| value * 0.7);
        let b: Vec<f64> = (0..laplacian.rows()).map(|_| random.uniform(0.5, 1.5)).collect();
        let mut solver =
            Solver::new(&laplacian, &Options { shift: 1e-11, ..options(target) }).unwrap();
        let shifted = axeb::whole_matrix(&laplacian, None, 1e-11).unwrap();
        assert!(backward_error(&shifted, &solver.solve(&b).unwrap(), &b) <= 1e-15);
        assert!((1e10..1e13).contains(&solver.report().equilibrated_condition.unwrap()));

        match solver.update_shifted(&laplacian, 0.0) {
            Ok(()) => drop(unsolved(solver.solve(&b))),
            refused => assert!(matches!(cause(refused), Cause::NotPositiveDefinite { .. })),
        }
    }
}

fn cholesky_solves_no_inconsistent_system(target: Target) {
    fn check<T: Scalar>(options: &Options, a: &SparseMatrix<f64>) {
        let b: Vec<T> = (0..a.rows()).map(|row| if row == 0 { T::ONE } else { T::ZERO }).collect();
        match Solver::new(&a.cast::<T>().unwrap(), options) {
            Ok(mut solver) => drop(unsolved(solver.solve(&b))),
            refused => assert!(matches!(cause(refused), Cause::NotPositiveDefinite { .. })),
        }
    }
    let options = options(target);
    for size in 2..160 {
        // Two unknowns that are the same, beside a chain that draws a condition estimate away.
        let chain =
            changed(&Graph::band(300, 1).laplacian(), |row, column, value| match row.min(column) {
                0 | 1 => {
                    if row.max(column) < 2 {
                        size as f64
                    } else {
                        0.0
                    }
                }
                _ => {
                    if row == column {
                        2.01
                    } else {
                        value
                    }
                }
            });
        for a in [chain, Graph::band(size, size).laplacian()] {
            check::<f64>(&options, &a);
            check::<f32>(&options, &a);
        }
    }
}

fn cholesky_gives_the_same_bits_at_any_thread_count(target: Target) {
    let a = from_gallery::<f64>("poisson3d:25");
    let (_, b) = solution_and_rhs(&a);
    let solve = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let device = if target == Target::Cpu {
                Device::cpu(Some(threads)).unwrap()
            } else {
                target.device()
            };
            let options = Options {
                method: Method::Cholesky,
                ordering: Ordering::NestedDissection,
                ..on(&device)
            };
            Solver::new(&a, &options).unwrap().solve(&b).unwrap()
        })
    };
    let alone = solve(1);
    assert!(alone == solve(2) && alone == solve(4));
}

fn cholesky_goes_out_of_core_with_the_same_bits(target: Target) {
    let a = match target {
        Target::Emulator => bridged_cliques(66, 140).hermitian::<f64>(1, &mut Random::new(10)),
        _ => from_gallery("poisson3d:30"),
    };
    let options =
        || Options { ordering: target.size(Ordering::Natural, Ordering::Auto), ..options(target) };
    let within =
        |bytes| Solver::new(&a, &Options { gpu_memory: Budget::of_bytes(bytes), ..options() });
    let mut resident = Solver::new(&a, &options()).unwrap();
    let (lower, ample) =
        (resident.factor().unwrap().lower().unwrap(), resident.report().peak_device_bytes.unwrap());
    let mut just_resident = within(ample).unwrap();
    let b = DenseMatrix::new(a.rows(), 3, Random::new(11).vector(3 * a.rows()).unwrap()).unwrap();
    assert!(just_resident.solve_many(&b).unwrap() == resident.solve_many(&b).unwrap());
    assert_eq!(just_resident.report().out_of_core, Some(false));
    assert!(just_resident.device().memory_use().peak_bytes <= ample);

    let Cause::OutOfGpuMemory { shortage: Some(least), .. } = cause(within(1000)) else {
        panic!("no figure")
    };
    assert!(least.needed < ample);
    for bytes in [least.needed, (least.needed + ample) / 2] {
        let mut solver = within(bytes).unwrap();
        assert_eq!(solver.report().out_of_core, Some(true));
        assert!(solver.device().memory_use().peak_bytes <= bytes);
        check_solve(&mut solver, &a);
        assert!(solver.factor().unwrap().lower().unwrap() == lower);
    }
}
