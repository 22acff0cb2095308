//! What iterating and factoring are each likely to cost, before either is analysed.

use axeb_core::memory;
use axeb_direct::Form;
use axeb_graph::elimination::Estimate;

use super::survey::Survey;
use crate::cost::{FactorWork, Forecast};
use crate::{Cause, Options, Scalar, SparseMatrix};

/// Ordering and laying out a complete factorisation, for each block row and each block.
const ORDER_ROW_MS: f64 = 4e-4;
const ORDER_BLOCK_MS: f64 = 2.5e-5;
/// The same for an iteration, in iterations on the CPU.
const LAYOUT_ITERATIONS: f64 = 2.0;
/// An iteration of CG with IC(0) costs this many of BiCGStab with ILU(0), and gains as many.
const CG_SHARE: f64 = 0.6;
/// BiCGStab with ILU(0) gains a digit in the graph's diameter over this many iterations,
const DIAMETER_DIGITS: f64 = 32.0;
/// and as much in one as Jacobi's method does in so many.
const JACOBI_STEPS: f64 = 6.0;
const LEAST_ITERATIONS: f64 = 3.0;
/// The factor, with the updates that live beside it.
const MEMORY_MARGIN: f64 = 1.6;

/// Times are for all the solves that are expected.
pub(super) struct Outlook {
    pub iteration_ms: f64,
    pub factor_ms: f64,
    /// Whether the iteration would run on a GPU.
    pub iterates_on_gpu: bool,
    /// The iterations of one solve that cost as much as its share of the factorisation.
    pub allowance: f64,
    /// Whether the host could hold the factor.
    pub fits: bool,
}

impl Outlook {
    pub fn of<T: Scalar>(
        a: &SparseMatrix<T>,
        survey: &Survey,
        options: &Options,
    ) -> Result<Self, Cause> {
        let Estimate { entries, flops, diameter } = Estimate::of(a.pattern(), a.block_size())?;
        let (sides, solves) = (survey.form.sides() as f64, f64::from(options.expected_solves));
        let work = FactorWork {
            entries: sides * entries,
            flops: sides * flops,
            levels: (a.rows() as f64).max(1.0).log2(),
        };
        let factor = Forecast::of_factor(a, work, options);
        let order_ms = ORDER_ROW_MS * a.pattern().rows() as f64
            + ORDER_BLOCK_MS * a.pattern().columns().len() as f64;
        // Some of the solves have new values, and some only a new right-hand side.
        let factors_on_gpu = factor.uses_gpu(&options.device);
        let factor_ms = order_ms + solves.sqrt() * factor.each_ms(factors_on_gpu);

        let digits = -options.tolerance::<T>()?.rtol.clamp(T::EPSILON, 0.1).log10();
        let by_dominance = 1.0 / (JACOBI_STEPS * -survey.jacobi_bound().min(1.0).log10()).abs();
        let iterations = LEAST_ITERATIONS + digits * (diameter / DIAMETER_DIGITS).min(by_dominance);
        let of = |iterations| Forecast::of_iterations(a, diameter, iterations, options);
        let iterates_on_gpu = of(iterations).uses_gpu(&options.device);
        let step_ms = |is_on_gpu| of(1.0).each_ms(is_on_gpu) - of(0.0).each_ms(is_on_gpu);
        let iteration_ms =
            LAYOUT_ITERATIONS * step_ms(false) + solves * of(iterations).each_ms(iterates_on_gpu);

        let share = if survey.form == Form::Cholesky { CG_SHARE } else { 1.0 };
        let further_start_ms = factor.start_ms(factors_on_gpu && !iterates_on_gpu);
        Ok(Self {
            iteration_ms: iteration_ms + factor.start_ms(iterates_on_gpu),
            factor_ms: factor_ms + factor.start_ms(factors_on_gpu),
            iterates_on_gpu,
            allowance: (factor_ms + further_start_ms) / (solves * share * step_ms(iterates_on_gpu)),
            fits: memory::check_fit::<T>((MEMORY_MARGIN * work.entries) as usize).is_ok(),
        })
    }
}
