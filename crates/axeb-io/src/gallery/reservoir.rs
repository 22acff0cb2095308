//! The Jacobian of fully implicit flow in a porous medium.
//!
//! Each cell holds a pressure and `b - 1` transported unknowns. The equations are in conservation
//! form: what a face takes from one cell it gives to the other, so fluxes sum to 0 down a column.

use axeb_core::random::Random;
use axeb_core::{Result, SparseMatrix};

use super::field::field;
use super::grid::{CENTRE, Grid, Offset, STAR};
use super::rows::Output;
use super::streams::Streams;
use crate::parallel::tabulate;

/// Face area over distance along `[z, y, x]`, for cells of 2 x 10 x 20 with kv / kh = 0.1.
const GEOMETRY: [f64; 3] = [10.0, 4.0, 1.0];
const CAPILLARY_DIFFUSION: f64 = 1e-3;
/// Accumulation per pore volume, for the pressure and for the other unknowns.
const COMPRESSIBILITY: f64 = 1e-3;
const STORAGE: f64 = 0.1;

pub fn reservoir(
    shape: [usize; 3],
    block_size: usize,
    random: &mut Random,
) -> Result<SparseMatrix<f64>> {
    let grid = Grid::new(shape, &STAR, block_size)?;
    // Five orders of magnitude lie within three deviations.
    let rock = field(shape, [0.7, 3.0, 3.0], random)?;
    let permeability = tabulate(rock.len(), |cell| libm::exp(2.0 * rock[cell]))?;
    let trend = field(shape, [8.0; 3], random)?;
    let ripple = field(shape, [1.0; 3], random)?;
    let potential = tabulate(trend.len(), |cell| trend[cell] + 0.05 * ripple[cell])?;
    drop((rock, trend, ripple));

    let (slopes, mobilities) = (Streams::new(random), Streams::new(random));
    let model = Model { grid, block_size, permeability, potential, slopes, mobilities };
    grid.matrix(|cell, output| model.write_row(cell, output))
}

struct Model {
    grid: Grid<'static>,
    block_size: usize,
    permeability: Vec<f64>,
    potential: Vec<f64>,
    slopes: Streams,
    mobilities: Streams,
}

impl Model {
    fn write_row(&self, cell: usize, output: &mut Output<f64>) {
        for (arm, other) in self.grid.arms(cell) {
            let block = output.block(other);
            if arm == CENTRE {
                self.write_diagonal(cell, block);
            } else {
                let transmissibility = self.transmissibility(cell, arm, other);
                self.set_transport(block, other, -transmissibility * self.flux(other, cell));
                self.add_darcy(block, self.upwind(cell, other), -transmissibility);
            }
        }
    }

    /// Minus the rest of the cell's block column, plus its well and its accumulation.
    fn write_diagonal(&self, cell: usize, block: &mut [f64]) {
        let mut outflow = 0.0;
        for (arm, other) in self.grid.arms(cell).filter(|&(arm, _)| arm != CENTRE) {
            let transmissibility = self.transmissibility(cell, arm, other);
            outflow += transmissibility * self.flux(cell, other);
            self.add_darcy(block, self.upwind(cell, other), transmissibility);
        }
        self.set_transport(block, cell, outflow);
        if self.has_well(cell) {
            self.add_darcy(block, cell, self.permeability[cell]);
        }
        let volume = libm::pow(self.permeability[cell], 0.15);
        for (unknown, value) in block.iter_mut().step_by(self.block_size + 1).enumerate() {
            *value += volume * if unknown == 0 { COMPRESSIBILITY } else { STORAGE };
        }
    }

    /// Column 0, Darcy flow. Equation 0 carries the cell's total mobility, the others a share.
    fn add_darcy(&self, block: &mut [f64], cell: usize, weight: f64) {
        let mut random = self.mobilities.at(cell);
        let total = weight * random.uniform(0.5, 1.5);
        block[0] += total;
        let equal_share = total / self.block_size as f64;
        for equation in block.chunks_exact_mut(self.block_size).skip(1) {
            equation[0] += equal_share * random.uniform(0.5, 1.0);
        }
    }

    /// The other columns, transport: `weight` times the cell's random perturbation of `I`.
    fn set_transport(&self, block: &mut [f64], cell: usize, weight: f64) {
        let mut random = self.slopes.at(cell);
        let mixing = 0.3 / (self.block_size as f64).sqrt();
        for (row, equation) in block.chunks_exact_mut(self.block_size).enumerate() {
            for (column, value) in equation.iter_mut().enumerate().skip(1) {
                *value = weight * (random.uniform(-mixing, mixing) + f64::from(row == column));
            }
        }
    }

    /// The two-point coefficient of a face: a harmonic mean of the permeabilities.
    fn transmissibility(&self, cell: usize, arm: Offset, other: usize) -> f64 {
        let geometry: f64 = GEOMETRY.iter().zip(arm).map(|(g, step)| g * step.abs() as f64).sum();
        geometry * 2.0 / (self.permeability[cell].recip() + self.permeability[other].recip())
    }

    /// What one cell sends to another, per unit of transmissibility.
    fn flux(&self, from: usize, to: usize) -> f64 {
        (self.potential[from] - self.potential[to]).max(0.0) + CAPILLARY_DIFFUSION
    }

    /// The cell of higher potential. Both sides of a face break a tie alike.
    fn upwind(&self, cell: usize, other: usize) -> usize {
        if (self.potential[other], other) > (self.potential[cell], cell) { other } else { cell }
    }

    /// Five vertical wells hold a fixed pressure: at the four corners and in the middle.
    fn has_well(&self, cell: usize) -> bool {
        let [_, ny, nx] = self.grid.shape;
        let [_, y, x] = self.grid.coordinates(cell);
        let in_corner = (y == 0 || y == ny - 1) && (x == 0 || x == nx - 1);
        in_corner || (y, x) == (ny / 2, nx / 2)
    }
}
