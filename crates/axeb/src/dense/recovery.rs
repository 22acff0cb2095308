//! What follows if the factor misses the tolerance: refinement, and then the sparse solver, which
//! scales by a matching and has stronger factors to turn to.

use axeb_core::memory;
use axeb_io::Matrix;
use axeb_iterative::Outcome;

use super::DenseSolver;
use super::examination::Sitting;
use crate::attempts::Ending;
use crate::examination::{Diagnosis, Equilibrated, REFINEMENTS};
use crate::fallback::is_shortage;
use crate::{
    Cause, DeviceChoice, Error, FactorPrecision, Method, Options, Part, Scalar, Solver, Stop,
};

type Result<R> = std::result::Result<R, Cause>;

/// On more rows the sparse solver would take too long.
const MOST_RESCUED_ROWS: usize = 2048;

impl<T: Scalar> DenseSolver<T> {
    /// Leaves the best solution that it finds in `x`.
    pub(super) fn recover(&mut self, part: Part, b: &[T], x: &mut Vec<T>) -> Result<Ending> {
        self.widen()?;
        let mut ending = self.refine(part, b, x)?;
        if ending.is_solved() {
            return Ok(ending);
        }
        if let Some(excused) = self.excuse(part, b, x, ending)? {
            return Ok(excused);
        }
        if self.examine()?.diagnosis == Diagnosis::Unsure {
            self.report
                .tell("that factor does not serve, as the pivots grew or the scales misled it");
        }
        match self.rescue(part, b, x, ending) {
            Ok(Some(rescued)) => return Ok(rescued),
            Err(cause) if !is_shortage(&cause) => return Err(cause),
            _ => {}
        }
        if self.report.singular == Some(true) {
            (ending.outcome.stop, ending.singularity) = (Stop::Singular, Some(self.singularity()?));
        }
        Ok(ending)
    }

    /// From the better of `x` and 0, as long as the residual halves.
    fn refine(&mut self, part: Part, b: &[T], x: &mut Vec<T>) -> Result<Ending> {
        let tolerance = self.options.tolerance::<T>()?;
        let (mut r, mut residual) = self.residual(part, b, x)?;
        if residual.relative > 1.0 || residual.relative.is_nan() {
            x.fill(T::ZERO);
            (r, residual) = self.residual(part, b, x)?;
        }
        let (mut steps, mut is_gaining) = (0, true);
        while is_gaining
            && !tolerance.accepts(&residual)
            && steps < REFINEMENTS.min(self.options.max_iter)
        {
            self.solve_unchecked(part, &mut r)?;
            let next = memory::collect(x.iter().zip(&r).map(|(&x, &step)| x + step))?;
            let measured;
            (r, measured) = self.residual(part, b, &next)?;
            let gain = tolerance.excess(&residual) / tolerance.excess(&measured);
            if gain > 1.0 || tolerance.accepts(&measured) {
                (*x, residual, steps) = (next, measured, steps + 1);
            }
            is_gaining = gain > 2.0;
        }
        let stop = match tolerance.accepts(&residual) {
            true => Stop::Converged,
            false if steps == self.options.max_iter => Stop::IterationLimit,
            false => Stop::Stagnation,
        };
        Ok(Ending::of(Outcome { stop, iterations: steps.into(), restarts: 0, residual }))
    }

    /// If the matrix is regular, an `x` as good as its condition allows counts as a solution.
    fn excuse(
        &mut self,
        part: Part,
        b: &[T],
        x: &mut Vec<T>,
        missed: Ending,
    ) -> Result<Option<Ending>> {
        let examination = self.examine()?;
        let (Some(condition), scales) = (examination.condition, examination.scales.clone()) else {
            return Ok(None);
        };
        let (mut found, given) =
            (memory::collect(b.iter().copied())?, memory::collect(b.iter().copied())?);
        self.solve_unchecked(part, &mut found)?;
        let most_steps = REFINEMENTS.min(self.options.max_iter);
        let Some(steps) =
            Sitting { solver: self, scales }.refine(part, &mut found, given, most_steps)?
        else {
            return Ok(None);
        };
        let residual = self.residual(part, b, &found)?.1;
        let outcome = Outcome { iterations: steps.into(), residual, ..missed.outcome };
        Ok(residual.relative.is_finite().then(|| {
            *x = found;
            Ending::of(outcome).excused_by(condition)
        }))
    }

    fn rescue(
        &mut self,
        part: Part,
        b: &[T],
        x: &mut Vec<T>,
        missed: Ending,
    ) -> Result<Option<Ending>> {
        if !self.may_rescue() {
            return Ok(None);
        }
        let solved = self.rescuer().and_then(|rescuer| rescuer.solve_with(part, b));
        let (solution, report) = match (solved, &self.rescuer) {
            (Err(Error::Failed(cause)), _) => return Err(cause),
            (Err(error), _) if error.is_cancelled() => return Err(Cause::Cancelled),
            (solved, rescuer) => {
                (solved.ok(), rescuer.as_ref().expect("it has solved").report().clone())
            }
        };
        self.report.singular = report.singular.or(self.report.singular);
        let Some(solution) = solution else { return Ok(None) };
        *x = solution;
        self.report.tell("it missed the tolerance, so sparse LU on the CPU finished the solve");
        let (iterations, residual) =
            (report.iterations.unwrap_or(0.0), self.residual(part, b, x)?.1);
        let ending = missed.followed_by(Outcome {
            stop: Stop::Converged,
            iterations,
            restarts: 0,
            residual,
        });
        Ok(Some(Ending { condition: report.equilibrated_condition, ..ending }))
    }

    pub(super) fn may_rescue(&self) -> bool {
        self.report.n <= MOST_RESCUED_ROWS && self.options.method != Method::Cholesky
    }

    /// Whether the sparse solver, with its scales, finds the matrix regular.
    pub(super) fn is_regular_to_rescuer(&mut self) -> Result<bool> {
        if !self.may_rescue() {
            return Ok(false);
        }
        match self.rescuer().and_then(|rescuer| rescuer.factor()?.condition_estimate()) {
            Err(error) if error.is_cancelled() => Err(Cause::Cancelled),
            _ => Ok(self
                .rescuer
                .as_ref()
                .is_some_and(|rescuer| rescuer.report().singular == Some(false))),
        }
    }

    pub(super) fn rescuer(&mut self) -> crate::Result<&mut Solver<T>> {
        if self.rescuer.is_none() {
            let a = Matrix::Dense(self.matrix().to_host()?).into_sparse()?;
            let options = Options {
                method: Method::Lu,
                device: DeviceChoice::Cpu,
                factor_precision: FactorPrecision::Same,
                ..self.options.clone()
            };
            self.rescuer = Some(Box::new(Solver::new(&a, &options)?));
        }
        Ok(self.rescuer.as_mut().expect("it was made"))
    }
}
