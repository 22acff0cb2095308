//! The elimination tree and its postorder.
//!
//! A range of rows is closed if none of them refers to a row before it. Closed ranges are
//! independent, and any postorder is made of them.

use std::ops::Range;

use axeb_core::{Result, memory};
use rayon::prelude::*;

use super::arrays::{places_in, tabulate};
use super::{Graph, NO_PARENT};
use crate::graph::CHUNK;

/// The strict lower triangle of a graph in a new order. Its rows are not sorted.
pub fn lower_triangle(graph: &Graph, order: &[u32]) -> Result<Graph> {
    let places = places_in(order)?;
    let room = |rows: Range<usize>| graph.degrees(&order[rows]);
    Graph::build(order.len(), room, |rows, lists| {
        for row in rows {
            let columns = graph.around(order[row]).iter().map(|&other| places[other as usize]);
            lists.push_list(columns, |column| (column as usize) < row);
        }
        Ok(())
    })
}

/// The elimination tree of a lower triangle.
pub struct Tree {
    pub parents: Vec<u32>,
    /// All rows in turn: closed ranges, which are small, and the ranges between them.
    stretches: Vec<Stretch>,
}

struct Stretch {
    rows: Range<usize>,
    is_closed: bool,
}

impl Tree {
    /// Liu's algorithm, on the closed ranges in parallel and then on the rest.
    pub fn of(lower: &Graph) -> Result<Self> {
        let stretches = stretches(lower)?;
        let mut parents = tabulate(lower.len(), |_| NO_PARENT)?;
        let mut shortcuts = tabulate(lower.len(), |_| NO_PARENT)?;
        closed_parts(&stretches, &mut parents)
            .zip(closed_parts(&stretches, &mut shortcuts))
            .for_each(|((rows, parents), (_, shortcuts))| {
                adopt_subtrees(lower, rows.clone(), rows.start, parents, shortcuts);
            });
        for stretch in stretches.iter().filter(|stretch| !stretch.is_closed) {
            adopt_subtrees(lower, stretch.rows.clone(), 0, &mut parents, &mut shortcuts);
        }
        Ok(Self { parents, stretches })
    }

    /// The place of each node in the postorder that keeps siblings in their order.
    pub fn postorder_places(&self) -> Result<Vec<u32>> {
        let len = self.parents.len();
        // Each node's number of descendants, and then its place. The last item is above the roots.
        let mut numbers: Vec<u32> = memory::zeros(len + 1)?;
        // The nodes that come before each subtree within that of its parent.
        let mut offsets: Vec<u32> = memory::zeros(len)?;
        let parent = |node: usize| (self.parents[node] as usize).min(len);

        let parts = closed_parts(&self.stretches, &mut numbers);
        let tops: Vec<Vec<u32>> = (parts.zip(closed_parts(&self.stretches, &mut offsets)))
            .map(|((rows, numbers), (_, offsets))| {
                let mut tops = Vec::new();
                for (at, node) in rows.clone().enumerate() {
                    if parent(node) < rows.end {
                        offsets[at] = join_parent(numbers, at, parent(node) - rows.start);
                    } else {
                        tops.push(node as u32);
                    }
                }
                tops
            })
            .collect();
        let mut tops = tops.into_iter();
        let mut upper: Vec<u32> = Vec::new();
        for stretch in &self.stretches {
            memory::reserve(&mut upper, stretch.rows.len())?;
            if stretch.is_closed {
                upper.extend(tops.next().unwrap_or_default());
            } else {
                upper.extend(stretch.rows.start as u32..stretch.rows.end as u32);
            }
        }
        for node in upper.iter().map(|&node| node as usize) {
            offsets[node] = join_parent(&mut numbers, node, parent(node));
        }

        // From the roots down, each offset becomes the first place of its subtree.
        for node in upper.iter().rev().map(|&node| node as usize) {
            offsets[node] += offsets.get(parent(node)).copied().unwrap_or(0);
        }
        closed_parts(&self.stretches, &mut offsets).for_each(|(rows, offsets)| {
            for (at, node) in rows.clone().enumerate().rev() {
                offsets[at] += offsets.get(parent(node) - rows.start).copied().unwrap_or(0);
            }
        });
        tabulate(len, |node| offsets[node as usize] + numbers[node as usize])
    }
}

/// Counts a subtree among the descendants of its parent. Returns how many there were.
fn join_parent(descendants: &mut [u32], node: usize, parent: usize) -> u32 {
    let earlier = descendants[parent];
    descendants[parent] += descendants[node] + 1;
    earlier
}

/// Makes each row the parent of the roots above its columns. The arrays begin at row `first`.
fn adopt_subtrees(
    lower: &Graph,
    rows: Range<usize>,
    first: usize,
    parents: &mut [u32],
    shortcuts: &mut [u32],
) {
    for row in rows.start as u32..rows.end as u32 {
        for &column in lower.around(row) {
            let mut node = column;
            while node < row {
                let at = node as usize - first;
                node = std::mem::replace(&mut shortcuts[at], row);
                if node == NO_PARENT {
                    parents[at] = row;
                }
            }
        }
    }
}

fn stretches(lower: &Graph) -> Result<Vec<Stretch>> {
    // The first column of each row, and then the start of the shortest closed range that ends there.
    let mut starts =
        tabulate(lower.len(), |row| lower.around(row).iter().copied().fold(row, u32::min))?;
    for row in 0..starts.len() {
        let mut start = row as u32;
        while start > starts[row] {
            start = starts[start as usize - 1];
        }
        starts[row] = start;
    }

    let longest = CHUNK.max(lower.len() / 32);
    let (mut stretches, mut end) = (Vec::<Stretch>::new(), lower.len());
    while end > 0 {
        let is_closed = end - starts[end - 1] as usize <= longest;
        let start = if is_closed { starts[end - 1] as usize } else { end - 1 };
        match stretches.last_mut() {
            Some(last) if last.is_closed == is_closed && last.rows.end - start <= longest => {
                last.rows.start = start;
            }
            _ => stretches.push(Stretch { rows: start..end, is_closed }),
        }
        end = start;
    }
    stretches.reverse();
    Ok(stretches)
}

/// Each closed range with its part of an array.
fn closed_parts<'a>(
    stretches: &[Stretch],
    mut rest: &'a mut [u32],
) -> rayon::vec::IntoIter<(Range<usize>, &'a mut [u32])> {
    let mut parts = Vec::new();
    for stretch in stretches {
        let part;
        (part, rest) = rest.split_at_mut(stretch.rows.len());
        if stretch.is_closed {
            parts.push((stretch.rows.clone(), part));
        }
    }
    parts.into_par_iter()
}
