//! Finds out whether a factor inverts its matrix, and if not whether the matrix is to blame.
//!
//! The factor is that of a neighbour `F` of `A`. If `A` is singular, the condition of `F` is only
//! about 1 / epsilon, on either side. But refinement, `e <- e - F^-1 A e`, then leaves a null vector's
//! part in a random error. If it removes all of the error, every matrix between `F` and `A` is
//! regular, so the two have the same inertia too.

use axeb_core::{max_norm, memory};
use axeb_direct::inverse_norm;

use crate::{Cause, Part, Random, Residual, Scalar};

/// Refinement needs no more steps to reach the level of rounding.
pub(crate) const REFINEMENTS: u32 = 8;
/// A pivot below so many epsilons, if it was kept, calls for an estimate of the condition.
pub(crate) const TINY_EPSILONS: f64 = 1e4;
/// What refinement leaves of an error is about the relative error of the determinant. This is the most.
const DETERMINANT_ERROR: f64 = 0.01;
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
pub(crate) enum Diagnosis {
    /// Each step of refinement leaves at most this share of an error.
    Regular { contraction: f64 },
    /// There is a null vector, or the condition is 1 / epsilon or more.
    Singular,
    /// The factor is too far from the matrix to tell.
    Unsure,
}

impl Diagnosis {
    /// A report's `singular`.
    pub fn is_singular(self) -> Option<bool> {
        (self != Self::Unsure).then_some(self == Self::Singular)
    }

    /// An error if rounding alone could have made the determinant.
    pub fn check_determinant(self) -> Result<()> {
        match self {
            Self::Regular { contraction } if contraction < DETERMINANT_ERROR => Ok(()),
            _ => Err(self.untrusted("determinant")),
        }
    }

    pub fn untrusted(self, figure: &'static str) -> Cause {
        let reason = match self {
            Self::Singular => "the matrix is singular to working precision",
            Self::Regular { .. } => {
                "the matrix is too ill-conditioned for this precision, or only nearly symmetric"
            }
            Self::Unsure => "the factor is too far from the matrix, and no other may be made",
        };
        Cause::Untrusted { figure, reason }
    }
}

pub(crate) fn rescale<T: Scalar>(x: &mut [T], scales: &[f64], power: impl Fn(f64) -> f64) {
    x.iter_mut().zip(scales).for_each(|(value, &scale)| *value = value.scaled(power(scale)));
}

fn subtract<T: Scalar>(from: &mut [T], other: &[T]) {
    from.iter_mut().zip(other).for_each(|(from, &other)| *from = *from - other);
}

/// The scale for both the row and the column of a positive definite matrix's diagonal entry.
pub(crate) fn scale_of_diagonal(size: f64) -> f64 {
    (-size.log2() / 2.0).round().exp2()
}

/// An estimate of `|A|1 |A^-1|1`, given the first, and a solve in place.
pub(crate) fn condition_of<T: Scalar>(
    norm: f64,
    rows: usize,
    mut solve: impl FnMut(Part, &mut [T]) -> Result<()>,
) -> Result<f64> {
    // Scaling the vectors keeps the inverse's columns in range wherever the condition is.
    let root = norm.sqrt();
    let scaled = |part, x: &mut [T]| {
        x.iter_mut().for_each(|value| *value = value.scaled(root));
        solve(part, x)
    };
    Ok(root * inverse_norm(rows, scaled)?)
}

/// A matrix with its rows and columns scaled by powers of two. Vectors are on the host.
pub(crate) trait Equilibrated<T: Scalar> {
    /// Those of the rows, and those of the columns.
    fn scales(&self) -> &[Vec<f64>; 2];
    /// The infinity norm of the scaled matrix, or of its transpose.
    fn norm(&mut self, part: Part) -> Result<f64>;
    /// Its product, summed so that cancellation loses nothing.
    fn product(&mut self, part: Part, x: &[T]) -> Result<Vec<T>>;
    /// Solves in place with the factor of the matrix as it was given.
    fn solve_unscaled(&mut self, part: Part, x: &mut [T]) -> Result<()>;

    /// Those of a right-hand side, and those that a solution is divided by.
    fn scales_for(&self, part: Part) -> [&[f64]; 2] {
        let [rows, columns] = self.scales();
        if part == Part::Whole { [rows, columns] } else { [columns, rows] }
    }

    fn solve(&mut self, part: Part, x: &mut [T]) -> Result<()> {
        rescale(x, self.scales_for(part)[0], f64::recip);
        self.solve_unscaled(part, x)?;
        rescale(x, self.scales_for(part)[1], f64::recip);
        Ok(())
    }

    fn diagnose(&mut self) -> Result<Diagnosis> {
        let mut error: Vec<T> = Random::new(0).vector(self.scales()[0].len())?;
        let (mut size, mut contraction, mut last_image) = (max_norm(&error), 0.0, f64::INFINITY);
        let null_image = NULL_EPSILONS * T::EPSILON * self.norm(Part::Whole)?;
        while size > LEFT_OF_ERROR {
            let mut correction = self.product(Part::Whole, &error)?;
            let image = max_norm(&correction);
            self.solve(Part::Whole, &mut correction)?;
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

    /// An estimate in the 1-norm, unless it is so large that the matrix counts as singular.
    fn condition(&mut self) -> Result<Option<f64>> {
        let (norm, rows) = (self.norm(Part::Transpose)?, self.scales()[0].len());
        let condition = norm * inverse_norm(rows, |part, x: &mut [T]| self.solve(part, x))?;
        Ok((condition < 1.0 / T::EPSILON).then_some(condition))
    }

    /// Refines `x` until it solves a system as near as rounding leaves it. Returns the steps, if so
    /// many are enough.
    fn refine(
        &mut self,
        part: Part,
        x: &mut [T],
        mut b: Vec<T>,
        most_steps: u32,
    ) -> Result<Option<u32>> {
        rescale(&mut b, self.scales_for(part)[0], |scale| scale);
        if T::from_real(max_norm(&b) * T::EPSILON.powi(2)) == T::ZERO {
            // Underflow could make any error vanish.
            return Ok(None);
        }
        let norm = self.norm(part)?;
        for step in 0..=most_steps {
            let mut scaled = memory::collect(x.iter().copied())?;
            rescale(&mut scaled, self.scales_for(part)[1], f64::recip);
            let mut excess = self.product(part, &scaled)?;
            subtract(&mut excess, &b);
            let error = Residual::ratio(max_norm(&excess), norm * max_norm(&scaled) + max_norm(&b));
            if error <= BACKWARD_EPSILONS * T::EPSILON {
                return Ok(Some(step));
            }
            self.solve(part, &mut excess)?;
            rescale(&mut excess, self.scales_for(part)[1], |scale| scale);
            subtract(x, &excess);
        }
        Ok(None)
    }
}
