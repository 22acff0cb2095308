//! What the pivots of a factor say about its matrix.

use std::sync::Arc;

use axeb_core::{C64, Result, Scalar, memory};
use axeb_kernels::frontal::Form;

use crate::Symbolic;

/// The pivots of the scaled matrix, or for Cholesky their roots.
pub struct Pivots<T> {
    pub(crate) list: Vec<T>,
    pub(crate) scales: [Vec<f64>; 2],
    pub(crate) symbolic: Arc<Symbolic>,
}

impl<T: Scalar> Pivots<T> {
    /// How many are positive, negative and zero.
    pub fn signs(&self) -> [usize; 3] {
        [f64::gt, f64::lt, f64::eq]
            .map(|is| self.list.iter().filter(|pivot| is(&pivot.re(), &0.0)).count())
    }

    /// The size of the smallest that is not zero.
    pub fn least_nonzero(&self) -> f64 {
        let sizes = self.list.iter().map(|pivot| pivot.abs());
        sizes.filter(|&size| size > 0.0).fold(f64::INFINITY, f64::min)
    }

    /// The caller's first row that was left with no pivot.
    pub fn dependent_row(&self) -> Option<usize> {
        let rows = self.list.iter().zip(self.symbolic.row_order());
        rows.filter(|&(&pivot, _)| pivot == T::ZERO).map(|(_, &row)| row as usize).min()
    }

    /// The determinant over its modulus, and the natural logarithm of that modulus. None is zero.
    pub fn determinant(&self) -> Result<(C64, f64)> {
        let (are_roots, is_odd) =
            (self.symbolic.form() == Form::Cholesky, is_odd(&self.symbolic.pivoting.rows)?);
        Ok(determinant_of(&self.list, are_roots, is_odd, self.scales.iter().flatten()))
    }
}

/// [`Pivots::determinant`] of a matrix that was permuted, and scaled by powers of two.
pub fn determinant_of<'a, T: Scalar>(
    pivots: &[T],
    are_roots: bool,
    is_odd: bool,
    scales: impl Iterator<Item = &'a f64>,
) -> (C64, f64) {
    let power = if are_roots { 2.0 } else { 1.0 };
    let logarithm = pivots.iter().fold(0.0, |sum, pivot| sum + power * pivot.abs().ln());
    // Sums of whole numbers are exact.
    let exponent: f64 = scales.map(|scale| scale.log2()).sum();
    let unit = |value: C64| value.unscale(Scalar::abs(value));
    let first = C64::from_real(if is_odd { -1.0 } else { 1.0 });
    let sign = pivots.iter().fold(first, |sign, pivot| unit(sign * unit(pivot.cast())));
    (sign, logarithm - exponent * std::f64::consts::LN_2)
}

fn is_odd(permutation: &[u32]) -> Result<bool> {
    let (mut items, mut is_odd) = (memory::collect(permutation.iter().copied())?, false);
    for place in 0..items.len() {
        while let home = items[place] as usize
            && home != place
        {
            items.swap(place, home);
            is_odd = !is_odd;
        }
    }
    Ok(is_odd)
}
