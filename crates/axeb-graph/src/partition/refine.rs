//! Greedy moves across the borders of a partition.

use axeb_core::{Result, memory};

use super::HUB_DEGREE;
use crate::elimination::arrays::select;
use crate::graph::Graph;
use crate::merge::Link;

const PASSES: usize = 8;
/// How much heavier than the mean a part may grow.
const SLACK: f64 = 1.02;

/// Moves nodes to neighbouring parts where that lessens the cut, or evens out the weights at no cost,
/// or relieves a part that is too heavy.
pub fn refine<L: Link>(
    graph: &Graph<L>,
    weights: &[u32],
    owners: &mut [u32],
    parts: usize,
) -> Result<()> {
    let (mut loads, mut ties): (Vec<u64>, Vec<i64>) =
        (memory::zeros(parts)?, memory::zeros(parts)?);
    owners
        .iter()
        .zip(weights)
        .for_each(|(&part, &weight)| loads[part as usize] += u64::from(weight));
    let mean = loads.iter().sum::<u64>() as f64 / parts as f64;
    let (lightest, heaviest) = ((mean / SLACK / SLACK) as u64, (mean * SLACK).ceil() as u64);
    let mut due = select(graph.len(), |node| {
        graph.around(node as u32).iter().any(|link| owners[link.node()] != owners[node])
    })?;
    for _ in 0..PASSES {
        let mut next = Vec::new();
        for &node in due.iter().filter(|&&node| graph.degree(node) <= HUB_DEGREE) {
            let (links, own) = (graph.around(node), owners[node as usize] as usize);
            let (weight, part_of) =
                (u64::from(weights[node as usize]), |link: &L| owners[link.node()] as usize);
            links.iter().for_each(|link| ties[part_of(link)] += i64::from(link.strength()));
            let is_wanted = |&part: &usize| {
                let (gain, evens_out) = (ties[part] - ties[own], loads[part] + weight < loads[own]);
                let is_needed = loads[own] > heaviest || loads[part] < lightest;
                let fits = loads[part] + weight <= heaviest && loads[own] >= lightest + weight;
                part != own && ((gain > 0 && fits) || (evens_out && (gain >= 0 || is_needed)))
            };
            let best = links.iter().map(part_of).filter(is_wanted).max_by_key(|&part| ties[part]);
            links.iter().for_each(|link| ties[part_of(link)] = 0);
            if let Some(part) = best {
                (loads[own], loads[part]) = (loads[own] - weight, loads[part] + weight);
                owners[node as usize] = part as u32;
                memory::reserve(&mut next, links.len())?;
                next.extend(links.iter().map(|link| link.node() as u32));
            }
        }
        next.sort_unstable();
        next.dedup();
        due = next;
    }
    Ok(())
}
