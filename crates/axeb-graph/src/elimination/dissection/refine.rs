//! Local search on a vertex separator, after Fiduccia and Mattheyses.
//!
//! A sweep moves nodes from the separator into one half, and each pulls its neighbours from the
//! other half into the separator. It takes the best move even if that is a loss, and in the end
//! goes back to the best state that it passed.

use axeb_core::{Result, memory};

use super::piece::Level;
use super::separator::{BETWEEN, Separator, cost};
use crate::elimination::arrays::extend_if;

const MOST_SWEEPS: usize = 3;
/// A sweep that leaves more of the cost has failed.
const NO_GAIN: f32 = 0.99;
/// A sweep ends when its cost has risen by this factor, or after as many moves in vain as the
/// separator has nodes, but no fewer than `LEAST_PATIENCE`.
const MOST_RISE: f32 = 1.5;
const LEAST_PATIENCE: usize = 8;

/// Sweeps each way in turn until neither gains.
pub fn refine(level: Level, mut separator: Separator) -> Result<Separator> {
    let mut sweeper = Sweeper {
        level,
        losses: memory::zeros(level.graph.len())?,
        queue: Queue::new(separator.weights.iter().sum::<u32>() as f32 / level.graph.len() as f32),
        moved: Vec::new(),
        pulled: Vec::new(),
        eased: Vec::new(),
    };
    let mut into = u8::from(separator.weights[1] < separator.weights[0]);
    let mut failures = 0;
    for _ in 0..MOST_SWEEPS {
        let before = separator.cost();
        sweeper.sweep(&mut separator, into)?;
        failures = if separator.cost() < before * NO_GAIN { 0 } else { failures + 1 };
        if failures == 2 {
            break;
        }
        into = 1 - into;
    }
    Ok(separator)
}

struct Sweeper<'a> {
    level: Level<'a>,
    /// For each node of the separator, the weight that its move would add. It only falls.
    losses: Vec<i32>,
    queue: Queue,
    moved: Vec<u32>,
    pulled: Vec<u32>,
    /// The nodes of the separator next to the one being pulled.
    eased: Vec<u32>,
}

impl Sweeper<'_> {
    fn sweep(&mut self, separator: &mut Separator, into: u8) -> Result<()> {
        let from = 1 - into;
        self.queue.clear();
        self.moved.clear();
        self.pulled.clear();
        for &node in &separator.nodes {
            let Level { graph, weights } = self.level;
            let pull = |&other: &u32| {
                weights[other as usize] * u32::from(separator.sides[other as usize] == from)
            };
            let loss = graph.around(node).iter().map(pull).sum::<u32>() as i32
                - weights[node as usize] as i32;
            self.losses[node as usize] = loss;
            self.queue.push(node, loss)?;
        }

        let patience = separator.nodes.len().max(LEAST_PATIENCE);
        let (mut best_cost, mut best_weights) = (separator.cost(), separator.weights);
        let (mut kept_moves, mut kept_pulls) = (0, 0);
        while let Some(node) = self.queue.pop() {
            if separator.sides[node as usize] != BETWEEN {
                continue;
            }
            self.move_node(separator, node, into)?;
            let cost = cost(separator.weights);
            if cost < best_cost {
                (best_cost, best_weights) = (cost, separator.weights);
                (kept_moves, kept_pulls) = (self.moved.len(), self.pulled.len());
            } else if self.moved.len() - kept_moves > patience || cost > best_cost * MOST_RISE {
                break;
            }
        }

        let Separator { sides, nodes, weights } = separator;
        *weights = best_weights;
        self.moved[kept_moves..].iter().for_each(|&node| sides[node as usize] = BETWEEN);
        self.pulled[kept_pulls..].iter().for_each(|&node| sides[node as usize] = from);
        memory::reserve(nodes, kept_pulls)?;
        nodes.extend(&self.pulled[..kept_pulls]);
        nodes.retain(|&node| sides[node as usize] == BETWEEN);
        Ok(())
    }

    #[inline]
    fn move_node(&mut self, separator: &mut Separator, node: u32, into: u8) -> Result<()> {
        let (Level { graph, weights }, from) = (self.level, 1 - into);
        let sides = &mut separator.sides[..];
        sides[node as usize] = into;
        separator.weights[BETWEEN as usize] -= weights[node as usize];
        separator.weights[into as usize] += weights[node as usize];
        memory::reserve(&mut self.moved, 1)?;
        self.moved.push(node);
        let first_pulled = self.pulled.len();
        extend_if(&mut self.pulled, graph.around(node), |other| sides[other as usize] == from)?;
        for &pulled in &self.pulled[first_pulled..] {
            let weight = weights[pulled as usize];
            let mut loss = -(weight as i32);
            self.eased.clear();
            extend_if(&mut self.eased, graph.around(pulled), |other| {
                let side = sides[other as usize];
                loss += (weights[other as usize] * u32::from(side == from)) as i32;
                side == BETWEEN
            })?;
            for &other in &self.eased {
                self.losses[other as usize] -= weight as i32;
                self.queue.push(other, self.losses[other as usize])?;
            }
            sides[pulled as usize] = BETWEEN;
            separator.weights[from as usize] -= weight;
            separator.weights[BETWEEN as usize] += weight;
            self.losses[pulled as usize] = loss;
            self.queue.push(pulled, loss)?;
        }
        Ok(())
    }
}

const STACKS: usize = u64::BITS as usize;
const STACKS_PER_MEAN_WEIGHT: f32 = 4.0;
const STACK_OF_NO_LOSS: i64 = 12;

/// Nodes by rounded loss, the latest first. A node whose loss falls is pushed again.
struct Queue {
    /// A node and the entry below it in its stack.
    entries: Vec<[u32; 2]>,
    tops: [u32; STACKS],
    /// A bit for each stack that is not empty.
    filled: u64,
    /// In fixed point, with 24 bits of fraction.
    stacks_per_weight: i64,
}

impl Queue {
    fn new(mean_weight: f32) -> Self {
        let stacks_per_weight = (STACKS_PER_MEAN_WEIGHT / mean_weight * (1 << 24) as f32) as i64;
        Self { entries: Vec::new(), tops: [u32::MAX; STACKS], filled: 0, stacks_per_weight }
    }

    fn clear(&mut self) {
        self.entries.clear();
        (self.tops, self.filled) = ([u32::MAX; STACKS], 0);
    }

    #[inline]
    fn push(&mut self, node: u32, loss: i32) -> Result<()> {
        let rounded = (i64::from(loss) * self.stacks_per_weight + (1 << 23)) >> 24;
        let stack = (STACK_OF_NO_LOSS + rounded).clamp(0, STACKS as i64 - 1) as usize;
        if self.entries.len() == self.entries.capacity() {
            memory::reserve(&mut self.entries, 256)?;
        }
        let below = std::mem::replace(&mut self.tops[stack], self.entries.len() as u32);
        self.entries.push([node, below]);
        self.filled |= 1 << stack;
        Ok(())
    }

    #[inline]
    fn pop(&mut self) -> Option<u32> {
        let stack = self.filled.trailing_zeros() as usize;
        let top = self.tops.get_mut(stack)?;
        let [node, below] = self.entries[*top as usize];
        *top = below;
        self.filled ^= u64::from(below == u32::MAX) << stack;
        Some(node)
    }
}
