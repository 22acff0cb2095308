//! Whether a true residual passes. Every method, direct ones too, is judged here.

use axeb_core::{Residual, Scalar, Tolerance};
use axeb_kernels::Sums;
use axeb_kernels::krylov::Targets;
use axeb_kernels::scalar::larger;

use super::workspace::{Scales, Workspace};

/// A backward error above so many epsilons is more than a direct solve should leave.
const ROUGH_EPSILONS: f64 = 1e3;

/// The true residual of some `x`.
#[derive(Clone, Copy)]
pub(super) struct Checked {
    pub residual: Residual,
    /// How many times it exceeds the tolerance. NaN counts as infinity.
    pub excess: f64,
    /// The norm of the scaled residual `r`.
    pub norm: f64,
    /// [`Run::weighted_norm`] for it.
    pub weighted_norm: f64,
}

/// For one right-hand side.
pub(super) struct Judge {
    pub scales: Scales,
    /// [`Workspace::true_residual`] of `x = 0`.
    pub b_norms: Sums,
    /// Whether more of `b` lies in the null space than the tolerance allows.
    pub is_inconsistent: bool,
    tolerance: Tolerance,
    a_norm: f64,
    epsilon: f64,
    /// Whether the preconditioner is a complete factor.
    is_exact: bool,
}

impl Judge {
    pub fn new<T: Scalar>(
        work: &Workspace<T>,
        tolerance: Tolerance,
        scales: Scales,
        b_norms: Sums,
    ) -> Self {
        Self {
            scales,
            b_norms,
            is_inconsistent: false,
            tolerance,
            a_norm: work.system.matrix.norm,
            epsilon: T::EPSILON,
            is_exact: work.recurrence.is_exact(),
        }
    }

    pub fn targets(&self, from: &Checked) -> Targets {
        let tolerance = self.tolerance;
        let Sums([_, _, b_squared, weighted_b_squared]) = self.b_norms;
        Targets {
            norm: tolerance.rtol * b_squared.sqrt(),
            weighted_norm: tolerance.rtol * weighted_b_squared.sqrt(),
            sufficient_norm: tolerance.atol * self.scales.plain,
            divergent_norm: from.norm / self.epsilon,
            weight_scale: self.scales.weighted,
            x_scale: 1.0 / self.scales.plain,
        }
    }

    /// For the [`Workspace::true_residual`] of an `x`.
    pub fn check(&self, Sums([r_max, x_max, r_squared, weighted_squared]): Sums) -> Checked {
        let Sums([b_max, _, b_squared, weighted_b_squared]) = self.b_norms;
        // The sum of squares of a tiny residual underflows, and its largest entry does not.
        let norm = larger(r_squared.sqrt(), r_max);
        // One order of the factors or the other stays in range.
        let (a_norm, scale) = (self.a_norm, self.scales.plain);
        let a_x = if a_norm > 1.0 { a_norm * (x_max * scale) } else { a_norm * scale * x_max };
        let mut residual = Residual {
            norm: norm / self.scales.plain,
            relative: Residual::ratio(norm, b_squared.sqrt()),
            row_scaled: Residual::ratio(weighted_squared.sqrt(), weighted_b_squared.sqrt()),
            backward_error: Residual::ratio(r_max, if x_max > 0.0 { a_x + b_max } else { b_max }),
        };
        // An unknown that no equation involves could be anything without the residual showing it.
        if !x_max.is_finite() {
            (residual.norm, residual.relative) = (f64::NAN, f64::NAN);
        }
        // A least-squares solution is the best only by the plain norm.
        let mut tolerance = self.tolerance;
        tolerance.row_scaled &= !self.is_inconsistent;
        let excess = tolerance.excess(&residual);
        Checked { residual, excess, norm, weighted_norm: weighted_squared.sqrt() }
    }

    pub fn accepts(&self, checked: &Checked) -> bool {
        self.tolerance.accepts(&checked.residual)
    }

    /// Under the default tolerance, a direct solve also repairs what growth in its factor has cost.
    pub fn is_finished(&self, checked: &Checked) -> bool {
        let is_exacting = self.is_exact && self.tolerance.row_scaled;
        let is_rough = checked.residual.backward_error > ROUGH_EPSILONS * self.epsilon;
        self.accepts(checked) && !(is_exacting && is_rough)
    }

    /// That of the scaled `b`.
    pub fn b_norm(&self) -> f64 {
        self.b_norms.0[2].sqrt()
    }
}
