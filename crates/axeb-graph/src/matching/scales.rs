//! Max-norm equilibration, and the step from logarithms to powers of two.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use axeb_core::{Cancel, Result, Scalar, memory};
use rayon::prelude::*;

use super::magnitudes::{EMPTY, Magnitudes, OCTAVE};
use crate::elimination::arrays::{nodes, tabulate};

/// The logarithm of the largest scale, and of the reciprocal of the smallest.
const RANGE: i64 = 1022 * OCTAVE;

/// Each step halves the logarithm of the imbalance, so these span the range of `f64`.
const EQUILIBRATION_STEPS: usize = 14;

/// The logarithms of the scales of rows and columns.
pub struct Scales {
    pub rows: Vec<i64>,
    pub columns: Vec<i64>,
}

impl Scales {
    /// Brings the largest entry of each row to 1, and then that of each column.
    pub fn equilibrating(a: Magnitudes) -> Result<Self> {
        let rows = tabulate(a.len(), |row| a.row_scale(row, |_| 0))?;
        Ok(Self { columns: column_scales(a, &rows, |_| true)?, rows })
    }

    pub fn try_clone(&self) -> Result<Self> {
        let copy = |scales: &[i64]| memory::collect(scales.iter().copied());
        Ok(Self { rows: copy(&self.rows)?, columns: copy(&self.columns)? })
    }

    /// Whether these scales fit the range, and are near enough to the `plain` ones to be of use.
    pub fn are_tame<T: Scalar>(&self, plain: &Self) -> bool {
        let of_rows = differences(&self.rows, &plain.rows);
        let of_columns = differences(&plain.columns, &self.columns);
        let (_, departure) = centre_and_radius(of_rows.chain(of_columns));
        let (_, radius) = self.centre_and_radius();
        departure <= largest_departure::<T>() && radius < RANGE - OCTAVE
    }

    /// The scales of rows and of columns. A factor moves from one to the other, to bring all near 1.
    pub fn balanced_powers(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let (centre, _) = self.centre_and_radius();
        let shift = centre / OCTAVE * OCTAVE;
        Ok((powers_of_two(&self.rows, -shift)?, powers_of_two(&self.columns, shift)?))
    }

    fn centre_and_radius(&self) -> (i64, i64) {
        centre_and_radius(present(&self.rows).chain(present(&self.columns).map(|scale| -scale)))
    }
}

/// The scales that bring the largest entry of each column to 1, in the scaled rows that count.
pub fn column_scales(
    a: Magnitudes,
    row_scales: &[i64],
    counts: impl Fn(u32) -> bool + Sync,
) -> Result<Vec<i64>> {
    let largest = tabulate(a.len(), |_| AtomicI64::new(EMPTY))?;
    nodes(a.len()).filter(|&row| counts(row)).for_each(|row| {
        a.for_each(row, |column, size| {
            let scaled = size + row_scales[row as usize];
            if scaled > largest[column].load(Relaxed) {
                largest[column].fetch_max(scaled, Relaxed);
            }
        });
    });
    Ok(largest.into_iter().map(|size| size.into_inner().wrapping_neg()).collect())
}

/// One step of Ruiz's symmetric equilibration: `s_i <- s_i / sqrt(max_j |s_i a_ij s_j|)`.
/// After it no entry exceeds 1.
pub fn symmetric_step(a: Magnitudes, scales: &[i64]) -> Result<Vec<i64>> {
    tabulate(a.len(), |row| {
        geometric_mean(scales[row as usize], a.row_scale(row, |column| scales[column]))
    })
}

/// Ruiz's symmetric equilibration, until it settles or is enough.
pub fn symmetric_scales(
    a: Magnitudes,
    is_enough: impl Fn(&[i64]) -> bool,
    cancel: &Cancel,
) -> Result<Vec<i64>> {
    let mut scales = memory::zeros(a.len())?;
    for _ in 0..EQUILIBRATION_STEPS {
        cancel.check()?;
        let next = symmetric_step(a, &scales)?;
        let is_settled = next == scales || is_enough(&next);
        scales = next;
        if is_settled {
            break;
        }
    }
    Ok(scales)
}

pub fn geometric_mean(one: i64, other: i64) -> i64 {
    if one == EMPTY || other == EMPTY { EMPTY } else { (one + other) >> 1 }
}

/// [`Scales::are_tame`], for scales that serve both rows and columns.
pub fn are_tame<T: Scalar>(scales: &[i64], plain: &[i64]) -> bool {
    differences(scales, plain).all(|departure| departure.abs() <= largest_departure::<T>())
        && present(scales).all(|scale| scale.abs() <= RANGE)
}

/// The nearest normal powers of two, after a shift. What is empty gets 1.
pub fn powers_of_two(scales: &[i64], shift: i64) -> Result<Vec<f64>> {
    tabulate(scales.len(), |at| match scales[at as usize] {
        EMPTY => 1.0,
        scale => {
            let exponent = ((scale + shift).clamp(-RANGE, RANGE) + OCTAVE / 2).div_euclid(OCTAVE);
            f64::from_bits(((exponent + 1023) as u64) << 52)
        }
    })
}

/// How far dual scales may be from plain ones, before scaled vectors risk overflow: 1e100, or
/// 1e12 in single precision. They grow exponentially along some chains.
fn largest_departure<T: Scalar>() -> i64 {
    if T::EPSILON > f64::EPSILON { 40 * OCTAVE } else { 332 * OCTAVE }
}

fn present(scales: &[i64]) -> impl Iterator<Item = i64> {
    scales.iter().copied().filter(|&scale| scale != EMPTY)
}

fn differences(these: &[i64], those: &[i64]) -> impl Iterator<Item = i64> {
    (these.iter().zip(those))
        .filter(|&(&this, &that)| this != EMPTY && that != EMPTY)
        .map(|(this, that)| this - that)
}

fn centre_and_radius(numbers: impl Iterator<Item = i64>) -> (i64, i64) {
    let (low, high) =
        numbers.fold((i64::MAX, i64::MIN), |(low, high), next| (low.min(next), high.max(next)));
    if low > high { (0, 0) } else { (low.midpoint(high), (high - low) / 2) }
}
