//! Small matrices that are hard to pivot, under the default options.

use axeb::{
    C32, C64, Error, Inertia, Method, Options, Random, Scalar, Solver, SparseMatrix, Triplet, norm,
};

use crate::oracle::{self, backward_error};
use crate::pivoted::{Kind, check_figures};
use crate::problems::{changed, shuffled};
use crate::{ALL, Target, tests};

tests! {
    ALL => [
        hard_real_matrices_are_solved_or_rightly_refused,
        hard_complex_matrices_are_solved_or_rightly_refused,
        hard_single_precision_matrices_are_solved_or_rightly_refused,
    ],
}

/// A matrix of small whole numbers, and the same with its rows, and maybe columns, scaled.
struct Case<T> {
    kind: Kind,
    plain: SparseMatrix<T>,
    scaled: SparseMatrix<T>,
    row_scales: Vec<f64>,
    column_scales: Vec<f64>,
}

/// Whole numbers cancel exactly, which makes zero pivots and singular matrices common.
fn whole_number<T: Scalar>(random: &mut Random, most: usize) -> T {
    let mut part =
        || (1 + random.below(most)) as f64 * if random.below(2) == 0 { 1.0 } else { -1.0 };
    T::from_parts(part(), part())
}

fn entries<T: Scalar>(kind: Kind, rows: usize, random: &mut Random) -> Vec<Triplet<T>> {
    let (family, most, per_row) =
        (random.below(5), [1, 3, 1000][random.below(3)], 1 + random.below(4));
    let (cycle, free) = (shuffled(rows, random), rows - random.below(rows / 2 + 1));
    let mut places: Vec<_> = (0..rows)
        .map(|place| (cycle[place] as usize, cycle[(place + 1) % rows] as usize))
        .collect();
    places.extend((0..rows * per_row).map(|_| (random.below(rows), random.below(rows))));
    match family {
        0 => places.retain(|(i, j)| i != j),
        // A saddle point.
        1 => {
            places.retain(|&(i, j)| i.min(j) < free);
            places.extend(
                (0..free)
                    .map(|i| (i, i))
                    .chain((free..rows).flat_map(|i| [(i, i - free), (i - free, i)])),
            );
        }
        2 => places.extend((0..rows).map(|i| (i, i))),
        _ => {}
    }
    let mut entries: Vec<_> = places
        .into_iter()
        .map(|(i, j)| Triplet::new(i as u32, j as u32, whole_number(random, most)))
        .collect();
    if family == 4 && rows > 2 {
        // The first row, and in a symmetric kind its column, becomes the sum of the next two.
        let copies = |line: u32| {
            if line == 1 || line == 2 { vec![line, 0] } else { vec![line; usize::from(line > 0)] }
        };
        let copied = |entry: &Triplet<T>| {
            let columns =
                if kind == Kind::General { vec![entry.column] } else { copies(entry.column) };
            let places =
                copies(entry.row).into_iter().flat_map(|i| columns.iter().map(move |&j| (i, j)));
            places.map(|(i, j)| Triplet::new(i, j, entry.value)).collect::<Vec<_>>()
        };
        entries = entries.iter().flat_map(copied).collect();
    }
    entries
}

impl<T: Scalar> Case<T> {
    /// Scales are powers of two, so singular stays singular. They span 30 orders, or 10 in single precision.
    fn new(most_rows: usize, random: &mut Random) -> Self {
        let kind = Kind::ALL[random.below(3)];
        let kind = if kind == Kind::Symmetric && !T::IS_COMPLEX { Kind::General } else { kind };
        let rows = 1 + random.below(most_rows);
        let plain = kind.assemble((rows, 1), &entries(kind, rows, random));
        let mut scales = |share: usize| {
            let reach = if random.below(share) > 0 {
                0
            } else if T::EPSILON < 1e-10 {
                50
            } else {
                16
            };
            (0..rows)
                .map(|_| (random.below(2 * reach + 1) as f64 - reach as f64).exp2())
                .collect::<Vec<_>>()
        };
        let (row_scales, other_scales) = (scales(2), scales(4));
        let column_scales = if kind == Kind::General { other_scales } else { row_scales.clone() };
        let scaled =
            changed(&plain, |i, j, value: T| value.scaled(row_scales[i] * column_scales[j]));
        Self { kind, plain, scaled, row_scales, column_scales }
    }

    /// The promise: the residual passes, plain and row-scaled; or the matrix is regular, and `x` backward stable.
    fn check_success(&self, solver: &Solver<T>, x: &[T], b: &[T], spread: f64) {
        let residual: Vec<C64> = oracle::multiply(&self.scaled, x)
            .iter()
            .zip(b)
            .map(|(image, b)| b.cast::<C64>() - image)
            .collect();
        let by_row = |vector: &[C64]| -> Vec<C64> {
            let largest =
                |row| self.scaled.row(row).map(|(_, value)| value.abs()).fold(0.0, f64::max);
            (0..vector.len())
                .map(|row| if largest(row) > 0.0 { vector[row] / largest(row) } else { C64::ZERO })
                .collect()
        };
        if solver.report().equilibrated_condition.is_none() {
            // The oracle's own product is rounded.
            let terms = oracle::multiply(
                &changed(&self.scaled, |_, j, value| T::from_real(value.abs() * x[j].abs())),
                &vec![T::ONE; x.len()],
            );
            let (tolerance, b) =
                (Options::default().tolerance::<T>().unwrap().rtol, oracle::widen(b));
            assert!(norm(&residual) <= tolerance * norm(&b) + 1e-15 * norm(&terms));
            assert!(
                norm(&by_row(&residual))
                    <= tolerance * norm(&by_row(&b)) + 1e-15 * norm(&by_row(&terms))
            );
            return;
        }
        assert!(spread > 1e-15, "a singular matrix was excused");
        let error_under = |[rows, columns]: [Vec<f64>; 2]| {
            let times = |vector: &[T], scales: &[f64], power| -> Vec<T> {
                vector
                    .iter()
                    .zip(scales)
                    .map(|(value, scale)| value.scaled(scale.powi(power)))
                    .collect()
            };
            let a = changed(&self.scaled, |i, j, value| value.scaled(rows[i] * columns[j]));
            backward_error(&a, &times(x, &columns, -1), &times(b, &rows, 1))
        };
        let undone = [&self.row_scales, &self.column_scales]
            .map(|scales| scales.iter().map(|scale| 1.0 / scale).collect());
        let error = error_under(undone).min(error_under(self.equilibration()));
        assert!(error < 1e3 * T::EPSILON, "a backward error of {error:e} was excused");
    }

    /// Rows and then columns to a largest entry of 1, or for a symmetric kind both together.
    fn equilibration(&self) -> [Vec<f64>; 2] {
        let inverse_largest = |a: &SparseMatrix<T>, scales: &[f64]| -> Vec<f64> {
            let largest = |row| {
                a.row(row).map(|(column, value)| value.abs() * scales[column]).fold(0.0, f64::max)
            };
            (0..a.rows()).map(|row| 1.0 / largest(row)).collect()
        };
        let ones = vec![1.0; self.scaled.rows()];
        if self.kind == Kind::General {
            let rows = inverse_largest(&self.scaled, &ones);
            let columns = inverse_largest(&oracle::transposed(&self.scaled, false), &rows);
            return [rows, columns];
        }
        let step = |scales: Vec<f64>, _| {
            inverse_largest(&self.scaled, &scales)
                .iter()
                .zip(&scales)
                .map(|(new, old)| (new * old).sqrt())
                .collect()
        };
        let scales = (0..20).fold(ones, step);
        [scales.clone(), scales]
    }

    /// Returns whether it was refused.
    fn check(&self, options: &Options, random: &mut Random) -> bool {
        let (rows, spread) = (self.plain.rows(), oracle::eliminate(&self.plain).spread);
        let (is_well_conditioned, is_singular) =
            (spread > 10.0 * T::EPSILON.sqrt(), spread < 1e-15);
        let exact: Vec<T> = self
            .column_scales
            .iter()
            .map(|scale| whole_number::<T>(random, 9).scaled(1.0 / scale))
            .collect();
        let arbitrary =
            self.row_scales.iter().map(|&scale| random.scalar::<T>().scaled(scale)).collect();
        let sides =
            [self.scaled.multiply(&exact).unwrap(), arbitrary, random.vector(rows).unwrap()];
        let (mut solver, mut is_refused) = (Solver::new(&self.scaled, options).unwrap(), false);
        for (number, b) in sides.iter().enumerate() {
            match solver.solve(b) {
                Ok(x) => {
                    self.check_success(&solver, &x, b, spread);
                    assert!(
                        !is_singular || number == 0 || self.scaled != self.plain,
                        "an inconsistent system was solved"
                    );
                }
                Err(Error::NotSolved(unsolved)) => {
                    assert!(
                        !is_well_conditioned,
                        "a well-conditioned matrix was refused: {unsolved}"
                    );
                    assert!(
                        !is_singular || number > 0 || self.scaled != self.plain,
                        "a consistent system was refused: {unsolved}"
                    );
                    assert!(!is_singular || unsolved.singularity.is_some(), "{unsolved}");
                    is_refused = true;
                }
                Err(error) => panic!("{error}"),
            }
            assert!(!is_well_conditioned || solver.report().singular != Some(true));
            assert!(
                !is_singular || solver.report().singular == Some(true),
                "a singular matrix was not flagged"
            );
        }
        if T::EPSILON < 1e-10 && self.scaled == self.plain && rows < 40 {
            self.check_figures(&mut solver, is_well_conditioned);
        }
        is_refused
    }

    fn check_figures(&self, solver: &mut Solver<T>, is_well_conditioned: bool) {
        let is_hermitian = self.kind == Kind::Hermitian;
        if is_well_conditioned {
            check_figures(solver, &self.plain, self.kind);
        } else if let (true, Ok(found)) = (is_hermitian, solver.factor().unwrap().inertia()) {
            let values = oracle::eigenvalues(&self.plain);
            let count = |sign: f64| values.iter().filter(|&value| sign * value > 1e-11).count();
            let (positive, negative) = (count(1.0), count(-1.0));
            assert_eq!(
                found,
                Inertia { positive, negative, zero: values.len() - positive - negative }
            );
        }
    }
}

fn check_many<T: Scalar>(target: Target, cases: u64) {
    let options = Options { method: Method::Auto, ..target.options() };
    let (mut refused, mut failed_seeds) = (0, Vec::new());
    for seed in 0..cases {
        let random = &mut Random::new(seed);
        let case = Case::<T>::new(if seed % 4 == 0 { target.size(50, 150) } else { 24 }, random);
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case.check(&options, random)));
        match outcome {
            Ok(is_refused) => refused += u64::from(is_refused),
            Err(_) => failed_seeds.push(seed),
        }
    }
    assert!(failed_seeds.is_empty(), "these seeds of {} failed: {failed_seeds:?}", T::NAME);
    assert!(refused > 0 && refused < cases * 3 / 4, "{refused} of {cases} were refused");
}

fn hard_real_matrices_are_solved_or_rightly_refused(target: Target) {
    check_many::<f64>(target, target.size(12, 3000));
}

fn hard_complex_matrices_are_solved_or_rightly_refused(target: Target) {
    check_many::<C64>(target, target.size(8, 1500));
}

fn hard_single_precision_matrices_are_solved_or_rightly_refused(target: Target) {
    check_many::<f32>(target, target.size(8, 1000));
    check_many::<C32>(target, target.size(8, 500));
}
