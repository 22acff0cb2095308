//! A matrix, reduced to a grid that is small enough to draw.

use axeb_core::{Result, Scalar, SparseMatrix, memory};
use rayon::prelude::*;

const MOST_CELLS: usize = 300;

/// How the rows, or the columns, are dealt out to cells.
#[derive(Clone, Copy)]
pub struct Division {
    /// Rows or columns in all.
    pub len: usize,
    /// Rows or columns in each cell but the last, which may have fewer.
    pub span: usize,
    /// At least 1.
    pub cells: usize,
}

impl Division {
    fn new(len: usize) -> Self {
        let span = len.div_ceil(MOST_CELLS).max(1);
        Self { len, span, cells: len.div_ceil(span).max(1) }
    }

    fn range(self, cell: usize) -> std::ops::Range<usize> {
        cell * self.span..self.len.min((cell + 1) * self.span)
    }
}

/// What a rectangle of the matrix holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub has_stored_entry: bool,
    /// The largest magnitude.
    pub largest: f64,
    /// The share of its places that hold a nonzero.
    pub density: f64,
}

pub struct Cells {
    pub rows: Division,
    pub columns: Division,
    pub nonzeros: usize,
    /// Row by row.
    pub cells: Vec<Cell>,
}

impl Cells {
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let (rows, columns) = (Division::new(a.rows()), Division::new(a.columns()));
        let mut cells =
            memory::collect(std::iter::repeat_n(Cell::default(), rows.cells * columns.cells))?;
        let lines = cells.par_chunks_mut(columns.cells).enumerate();
        let nonzeros = lines.map(|(line, cells)| {
            let mut counts = [0; MOST_CELLS];
            rows.range(line).flat_map(|row| a.row(row)).for_each(|(column, value)| {
                let index = column / columns.span;
                counts[index] += usize::from(value != T::ZERO);
                cells[index].has_stored_entry = true;
                cells[index].largest = cells[index].largest.max(value.abs());
            });
            for (index, cell) in cells.iter_mut().enumerate() {
                let places = rows.range(line).len() * columns.range(index).len();
                cell.density = counts[index] as f64 / places.max(1) as f64;
            }
            counts.iter().sum::<usize>()
        });
        Ok(Self { rows, columns, nonzeros: nonzeros.sum(), cells })
    }

    /// Whether a cell is a single entry.
    pub fn are_entries(&self) -> bool {
        self.rows.span == 1 && self.columns.span == 1
    }
}

#[cfg(test)]
mod tests {
    use axeb_core::Triplet;

    use super::*;

    #[test]
    fn a_cell_holds_the_largest_magnitude_and_the_share_of_its_own_places() {
        let entries = [(0, 0, 2.0), (1, 2, -7.0), (1, 3, 0.0), (300, 600, 1e-300)];
        let entries = entries.map(|(row, column, value)| Triplet::new(row, column, value));
        let grid =
            Cells::of(&SparseMatrix::from_triplets((301, 601), 1, &entries).unwrap()).unwrap();
        assert_eq!((grid.rows.cells, grid.columns.cells, grid.nonzeros), (151, 201, 3));
        let stored = |largest, density| Cell { has_stored_entry: true, largest, density };
        let mut expected = vec![Cell::default(); 151 * 201];
        expected[0] = stored(7.0, 2.0 / 6.0);
        expected[1] = stored(0.0, 0.0);
        expected[151 * 201 - 1] = stored(1e-300, 1.0);
        assert!(grid.cells == expected);
    }
}
