//! What Krylov methods ask of a system, be it a matrix and its factor or the caller's functions.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Halt};
use axeb_kernels::krylov::{Dot, Preconditioned};
use axeb_kernels::{Ptr, Sums};

use super::System;
use crate::nullspace::Projector;

/// Vectors are in the layout's order.
///
/// # Safety
///
/// Pointers are to vectors of the system, and one that is written is apart from the others.
impl<T: Scalar> System<T> {
    /// Whether `A` is just the matrix.
    pub(crate) fn is_plain(&self) -> bool {
        self.operator.is_none() && self.border.is_none()
    }

    /// Whether products and the preconditioner do nothing but launch kernels.
    pub(crate) fn only_launches(&self) -> bool {
        self.is_plain() && self.preconditioner.only_launches()
    }

    /// An operator's norm is not known, yet the lack of a preconditioner divides by it. So its
    /// image of `probe`, whose largest entry is near 1, stands in.
    pub(crate) fn gauge_operator(&mut self, probe: &Buffer<T>) -> Result<()> {
        let is_bare = self.preconditioner.in_passing(&self.matrix).is_some();
        let Some(operator) = self.operator.as_ref().filter(|_| is_bare) else { return Ok(()) };
        probe.expect("the probe", self.device(), self.rows())?;
        // SAFETY: the probe was checked just now.
        unsafe { operator.call(&self.matrix, probe.ptr(), self.spare[0].ptr())? };
        let largest = self.matrix.extent_of(&self.spare[0])?.largest;
        let norm = if largest.is_normal() { largest } else { 1.0 };
        self.matrix.measures.write(&[Sums([norm, 0.0, 0.0, 0.0])])
    }

    /// Queues `y = A x`, and `w' y` and `y' y` into `dots` if that is given.
    pub(crate) unsafe fn apply_operator(
        &self,
        [x, y, w]: [Ptr<T>; 3],
        dots: Ptr<Sums>,
        halt: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            if let Some(border) = &self.border {
                return border.multiply(&self.matrix, [x, y, w], dots, halt);
            }
            let Some(operator) = &self.operator else {
                return self.matrix.multiply([x, y, w], dots, halt);
            };
            operator.call(&self.matrix, x, y)?;
            if dots.is_given() {
                let dot = Dot { r: w, z: Preconditioned::stored(y), result: dots };
                self.matrix.layout.over_rows(dot).unless(halt).run(self.device())?;
            }
        }
        Ok(())
    }

    /// Queues `output = M^-1 input`, less any part in the null space.
    pub(crate) unsafe fn apply_preconditioner(
        &self,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe {
            self.preconditioner.apply(&self.matrix, input, output, halt)?;
            self.project(output, halt)
        }
    }

    /// [`crate::Delegate::aim`].
    pub(crate) fn aim(&self, reduction: f64, most_steps: u32) {
        self.preconditioner.aim(reduction, most_steps);
    }

    /// [`crate::Delegate::deflate`].
    pub(crate) fn deflate(&self) -> bool {
        self.preconditioner.deflate()
    }

    /// How many steps of the method the last application of the preconditioner counts as.
    pub(crate) fn steps_of_preconditioner(&self) -> u32 {
        self.preconditioner.steps()
    }

    /// The means for other kernels to do [`System::apply_preconditioner`], if it is diagonal.
    pub(crate) fn preconditioner_in_passing(&self) -> Option<Preconditioned<T>> {
        self.preconditioner.in_passing(&self.matrix).filter(|_| self.projector.is_none())
    }

    /// Queues the removal of any part of `vector` in the null space.
    pub(crate) unsafe fn project(&self, vector: Ptr<T>, halt: Halt) -> Result<()> {
        // SAFETY: the caller's contract.
        self.projector.as_ref().map_or(Ok(()), |projector| unsafe { projector.apply(vector, halt) })
    }

    /// The projector, if its null space is known to be that of `A'` too.
    pub(crate) fn left_projector(&self) -> Option<&Projector<T>> {
        self.projector.as_ref().filter(|_| self.is_hermitian)
    }

    /// [`crate::matrix::Matrix::true_residual`] of `x`, or else of 0. It may use a spare vector.
    pub(crate) fn true_residual(
        &mut self,
        b: &Buffer<T>,
        x: Option<&Buffer<T>>,
        r: &mut Buffer<T>,
        scales: [f64; 2],
    ) -> Result<Sums> {
        for vector in [b, r].into_iter().chain(x) {
            vector.expect("a vector of the solve", self.device(), self.rows())?;
        }
        if let Some(border) = &mut self.border {
            return border.true_residual(&self.matrix, (b, x), [r, &mut self.spare[0]], scales);
        }
        // SAFETY: the vectors were checked just now.
        let residual = |x| unsafe { self.matrix.true_residual([b.ptr(), x, r.ptr()], scales) };
        let (Some(operator), Some(x)) = (&self.operator, x) else {
            return residual(x.map_or(Ptr::NULL, Buffer::ptr));
        };
        // The matrix is the identity, so it is given `A x` for `x`.
        let image = self.spare[0].ptr();
        // SAFETY: as above.
        unsafe { operator.call(&self.matrix, x.ptr(), image)? };
        let mut norms = residual(image)?;
        norms.0[1] = self.matrix.extent_of(x)?.largest;
        Ok(norms)
    }
}
