//! Smooth random fields on a periodic grid.

use axeb_core::random::Random;
use axeb_core::{Result, memory};
use rayon::prelude::*;

use super::streams::{Streams, normal};

/// The Gaussian kernel ends this many deviations from its centre.
const KERNEL_REACH: f64 = 4.0;

/// White noise, blurred by a Gaussian with one deviation for each of `[z, y, x]`, then brought to
/// mean 0 and deviation 1.
pub fn field(shape: [usize; 3], correlation: [f64; 3], random: &mut Random) -> Result<Vec<f64>> {
    let mut values = Streams::new(random).draw(shape.iter().product(), normal)?;
    for (axis, deviation) in correlation.into_iter().enumerate() {
        values = blur(&values, shape, axis, deviation)?;
    }
    standardize(&mut values);
    Ok(values)
}

/// Convolves along one axis, a whole x line at a time. The result is not normalised.
fn blur(values: &[f64], shape: [usize; 3], axis: usize, deviation: f64) -> Result<Vec<f64>> {
    let radius = (KERNEL_REACH * deviation).round() as isize;
    let tap = |step: isize| {
        let distance = step as f64 / deviation;
        let mut shift = [0; 3];
        shift[axis] = step.rem_euclid(shape[axis] as isize) as usize;
        (shift, libm::exp(-0.5 * distance * distance))
    };
    let taps: Vec<_> = (-radius..=radius).map(tap).collect();

    let [nz, ny, nx] = shape;
    let mut blurred = memory::zeros(values.len())?;
    blurred.par_chunks_mut(nx).enumerate().for_each(|(line, sums)| {
        for &([dz, dy, dx], weight) in &taps {
            let (z, y) = ((line / ny + dz) % nz, (line % ny + dy) % ny);
            let (wrapped, ahead) = values[(z * ny + y) * nx..][..nx].split_at(dx);
            add_scaled(sums, weight, ahead);
            add_scaled(&mut sums[ahead.len()..], weight, wrapped);
        }
    });
    Ok(blurred)
}

fn add_scaled(sums: &mut [f64], weight: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
}

/// The sums are serial, to fix their order. A constant field, as on a single cell, becomes 0.
fn standardize(values: &mut [f64]) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count;
    let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
    values.par_iter_mut().for_each(|value| *value = (*value - mean) * scale);
}
