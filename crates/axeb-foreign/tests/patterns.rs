//! Patterns that lie on a device, for which the CPU stands in.

#![allow(unsafe_code)]

use axeb::{Device, Options, Part, Precond, Random, Residual, SparseMatrix, Triplet};
use axeb_foreign::{
    Array, BlockLayout, Element, Engine, ExtraVectors, Kind, MatrixView, Request, SetUp,
};

/// The data must outlive it.
fn array<E>(
    name: &'static str,
    data: &mut [E],
    element: Element,
    device: Option<&Device>,
) -> Array {
    // SAFETY: each test keeps to that.
    unsafe { Array::new(name, data.as_mut_ptr().cast(), data.len(), element, device.cloned()) }
        .unwrap()
}

fn engine<I>(
    (starts, columns, values): (&mut [I], &mut [I], &mut [f64]),
    (index_base, regroup_to): (u32, Option<usize>),
    options: Options,
) -> axeb::Result<Box<dyn Engine>> {
    let (device, rows) = (Device::cpu(None)?, starts.len() - 1);
    let index = if size_of::<I>() == 8 { Element::I64 } else { Element::I32 };
    let matrix = MatrixView {
        rows,
        block_size: 1,
        regroup_to,
        block_layout: BlockLayout::RowMajor,
        index_base,
        row_starts: array("starts", starts, index, Some(&device)),
        columns: array("columns", columns, index, Some(&device)),
        values: array("values", values, Element::F64, Some(&device)),
    };
    let set_up = SetUp {
        kind: Kind::Solver,
        rows,
        element: Element::F64,
        matrix: Some(matrix),
        operator: None,
        preconditioner: None,
        vectors: ExtraVectors::default(),
        options,
    };
    set_up.build()
}

fn solve_in_place(engine: &mut dyn Engine, x: &mut [f64]) -> axeb::Result<()> {
    let mut both = array("x", x, Element::F64, None);
    engine.solve(&both.clone(), &mut both, Request::Solve(Part::Whole))
}

/// Solves with the values 4, 1 and 2, for a right-hand side of 6 and 4.
fn solve<I>(mut starts: [I; 3], mut columns: [I; 3], index_base: u32) -> axeb::Result<[f64; 2]> {
    let (mut values, mut x) = ([4.0, 1.0, 2.0], [6.0, 4.0]);
    let mut engine =
        engine((&mut starts, &mut columns, &mut values), (index_base, None), Options::default())?;
    solve_in_place(&mut *engine, &mut x).map(|()| x)
}

#[test]
fn whole_blocks_are_found_unless_a_preconditioner_is_named() {
    const ROWS: u32 = 10_200;
    let random = &mut Random::new(1);
    let b = random.vector::<f64>(ROWS as usize).unwrap();
    for (size, is_shifted, precond, found) in [
        (2, false, Precond::Auto, 2),
        (3, false, Precond::Auto, 3),
        (5, false, Precond::Auto, 5),
        (3, true, Precond::Auto, 1),
        (3, false, Precond::Ilu0, 1),
    ] {
        // Each block row has its own block and the one before, of which the last may be out of line.
        let mut entries = Vec::new();
        for row in 0..ROWS {
            let own = row / size * size;
            let shift = u32::from(is_shifted && row == ROWS - 1);
            let before = (own.saturating_sub(size)..own).map(|column| column - shift);
            let entry = |column| {
                Triplet::new(row, column, random.scalar::<f64>() + 30.0 * f64::from(row == column))
            };
            entries.extend(before.chain(own..own + size).map(entry));
        }
        let a = SparseMatrix::from_triplets((b.len(), b.len()), 1, &entries).unwrap();
        let (mut starts, mut columns) =
            (a.pattern().row_starts().to_vec(), a.pattern().columns().to_vec());
        let (mut values, options) =
            (a.values().to_vec(), Options { precond, ..Options::default() });
        let mut engine =
            engine((&mut starts, &mut columns, &mut values), (0, None), options).unwrap();
        assert_eq!(engine.report().unwrap().block_size, found);
        for _ in 0..2 {
            let (a, mut x) = (a.with_values(values.clone()).unwrap(), b.clone());
            solve_in_place(&mut *engine, &mut x).unwrap();
            assert!(Residual::of(&a, &x, &b).unwrap().relative <= 1e-8);
            values.iter_mut().for_each(|value| *value += 0.5 * random.scalar::<f64>());
            engine.update_values(&array("values", &mut values, Element::F64, None), None).unwrap();
        }
    }
}

#[test]
fn shuffled_duplicates_are_summed_into_blocks_of_any_size() {
    const ROWS: u32 = 60;
    let random = &mut Random::new(2);
    let b = random.vector::<f64>(ROWS as usize).unwrap();
    for regroup_to in [None, Some(1), Some(3), Some(4)] {
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for row in 0..ROWS {
            for _ in 0..random.below(12) {
                let column = (row + random.below(7) as u32) % ROWS;
                entries.push(Triplet::new(row, column, random.scalar::<f64>()));
            }
            entries.push(Triplet::new(row, row, 30.0));
            starts.push(entries.len() as u32);
        }
        let a = SparseMatrix::from_triplets((b.len(), b.len()), 1, &entries).unwrap();
        let (mut columns, mut values): (Vec<_>, Vec<_>) =
            entries.iter().map(|entry| (entry.column, entry.value)).unzip();
        let arrays = (&mut starts[..], &mut columns[..], &mut values[..]);
        let mut engine = engine(arrays, (0, regroup_to), Options::default()).unwrap();
        assert_eq!(engine.report().unwrap().block_size, regroup_to.unwrap_or(1));
        for _ in 0..2 {
            let mut x = b.clone();
            solve_in_place(&mut *engine, &mut x).unwrap();
            assert!(Residual::of(&a, &x, &b).unwrap().relative <= 1e-8);
            engine.update_values(&array("values", &mut values, Element::F64, None), None).unwrap();
        }
    }
}

#[test]
fn indices_of_any_width_base_and_order_are_taken() {
    assert_eq!(solve([0i32, 2, 3], [0, 1, 1], 0).unwrap(), [1.0, 2.0]);
    assert_eq!(solve([1i32, 3, 4], [1, 2, 2], 1).unwrap(), [1.0, 2.0]);
    assert_eq!(solve([1i64, 3, 4], [1, 2, 2], 1).unwrap(), [1.0, 2.0]);
    assert_eq!(solve([0i64, 2, 3], [1, 0, 1], 0).unwrap(), [-2.0, 2.0]);
}

#[test]
fn an_index_out_of_range_is_named() {
    let message = |result: axeb::Result<_>| result.unwrap_err().to_string();
    assert!(message(solve([0i32, 2, 3], [0, 1, -1], 0)).contains("columns[2] is -1"));
    assert!(message(solve([1i32, 3, 4], [0, 2, 2], 1)).contains("columns[0] is 0"));
    assert!(message(solve([0i64, 2, 3], [0, 1, (1 << 32) + 1], 0)).contains("is 4294967297"));
    assert!(message(solve([0i64, 2, 3], [0, 2, 1], 0)).contains("column index 2"));
}
