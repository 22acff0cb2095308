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
    if outlook.is_new && best_front(piece)?.is_none_or(|front| !front.is_empty()) {
        piece.distances = landmark_distances(&piece.graph)?;
    }
    let is_thorough =
        |separator: &Separator| budget.is_thorough(separator.sides.len(), separator.width());
    let front = refined_front(piece)?;
    let is_trusted = |(front, is_smooth): &(Separator, bool)| {
        *is_smooth && front.cost() <= outlook.trusted_cost && !is_thorough(front)
    };
    let needs_no_rival = piece.coarse.is_empty() && front.as_ref().is_some_and(is_trusted);
    let front = front.map(|(front, _)| front);
    if needs_no_rival {
        return Ok(front);
    }
    let Some(rival) = refined_multilevel(piece, budget, cancel)? else { return Ok(front) };

    let ratio = front.as_ref().map_or(f32::INFINITY, |front| front.cost() / rival.cost());
    if ratio > FRONT_IS_HOPELESS {
        piece.distances.clear();
    }
    if ratio > FRONT_WINS {
        return Ok(Some(rival));
    }
    if !is_thorough(&rival) {
        piece.coarse.clear();
    }
    Ok(front)
}

/// The best front after local search, and whether it was smooth.
fn refined_front(piece: &Piece) -> Result<Option<(Separator, bool)>> {
    let Some(front) = best_front(piece)? else { return Ok(None) };
    let refined = refine(piece.finest(), front.separator()?)?;
    let is_smooth = refined.cost() >= SMOOTH * front.cost();
    Ok(Some((refined, is_smooth)))
}

fn refined_multilevel(
    piece: &mut Piece,
    budget: &Budget,
    cancel: &Cancel,
) -> Result<Option<Separator>> {
    let len = piece.graph.len();
    if piece.coarse.is_empty() && len > COARSEST_LEN {
        piece.coarse = coarsen(piece.finest(), cancel)?;
    }
    let Some(mut separator) = multilevel_separator(piece)? else { return Ok(None) };
    let (cost, bands) = (separator.cost(), budget.bands(len, separator.width(), piece.is_regular));
    if bands > 0 && !separator.nodes.is_empty() {
        refine_in_bands(piece.finest(), &mut separator, bands)?;
        piece.is_regular = separator.cost() == cost;
    }
    Ok(Some(separator))
}
