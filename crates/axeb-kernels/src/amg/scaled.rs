//! The copies that the cycle works with. They are in single precision, and each row is divided by the
//! smoother's diagonal `M`: the sum of its moduli, with the sign of its diagonal entry. So their
//! entries are near 1 whatever the matrix's are, and the eigenvalues of `M^-1 A` are at most 1.
//!
//! An item is a scalar row.

use super::{Adjoint, Blocks, Lane, split, team_loops, team_sum};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums};

/// A row under so many epsilons of its mass is rounding noise: that of a part which floats.
pub const NOISE: f64 = 8.0;

/// Finds `M`, and copies `M^-1 A`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleMatrix<T> {
    /// `A`.
    pub matrix: Blocks<T>,
    /// Each row's *mass*: the size of the finest level's entries that were summed into it.
    pub masses: Ptr<f64>,
    /// Whether this is the finest level, so that `masses` receives them.
    pub is_finest: bool,
    /// Receives the diagonal of `M^-1`, with 0 for a row of noise.
    pub inverses: Ptr<T>,
    /// Receives the copy.
    pub rounded: Ptr<T>,
    /// A GPU has `1 << lanes_log` lanes for each item.
    pub lanes_log: u32,
}

impl<T: Scalar> ScaleMatrix<T> {
    #[inline(always)]
    unsafe fn scale(&self, matrix: Blocks<T>, row: Option<usize>, lane: Lane) {
        let (node, line) = split(row.unwrap_or(0), matrix.height);
        let entries = row.map_or(0..0, |_| matrix.rows.entries(node));
        let (mut total, mut diagonal) = (0.0, T::ZERO);
        for entry in lane.share(entries.clone()) {
            let values = matrix.line(entry, line);
            total = (0..matrix.width).fold(total, |sum, column| sum + values.get(column).abs());
            diagonal =
                if matrix.rows.columns.index(entry) == node { values.get(line) } else { diagonal };
        }
        let (total, diagonal) =
            (team_sum(total, lane.lanes_log), team_sum(diagonal, lane.lanes_log));
        let Some(row) = row else { return };
        let mass = if self.is_finest { total } else { self.masses.get(row) };
        let sign = match diagonal.abs() {
            0.0 => T::ONE,
            _ if !T::IS_COMPLEX => T::from_real(if diagonal.re() < 0.0 { -1.0 } else { 1.0 }),
            size => diagonal.conj().scaled(1.0 / size),
        };
        let inverse = sign.scaled(1.0 / total);
        let is_sound = total > NOISE * T::EPSILON * mass && inverse.is_finite();
        let inverse = if is_sound { inverse } else { T::ZERO };
        if lane.rank == 0 {
            self.inverses.set(row, inverse);
            if self.is_finest {
                self.masses.set(row, mass);
            }
        }
        for entry in lane.share(entries) {
            let first = (entry * matrix.height + line) * matrix.width;
            for index in first..first + matrix.width {
                self.rounded
                    .cast::<T::Narrow>()
                    .set(index, (inverse * matrix.values.get(index)).cast());
            }
        }
    }

    #[inline(always)]
    unsafe fn row(&self, row: Option<usize>, lane: Lane, _: &mut Sums) {
        match self.matrix.is_scalar() {
            true => self.scale(self.matrix.shaped(1, 1), row, lane),
            false => self.scale(self.matrix, row, lane),
        }
    }
}

impl<T: Scalar> Kernel for ScaleMatrix<T> {
    team_loops!();
}

declare!("amg_scale_matrix": ScaleMatrix<T>);

/// The two passes over `R = P'`: one sums the masses, and the other copies `M_c^-1 R M`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScaleRestrictor<T> {
    /// `R`.
    pub restrictor: Adjoint<T>,
    /// Those of the finer level, and of the coarser, which the first pass receives.
    pub masses: [Ptr<f64>; 2],
    /// The diagonals of `M^-1` and `M_c^-1`.
    pub inverses: [Ptr<T>; 2],
    /// Receives the copy. It is left out in the first pass.
    pub rounded: Ptr<T>,
    /// A GPU has `1 << lanes_log` lanes for each item.
    pub lanes_log: u32,
}

impl<T: Scalar> ScaleRestrictor<T> {
    #[inline(always)]
    unsafe fn row(&self, row: Option<usize>, lane: Lane, _: &mut Sums) {
        let Blocks { rows, height, width, .. } = self.restrictor.blocks;
        let ((node, line), mut mass) = (split(row.unwrap_or(0), height), 0.0);
        for entry in lane.share(row.map_or(0..0, |_| rows.entries(node))) {
            for column in 0..width {
                let value = self.restrictor.get(entry, line, column);
                let fine = rows.columns.index(entry) * width + column;
                if !self.rounded.is_given() {
                    mass += value.abs_squared() * self.masses[0].get(fine);
                    continue;
                }
                let (own, other) =
                    (self.inverses[1].get(node * height + line), self.inverses[0].get(fine));
                let scaled = if other == T::ZERO { T::ZERO } else { own * other.recip() * value };
                let index = (entry * height + line) * width + column;
                self.rounded.cast::<T::Narrow>().set(index, scaled.cast());
            }
        }
        let mass = team_sum(mass, lane.lanes_log);
        if let (Some(row), 0, false) = (row, lane.rank, self.rounded.is_given()) {
            self.masses[1].set(row, mass);
        }
    }
}

impl<T: Scalar> Kernel for ScaleRestrictor<T> {
    team_loops!();
}

declare!("amg_scale_restrictor": ScaleRestrictor<T>);
