//! Weighted matchings, which bring large entries to the diagonal before a factorisation.
//!
//! [`Matching`] permutes and scales for LU. [`Pairing`] scales and proposes pivots for LDL'.
//! Both read only [`Weights`] and ignore stored zeros, and neither depends on the number of threads. All scales are normal
//! powers of two, and no scaled entry exceeds 3.3.

mod assignment;
mod auction;
mod magnitudes;
mod pairing;
mod saddle;
mod scales;
mod search;

use axeb_core::{Cancel, Result, Scalar, memory};
use rayon::prelude::*;

use crate::elimination::arrays::{NONE, nodes};
use assignment::Assignment;
pub use magnitudes::Weights;
use magnitudes::{Magnitudes, OCTAVE};
pub use pairing::{Pair, Pairing};
pub use saddle::saddle_pairs;
use scales::Scales;

/// The logarithm of how far a diagonal entry may be below another and need no matching: about 10.
const TOLERATED: i64 = 27 * OCTAVE / 8;
/// Rows stay in place if the scaled diagonal is at least this, as a symmetric pattern fills less.
const USABLE_DIAGONAL: f64 = 0.01;

/// Rows that no matching covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deficiency {
    /// The structural rank, with stored zeros ignored.
    pub rank: usize,
    /// A row to blame: an empty one if there is one, else an unmatched one.
    pub row: usize,
}

/// An order of the rows, and scales, that make the diagonal large.
///
/// Matched entries are scaled to at least 0.5. If that takes scales too extreme to use, the matrix
/// is only equilibrated.
#[derive(Clone, Debug, PartialEq)]
pub struct Matching {
    /// The row put in each column's diagonal place: a permutation, or empty for the identity.
    /// An unmatched row keeps its own place if that is free.
    pub rows: Vec<u32>,
    /// The scale of each of the caller's rows.
    pub row_scales: Vec<f64>,
    /// The scale of each column.
    pub column_scales: Vec<f64>,
    /// Set if the matrix is structurally singular.
    pub deficiency: Option<Deficiency>,
}

impl Matching {
    /// Matches the scalar rows of a matrix of the scalars `T`.
    pub fn of<T: Scalar>(a: &Weights, cancel: &Cancel) -> Result<Self> {
        cancel.check()?;
        let a = Magnitudes::of(a);
        let plain = Scales::equilibrating(a)?;
        if has_large_diagonal(a, &plain.rows) {
            return Self::in_place(&plain, None);
        }
        let found = Assignment::nearly_best(a, &plain, cancel)?;
        let are_tame = found.scales.are_tame::<T>(&plain);
        let scales = if are_tame { &found.scales } else { &plain };
        let in_place = Self::in_place(scales, found.deficiency())?;
        if are_tame && in_place.has_usable_diagonal(a) {
            return Ok(in_place);
        }
        Ok(Self { rows: permutation(found)?, ..in_place })
    }

    fn in_place(scales: &Scales, deficiency: Option<Deficiency>) -> Result<Self> {
        let (row_scales, column_scales) = scales.balanced_powers()?;
        Ok(Self { rows: Vec::new(), row_scales, column_scales, deficiency })
    }

    fn has_usable_diagonal(&self, a: Magnitudes) -> bool {
        nodes(a.len()).all(|row| {
            let scale = self.row_scales[row as usize] * self.column_scales[row as usize];
            scale * a.diagonal_modulus(row) >= USABLE_DIAGONAL
        })
    }
}

/// The scales of the columns in a plain equilibration, which knows of no matching. A matching's
/// scales undo any scaling of the rows and columns, but may also grow exponentially along a flow.
pub fn plain_scales(a: &Weights, is_symmetric: bool, cancel: &Cancel) -> Result<Vec<f64>> {
    let a = Magnitudes::of(a);
    match is_symmetric {
        true => scales::powers_of_two(&scales::symmetric_scales(a, |_| false, cancel)?, 0),
        false => Ok(Scales::equilibrating(a)?.balanced_powers()?.1),
    }
}

/// Whether no diagonal entry is far below the largest in its row, which `row_scales` bring to 1.
fn has_large_diagonal(a: Magnitudes, row_scales: &[i64]) -> bool {
    let is_large = |row: u32, size: i64| size + row_scales[row as usize] >= -TOLERATED;
    nodes(a.len()).all(|row| a.diagonal(row).is_some_and(|size| is_large(row, size)))
}

/// The row of each column, with the unmatched ones filled in. It is empty for the identity.
fn permutation(found: Assignment) -> Result<Vec<u32>> {
    let Assignment { mut rows, columns, .. } = found;
    let mut displaced = Vec::new();
    for row in (0..rows.len()).filter(|&row| columns[row] == NONE) {
        if rows[row] == NONE {
            rows[row] = row as u32;
        } else {
            memory::reserve(&mut displaced, 1)?;
            displaced.push(row as u32);
        }
    }
    for (place, row) in rows.iter_mut().filter(|row| **row == NONE).zip(displaced) {
        *place = row;
    }
    let is_identity = rows.iter().copied().eq(0..rows.len() as u32);
    Ok(if is_identity { Vec::new() } else { rows })
}
