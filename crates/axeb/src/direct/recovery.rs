//! A solve with a complete factor: refinement, then GMRES, then a stronger factor.

use axeb_core::memory;
use axeb_iterative::{KrylovMethod, Outcome, Start};

use crate::attempts::{Beginning, Ending, Vectors, given_or_own};
use crate::examination::{Diagnosis, Equilibrated, REFINEMENTS, TINY_EPSILONS};
use crate::fallback::is_shortage;
use crate::selection::DEFAULT_RESTART;
use crate::set_up::SETTING_UP;
use crate::{Buffer, Cause, Part, Scalar, Singularity, Solver, Stop};

type Result<R> = std::result::Result<R, Cause>;

/// With a factor that is of any use, GMRES needs no more iterations.
const GMRES_ITERATIONS: u32 = 60;

impl<T: Scalar> Solver<T> {
    pub(crate) fn solve_directly(
        &mut self,
        part: Part,
        vectors: &mut Vectors<T>,
        mut from: Beginning,
    ) -> Result<Ending> {
        // A solution that is kept while a second opinion is sought on the matrix.
        let mut passed: Option<(Ending, Vec<T>)> = None;
        let ending = loop {
            let mut ending = Ending::of(self.refine(part, vectors, from)?);
            if !ending.is_solved() && ending.outcome.stop != Stop::Cancelled {
                ending = self.rescue(part, vectors, ending)?;
            }
            let is_settled = ending.is_solved() && self.report.singular.is_some();
            if is_settled || ending.outcome.stop == Stop::Cancelled {
                break ending;
            }
            if !self.seek_stronger(ending)? {
                break ending;
            }
            if ending.is_solved() {
                passed = Some((ending, self.x_of(vectors).to_vec()?));
            }
            from = Beginning::Scratch;
        };
        match passed {
            Some((passed, x)) if !ending.is_solved() => {
                self.x_of(vectors).write(&x).map(|()| passed)
            }
            _ => self.conclude(part, vectors, ending),
        }
    }

    fn x_of<'a>(&'a mut self, vectors: &'a mut Vectors<T>) -> &'a mut Buffer<T> {
        given_or_own(vectors, &self.b, &mut self.x).1
    }

    /// Returns whether there is now a stronger factor to solve with.
    fn seek_stronger(&mut self, ending: Ending) -> Result<bool> {
        let may_delay = match (ending.is_solved(), self.diagnose()?) {
            (true, Diagnosis::Regular { .. } | Diagnosis::Singular) => return Ok(false),
            (false, Diagnosis::Singular) if !self.can_afford_delays() => return Ok(false),
            (true, Diagnosis::Unsure) => self.can_afford_delays(),
            (false, _) => true,
        };
        let found = self.strengthen(may_delay).and_then(|is_found| {
            Ok(is_found || (!ending.is_solved() && self.drop_near_symmetry()?))
        });
        match found {
            Err(cause) if is_shortage(&cause) => {
                self.tell("a stronger factor did not fit in memory");
                self.report.singular = None;
                Ok(false)
            }
            found => found,
        }
    }

    /// Starts from what the factor gives, unless there is an `x` already.
    fn refine(&mut self, part: Part, vectors: &mut Vectors<T>, from: Beginning) -> Result<Outcome> {
        let factor = self.direct_parts().0.factor.clone();
        self.restore_factor()?;
        self.prepare_for(part)?;
        if from == Beginning::Scratch {
            factor.solve(part, vectors.as_ref().map_or(&self.b, |(b, _)| b), &mut self.x)?;
        }
        let (b, x, guess) = match vectors {
            Some((b, x)) => (*b, &mut **x, Some(&self.x)),
            None => (&self.b, &mut self.x, None),
        };
        let start = if from == Beginning::Given { Start::Given } else { Start::Guess(guess) };
        let method = self
            .direct
            .as_mut()
            .and_then(|direct| direct.method_for(part))
            .unwrap_or(&mut self.method);
        method.solve(b, x, start, &mut *self.observer)
    }

    /// Goes on from `x` by another method, if there is room for it.
    fn detour(
        &mut self,
        part: Part,
        vectors: &mut Vectors<T>,
        by: KrylovMethod,
        iterations: u32,
    ) -> Result<Option<Outcome>> {
        let made = self.b.device().set_up(SETTING_UP, self.spare_budget(), |device| {
            self.method.detour(device, by, iterations)
        });
        let (detour, bytes) = match made {
            Err(Cause::OutOfGpuMemory { .. }) => return Ok(None),
            made => made?,
        };
        self.touch(bytes);
        let (b, x) = given_or_own(vectors, &self.b, &mut self.x);
        let method = self
            .direct
            .as_mut()
            .and_then(|direct| direct.method_for(part))
            .unwrap_or(&mut self.method);
        method.solve_by(detour, b, x, &mut *self.observer).map(Some)
    }

    /// Does what can be done with the same factor for an `x` that misses the tolerance.
    fn rescue(&mut self, part: Part, vectors: &mut Vectors<T>, missed: Ending) -> Result<Ending> {
        if let Some(ending) = self.excuse(part, vectors, missed)? {
            return Ok(ending);
        }
        if self.report.perturbed_pivots.is_none() || self.diagnose()? == Diagnosis::Singular {
            return Ok(missed);
        }
        let gmres = KrylovMethod::Gmres { restart: DEFAULT_RESTART };
        let iterations = GMRES_ITERATIONS.min(self.iterations_left(missed));
        let ending = self
            .detour(part, vectors, gmres, iterations)?
            .map_or(missed, |outcome| missed.followed_by(outcome));
        if ending.is_solved() {
            self.tell("refinement stalled, so GMRES finished the solve with that factor");
        }
        Ok(ending)
    }

    fn iterations_left(&self, ending: Ending) -> u32 {
        self.options.max_iter.saturating_sub(ending.outcome.iterations as u32)
    }

    /// If the matrix is regular, an `x` as good as its condition allows counts as a solution.
    fn excuse(
        &mut self,
        part: Part,
        vectors: &mut Vectors<T>,
        missed: Ending,
    ) -> Result<Option<Ending>> {
        let Some(condition) = self.examine(|examination, spare| examination.condition(spare))?
        else {
            return Ok(None);
        };
        let (b, x) = given_or_own(vectors, &self.b, &mut self.x);
        let (b, mut x) = (b.to_vec()?, x.to_vec()?);
        let most_steps = REFINEMENTS.min(self.iterations_left(missed));
        match self.examine(|examination, spare| {
            examination.sitting(spare).refine(part, &mut x, b, most_steps)
        })? {
            None => Ok(None),
            Some(0) => Ok(Some(missed.excused_by(condition))),
            Some(steps) => {
                let ending = self.substitute(part, vectors, &x, missed)?;
                let ending = Ending::of(Outcome {
                    iterations: ending.outcome.iterations + f64::from(steps),
                    ..ending.outcome
                });
                // The check puts zeros in place of an `x` whose residual overflows.
                let is_kept = self.x_of(vectors).to_vec()? == x;
                Ok(Some(if is_kept { ending.excused_by(condition) } else { ending }))
            }
        }
    }

    /// Puts another `x` in place, and measures it.
    fn substitute(
        &mut self,
        part: Part,
        vectors: &mut Vectors<T>,
        x: &[T],
        before: Ending,
    ) -> Result<Ending> {
        self.x_of(vectors).write(x)?;
        let measured = self.detour(part, vectors, KrylovMethod::Refinement, 0)?;
        Ok(before.followed_by(measured.expect("refinement takes no memory")))
    }

    /// What is wrong with the matrix, as far as the present factor shows. The report says so too.
    pub(super) fn diagnose(&mut self) -> Result<Diagnosis> {
        let (is_delayed, (direct, _)) = (self.is_delayed()?, self.direct_parts());
        let (sizes, deficiency) = direct
            .factor
            .with(|factor| Ok((factor.sizes()?, factor.symbolic().pivoting.deficiency)))?;
        let is_deficient = direct.is_analysis_fresh && deficiency.is_some();
        let found = self.examine(|examination, spare| {
            if sizes.perturbed == 0 && sizes.least < TINY_EPSILONS * T::EPSILON {
                examination.condition(spare)?;
            }
            Ok(examination.diagnosis)
        })?;
        // A factor with delayed pivots is as near to the matrix as rounding allows.
        let mut diagnosis =
            if is_delayed && found == Diagnosis::Unsure { Diagnosis::Singular } else { found };
        if is_deficient && is_delayed {
            diagnosis = Diagnosis::Singular;
        } else if diagnosis == Diagnosis::Singular && !is_deficient && self.may_be_the_scales()? {
            diagnosis = Diagnosis::Unsure;
        }
        self.report.singular = if is_deficient { Some(true) } else { diagnosis.is_singular() };
        Ok(diagnosis)
    }

    /// Blames a singular matrix for a failure.
    fn conclude(
        &mut self,
        part: Part,
        vectors: &mut Vectors<T>,
        mut ending: Ending,
    ) -> Result<Ending> {
        if ending.is_solved()
            || ending.outcome.stop == Stop::Cancelled
            || self.report.singular != Some(true)
        {
            return Ok(ending);
        }
        if ending.outcome.residual.relative > 1.0 {
            ending = self.substitute(part, vectors, &memory::zeros(self.report.n)?, ending)?;
        }
        (ending.outcome.stop, ending.singularity) = (Stop::Singular, Some(self.singularity()?));
        Ok(ending)
    }

    /// What is to blame, for a matrix that is known to be singular.
    fn singularity(&mut self) -> Result<Singularity> {
        let direct = self.direct_parts().0;
        let (deficiency, without_pivot) = direct.factor.with(|factor| {
            Ok((factor.symbolic().pivoting.deficiency, factor.pivots()?.dependent_row()))
        })?;
        let deficiency = deficiency.filter(|_| direct.is_analysis_fresh);
        let row = match deficiency.map(|deficiency| deficiency.row).or(without_pivot) {
            Some(row) => row,
            None => self.examine(|examination, spare| examination.dependent_row(spare))?,
        };
        Ok(Singularity {
            structural_rank: deficiency.map(|deficiency| deficiency.rank),
            row,
            column: None,
        })
    }

    /// Strengthens a complete factor that is in doubt, until it shows whether the matrix is singular.
    pub(crate) fn find_singularity(&mut self) -> Result<Option<Singularity>> {
        while self.direct.is_some() && self.report.singular.is_none() {
            if self.diagnose()? == Diagnosis::Unsure && !self.strengthen(true)? {
                break;
            }
        }
        (self.report.singular == Some(true)).then(|| self.singularity()).transpose()
    }
}
