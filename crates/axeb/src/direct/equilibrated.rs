//! Decides whether a direct solve that misses the tolerance is as good as the matrix allows.

use axeb_core::{accurate_product, max_norm, memory};
use axeb_direct::{Part, WholeMatrix, inverse_norm};

use super::SharedFactor;
use crate::{Buffer, Cause, Random, Residual, Scalar, SparseMatrix};

/// The most backward error, in epsilons.
const BACKWARD_EPSILONS: f64 = 50.0;
/// Refinement converges if each step leaves at most the first share of an error, until the second
/// is left in all. That is far less than a random vector has along any one direction.
const CONTRACTION: f64 = 0.75;
const LEFT_OF_ERROR: f64 = 1e-10;

/// `D A D`, where powers of two bring the diagonal near 1.
pub(crate) struct Equilibrated<T> {
    matrix: SparseMatrix<T>,
    scales: Vec<f64>,
    /// An estimate, in the 1-norm. It is infinite if refinement does not converge.
    pub condition: f64,
}

impl<T: Scalar> Equilibrated<T> {
    pub fn new(
        whole: &WholeMatrix<T>,
        factor: &SharedFactor<T>,
        spare: &mut Buffer<T>,
    ) -> Result<Self, Cause> {
        let a = whole.to_host()?;
        let scale = |row: usize| (-a.get(row, row).map_or(1.0, T::abs).log2() / 2.0).round().exp2();
        let scales = memory::collect((0..a.rows()).map(scale))?;
        let scaled = a.values().iter().enumerate().map(|(index, value)| {
            let (row, column) = a.pattern().place_of_value(a.block_size(), index);
            value.scaled(scales[row]).scaled(scales[column])
        });
        let matrix = a.with_values(memory::collect(scaled)?)?;
        let norm = (0..a.rows())
            .map(|row| matrix.row(row).map(|(_, value)| value.abs()).sum())
            .fold(0.0, f64::max);
        let divide = |x: &mut [T]| {
            x.iter_mut().zip(&scales).for_each(|(value, scale)| *value = value.scaled(1.0 / scale))
        };
        let mut solve = |x: &mut [T]| {
            divide(x);
            factor.with(|factor| factor.solve_on_host(Part::Whole, x, spare)).map(|()| divide(x))
        };
        let condition = match refinement_converges(&matrix, &mut solve)? {
            true => norm * inverse_norm(a.rows(), solve)?,
            false => f64::INFINITY,
        };
        Ok(Self { matrix, scales, condition })
    }

    /// Whether the matrix is not singular in this precision, and `x` solves a system as near as
    /// rounding leaves it.
    pub fn accepts(&self, x: &[T], b: &[T]) -> Result<bool, Cause> {
        let x =
            memory::collect(x.iter().zip(&self.scales).map(|(x, scale)| x.scaled(1.0 / scale)))?;
        let b = memory::collect(b.iter().zip(&self.scales).map(|(b, &scale)| b.scaled(scale)))?;
        let backward_error = Residual::of(&self.matrix, &x, &b)?.backward_error;
        Ok(backward_error <= BACKWARD_EPSILONS * T::EPSILON && self.condition < 1.0 / T::EPSILON)
    }
}

/// The factor is that of a neighbour of `A`. If `A` is singular, the neighbour's condition is only
/// about 1 / epsilon, on either side. But refinement then leaves a null vector's part in an error.
fn refinement_converges<T: Scalar>(
    a: &SparseMatrix<T>,
    solve: &mut impl FnMut(&mut [T]) -> Result<(), Cause>,
) -> Result<bool, Cause> {
    let mut error: Vec<T> = Random::new(0).vector(a.rows())?;
    let mut size = max_norm(&error);
    while size > LEFT_OF_ERROR {
        let mut correction = accurate_product(a, &error)?;
        solve(&mut correction)?;
        error
            .iter_mut()
            .zip(correction)
            .for_each(|(error, correction)| *error = *error - correction);
        let left = max_norm(&error);
        if left.is_nan() || left > CONTRACTION * size {
            return Ok(false);
        }
        size = left;
    }
    Ok(true)
}
