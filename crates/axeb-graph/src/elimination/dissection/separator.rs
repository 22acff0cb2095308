//! A vertex separator, and how good it is.

use axeb_core::{Result, memory};

use super::piece::Level;
use crate::elimination::arrays::tabulate;

/// The side of the nodes in the separator. The two halves are sides 0 and 1.
pub const BETWEEN: u8 = 2;

/// Nodes without which no edge joins the two halves of a graph.
#[derive(Clone)]
pub struct Separator {
    pub sides: Vec<u8>,
    pub nodes: Vec<u32>,
    /// The weight of each side.
    pub weights: [u32; 3],
}

/// The weight of a separator, raised as its halves differ.
#[inline]
pub fn cost([left, right, between]: [u32; 3]) -> f32 {
    let (left, right) = (left as f32, right as f32);
    let skew = (left - right) * (left - right) / (4.0 * left * right + 1e-6);
    (between as f32 + 0.5) * (1.0 + skew * (1.0 + skew))
}

impl Separator {
    fn new(sides: Vec<u8>, weights: [u32; 3]) -> Result<Self> {
        let mut nodes = Vec::new();
        // Most runs of nodes hold none of the separator, which one vector operation shows.
        for (first, sides) in (0..).step_by(32).zip(sides.chunks(32)) {
            if sides.iter().fold(0, |all, side| all | side) & BETWEEN != 0 {
                memory::reserve(&mut nodes, sides.len())?;
                let between = (first..).zip(sides).filter(|&(_, &side)| side == BETWEEN);
                nodes.extend(between.map(|(node, _)| node));
            }
        }
        Ok(Self { sides, nodes, weights })
    }

    pub fn cost(&self) -> f32 {
        cost(self.weights)
    }

    /// The weight of its nodes.
    pub fn width(&self) -> f64 {
        self.weights[BETWEEN as usize].into()
    }

    /// Whether it is small beside both halves. If not, minimum degree does better.
    pub fn is_useful(&self) -> bool {
        let [left, right, between] = self.weights;
        left.min(right) > between / 2
    }

    /// The same separator in the next finer graph.
    pub fn project(&self, groups: &[u32]) -> Result<Self> {
        let side_of = |node: u32| self.sides[groups[node as usize] as usize];
        Self::new(tabulate(groups.len(), side_of)?, self.weights)
    }
}

/// The nodes at one distance from somewhere, which separate the nearer from the farther.
pub struct Front<'a> {
    distances: &'a [u32],
    distance: u32,
    weights: [u32; 3],
}

impl<'a> Front<'a> {
    /// The front of least cost. There is none if the distances spread over far more values than
    /// there are nodes.
    pub fn best(level: Level, distances: &'a [u32]) -> Result<Option<Self>> {
        let least = distances.iter().copied().fold(u32::MAX, u32::min);
        let spread = (distances.iter().copied().fold(least, u32::max) - least) as usize;
        if spread > 4 * distances.len() {
            return Ok(None);
        }
        let mut fronts: Vec<u32> = memory::zeros(spread + 1)?;
        for (&distance, weight) in distances.iter().zip(level.weights) {
            fronts[(distance - least) as usize] += weight;
        }
        let (mut nearer, total) = (0, fronts.iter().sum::<u32>());
        let (mut best, mut best_cost) = (None, f32::INFINITY);
        for (distance, front) in (least..).zip(fronts) {
            let weights = [nearer, total - nearer - front, front];
            nearer += front;
            if cost(weights) < best_cost {
                (best, best_cost) = (Some(Self { distances, distance, weights }), cost(weights));
            }
        }
        Ok(best)
    }

    pub fn cost(&self) -> f32 {
        cost(self.weights)
    }

    /// Whether it lies between components.
    pub fn is_empty(&self) -> bool {
        self.weights[BETWEEN as usize] == 0
    }

    pub fn separator(&self) -> Result<Separator> {
        let side_of = |node: u32| {
            let distance = self.distances[node as usize];
            if distance == self.distance { BETWEEN } else { u8::from(distance > self.distance) }
        };
        Separator::new(tabulate(self.distances.len(), side_of)?, self.weights)
    }
}
