//! Linear elasticity on `n^3` unit cubes with trilinear elements, clamped at z = 0.

use std::array::from_fn;

use axeb_core::{Result, SparseMatrix};

use super::grid::{Grid, Offset};

/// Young's modulus is 1.
const POISSON_RATIO: f64 = 0.3;
const MU: f64 = 0.5 / (1.0 + POISSON_RATIO);
const LAMBDA: f64 = 2.0 * MU * POISSON_RATIO / (1.0 - 2.0 * POISSON_RATIO);

const CORNERS: usize = 8;

pub fn elasticity3d(n: usize) -> Result<SparseMatrix<f64>> {
    let stencil: [Offset; 27] = from_fn(|i| [i / 9, i / 3 % 3, i % 3].map(|d| d as isize - 1));
    let grid = Grid::new([n, n + 1, n + 1], &stencil, 3)?;
    let element: [[[f64; 9]; CORNERS]; CORNERS] = from_fn(|a| from_fn(|b| stiffness(a, b)));

    grid.matrix(|node, output| {
        // The clamped layer of nodes is left out of the grid.
        let [z, y, x] = grid.coordinates(node);
        let position = [z + 1, y, x];
        let is_corner_of_a_cube: [bool; CORNERS] = from_fn(|a| {
            position.iter().zip(corner(a)).all(|(at, up)| at.wrapping_add_signed(-up) < n)
        });
        for (arm, other) in grid.arms(node) {
            let block: &mut [f64] = output.block(other);
            for a in (0..CORNERS).filter(|&a| is_corner_of_a_cube[a]) {
                let Some(b) = corner_reached(a, arm) else { continue };
                block.iter_mut().zip(element[a][b]).for_each(|(sum, term)| *sum += term);
            }
        }
    })
}

/// Where a corner is on the unit cube.
fn corner(index: usize) -> Offset {
    [index >> 2, index >> 1, index].map(|bits| (bits & 1) as isize)
}

/// The corner that an arm leads to, if it stays on the cube.
fn corner_reached(from: usize, arm: Offset) -> Option<usize> {
    corner(from).iter().zip(arm).try_fold(0, |index, (at, step)| match at + step {
        bit @ (0 | 1) => Some(2 * index + bit as usize),
        _ => None,
    })
}

/// The gradient of a corner's shape function, at one point of the 2x2x2 Gauss rule.
fn gradient(of: usize, gauss_point: usize) -> [f64; 3] {
    let signs = |index| corner(index).map(|at| (2 * at - 1) as f64);
    let (sign, towards) = (signs(of), signs(gauss_point));
    let hat: [f64; 3] = from_fn(|axis| (1.0 + sign[axis] * towards[axis] / 3f64.sqrt()) / 2.0);
    from_fn(|axis| sign[axis] * hat[(axis + 1) % 3] * hat[(axis + 2) % 3])
}

/// The row-major block that couples corners `a` and `b`: the integral of
/// `lambda G + mu G' + mu trace(G) I`, where `G = grad(a) grad(b)'`.
fn stiffness(a: usize, b: usize) -> [f64; 9] {
    let g = |i: usize, j: usize| {
        let terms = (0..CORNERS).map(|point| gradient(a, point)[i] * gradient(b, point)[j]);
        terms.sum::<f64>() / CORNERS as f64
    };
    let trace = g(0, 0) + g(1, 1) + g(2, 2);
    from_fn(|index| {
        let (i, j) = (index / 3, index % 3);
        LAMBDA * g(i, j) + MU * g(j, i) + if i == j { MU * trace } else { 0.0 }
    })
}
