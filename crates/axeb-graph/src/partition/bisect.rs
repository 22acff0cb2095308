//! The first partition, of a small graph.

use std::collections::BinaryHeap;
use std::ops::Range;

use axeb_core::random::Random;
use axeb_core::{Result, memory};

use super::strength_into;
use crate::graph::Graph;
use crate::merge::Link;

/// The seeds from which one half is grown.
const TRIES: usize = 8;

/// Halves the parts, and the nodes in the same ratio, again and again.
pub fn recursively<L: Link>(graph: &Graph<L>, weights: &[u32], parts: usize) -> Result<Vec<u32>> {
    let mut bisector =
        Bisector { graph, weights, owners: memory::zeros(graph.len())?, random: Random::new(0) };
    bisector.split(memory::collect(0..graph.len() as u32)?, 0..parts as u32)?;
    Ok(bisector.owners)
}

struct Bisector<'a, L> {
    graph: &'a Graph<L>,
    weights: &'a [u32],
    /// The first of the parts that each node may still go to.
    owners: Vec<u32>,
    random: Random,
}

impl<L: Link> Bisector<'_, L> {
    fn split(&mut self, nodes: Vec<u32>, parts: Range<u32>) -> Result<()> {
        if parts.len() == 1 || nodes.is_empty() {
            return Ok(());
        }
        let sides @ [first, middle] = [parts.start, parts.start + parts.len() as u32 / 2];
        let total: u64 = nodes.iter().map(|&node| u64::from(self.weights[node as usize])).sum();
        let wanted = total * u64::from(parts.end - middle) / parts.len() as u64;
        let mut best = (i64::MAX, Vec::new());
        for _ in 0..TRIES {
            let seed = self.random.below(nodes.len());
            let (cut, grown) = self.grow(&nodes, seed, sides, wanted)?;
            grown.iter().for_each(|&node| self.owners[node as usize] = first);
            if cut < best.0 {
                best = (cut, grown);
            }
        }
        let (grown, mut rest) = (best.1, nodes);
        grown.iter().for_each(|&node| self.owners[node as usize] = middle);
        rest.retain(|&node| self.owners[node as usize] == first);
        self.split(rest, first..middle)?;
        self.split(grown, middle..parts.end)
    }

    /// Moves nodes of about the `wanted` weight from one side to the other, each time the one that
    /// adds least to the cut. Returns the cut and those nodes.
    fn grow(
        &mut self,
        nodes: &[u32],
        seed: usize,
        [from, to]: [u32; 2],
        wanted: u64,
    ) -> Result<(i64, Vec<u32>)> {
        let gain = |owners: &[u32], node: u32| {
            strength_into(self.graph, node, |other| owners[other] == to)
                - strength_into(self.graph, node, |other| owners[other] == from)
        };
        let mut seeds = nodes[seed..].iter().chain(&nodes[..seed]).copied();
        let (mut frontier, mut grown) = (BinaryHeap::<(i64, u32)>::new(), Vec::new());
        let (mut weight, mut cut) = (0, 0);
        while let Some(node) = frontier.pop().map(|(_, node)| node).or_else(|| seeds.next()) {
            let own = u64::from(self.weights[node as usize]);
            if self.owners[node as usize] != from {
                continue;
            }
            if weight + own / 2 >= wanted {
                break;
            }
            (weight, cut) = (weight + own, cut - gain(&self.owners, node));
            self.owners[node as usize] = to;
            memory::push(&mut grown, node)?;
            for link in self.graph.around(node) {
                let other = link.node() as u32;
                if self.owners[other as usize] == from
                    && self.graph.degree(other) <= super::HUB_DEGREE
                {
                    frontier.push((gain(&self.owners, other), other));
                }
            }
        }
        Ok((cut, grown))
    }
}
