//! Pairs for LU of an unsymmetric saddle point, such as a Navier-Stokes or a circuit matrix.
//!
//! A matching would move rows along chains that follow the flow, and eliminating along those is as
//! unstable as marching. With pairs, each row stays beside its own column.

use axeb_core::{Cancel, Result, Scalar};

use super::magnitudes::Magnitudes;
use super::{Pair, Pairing, Weights};

/// The least share of the nonzeros off the diagonal whose mirror images must be nonzero too.
const MUTUAL_SHARE: f64 = 0.8;

/// `None` unless the matrix has zeros on its diagonal, and pairs can make up for them all.
pub fn saddle_pairs<T: Scalar>(a: &Weights, cancel: &Cancel) -> Result<Option<Vec<Pair>>> {
    let sizes = Magnitudes::of(a);
    if a.has_blocks() || (0..sizes.len() as u32).all(|row| sizes.diagonal(row).is_some()) {
        return Ok(None);
    }
    // The geometric means of mirror images are the same under any diagonal similarity.
    let (means, mutual_share) = a.mirrored_means()?;
    if mutual_share < MUTUAL_SHARE {
        return Ok(None);
    }
    let Pairing { pairs, deficiency, .. } = Pairing::of::<T>(&means, cancel)?;
    Ok(deficiency.is_none().then_some(pairs))
}
