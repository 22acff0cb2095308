//! Dense LU and Cholesky, against plain serial elimination.

pub mod dealt;
pub mod factors;
pub mod mixed;
pub mod trouble;

use axeb::{C64, DenseMatrix, Method, Options, Part, Random, Scalar};

use crate::Target;

const PARTS: [Part; 3] = [Part::Whole, Part::Transpose, Part::Adjoint];

fn options(target: Target) -> Options {
    Options { method: Method::Auto, ..target.options() }
}

fn in_tiles(size: u32) -> Options {
    Options { tile_size: Some(size), ..Options::default() }
}

fn matrix<T: Scalar>(
    (rows, columns): (usize, usize),
    mut entry: impl FnMut(usize, usize) -> T,
) -> DenseMatrix<T> {
    let values = (0..rows * columns).map(|index| entry(index % rows, index / rows)).collect();
    DenseMatrix::new(rows, columns, values).unwrap()
}

fn random<T: Scalar>(shape: (usize, usize), seed: u64) -> DenseMatrix<T> {
    let mut random = Random::new(seed);
    matrix(shape, |_, _| random.scalar())
}

fn definite<T: Scalar>(n: usize, seed: u64) -> DenseMatrix<T> {
    let half = random::<T>((n, n), seed);
    let shift = |i, j| T::from_real(if i == j { 4.0 * (n as f64).sqrt() } else { 0.0 });
    matrix((n, n), |i, j| half.column(j)[i] + half.column(i)[j].conj() + shift(i, j))
}

/// The worst `|b - A x| / (|A| |x| + |b|)` over the columns, in epsilons.
fn backward_epsilons<T: Scalar>(a: &DenseMatrix<T>, part: Part, x: &[T], b: &[T]) -> f64 {
    let n = a.rows();
    let entry = |i: usize, j: usize| match part {
        Part::Whole => a.column(j)[i].cast::<C64>(),
        Part::Transpose => a.column(i)[j].cast(),
        _ => a.column(i)[j].conj().cast(),
    };
    let largest = |vector: &[T]| vector.iter().map(|value| value.abs()).fold(0.0, f64::max);
    let norm = (0..n).map(|i| (0..n).map(|j| entry(i, j).norm()).sum()).fold(0.0, f64::max);
    let of_column = |(x, b): (&[T], &[T])| {
        // The diagonal comes last, as it would round all later terms.
        let others = |i: usize| {
            (0..n).filter(|&j| j != i).map(|j| entry(i, j) * x[j].cast::<C64>()).sum::<C64>()
        };
        let row = |i: usize| b[i].cast::<C64>() - entry(i, i) * x[i].cast::<C64>() - others(i);
        let worst = (0..n).map(|i| row(i).norm()).max_by(f64::total_cmp).unwrap();
        worst / (norm * largest(x) + largest(b)) / T::EPSILON
    };
    x.chunks(n).zip(b.chunks(n)).map(of_column).max_by(f64::total_cmp).unwrap()
}

/// Solves with the matrix and its transposes, for so many columns, and checks each.
#[track_caller]
fn check_solves<T: Scalar>(solver: &mut axeb::DenseSolver<T>, a: &DenseMatrix<T>, count: usize) {
    let (n, b) = (a.rows(), random::<T>((a.rows(), count), 9));
    for part in PARTS {
        let x = solver.solve_with(part, b.values()).unwrap();
        let (found, report) = (backward_epsilons(a, part, &x, b.values()), solver.report());
        let bound = 2.0 + (n as f64).sqrt();
        assert!(found <= bound, "{} {n} x {count}, {part:?}: {found} epsilons", T::NAME);
        // The residuals of many columns carry the rounding of a plain product.
        let difference = (report.backward_error.unwrap() / T::EPSILON - found).abs();
        assert!(difference <= if count < 16 { 2.0 } else { bound }, "{difference} epsilons");
        // A factor that is wrong must not hide behind a recovery.
        assert!(
            !report.why.contains("sparse")
                && (report.iterations == Some(0.0) || T::EPSILON > 1e-10)
        );
    }
}

/// Gaussian elimination with partial pivoting: the packed factors and the pivots.
fn eliminate<T: Scalar>(a: &DenseMatrix<T>) -> (Vec<C64>, Vec<u32>) {
    let (rows, columns) = (a.rows(), a.columns());
    let (mut values, mut pivots) = (crate::oracle::widen(a.values()), Vec::new());
    for k in 0..rows.min(columns) {
        let size = |i: usize| values[i + k * rows].l1_norm();
        let pivot = (k..rows).fold(k, |best, i| if size(i) > size(best) { i } else { best });
        pivots.push(pivot as u32);
        (0..columns).for_each(|j| values.swap(k + j * rows, pivot + j * rows));
        if values[k + k * rows] == C64::ZERO {
            continue;
        }
        for i in k + 1..rows {
            values[i + k * rows] = values[i + k * rows] / values[k + k * rows];
        }
        for j in k + 1..columns {
            for i in k + 1..rows {
                values[i + j * rows] =
                    values[i + j * rows] - values[i + k * rows] * values[k + j * rows];
            }
        }
    }
    (values, pivots)
}
