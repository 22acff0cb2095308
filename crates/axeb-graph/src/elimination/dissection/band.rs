//! The best separator within a band around a given one.

use axeb_core::{Result, memory};

use super::flow::{Ends, least_cuts};
use super::piece::Level;
use super::separator::{BETWEEN, Separator, cost};
use crate::elimination::arrays::{NONE, gather, places_among};

/// The first band reaches as far into each half as this share of the piece, within bounds.
const SHARE: f64 = 0.06;
const LEAST_DEPTH: usize = 3;
const MOST_DEPTH: usize = 8;
/// Each further band reaches this much deeper.
const DEEPENING: usize = 2;
/// The share of the two halves that each keeps outside the band, so that they stay balanced.
const KEPT_SHARE: f64 = 0.3;

/// Moves a separator to the least cut of a band, and again around that cut while it gains much.
pub fn refine_in_bands(level: Level, separator: &mut Separator, bands: usize) -> Result<()> {
    let depth = (SHARE * level.graph.len() as f64 / (2 * separator.nodes.len()) as f64) as usize;
    let depth = depth.clamp(LEAST_DEPTH, MOST_DEPTH);
    for band in 0..bands {
        let before = separator.cost();
        move_to_least_cut(level, separator, depth + DEEPENING * band)?;
        if separator.cost() >= 0.99 * before {
            break;
        }
    }
    Ok(())
}

fn move_to_least_cut(level: Level, separator: &mut Separator, depth: usize) -> Result<()> {
    let mut band = Band::of(level, separator)?;
    let ends = Ends { sources: band.widen(0, depth)?, sinks: band.widen(1, depth)? };
    let Band { nodes, numbers, .. } = band;
    let graph = level.graph.induced(&nodes, &numbers)?;
    let weights = gather(level.weights, &nodes)?;
    for sides in least_cuts(Level { graph: &graph, weights: &weights }, &ends)? {
        let mut side_weights = separator.weights;
        for ((&node, &side), weight) in nodes.iter().zip(&sides).zip(&weights) {
            side_weights[separator.sides[node as usize] as usize] -= weight;
            side_weights[side as usize] += weight;
        }
        if cost(side_weights) < separator.cost() {
            separator.weights = side_weights;
            separator.nodes.clear();
            memory::reserve(&mut separator.nodes, sides.len())?;
            for (&node, side) in nodes.iter().zip(sides) {
                separator.sides[node as usize] = side;
                separator.nodes.extend((side == BETWEEN).then_some(node));
            }
        }
    }
    Ok(())
}

struct Band<'a> {
    level: Level<'a>,
    separator: &'a Separator,
    /// It starts with the separator.
    nodes: Vec<u32>,
    /// The place of each node of the graph in `nodes`.
    numbers: Vec<u32>,
}

impl<'a> Band<'a> {
    fn of(level: Level<'a>, separator: &'a Separator) -> Result<Self> {
        let mut nodes = Vec::new();
        memory::reserve(&mut nodes, level.graph.len())?;
        nodes.extend(&separator.nodes);
        Ok(Self { level, separator, numbers: places_among(&nodes, level.graph.len())?, nodes })
    }

    /// Takes in `depth` fronts of one half. Returns the places of the nodes next to the rest of it.
    fn widen(&mut self, side: u8, depth: usize) -> Result<Vec<u32>> {
        let Self { level, separator, nodes, numbers } = self;
        let is_left_out = |numbers: &[u32], node: u32| {
            (separator.sides[node as usize] == side) & (numbers[node as usize] == NONE)
        };
        let kept = KEPT_SHARE * f64::from(separator.weights[0] + separator.weights[1]);
        let mut spare = i64::from(separator.weights[side as usize]) - kept as i64;
        let (mut front, mut unfinished) = (0..separator.nodes.len(), 0..0);
        for _ in 0..depth {
            let first_new = nodes.len();
            while spare > 0
                && let Some(at) = front.next()
            {
                for &other in level.graph.around(nodes[at]) {
                    if is_left_out(numbers, other) {
                        numbers[other as usize] = nodes.len() as u32;
                        nodes.push(other);
                        spare -= i64::from(level.weights[other as usize]);
                    }
                }
            }
            unfinished = std::mem::replace(&mut front, first_new..nodes.len());
            if !unfinished.is_empty() {
                break;
            }
        }
        let is_end = |&at: &usize| {
            level.graph.around(nodes[at]).iter().any(|&other| is_left_out(numbers, other))
        };
        let mut ends = Vec::new();
        memory::reserve(&mut ends, unfinished.len() + front.len())?;
        ends.extend(unfinished.chain(front).filter(is_end).map(|at| at as u32));
        Ok(ends)
    }
}
