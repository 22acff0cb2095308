//! The part of a graph that is worth ordering: without isolated and dense nodes, with twins
//! merged, and numbered so that neighbours are close in memory.

use axeb_core::{Result, memory};

use super::Graph;
use super::arrays::{NONE, gather, induced, samples, select, tabulate};
use super::clusters::clustered_order;
use super::effort::HUB_RATIO;

/// A graph of fewer nodes stays in the cache however it is numbered.
const CACHED_NODES: usize = 8192;
const LEAST_HUB_DEGREE: usize = 300;

pub struct Reduced<'a> {
    pub whole: &'a Graph,
    /// `None` if it is the whole graph.
    graph: Option<Graph>,
    /// How many nodes of the whole graph each node stands for.
    pub weights: Vec<u32>,
    /// The first of them.
    leaders: Vec<u32>,
    /// For each node of the whole graph, the next with the same leader. Empty if there are no twins.
    next_twin: Vec<u32>,
    isolated: Vec<u32>,
    dense: Vec<u32>,
}

impl<'a> Reduced<'a> {
    pub fn of(whole: &'a Graph) -> Result<Self> {
        let len = whole.len();
        let most_neighbors = most_ordinary_degree(whole)?;
        let is_ordinary = |node: u32| (1..=most_neighbors).contains(&whole.degree(node));
        let samples: Vec<u32> = samples(len).filter(|&node| is_ordinary(node)).collect();

        let twins = if has_many_twins(whole, &samples) { first_twins(whole)? } else { Vec::new() };
        let is_leader = |node: u32| twins.get(node as usize).is_none_or(|&first| first == node);
        let mut leaders = select(len, |node| is_ordinary(node as u32) && is_leader(node as u32))?;
        let (mut isolated, mut dense) = (Vec::new(), Vec::new());
        if leaders.len() < len {
            isolated = select(len, |node| whole.degree(node as u32) == 0)?;
            dense = select(len, |node| whole.degree(node as u32) > most_neighbors)?;
            dense.sort_unstable_by_key(|&node| (whole.degree(node), node));
        }

        let mut graph = (leaders.len() < len).then(|| induced(whole, &leaders)).transpose()?;
        if leaders.len() > CACHED_NODES && is_scattered(whole, &samples) {
            let scattered = graph.as_ref().unwrap_or(whole);
            let order = clustered_order(scattered)?;
            (graph, leaders) = (Some(induced(scattered, &order)?), gather(&leaders, &order)?);
        }

        let next_twin = chain_twins(&twins)?;
        let weights = tabulate(leaders.len(), |node| {
            twins_from(&next_twin, leaders[node as usize]).count() as u32
        })?;
        Ok(Self { whole, graph, weights, leaders, next_twin, isolated, dense })
    }

    pub fn graph(&self) -> &Graph {
        self.graph.as_ref().unwrap_or(self.whole)
    }

    /// Whether it differs from the whole graph only in its numbers.
    pub fn is_whole(&self) -> bool {
        self.leaders.len() == self.whole.len()
    }

    /// An order of the whole graph: isolated nodes first, and dense ones last.
    pub fn expand(&self, order: &[u32]) -> Result<Vec<u32>> {
        let leaders = gather(&self.leaders, order)?;
        if self.is_whole() {
            return Ok(leaders);
        }
        let mut expanded = Vec::new();
        memory::reserve(&mut expanded, self.whole.len())?;
        expanded.extend(&self.isolated);
        expanded.extend(leaders.iter().flat_map(|&leader| twins_from(&self.next_twin, leader)));
        expanded.extend(&self.dense);
        Ok(expanded)
    }
}

/// A node of higher degree is dense. A hub costs minimum degree the square of its degree, and the
/// k-th node put last adds up to k^2 flops, so hubs are dense while they are fewer than their degree.
fn most_ordinary_degree(graph: &Graph) -> Result<usize> {
    let least_of_hub = LEAST_HUB_DEGREE.max(HUB_RATIO * graph.link_count() / graph.len().max(1));
    let mut degrees = select(graph.len(), |node| graph.degree(node as u32) >= least_of_hub)?;
    degrees.iter_mut().for_each(|node| *node = graph.degree(*node) as u32);
    degrees.sort_unstable_by(|a, b| b.cmp(a));
    let first_ordinary = (0..).zip(degrees).find(|&(rank, degree)| rank >= degree);
    let most = first_ordinary.map_or(least_of_hub - 1, |(_, degree)| degree as usize);
    Ok(most.min(10 * graph.len().isqrt()))
}

/// Whether many neighbours have distant numbers.
fn is_scattered(graph: &Graph, samples: &[u32]) -> bool {
    let far_from = |&node: &u32| {
        let is_far = |other: &&u32| other.abs_diff(node) as usize > graph.len() / 8;
        graph.around(node).iter().filter(is_far).count()
    };
    4 * samples.iter().map(far_from).sum::<usize>() > graph.degrees(samples)
}

/// Twins are neighbours that have the same other neighbours.
fn are_twins(graph: &Graph, node: u32, neighbor: u32) -> bool {
    let others = |of: u32, but: u32| graph.around(of).iter().filter(move |&&other| other != but);
    graph.degree(node) == graph.degree(neighbor)
        && others(node, neighbor).eq(others(neighbor, node))
}

fn has_many_twins(graph: &Graph, samples: &[u32]) -> bool {
    let has_twin =
        |&&node: &&u32| graph.around(node).iter().any(|&other| are_twins(graph, node, other));
    8 * samples.iter().filter(has_twin).count() > samples.len()
}

/// The first twin of each node, which may be itself.
fn first_twins(graph: &Graph) -> Result<Vec<u32>> {
    let scramble = |node: u32| u64::from(node).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes();
    let hashes = tabulate(graph.len(), |node| {
        graph
            .around(node)
            .iter()
            .fold(scramble(node), |sum, &other| sum.wrapping_add(scramble(other)))
    })?;
    tabulate(graph.len(), |node| {
        let is_twin = |&other: &u32| {
            hashes[other as usize] == hashes[node as usize] && are_twins(graph, node, other)
        };
        graph
            .around(node)
            .iter()
            .copied()
            .take_while(|&other| other < node)
            .find(is_twin)
            .unwrap_or(node)
    })
}

/// The next twin of each node.
fn chain_twins(first_twins: &[u32]) -> Result<Vec<u32>> {
    let mut next_twin = tabulate(first_twins.len(), |_| NONE)?;
    for (node, &first) in first_twins.iter().enumerate().rev() {
        if first as usize != node {
            next_twin[node] = std::mem::replace(&mut next_twin[first as usize], node as u32);
        }
    }
    Ok(next_twin)
}

fn twins_from(next_twin: &[u32], leader: u32) -> impl Iterator<Item = u32> {
    let next = |&node: &u32| next_twin.get(node as usize).copied().filter(|&next| next != NONE);
    std::iter::successors(Some(leader), next)
}
