//! The choice between a front and a multilevel separator.

use axeb_core::{Cancel, Result};

use super::band::refine_in_bands;
use super::coarsen::coarsen;
use super::landmarks::{best_front, landmark_distances};
use super::multilevel::multilevel_separator;
use super::outlook::Outlook;
use super::piece::{COARSEST_LEN, Piece};
use super::refine::refine;
use super::separator::Separator;
use crate::elimination::effort::Budget;

/// A front wins up to this multiple of its rival's cost, as its flat faces suit later cuts.
const FRONT_WINS: f32 = 1.08;
/// Past this multiple, fronts are not tried again within the piece.
const FRONT_IS_HOPELESS: f32 = 1.25;

/// A front is smooth if local search leaves this share of its cost.
const SMOOTH: f32 = 0.95;

/// A separator of a piece. The piece keeps only what its halves will use: its distances, its
/// coarse graphs, or both. A smooth front of a trusted cost needs no rival.
pub fn cut(
    piece: &mut Piece,
    outlook: Outlook,
    budget: &Budget,
    cancel: &Cancel,
) -> Result<Option<Separator>> {
    let len = piece.graph.len();
    if outlook.is_new && best_front(piece)?.is_none_or(|front| !front.is_empty()) {
        piece.distances = landmark_distances(&piece.graph)?;
    }
    let front = match best_front(piece)? {
        Some(front) => {
            let refined = refine(piece.finest(), front.separator()?)?;
            let is_smooth = refined.cost() >= SMOOTH * front.cost();
            if piece.coarse.is_empty() && is_smooth && front.cost() <= outlook.trusted_cost {
                return Ok(Some(refined));
            }
            Some(refined)
        }
        None => None,
    };
    if piece.coarse.is_empty() && len > COARSEST_LEN {
        piece.coarse = coarsen(piece.finest(), cancel)?;
    }
    let Some(mut multilevel) = multilevel_separator(piece)? else { return Ok(front) };
    let width = multilevel.width();
    refine_in_bands(piece.finest(), &mut multilevel, budget.bands(len, width))?;

    let ratio = front.as_ref().map_or(f32::INFINITY, |front| front.cost() / multilevel.cost());
    if ratio > FRONT_IS_HOPELESS {
        piece.distances.clear();
    }
    if ratio > FRONT_WINS {
        return Ok(Some(multilevel));
    }
    if !budget.is_thorough(len, width) {
        piece.coarse.clear();
    }
    Ok(front)
}
