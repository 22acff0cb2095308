//! Multifrontal `L D L'` and `L D U` on the host, with threshold pivoting and delayed pivots.
//!
//! A row or column that finds no stable pivot in its front passes to the parent. One that holds
//! only rounding errors, or depends on others, is dropped. So a front need not be square, and the
//! rows that never get a pivot show the rank.

mod assemble;
mod dependent;
mod eliminate;
mod front;
mod line;
mod panel;
mod pivot;
#[allow(unsafe_code)]
mod products;
mod search;
#[cfg(test)]
mod tests;
mod walk;

use axeb_core::{Cancel, Result, Scalar, SparseMatrix, memory, require};

use crate::symbolic::Tree;
use assemble::Assembler;
use front::Axis;
use panel::Panel;

/// How the two triangles of a matrix are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symmetry {
    /// Also real symmetric.
    Hermitian,
    /// Complex, with `A = A^T`.
    Symmetric,
    General,
}

impl Symmetry {
    /// The entry across the diagonal.
    fn mirror<T: Scalar>(self, value: T) -> T {
        if self == Self::Hermitian { value.conj() } else { value }
    }

    /// The rows of a symmetric front stand for its columns too.
    fn axes(self) -> &'static [Axis] {
        if self == Self::General { &[Axis::Rows, Axis::Columns] } else { &[Axis::Rows] }
    }
}

/// A factor, of a matrix that may be singular.
pub(crate) struct Delayed<T> {
    symmetry: Symmetry,
    /// In the order of elimination.
    panels: Vec<Panel<T>>,
    pivots: Vec<T>,
}

impl<T: Scalar> Delayed<T> {
    /// `a` has block size 1, is in the tree's numbering and within its structure, and is scaled so
    /// that the largest entry of each row and column is near 1. Of the symmetric kinds, only the
    /// upper triangle is read.
    pub fn new(
        tree: &Tree,
        a: &SparseMatrix<T>,
        symmetry: Symmetry,
        cancel: &Cancel,
    ) -> Result<Self> {
        let panels = walk::factor(&Assembler::new(tree, a, symmetry)?, cancel)?;
        let mut pivots = memory::zeros(a.rows())?;
        panels.iter().for_each(|panel| panel.write_pivots(symmetry, &mut pivots));
        if symmetry == Symmetry::General && !pivots.contains(&T::ZERO) && is_odd(&panels, a.rows())?
        {
            pivots[0] = -pivots[0];
        }
        Ok(Self { symmetry, panels, pivots })
    }

    /// Overwrites `x` with `A^-1 x`, or with `A^-T x`. The unknowns of zero pivots become 0.
    pub fn solve(&self, x: &mut [T], is_transposed: bool) -> Result<()> {
        let rows = self.pivots.len();
        require!(x.len() == rows, "x has {} rows, but the factor has {rows}", x.len());
        // The transpose of a Hermitian matrix is its conjugate.
        let mirror = |value| if is_transposed { self.symmetry.mirror(value) } else { value };
        let equations = if is_transposed { Axis::Columns } else { Axis::Rows };

        let mut right_side = memory::collect(x.iter().copied().map(mirror))?;
        let mut work = memory::zeros(self.panels.iter().map(Panel::lines).max().unwrap_or(0))?;
        for panel in &self.panels {
            panel.forward(equations, self.symmetry, &mut right_side, &mut work);
        }
        x.fill(T::ZERO);
        for panel in self.panels.iter().rev() {
            panel.backward(equations, self.symmetry, &right_side, x, &mut work);
        }
        x.iter_mut().for_each(|value| *value = mirror(*value));
        Ok(())
    }

    /// One number for each row, whose product is the determinant. Those of a Hermitian matrix are
    /// real, and their signs are its inertia. A row that was left without a pivot has 0.
    pub fn pivots(&self) -> &[T] {
        &self.pivots
    }

    /// The entries that the factor stores.
    pub fn entries(&self) -> u64 {
        self.panels.iter().map(|panel| panel.entries() as u64).sum()
    }
}

/// Whether the permutation from the rows of the pivots to their columns is odd. Every row has one.
fn is_odd<T: Scalar>(panels: &[Panel<T>], rows: usize) -> Result<bool> {
    let mut columns: Vec<u32> = memory::zeros(rows)?;
    for (&row, &column) in panels.iter().flat_map(Panel::pivot_places) {
        columns[row as usize] = column;
    }
    let mut is_odd = false;
    for row in 0..rows {
        while let column = columns[row] as usize
            && column != row
        {
            columns.swap(row, column);
            is_odd = !is_odd;
        }
    }
    Ok(is_odd)
}
