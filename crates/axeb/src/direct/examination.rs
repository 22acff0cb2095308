//! Finds out whether a factor inverts its matrix, and if not whether the matrix is to blame.
//!
//! The factor is that of a neighbour `F` of `A`. If `A` is singular, the condition of `F` is only
//! about 1 / epsilon, on either side. But refinement, `e <- e - F^-1 A e`, then leaves a null vector's
//! part in a random error. If it removes all of the error, every matrix between `F` and `A` is
//! regular, so the two have the same inertia too.

use axeb_core::{accurate_product, max_norm, memory};
use axeb_direct::{WholeMatrix, inverse_norm};

use super::SharedFactor;
use crate::{Buffer, Cause, Part, Random, Residual, Scalar, SparseMatrix};

/// The most backward error, in epsilons.
const BACKWARD_EPSILONS: f64 = 50.0;

/// Refinement converges if each step leaves at most the first share of an error, until the second
/// is left in all. That is far less than a random vector has along any one direction.
const CONTRACTION: f64 = 0.75;
const LEFT_OF_ERROR: f64 = 1e-10;
/// Rounding a null vector leaves it an image of at most so many epsilons.
const NULL_EPSILONS: f64 = 2.0;

type Result<R> = std::result::Result<R, Cause>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Diagnosis {
    /// Each step of refinement leaves at most this share of an error.
    Regular { contraction: f64 },
    /// There is a null vector, or the condition is 1 / epsilon or more.
    Singular,
    /// The factor is too far from the matrix to tell.
    Unsure,
}

/// The matrix with its rows and columns scaled by powers of two, on the host.
pub(super) struct Examination<T> {
    matrix: SparseMatrix<T>,
    inverse: Inverse<T>,
    pub diagnosis: Diagnosis,
    condition: Option<f64>,
}

/// That of the scaled matrix.
struct Inverse<T> {
    factor: SharedFactor<T>,
    /// Those of the rows, and those of the columns.
    scales: [Vec<f64>; 2],
}

impl<T: Scalar> Inverse<T> {
    /// Those of a right-hand side, and those that a solution is divided by.
    fn scales_for(&self, part: Part) -> [&[f64]; 2] {
        let [rows, columns] = &self.scales;
        if part == Part::Whole { [rows, columns] } else { [columns, rows] }
    }

    fn apply(&self, part: Part, x: &mut [T], spare: &mut Buffer<T>) -> Result<()> {
        let [before, after] = self.scales_for(part);
        rescale(x, before, f64::recip);
        self.factor.with(|factor| factor.solve_on_host(part, x, Some(spare)))?;
        rescale(x, after, f64::recip);
        Ok(())
    }
}

fn rescale<T: Scalar>(x: &mut [T], scales: &[f64], power: impl Fn(f64) -> f64) {
    x.iter_mut().zip(scales).for_each(|(value, &scale)| *value = value.scaled(power(scale)));
}

fn subtract<T: Scalar>(from: &mut [T], other: &[T]) {
    from.iter_mut().zip(other).for_each(|(from, &other)| *from = *from - other);
}

/// `|A|inf`.
pub(super) fn row_norm<T: Scalar>(a: &SparseMatrix<T>) -> f64 {
    (0..a.rows()).map(|row| a.row(row).map(|(_, value)| value.abs()).sum()).fold(0.0, f64::max)
}

/// Each call overwrites `spare`, a vector on the device.
impl<T: Scalar> Examination<T> {
    pub fn new(
        whole: &WholeMatrix<T>,
        factor: &SharedFactor<T>,
        spare: &mut Buffer<T>,
    ) -> Result<Self> {
        let a = whole.to_host()?;
        let by_diagonal = || {
            let scale =
                |row: usize| (-a.get(row, row).map_or(1.0, T::abs).log2() / 2.0).round().exp2();
            memory::collect((0..a.rows()).map(scale))
        };
        let scales = match factor.with(|factor| factor.scales())? {
            Some(scales) => scales,
            None => [by_diagonal()?, by_diagonal()?],
        };
        let matrix = a.scaled(&scales[0], &scales[1])?;
        let inverse = Inverse { factor: factor.clone(), scales };
        let mut examination =
            Self { matrix, inverse, diagnosis: Diagnosis::Unsure, condition: None };
        examination.diagnosis = examination.diagnose(spare)?;
        Ok(examination)
    }

    fn diagnose(&self, spare: &mut Buffer<T>) -> Result<Diagnosis> {
        let mut error: Vec<T> = Random::new(0).vector(self.matrix.rows())?;
        let (mut size, mut contraction, mut last_image) = (max_norm(&error), 0.0, f64::INFINITY);
        let null_image = NULL_EPSILONS * T::EPSILON * row_norm(&self.matrix);
        while size > LEFT_OF_ERROR {
            let mut correction = accurate_product(&self.matrix, &error)?;
            let image = max_norm(&correction);
            self.inverse.apply(Part::Whole, &mut correction, spare)?;
            subtract(&mut error, &correction);
            let left = max_norm(&error);
            if left <= CONTRACTION * size {
                contraction = f64::max(contraction, left / size);
            } else if image <= null_image * size {
                return Ok(Diagnosis::Singular);
            } else if image < CONTRACTION * last_image && left.is_finite() {
                // The rest of the error is still dying away, around a part that stays.
                contraction = 1.0;
            } else {
                return Ok(Diagnosis::Unsure);
            }
            (size, last_image) = (left, image.min(last_image));
        }
        Ok(if contraction < 1.0 { Diagnosis::Regular { contraction } } else { Diagnosis::Unsure })
    }

    /// An estimate in the 1-norm, for a regular matrix. If it is too large, the diagnosis changes.
    pub fn condition(&mut self, spare: &mut Buffer<T>) -> Result<Option<f64>> {
        if matches!(self.diagnosis, Diagnosis::Regular { .. }) && self.condition.is_none() {
            let solve = |part, x: &mut [T]| self.inverse.apply(part, x, spare);
            let condition = row_norm(&self.matrix.transposed(false)?)
                * inverse_norm(self.matrix.rows(), solve)?;
            match condition < 1.0 / T::EPSILON {
                true => self.condition = Some(condition),
                false => self.diagnosis = Diagnosis::Singular,
            }
        }
        Ok(self.condition)
    }

    /// Refines `x` until it solves a system as near as rounding leaves it. Returns the steps, if so
    /// many are enough.
    pub fn refine(
        &self,
        part: Part,
        x: &mut [T],
        mut b: Vec<T>,
        most_steps: u32,
        spare: &mut Buffer<T>,
    ) -> Result<Option<u32>> {
        let transposed = (part != Part::Whole)
            .then(|| self.matrix.transposed(part == Part::Adjoint))
            .transpose()?;
        let (matrix, [of_b, of_x]) =
            (transposed.as_ref().unwrap_or(&self.matrix), self.inverse.scales_for(part));
        rescale(&mut b, of_b, |scale| scale);
        if T::from_real(max_norm(&b) * T::EPSILON.powi(2)) == T::ZERO {
            // Underflow could make any error vanish.
            return Ok(None);
        }
        for step in 0..=most_steps {
            let mut scaled = memory::collect(x.iter().copied())?;
            rescale(&mut scaled, of_x, f64::recip);
            if Residual::of(matrix, &scaled, &b)?.backward_error <= BACKWARD_EPSILONS * T::EPSILON {
                return Ok(Some(step));
            }
            let mut excess = accurate_product(matrix, &scaled)?;
            subtract(&mut excess, &b);
            self.inverse.apply(part, &mut excess, spare)?;
            rescale(&mut excess, of_x, |scale| scale);
            subtract(x, &excess);
        }
        Ok(None)
    }

    /// The row with the largest part in a combination that vanishes, which `F^-T` brings out of any vector.
    pub fn dependent_row(&self, spare: &mut Buffer<T>) -> Result<usize> {
        let mut weights: Vec<T> = Random::new(0).vector(self.matrix.rows())?;
        self.inverse.apply(Part::Adjoint, &mut weights, spare)?;
        let by_weight = |&a: &usize, &b: &usize| weights[a].abs().total_cmp(&weights[b].abs());
        Ok((0..weights.len()).max_by(by_weight).unwrap_or(0))
    }
}
