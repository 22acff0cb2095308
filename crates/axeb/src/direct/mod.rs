//! A solver's complete factor. It gives each solve its start, and refinement its inverse.

mod examination;
mod factor;
mod recovery;
mod refactor;
mod schur;
mod shared;
mod size;
mod stronger;
mod transposed;

use axeb_direct::Form;

use crate::{Part, Scalar};
use examination::Examination;
pub use factor::{Determinant, Factor, Inertia};
pub use schur::{Schur, schur_complement};
pub(crate) use shared::SharedFactor;
pub use size::FactorSize;
pub(crate) use size::analyze;
use stronger::OtherScales;
use transposed::Transposed;

/// What a complete factorisation adds to a solver.
pub(crate) struct Direct<T: Scalar> {
    pub factor: SharedFactor<T>,
    form: Form,
    /// Whether the analysis chose its pivots from the present values.
    pub is_analysis_fresh: bool,
    /// Whether they have been factored, even if an attempt at a stronger factor has since been cut short.
    has_values: bool,
    other_scales: OtherScales,
    /// Made when the factor is first in doubt.
    examination: Option<Examination<T>>,
    /// Made for the first transposed solve.
    transposed: Option<Transposed<T>>,
    /// What the last solve was with.
    last_part: Part,
}

impl<T: Scalar> Direct<T> {
    pub fn new((factor, form): (SharedFactor<T>, Form)) -> Self {
        Self {
            factor,
            form,
            is_analysis_fresh: true,
            has_values: false,
            other_scales: OtherScales::default(),
            examination: None,
            transposed: None,
            last_part: Part::Whole,
        }
    }

    /// Comes before the matrix changes.
    pub fn forget(&mut self) {
        // A factor that is not there has nothing to forget.
        let _ = self.factor.with(|factor| {
            factor.forget();
            Ok(())
        });
        (self.has_values, self.other_scales, self.examination) =
            (false, OtherScales::default(), None);
        self.transposed.iter_mut().for_each(|transposed| transposed.is_current = false);
    }
}
