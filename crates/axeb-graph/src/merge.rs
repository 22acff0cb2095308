//! A coarser graph, by heavy-edge matching.

use std::hint::select_unpredictable;
use std::ops::Range;

use axeb_core::Result;
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::elimination::arrays::{NONE, places_among, select, tabulate};
use crate::graph::Graph;
use crate::numbering::Numbering;

const MATCHING_CHUNKS: usize = 16;
const LEAST_MATCHING_CHUNK: usize = 2048;

/// A link that may stand for several of the finest graph.
pub trait Link: Pod + Send + Sync {
    fn node(self) -> usize;
    fn strength(self) -> u32;
}

impl Link for u32 {
    fn node(self) -> usize {
        self as usize
    }

    fn strength(self) -> u32 {
        1
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bundle {
    pub node: u32,
    strength: u32,
}

impl Link for Bundle {
    fn node(self) -> usize {
        self.node as usize
    }

    fn strength(self) -> u32 {
        self.strength
    }
}

/// A graph in which pairs of nodes of a finer one are merged.
pub struct Step {
    pub graph: Graph<Bundle>,
    pub weights: Vec<u32>,
    /// The node that each finer node went to.
    pub groups: Vec<u32>,
}

impl Step {
    pub fn from<L: Link>(fine: &Graph<L>, weights: &[u32], heaviest: u32) -> Result<Self> {
        let mates = Matcher { graph: fine, weights, heaviest }.mates()?;
        let leaders = select(fine.len(), |node| mates[node] as usize >= node)?;
        let numbers = places_among(&leaders, fine.len())?;
        let groups = tabulate(fine.len(), |node| numbers[node.min(mates[node as usize]) as usize])?;
        let members = |group: usize| {
            let (leader, mate) = (leaders[group], mates[leaders[group] as usize]);
            [leader, mate].into_iter().take(1 + usize::from(mate != leader))
        };
        let links_of = |group: usize| members(group).map(|node| fine.degree(node)).sum::<usize>();
        let room = |chunk: Range<usize>| chunk.map(links_of).sum::<usize>() + 1;
        let graph = Graph::<Bundle>::build(leaders.len(), room, |chunk, lists| {
            let mut numbering = Numbering::new(0)?;
            for group in chunk {
                // The group itself takes the first place, and then gives it to the last link.
                numbering.clear();
                numbering.reserve(links_of(group) + 1)?;
                numbering.number(group as u32);
                let list = lists.room();
                for member in members(group) {
                    for link in fine.around(member) {
                        let node = groups[link.node()];
                        let bundle = &mut list[numbering.number(node)];
                        *bundle = Bundle {
                            node,
                            strength: bundle.strength.wrapping_add(link.strength()),
                        };
                    }
                }
                let len = numbering.len() - 1;
                list[0] = list[len];
                list[len] = Bundle::zeroed();
                lists.end_list(len);
            }
            Ok(())
        })?;
        let weight_of =
            |group: u32| members(group as usize).map(|node| weights[node as usize]).sum();
        Ok(Self { graph, weights: tabulate(leaders.len(), weight_of)?, groups })
    }
}

struct Matcher<'a, L> {
    graph: &'a Graph<L>,
    weights: &'a [u32],
    /// The most that a pair may weigh.
    heaviest: u32,
}

impl<L: Link> Matcher<'_, L> {
    /// The mate of each node, which may be itself. Chunks go first, in parallel, and leave the
    /// nodes that would rather pair with one of a later chunk.
    fn mates(&self) -> Result<Vec<u32>> {
        let mut mates = tabulate(self.graph.len(), |_| NONE)?;
        let chunk_len = (mates.len() / MATCHING_CHUNKS).max(LEAST_MATCHING_CHUNK);
        mates.par_chunks_mut(chunk_len).enumerate().for_each(|(chunk, mates)| {
            let first = chunk * chunk_len;
            (first..first + mates.len()).for_each(|node| self.match_node(node, first, mates));
        });
        let mut single = select(mates.len(), |node| mates[node] == NONE)?;
        single.iter().for_each(|&node| self.match_node(node as usize, 0, &mut mates));
        single.retain(|&node| mates[node as usize] == NONE);
        single.iter().for_each(|&node| mates[node as usize] = node);
        if 4 * single.len() > mates.len() {
            self.match_at_hubs(&single, &mut mates)?;
        }
        Ok(mates)
    }

    /// Pairs a free node with the free neighbour of most strength per weight, unless that lies
    /// beyond `mates`, which begins at node `first`.
    #[inline]
    fn match_node(&self, node: usize, first: usize, mates: &mut [u32]) {
        if mates[node - first] != NONE {
            return;
        }
        let spare = self.heaviest.saturating_sub(self.weights[node]);
        let (mut best, mut best_rating) = (usize::MAX, 0.0);
        for link in self.graph.around(node as u32) {
            let (other, weight) = (link.node(), self.weights[link.node()]);
            let mate = mates.get(other.wrapping_sub(first));
            let is_free = mate.map_or(other > node, |&mate| mate == NONE);
            let rating = link.strength() as f32 / weight as f32;
            let is_better = is_free & (weight <= spare) & (rating > best_rating);
            (best, best_rating) =
                select_unpredictable(is_better, (other, rating), (best, best_rating));
        }
        if let Some(mate) = mates.get_mut(best - first) {
            *mate = node as u32;
            mates[node - first] = best as u32;
        }
    }

    /// Pairs single nodes that have the same first neighbour, and those that have none.
    fn match_at_hubs(&self, single: &[u32], mates: &mut [u32]) -> Result<()> {
        let len = mates.len();
        let mut waiting_at = tabulate(len + 1, |_| NONE)?;
        for &node in single.iter().filter(|&&node| self.weights[node as usize] <= self.heaviest / 2)
        {
            let hub = self.graph.around(node).first().map_or(len, |link| link.node());
            match std::mem::replace(&mut waiting_at[hub], NONE) {
                NONE => waiting_at[hub] = node,
                other => (mates[node as usize], mates[other as usize]) = (other, node),
            }
        }
        Ok(())
    }
}
