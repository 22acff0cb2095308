//! A dense random matrix.

use axeb_core::random::Random;
use axeb_core::{DenseMatrix, Result, Scalar};

use super::streams::{Streams, normal};

const MEAN: f64 = 100.0;
const DEVIATION: f64 = 50.0;

pub fn dense<T: Scalar>(n: usize, random: &mut Random) -> Result<DenseMatrix<T>> {
    let part = |random: &mut Random| MEAN + DEVIATION * normal(random);
    let entry = |random: &mut Random| {
        T::from_parts(part(random), if T::IS_COMPLEX { part(random) } else { 0.0 })
    };
    DenseMatrix::new(n, n, Streams::new(random).draw(n.saturating_mul(n), entry)?)
}
