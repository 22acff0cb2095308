//! The kinds of factorisation.

use crate::{Scalar, simt};

/// What a matrix is factored into. `G` and `H` are lower triangular but for their diagonal
/// *windows*, inside which the pivots were chosen. Panels hold the inverses of those.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `L L'`, with a triangular `L`.
    Cholesky,
    /// `G S G'`, where `S` has the signs of the pivots. Real symmetric matrices are of this kind.
    Hermitian,
    /// `G G^T`, for a complex symmetric matrix.
    Symmetric,
    /// `G H^T`. Each front has a second *side*, which holds its upper triangle transposed.
    General,
}

impl Form {
    /// Those of each front.
    #[inline(always)]
    pub fn sides(self) -> usize {
        if self == Self::General { 2 } else { 1 }
    }

    /// Whether the factor on the right is conjugated.
    #[inline(always)]
    pub fn conjugates(self) -> bool {
        matches!(self, Self::Cholesky | Self::Hermitian)
    }

    /// The entry across the diagonal from this one, if the matrix has a symmetry.
    #[inline(always)]
    pub fn mirror<T: Scalar>(self, value: T) -> T {
        if self.conjugates() { value.conj() } else { value }
    }

    /// Whether a pivot has -1 in `S`.
    #[inline(always)]
    pub fn is_negative<T: Scalar>(self, pivot: T) -> bool {
        self == Self::Hermitian && pivot.re() < 0.0
    }

    /// What the way back starts from, given a result of the way forwards. The way back always
    /// takes conjugates, so where it should not, its input and its output are conjugated.
    #[inline(always)]
    pub unsafe fn turn<T: Scalar>(self, value: T, pivot: crate::Ptr<T>) -> T {
        match self {
            Self::Cholesky => value,
            Self::Hermitian if self.is_negative(pivot.get(0)) => -value,
            Self::Hermitian => value,
            Self::Symmetric | Self::General => value.conj(),
        }
    }
}

/// Makes `A B'` into the product that a form needs, by changing signs in `B`.
#[derive(Clone, Copy)]
pub(super) struct Twist {
    /// A bit for each column that is negated.
    pub negatives: u32,
    pub conjugates: bool,
}

impl Twist {
    pub const NONE: Self = Self { negatives: 0, conjugates: false };

    #[inline(always)]
    pub fn new(form: Form, negatives: u32) -> Self {
        Self { negatives, conjugates: !form.conjugates() }
    }

    /// That of the columns from `first` on.
    #[inline(always)]
    pub fn from(self, first: usize) -> Self {
        Self { negatives: self.negatives >> (first as u32 % u32::BITS), ..self }
    }

    /// For an entry of the first column.
    #[inline(always)]
    pub fn apply<T: Scalar>(self, value: T) -> T {
        simt::flip_signs(value, [self.negatives, self.negatives ^ u32::from(self.conjugates)])
    }
}
