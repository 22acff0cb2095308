//! The depth of each row in the dependency graph of a sweep.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory, require};

/// Levels of the symmetrised pattern: a row is one deeper than its deepest earlier neighbour.
///
/// Rows of one level are independent. Ascending levels serve a forward sweep, and descending
/// levels a backward one.
pub struct Levels {
    pub(crate) pattern: Arc<Pattern>,
    pub(crate) depths: Vec<[u32; 2]>,
    lower_counts: Vec<u32>,
    pub(crate) count: usize,
}

/// Index of a row's level in its depths.
pub(crate) const LEVEL: usize = 0;
/// Index of a second depth, which counts only edges between consecutive rows. On a grid it is the
/// fastest coordinate. It never falls along an edge, so cutting by it makes no cycle.
pub(crate) const RUN: usize = 1;

impl Levels {
    /// One pass over the pattern of a matrix, which must be square.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        require!(
            a.rows() == a.columns(),
            "the matrix is {} x {}, not square",
            a.rows(),
            a.columns()
        );
        let pattern: &Pattern = a.pattern();
        let mut depths: Vec<[u32; 2]> = memory::zeros(pattern.rows())?;
        let mut lower_counts: Vec<u32> = memory::zeros(pattern.rows())?;
        let deepen = |depth: [u32; 2], earlier: [u32; 2], gap: usize| {
            [
                depth[LEVEL].max(earlier[LEVEL] + 1),
                depth[RUN].max(earlier[RUN] + u32::from(gap == 1)),
            ]
        };
        let mut count = 0;
        for row in 0..pattern.rows() {
            let mut depth = depths[row];
            let mut lower_count = 0;
            for column in pattern.row(row).iter().map(|&column| column as usize) {
                if column < row {
                    depth = deepen(depth, depths[column], row - column);
                    lower_count += 1;
                } else if column > row {
                    depths[column] = deepen(depths[column], depth, column - row);
                }
            }
            (depths[row], lower_counts[row]) = (depth, lower_count);
            count = count.max(depth[LEVEL] as usize + 1);
        }
        Ok(Self { pattern: Arc::clone(a.pattern()), depths, lower_counts, count })
    }

    /// The pattern that these are the levels of.
    pub fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    /// How many blocks each row has left of the diagonal.
    pub fn lower_counts(&self) -> &[u32] {
        &self.lower_counts
    }

    /// The number of levels.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.depths.len()
    }

    /// The rows in an average level, rounded down.
    pub fn mean_width(&self) -> usize {
        self.rows() / self.count.max(1)
    }

    /// How many rows have each value of one of the depths.
    pub(crate) fn histogram(&self, which: usize) -> Result<Vec<u32>> {
        let mut counts: Vec<u32> = memory::zeros(self.count)?;
        self.depths.iter().for_each(|depth| counts[depth[which] as usize] += 1);
        Ok(counts)
    }

    /// How many blocks a row has left and right of the diagonal.
    pub(crate) fn lengths(&self, row: usize) -> (u32, u32) {
        let (columns, lower) = (self.pattern.row(row), self.lower_counts[row]);
        let has_diagonal = columns.get(lower as usize) == Some(&(row as u32));
        (lower, columns.len() as u32 - lower - u32::from(has_diagonal))
    }
}
