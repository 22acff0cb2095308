//! Where the entries lie.

use axeb_core::{Scalar, SparseMatrix};
use rayon::prelude::*;
use serde::Serialize;

use super::{Extremes, in_parallel, nonzeros};

/// The part of a matrix that holds all its nonzeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Triangle {
    /// The diagonal.
    Diagonal,
    /// The diagonal and what is below it.
    Lower,
    /// The diagonal and what is above it.
    Upper,
}

/// The greatest distances of a nonzero from the diagonal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bandwidth {
    /// Below it.
    pub lower: usize,
    /// Above it.
    pub upper: usize,
}

impl Bandwidth {
    pub(super) fn of<T: Scalar>(a: &SparseMatrix<T>) -> Self {
        let of_row = |row: usize| {
            let reaches = nonzeros(a, row).map(|(column, _)| Self {
                lower: row.saturating_sub(column),
                upper: column.saturating_sub(row),
            });
            reaches.fold(Self::default(), Self::wider)
        };
        in_parallel(a.rows()).map(of_row).reduce(Self::default, Self::wider)
    }

    fn wider(self, other: Self) -> Self {
        Self { lower: self.lower.max(other.lower), upper: self.upper.max(other.upper) }
    }

    pub(super) fn triangle(self) -> Option<Triangle> {
        match (self.lower, self.upper) {
            (0, 0) => Some(Triangle::Diagonal),
            (_, 0) => Some(Triangle::Lower),
            (0, _) => Some(Triangle::Upper),
            _ => None,
        }
    }
}

pub(super) fn row_lengths<T: Scalar>(a: &SparseMatrix<T>) -> Option<Extremes<usize>> {
    Extremes::of(in_parallel(a.rows()).map(|row| a.row_len(row)))
}
