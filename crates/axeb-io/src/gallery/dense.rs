//! A dense random matrix.

use axeb_core::random::Random;
use axeb_core::{DenseMatrix, Result};

use super::streams::{Streams, normal};

const MEAN: f64 = 100.0;
const DEVIATION: f64 = 50.0;

pub fn dense(n: usize, random: &mut Random) -> Result<DenseMatrix<f64>> {
    let entry = |random: &mut Random| MEAN + DEVIATION * normal(random);
    DenseMatrix::new(n, n, Streams::new(random).draw(n.saturating_mul(n), entry)?)
}
