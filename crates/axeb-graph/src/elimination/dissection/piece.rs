//! A part of the graph that is still to be dissected. It inherits the coarse graphs and the
//! distances of the part that it was cut from, so that they are computed only once.

use std::borrow::Cow;

use axeb_core::{Result, memory};
use rayon::prelude::*;

use crate::elimination::arrays::{gather, induced, places_among, select};
use crate::graph::{CHUNK, Graph};

/// A graph of this many nodes needs no coarser one.
pub const COARSEST_LEN: usize = 100;

/// A graph with a weight for each node.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub graph: &'a Graph,
    pub weights: &'a [u32],
}

impl Level<'_> {
    pub fn weight(&self) -> u64 {
        self.weights.iter().map(|&weight| u64::from(weight)).sum()
    }
}

/// A graph of groups of finer nodes. Groups that hold neighbours are neighbours.
pub struct Coarse {
    pub graph: Graph,
    pub weights: Vec<u32>,
    /// The group of each node of the next finer graph.
    pub groups: Vec<u32>,
}

impl Coarse {
    pub fn level(&self) -> Level<'_> {
        Level { graph: &self.graph, weights: &self.weights }
    }
}

pub struct Piece<'a> {
    /// The number of each node in the whole graph.
    pub labels: Vec<u32>,
    pub graph: Cow<'a, Graph>,
    pub weights: Cow<'a, [u32]>,
    /// From fine to coarse.
    pub coarse: Vec<Coarse>,
    /// The distance of each node from each landmark.
    pub distances: Vec<Vec<u32>>,
    /// Whether a band around a cut above it held nothing better than local search had found.
    pub is_regular: bool,
}

impl Piece<'_> {
    pub fn finest(&self) -> Level<'_> {
        Level { graph: &self.graph, weights: &self.weights }
    }

    /// The piece of some of the nodes.
    pub fn part(&self, nodes: &[u32]) -> Result<Piece<'static>> {
        let weights = gather(&self.weights, nodes)?;
        let (graph, coarse) = rayon::join(
            || induced(&self.graph, nodes),
            || coarse_parts(&self.coarse, nodes, &weights),
        );
        let distances = self.distances.par_iter().map(|distances| gather(distances, nodes));
        Ok(Piece {
            labels: gather(&self.labels, nodes)?,
            graph: Cow::Owned(graph?),
            weights: Cow::Owned(weights),
            coarse: coarse?,
            is_regular: self.is_regular,
            distances: distances.collect::<Result<_>>()?,
        })
    }
}

/// The groups that hold any of some nodes, at each level.
fn coarse_parts(levels: &[Coarse], nodes: &[u32], weights: &[u32]) -> Result<Vec<Coarse>> {
    let Some((level, coarser)) = levels.split_first().filter(|_| nodes.len() > COARSEST_LEN) else {
        return Ok(Vec::new());
    };
    let mut groups = gather(&level.groups, nodes)?;
    let mut sums: Vec<u32> = memory::zeros(level.graph.len())?;
    groups.iter().zip(weights).for_each(|(&group, weight)| sums[group as usize] += weight);
    let kept = select(sums.len(), |group| sums[group] > 0)?;
    let weights = gather(&sums, &kept)?;
    let (graph, coarser) = rayon::join(
        || {
            let numbers = places_among(&kept, sums.len())?;
            groups
                .par_iter_mut()
                .with_min_len(CHUNK)
                .for_each(|group| *group = numbers[*group as usize]);
            level.graph.induced(&kept, &numbers)
        },
        || coarse_parts(coarser, &kept, &weights),
    );
    let mut parts = coarser?;
    parts.insert(0, Coarse { graph: graph?, weights, groups });
    Ok(parts)
}
