//! The Schur complement.

/// The Schur complement.
pub fn schur_complement() {}
