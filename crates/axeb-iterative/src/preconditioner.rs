//! What every preconditioner offers.

use axeb_core::{Result, Scalar};
use axeb_device::Halt;
use axeb_kernels::Ptr;
use axeb_kernels::vector::Scale;

use crate::ilu0::Ilu0;
use crate::matrix::Matrix;

/// A choice of preconditioner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PreconditionerKind {
    /// None, beyond a power of two that keeps `A M^-1` near 1 in size.
    None,
    /// Block ILU(0) in the matrix's own order: `M^-1 = relaxation U^-1 L^-1`.
    Ilu0 {
        /// The factor `w`.
        relaxation: f64,
    },
}

impl PreconditionerKind {
    /// Does the pattern work, and takes all memory.
    pub(crate) fn analyze<T: Scalar>(
        self,
        matrix: &Matrix<T>,
    ) -> Result<Box<dyn Preconditioner<T>>> {
        Ok(match self {
            Self::None => Box::new(Identity),
            Self::Ilu0 { relaxation } => Box::new(Ilu0::analyze(matrix, relaxation)?),
        })
    }
}

/// `matrix` is always the one that was analysed.
pub(crate) trait Preconditioner<T>: Send + Sync {
    /// Follows the matrix's new values. Returns how many diagonal entries it replaced, if it is
    /// a factorisation.
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>>;

    /// Recovers from an application of which only some launches were queued.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// Queues `output = M^-1 input`, always with the same launches.
    ///
    /// # Safety
    ///
    /// The pointers are to two different vectors on the matrix's device.
    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()>;
}

struct Identity;

impl<T: Scalar> Preconditioner<T> for Identity {
    fn update(&mut self, _: &Matrix<T>) -> Result<Option<usize>> {
        Ok(None)
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let kernel = Scale { input, output, norm: matrix.measures.ptr() };
        // SAFETY: the caller's contract.
        unsafe { matrix.layout.over_rows(kernel).unless(halt).run(&matrix.layout.device) }
    }
}
