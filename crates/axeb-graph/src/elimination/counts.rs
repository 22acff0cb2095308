//! The column counts of a Cholesky factor, after Gilbert, Ng and Peyton.
//!
//! Row i of L is the union of the tree's paths from the columns of row i of A up to i. Put +1 on
//! each such column, -1 on the common ancestor of each two that are consecutive in postorder, and
//! -1 on the parent of i: the sum over a subtree is then 1 if its root is in the row, and else 0.

use std::sync::atomic::Ordering::Relaxed;

use axeb_core::Result;
use rayon::prelude::*;

use super::arrays::{nodes, shared_zeros, tabulate, unshared};
use super::{Graph, NO_PARENT};

/// `places` takes the numbers of `lower` to a postorder, which `parents` and the result are in.
pub fn column_counts(lower: &Graph, places: &[u32], parents: &[u32]) -> Result<Vec<u32>> {
    let ancestors = CommonAncestors::of(parents)?;
    let terms = shared_zeros(parents.len())?;
    nodes(lower.len()).for_each_init(Vec::new, |columns, row| {
        columns.clear();
        columns.extend(lower.around(row).iter().map(|&column| places[column as usize]));
        columns.sort_unstable();
        let first = columns.first().unwrap_or(&places[row as usize]);
        terms[*first as usize].fetch_add(1, Relaxed);
        for pair in columns.windows(2) {
            let ancestor = ancestors.of_pair(pair[0] as usize, pair[1] as usize);
            if ancestor != pair[1] {
                terms[pair[1] as usize].fetch_add(1, Relaxed);
                terms[ancestor as usize].fetch_sub(1, Relaxed);
            }
        }
    });

    let mut counts = unshared(terms);
    for (node, &parent) in parents.iter().enumerate() {
        if parent != NO_PARENT {
            counts[parent as usize] = counts[parent as usize].wrapping_add(counts[node] - 1);
        }
    }
    Ok(counts)
}

const BLOCK: usize = 16;

/// In a postorder, the lowest common ancestor of a < b is the greatest parent of the nodes `a..b`.
struct CommonAncestors<'a> {
    parents: &'a [u32],
    /// At `[k][b]`, the greatest parent in the 2^k blocks from block b.
    greatest: Vec<Vec<u32>>,
}

impl<'a> CommonAncestors<'a> {
    fn of(parents: &'a [u32]) -> Result<Self> {
        let blocks = parents.len() / BLOCK;
        let of_block = |block: u32| greatest_of(&parents[block as usize * BLOCK..][..BLOCK]);
        let mut greatest = vec![tabulate(blocks, of_block)?];
        for level in 0..blocks.max(1).ilog2() as usize {
            let (halves, half) = (&greatest[level], 1 << level);
            let of_both = |block: u32| halves[block as usize].max(halves[block as usize + half]);
            greatest.push(tabulate(halves.len() - half, of_both)?);
        }
        Ok(Self { parents, greatest })
    }

    fn of_pair(&self, low: usize, high: usize) -> u32 {
        if high - low < 2 * BLOCK {
            let mut ancestor = self.parents[low];
            while (ancestor as usize) < high {
                ancestor = self.parents[ancestor as usize];
            }
            return ancestor;
        }
        let (first, end) = (low.div_ceil(BLOCK), high / BLOCK);
        let level = (end - first).ilog2() as usize;
        let middle = self.greatest[level][first].max(self.greatest[level][end - (1 << level)]);
        let [head, tail] = [low, high - BLOCK].map(|at| greatest_of(&self.parents[at..][..BLOCK]));
        middle.max(head).max(tail)
    }
}

#[inline]
fn greatest_of(numbers: &[u32]) -> u32 {
    numbers.iter().copied().fold(0, u32::max)
}
