//! Checks a complement by its product with one random vector.

use axeb_core::{accurate_product, memory};
use axeb_kernels::scalar::larger;
use rayon::prelude::*;

use super::SEED;
use super::interior::Interior;
use super::split::{Split, gather};
use crate::{Random, Residual, Result, Scalar};

/// The weights stay within this factor of 1, which single precision can hold.
const WEIGHT_RANGE: f64 = 1e30;
/// The rows of the complement that a thread takes.
const SHARE_ROWS: usize = 256;

/// A vector `v`, and `S v` as solves with `A11` give it.
pub(super) struct Probe<T> {
    vector: Vec<T>,
    product: Vec<T>,
    /// For each row, the sum of the moduli of the terms of `A22 v - A21 (A11^-1 A12 v)`.
    sizes: Vec<f64>,
}

impl<T: Scalar> Probe<T> {
    pub fn new(split: &Split<T>, interior: &mut Interior<T>) -> Result<Self> {
        let (a, chosen) = (split.whole, split.chosen());
        // Each column is weighted by its own size, so that large ones do not hide the others.
        let mut largest: Vec<f64> = memory::zeros(a.rows())?;
        for row in 0..a.rows() {
            a.for_each_in_row(row, |column, value| {
                largest[column] = largest[column].max(value.abs())
            });
        }
        let mut random = Random::new(SEED);
        let vector = memory::collect(chosen.iter().map(|&column| {
            let weight = largest[column as usize].recip().clamp(WEIGHT_RANGE.recip(), WEIGHT_RANGE);
            random.scalar::<T>().scaled(weight)
        }))?;

        let z = interior.extend(std::slice::from_ref(&vector))?.swap_remove(0);
        let size =
            |&row: &u32| a.row(row as usize).map(|(at, value)| value.abs() * z[at].abs()).sum();
        let sizes = memory::collect(chosen.iter().map(size))?;
        Ok(Self { vector, product: gather(&accurate_product(a, &z)?, chosen)?, sizes })
    }

    /// The largest difference in any row between the two products, over the size of their terms.
    /// It is infinite, or NaN, if a value is.
    pub fn discrepancy(&self, complement: &[T]) -> f64 {
        let len = self.vector.len();
        let of_share = |(share, expected): (usize, &[T])| {
            let first = share * SHARE_ROWS;
            let mut sums = [(T::Wide::ZERO, 0.0); SHARE_ROWS];
            for (column, &factor) in complement.chunks(len).zip(&self.vector) {
                for ((sum, size), &entry) in sums.iter_mut().zip(&column[first..]) {
                    let term = entry.cast::<T::Wide>() * factor.cast();
                    (*sum, *size) = (*sum + term, *size + term.abs());
                }
            }
            let rows = sums.into_iter().zip(expected).zip(&self.sizes[first..]);
            let ratios = rows.map(|(((sum, size), &expected), expected_size)| {
                Residual::ratio((sum - expected.cast()).abs(), size + expected_size)
            });
            ratios.fold(0.0, larger)
        };
        self.product.par_chunks(SHARE_ROWS).enumerate().map(of_share).reduce(|| 0.0, larger)
    }
}
