//! Separators from the distances to a few corners of the graph.
//!
//! Where edges follow only the axes of a grid, the smallest separators are diagonal. Local search
//! cannot turn a plane into one, but they are the fronts of a search from a corner.

use axeb_core::Result;
use rayon::prelude::*;

use super::piece::Piece;
use super::separator::Front;
use crate::elimination::arrays::samples;
use crate::elimination::search::Search;
use crate::graph::Graph;

const FEWEST: usize = 4;
const MOST: usize = 8;

/// The distances from each landmark, but for one opposite another, which has the same fronts.
/// There are none for a graph with many triangles, whose fronts are rough or bent.
pub fn landmark_distances(graph: &Graph) -> Result<Vec<Vec<u32>>> {
    if has_many_triangles(graph) {
        return Ok(Vec::new());
    }
    let search = |landmark: u32| {
        let search = Search::from(graph, landmark)?;
        Ok((landmark, search.order[graph.len() - 1], search.distances()?))
    };
    let searches: Vec<_> = landmarks(graph).into_par_iter().map(search).collect::<Result<_>>()?;
    let (mut far_ends, mut kept) = (Vec::new(), Vec::new());
    for (landmark, far_end, distances) in searches {
        if !far_ends.contains(&landmark) {
            far_ends.push(far_end);
            kept.push(distances);
        }
    }
    Ok(kept)
}

/// Whether the first neighbour of a node is often next to the other neighbours.
fn has_many_triangles(graph: &Graph) -> bool {
    let (mut pairs, mut triangles) = (0, 0);
    for node in samples(graph.len()) {
        if let Some((&first, others)) = graph.around(node).split_first() {
            let others = &others[..others.len().min(32)];
            pairs += others.len();
            triangles += others.iter().filter(|other| graph.around(first).contains(other)).count();
        }
    }
    5 * triangles > pairs
}

/// The nodes of least degree: all of them if they are few enough to be corners.
fn landmarks(graph: &Graph) -> Vec<u32> {
    let rank = |node: u32| (graph.degree(node), node.wrapping_mul(0x9e37_79b9));
    let mut lowest: Vec<u32> = Vec::new();
    for node in 0..graph.len() as u32 {
        if lowest.get(MOST).is_none_or(|&last| rank(node) < rank(last)) {
            lowest.insert(lowest.partition_point(|&other| rank(other) < rank(node)), node);
            lowest.truncate(MOST + 1);
        }
    }
    let tied = lowest.partition_point(|&node| graph.degree(node) == graph.degree(lowest[0]));
    lowest.truncate(if tied <= MOST { tied.max(FEWEST) } else { FEWEST });
    lowest
}

/// The best front around any landmark.
pub fn best_front<'a>(piece: &'a Piece) -> Result<Option<Front<'a>>> {
    let fronts = piece.distances.par_iter().map(|distances| Front::best(piece.finest(), distances));
    let fronts: Vec<Option<Front>> = fronts.collect::<Result<_>>()?;
    Ok(fronts.into_iter().flatten().min_by(|a, b| a.cost().total_cmp(&b.cost())))
}
