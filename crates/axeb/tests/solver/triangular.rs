//! Triangular solves, against plain substitution.

use std::collections::BTreeSet;

use axeb::{
    Budget, C32, C64, Cause, DevicePattern, Error, Layout, Method, Operation, Options, Random,
    RightSides, Scalar, Solver, SparseMatrix, Triangle, TriangularForm, TriangularSolver, Triplet,
};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::oracle::assert_close;
use crate::problems::{Graph, changed, from_rows, shuffled};
use crate::{ALL, GPUS, REAL, Target, cause, tests};

tests! {
    ALL => [
        every_form_and_scalar_matches_substitution,
        every_shape_matches_substitution,
        one_analysis_serves_any_number_of_right_hand_sides,
        random_triangles_match_substitution,
        an_update_gives_the_bits_of_a_fresh_solver,
        a_pattern_may_be_on_the_device,
        a_unit_diagonal_need_not_be_stored,
        bad_triangles_name_the_place,
        the_method_finds_the_side_and_checks_the_answer,
        bad_vectors_name_the_place,
        nan_reaches_only_the_rows_that_depend_on_it,
    ],
    REAL => [large_triangles_match_substitution],
    GPUS => [analysis_on_the_gpu_gives_the_bits_of_the_hosts],
}

const OPERATIONS: [Operation; 5] = [
    Operation::Plain,
    Operation::Transposed,
    Operation::Adjoint,
    Operation::Pair,
    Operation::SymmetricPair,
];
const LOWER: TriangularForm = TriangularForm::new(Triangle::Lower);

/// The pattern of the Cholesky factor of a grid, numbered by nested dissection, and its transpose.
fn filled_grid(side: usize) -> Graph {
    fn dissect(cells: Vec<[usize; 2]>, axis: usize, order: &mut Vec<[usize; 2]>) {
        let Some(middle) = cells.get(cells.len() / 2).map(|cell| cell[axis]) else { return };
        let part = |side| {
            cells.iter().copied().filter(|cell| cell[axis].cmp(&middle) == side).collect::<Vec<_>>()
        };
        for side in [std::cmp::Ordering::Less, std::cmp::Ordering::Greater] {
            let mut half = part(side);
            half.sort_by_key(|cell| cell[1 - axis]);
            dissect(half, 1 - axis, order);
        }
        order.extend(part(std::cmp::Ordering::Equal));
    }
    let (rows, mut order) = (side * side, Vec::new());
    dissect((0..rows).map(|cell| [cell / side, cell % side]).collect(), 0, &mut order);
    let mut number = vec![0; rows];
    order.iter().enumerate().for_each(|(row, [x, y])| number[x * side + y] = row);
    let mut below = vec![BTreeSet::new(); rows];
    for (i, j) in Graph::grid([side, side, 1]).0.iter().map(|&(i, j)| (number[i], number[j])) {
        below[i.min(j)].insert(i.max(j));
    }
    for column in 0..rows {
        let mut own = below[column].clone();
        if let Some(parent) = own.pop_first() {
            below[parent].extend(own);
        }
    }
    let edges = below.iter().enumerate().flat_map(|(j, rows)| rows.iter().map(move |&i| (i, j)));
    Graph(edges.flat_map(|(i, j)| [(i, j), (j, i)]).collect(), rows)
}

/// Random values that are well conditioned with any diagonal. What `form` ignores is large.
fn triangle<T: Scalar>(
    graph: &Graph,
    size: usize,
    form: &TriangularForm,
    random: &mut Random,
) -> SparseMatrix<T> {
    let Graph(edges, rows) = graph;
    let mut degrees = vec![size; *rows];
    edges.iter().flat_map(|&(i, j)| [i, j]).for_each(|row| degrees[row] += size);
    let mut triplets = Vec::new();
    for (i, j) in edges.iter().copied().chain((0..*rows).map(|i| (i, i))) {
        for (row, column) in (0..size * size).map(|k| (i * size + k / size, j * size + k % size)) {
            let value = random.scalar::<T>();
            let value = if row == column {
                value + T::from_real(2.0)
            } else if (row > column) == (form.triangle == Triangle::Lower) {
                value.scaled(1.0 / degrees[i].max(degrees[j]) as f64)
            } else if form.ignore_other_side {
                value.scaled(1e9)
            } else {
                continue;
            };
            triplets.push(Triplet::new(row as u32, column as u32, value));
        }
    }
    SparseMatrix::from_triplets((rows * size, rows * size), size, &triplets).unwrap()
}

/// The oracle: row by row for the triangle, and column by column for its transpose.
fn substitute<T: Scalar>(a: &SparseMatrix<T>, form: &TriangularForm, b: &[C64]) -> Vec<C64> {
    let (rows, is_lower) = (a.rows(), form.triangle == Triangle::Lower);
    let name = |row: usize| form.permutation.as_ref().map_or(row, |names| names[row] as usize);
    let mut x: Vec<C64> = (0..rows).map(|row| b[name(row)]).collect();
    let transposes = match form.operation {
        Operation::Plain => vec![false],
        Operation::Transposed | Operation::Adjoint => vec![true],
        Operation::Pair | Operation::SymmetricPair => vec![!is_lower, is_lower],
    };
    for is_transposed in transposes {
        let conjugates =
            is_transposed && matches!(form.operation, Operation::Adjoint | Operation::Pair);
        let wide = |value: T| if conjugates { value.conj().cast::<C64>() } else { value.cast() };
        for i in (0..rows).map(|i| if is_lower != is_transposed { i } else { rows - 1 - i }) {
            let stored = a.row(i).find(|&(j, _)| j == i && !form.unit_diagonal);
            let diagonal = stored.map_or(C64::ONE, |(_, value)| wide(value));
            let entries = a.row(i).filter(|&(j, _)| j != i && (j < i) == is_lower);
            if is_transposed {
                let solved = x[i] / diagonal;
                x[i] = solved;
                entries.for_each(|(j, value)| x[j] -= wide(value) * solved);
            } else {
                x[i] =
                    (x[i] - entries.map(|(j, value)| wide(value) * x[j]).sum::<C64>()) / diagonal;
            }
        }
    }
    let mut named = x.clone();
    (0..rows).for_each(|row| named[name(row)] = x[row]);
    named
}

/// Solves on the device into another buffer, and on the host in place.
fn check_solves<T: Scalar>(
    solver: &mut TriangularSolver<T>,
    a: &SparseMatrix<T>,
    form: &TriangularForm,
    count: usize,
    layout: Layout,
) {
    let (rows, random) = (a.rows(), &mut Random::new(count as u64));
    let sides = RightSides { count, layout, scale: random.scalar::<T>() + T::from_real(2.0) };
    let mut in_place: Vec<T> = random.vector(rows * count).unwrap();
    let index = |row: usize, column: usize| {
        if layout == Layout::RowMajor { row * count + column } else { row + column * rows }
    };
    let mut expected = vec![C64::ZERO; rows * count];
    for column in 0..count {
        let scaled = |row| in_place[index(row, column)].cast::<C64>() * sides.scale.cast::<C64>();
        let x = substitute(a, form, &(0..rows).map(scaled).collect::<Vec<_>>());
        (0..rows).for_each(|row| expected[index(row, column)] = x[row]);
    }
    let [b, mut x] = [(); 2].map(|()| solver.device().upload(&in_place).unwrap());
    solver.solve_on_device(&b, &mut x, sides).unwrap();
    solver.solve_in_place(&mut in_place, sides).unwrap();
    let what = format!(
        "{rows} rows in blocks of {}, {count} {layout:?}, {:?}",
        a.block_size(),
        form.operation
    );
    assert_close(&in_place, &expected, 50.0 * T::EPSILON, &what);
    assert!(x.to_vec().unwrap() == in_place, "{what}");
}

fn check<T: Scalar>(
    target: Target,
    graph: &Graph,
    size: usize,
    form: &TriangularForm,
    sides: &[(usize, Layout)],
) {
    let a = triangle::<T>(graph, size, form, &mut Random::new(1));
    let mut solver = TriangularSolver::new(&a, form, &target.options()).unwrap();
    sides.iter().for_each(|&(count, layout)| check_solves(&mut solver, &a, form, count, layout));
}

fn every_form_and_scalar_matches_substitution(target: Target) {
    let (graph, random) = (filled_grid(4), &mut Random::new(2));
    let sides = [(1, Layout::ColumnMajor), (3, Layout::RowMajor)];
    for (turn, operation) in (0..).zip(OPERATIONS.iter().chain(&OPERATIONS)) {
        let size = 1 + turn % 3;
        let form = TriangularForm {
            triangle: if turn < OPERATIONS.len() { Triangle::Lower } else { Triangle::Upper },
            operation: *operation,
            unit_diagonal: turn % 4 == 1,
            ignore_other_side: turn % 4 == 2,
            permutation: (turn % 2 == 1).then(|| shuffled(graph.1 * size, random)),
        };
        check::<f32>(target, &graph, size, &form, &sides);
        check::<f64>(target, &graph, size, &form, &sides);
        check::<C32>(target, &graph, size, &form, &sides);
        check::<C64>(target, &graph, size, &form, &sides);
    }
}

fn every_shape_matches_substitution(target: Target) {
    let pair = TriangularForm { operation: Operation::Pair, ..LOWER };
    // The last rows are a supernode with more partial sums than its lanes hold.
    let hubs = (2400..2420).flat_map(|i| (0..i).map(move |j| (i, j)));
    for graph in [
        Graph::band(0, 0),
        Graph::band(1, 0),
        Graph::band(131, 0),
        Graph::band(331, 1),
        Graph::band(70, 11),
        Graph::band(100, 100),
        Graph::arrow(700, 699),
        Graph::arrow(300, 0),
        Graph::grid([7, 6, 5]),
        Graph::scattered(200, 5, &mut Random::new(3)),
        filled_grid(13),
    ] {
        check::<f64>(target, &graph, 1, &pair, &[(1, Layout::RowMajor), (4, Layout::RowMajor)]);
    }
    check::<f64>(target, &Graph(hubs.collect(), 2420), 1, &LOWER, &[(1, Layout::RowMajor)]);
}

fn one_analysis_serves_any_number_of_right_hand_sides(target: Target) {
    let counts = [1, 33, target.size(70, 1000), 0, 2, 64];
    let sides =
        counts.map(|count| [(count, Layout::ColumnMajor), (count, Layout::RowMajor)]).concat();
    let graph = filled_grid(target.size(5, 30));
    check::<f64>(target, &graph, 1, &LOWER, &sides);
    check::<f32>(target, &graph, 1, &LOWER, &[(64, Layout::RowMajor), (61, Layout::ColumnMajor)]);
    check::<C64>(target, &graph, 1, &LOWER, &[(64, Layout::RowMajor)]);
}

fn random_triangles_match_substitution(target: Target) {
    let (cases, rng_seed) = (target.size(15, 200), RngSeed::Fixed(4));
    let config =
        ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() };
    let inputs = (1..60usize, 0..30usize, 1..5usize, 1..target.size(6, 40usize), any::<u64>());
    let property = |(rows, per_row, size, count, seed)| {
        let random = &mut Random::new(seed);
        let form = TriangularForm {
            triangle: [Triangle::Lower, Triangle::Upper][random.below(2)],
            operation: OPERATIONS[random.below(5)],
            unit_diagonal: random.below(2) == 0,
            ignore_other_side: random.below(2) == 0,
            permutation: Some(shuffled(rows * size, random)),
        };
        let sides = [(count, [Layout::ColumnMajor, Layout::RowMajor][random.below(2)])];
        check::<C64>(target, &Graph::scattered(rows, per_row, random), size, &form, &sides);
        Ok(())
    };
    TestRunner::new(config).run(&inputs, property).unwrap();
}

fn large_triangles_match_substitution(target: Target) {
    let pair =
        TriangularForm { operation: Operation::Pair, ..TriangularForm::new(Triangle::Upper) };
    let sides = [(1, Layout::ColumnMajor), (8, Layout::RowMajor)];
    check::<f64>(target, &Graph::grid([31, 30, 23]), 2, &pair, &sides);
    check::<f32>(
        target,
        &filled_grid(100),
        1,
        &pair,
        &[(1, Layout::RowMajor), (33, Layout::ColumnMajor)],
    );
    check::<f64>(target, &Graph::band(100_000, 1), 1, &LOWER, &sides[..1]);
    let a = triangle::<f64>(&Graph::arrow(100_000, 99_999), 1, &LOWER, &mut Random::new(5));
    let b = vec![1.0; a.rows()];
    let x = TriangularSolver::new(&a, &LOWER, &target.options()).unwrap().solve(&b).unwrap();
    assert!(crate::oracle::relative_residual(&a, &x, &b) <= 1e-14);
}

fn analysis_on_the_gpu_gives_the_bits_of_the_hosts(target: Target) {
    let random = &mut Random::new(10);
    let (side, rows) = target.size((9, 700), (37, 50_000));
    let graphs = [
        (Graph::grid([side, side + 1, side]), 1),
        (Graph::grid([side - 2, side, side]), 3),
        (Graph::scattered(rows, 3, random), 1),
        (Graph::scattered(2 * rows, 7, random), 1),
        (Graph::band(rows, 0), 2),
    ];
    for (turn, (graph, size)) in graphs.iter().enumerate() {
        let form = TriangularForm {
            triangle: [Triangle::Lower, Triangle::Upper][turn % 2],
            operation: Operation::Pair,
            unit_diagonal: turn == 2,
            ignore_other_side: turn == 3,
            permutation: (turn > 1).then(|| shuffled(graph.1 * size, random)),
        };
        let a = triangle::<f64>(graph, *size, &form, random);
        let mut on_gpu = TriangularSolver::new(&a, &form, &target.options()).unwrap();
        let held = on_gpu.device().memory_use();
        assert!(held.peak_bytes > held.used_bytes, "graph {turn} was analysed on the host");
        check_solves(&mut on_gpu, &a, &form, 1, Layout::RowMajor);

        let tight = Options {
            gpu_memory: Budget::of_bytes(128 * (a.values().len() + a.rows())),
            ..target.options()
        };
        let mut on_host = TriangularSolver::new(&a, &form, &tight).unwrap();
        let held = on_host.device().memory_use();
        assert_eq!(held.peak_bytes, held.used_bytes, "graph {turn} was analysed on the GPU");
        let b = random.vector(a.rows()).unwrap();
        assert!(on_gpu.solve(&b).unwrap() == on_host.solve(&b).unwrap(), "graph {turn}");

        if *size > 1 {
            let stray =
                changed(&a, |row, column, value| if row + column == 1 { 1.0 } else { value });
            let row = usize::from(form.triangle == Triangle::Upper);
            assert_eq!(cause(on_gpu.update(&stray)), Cause::NotTriangular { row, column: 1 - row });
        }
    }
}

fn an_update_gives_the_bits_of_a_fresh_solver(target: Target) {
    let (graph, random) = (filled_grid(6), &mut Random::new(6));
    let [first, second] = [(); 2].map(|()| triangle::<f64>(&graph, 2, &LOWER, random));
    let b = random.vector(first.rows()).unwrap();
    let new = |a| TriangularSolver::new(a, &LOWER, &target.options()).unwrap();
    let mut solver = new(&first);
    solver.update(&second).unwrap();
    assert_eq!(solver.solve(&b).unwrap(), new(&second).solve(&b).unwrap());
    solver.update_on_device(&solver.device().upload(first.values()).unwrap()).unwrap();
    assert!(solver.update(&triangle(&graph, 1, &LOWER, random)).is_err());
    assert_eq!(solver.solve(&b).unwrap(), new(&first).solve(&b).unwrap());

    let mut values = first.values().to_vec();
    values[0] = f64::NAN;
    assert!(solver.update_values(&values).unwrap_err().to_string().contains("row 0, column 0"));
    assert!(solver.solve(&b).unwrap_err().to_string().contains("update first"));
}

fn a_pattern_may_be_on_the_device(target: Target) {
    let device = target.device();
    let pattern = |starts: &[u32], columns: &[u32], size| {
        DevicePattern::new(device.upload(starts).unwrap(), device.upload(columns).unwrap(), size)
    };
    for (graph, size) in
        [(Graph::grid(target.size([9, 8, 9], [30, 20, 25])), 1), (filled_grid(5), 2)]
    {
        let a = triangle::<f64>(&graph, size, &LOWER, &mut Random::new(11));
        let given = pattern(a.pattern().row_starts(), a.pattern().columns(), size).unwrap();
        let mut solver =
            TriangularSolver::analyze_on_device(&given, &LOWER, &Options::default()).unwrap();
        solver.update_on_device(&device.upload(a.values()).unwrap()).unwrap();
        check_solves(&mut solver, &a, &LOWER, 2, Layout::RowMajor);
        let singular =
            changed(&a, |row, column, value| if (row, column) == (7, 7) { 0.0 } else { value });
        assert_eq!(cause(solver.update(&singular)), Cause::SingularTriangle { row: 7 });
    }
    for (starts, columns, message) in [
        ([1, 1, 2], [0, 1], "begin with 0"),
        ([0, u32::MAX, 2], [0, 1], "decrease"),
        ([0, 1, 1], [0, 1], "end at 1"),
        ([0, 1, 2], [0, 2], "column index 2"),
        ([0, 0, 2], [1, 1], "ascend"),
    ] {
        assert!(
            pattern(&starts, &columns, 1).unwrap_err().to_string().contains(message),
            "{message}"
        );
    }
}

fn a_unit_diagonal_need_not_be_stored(target: Target) {
    let a = from_rows(1, [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]]);
    let form = TriangularForm { unit_diagonal: true, ..LOWER };
    let mut solver = TriangularSolver::new(&a, &form, &target.options()).unwrap();
    assert_eq!(solver.solve(&[1.0, 2.0, 3.0]).unwrap(), [1.0, 1.0, 1.0]);
}

fn bad_triangles_name_the_place(target: Target) {
    let refusal = |a: &SparseMatrix<f64>, form: &TriangularForm| {
        cause(TriangularSolver::new(a, form, &target.options()))
    };
    let diagonal = triangle(&Graph::band(10, 0), 1, &LOWER, &mut Random::new(7));
    let last_is_zero = changed(&diagonal, |row, _, _| if row == 9 { 0.0 } else { 1.0 });
    let full =
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 2.0, 1.0, 3.0], [0.0, 0.0, 0.0, 1.0]];
    for operation in OPERATIONS {
        let [lower, upper] = [Triangle::Lower, Triangle::Upper]
            .map(|side| TriangularForm { operation, ..TriangularForm::new(side) });
        assert_eq!(refusal(&last_is_zero, &lower), Cause::SingularTriangle { row: 9 });
        assert_eq!(
            refusal(&from_rows(1, [[0.0, 1.0], [0.0, 1.0]]), &upper),
            Cause::SingularTriangle { row: 0 }
        );
        for size in [1, 2] {
            assert_eq!(
                refusal(&from_rows(size, full), &lower),
                Cause::NotTriangular { row: 2, column: 3 }
            );
            assert_eq!(
                refusal(&from_rows(size, full), &upper),
                Cause::NotTriangular { row: 2, column: 1 }
            );
        }
    }
    for (permutation, message) in
        [(vec![0], "has 1 entries"), (vec![1, 2], "holds 2"), (vec![1, 1], "twice")]
    {
        let form = TriangularForm { permutation: Some(permutation), ..LOWER };
        assert!(
            refusal(&from_rows(1, [[1.0, 0.0], [0.0, 1.0]]), &form).to_string().contains(message)
        );
    }
}

fn bad_vectors_name_the_place(target: Target) {
    let a = from_rows(1, [[1.0, 0.0, 0.0], [0.0, 1e-200, 0.0], [0.0, 0.0, 1.0]]);
    let mut solver = TriangularSolver::new(&a, &LOWER, &target.options()).unwrap();
    assert_eq!(
        cause(solver.solve(&[1.0, 1e200, 1.0])),
        Cause::SolutionOverflow { row: 1, precision: "f64" }
    );
    let mut b = [1.0, 1.0, f64::INFINITY, 1.0, 1.0, 1.0];
    for (layout, row) in [(Layout::ColumnMajor, 2), (Layout::RowMajor, 1)] {
        let sides = RightSides { count: 2, layout, scale: 2.0 };
        let expected = Cause::VectorNotFinite { vector: "b", row, precision: "f64" };
        assert_eq!(cause(solver.solve_into(&b, &mut [0.0; 6], sides)), expected);
        assert_eq!(cause(solver.solve_in_place(&mut b, sides)), expected);
        assert!(solver.solve_into(&[0.0; 6], &mut [0.0; 5], sides).is_err() && b[0] == 1.0);
    }
    assert!(solver.solve(&[1.0; 4]).is_err());
    assert!(
        solver
            .solve_in_place(&mut [1.0; 3], RightSides { scale: f64::NAN, ..Default::default() })
            .is_err()
    );
}

fn nan_reaches_only_the_rows_that_depend_on_it(target: Target) {
    fn check<T: Scalar>(target: Target, nan: T, count: usize) {
        let a = triangle::<T>(&Graph::band(60, 3), 1, &LOWER, &mut Random::new(8));
        let mut solver = TriangularSolver::new(&a, &LOWER, &target.options()).unwrap();
        let mut b = vec![T::ONE; 60 * count];
        b[10 * count] = nan;
        let mut x = solver.device().upload(&b).unwrap();
        let sides = RightSides { count, layout: Layout::RowMajor, scale: T::ONE };
        solver.solve_in_place_on_device(&mut x, sides).unwrap();
        for (index, value) in x.to_vec().unwrap().iter().enumerate() {
            assert_eq!(value.is_finite(), index < 10 * count || index % count > 0);
        }
    }
    let (wide, narrow) = (f64::from_bits(u64::MAX), f32::from_bits(u32::MAX));
    for count in [1, 4] {
        check(target, wide, count);
        check(target, narrow, count);
        check(target, C64::new(wide, wide), count);
    }
}

fn the_method_finds_the_side_and_checks_the_answer(target: Target) {
    let options = || Options { method: Method::Triangular, ..target.options() };
    let (graph, random) = (filled_grid(7), &mut Random::new(9));
    for (side, size) in [(Triangle::Lower, 1), (Triangle::Upper, 2)] {
        let [first, a] =
            [(); 2].map(|()| triangle::<C64>(&graph, size, &TriangularForm::new(side), random));
        let b = random.vector(a.rows()).unwrap();
        let mut solver = Solver::new(&first, &options()).unwrap();
        solver.update(&a).unwrap();
        assert!(crate::oracle::relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-14);
        assert_eq!(solver.report().iterations, Some(1.0));
    }
    let nearly_upper = from_rows(1, [[1.0, 1.0, 1.0], [0.0, 1.0, 1.0], [0.0, 5.0, 1.0]]);
    assert_eq!(
        cause(Solver::new(&nearly_upper, &options())),
        Cause::NotTriangular { row: 2, column: 1 }
    );

    // Each row multiplies the rounding errors by 1e9 / 3.
    let chain = triangle::<f64>(&Graph::band(8, 1), 1, &LOWER, random);
    let growing = changed(&chain, |row, column, _| if row == column { 3.0 } else { 1e9 + 0.1 });
    let outcome = Solver::new(&growing, &options()).unwrap().solve(&[1.0; 8]);
    assert!(matches!(outcome, Err(Error::NotSolved(_))));
}
