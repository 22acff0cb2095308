//! A numbering that keeps neighbours close, from many breadth-first searches at once.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axeb_core::random::Random;
use axeb_core::{Result, memory};
use rayon::prelude::*;

use super::Graph;
use super::arrays::{NONE, extend_if, induced, retain_from, select, tabulate};
use super::search::Search;

const NODES_PER_CLUSTER: usize = 2048;
const MOST_CLUSTERS: usize = 1 << 12;
/// Clusters in a mesh meet far sooner. Fronts that go on are too thin to share among cores.
const MOST_ROUNDS: usize = 200;

/// The nodes around one random seed after another, and then those that no cluster reached.
pub fn clustered_order(graph: &Graph) -> Result<Vec<u32>> {
    let claims = tabulate(graph.len(), |_| AtomicU32::new(NONE))?;
    let mut random = Random::new(0);
    let mut clusters = Vec::new();
    for number in 0..(graph.len() / NODES_PER_CLUSTER).min(MOST_CLUSTERS) as u32 {
        let seed = random.below(graph.len());
        claims[seed].fetch_min(number, Relaxed);
        clusters.push(Cluster { claim: number, nodes: vec![seed as u32], front: 0..1 });
    }
    for round in 0..=MOST_ROUNDS {
        if clusters.iter().all(|cluster| cluster.front.is_empty()) {
            break;
        }
        clusters.par_iter_mut().try_for_each(|cluster| {
            cluster.settle(&claims);
            if round < MOST_ROUNDS { cluster.spread(graph, &claims) } else { Ok(()) }
        })?;
    }

    let mut order = Vec::new();
    memory::reserve(&mut order, graph.len())?;
    clusters.iter().for_each(|cluster| order.extend(&cluster.nodes));
    if order.len() < graph.len() {
        let rest = select(graph.len(), |node| claims[node].load(Relaxed) == NONE)?;
        let found = Search::from(&induced(graph, &rest)?, 0)?.order;
        order.extend(found.iter().map(|&at| rest[at as usize]));
    }
    Ok(order)
}

struct Cluster {
    /// The round times `MOST_CLUSTERS`, plus the cluster's number. The least claim on a node wins,
    /// whichever thread comes first.
    claim: u32,
    nodes: Vec<u32>,
    front: Range<usize>,
}

impl Cluster {
    /// Gives up the nodes of the front that another cluster won.
    fn settle(&mut self, claims: &[AtomicU32]) {
        self.front.end = retain_from(&mut self.nodes, self.front.start, |node| {
            claims[node as usize].load(Relaxed) == self.claim
        });
    }

    /// Claims the neighbours of the front, which become the next front.
    fn spread(&mut self, graph: &Graph, claims: &[AtomicU32]) -> Result<()> {
        self.claim += MOST_CLUSTERS as u32;
        graph.fetch(&self.nodes[self.front.clone()]);
        for at in self.front.clone() {
            let around = graph.around(self.nodes[at]);
            extend_if(&mut self.nodes, around, |node| {
                claims[node as usize].load(Relaxed) > self.claim
            })?;
        }
        let end = retain_from(&mut self.nodes, self.front.end, |node| {
            claims[node as usize].fetch_min(self.claim, Relaxed) > self.claim
        });
        self.front = self.front.end..end;
        Ok(())
    }
}
