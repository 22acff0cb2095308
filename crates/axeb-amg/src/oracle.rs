//! Checks each level, and the cycle, against dense serial arithmetic.

use std::sync::Arc;

use axeb_core::random::Random;
use axeb_core::{C64, Cancel, Scalar, SparseMatrix, Triplet};
use axeb_device::{Buffer, Device, Emulator, Specification};
use axeb_kernels::Ptr;
use axeb_kernels::amg::Rows;

use crate::store::Pattern;
use crate::{Finest, Hierarchy, Tuning, Vectors};

type Dense = Vec<Vec<C64>>;

fn dense<T: Scalar>(
    pattern: &Pattern,
    values: &Buffer<T>,
    shape: (usize, usize),
    columns: usize,
) -> Dense {
    let ([starts, indices], (height, width)) = (pattern.to_host(values.device()).unwrap(), shape);
    let mut matrix = vec![vec![C64::ZERO; columns]; pattern.count * height];
    for (index, value) in values.to_vec().unwrap().into_iter().enumerate() {
        let (entry, within) = (index / (height * width), index % (height * width));
        let row = starts.partition_point(|&start| start as usize <= entry) - 1;
        matrix[row * height + within / width][indices[entry] as usize * width + within % width] +=
            value.cast::<C64>();
    }
    matrix
}

fn times(a: &Dense, x: &[C64]) -> Vec<C64> {
    a.iter().map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
}

fn adjoint(a: &Dense) -> Dense {
    (0..a[0].len()).map(|column| a.iter().map(|row| row[column].conj()).collect()).collect()
}

fn plus(x: &[C64], factor: f64, y: &[C64]) -> Vec<C64> {
    x.iter().zip(y).map(|(x, y)| x + y * factor).collect()
}

#[track_caller]
fn assert_near(found: &[C64], expected: &[C64], tolerance: f64) {
    let size = |vector: &[C64]| vector.iter().map(|value| value.abs_squared()).sum::<f64>().sqrt();
    let distance = size(&plus(found, -1.0, expected)) / size(expected);
    assert!(distance <= tolerance, "{distance}");
}

/// `M^-1 r`.
fn smoothed(a: &Dense, r: &[C64]) -> Vec<C64> {
    let of_row = |row: usize| {
        let (diagonal, total) =
            (a[row][row], a[row].iter().map(|&entry| Scalar::abs(entry)).sum::<f64>());
        if total == 0.0 {
            C64::ZERO
        } else {
            r[row] * diagonal.conj() / (Scalar::abs(diagonal) * total)
        }
    };
    (0..a.len()).map(of_row).collect()
}

/// By elimination. A row of zeros gets 0.
fn solve(a: &Dense, b: &[C64]) -> Vec<C64> {
    let (mut a, mut x) = (a.clone(), b.to_vec());
    let pivots: Vec<usize> = (0..a.len()).filter(|&row| a[row][row] != C64::ZERO).collect();
    for (&pivot, row) in pivots.iter().flat_map(|pivot| (0..b.len()).map(move |row| (pivot, row))) {
        let factor = if row == pivot { C64::ZERO } else { a[row][pivot] / a[pivot][pivot] };
        a[row] = a[row].iter().zip(&a[pivot]).map(|(own, other)| own - factor * other).collect();
        x[row] = x[row] - factor * x[pivot];
    }
    (0..b.len())
        .map(|row| if pivots.contains(&row) { x[row] / a[row][row] } else { C64::ZERO })
        .collect()
}

fn cycle(matrices: &[Dense], prolongators: &[Dense], weights: &[f64], b: &[C64]) -> Vec<C64> {
    let (a, Some(p)) = (&matrices[0], prolongators.first()) else { return solve(&matrices[0], b) };
    let residual = |x: &[C64]| plus(b, -1.0, &times(a, x));
    let step = |x: Vec<C64>, &weight: &f64| plus(&x, weight, &smoothed(a, &residual(&x)));
    let x = weights.iter().fold(vec![C64::ZERO; b.len()], step);
    let coarse_b = times(&adjoint(p), &residual(&x));
    let coarse_x =
        cycle(&matrices[1..], &prolongators[1..], &Tuning::HERMITIAN.coarse_weights, &coarse_b);
    weights.iter().fold(plus(&x, 1.0, &times(p, &coarse_x)), step)
}

/// A ring with chords, of which some go one way. Its rows sum to a little over 0.
fn ring<T: Scalar>(nodes: usize, size: usize, random: &mut Random) -> SparseMatrix<T> {
    let mut triplets = Vec::new();
    for node in 0..nodes {
        let chord = (random.below(3) == 0).then(|| (node + 2 + random.below(4)) % nodes);
        // One row is long enough for a whole warp.
        let spokes = (4..nodes.min(64)).step_by(2).filter(|_| node == 1 && nodes > 100);
        let neighbors = [(node + 1) % nodes, (node + nodes - 1) % nodes];
        for other in neighbors.into_iter().chain(chord).chain(spokes) {
            for (line, column) in (0..size * size).map(|index| (index / size, index % size)) {
                let real =
                    T::from_real(if line == column { random.uniform(1.0, 4.0) } else { 0.0 });
                let (row, value) =
                    ((node * size + line) as u32, real + random.scalar::<T>().scaled(0.1));
                triplets.push(Triplet::new(row, (other * size + column) as u32, -value));
                triplets.push(Triplet::new(row, row, T::from_real(1.02 * value.abs())));
            }
        }
    }
    SparseMatrix::from_triplets((nodes * size, nodes * size), size, &triplets).unwrap()
}

/// Returns the rows of its levels.
fn check<T: Scalar>(device: &Device, [nodes, size, modes]: [usize; 3], seed: u64) -> Vec<usize> {
    let mut random = Random::new(seed);
    let a = ring::<T>(nodes, size, &mut random);
    let upload = |indices: &[u32]| device.upload(indices).unwrap();
    let (starts, columns) = (upload(a.pattern().row_starts()), upload(a.pattern().columns()));
    let order = upload(&(0..nodes as u32).collect::<Vec<_>>());
    let near: Vec<T> =
        (0..a.rows() * modes).map(|_| T::ONE + random.scalar::<T>().scaled(0.5)).collect();
    let finest = Finest {
        rows: Rows { starts: starts.ptr(), columns: columns.ptr() },
        nodes,
        blocks: columns.len(),
        block_size: size,
        modes: (modes > 0).then(|| (Arc::new(near.clone()), modes)),
    };
    // SAFETY: the pattern outlives it.
    let mut hierarchy = unsafe { Hierarchy::new(device, finest, &Cancel::default()).unwrap() };
    for change in [0.0, 0.01] {
        let vary = |value: &T| value.scaled(1.0 + random.uniform(0.0, 1.0) * change);
        hierarchy.levels[0].values.write(&a.values().iter().map(vary).collect::<Vec<_>>()).unwrap();
        hierarchy.update(|| Ok(Tuning::HERMITIAN)).unwrap();
        let (matrices, prolongators) = check_products(&hierarchy, &mut random);

        let b: Vec<T> = random.vector(a.rows()).unwrap();
        let (input, output) = (device.upload(&b).unwrap(), device.zeros::<T>(b.len()).unwrap());
        let (position_of, row_at) = (order.ptr(), order.ptr());
        let vectors = Vectors {
            input: input.ptr(),
            weights: None,
            output: output.ptr(),
            position_of,
            row_at,
        };
        // SAFETY: all have the matrix's size.
        unsafe { hierarchy.apply(vectors, Ptr::NULL).unwrap() };
        let widen = |vector: &[T]| vector.iter().map(|value| value.cast()).collect::<Vec<C64>>();
        let expected =
            cycle(&matrices, &prolongators, &[Tuning::HERMITIAN.fine_weight], &widen(&b));
        assert_near(&widen(&output.to_vec().unwrap()), &expected, 1e-4);
    }
    assert_eq!(hierarchy.builds(), 1);
    hierarchy.outline().unwrap().rows.clone()
}

/// Each coarse matrix must be `P' A P`. Returns them all, and each `P`.
fn check_products<T: Scalar>(
    hierarchy: &Hierarchy<T>,
    random: &mut Random,
) -> (Vec<Dense>, Vec<Dense>) {
    let levels = hierarchy.levels.iter();
    let matrices: Vec<Dense> = levels
        .map(|level| dense(&level.pattern, &level.values, (level.size, level.size), level.rows()))
        .collect();
    let of_transfer = |(depth, transfer): (usize, &crate::transfer::Transfer<T>)| {
        let (a, coarse) = (&matrices[depth], &matrices[depth + 1]);
        let p =
            dense(&transfer.patterns.parents, &transfer.prolongator, transfer.shape, coarse.len());
        let x: Vec<C64> = random.vector(coarse.len()).unwrap();
        assert_near(&times(coarse, &x), &times(&adjoint(&p), &times(a, &times(&p, &x))), 1e-12);
        if depth == 0 && hierarchy.modes.is_none() {
            let [ones, coarse_ones] = [a, coarse].map(|matrix| vec![C64::ONE; matrix.len()]);
            let expected =
                plus(&ones, -Tuning::HERMITIAN.damping[0], &smoothed(a, &times(a, &ones)));
            assert_near(&times(&p, &coarse_ones), &expected, 1e-12);
        }
        p
    };
    let prolongators = hierarchy.transfers.iter().enumerate().map(of_transfer).collect();
    (matrices, prolongators)
}

/// `device` is given a seed.
fn check_all(device: impl Fn(u64) -> Device) {
    // The nodes, their rows, and the near-null vectors.
    let shapes =
        [[700, 1, 0], [150, 1, 1], [90, 2, 0], [120, 3, 0], [70, 3, 6], [60, 2, 3], [20, 7, 0]];
    for (shape, seed) in shapes.into_iter().zip(0..) {
        let check = if seed % 2 == 0 { check::<f64> } else { check::<C64> };
        let rows = check(&device(seed), shape, seed);
        assert!(rows.len() >= if seed == 0 { 3 } else { 2 }, "{rows:?}");
    }
}

#[test]
fn on_the_cpu() {
    check_all(|_| Device::cpu(None).unwrap());
}

#[test]
fn on_the_emulator() {
    let specification = |seed| Specification { multiprocessors: 2, seed, ..Default::default() };
    check_all(|seed| Emulator::new(specification(seed)).device().unwrap());
}

#[test]
#[ignore = "it needs a GPU"]
fn on_a_gpu() {
    check_all(|_| Device::gpu(0).unwrap());
}
