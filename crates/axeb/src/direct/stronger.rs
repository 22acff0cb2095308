//! The steps to a stronger factor of the same values.

use axeb_direct::Form;

use crate::auto::Survey;
use crate::{Cause, Scalar, Solver};

type Result<R> = std::result::Result<R, Cause>;

/// A factorisation with more flops is repeated on the host only if an answer depends on it.
const AFFORDABLE_FLOPS: f64 = 1e10;

/// A matrix may look singular under a matching's scales and not under plain ones, or the reverse.
/// It counts as singular only under both.
#[derive(Default)]
pub(super) struct OtherScales {
    /// Those that differ from the present ones, and under which it has not looked singular.
    untried: Option<Vec<f64>>,
    is_explored: bool,
    is_switched: bool,
    /// Whether it has looked singular under the present ones.
    looks_singular: bool,
}

impl<T: Scalar> Solver<T> {
    /// Whether delayed pivots cost little enough to be tried for a second opinion.
    pub(super) fn can_afford_delays(&self) -> bool {
        self.report.factor_flops.is_some_and(|flops| flops < AFFORDABLE_FLOPS)
    }

    fn has_other_scales(&mut self) -> Result<bool> {
        let (cancel, (direct, whole)) = (self.options.cancel.clone(), self.direct_parts());
        if !direct.other_scales.is_explored {
            direct.other_scales.untried =
                direct.factor.with(|factor| factor.other_scales(whole, &cancel))?;
            direct.other_scales.is_explored = true;
        }
        Ok(direct.other_scales.untried.is_some())
    }

    /// Notes that the matrix looks singular. Returns whether other scales may yet overturn that.
    pub(super) fn may_be_the_scales(&mut self) -> Result<bool> {
        self.direct_parts().0.other_scales.looks_singular = true;
        Ok(self.may_reanalyze() && self.has_other_scales()?)
    }

    /// Takes the next of these steps, and returns whether there was one: from Cholesky to LDL'; to
    /// pivots chosen for the present values; to the other scales; to delayed pivots; and to those under
    /// the first scales.
    pub(super) fn strengthen(&mut self, may_delay: bool) -> Result<bool> {
        let (is_open, is_delayed) = (self.is_form_open(), self.is_delayed()?);
        let direct = self.direct_parts().0;
        let (form, is_fresh, is_switched) =
            (direct.form, direct.is_analysis_fresh, direct.other_scales.is_switched);
        if !self.may_reanalyze() || (form == Form::Cholesky && !is_open) {
            return Ok(false);
        }
        if form == Form::Cholesky {
            self.change_form(Form::Hermitian, "its pivots were too small, so LDL' took over")?;
        } else if !is_fresh {
            self.reanalyze(form)?;
            self.tell("the old pivots no longer served, so it was analysed again");
            self.factor_once()?;
        } else if !is_switched && self.has_other_scales()? {
            self.tell("it was factored again with other scales");
            self.switch_scales()?;
        } else if may_delay && (!is_delayed || self.has_other_scales()?) {
            if is_delayed {
                self.switch_scales()?;
            }
            self.delay_pivots()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// An asymmetry that passes for rounding may be all that keeps a matrix regular. Returns whether
    /// LU has taken over.
    pub(super) fn drop_near_symmetry(&mut self) -> Result<bool> {
        let is_allowed = self.is_form_open() && self.may_reanalyze() && self.can_afford_delays();
        let (direct, whole) = self.direct_parts();
        if !is_allowed
            || direct.form == Form::General
            || Survey::is_exactly_symmetric(&whole.to_host()?, direct.form)
        {
            return Ok(false);
        }
        self.change_form(Form::General, "it is not exactly symmetric, so LU took over")?;
        Ok(true)
    }

    fn change_form(&mut self, form: Form, story: &str) -> Result<()> {
        self.reanalyze(form)?;
        self.tell_of_change(story);
        self.factor_once()
    }

    fn switch_scales(&mut self) -> Result<()> {
        let direct = self.direct_parts().0;
        let OtherScales { untried, is_switched, looks_singular, .. } = &mut direct.other_scales;
        let scales = untried.take().expect("there are other scales");
        let replaced = direct.factor.with(|factor| factor.rescale(&scales))?;
        *untried = (!*is_switched && !*looks_singular).then_some(replaced);
        (*is_switched, *looks_singular) = (true, false);
        self.factor_once()
    }

    fn delay_pivots(&mut self) -> Result<()> {
        let (cancel, (direct, whole)) = (self.options.cancel.clone(), self.direct_parts());
        let entries = direct.factor.with(|factor| {
            factor.delay_pivots(whole, &cancel).map(|()| factor.delayed_entries())
        })?;
        direct.examination = None;
        (self.report.factor_nnz, self.report.perturbed_pivots) = (entries, Some(0));
        (self.report.singular, self.report.reanalyzed) = (None, self.is_updated);
        self.tell(
            "its pivots were in doubt, so the CPU factored it again and delayed the unstable ones",
        );
        Ok(())
    }
}
