//! Pairs for LU of an unsymmetric saddle point, such as a Navier-Stokes or a circuit matrix.
//!
//! A matching would move rows along chains that follow the flow, and eliminating along those is as
//! unstable as marching. With pairs, each row stays beside its own column.

use axeb_core::{Cancel, Result, Scalar, SparseMatrix, memory};

use super::{Pair, Pairing};

/// The least share of the nonzeros off the diagonal whose mirror images must be nonzero too.
const MUTUAL_SHARE: f64 = 0.8;

/// `None` unless the matrix has zeros on its diagonal, and pairs can make up for them all.
pub fn saddle_pairs<T: Scalar>(a: &SparseMatrix<T>, cancel: &Cancel) -> Result<Option<Vec<Pair>>> {
    let has_zero = |row: usize| a.get(row, row).is_none_or(|value| value == T::ZERO);
    if a.block_size() > 1 || !(0..a.rows()).any(has_zero) {
        return Ok(None);
    }
    // The geometric means of mirror images are the same under any diagonal similarity.
    let (mut means, mut nonzeros, mut mutual) = (Vec::new(), 0.0, 0.0);
    memory::reserve(&mut means, a.values().len())?;
    for row in 0..a.rows() {
        a.for_each_in_row(row, |column, value| {
            let mean =
                value.abs().sqrt() * a.get(column, row).map_or(0.0, |mirror| mirror.abs().sqrt());
            nonzeros += f64::from(column != row && value != T::ZERO);
            mutual += f64::from(column != row && mean > 0.0);
            means.push(mean.min(f64::MAX));
        });
    }
    if mutual < MUTUAL_SHARE * nonzeros {
        return Ok(None);
    }
    let Pairing { pairs, deficiency, .. } = Pairing::of(&a.with_values(means)?, cancel)?;
    Ok(deficiency.is_none().then_some(pairs))
}
