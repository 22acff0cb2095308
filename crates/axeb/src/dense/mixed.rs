//! When a factor in single precision is used, and how it gives way to one in double.

use std::ops::Range;

use axeb_core::memory;
use axeb_dense::{Form, Goal, Narrow, Operation, Refined};

use super::DenseSolver;
use crate::{Buffer, Cause, Device, FactorPrecision, Options, Random, Scalar};

type Result<R> = std::result::Result<R, Cause>;

/// What single precision saves in the factorisation of so many rows, one refined solve spends again.
const ROWS_PER_SOLVE: usize = 1500;
/// A GPU gains only if its double precision is at least so many times slower.
const SLOW_DOUBLE: usize = 8;
const MOST_STEPS: u32 = 30;
/// A singular matrix leaves about `1 / sqrt(n)` of a random right-hand side, and hardly ever this little.
const PROBE_RESIDUAL: f64 = 1e-7;

/// The right-hand sides that a factor in single precision can solve for and still gain, beside the probe.
fn affordable_solves(rows: usize) -> usize {
    (rows / ROWS_PER_SOLVE).saturating_sub(1)
}

/// What to make room for.
pub(super) fn narrow_for<T: Scalar>(
    devices: &[Device],
    rows: usize,
    options: &Options,
) -> Option<Narrow> {
    let gains =
        |device: &Device| device.gpu_info().is_none_or(|gpu| gpu.single_to_double >= SLOW_DOUBLE);
    let pays = affordable_solves(rows) >= options.expected_solves as usize;
    match options.factor_precision {
        _ if size_of::<T::Narrow>() == size_of::<T>() || rows == 0 => None,
        FactorPrecision::Same => None,
        FactorPrecision::F32 => Some(Narrow::Single),
        FactorPrecision::Tf32 => Some(Narrow::TensorFloat),
        FactorPrecision::Auto => (devices.iter().all(gains) && pays).then_some(Narrow::Single),
    }
}

impl<T: Scalar> DenseSolver<T> {
    /// In single precision if that is wanted and serves, and else in full.
    pub(super) fn factor_as(&mut self, form: Form, may_narrow: bool) -> Result<()> {
        self.narrow_solves = match self.options.factor_precision {
            FactorPrecision::Auto => affordable_solves(self.report.n),
            _ => usize::MAX,
        };
        let tries = may_narrow && !self.has_narrow_failed && self.system.narrow().is_some();
        if tries && self.try_narrow(form)? {
            return Ok(());
        }
        self.system.factor(form, true)?;
        self.has_narrow_failed |= tries;
        Ok(())
    }

    pub(super) fn report_precision(&mut self, is_narrow: bool) {
        self.report.factor_precision = Some(match self.system.narrow().filter(|_| is_narrow) {
            Some(Narrow::Single) => FactorPrecision::F32,
            Some(Narrow::TensorFloat) => FactorPrecision::Tf32,
            None => FactorPrecision::Same,
        });
        if is_narrow {
            self.report
                .tell("the factor is in single precision, and solutions are refined to double");
        } else if self.has_narrow_failed {
            self.report.tell("a factor in single precision did not serve");
        }
    }

    /// The pivots cannot tell whether the matrix is singular, so a random right-hand side does.
    fn try_narrow(&mut self, form: Form) -> Result<bool> {
        match self.system.factor_narrow(form) {
            Err(Cause::NotPositiveDefinite { .. }) => return Ok(false),
            other => other?,
        }
        // Each row must count alike in the residual, which one of zeros cannot.
        let (sizes, mut random) = (self.system.sizes(Operation::Plain)?, Random::new(0));
        if sizes.iter().any(|size| size.largest == 0.0) {
            return Ok(false);
        }
        let probe =
            memory::collect(sizes.iter().map(|size| random.scalar::<T>().scaled(size.largest)))?;
        let [given, found] = &mut self.vectors;
        given.write(&probe)?;
        let goal = Goal { enough: PROBE_RESIDUAL, most_steps: MOST_STEPS };
        let refined = self.system.refine(Operation::Plain, (given, found), 0..1, goal)?;
        let residual = refined.and_then(|refined| refined.residuals[0]);
        Ok(residual.is_some_and(|residual| residual.row_scaled <= PROBE_RESIDUAL))
    }

    /// Replaces a factor in single precision.
    pub(super) fn widen(&mut self) -> Result<()> {
        if self.system.factors()?.is_narrow { self.factor(false) } else { Ok(()) }
    }

    /// Solves for some of `count` columns, if the factor is in single precision and serves. Otherwise it
    /// leaves one in full.
    pub(super) fn solve_narrow(
        &mut self,
        operation: Operation,
        (b, x): (&Buffer<T>, &mut Buffer<T>),
        (columns, count): (Range<usize>, usize),
    ) -> Result<Option<Refined>> {
        if self.system.factors()?.is_narrow && count - columns.start <= self.narrow_solves {
            self.narrow_solves -= columns.len();
            let most_steps = MOST_STEPS.min(self.options.max_iter);
            let goal = Goal { enough: T::EPSILON, most_steps };
            match self.system.refine(operation, (b, x), columns, goal)? {
                Some(refined) => return Ok(Some(refined)),
                None => self.has_narrow_failed = true,
            }
        }
        self.widen().map(|()| None)
    }
}
