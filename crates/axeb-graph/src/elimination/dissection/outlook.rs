//! What the cuts above a piece say about its own.

use super::separator::Separator;
use crate::elimination::effort::cube_face;

/// How a separator shrinks when its piece is halved, in two or three dimensions.
const SHRINKAGE: f64 = 0.7;
const TRUSTED_SHARE: f32 = 0.85;

#[derive(Clone, Copy)]
pub struct Outlook {
    /// The likely weight of the piece's separator.
    pub width: f64,
    /// A separator that costs more is a surprise.
    pub trusted_cost: f32,
    /// Whether the piece is made of whole components, which no cut has entered.
    pub is_new: bool,
    /// The cuts above it.
    pub depth: usize,
}

impl Outlook {
    /// With no cut to go by, a piece is taken to be a cube, and a separator is trusted only if it is
    /// smaller than a face.
    pub fn of_weight(weight: f64, depth: usize) -> Self {
        Self {
            width: cube_face(weight),
            trusted_cost: TRUSTED_SHARE * cube_face(weight) as f32,
            is_new: true,
            depth,
        }
    }

    pub fn below(self, separator: &Separator, side: u8) -> Self {
        let depth = self.depth + 1;
        if separator.nodes.is_empty() && self.is_new {
            return Self::of_weight(separator.weights[side as usize].into(), depth);
        }
        // A cut at a neck says little about the inside of the halves.
        let width = SHRINKAGE * separator.width().max(self.width / 4.0);
        Self { width, trusted_cost: 1.25 * separator.cost(), is_new: false, depth }
    }
}
