//! LDL' and LU.

use axeb::{
    Budget, C32, C64, Cause, DenseMatrix, Device, DeviceChoice, Inertia, Method, Options, Ordering,
    Part, Random, Scalar, Solver, SparseMatrix, Triangle, Triplet,
};
use axeb_device::{Emulator, Specification};
use proptest::prelude::*;

use crate::cholesky::{bridged_cliques, order_at_random, shapes};
use crate::oracle::{self, backward_error, transposed};
use crate::problems::{Graph, changed, from_gallery, from_rows, shuffled, solution_and_rhs};
use crate::{ALL, EMULATOR, GPUS, REAL, Target, cause, check_property, on, tests};

tests! {
    ALL => [
        pivoted_factors_take_every_scalar_type,
        pivoted_factors_take_every_shape,
        pivoted_factors_take_random_systems,
        pivots_are_chosen_within_a_window,
        saddle_points_need_no_perturbation,
        pivoted_factors_solve_many_and_transposed_systems,
        pivoted_factors_are_blind_to_scale,
        ldlt_takes_a_triangle_and_refuses_an_asymmetric_matrix,
    ],
    REAL => [pivoted_factors_solve_large_systems, pivoted_factors_give_the_same_bits_at_any_thread_count],
    GPUS => [pivoted_factors_go_out_of_core],
    EMULATOR => [pivoted_factors_need_no_tensor_cores],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hermitian,
    Symmetric,
    General,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Hermitian, Self::Symmetric, Self::General];

    fn of<T: Scalar>() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|&kind| T::IS_COMPLEX || kind != Self::Symmetric)
    }

    pub fn options(self, options: &Options) -> Options {
        Options {
            method: if self == Self::General { Method::Lu } else { Method::Ldlt },
            ..options.clone()
        }
    }

    /// The matrix of this kind that has these entries, and for a symmetric kind their mirror images.
    pub fn assemble<T: Scalar>(
        self,
        (rows, size): (usize, usize),
        entries: &[Triplet<T>],
    ) -> SparseMatrix<T> {
        let image = |entry: &Triplet<T>| {
            let value = if self == Self::Hermitian { entry.value.conj() } else { entry.value };
            Triplet::new(entry.column, entry.row, value)
        };
        let with_image = |entry: &Triplet<T>| {
            [*entry, image(entry)].into_iter().take(if self == Self::General { 1 } else { 2 })
        };
        SparseMatrix::from_triplets(
            (rows, rows),
            size,
            &entries.iter().flat_map(with_image).collect::<Vec<_>>(),
        )
        .unwrap()
    }

    /// Well conditioned. A symmetric one has pivots of both signs.
    fn matrix<T: Scalar>(self, graph: &Graph, size: usize, random: &mut Random) -> SparseMatrix<T> {
        if self == Self::General {
            return graph.matrix(size, random);
        }
        let definite = graph.hermitian::<T>(size, random);
        let lower = definite.triplets().filter(|entry| entry.row >= entry.column).map(|entry| {
            let is_negated = entry.row == entry.column && random.below(2) == 0;
            Triplet { value: if is_negated { -entry.value } else { entry.value }, ..entry }
        });
        self.assemble((definite.rows(), size), &lower.collect::<Vec<_>>())
    }
}

/// The factor alone must be good to so many epsilons.
#[track_caller]
fn check_factor<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>, epsilons: f64) {
    assert_eq!(solver.report().perturbed_pivots, Some(0));
    for (part, a) in [(Part::Whole, a), (Part::Adjoint, &transposed(a, true))] {
        let b = solution_and_rhs(a).1;
        let mut x = b.clone();
        solver.factor().unwrap().solve(part, &mut x).unwrap();
        let error = backward_error(a, &x, &b) / T::EPSILON;
        assert!(
            error <= epsilons,
            "{} rows of {}, {}, {part:?}: {error:e}",
            a.rows(),
            T::NAME,
            solver.report().method
        );
    }
}

#[track_caller]
fn check<T: Scalar>(options: &Options, graph: &Graph, size: usize) {
    for kind in Kind::of::<T>() {
        let a = kind.matrix::<T>(graph, size, &mut Random::new(1));
        check_factor(&mut Solver::new(&a, &kind.options(options)).unwrap(), &a, 40.0);
    }
}

fn check_scalars(options: &Options, graph: &Graph) {
    check::<f32>(options, graph, 1);
    check::<f64>(options, graph, 1);
    check::<C32>(options, graph, 1);
    check::<C64>(options, graph, 1);
}

fn pivoted_factors_take_every_scalar_type(target: Target) {
    let natural = Options { ordering: Ordering::Natural, ..target.options() };
    check_scalars(&natural, &target.size(bridged_cliques(67, 70), bridged_cliques(301, 530)));
    check_scalars(&target.options(), &Graph::grid(target.size([4, 3, 3], [13, 12, 11])));
}

fn pivoted_factors_need_no_tensor_cores(_: Target) {
    let emulator = Emulator::new(Specification { capability: (7, 5).into(), ..Default::default() });
    check_scalars(&on(&emulator.device().unwrap()), &Graph::band(75, 75));
}

fn pivoted_factors_take_every_shape(target: Target) {
    let shapes = shapes();
    shapes.iter().for_each(|(graph, size)| check::<f64>(&target.options(), graph, *size));
}

fn pivoted_factors_take_random_systems(target: Target) {
    let inputs = (1..target.size(50, 300usize), 0..6usize, 1..4usize, any::<u64>());
    check_property(target.size(6, 100), inputs, |(rows, per_row, size, seed)| {
        let (random, mut options) = (&mut Random::new(seed), target.options());
        order_at_random(&mut options, rows * size, random);
        check::<C64>(&options, &Graph::scattered(rows, per_row, random), size);
    });
}

/// The analysis sees the identity, so no matching helps the values that follow.
fn pivots_are_chosen_within_a_window(target: Target) {
    fn check_window<T: Scalar>(target: Target, rows: u32, has_diagonal: bool) {
        let random = &mut Random::new(rows.into());
        for kind in Kind::of::<T>() {
            let places = (0..rows).flat_map(|i| (0..rows).map(move |j| (i, j)));
            let entries = places.map(|(i, j)| {
                Triplet::new(i, j, if i != j || has_diagonal { random.scalar() } else { T::ZERO })
            });
            let a = kind.assemble((rows as usize, 1), &entries.collect::<Vec<_>>());
            let unit = if kind == Kind::Symmetric { T::from_parts(0.0, 1.0) } else { T::ONE };
            let identity = changed(&a, |i, j, _| if i == j { unit } else { T::ZERO });
            let mut solver = Solver::new(
                &identity,
                &Options { reanalyze: false, ..kind.options(&target.options()) },
            )
            .unwrap();
            solver.update(&a).unwrap();
            check_factor(&mut solver, &a, 60.0);
            check_figures(&mut solver, &a, kind);
        }
    }
    for (rows, has_diagonal) in [(2, false), (7, true), (19, false), (32, false), (32, true)] {
        check_window::<f64>(target, rows, has_diagonal);
        check_window::<C64>(target, rows, has_diagonal);
    }
}

#[track_caller]
pub fn check_figures<T: Scalar>(solver: &mut Solver<T>, a: &SparseMatrix<T>, kind: Kind) {
    let (expected, mut factor) = (oracle::eliminate(a), solver.factor().unwrap());
    let found = factor.determinant().unwrap();
    assert!(Scalar::abs(found.sign - expected.sign) < 1e-6, "{kind:?}: {found:?}");
    assert!((found.logarithm - expected.logarithm).abs() < 1e-6, "{kind:?}: {found:?}");
    if kind == Kind::Hermitian {
        let positive = oracle::eigenvalues(a).into_iter().filter(|&value| value > 0.0).count();
        assert_eq!(
            factor.inertia().unwrap(),
            Inertia { positive, negative: a.rows() - positive, zero: 0 }
        );
    }
}

/// `[[H, B'], [B, 0]]`, where `H` is zero on every `gap`th diagonal entry.
fn saddle_point<T: Scalar>(graph: &Graph, gap: u32, random: &mut Random) -> SparseMatrix<T> {
    let (b, rows) = (graph.matrix::<T>(1, random), graph.1 as u32);
    let mut entries: Vec<_> =
        b.triplets().map(|entry| Triplet { row: entry.row + rows, ..entry }).collect();
    entries.extend(
        (0..rows).filter(|row| row % gap > 0).map(|row| Triplet::new(row, row, T::from_real(9.0))),
    );
    Kind::Hermitian.assemble((2 * graph.1, 1), &entries)
}

fn saddle_points_need_no_perturbation(target: Target) {
    let (random, options) = (&mut Random::new(3), Kind::Hermitian.options(&target.options()));
    let graph = Graph::grid(target.size([5, 4, 3], [12, 11, 10]));
    for gap in [1, 3, u32::MAX] {
        let a = saddle_point::<C64>(&graph, gap, random);
        for options in [
            options.clone(),
            Options { permutation: Some(shuffled(a.rows(), random)), ..options.clone() },
        ] {
            let mut solver = Solver::new(&a, &options).unwrap();
            check_factor(&mut solver, &a, 1e3);
            let inertia = solver.factor().unwrap().inertia().unwrap();
            assert_eq!(inertia, Inertia { positive: graph.1, negative: graph.1, zero: 0 });
        }
    }
}

fn pivoted_factors_solve_many_and_transposed_systems(target: Target) {
    let random = &mut Random::new(4);
    let graph = Graph::faulted_grid(target.size([4, 3, 2], [9, 8, 7]), random);
    for kind in Kind::ALL {
        let first = kind.matrix::<C64>(&graph, 2, random);
        let mut solver = Solver::new(&first, &kind.options(&target.options())).unwrap();
        for a in [
            first.clone(),
            changed(&first, |i, j, value| value.scaled(if i == j { 2.0 } else { 0.7 })),
        ] {
            solver.update(&a).unwrap();
            let b = solution_and_rhs(&a).1;
            for part in [Part::Transpose, Part::Transpose, Part::Adjoint] {
                let x = solver.solve_with(part, &b).unwrap();
                assert!(backward_error(&transposed(&a, part == Part::Adjoint), &x, &b) < 1e-14);
                assert_eq!(solver.report().iterations, Some(0.0), "{kind:?}, {part:?}");
            }
        }
        solver.update(&first).unwrap();
        for count in [1, target.size(9, 33), target.size(2, 1000)] {
            let b =
                DenseMatrix::new(first.rows(), count, random.vector(first.rows() * count).unwrap())
                    .unwrap();
            let x = solver.solve_many(&b).unwrap();
            assert!((0..count).all(|column| backward_error(
                &first,
                x.column(column),
                b.column(column)
            ) < 1e-14));
            assert_eq!(
                (solver.report().iterations, solver.report().reanalyzed),
                (Some(0.0), false)
            );
        }
        assert!(matches!(cause(solver.factor().unwrap().lower()), Cause::Invalid(_)));
    }
    let a = from_rows(1, [[1.0, 1e3, 0.0], [0.0, 1.0, 0.0], [0.0, 1e3, 1.0]]);
    let mut solver = Solver::new(&a, &Kind::General.options(&target.options())).unwrap();
    assert!(
        (solver.factor().unwrap().condition_estimate().unwrap() / 2001f64.powi(2) - 1.0).abs()
            < 1e-12
    );
}

fn pivoted_factors_are_blind_to_scale(target: Target) {
    let random = &mut Random::new(5);
    for kind in [Kind::Hermitian, Kind::General] {
        let a = kind.matrix::<f64>(&Graph::grid([4, 3, 2]), 2, random);
        let (exact, options) = (solution_and_rhs(&a).0, kind.options(&target.options()));
        let mut updated = Solver::new(&a, &options).unwrap();
        for scale in [1e-150, 1e150] {
            let scaled = changed(&a, |_, _, value| value * scale);
            updated.update(&scaled).unwrap();
            for solver in [&mut updated, &mut Solver::new(&scaled, &options).unwrap()] {
                let x = solver.solve(&solution_and_rhs(&scaled).1).unwrap();
                oracle::assert_close(&x, &oracle::widen(&exact), 1e-14, "x");
                assert_eq!(
                    (solver.report().perturbed_pivots, solver.report().reanalyzed),
                    (Some(0), false)
                );
            }
        }
    }
}

fn ldlt_takes_a_triangle_and_refuses_an_asymmetric_matrix(target: Target) {
    let options = Kind::Hermitian.options(&target.options());
    let lower = from_rows(1, [[0.0, 0.0], [3.0, 0.0]]);
    assert!(matches!(cause(Solver::new(&lower, &options)), Cause::NotHermitian { .. }));
    let mut solver =
        Solver::new(&lower, &Options { triangle: Some(Triangle::Lower), ..options.clone() })
            .unwrap();
    oracle::assert_close(
        &solver.solve(&[6.0, 3.0]).unwrap(),
        &oracle::widen(&[1.0, 2.0]),
        1e-15,
        "x",
    );
    solver.update_shifted(&lower, 1.0).unwrap();
    oracle::assert_close(
        &solver.solve(&[7.0, 5.0]).unwrap(),
        &oracle::widen(&[1.0, 2.0]),
        1e-15,
        "x",
    );

    let swap = from_rows(1, [[0.0, 3.0], [3.0, 0.0]]);
    let mut solver = Solver::new(&swap, &options).unwrap();
    assert!(cause(solver.update_shifted(&swap, 1.0)).to_string().contains("whole diagonal"));
    assert!(solver.solve(&[6.0, 3.0]).is_ok());
}

fn pivoted_factors_solve_large_systems(target: Target) {
    fn check_large<T: Scalar>(target: Target, a: &SparseMatrix<T>, method: Method) {
        let mut solver =
            Solver::new(a, &Options { method: Method::Direct, ..target.options() }).unwrap();
        assert_eq!(solver.report().method, method);
        check_factor(&mut solver, a, 1e5);
    }
    check_large(target, &from_gallery::<f64>("kkt:14"), Method::Ldlt);
    check_large(target, &from_gallery::<f64>("convdiff3d:24"), Method::Lu);
    check_large(target, &from_gallery::<C64>("helmholtz3d:20"), Method::Ldlt);
    for graph in [Graph::band(100_000, 1), Graph::arrow(50_000, 7)] {
        check::<f64>(&target.options(), &graph, 1);
    }
}

fn pivoted_factors_give_the_same_bits_at_any_thread_count(target: Target) {
    for name in ["kkt:14", "convdiff3d:20"] {
        let a = from_gallery::<f64>(name);
        let solve = |threads| {
            let device = if target == Target::Cpu {
                Device::cpu(Some(threads)).unwrap()
            } else {
                target.device()
            };
            let options = Options {
                method: Method::Direct,
                device: DeviceChoice::Open(device),
                ..Options::default()
            };
            Solver::new(&a, &options).unwrap().solve(&solution_and_rhs(&a).1).unwrap()
        };
        assert!(solve(1) == solve(2) && solve(1) == solve(4));
    }
}

fn pivoted_factors_go_out_of_core(target: Target) {
    let graph = target.size(bridged_cliques(66, 140), Graph::grid([30, 29, 28]));
    for kind in [Kind::Hermitian, Kind::General] {
        let a = kind.matrix::<f64>(&graph, 1, &mut Random::new(7));
        let options = Options {
            ordering: target.size(Ordering::Natural, Ordering::Auto),
            ..kind.options(&target.options())
        };
        let mut resident = Solver::new(&a, &options).unwrap();
        let report = resident.report().clone();
        let budget =
            Budget::of_bytes(report.peak_device_bytes.unwrap() - report.factor_bytes.unwrap() / 4);
        let mut solver = Solver::new(&a, &Options { gpu_memory: budget, ..options }).unwrap();
        assert_eq!(solver.report().out_of_core, Some(true));
        check_factor(&mut solver, &a, 40.0);
        let determinant =
            |solver: &mut Solver<f64>| solver.factor().unwrap().determinant().unwrap();
        assert_eq!(determinant(&mut solver), determinant(&mut resident));
    }
}
