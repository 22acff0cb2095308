//! Puts a stronger method in the place of an iteration that `auto` has chosen.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use axeb_core::require;

use crate::auto::{Decision, Fallback};
use crate::given::Given;
use crate::{Budget, Cause, DeviceChoice, Extras, Method, Options, Result, Scalar, Solver};

impl<T: Scalar> Solver<T> {
    pub(crate) fn may_reanalyze(&self) -> bool {
        self.options.reanalyze || !self.is_updated
    }

    /// Returns whether there is another method, after this one has failed in the way described.
    pub(crate) fn fall_back(&mut self, failure: &str) -> std::result::Result<bool, Cause> {
        while self.may_reanalyze() && self.fallback != Fallback::Nothing {
            let (is_last, given) = (self.fallback == Fallback::Gmres, self.present());
            let replaced = given.and_then(|given| {
                let decision = match self.fallback {
                    Fallback::Gmres => Decision::gmres(&self.options),
                    Fallback::Plain { .. } => {
                        Decision::without_multigrid(&given.matrix, &self.options)?
                    }
                    _ => Decision::factorization(&given.matrix),
                };
                self.replace(&given, failure, decision)
            });
            match replaced {
                Ok(()) => return Ok(true),
                Err(cause) if is_shortage(&cause) || is_of_the_method(&cause) => {}
                Err(cause) => return Err(cause),
            }
            self.fallback = if is_last { Fallback::Nothing } else { Fallback::Gmres };
        }
        Ok(false)
    }

    /// An error unless there is a complete factor, or one may be made now.
    pub(crate) fn demand_factor(&mut self, purpose: &str) -> Result<()> {
        if self.direct.is_some() {
            return Ok(());
        }
        require!(
            self.may_factor(),
            "{purpose} needs the method cholesky, ldlt, lu or direct, not {}",
            self.report.method
        );
        let given = self.present()?;
        Ok(self.replace(
            &given,
            &format!("{purpose} was asked for"),
            Decision::factorization(&given.matrix),
        )?)
    }

    /// Whether an iteration may give way to a factorisation.
    pub(crate) fn may_factor(&self) -> bool {
        let is_open = self.options.method == Method::Auto && self.fallback != Fallback::Nothing;
        is_open && !self.options.implies_iteration() && self.may_reanalyze()
    }

    fn present(&self) -> std::result::Result<Given<'static, T>, Cause> {
        let pattern = self.whole.as_ref().map(|whole| whole.pattern().clone());
        Ok(Given { pattern, ..Given::whole(Cow::Owned(self.method.system().to_host()?)) })
    }

    /// Becomes another method, for a matrix on its pattern. On an error it stays as it was.
    pub(crate) fn replace(
        &mut self,
        given: &Given<T>,
        reason: &str,
        decision: Decision,
    ) -> std::result::Result<(), Cause> {
        let may_move =
            self.options.device == DeviceChoice::Auto && !self.is_device_known.load(Relaxed);
        let device =
            if may_move { DeviceChoice::Auto } else { DeviceChoice::Open(self.b.device().clone()) };
        let options = Options { device, gpu_memory: self.spare_budget(), ..self.options.clone() };
        let mut next = Self::set_up(given, &decision, &options, &Extras::default(), None)?;
        next.options = self.options.clone();
        let is_moved = next.report.device != self.report.device;
        let story = if is_moved { std::mem::take(&mut next.report.why) } else { decision.why };
        next.report.why = self.report.why.clone();
        next.tell_of_change(&format!("{reason}, so it gave way to {story}"));
        next.take_whole(given.matrix.values())?;
        next.b.write(&self.b.to_vec()?)?;
        next.x.write(&self.x.to_vec()?)?;

        let both = next.report.peak_device_bytes.map(|bytes| bytes + self.held_bytes);
        next.report.peak_device_bytes = both.max(self.report.peak_device_bytes);
        (next.is_updated, next.report.reanalyzed) = (self.is_updated, self.is_updated);
        std::mem::swap(&mut next.observer, &mut self.observer);
        std::mem::swap(&mut next.is_device_known, &mut self.is_device_known);
        *self = next;
        Ok(())
    }

    /// Adds to the report's reasons, until the next update.
    pub(crate) fn tell(&mut self, step: &str) {
        self.report.tell(step);
    }

    /// The same for good.
    pub(crate) fn tell_of_change(&mut self, step: &str) {
        self.tell(step);
        self.lasting_why = self.report.why.len();
    }

    /// What the solver may still take on its GPU.
    pub(crate) fn spare_budget(&self) -> Budget {
        let Some(gpu) = self.b.device().gpu_info() else { return self.options.gpu_memory };
        match self.options.gpu_memory.limit(gpu.total_bytes) {
            usize::MAX => Budget::default(),
            limit => Budget::of_bytes(limit.saturating_sub(self.held_bytes)),
        }
    }

    /// Counts GPU memory that is taken for a while.
    pub(crate) fn touch(&mut self, bytes: Option<usize>) {
        let peak = bytes.map(|bytes| self.held_bytes + bytes);
        self.report.peak_device_bytes = self.report.peak_device_bytes.max(peak);
    }

    /// Counts GPU memory that is kept.
    pub(crate) fn hold(&mut self, bytes: Option<usize>) {
        self.touch(bytes);
        self.held_bytes += bytes.unwrap_or(0);
    }
}

pub(crate) fn is_shortage(cause: &Cause) -> bool {
    matches!(cause, Cause::OutOfHostMemory { .. } | Cause::OutOfGpuMemory { .. })
}

/// Whether values were refused that another method might take.
pub(crate) fn is_of_the_method(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::SingularBlock { .. }
            | Cause::FactorOverflow { .. }
            | Cause::IndefiniteBlock { .. }
            | Cause::NotHermitian { .. }
            | Cause::SingularTriangle { .. }
            | Cause::NotTriangular { .. }
    )
}
