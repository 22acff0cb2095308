//! Deals the nodes of a graph out to parts of about equal size. Each function gives the part of each
//! node, and none depends on the number of threads.

mod bisect;
mod grid;
mod refine;

use axeb_core::{Cancel, Result};

use crate::elimination::arrays::{gather, tabulate};
use crate::graph::Graph;
use crate::merge::{Bundle, Link, Step};
pub use grid::grid;

/// The nodes for each part in the coarsest graph, and the fewest in all.
const COARSEST_PER_PART: usize = 24;
const FEWEST_COARSEST: usize = 200;
/// A node with more links is not weighed again whenever a neighbour moves.
const HUB_DEGREE: usize = 500;

/// Runs of consecutive nodes.
pub fn contiguous(len: usize, parts: usize) -> Result<Vec<u32>> {
    tabulate(len, |node| (node as usize * parts / len) as u32)
}

/// Few edges between parts, by multilevel k-way partitioning: recursive bisection of a coarse graph,
/// refined on each finer one.
pub fn kway(graph: &Graph, parts: usize, cancel: &Cancel) -> Result<Vec<u32>> {
    if parts == 1 || graph.len() <= parts {
        return contiguous(graph.len(), parts);
    }
    let ones = tabulate(graph.len(), |_| 1)?;
    let coarsest = (COARSEST_PER_PART * parts).max(FEWEST_COARSEST);
    let steps = merge_until(graph, &ones, coarsest, cancel)?;
    let mut owners = match steps.last() {
        Some(Step { graph, weights, .. }) => bisect::recursively(graph, weights, parts)?,
        None => bisect::recursively(graph, &ones, parts)?,
    };
    for (level, step) in steps.iter().enumerate().rev() {
        cancel.check()?;
        refine::refine::<Bundle>(&step.graph, &step.weights, &mut owners, parts)?;
        owners = gather(&owners, &step.groups)?;
        if level == 0 {
            refine::refine(graph, &ones, &mut owners, parts)?;
        }
    }
    Ok(owners)
}

/// Compact groups of neighbours, of which there are at most `most`, and their number.
pub fn aggregates(graph: &Graph, most: usize, cancel: &Cancel) -> Result<(Vec<u32>, usize)> {
    let steps = merge_until(graph, &tabulate(graph.len(), |_| 1)?, most, cancel)?;
    let count = steps.last().map_or(graph.len(), |step| step.graph.len());
    // Where merging has stalled, consecutive groups are joined.
    let mut groups = contiguous(count, count.min(most))?;
    for step in steps.iter().rev() {
        groups = gather(&groups, &step.groups)?;
    }
    Ok((groups, count.min(most)))
}

/// Ever coarser graphs, until one has at most `len` nodes or merging stalls.
fn merge_until(graph: &Graph, weights: &[u32], len: usize, cancel: &Cancel) -> Result<Vec<Step>> {
    let heaviest = (3 * graph.len()).div_ceil(len.max(1)).min(u32::MAX as usize) as u32;
    let (mut steps, mut left) = (Vec::<Step>::new(), graph.len());
    while left > len {
        cancel.check()?;
        let step = match steps.last() {
            Some(last) => Step::from(&last.graph, &last.weights, heaviest)?,
            None => Step::from(graph, weights, heaviest)?,
        };
        if 20 * step.graph.len() > 19 * left {
            break;
        }
        left = step.graph.len();
        steps.push(step);
    }
    Ok(steps)
}

/// The strength of a node's links into one part.
fn strength_into<L: Link>(graph: &Graph<L>, node: u32, is_in: impl Fn(usize) -> bool) -> i64 {
    let links = graph.around(node).iter().filter(|link| is_in(link.node()));
    links.map(|link| i64::from(link.strength())).sum()
}
