//! How a square matrix compares with its transpose.

use axeb_core::{C64, Result, Scalar, SparseMatrix, memory};
use rayon::prelude::*;
use serde::Serialize;

use super::{ROUNDING, in_parallel, magnitude};

/// The symmetries of a square matrix.
///
/// Two values count as equal when they differ by at most 1e-12 of their scale. That is
/// `sqrt|a_ii a_jj|`, or the larger of the two values where the diagonal is smaller than they are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Symmetry {
    /// `a_ij = a_ji`.
    pub symmetric: bool,
    /// `a_ij = conj(a_ji)`. For a real matrix it is the same as `symmetric`.
    pub hermitian: bool,
    /// `a_ij = -a_ji`.
    pub skew_symmetric: bool,
    /// `a_ij = -conj(a_ji)`.
    pub skew_hermitian: bool,
    /// The pattern is symmetric, with its stored zeros.
    pub structural: bool,
    /// The entries of the pattern whose mirror image is not in it.
    pub unmatched: usize,
    /// The pair that is furthest from `a_ij = a_ji`, unless the matrix is `symmetric`.
    pub worst: Option<Asymmetry>,
}

/// An entry that differs from its mirror image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Asymmetry {
    /// Its row.
    pub row: usize,
    /// Its column.
    pub column: usize,
    /// `|a_ij - a_ji|` over their scale: from 1e-12 to 2.
    pub difference: f64,
}

impl Symmetry {
    /// What holds before any entry is seen.
    const PERFECT: Self = Self {
        symmetric: true,
        hermitian: true,
        skew_symmetric: true,
        skew_hermitian: true,
        structural: true,
        unmatched: 0,
        worst: None,
    };

    pub(super) fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        // sqrt|a_ii|, as the product of two diagonal entries could overflow.
        let mut roots: Vec<f64> = memory::zeros(a.rows())?;
        in_parallel(a.rows()).zip(&mut roots).for_each(|(row, root)| {
            *root = a.get(row, row).map_or(0.0, magnitude).sqrt();
        });
        let of_row = |row: usize| {
            let entries = a.row(row).map(|(column, value)| {
                let scale = roots[row] * roots[column];
                Self::of_entry((row, column), value, a.get(column, row), scale)
            });
            entries.fold(Self::PERFECT, Self::followed_by)
        };
        Ok(in_parallel(a.rows()).map(of_row).reduce(|| Self::PERFECT, Self::followed_by))
    }

    /// An entry that keeps the matrix from being Hermitian, or without `conjugates` symmetric.
    pub(crate) fn mismatch<T: Scalar>(
        a: &SparseMatrix<T>,
        conjugates: bool,
    ) -> Option<(usize, usize)> {
        let root = |row: usize| a.get(row, row).map_or(0.0, magnitude).sqrt();
        let matches = |row: usize, column: usize, value: T| {
            let mirror = a.get(column, row);
            mirror.map(|mirror| if conjugates { mirror.conj() } else { mirror }) == Some(value) || {
                let entry = Self::of_entry((row, column), value, mirror, root(row) * root(column));
                if conjugates { entry.hermitian } else { entry.symmetric }
            }
        };
        let in_row = |row: usize| {
            a.row(row)
                .find(|&(column, value)| !matches(row, column, value))
                .map(|(column, _)| (row, column))
        };
        // A look at a few rows settles most matrices with no need of another thread.
        let sampled = (0..a.rows()).step_by(a.rows() / 16 + 1).find_map(in_row);
        sampled.or_else(|| in_parallel(a.rows()).find_map_first(in_row))
    }

    fn of_entry<T: Scalar>(
        (row, column): (usize, usize),
        value: T,
        mirror: Option<T>,
        diagonal_scale: f64,
    ) -> Self {
        let (structural, mirror) = (mirror.is_some(), mirror.unwrap_or(T::ZERO));
        let scale = diagonal_scale.max(magnitude(value)).max(magnitude(mirror));
        let scale = if scale > 0.0 { scale } else { 1.0 };
        // Scaled to at most 1, so that nothing below overflows.
        let [value, mirror] = [value, mirror].map(|z| C64::new(z.re(), z.im()) / scale);
        let equals = |other: C64| (value - other).norm_sqr() <= ROUNDING * ROUNDING;
        let symmetric = equals(mirror);
        let difference = || (value - mirror).norm_sqr().sqrt();
        Self {
            symmetric,
            hermitian: equals(mirror.conj()),
            skew_symmetric: equals(-mirror),
            skew_hermitian: equals(-mirror.conj()),
            structural,
            unmatched: usize::from(!structural),
            worst: (!symmetric).then(|| Asymmetry { row, column, difference: difference() }),
        }
    }

    /// Of equally bad pairs the earlier is kept, so the threads do not matter.
    fn followed_by(self, later: Self) -> Self {
        let difference = |part: Self| part.worst.map_or(0.0, |worst| worst.difference);
        Self {
            symmetric: self.symmetric && later.symmetric,
            hermitian: self.hermitian && later.hermitian,
            skew_symmetric: self.skew_symmetric && later.skew_symmetric,
            skew_hermitian: self.skew_hermitian && later.skew_hermitian,
            structural: self.structural && later.structural,
            unmatched: self.unmatched + later.unmatched,
            worst: if difference(later) > difference(self) { later.worst } else { self.worst },
        }
    }
}
