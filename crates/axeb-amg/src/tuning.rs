//! The weights of the smoother and of the prolongator. Each multiplies `M^-1`, which bounds the spectrum by 1.

/// A set of weights.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// The `w` of `P`, on the finest level and on the others.
    pub(crate) damping: [f64; 2],
    /// The finest level has one step of Jacobi's method before and after, with this weight.
    pub(crate) fine_weight: f64,
    /// The others have two.
    pub(crate) coarse_weights: [f64; 2],
}

impl Tuning {
    /// For real eigenvalues. The coarse weights are the inverse roots of Chebyshev's polynomial on 0.15 to 1.
    pub const HERMITIAN: Self =
        Self { damping: [1.5, 1.7], fine_weight: 1.7, coarse_weights: [1.142, 3.643] };
    /// For a matrix that is Hermitian but for the scales of its rows, or nearly so.
    pub const NEARLY_HERMITIAN: Self =
        Self { fine_weight: 1.4, coarse_weights: [1.2, 1.6], ..Self::HERMITIAN };
    /// For any other, where bolder weights would amplify complex eigenvalues.
    pub const GENERAL: Self = Self { damping: [1.1, 1.1], ..Self::NEARLY_HERMITIAN };
}
