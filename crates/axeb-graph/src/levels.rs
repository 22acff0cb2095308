//! The depth of each row in the dependency graph of a sweep.

use std::ops::{BitAnd, Range};
use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory};
use axeb_kernels::wavefront::{deepen, is_below};
use rayon::prelude::*;

/// Levels of the symmetrised pattern: a row is deeper than all its earlier neighbours.
///
/// Rows of one level are independent. Ascending levels serve a forward sweep, and descending
/// levels a backward one.
#[derive(PartialEq, Eq)]
pub struct Levels {
    pub(crate) pattern: Arc<Pattern>,
    /// Empty in windows.
    depths: Vec<[u32; 2]>,
    lower_counts: Vec<u32>,
    /// If so, the lengths of a row need no look at its columns.
    has_whole_diagonal: bool,
    pub(crate) count: usize,
    /// Whether they are those of [`Levels::in_windows`].
    pub(crate) is_in_windows: bool,
}

/// Index of a row's level in its depths.
pub(crate) const LEVEL: usize = 0;
/// Index of a second depth, which counts only edges between consecutive rows. On a grid it is the
/// fastest coordinate. It never falls along an edge, so cutting by it makes no cycle.
pub(crate) const RUN: usize = 1;

const CHUNK_ROWS: usize = 1 << 11;
/// The depths of this many rows stay in a core's cache.
const STRETCH_ROWS: usize = 1 << 16;
/// Enough rows to find slices of equal length among, and few enough to keep neighbours close.
pub(crate) const WINDOW_ROWS: usize = 1 << 12;

/// Stores how many columns are left of the diagonal, and returns whether one is on it.
#[inline]
fn count_lower(columns: &[u32], row: usize, count: &mut u32) -> bool {
    *count = columns.partition_point(|&column| (column as usize) < row) as u32;
    columns.get(*count as usize) == Some(&(row as u32))
}

fn later(columns: &[u32], row: usize) -> impl Iterator<Item = usize> {
    columns.iter().map(|&column| column as usize).filter(move |&column| column > row)
}

impl Levels {
    /// The levels of a matrix, which must be square.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        Self::of_pattern(a.square_pattern()?)
    }

    /// The levels of a pattern, which must be square.
    pub fn of_pattern(pattern: &Arc<Pattern>) -> Result<Self> {
        let mut levels = Self::all_zero(pattern)?;
        // The lower triangle alone nearly always decides, and checking that is parallel.
        for first in (0..pattern.rows()).step_by(STRETCH_ROWS) {
            let stretch = first..pattern.rows().min(first + STRETCH_ROWS);
            levels.enter(stretch.clone());
            levels.descend::<false>(stretch);
        }
        if !levels.respect_upper_triangle() {
            levels.descend::<true>(0..pattern.rows());
        }
        Ok(levels)
    }

    /// For a square matrix that is never swept: "levels" of consecutive rows, which may depend on
    /// each other. A layout then keeps the rows in their order, or nearly so.
    pub fn in_windows<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let pattern = a.square_pattern()?;
        let mut lower_counts: Vec<u32> = memory::zeros(pattern.rows())?;
        let rows = lower_counts.par_iter_mut().enumerate().with_min_len(CHUNK_ROWS);
        let has_diagonal = rows.map(|(row, count)| count_lower(pattern.row(row), row, count));
        let has_whole_diagonal = has_diagonal.reduce(|| true, bool::bitand);
        Ok(Self {
            pattern: Arc::clone(pattern),
            depths: Vec::new(),
            lower_counts,
            has_whole_diagonal,
            count: pattern.rows().div_ceil(WINDOW_ROWS),
            is_in_windows: true,
        })
    }

    fn all_zero(pattern: &Arc<Pattern>) -> Result<Self> {
        let rows = pattern.rows();
        Ok(Self::from_depths(pattern, (memory::zeros(rows)?, 0), memory::zeros(rows)?, true))
    }

    /// From what [`Levels::of_pattern`] would find: each row's depths with the number of levels,
    /// and its blocks left of the diagonal.
    pub fn from_depths(
        pattern: &Arc<Pattern>,
        (depths, count): (Vec<[u32; 2]>, usize),
        lower_counts: Vec<u32>,
        has_whole_diagonal: bool,
    ) -> Self {
        let pattern = Arc::clone(pattern);
        Self { pattern, depths, lower_counts, has_whole_diagonal, count, is_in_windows: false }
    }

    /// Puts each row of a stretch below its neighbours before the stretch. Those are the far ones,
    /// so all cores share the cache misses, and the page faults.
    fn enter(&mut self, stretch: Range<usize>) {
        let (before, depths) = self.depths[..stretch.end].split_at_mut(stretch.start);
        let rows = depths.par_iter_mut().zip(&mut self.lower_counts[stretch.clone()]).zip(stretch);
        let has_diagonal = rows.with_min_len(CHUNK_ROWS).map(|((depth, lower_count), row)| {
            let columns = self.pattern.row(row);
            let far = columns
                .iter()
                .map(|&column| column as usize)
                .take_while(|&column| column < before.len());
            *depth = far.fold([0; 2], |depth, column| deepen(depth, before[column], row - column));
            count_lower(columns, row, lower_count)
        });
        self.has_whole_diagonal &= has_diagonal.reduce(|| true, bool::bitand);
    }

    /// The serial pass, over the neighbours within a stretch. With `BOTH`, each row also deepens
    /// the later rows that it refers to.
    fn descend<const BOTH: bool>(&mut self, stretch: Range<usize>) {
        let (pattern, depths) = (&*self.pattern, &mut self.depths[..]);
        let mut count = self.count;
        for row in stretch.clone() {
            let (lower, rest) = pattern.row(row).split_at(self.lower_counts[row] as usize);
            let near = lower
                .iter()
                .rev()
                .map(|&column| column as usize)
                .take_while(|&column| column >= stretch.start);
            let depth =
                near.fold(depths[row], |depth, column| deepen(depth, depths[column], row - column));
            depths[row] = depth;
            count = count.max(depth[LEVEL] as usize + 1);
            if BOTH {
                for column in later(rest, row) {
                    depths[column] = deepen(depths[column], depth, column - row);
                }
            }
        }
        self.count = count;
    }

    fn respect_upper_triangle(&self) -> bool {
        self.depths.par_iter().enumerate().with_min_len(CHUNK_ROWS).all(|(row, depth)| {
            later(&self.pattern.row(row)[self.lower_counts[row] as usize..], row)
                .all(|column| is_below(self.depths[column], *depth))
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
        self.lower_counts.len()
    }

    /// Those of a row, at [`LEVEL`] and [`RUN`].
    #[inline]
    pub(crate) fn depths(&self, row: usize) -> [u32; 2] {
        if self.is_in_windows { [(row / WINDOW_ROWS) as u32, 0] } else { self.depths[row] }
    }

    /// The rows in an average level, rounded down.
    pub fn mean_width(&self) -> usize {
        self.rows() / self.count.max(1)
    }

    /// How many rows have each level, and each second depth.
    pub(crate) fn histograms(&self) -> Result<Vec<[u32; 2]>> {
        let of_share = |depths: &[[u32; 2]]| {
            let mut counts: Vec<[u32; 2]> = memory::zeros(self.count)?;
            for depth in depths {
                counts[depth[LEVEL] as usize][LEVEL] += 1;
                counts[depth[RUN] as usize][RUN] += 1;
            }
            Ok(counts)
        };
        let add = |mut all: Vec<[u32; 2]>, more: Vec<[u32; 2]>| {
            let pairs = all.as_flattened_mut().iter_mut().zip(more.as_flattened());
            pairs.for_each(|(all, more)| *all += more);
            Ok(all)
        };
        let shares = self.depths.par_chunks(STRETCH_ROWS.max(8 * self.count));
        shares.map(of_share).try_reduce_with(add).unwrap_or(Ok(Vec::new()))
    }

    /// How many blocks a row has left and right of the diagonal.
    #[inline]
    pub(crate) fn lengths(&self, row: usize) -> (u32, u32) {
        let (columns, lower) = (self.pattern.row(row), self.lower_counts[row]);
        let has_diagonal =
            self.has_whole_diagonal || columns.get(lower as usize) == Some(&(row as u32));
        (lower, columns.len() as u32 - lower - u32::from(has_diagonal))
    }
}

#[cfg(test)]
mod tests {
    use axeb_core::Triplet;
    use axeb_core::random::Random;

    use super::*;

    #[test]
    fn depths_are_the_longest_paths_across_stretches() {
        let (rows, mut random) = (2 * STRETCH_ROWS + 1031, Random::new(1));
        let mut edges: Vec<_> = (1..rows)
            .flat_map(|row| {
                [1, 300, row].map(|reach| (row, row - 1 - random.below(reach.min(row))))
            })
            .filter(|(row, column)| (row + 3 * column) % 7 > 0)
            .collect();
        edges.sort_unstable();
        let mut expected = vec![[0; 2]; rows];
        for &(row, column) in &edges {
            expected[row] = deepen(expected[row], expected[column], row - column);
        }
        for is_upper in [false, true] {
            let place = |&(i, j): &(usize, usize)| if is_upper { (j, i) } else { (i, j) };
            let entries: Vec<_> = edges
                .iter()
                .map(place)
                .map(|(i, j)| Triplet::new(i as u32, j as u32, 1f32))
                .collect();
            let a = SparseMatrix::from_triplets((rows, rows), 1, &entries).unwrap();
            assert!(Levels::of(&a).unwrap().depths == expected);
        }
    }
}
