//! Regular grids and their stencils. Coordinates are `[z, y, x]`, and x runs fastest.

use axeb_core::{Result, Scalar, SparseMatrix};

use super::rows::{self, Output, check_size};

/// A step on the grid.
pub type Offset = [isize; 3];

/// The arm from a point to itself.
pub const CENTRE: Offset = [0; 3];

/// The 7-point stencil, in column order.
pub const STAR: [Offset; 7] =
    [[-1, 0, 0], [0, -1, 0], [0, 0, -1], CENTRE, [0, 0, 1], [0, 1, 0], [1, 0, 0]];

/// A box of points, each joined to the points that the arms of a stencil reach.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub shape: [usize; 3],
    stencil: &'a [Offset],
    block_size: usize,
}

impl<'a> Grid<'a> {
    /// Refuses a grid whose matrix would be too large.
    pub fn new(shape: [usize; 3], stencil: &'a [Offset], block_size: usize) -> Result<Self> {
        let grid = Self { shape, stencil, block_size };
        check_size(grid.points().saturating_mul(block_size), grid.blocks())?;
        Ok(grid)
    }

    /// `n^3` points, with the 7-point stencil and one unknown each.
    pub fn cube(n: usize) -> Result<Self> {
        Self::new([n; 3], &STAR, 1)
    }

    pub fn points(&self) -> usize {
        self.points_with_arm(CENTRE)
    }

    /// The number of blocks in the matrix.
    pub fn blocks(&self) -> usize {
        self.stencil.iter().map(|&arm| self.points_with_arm(arm)).fold(0, usize::saturating_add)
    }

    fn points_with_arm(&self, arm: Offset) -> usize {
        let lengths = self.shape.iter().zip(arm).map(|(len, step)| len - step.unsigned_abs());
        lengths.fold(1, usize::saturating_mul)
    }

    pub fn coordinates(&self, point: usize) -> [usize; 3] {
        let [_, ny, nx] = self.shape;
        [point / nx / ny, point / nx % ny, point % nx]
    }

    /// The arms of a point that stay on the grid, each with the point that it reaches.
    pub fn arms(&self, point: usize) -> impl Iterator<Item = (Offset, usize)> {
        let [nz, ny, nx] = self.shape;
        let from = self.coordinates(point);
        self.stencil.iter().filter_map(move |&arm| {
            let [z, y, x] = [0, 1, 2].map(|axis| from[axis].wrapping_add_signed(arm[axis]));
            (z < nz && y < ny && x < nx).then(|| (arm, (z * ny + y) * nx + x))
        })
    }

    /// The matrix with a block row for each point. `write_row` appends a block for each arm.
    pub fn matrix<T: Scalar>(
        &self,
        write_row: impl Fn(usize, &mut Output<T>) + Sync,
    ) -> Result<SparseMatrix<T>> {
        rows::build(self.points(), self.block_size, |point| self.arms(point).count(), write_row)
    }
}
