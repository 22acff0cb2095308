//! On several GPUs.

use axeb::{
    Budget, C64, Cause, DenseMatrix, DenseSolver, Device, DeviceMatrix, Method, Options, Scalar,
};
use axeb_device::{Emulator, Specification};

use super::factors::check_lu_on;
use super::{check_solves, definite, in_tiles, matrix, random};
use crate::{EMULATOR, GPUS, Target, cause, tests};

tests! {
    GPUS => [
        dealt_columns_give_the_same_factors,
        dealt_systems_are_solved,
        large_complex_updates_keep_a_tiny_imaginary_part,
        dealt_blocks_are_scattered_and_gathered,
        dealt_matrices_fit_where_no_one_device_would,
    ],
    EMULATOR => [dealt_work_outlives_any_failed_call],
}

/// Emulated cards, of which an odd number have no peer access, or else streams of one real card.
pub fn devices(target: Target, count: usize) -> Vec<Device> {
    if target == Target::Gpu {
        return Device::gpus(&vec![0; count]).unwrap();
    }
    let specification = Specification {
        has_peer_access: count.is_multiple_of(2),
        shared_bytes: 163 << 10,
        ..Default::default()
    };
    let first = Emulator::new(specification);
    let others = (1..count).map(|_| first.neighbor(specification).device().unwrap());
    [first.device().unwrap()].into_iter().chain(others).collect()
}

pub fn solver_on<T: Scalar>(
    devices: &[Device],
    a: &DenseMatrix<T>,
    options: &Options,
) -> axeb::Result<DenseSolver<T>> {
    let mut solver = DenseSolver::on_devices(devices, a.rows(), options)?;
    solver.update(a).map(|()| solver)
}

fn dealt_columns_give_the_same_factors(target: Target) {
    let real = [(2, 64, (1500, 1500)), (3, 100, (700, 1100)), (3, 333, (3000, 700))];
    let emulated = [(2, 1, (5, 5)), (3, 7, (20, 45)), (4, 35, (60, 40))];
    for (count, tile, shape) in target.size(emulated, real) {
        check_lu_on::<f64>(&devices(target, count), shape, &in_tiles(tile));
    }
}

/// Updates of this size take three real products for a complex one, unless that would drown a part.
fn large_complex_updates_keep_a_tiny_imaginary_part(target: Target) {
    const STEP: f64 = 1e-30;
    let (n, devices) = (target.size(704, 4000), devices(target, 2));
    let options = in_tiles(256);
    let a = definite::<C64>(n, 5);
    check_solves(&mut solver_on(&devices, &a, &options).unwrap(), &a, 1);

    // With `A + i h E`, the imaginary part of `x` is `h` times its derivative: `A x' = -E x`.
    let part = |i: usize, j: usize| a.column(j)[i];
    let stepped = matrix((n, n), |i, j| C64::new(part(i, j).re, STEP * part(i, j).im));
    let x = solver_on(&devices, &stepped, &options).unwrap().solve(&vec![C64::ONE; n]).unwrap();
    let row =
        |i| (0..n).map(|j| part(i, j).re * x[j].im / STEP + part(i, j).im * x[j].re).sum::<f64>();
    assert!((0..n).all(|i| row(i).abs() < 1e-12));
}

fn dealt_systems_are_solved(target: Target) {
    let real = [(2, 512, 2900, 1), (3, 77, 1001, 13), (3, 1, 40, 1)];
    for (count, tile, n, sides) in target.size([(2, 35, 75, 1), (3, 5, 23, 9), (4, 2, 5, 1)], real)
    {
        let devices = devices(target, count);
        for (a, method) in
            [(random::<C64>((n, n), 2), Method::Lu), (definite(n, 3), Method::Cholesky)]
        {
            let mut solver = solver_on(&devices, &a, &in_tiles(tile)).unwrap();
            assert_eq!(solver.report().method, method);
            assert_eq!(solver.report().device_bytes.as_ref().unwrap().len(), count);
            check_solves(&mut solver, &a, sides);
        }
    }

    let (devices, good) = (devices(target, 2), definite::<f64>(12, 4));
    let options = Options { method: Method::Cholesky, ..in_tiles(3) };
    let changed = |place, value| {
        matrix((12, 12), |i, j| if (i, j) == place { value } else { good.column(j)[i] })
    };
    let failure = |a| cause(solver_on(&devices, &a, &options));
    assert!(matches!(
        failure(changed((2, 10), 7.0)),
        Cause::NotHermitian { row: 10, column: 2, .. }
    ));
    assert_eq!(failure(changed((4, 4), -1.0)), Cause::NotPositiveDefinite { row: 4 });
    assert!(matches!(
        failure(changed((1, 9), f64::NAN)),
        Cause::EntryNotFinite { row: 1, column: 9, .. }
    ));
}

fn dealt_blocks_are_scattered_and_gathered(target: Target) {
    let (devices, a, patch) =
        (devices(target, 3), random::<f64>((14, 14), 5), random::<f64>((6, 11), 6));
    let mut solver = solver_on(&devices, &a, &in_tiles(3)).unwrap();
    let on_device = DeviceMatrix::upload(&devices[1], &patch).unwrap();
    let write = |matrix: &mut axeb::DealtMatrix<f64>| {
        matrix.write_block(1..5, 2..13, patch.values(), 6)?;
        matrix.copy_block((9, 4), &on_device, 2..6, 1..9)
    };
    solver.update_with(write).unwrap();
    let expected = matrix((14, 14), |i, j| match (i, j) {
        (1..5, 2..13) => patch.column(j - 2)[i - 1],
        (9..13, 4..12) => patch.column(j - 3)[i - 7],
        _ => a.column(j)[i],
    });
    let mut block = vec![0.0; 11 * 9];
    solver.matrix().read_block(2..13, 4..13, &mut block, 11).unwrap();
    assert_eq!(block, matrix((11, 9), |i, j| expected.column(j + 4)[i + 2]).values());
    assert!(solver.matrix().read_block(0..1, 10..15, &mut block, 1).is_err());
    check_solves(&mut solver, &expected, 1);
}

fn dealt_matrices_fit_where_no_one_device_would(target: Target) {
    let (n, tile) = target.size((128, 8), (4000, 64));
    let (a, devices) = (random::<f64>((n, n), 7), devices(target, 4));
    let options = in_tiles(tile);
    let needed = DenseSolver::<f64>::on_devices(&devices, n, &options)
        .unwrap()
        .report()
        .peak_device_bytes
        .unwrap();
    assert!(needed < target.size(2, 1) * size_of_val(a.values()));
    let options = Options { gpu_memory: Budget::of_bytes(needed), ..options };
    assert!(matches!(cause(solver_on(&devices[..1], &a, &options)), Cause::OutOfGpuMemory { .. }));
    devices.iter().for_each(|device| device.set_budget(options.gpu_memory).unwrap());
    for a in [a, definite(n, 8)] {
        check_solves(&mut solver_on(&devices, &a, &options).unwrap(), &a, 1);
    }
}

fn dealt_work_outlives_any_failed_call(_: Target) {
    let (a, emulator) = (random::<f64>((3, 3), 8), Emulator::new(Specification::default()));
    let devices = [emulator.device().unwrap(), emulator.device().unwrap()];
    let options = Options { method: Method::Lu, ..in_tiles(2) };
    let mut solver = solver_on(&devices, &a, &options).unwrap();
    let expected = solver.solve(&[1.0, 2.0, 3.0]).unwrap();
    for successes in 0.. {
        emulator.fail_call_after(successes);
        let found = solver.update(&a).and_then(|()| solver.solve(&[1.0, 2.0, 3.0]));
        if emulator.call_off_failure() {
            return assert_eq!(found.unwrap(), expected);
        }
        assert!(found.is_err() || found.unwrap() == expected);
        solver.update(&a).unwrap();
        assert_eq!(solver.solve(&[1.0, 2.0, 3.0]).unwrap(), expected);
    }
}
