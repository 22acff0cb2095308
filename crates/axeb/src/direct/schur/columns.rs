//! The complement from checked solves, a few columns at a time.

use axeb_core::{accurate_product, memory};
use axeb_direct::Form;

use super::interior::Interior;
use super::split::{Split, gather};
use crate::{Result, Scalar};

/// As many as a factor substitutes for at once.
const BATCH: usize = 32;

/// Column `j` of `S` is `A z` in the chosen rows, for the extension `z` of the unit vector `e_j`.
pub(super) fn complement<T: Scalar>(
    split: &Split<T>,
    interior: &mut Interior<T>,
    form: Form,
) -> Result<Vec<T>> {
    let (size, mut complement) = (split.chosen().len(), Vec::new());
    memory::reserve(&mut complement, size * size)?;
    for first in (0..size).step_by(BATCH) {
        let unit =
            |column| (0..size).map(|row| if row == column { T::ONE } else { T::ZERO }).collect();
        let units: Vec<Vec<T>> = (first..size.min(first + BATCH)).map(unit).collect();
        for z in interior.extend(&units)? {
            complement.extend(gather(&accurate_product(split.whole, &z)?, split.chosen())?);
        }
    }
    if form != Form::General {
        symmetrize(&mut complement, size, form);
    }
    Ok(complement)
}

/// Gives it the exact symmetry that rounding has spoilt.
fn symmetrize<T: Scalar>(matrix: &mut [T], size: usize, form: Form) {
    for column in 0..size {
        for row in column..size {
            let (lower, upper) = (column * size + row, row * size + column);
            let mean = matrix[lower].scaled(0.5) + form.mirror(matrix[upper]).scaled(0.5);
            (matrix[upper], matrix[lower]) = (form.mirror(mean), mean);
        }
    }
}
