//! On one device.

use axeb::{C32, C64, DenseSolver, Device, DeviceChoice, Method, Options, Part, Scalar, Storage};
use axeb_device::{Emulator, Specification, Version};

use super::{check_solves, definite, eliminate, in_tiles, matrix, options, random};
use crate::oracle::{assert_close, widen};
use crate::{ALL, EMULATOR, REAL, Target, check_property, tests};

tests! {
    ALL => [
        dense_lu_of_any_shape_is_that_of_plain_elimination,
        dense_ties_and_zero_columns_are_pivoted_as_in_lapack,
        dense_systems_are_solved_in_every_type,
        dense_figures_are_those_of_the_matrix,
        dense_values_may_lie_either_way,
    ],
    REAL => [dense_panels_of_every_width_agree, dense_results_repeat],
    EMULATOR => [dense_kernels_serve_old_and_roomy_cards],
}

#[track_caller]
fn check_lu<T: Scalar>(shape: (usize, usize), options: &Options) {
    check_lu_on::<T>(&[], shape, options);
}

#[track_caller]
pub(super) fn check_lu_on<T: Scalar>(devices: &[Device], shape: (usize, usize), options: &Options) {
    let a = random::<T>(shape, 1);
    let write =
        |matrix: &mut axeb::DealtMatrix<T>| matrix.write(a.values(), Storage::ByColumns(shape.0));
    let (factors, (packed, pivots)) =
        (axeb::lu_with(shape, devices, options, write).unwrap(), eliminate(&a));
    assert_eq!((factors.pivots, factors.singular_column), (pivots, None), "{shape:?}");
    assert_close(factors.packed.values(), &packed, 1e4 * T::EPSILON, &format!("{shape:?}"));
}

fn dense_lu_of_any_shape_is_that_of_plain_elimination(target: Target) {
    let options = &options(target);
    for shape in [
        (0, 0),
        (0, 3),
        (3, 0),
        (1, 1),
        (1, 40),
        (40, 1),
        (33, 70),
        (300, 35),
        (600, 9),
        (2500, 17),
    ] {
        check_lu::<f64>(shape, options);
    }
    for shape in [(35, 35), (600, 18), (1030, 33)] {
        check_lu::<C64>(shape, options);
    }
    check_lu::<f32>((520, 10), options);
    check_lu::<C32>((20, 34), options);
    let most = target.size(50, 400usize);
    check_property(target.size(4, 30), (1..most, 1..most), |shape| check_lu::<f64>(shape, options));
}

fn dense_ties_and_zero_columns_are_pivoted_as_in_lapack(target: Target) {
    // The entries differ in their last bits or not at all, and all arithmetic on the first is exact.
    for (rows, last_bit) in [(5, 0.0), (900, 0.0), (900, f64::EPSILON)] {
        let a = matrix((rows, 3), |i, j| match j {
            0 => 0.0,
            1 if i == 0 => 0.5,
            1 => (if i % 2 == 0 { 1.0 } else { -1.0 }) * (1.0 + last_bit * f64::from(i >= 811)),
            _ => (i % 7) as f64,
        });
        let factors = axeb::lu(&a, &options(target)).unwrap();
        let expected = [0, if last_bit > 0.0 { 811 } else { 1 }];
        assert_eq!((&factors.pivots[..2], factors.singular_column), (&expected[..], Some(0)));
        assert_eq!(factors.packed.column(0), vec![0.0; rows]);
    }
}

#[track_caller]
fn check_both<T: Scalar>(n: usize, count: usize, options: &Options) {
    for (a, method) in [(random::<T>((n, n), 2), Method::Lu), (definite(n, 3), Method::Cholesky)] {
        let mut solver = DenseSolver::new(&a, options).unwrap();
        assert!(n == 1 || solver.report().method == method);
        check_solves(&mut solver, &a, count);
    }
}

fn dense_systems_are_solved_in_every_type(target: Target) {
    let options = &options(target);
    let cases =
        target.size(&[(1, 1), (67, 1), (35, 18)][..], &[(1, 1), (67, 3), (301, 1), (790, 55)]);
    for &(n, count) in cases {
        check_both::<f64>(n, count, options);
        check_both::<C64>(n, count, options);
    }
    check_both::<f32>(target.size(34, 290), 9, options);
    check_both::<C32>(target.size(34, 290), 1, options);
    assert!(axeb::solve(&random::<f64>((0, 0), 0), &[]).unwrap().is_empty());
}

fn dense_panels_of_every_width_agree(target: Target) {
    let (options, is_gpu) = (&options(target), target == Target::Gpu);
    check_both::<f64>(if is_gpu { 9301 } else { 1100 }, 1, options);
    check_both::<C64>(if is_gpu { 4999 } else { 530 }, 1, options);
    check_lu_on::<f64>(&[target.device()], (2100, 333), options);
}

fn dense_kernels_serve_old_and_roomy_cards(_: Target) {
    let on = |specification| {
        let device = DeviceChoice::Open(Emulator::new(specification).device().unwrap());
        Options { device, ..Options::default() }
    };
    let old = on(Specification { capability: Version(7, 5), ..Default::default() });
    check_both::<f64>(70, 9, &old);
    check_both::<C32>(35, 1, &old);

    // Panels of 256 columns, on a card this small, take the product with large tiles.
    let roomy = Emulator::new(Specification {
        multiprocessors: 1,
        shared_bytes: 200 << 10,
        ..Default::default()
    });
    let devices = [roomy.device().unwrap(), roomy.device().unwrap()];
    check_lu_on::<f64>(&devices, (644, 386), &in_tiles(256));
    check_lu_on::<C64>(&devices, (450, 386), &in_tiles(256));

    let with_clusters = Emulator::new(Specification {
        capability: Version(9, 0),
        multiprocessors: 8,
        shared_bytes: 200 << 10,
        ..Default::default()
    });
    let devices = [with_clusters.device().unwrap()];
    check_lu_on::<f64>(&devices, (2100, 35), &Options::default());
    check_lu_on::<C64>(&devices, (300, 33), &Options::default());
}

fn dense_figures_are_those_of_the_matrix(target: Target) {
    let (n, options) = (target.size(12, 150), &options(target));
    let plain = random::<C64>((n, n), 5);
    let graded = matrix((n, n), |i, j| plain.column(j)[i] * 10f64.powi(i as i32 % 9 * 7));
    for a in [plain, graded, definite(n, 6)] {
        let (mut solver, (packed, pivots)) =
            (DenseSolver::new(&a, options).unwrap(), eliminate(&a));
        let (found, diagonal) = (solver.determinant().unwrap(), (0..n).map(|k| packed[k + k * n]));
        let flips = pivots.iter().zip(0..).filter(|&(&pivot, row)| pivot != row).count();
        let sign = diagonal.clone().map(|pivot| pivot / pivot.norm()).product::<C64>()
            * (-1f64).powi(flips as i32);
        assert!(
            (found.logarithm - diagonal.map(|pivot| pivot.norm().ln()).sum::<f64>()).abs() < 1e-8
        );
        assert!((found.sign - sign).norm() < 1e-8);

        // The factors multiply to the matrix, row by row.
        let (lower, upper, pivots) = match solver.cholesky_factor() {
            Ok(l) => (l.clone(), matrix((n, n), |i, j| l.column(i)[j].conj()), Vec::new()),
            Err(_) => {
                let axeb::LuFactors { packed, pivots, .. } = solver.lu_factors().unwrap();
                let entry = |i: usize, j: usize, is_kept| {
                    if is_kept { packed.column(j)[i] } else { C64::from_real(f64::from(i == j)) }
                };
                (
                    matrix((n, n), |i, j| entry(i, j, i > j)),
                    matrix((n, n), |i, j| entry(i, j, i <= j)),
                    pivots,
                )
            }
        };
        let mut order: Vec<usize> = (0..n).collect();
        pivots.iter().enumerate().for_each(|(row, &pivot)| order.swap(row, pivot as usize));
        for (i, row) in order.into_iter().enumerate() {
            let product: Vec<C64> = (0..n)
                .map(|j| (0..n).map(|k| lower.column(k)[i] * upper.column(j)[k]).sum())
                .collect();
            let given: Vec<C64> = (0..n).map(|j| a.column(j)[row]).collect();
            assert_close(&product, &given, 1e-12, "a row");
        }
    }

    // The inverse of this bidiagonal matrix is all ones on and below the diagonal.
    let a = matrix((n, n), |i, j| f64::from(i == j) - f64::from(i == j + 1));
    let condition = DenseSolver::new(&a, options).unwrap().condition_estimate().unwrap();
    assert!((condition / (2 * n) as f64 - 1.0).abs() < 1e-10);

    let (a, b) = (definite::<C64>(n, 6), random::<C64>((n, 2), 7));
    let mut solver = DenseSolver::new(&a, options).unwrap();
    let half = solver.solve_with(Part::Lower, b.values()).unwrap();
    let x = solver.solve_with(Part::Upper, &half).unwrap();
    assert_close(&x, &widen(&solver.solve(b.values()).unwrap()), 1e-13, "by halves");
}

fn dense_values_may_lie_either_way(target: Target) {
    let (n, stride) = (37, 40);
    let a = random::<f64>((n, n), 8);
    let mut solver = DenseSolver::with_rows(n, &options(target)).unwrap();
    let by_columns = matrix((stride, n), |i, j| if i < n { a.column(j)[i] } else { f64::NAN });
    let by_rows = matrix((stride, n), |j, i| if j < n { a.column(j)[i] } else { f64::NAN });
    for (values, storage) in
        [(by_columns, Storage::ByColumns(stride)), (by_rows, Storage::ByRows(stride))]
    {
        let on_device = solver.device().upload(values.values()).unwrap();
        solver.update_with(|matrix| matrix.write(values.values(), storage)).unwrap();
        assert_eq!(solver.matrix().to_host().unwrap(), a);
        solver.update(&definite(n, 0)).unwrap();
        solver.update_with(|matrix| matrix.copy_from(&on_device, storage)).unwrap();
        assert_eq!(solver.matrix().to_host().unwrap(), a);
        assert!(solver.update_with(|matrix| matrix.write(&values.values()[4..], storage)).is_err());
    }
}

fn dense_results_repeat(target: Target) {
    let b = random::<f64>((900, 2), 1);
    for a in [random::<f64>((900, 900), 2), definite(900, 3)] {
        let solutions = [1, 2, 4].map(|threads| {
            let on_cpu =
                Options { device: DeviceChoice::Cpu, threads: Some(threads), ..Options::default() };
            let options = if target == Target::Cpu { on_cpu } else { options(target) };
            DenseSolver::new(&a, &options).unwrap().solve(b.values()).unwrap()
        });
        assert!(solutions[0] == solutions[1] && solutions[0] == solutions[2]);
    }
}
