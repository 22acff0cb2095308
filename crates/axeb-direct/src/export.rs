//! Reads a Cholesky factor out of its panels.

use axeb_core::{Result, Scalar, SparseMatrix, memory};
use axeb_graph::counts_to_starts;

use crate::Symbolic;
use crate::arena::Arena;

/// Panels in host memory.
pub(crate) struct Columns<'a, T> {
    symbolic: &'a Symbolic,
    arena: &'a Arena,
    panels: &'a [T],
}

impl<'a, T: Scalar> Columns<'a, T> {
    pub fn new((symbolic, arena): (&'a Symbolic, &'a Arena), panels: &'a [T]) -> Self {
        Self { symbolic, arena, panels }
    }
    /// Each front's number, and each of its pivots.
    fn all(&self) -> impl Iterator<Item = (u32, u32)> {
        let fronts = (0..).zip(&self.symbolic.tree.fronts);
        fronts.flat_map(|(number, front)| {
            (0..front.pivots() as u32).map(move |pivot| (number, pivot))
        })
    }

    /// The entries from the diagonal down, each with its row of the factor.
    fn entries(&self, (number, pivot): (u32, u32)) -> impl Iterator<Item = (usize, T)> {
        let (tree, pivot) = (&self.symbolic.tree, pivot as usize);
        let front = tree.front(number);
        let first =
            self.arena.panels[number as usize] + self.arena.panel::<T>(front).at(pivot, pivot);
        let below = tree.below[front.below()].iter().map(|&row| row as usize);
        front.columns().skip(pivot).chain(below).zip(self.panels[first..].iter().copied())
    }

    pub fn read_diagonal(&self, diagonal: &mut [T]) {
        for (column, root) in self.all().filter_map(|column| self.entries(column).next()) {
            diagonal[column] = root;
        }
    }

    /// In the numbering that is shown.
    pub fn to_matrix(&self) -> Result<SparseMatrix<T>> {
        let (rows, shown) = (self.symbolic.rows(), |column| self.symbolic.shown_as(column));
        let nonzeros = |column| self.entries(column).filter(|&(_, value)| value != T::ZERO);
        let (mut in_order, mut starts) =
            (memory::zeros::<[u32; 2]>(rows)?, memory::zeros::<u32>(rows + 1)?);
        for (number, column) in self.all().enumerate() {
            in_order[shown(number)] = column.into();
            nonzeros(column).for_each(|(row, _)| starts[shown(row)] += 1);
        }
        let len = counts_to_starts(&mut starts);
        let mut cursors = memory::collect(starts.iter().copied())?;
        let (mut columns, mut values) = (memory::zeros(len)?, memory::zeros(len)?);
        for (number, &column) in (0..).zip(&in_order) {
            for (row, value) in nonzeros(column.into()) {
                let cursor = &mut cursors[shown(row)];
                (columns[*cursor as usize], values[*cursor as usize]) = (number, value);
                *cursor += 1;
            }
        }
        SparseMatrix::from_csr((rows, rows), starts, columns, values)
    }
}
