//! Ever coarser graphs, for a separator.

use std::ops::Range;

use axeb_core::{Cancel, Result};

use super::piece::{COARSEST_LEN, Coarse, Level};
use crate::elimination::arrays::gather;
use crate::graph::Graph;
use crate::merge::{Bundle, Step};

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
