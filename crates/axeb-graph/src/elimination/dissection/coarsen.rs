//! Ever coarser graphs, by heavy-edge matching.

use std::ops::Range;

use axeb_core::{Cancel, Result, memory};
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::numbering::Numbering;
use super::piece::{COARSEST_LEN, Coarse, Level};
use crate::elimination::arrays::{NONE, gather, select, tabulate};
use crate::graph::Graph;

/// The nodes that one task matches among themselves.
const MATCHING_CHUNK: usize = 1 << 15;

/// A link that may stand for several of the finest graph.
trait Link: Pod + Send + Sync {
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
struct Bundle {
    node: u32,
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

/// Each level is two rounds of matching. It stops near [`COARSEST_LEN`] nodes, or when it stalls.
pub fn coarsen(finest: Level, cancel: &Cancel) -> Result<Vec<Coarse>> {
    let mut levels = Vec::new();
    let heaviest = (3 * finest.weight() / COARSEST_LEN as u64) as u32;
    let mut pairs = Step::from(finest.graph, finest.weights, heaviest)?;
    loop {
        cancel.check()?;
        let fours = Step::from(&pairs.graph, &pairs.weights, heaviest)?;
        let groups = gather(&fours.groups, &pairs.groups)?;
        let is_last = fours.graph.len() <= COARSEST_LEN || 5 * fours.graph.len() > 4 * groups.len();
        let (graph, next) = rayon::join(
            || without_strengths(&fours.graph),
            || (!is_last).then(|| Step::from(&fours.graph, &fours.weights, heaviest)),
        );
        levels.push(Coarse { graph: graph?, weights: fours.weights, groups });
        match next {
            Some(next) => pairs = next?,
            None => return Ok(levels),
        }
    }
}

fn without_strengths(graph: &Graph<Bundle>) -> Result<Graph> {
    let room = |chunk: Range<usize>| chunk.map(|node| graph.degree(node as u32)).sum();
    Graph::build(graph.len(), room, |chunk, lists| {
        for node in chunk {
            lists.push_list(graph.around(node as u32).iter().map(|link| link.node), |_| true);
        }
        Ok(())
    })
}

/// A graph in which pairs of nodes of a finer one are merged.
struct Step {
    graph: Graph<Bundle>,
    weights: Vec<u32>,
    /// The node that each finer node went to.
    groups: Vec<u32>,
}

impl Step {
    fn from<L: Link>(fine: &Graph<L>, weights: &[u32], heaviest: u32) -> Result<Self> {
        let mates = Matcher { graph: fine, weights, heaviest }.mates()?;
        let leaders = select(fine.len(), |node| mates[node] as usize >= node)?;
        let mut groups: Vec<u32> = memory::zeros(fine.len())?;
        for (group, &leader) in (0..).zip(&leaders) {
            groups[leader as usize] = group;
            groups[mates[leader as usize] as usize] = group;
        }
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
        mates.par_chunks_mut(MATCHING_CHUNK).enumerate().for_each(|(chunk, mates)| {
            self.match_within(chunk * MATCHING_CHUNK, mates);
        });
        if mates.len() > MATCHING_CHUNK {
            self.match_within(0, &mut mates);
        }
        self.match_leftovers(&mut mates)?;
        Ok(mates)
    }

    /// Pairs each free node from `first` on with the free neighbour of most strength per weight.
    fn match_within(&self, first: usize, mates: &mut [u32]) {
        for at in 0..mates.len() {
            if mates[at] != NONE {
                continue;
            }
            let node = first + at;
            let spare = self.heaviest.saturating_sub(self.weights[node]);
            let (mut best, mut best_rating) = (usize::MAX, 0.0);
            for link in self.graph.around(node as u32) {
                let (other, weight) = (link.node(), self.weights[link.node()]);
                let is_free =
                    mates.get(other.wrapping_sub(first)).map_or(other > node, |&mate| mate == NONE);
                let rating = link.strength() as f32 / weight as f32;
                let is_better = is_free & (weight <= spare) & (rating > best_rating);
                (best, best_rating) = std::hint::select_unpredictable(
                    is_better,
                    (other, rating),
                    (best, best_rating),
                );
            }
            if let Some(mate) = mates.get_mut(best - first) {
                *mate = node as u32;
                mates[at] = best as u32;
            }
        }
    }

    /// If many nodes found no free neighbour, as around a hub, pairs those with the same first
    /// neighbour, and those with none.
    fn match_leftovers(&self, mates: &mut [u32]) -> Result<()> {
        let len = mates.len();
        if 4 * mates.iter().filter(|&&mate| mate == NONE).count() > len {
            let mut waiting_at = tabulate(len + 1, |_| NONE)?;
            for node in 0..len {
                if mates[node] != NONE || self.weights[node] > self.heaviest / 2 {
                    continue;
                }
                let hub = self.graph.around(node as u32).first().map_or(len, |link| link.node());
                match std::mem::replace(&mut waiting_at[hub], NONE) {
                    NONE => waiting_at[hub] = node as u32,
                    other => (mates[node], mates[other as usize]) = (other, node as u32),
                }
            }
        }
        for (node, mate) in (0..).zip(mates) {
            *mate = if *mate == NONE { node } else { *mate };
        }
        Ok(())
    }
}
