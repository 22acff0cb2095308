//! The blocks of `D`.

use axeb_core::Scalar;

use super::Symmetry;

#[derive(Clone, Copy)]
pub(super) enum Pivot<T> {
    Single(T),
    /// Only the symmetric kinds have these.
    Pair(Pair<T>),
}

/// The lower triangle of a symmetric or Hermitian 2 x 2 matrix.
#[derive(Clone, Copy)]
pub(super) struct Pair<T> {
    pub first: T,
    pub coupling: T,
    pub second: T,
}

impl<T: Scalar> Pair<T> {
    fn widened(self) -> [T::Wide; 3] {
        [self.first, self.coupling, self.second].map(Scalar::cast)
    }

    fn determinant(self, symmetry: Symmetry) -> T::Wide {
        let [first, coupling, second] = self.widened();
        first * second - coupling * symmetry.mirror(coupling)
    }

    /// By rows. The pivot tests leave little cancellation in the determinant, so it is safe to use.
    pub fn inverse(self, symmetry: Symmetry) -> [[T; 2]; 2] {
        let ([first, coupling, second], scale) =
            (self.widened(), self.determinant(symmetry).recip());
        let adjugate = [[second, -symmetry.mirror(coupling)], [-coupling, first]];
        adjugate.map(|row| row.map(|entry| (entry * scale).cast()))
    }

    /// Two numbers whose product is the determinant: the eigenvalues, if it is Hermitian.
    pub fn factors(self, symmetry: Symmetry) -> [T; 2] {
        let [first, coupling, second] = self.widened();
        let larger = if symmetry == Symmetry::Hermitian {
            let (mean, half_gap) = ((first + second).re() / 2.0, (first - second).re() / 2.0);
            T::Wide::from_real(mean + half_gap.hypot(coupling.abs()).copysign(mean))
        } else {
            coupling
        };
        [larger, self.determinant(symmetry) * larger.recip()].map(Scalar::cast)
    }
}

/// Each pivot, with the number of the lines that those before it take.
pub(super) fn with_offsets<T: Copy>(
    pivots: &[Pivot<T>],
) -> impl Iterator<Item = (usize, Pivot<T>)> {
    pivots.iter().scan(0, |next, &pivot| {
        let offset = *next;
        *next += if matches!(pivot, Pivot::Pair(_)) { 2 } else { 1 };
        Some((offset, pivot))
    })
}
