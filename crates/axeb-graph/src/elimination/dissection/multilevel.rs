//! Separators that start on the coarsest graph and are refined on each finer one.

use axeb_core::Result;
use axeb_core::random::Random;
use rayon::prelude::*;

use super::piece::{Coarse, Level, Piece};
use super::refine::refine;
use super::separator::{Front, Separator};
use crate::elimination::search::Search;

/// The rivals on a graph, for each unit of the square root of how much smaller it is than the piece.
const RIVALS_PER_ROOT: f64 = 0.5;
const MOST_RIVALS: usize = 16;

/// The winner of a tournament in which fewer separators go on to each finer graph.
pub fn multilevel_separator(piece: &Piece) -> Result<Option<Separator>> {
    let levels: Vec<Level> =
        std::iter::once(piece.finest()).chain(piece.coarse.iter().map(Coarse::level)).collect();
    let rivals_at = |level: Level| {
        let shrinkage = piece.graph.len() as f64 / level.graph.len() as f64;
        ((shrinkage.sqrt() * RIVALS_PER_ROOT) as usize).clamp(1, MOST_RIVALS)
    };
    let coarsest = levels[levels.len() - 1];
    let mut random = Random::new(piece.labels[0].into());
    let mut rivals = Vec::new();
    for _ in 0..rivals_at(coarsest).max(2) {
        let root = random.below(coarsest.graph.len()) as u32;
        let distances = Search::from(coarsest.graph, root)?.distances()?;
        if let Some(front) = Front::best(coarsest, &distances)? {
            rivals.push(refine(coarsest, front.separator()?)?);
        }
    }
    for (&level, coarse) in levels.iter().zip(&piece.coarse).rev() {
        keep_best(&mut rivals, rivals_at(level));
        let refined = rivals.par_iter().map(|rival| refine(level, rival.project(&coarse.groups)?));
        rivals = refined.collect::<Result<_>>()?;
    }
    keep_best(&mut rivals, 1);
    Ok(rivals.pop())
}

fn keep_best(rivals: &mut Vec<Separator>, count: usize) {
    rivals.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
    rivals.dedup_by_key(|rival| rival.cost());
    rivals.truncate(count);
}
