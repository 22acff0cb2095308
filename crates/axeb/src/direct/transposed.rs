//! Checked solves with the transpose of a factored matrix.

use std::sync::Arc;

use axeb_core::require;
use axeb_direct::WholeMatrix;
use axeb_iterative::{Krylov, Values};

use super::Direct;
use crate::attempts::Beginning;
use crate::selection::Selection;
use crate::{
    Buffer, Cause, DeviceChoice, HistoryEntry, Options, Part, Result, Scalar, Solver, set_up,
};

/// The transposed matrix, against which those solves are checked.
pub(super) struct Transposed<T: Scalar> {
    part: Part,
    whole: WholeMatrix<T>,
    method: Krylov<T>,
    bytes: Option<usize>,
    /// Whether it has the present values.
    pub is_current: bool,
}

impl<T: Scalar> Direct<T> {
    /// That of the last solve, if it was a transposed one.
    pub fn transposed_history(&self) -> Option<&[HistoryEntry]> {
        self.transposed
            .as_ref()
            .filter(|own| own.part == self.last_part)
            .map(|own| own.method.history())
    }

    /// The refinement for a part, unless that is the solver's own.
    pub(super) fn method_for(&mut self, part: Part) -> Option<&mut Krylov<T>> {
        self.transposed.as_mut().filter(|own| own.part == part).map(|own| &mut own.method)
    }
}

impl<T: Scalar> Solver<T> {
    /// [`Solver::solve`] with [`Part::Transpose`] or [`Part::Adjoint`] in the place of `A`, by the same
    /// factor. The first call takes memory for a transposed copy of the matrix.
    ///
    /// ```
    /// use axeb::{Options, Part, Solver, SparseMatrix};
    ///
    /// let a = SparseMatrix::from_csr((2, 2), vec![0, 1, 3], vec![1, 0, 1], vec![1.0, 2.0, 4.0])?;
    /// let mut solver = Solver::new(&a, &Options::default())?;
    /// assert_eq!(solver.solve_with(Part::Transpose, &[2.0, 5.0])?, [1.0, 1.0]);
    /// # Ok::<(), axeb::Error>(())
    /// ```
    pub fn solve_with(&mut self, part: Part, b: &[T]) -> Result<Vec<T>> {
        self.check_part(part)?;
        self.solve_host(part, b, None)
    }

    /// [`Solver::solve_with`] on the solver's device.
    pub fn solve_with_on_device(
        &mut self,
        part: Part,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<()> {
        self.check_part(part)?;
        self.run(part, Some((b, x)), Beginning::Scratch)
    }

    fn check_part(&mut self, part: Part) -> Result<()> {
        require!(
            !matches!(part, Part::Lower | Part::Upper),
            "a solve with a triangle is not checked: `Factor::solve` has it"
        );
        if part == Part::Whole { Ok(()) } else { self.demand_factor("a transposed solve") }
    }

    /// Makes the matrix that solves with a part are checked against.
    pub(crate) fn prepare_for(&mut self, part: Part) -> std::result::Result<(), Cause> {
        self.direct_parts().0.last_part = part;
        if part == Part::Whole {
            return Ok(());
        }
        let mut transposed = match self.direct_parts().0.transposed.take() {
            Some(own) if own.part == part => own,
            other => {
                self.held_bytes -= other.and_then(|other| other.bytes).unwrap_or(0);
                self.transpose(part)?
            }
        };
        let (direct, whole) = self.direct_parts();
        if !transposed.is_current {
            transposed.whole.load(0.0, |values| values.copy_from(whole.values()))?;
            transposed.method.update(Values::Device(transposed.whole.values()))?;
        }
        direct.transposed = Some(Transposed { is_current: true, ..transposed });
        Ok(())
    }

    fn transpose(&mut self, part: Part) -> std::result::Result<Transposed<T>, Cause> {
        let device = DeviceChoice::Open(self.b.device().clone());
        let options = Options { device, gpu_memory: self.spare_budget(), ..self.options.clone() };
        let (method, rows, (direct, whole)) =
            (self.report.method, self.report.n, self.direct_parts());
        let pattern = Arc::new(whole.pattern().transposed(part == Part::Adjoint)?);
        let selection = Selection::refining(method, direct.factor.inverse(part, rows));
        let ((whole, method), report) =
            set_up::analyze(&pattern.zeros()?, &options, &selection, |system| {
                let whole = WholeMatrix::new(system.device(), &pattern)?;
                Ok((whole, Krylov::new(system, selection.krylov, options.stopping::<T>()?)?))
            })?;
        self.hold(report.peak_device_bytes);
        Ok(Transposed { part, whole, method, bytes: report.peak_device_bytes, is_current: false })
    }
}
