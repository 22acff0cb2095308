//! The Schur complement, against dense elimination.

use axeb::{
    Budget, C32, C64, Cause, DeviceChoice, Method, Options, Ordering, Random, Report, Scalar,
    SparseMatrix, Triangle, Triplet, schur_complement,
};

use crate::oracle::assert_close;
use crate::problems::{Graph, changed, from_gallery, from_rows, shuffled};
use crate::{ALL, GPUS, REAL, Target, cause, tests};

tests! {
    ALL => [
        schur_takes_each_form_and_scalar,
        schur_takes_parts_of_blocks,
        schur_spans_several_tiles,
        schur_pivots_within_the_interior,
        schur_takes_the_symmetry_of_the_whole_matrix,
        schur_takes_disconnected_unknowns,
        schur_takes_none_and_all,
        schur_honours_the_options,
        schur_is_not_misled_by_scales,
        schur_falls_back_if_its_check_fails,
        schur_falls_back_if_pivots_are_perturbed,
        schur_names_a_row_of_a_singular_interior,
        schur_refuses_bad_input,
    ],
    REAL => [schur_dissects_a_tall_tree, schur_gives_the_same_bits_at_any_thread_count],
    GPUS => [schur_keeps_to_a_budget],
}

const FAST: &str = "came from one partial factorisation";
const SLOW: &str = "came from checked solves";

fn options(target: Target) -> Options {
    Options { method: Method::Auto, ..target.options() }
}

/// Gaussian elimination, with partial pivoting among the other unknowns.
fn oracle<T: Scalar>(a: &SparseMatrix<T>, chosen: &[u32]) -> Vec<C64> {
    let others = (0..a.rows() as u32).filter(|row| !chosen.contains(row));
    let order: Vec<usize> = others.chain(chosen.iter().copied()).map(|row| row as usize).collect();
    let entry = |row, column| a.get(row, column).map_or(C64::ZERO, Scalar::cast);
    let mut rows: Vec<Vec<C64>> =
        order.iter().map(|&row| order.iter().map(|&column| entry(row, column)).collect()).collect();
    let (len, interior) = (order.len(), order.len() - chosen.len());
    for pivot in 0..interior {
        let size = |row: &usize| rows[*row][pivot].norm();
        let best = (pivot..interior).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap();
        rows.swap(pivot, best);
        let (above, below) = rows.split_at_mut(pivot + 1);
        for row in below {
            let multiple = row[pivot] / above[pivot][pivot];
            row.iter_mut().zip(&above[pivot]).for_each(|(to, from)| *to -= multiple * from);
        }
    }
    let columns = (interior..len).map(|column| rows[interior..].iter().map(move |row| row[column]));
    columns.flatten().collect()
}

#[track_caller]
fn check<T: Scalar>(a: &SparseMatrix<T>, chosen: &[u32], options: &Options, path: &str) -> Report {
    let axeb::Schur { matrix, report } = schur_complement(a, chosen, options).unwrap();
    assert!(report.why.contains(path), "{}: {}", T::NAME, report.why);
    assert_eq!((matrix.rows(), matrix.columns()), (chosen.len(), chosen.len()));
    assert_close(matrix.values(), &oracle(a, chosen), 500.0 * T::EPSILON, &report.why);
    report
}

fn some_of(rows: usize, count: usize) -> Vec<u32> {
    shuffled(rows, &mut Random::new(3))[..count].to_vec()
}

/// A matrix for each form, and the method that suits it.
fn each_form<T: Scalar>(graph: &Graph, size: usize) -> Vec<(SparseMatrix<T>, Method)> {
    let definite = graph.hermitian::<T>(size, &mut Random::new(1));
    let indefinite =
        changed(&definite, |i, j, value| if i == j && i % 3 == 0 { -value } else { value });
    let symmetric = changed(&definite, |i, j, value| if i < j { value.conj() } else { value });
    let general = graph.matrix(size, &mut Random::new(2));
    let mut forms =
        vec![(definite, Method::Cholesky), (indefinite, Method::Ldlt), (general, Method::Lu)];
    forms.extend(T::IS_COMPLEX.then_some((symmetric, Method::Ldlt)));
    forms
}

#[track_caller]
fn check_forms<T: Scalar>(target: Target, graph: &Graph, size: usize, chosen: &[u32]) {
    for (a, method) in each_form::<T>(graph, size) {
        assert_eq!(check(&a, chosen, &options(target), FAST).method, method);
    }
}

fn schur_takes_each_form_and_scalar(target: Target) {
    let graph = Graph::grid(target.size([4, 3, 2], [7, 6, 5]));
    let chosen = some_of(graph.1, graph.1 / 4);
    check_forms::<f64>(target, &graph, 1, &chosen);
    check_forms::<f32>(target, &graph, 1, &chosen);
    check_forms::<C64>(target, &graph, 1, &chosen);
    check_forms::<C32>(target, &graph, 1, &chosen);
}

fn schur_takes_parts_of_blocks(target: Target) {
    let graph = Graph::grid(target.size([3, 2, 2], [5, 4, 4]));
    check_forms::<f64>(target, &graph, 3, &[9, 10, 11, 2, 1, 0]);
    let a = graph.hermitian::<C64>(3, &mut Random::new(1));
    for method in [Method::Cholesky, Method::Ldlt, Method::Lu] {
        let report = check(&a, &some_of(a.rows(), 8), &Options { method, ..options(target) }, FAST);
        assert_eq!((report.method, report.block_size, report.n), (method, 3, a.rows()));
    }
}

fn schur_spans_several_tiles(target: Target) {
    let (rows, count) = target.size((170, 135), (750, 530));
    let graph = Graph::scattered(rows, 8, &mut Random::new(4));
    check_forms::<f64>(target, &graph, 1, &some_of(rows, count));
}

fn schur_pivots_within_the_interior(target: Target) {
    // [H B'; B 0] with no diagonal in H, and unknowns chosen from both parts.
    let half = target.size(12, 150);
    let mut triplets = Vec::new();
    for i in 0..half {
        let next = (i + 1) % half;
        for (row, column, value) in [(i, next, 0.5), (half + i, i, 4.0), (half + i, next, 1.0)] {
            triplets.extend([Triplet::new(row, column, value), Triplet::new(column, row, value)]);
        }
    }
    let a =
        SparseMatrix::from_triplets((2 * half as usize, 2 * half as usize), 1, &triplets).unwrap();
    let chosen = [half + 2, 7, 2, half + 7];
    assert_eq!(check::<f64>(&a, &chosen, &options(target), FAST).method, Method::Ldlt);
    check(&a, &chosen, &Options { method: Method::Lu, ..options(target) }, FAST);

    // A matching of the whole matrix would take the large entries of the border.
    let a = from_rows(1, [[0.0, 1.0, 90.0], [2.0, 0.0, 1.0], [80.0, 3.0, 0.0]]);
    check(&a, &[2], &options(target), FAST);
}

fn schur_takes_the_symmetry_of_the_whole_matrix(target: Target) {
    let saddle = from_rows(1, [[4.0, 1.0, 1.0], [1.0, 3.0, 2.0], [1.0, 2.0, 0.0]]);
    assert_eq!(check(&saddle, &[2], &options(target), FAST).method, Method::Cholesky);
    let cholesky = Options { method: Method::Cholesky, ..options(target) };
    check(&saddle, &[2], &cholesky, FAST);

    let skewed = changed(&saddle, |i, j, value| if (i, j) == (2, 0) { 5.0 } else { value });
    assert_eq!(check(&skewed, &[2], &options(target), FAST).method, Method::Lu);
    let error = cause(schur_complement(&skewed, &[2], &cholesky));
    assert!(matches!(error, Cause::NotHermitian { row, column, .. } if row + column == 2));

    let complex = changed(&saddle.cast().unwrap(), |i, j, value: C64| {
        if i.max(j) == 2 { value * C64::new(1.0, 1.0) } else { value }
    });
    assert_eq!(check(&complex, &[2], &options(target), FAST).method, Method::Ldlt);

    let indefinite = from_rows(1, [[1.0, 1.0, 1.0], [1.0, 1.0, 2.0], [1.0, 2.0, 1.0]]);
    assert_eq!(check(&indefinite, &[0], &options(target), FAST).method, Method::Ldlt);
    let error = cause(schur_complement(&indefinite, &[0], &cholesky));
    assert!(matches!(error, Cause::NotPositiveDefinite { row: 1 | 2 }));
}

fn schur_takes_disconnected_unknowns(target: Target) {
    // Chains of five, of which one is all chosen and some are not chosen from; and lone unknowns.
    let Graph(mut edges, _) = Graph::band(30, 1);
    edges.retain(|(i, j)| i / 5 == j / 5);
    check_forms::<f64>(target, &Graph(edges, 34), 1, &[33, 12, 0, 1, 2, 3, 4, 31, 29, 10]);

    let one_way = from_rows(1, [[2.0, 0.0, 0.0], [1.0, 3.0, 0.0], [0.0, 0.0, 4.0]]);
    check(&one_way, &[0, 2], &options(target), FAST);
    check(&one_way, &[1, 2], &options(target), FAST);
    check(&one_way, &[2], &options(target), "is A22");
}

fn schur_takes_none_and_all(target: Target) {
    for (a, _) in each_form::<f64>(&Graph::band(6, 2), 1) {
        assert!(schur_complement(&a, &[], &options(target)).unwrap().matrix.values().is_empty());
        check(&a, &some_of(6, 6), &options(target), "is A22");
    }
}

fn schur_honours_the_options(target: Target) {
    let a = Graph::grid([4, 3, 2]).hermitian::<C64>(1, &mut Random::new(1));
    let chosen = some_of(a.rows(), 5);
    for ordering in [Ordering::Natural, Ordering::MinimumDegree, Ordering::NestedDissection] {
        let report = check(&a, &chosen, &Options { ordering, ..options(target) }, FAST);
        assert_eq!(report.ordering, Some(ordering));
    }
    let permutation = Some(some_of(a.rows(), a.rows()));
    let report = check(&a, &chosen, &Options { permutation, ..options(target) }, FAST);
    assert_eq!(report.ordering, Some(Ordering::Given));

    let lower = changed(&a, |i, j, value| if i < j { C64::ZERO } else { value });
    let shifted = changed(&a, |i, j, value| if i == j { value + 0.5 } else { value });
    let options = Options { triangle: Some(Triangle::Lower), shift: 0.5, ..options(target) };
    let found = schur_complement(&lower, &chosen, &options).unwrap().matrix;
    assert_close(found.values(), &oracle(&shifted, &chosen), 1e-14, "a shifted triangle");

    options.cancel.cancel();
    assert_eq!(cause(schur_complement(&lower, &chosen, &options)), Cause::Cancelled);
}

fn schur_is_not_misled_by_scales(target: Target) {
    let graph = Graph::grid([4, 3, 2]);
    let chosen = some_of(graph.1, 6);
    let scale = |line: usize| 10f64.powi((line * 7 % 25) as i32 - 12);
    for (a, _) in each_form::<f64>(&graph, 1) {
        let scaled = changed(&a, |i, j, value| value * (scale(i) * scale(j)));
        let schur = schur_complement(&scaled, &chosen, &options(target)).unwrap();
        assert!(schur.report.why.contains(FAST), "{}", schur.report.why);
        let scales = chosen
            .iter()
            .flat_map(|&j| chosen.iter().map(move |&i| scale(i as usize) * scale(j as usize)));
        let unscaled: Vec<f64> =
            schur.matrix.values().iter().zip(scales).map(|(value, scale)| value / scale).collect();
        assert_close(&unscaled, &oracle(&a, &chosen), 1e-13, "scaled");
    }
}

fn schur_falls_back_if_its_check_fails(target: Target) {
    // A block of Fibonacci numbers has the determinant 1, of which rounding leaves five digits.
    let (fibonacci, count) = ([514_229.0, 317_811.0, 196_418.0], 40);
    let coupling = |unknown: u32| f64::from(unknown % 7) - 2.5;
    let mut triplets = Vec::new();
    for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        triplets.push(Triplet::new(i, j, fibonacci[(i + j) as usize]));
    }
    let chosen = Vec::from_iter(2..2 + count);
    for &i in &chosen {
        triplets.extend([Triplet::new(i, 1, coupling(i)), Triplet::new(1, i, coupling(i))]);
    }
    let rows = 2 + chosen.len();
    let a = SparseMatrix::from_triplets((rows, rows), 1, &triplets).unwrap();
    let entry = |i, j| C64::from(-fibonacci[0] * coupling(i) * coupling(j));
    let exact: Vec<C64> =
        chosen.iter().flat_map(|&j| chosen.iter().map(move |&i| entry(i, j))).collect();
    for method in [Method::Cholesky, Method::Ldlt, Method::Lu] {
        let schur = schur_complement(&a, &chosen, &Options { method, ..options(target) }).unwrap();
        let why = schur.report.why;
        assert!(why.contains("failed its check") && why.ends_with(SLOW), "{why}");
        assert_close(schur.matrix.values(), &exact, 1e-10, &why);
    }
}

/// The first window starts with a singular block of ones, which only a row of the next resolves.
fn schur_falls_back_if_pivots_are_perturbed(target: Target) {
    let entry = |i: u32, j: u32| match (i.max(j), i.min(j)) {
        (1, 0) => 1.0,
        (40, 0) | (70, 0..50) => 0.5,
        (40, 1) | (71, 1..) => -0.5,
        _ => f64::from(i == j),
    };
    let triplets: Vec<_> =
        (0..72).flat_map(|i| (0..72).map(move |j| Triplet::new(i, j, entry(i, j)))).collect();
    let a = SparseMatrix::from_triplets((72, 72), 1, &triplets).unwrap();
    for method in [Method::Ldlt, Method::Lu] {
        let options = Options { method, ordering: Ordering::Natural, ..options(target) };
        assert!(check(&a, &[71, 70], &options, SLOW).why.contains("perturbed or delayed"));
    }
}

fn schur_names_a_row_of_a_singular_interior(target: Target) {
    let row_of = |a: &SparseMatrix<f64>, method| match cause(schur_complement(
        a,
        &[0],
        &Options { method, ..options(target) },
    )) {
        Cause::SingularInterior { row } => row,
        other => panic!("{other}"),
    };
    let empty_row = from_rows(1, [[1.0, 1.0, 1.0], [1.0, 2.0, 0.0], [1.0, 0.0, 0.0]]);
    // A12 is in the range of A11.
    let twins = from_rows(
        1,
        [[5.0, 1.0, 1.0, 1.0], [1.0, 3.0, 0.0, 0.0], [1.0, 0.0, 2.0, 2.0], [1.0, 0.0, 2.0, 2.0]],
    );
    for method in [Method::Auto, Method::Ldlt, Method::Lu] {
        assert_eq!(row_of(&empty_row, method), 2);
        assert!(row_of(&twins, method) >= 2);
    }
}

fn schur_refuses_bad_input(target: Target) {
    let a = Graph::band(4, 1).hermitian::<f64>(1, &mut Random::new(1));
    let message = |chosen: &[u32], method| {
        cause(schur_complement(&a, chosen, &Options { method, ..options(target) })).to_string()
    };
    assert!(message(&[1, 4], Method::Auto).contains("the unknown 4 is out of range"));
    assert!(message(&[1, 2, 1], Method::Auto).contains("the unknown 1 is chosen twice"));
    assert!(message(&[1], Method::Cg).contains("ldlt or lu, not cg"));

    let wide = SparseMatrix::<f64>::from_triplets((2, 3), 1, &[]).unwrap();
    assert!(cause(schur_complement(&wide, &[0], &options(target))).to_string().contains("square"));
    let huge = SparseMatrix::<f64>::from_triplets((1 << 21, 1 << 21), 1, &[]).unwrap();
    let error = cause(schur_complement(&huge, &Vec::from_iter(0..1 << 21), &options(target)));
    assert!(matches!(error, Cause::OutOfHostMemory { .. }));
    let overflowing = from_rows(1, [[1e-200, 1e200], [1e200, 1.0]]);
    assert!(schur_complement(&overflowing, &[1], &options(target)).is_err());
}

fn schur_dissects_a_tall_tree(target: Target) {
    // A chain, from which each chosen unknown hangs.
    let (len, count) = (20_000, 500);
    let Graph(mut edges, _) = Graph::band(len, 1);
    edges.extend((0..count).flat_map(|i| [(40 * i, len + i), (len + i, 40 * i)]));
    let a = Graph(edges, len + count).hermitian::<f64>(1, &mut Random::new(1));
    let chosen = Vec::from_iter(len as u32..(len + count) as u32);
    let flops = |ordering| {
        let report =
            schur_complement(&a, &chosen, &Options { ordering, ..options(target) }).unwrap().report;
        assert!(report.why.contains(FAST), "{}", report.why);
        report.factor_flops.unwrap()
    };
    assert!(10.0 * flops(Ordering::Auto) < flops(Ordering::MinimumDegree));
}

fn schur_gives_the_same_bits_at_any_thread_count(target: Target) {
    let a = from_gallery::<f64>("poisson3d:18");
    let device = if target == Target::Cpu { DeviceChoice::Cpu } else { DeviceChoice::Gpu(0) };
    let [one, two, four] = [1, 2, 4].map(|threads| {
        let options =
            Options { device: device.clone(), threads: Some(threads), ..Options::default() };
        let schur = schur_complement(&a, &Vec::from_iter(0..18 * 18), &options).unwrap();
        assert!(schur.report.why.contains(FAST), "{}", schur.report.why);
        schur.matrix
    });
    assert!(one == two && one == four);
}

fn schur_keeps_to_a_budget(target: Target) {
    let (rows, count) = target.size((170, 135), (1500, 1200));
    let chosen = some_of(rows, count);
    for (a, _) in each_form::<f64>(&Graph::scattered(rows, 8, &mut Random::new(4)), 1) {
        let ample = schur_complement(&a, &chosen, &options(target)).unwrap();
        let within = |bytes| {
            let device = target.device();
            let options = Options {
                method: Method::Auto,
                gpu_memory: Budget::of_bytes(bytes),
                ..crate::on(&device)
            };
            let schur = schur_complement(&a, &chosen, &options).unwrap();
            assert!(device.memory_use().peak_bytes <= bytes);
            schur
        };
        let peak = ample.report.peak_device_bytes.unwrap();
        assert_eq!(within(peak).report.out_of_core, Some(false));
        let tight = within(peak * 3 / 4);
        assert!(
            tight.report.out_of_core == Some(true) && tight.matrix == ample.matrix,
            "{}",
            tight.report.why
        );

        let none = Options { gpu_memory: Budget::of_bytes(1000), ..options(target) };
        let Cause::OutOfGpuMemory { shortage: Some(least), .. } =
            cause(schur_complement(&a, &chosen, &none))
        else {
            panic!("no figure")
        };
        let tiny = within(least.needed);
        assert!(tiny.report.why.contains("did not fit in memory"), "{}", tiny.report.why);
        assert_close(
            tiny.matrix.values(),
            &crate::oracle::widen(ample.matrix.values()),
            1e-13,
            SLOW,
        );
    }
}
