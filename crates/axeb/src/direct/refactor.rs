//! Factors a solver's values, in another form if the present one cannot take them.

use axeb_direct::{Form, PivotSizes, WholeMatrix};

use super::examination::Examination;
use super::{Direct, analyze};
use crate::{Buffer, Cause, DeviceChoice, Method, Options, Scalar, Solver};

type Result<R> = std::result::Result<R, Cause>;

/// These are for a solver that has a complete factor.
impl<T: Scalar> Solver<T> {
    pub(super) fn direct_parts(&mut self) -> (&mut Direct<T>, &WholeMatrix<T>) {
        self.direct.as_mut().zip(self.whole.as_ref()).expect("the method is a factorisation")
    }

    /// Factors the values that have been loaded.
    pub(crate) fn refactor(&mut self) -> Result<()> {
        if let (Direct { factor, form, .. }, _) = self.direct_parts()
            && factor.is_clear()
        {
            let form = *form;
            self.reanalyze(form)?;
        }
        while let Err(cause) = self.factor_once() {
            let Some((form, reason)) = self.successor(&cause).filter(|_| self.may_reanalyze())
            else {
                return Err(cause);
            };
            self.reanalyze(form)?;
            self.tell_of_change(&format!("{reason}, so {} took over", self.report.method.title()));
        }
        self.direct_parts().0.has_values = true;
        Ok(())
    }

    /// An error unless the last update went through. A factor that was lost since is made again.
    pub(crate) fn restore_factor(&mut self) -> Result<()> {
        let direct = self.direct_parts().0;
        match direct.factor.with(|factor| factor.sizes()) {
            Err(_) if direct.has_values => self.refactor(),
            sizes => sizes.map(drop),
        }
    }

    pub(super) fn factor_once(&mut self) -> Result<()> {
        let (form, cancel) = (self.direct_parts().0.form, self.options.cancel.clone());
        if form != Form::General {
            self.method
                .system()
                .check_symmetry(form.conjugates(), Method::of_form(form).title())?;
        }
        let (direct, whole) = self.direct_parts();
        direct.examination = None;
        let (sizes, symbolic) = direct.factor.with(|factor| {
            factor.factor(whole, &cancel)?;
            Ok((factor.sizes()?, factor.symbolic().clone()))
        })?;
        let is_deficient = direct.is_analysis_fresh && symbolic.pivoting.deficiency.is_some();
        self.report.singular =
            if is_deficient { Some(true) } else { (!is_doubtful::<T>(sizes)).then_some(false) };
        self.report.perturbed_pivots = (form != Form::Cholesky).then_some(sizes.perturbed);
        self.report.factor_nnz = Some(symbolic.factor_entries);
        Ok(())
    }

    /// The form to try after a failure, and why. A method that was named is never left.
    fn successor(&mut self, cause: &Cause) -> Option<(Form, &'static str)> {
        let (form, named) = (self.direct_parts().0.form, self.options.method);
        let (is_open, other) = (
            self.is_form_open(),
            if form.conjugates() { Form::Symmetric } else { Form::Hermitian },
        );
        let has_other =
            || T::IS_COMPLEX && self.method.system().check_symmetry(other.conjugates(), "").is_ok();
        match cause {
            Cause::NotPositiveDefinite { .. } if is_open => {
                Some((Form::Hermitian, "it proved not to be positive definite"))
            }
            Cause::NotHermitian { .. } if named != Method::Cholesky && has_other() => {
                Some((other, "its symmetry changed"))
            }
            Cause::NotHermitian { .. } if is_open => Some((Form::General, "it lost its symmetry")),
            _ => None,
        }
    }

    pub(super) fn is_form_open(&self) -> bool {
        matches!(self.options.method, Method::Auto | Method::Direct)
    }

    /// Replaces the factor by an empty one, analysed for the present values.
    pub(super) fn reanalyze(&mut self, form: Form) -> Result<()> {
        let device = self.b.device().clone();
        let options =
            Options { device: DeviceChoice::Open(device.clone()), ..self.options.clone() };
        let factor = self.direct_parts().0.factor.clone();
        // The old factor goes first, which leaves room for the weights.
        device.clear_scratch();
        let held = device.memory_use().used_bytes;
        factor.clear();
        self.held_bytes =
            self.held_bytes.saturating_sub(held.saturating_sub(device.memory_use().used_bytes));

        let (direct, whole) = self.direct_parts();
        let a = whole.pattern().zeros::<T>()?;
        let symbolic = analyze(&a, Some(&whole.weights()?), form, &options)?;
        (direct.form, direct.is_analysis_fresh, direct.other_scales) =
            (form, true, Default::default());
        let made = factor.set_up(
            &device,
            self.spare_budget(),
            (&a, &symbolic),
            || Ok(()),
            |_, ()| Ok(()),
        )?;
        self.hold(made.peak_device_bytes);
        if let Some((size, is_out_of_core)) = made.factor {
            self.report.record_factor(size, is_out_of_core);
        }
        (self.report.method, self.report.reanalyzed) = (Method::of_form(form), self.is_updated);
        Ok(())
    }

    pub(super) fn is_delayed(&mut self) -> Result<bool> {
        self.direct_parts().0.factor.with(|factor| Ok(factor.delayed_entries().is_some()))
    }

    /// Lends out the examination of the present factor, and a vector on the device.
    pub(super) fn examine<R>(
        &mut self,
        work: impl FnOnce(&mut Examination<T>, &mut Buffer<T>) -> Result<R>,
    ) -> Result<R> {
        let (Some(direct), Some(whole), spare) = (&mut self.direct, &self.whole, &mut self.x)
        else {
            unreachable!("the method is a factorisation");
        };
        let kept = spare.to_vec()?;
        let known = direct
            .examination
            .take()
            .map_or_else(|| Examination::new(whole, &direct.factor, spare), Ok);
        let result = known.and_then(|known| work(direct.examination.insert(known), spare));
        spare.write(&kept)?;
        result
    }
}

/// Whether a pivot is so small that it may be what rounding has left of a zero.
fn is_doubtful<T: Scalar>(sizes: PivotSizes) -> bool {
    sizes.least.is_nan() || sizes.least < T::EPSILON.sqrt()
}
