//! Breadth-first search.

use axeb_core::{Result, memory};

use super::Graph;

/// All nodes in the order that a search meets them. It takes one component after another.
pub struct Search {
    pub order: Vec<u32>,
    /// Where each front ends in `order`. An empty front follows each component.
    front_ends: Vec<u32>,
}

/// The lists that are fetched together, so that their cache misses overlap.
const BATCH: usize = 64;

impl Search {
    pub fn from(graph: &Graph, root: u32) -> Result<Self> {
        let mut is_seen: Vec<bool> = memory::zeros(graph.len())?;
        // One spare place, for the write that is not kept.
        let mut order: Vec<u32> = memory::zeros(graph.len() + 1)?;
        let (mut front_ends, mut end) = (Vec::new(), 0);
        for root in std::iter::once(root).chain(0..graph.len() as u32) {
            if std::mem::replace(&mut is_seen[root as usize], true) {
                continue;
            }
            order[end] = root;
            let mut front = end..end + 1;
            end += 1;
            while !front.is_empty() {
                memory::reserve(&mut front_ends, 2)?;
                front_ends.push(end as u32);
                for first in front.clone().step_by(BATCH) {
                    let batch = first..front.end.min(first + BATCH);
                    graph.fetch(&order[batch.clone()]);
                    for at in batch {
                        for &other in graph.around(order[at]) {
                            order[end] = other;
                            end += usize::from(!is_seen[other as usize]);
                            is_seen[other as usize] = true;
                        }
                    }
                }
                front = front.end..end;
            }
            front_ends.push(end as u32);
        }
        order.truncate(end);
        Ok(Self { order, front_ends })
    }

    /// The front of each node. Those of neighbours differ by at most 1.
    pub fn distances(&self) -> Result<Vec<u32>> {
        let (mut distances, mut start) = (memory::zeros(self.order.len())?, 0);
        for (distance, &end) in (0..).zip(&self.front_ends) {
            for &node in &self.order[start..end as usize] {
                distances[node as usize] = distance;
            }
            start = end as usize;
        }
        Ok(distances)
    }
}
