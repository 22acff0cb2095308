//! Finite differences on a square or a cube.

use std::f64::consts::TAU;

use axeb_core::{C64, Result, Scalar, SparseMatrix};

use super::grid::{CENTRE, Grid, Offset, STAR};
use super::rows::Output;

/// The largest cell Peclet number of `convdiff3d`.
const PECLET: f64 = 10.0;
/// The wave number times the spacing in `helmholtz3d`: ten points per wavelength.
const KH: f64 = TAU / 10.0;

/// Appends a Laplacian's row: `diagonal`, and -1 for each neighbour. Point 0 is `first_column`.
pub fn laplacian_row<T: Scalar>(
    grid: &Grid,
    point: usize,
    diagonal: T,
    first_column: usize,
    output: &mut Output<T>,
) {
    for (arm, other) in grid.arms(point) {
        let value = if arm == CENTRE { diagonal } else { T::from_real(-1.0) };
        output.entry(first_column + other, value);
    }
}

pub fn poisson2d(n: usize) -> Result<SparseMatrix<f64>> {
    let grid = Grid::new([1, n, n], &STAR, 1)?;
    grid.matrix(|point, output| laplacian_row(&grid, point, 4.0, 0, output))
}

pub fn poisson3d(n: usize) -> Result<SparseMatrix<f64>> {
    let grid = Grid::cube(n)?;
    grid.matrix(|point, output| laplacian_row(&grid, point, 6.0, 0, output))
}

/// `-laplace u - k^2 u`, with `du/dn = i k u` on the walls.
pub fn helmholtz3d(n: usize) -> Result<SparseMatrix<C64>> {
    let grid = Grid::cube(n)?;
    grid.matrix(|point, output| {
        let walls = (STAR.len() - grid.arms(point).count()) as f64;
        let diagonal = C64::new(6.0 - (KH * KH + walls), 0.0 - walls * KH);
        laplacian_row(&grid, point, diagonal, 0, output);
    })
}

/// Upwind convection-diffusion on `[-1, 1]^3`, in a swirl about the z axis that drifts along it.
pub fn convdiff3d(n: usize) -> Result<SparseMatrix<f64>> {
    let grid = Grid::cube(n)?;
    let position = |index: usize| 2.0 * index as f64 / (n - 1).max(1) as f64 - 1.0;
    grid.matrix(|point, output| {
        let [_, y, x] = grid.coordinates(point).map(position);
        let wind = [0.25, -x * (1.0 - y * y), y * (1.0 - x * x)];
        let inflow = |arm: Offset| {
            let outflow: f64 = wind.iter().zip(arm).map(|(speed, step)| speed * step as f64).sum();
            (-PECLET * outflow).max(0.0)
        };
        let diagonal = 6.0 + STAR.into_iter().map(inflow).sum::<f64>();
        for (arm, other) in grid.arms(point) {
            output.entry(other, if arm == CENTRE { diagonal } else { -1.0 - inflow(arm) });
        }
    })
}
