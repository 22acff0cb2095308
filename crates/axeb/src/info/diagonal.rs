//! The diagonal, and how it weighs against the rest of each row.

use axeb_core::{Scalar, SparseMatrix};
use rayon::prelude::*;
use serde::Serialize;

use super::{ROUNDING, in_parallel, magnitude};

/// Counts of the entries `a_ii`. There are as many as the shorter side of the matrix is long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagonal {
    /// Real and above zero.
    pub positive: usize,
    /// Real and below zero.
    pub negative: usize,
    /// With an imaginary part.
    pub complex: usize,
    /// Stored as zero.
    pub zero: usize,
    /// Not stored.
    pub missing: usize,
    /// The first row whose entry is zero or missing.
    pub first_zero: Option<usize>,
    /// Nonzero, and at least the sum of the other magnitudes in the row, to within 1e-12.
    pub dominant: usize,
    /// More than that sum, by more than 1e-12.
    pub strictly_dominant: usize,
}

impl Diagonal {
    pub(super) fn of<T: Scalar>(a: &SparseMatrix<T>) -> Self {
        let rows = in_parallel(a.rows().min(a.columns()));
        rows.map(|row| Self::of_row(a, row)).reduce(Self::default, Self::followed_by)
    }

    fn of_row<T: Scalar>(a: &SparseMatrix<T>, row: usize) -> Self {
        let none = Self::default();
        let Some(entry) = a.get(row, row) else {
            return Self { missing: 1, first_zero: Some(row), ..none };
        };
        if entry == T::ZERO {
            return Self { zero: 1, first_zero: Some(row), ..none };
        }
        let others = a.row(row).filter(|&(column, _)| column != row);
        let ratio = others.map(|(_, value)| magnitude(value)).sum::<f64>() / magnitude(entry);
        let is_real = entry.im() == 0.0;
        Self {
            positive: usize::from(is_real && entry.re() > 0.0),
            negative: usize::from(is_real && entry.re() < 0.0),
            complex: usize::from(!is_real),
            dominant: usize::from(ratio <= 1.0 + ROUNDING),
            strictly_dominant: usize::from(ratio < 1.0 - ROUNDING),
            ..none
        }
    }

    fn followed_by(self, later: Self) -> Self {
        Self {
            positive: self.positive + later.positive,
            negative: self.negative + later.negative,
            complex: self.complex + later.complex,
            zero: self.zero + later.zero,
            missing: self.missing + later.missing,
            first_zero: self.first_zero.or(later.first_zero),
            dominant: self.dominant + later.dominant,
            strictly_dominant: self.strictly_dominant + later.strictly_dominant,
        }
    }
}
