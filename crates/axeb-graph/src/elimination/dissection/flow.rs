//! Vertex cuts of least weight, by the push-relabel method of Goldberg and Tarjan.
//!
//! Each node is two gates: flow goes from its entry to its exit, up to its weight, and from its
//! exit to the entry of any neighbour without limit.

use axeb_core::{Result, memory};

use super::piece::Level;
use super::separator::BETWEEN;
use crate::elimination::arrays::NONE;
use crate::graph::Graph;

/// Bounds the work. A flow that is stopped early gives cuts that are valid, but not the least.
const MOST_SEARCHES: usize = 64;

/// The nodes next to the rest of side 0, and next to the rest of side 1.
pub struct Ends {
    pub sources: Vec<u32>,
    pub sinks: Vec<u32>,
}

/// The side of each node, for the least cut nearest the sinks and for that nearest the sources.
pub fn least_cuts(level: Level, ends: &Ends) -> Result<[Vec<u8>; 2]> {
    let mut network = Network::new(level, ends)?;
    let mut active: Vec<u32> = memory::collect(ends.sources.iter().map(|&node| exit(node)))?;
    let mut next = Vec::new();
    memory::reserve(&mut next, 2 * level.graph.len())?;
    memory::reserve(&mut active, 2 * level.graph.len())?;
    for search in 1.. {
        network.measure_heights()?;
        active.retain(|&gate| network.heights[gate as usize] != CUT_OFF);
        if active.is_empty() || search == MOST_SEARCHES {
            break;
        }
        let mut budget = level.graph.len();
        while budget > 0 && !active.is_empty() {
            budget = budget.saturating_sub(active.len());
            for gate in active.drain(..) {
                network.discharge(gate, &mut next)?;
            }
            std::mem::swap(&mut active, &mut next);
        }
    }
    let near_sinks = sides(level, |gate| network.heights[gate as usize] == CUT_OFF)?;
    let is_reached = network.reach_from_sources()?;
    Ok([near_sinks, sides(level, |gate| is_reached[gate as usize])?])
}

fn sides(level: Level, is_upstream: impl Fn(u32) -> bool) -> Result<Vec<u8>> {
    memory::collect((0..level.graph.len() as u32).map(|node| {
        match (is_upstream(entry(node)), is_upstream(exit(node))) {
            (_, true) => 0,
            (true, false) => BETWEEN,
            (false, false) => 1,
        }
    }))
}

/// The height of a gate that cannot reach a sink.
const CUT_OFF: u32 = u32::MAX;

fn entry(node: u32) -> u32 {
    2 * node
}

fn exit(node: u32) -> u32 {
    2 * node + 1
}

/// Flow along an edge, in the list of the node that it enters.
#[derive(Clone, Copy)]
struct Inflow {
    from: u32,
    amount: u32,
    next: u32,
}

struct Network<'a> {
    level: Level<'a>,
    ends: &'a Ends,
    /// For each gate, a lower bound on the steps to the exit of a sink.
    heights: Vec<u32>,
    /// For each gate, what came in and has not gone on.
    excess: Vec<u32>,
    /// The flow from each node's entry to its exit.
    through: Vec<u32>,
    /// The first inflow of each node is at its own number.
    inflows: Vec<Inflow>,
    queue: Vec<u32>,
}

impl<'a> Network<'a> {
    fn new(level: Level<'a>, ends: &'a Ends) -> Result<Self> {
        let len = level.graph.len();
        let mut network = Self {
            level,
            ends,
            heights: memory::zeros(2 * len)?,
            excess: memory::zeros(2 * len)?,
            through: memory::zeros(len)?,
            inflows: memory::collect((0..len).map(|_| Inflow { from: 0, amount: 0, next: NONE }))?,
            queue: memory::zeros(2 * len + 1)?,
        };
        for &node in &ends.sources {
            network.through[node as usize] = level.weights[node as usize];
            network.excess[exit(node) as usize] = level.weights[node as usize];
        }
        Ok(network)
    }

    fn inflows_of(&self, node: u32) -> impl Iterator<Item = (usize, Inflow)> {
        let item = |at: u32| self.inflows.get(at as usize).map(|&inflow| (at as usize, inflow));
        std::iter::successors(item(node), move |(_, inflow)| item(inflow.next))
    }

    fn spare(&self, node: u32) -> u32 {
        self.level.weights[node as usize] - self.through[node as usize]
    }

    /// For each node, the nodes that it sends flow to.
    fn outflows(&self) -> Result<Graph> {
        let mut edges = Vec::new();
        memory::reserve(&mut edges, self.inflows.len())?;
        for node in 0..self.level.graph.len() as u32 {
            let flowing = self.inflows_of(node).filter(|(_, inflow)| inflow.amount > 0);
            edges.extend(flowing.map(|(_, inflow)| [inflow.from, node]));
        }
        Graph::from_links(self.level.graph.len(), &edges)
    }

    /// Makes the heights exact, by a search back from the sinks.
    fn measure_heights(&mut self) -> Result<()> {
        let outflows = self.outflows()?;
        let (mut heights, mut queue) =
            (std::mem::take(&mut self.heights), std::mem::take(&mut self.queue));
        heights.fill(CUT_OFF);
        // The entry of a source is never reached.
        self.ends.sources.iter().for_each(|&node| heights[entry(node) as usize] = 0);
        let (mut at, mut end) = (0, 0);
        for &node in &self.ends.sinks {
            (heights[exit(node) as usize], queue[end]) = (0, exit(node));
            end += 1;
        }
        while at < end {
            let gate = queue[at];
            at += 1;
            let (node, height) = (gate / 2, heights[gate as usize] + 1);
            let mut visit = |gate: u32| {
                let old = heights[gate as usize];
                heights[gate as usize] = old.min(height);
                queue[end] = gate;
                end += usize::from(old == CUT_OFF);
            };
            if gate == entry(node) {
                self.level.graph.around(node).iter().for_each(|&other| visit(exit(other)));
                if self.through[node as usize] > 0 {
                    visit(exit(node));
                }
            } else {
                if self.spare(node) > 0 {
                    visit(entry(node));
                }
                outflows.around(node).iter().for_each(|&other| visit(entry(other)));
            }
        }
        self.ends.sources.iter().for_each(|&node| heights[entry(node) as usize] = CUT_OFF);
        (self.heights, self.queue) = (heights, queue);
        Ok(())
    }

    /// Sends a gate's excess to the lowest gates that can take it.
    #[inline]
    fn discharge(&mut self, gate: u32, active: &mut Vec<u32>) -> Result<()> {
        let node = gate / 2;
        while self.excess[gate as usize] > 0 && self.heights[gate as usize] > 0 {
            let excess = self.excess[gate as usize];
            let step = if gate == entry(node) {
                self.leave_entry(node, excess)
            } else {
                self.leave_exit(node, excess)?
            };
            let Some((target, amount)) = step else {
                self.heights[gate as usize] = CUT_OFF;
                break;
            };
            self.heights[gate as usize] = self.heights[target as usize] + 1;
            self.excess[gate as usize] -= amount;
            if self.excess[target as usize] == 0 {
                active.push(target);
            }
            self.excess[target as usize] += amount;
        }
        Ok(())
    }

    /// Moves flow through the node, or back along an edge. Returns where it went, and how much.
    #[inline]
    fn leave_entry(&mut self, node: u32, excess: u32) -> Option<(u32, u32)> {
        let spare = self.spare(node);
        let mut lowest = if spare > 0 { self.heights[exit(node) as usize] } else { CUT_OFF };
        let mut way_back = None;
        for (at, inflow) in self.inflows_of(node) {
            let height = self.heights[exit(inflow.from) as usize];
            if inflow.amount > 0 && height < lowest {
                (lowest, way_back) = (height, Some(at));
            }
        }
        if lowest == CUT_OFF {
            return None;
        }
        if let Some(at) = way_back {
            let inflow = &mut self.inflows[at];
            let amount = inflow.amount.min(excess);
            inflow.amount -= amount;
            return Some((exit(inflow.from), amount));
        }
        self.through[node as usize] += spare.min(excess);
        Some((exit(node), spare.min(excess)))
    }

    /// Moves flow along an edge, or back through the node.
    #[inline]
    fn leave_exit(&mut self, node: u32, excess: u32) -> Result<Option<(u32, u32)>> {
        let through = self.through[node as usize];
        let rank =
            |other: u32| u64::from(self.heights[entry(other) as usize]) << 32 | u64::from(other);
        let back = if through > 0 { rank(node) } else { u64::MAX };
        let lowest =
            self.level.graph.around(node).iter().map(|&other| rank(other)).fold(back, u64::min);
        let other = lowest as u32;
        if (lowest >> 32) as u32 == CUT_OFF {
            return Ok(None);
        }
        if other == node {
            self.through[node as usize] -= through.min(excess);
            return Ok(Some((entry(node), through.min(excess))));
        }
        let is_usable = |(_, inflow): &(usize, Inflow)| inflow.amount == 0 || inflow.from == node;
        let usable = self.inflows_of(other).find(is_usable);
        if let Some((at, inflow)) = usable {
            self.inflows[at] = Inflow { from: node, amount: inflow.amount + excess, ..inflow };
        } else {
            memory::reserve(&mut self.inflows, 1)?;
            let at = self.inflows.len() as u32;
            let next = std::mem::replace(&mut self.inflows[other as usize].next, at);
            self.inflows.push(Inflow { from: node, amount: excess, next });
        }
        Ok(Some((entry(other), excess)))
    }

    /// The gates that more flow could reach, from a source or from a gate where flow is stuck.
    fn reach_from_sources(&self) -> Result<Vec<bool>> {
        let mut is_reached: Vec<bool> = memory::zeros(self.heights.len())?;
        let mut stack: Vec<u32> = Vec::new();
        memory::reserve(&mut stack, self.heights.len())?;
        let mut visit = |stack: &mut Vec<u32>, gate: u32| {
            if !std::mem::replace(&mut is_reached[gate as usize], true) {
                stack.push(gate);
            }
        };
        let is_stuck =
            |&gate: &u32| self.excess[gate as usize] > 0 && self.heights[gate as usize] == CUT_OFF;
        let stuck = (0..self.heights.len() as u32).filter(is_stuck);
        let entries = self.ends.sources.iter().map(|&node| entry(node));
        entries.chain(stuck).for_each(|gate| visit(&mut stack, gate));
        while let Some(gate) = stack.pop() {
            let node = gate / 2;
            if gate == entry(node) {
                for (_, inflow) in self.inflows_of(node).filter(|(_, inflow)| inflow.amount > 0) {
                    visit(&mut stack, exit(inflow.from));
                }
                if self.spare(node) > 0 {
                    visit(&mut stack, exit(node));
                }
            } else {
                for &other in self.level.graph.around(node) {
                    visit(&mut stack, entry(other));
                }
                if self.through[node as usize] > 0 {
                    visit(&mut stack, entry(node));
                }
            }
        }
        Ok(is_reached)
    }
}

#[cfg(test)]
mod tests {
    use axeb_core::random::Random;

    use super::*;

    const LEN: u32 = 7;

    fn separates(graph: &Graph, ends: &Ends, side: impl Fn(u32) -> u8) -> bool {
        let crosses = |node: u32| graph.around(node).iter().any(|&other| side(other) == 1);
        ends.sources.iter().all(|&node| side(node) != 1)
            && ends.sinks.iter().all(|&node| side(node) != 0)
            && !(0..LEN).any(|node| side(node) == 0 && crosses(node))
    }

    #[test]
    fn cuts_are_the_least_of_all() {
        let mut random = Random::new(1);
        for _ in 0..100 {
            let pairs = (0..LEN).flat_map(|i| (0..i).map(move |j| [[i, j], [j, i]]));
            let links: Vec<_> = pairs.filter(|_| random.below(5) < 2).flatten().collect();
            let graph = Graph::from_links(LEN as usize, &links).unwrap();
            let weights: Vec<u32> = (0..LEN).map(|_| 1 + random.below(6) as u32).collect();
            let ends = Ends { sources: vec![0, 1], sinks: vec![1 + random.below(5) as u32, 6] };
            let weight = |side: &dyn Fn(u32) -> u8| {
                let cut = (0..LEN).filter(|&node| side(node) == BETWEEN);
                separates(&graph, &ends, side)
                    .then(|| cut.map(|node| weights[node as usize]).sum::<u32>())
            };
            let of_code = |code: u32| weight(&|node| (code / 3u32.pow(node) % 3) as u8);
            let least = (0..3u32.pow(LEN)).filter_map(of_code).min();
            for sides in least_cuts(Level { graph: &graph, weights: &weights }, &ends).unwrap() {
                assert_eq!(weight(&|node| sides[node as usize]), least);
            }
        }
    }
}
