//! The depth of each row in the dependency graph of a sweep.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory, require};
use rayon::prelude::*;

/// Levels of the symmetrised pattern: a row is deeper than all its earlier neighbours.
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

const CHUNK_ROWS: usize = 1 << 14;

/// The depths of a row, given that it comes `gap` rows after a neighbour.
fn deepen(depth: [u32; 2], earlier: [u32; 2], gap: usize) -> [u32; 2] {
    [depth[LEVEL].max(earlier[LEVEL] + 1), depth[RUN].max(earlier[RUN] + u32::from(gap == 1))]
}

fn later(columns: &[u32], row: usize) -> impl Iterator<Item = usize> {
    columns.iter().map(|&column| column as usize).filter(move |&column| column > row)
}

impl Levels {
    /// The levels of a matrix, which must be square.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        require!(
            a.rows() == a.columns(),
            "the matrix is {} x {}, not square",
            a.rows(),
            a.columns()
        );
        let pattern: &Pattern = a.pattern();
        let (mut depths, mut lower_counts) =
            (memory::zeros(pattern.rows())?, memory::zeros(pattern.rows())?);
        // All cores take the page faults, which would otherwise be half of the serial pass.
        let rows =
            depths.par_iter_mut().zip(&mut lower_counts).enumerate().with_min_len(CHUNK_ROWS);
        rows.for_each(|(row, (depth, lower_count))| {
            *depth = [0; 2];
            *lower_count =
                pattern.row(row).partition_point(|&column| (column as usize) < row) as u32;
        });
        let mut levels = Self { pattern: Arc::clone(a.pattern()), depths, lower_counts, count: 0 };
        // The lower triangle alone nearly always decides, and checking that is parallel.
        levels.descend::<false>();
        if !levels.respect_upper_triangle() {
            levels.descend::<true>();
        }
        Ok(levels)
    }

    /// The serial pass. With `BOTH`, each row also deepens the later rows that it refers to.
    fn descend<const BOTH: bool>(&mut self) {
        let (pattern, depths) = (&*self.pattern, &mut self.depths[..]);
        let mut deepest = None;
        for (row, &lower_count) in self.lower_counts.iter().enumerate() {
            let (lower, rest) = pattern.row(row).split_at(lower_count as usize);
            let mut depth = depths[row];
            for column in lower.iter().map(|&column| column as usize) {
                depth = deepen(depth, depths[column], row - column);
            }
            depths[row] = depth;
            deepest = deepest.max(Some(depth[LEVEL]));
            if BOTH {
                for column in later(rest, row) {
                    depths[column] = deepen(depths[column], depth, column - row);
                }
            }
        }
        self.count = deepest.map_or(0, |level| level as usize + 1);
    }

    fn respect_upper_triangle(&self) -> bool {
        self.depths.par_iter().enumerate().with_min_len(CHUNK_ROWS).all(|(row, depth)| {
            later(&self.pattern.row(row)[self.lower_counts[row] as usize..], row).all(|column| {
                self.depths[column][LEVEL] > depth[LEVEL] && self.depths[column][RUN] >= depth[RUN]
            })
        })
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
