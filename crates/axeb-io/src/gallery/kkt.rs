//! Optimal control: minimise `y'Wy + u'Ru` subject to `Ky = u`, where `K` is `poisson3d`.
//!
//! ```text
//! [ W   .   K ]
//! [ .   R  -I ]      W and R are random and diagonal. The last diagonal block is not stored.
//! [ K  -I   . ]
//! ```

use axeb_core::random::Random;
use axeb_core::{Result, SparseMatrix};

use super::grid::Grid;
use super::rows::{self, Output, check_size};
use super::stencils::laplacian_row;
use super::streams::Streams;

/// The mean of `R`; that of `W` is 1.
const CONTROL_COST: f64 = 1e-2;

pub fn kkt(n: usize, random: &mut Random) -> Result<SparseMatrix<f64>> {
    let grid = Grid::cube(n)?;
    let points = grid.points();
    check_size(3 * points, 2 * grid.blocks() + 4 * points)?;
    let (first_control, first_multiplier) = (points, 2 * points);
    let weights = Streams::new(random);

    let row_len = |row: usize| {
        let is_control = (first_control..first_multiplier).contains(&row);
        if is_control { 2 } else { 1 + grid.arms(row % points).count() }
    };
    let write_row = |row: usize, output: &mut Output<f64>| {
        let point = row % points;
        let weight = weights.at(row).uniform(0.5, 1.5);
        if row < first_control {
            output.entry(row, weight);
            laplacian_row(&grid, point, 6.0, first_multiplier, output);
        } else if row < first_multiplier {
            output.entry(row, CONTROL_COST * weight);
            output.entry(first_multiplier + point, -1.0);
        } else {
            laplacian_row(&grid, point, 6.0, 0, output);
            output.entry(first_control + point, -1.0);
        }
    };
    rows::build(3 * points, 1, row_len, write_row)
}
