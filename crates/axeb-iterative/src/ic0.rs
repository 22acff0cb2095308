//! Incomplete Cholesky, with a shift on breakdown.
//!
//! ILU(0) of a Hermitian matrix is `L D L'`. So this is that factor, of `A + shift diag(A)` for the
//! first shift that leaves every block of `D` positive definite.

use axeb_core::{Error, Result, Scalar};
use axeb_device::{Buffer, Halt, Launch};
use axeb_kernels::ilu::FindIndefinite;
use axeb_kernels::sliced::Sliced;
use axeb_kernels::{Ptr, Sums, first_marked};

use crate::ilu0::Ilu0;
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

/// The shift after 0. Each later one is double the last.
const FIRST_SHIFT: f64 = 1e-3;

pub(crate) struct Ic0<T> {
    ilu: Ilu0<T>,
    shift: f64,
    scratch: Buffer<T>,
    result: Buffer<Sums>,
}

impl<T: Scalar> Ic0<T> {
    pub fn analyze(matrix: &Matrix<T>, relaxation: f64) -> Result<Self> {
        let layout = &matrix.layout;
        Ok(Self {
            ilu: Ilu0::analyze(matrix, relaxation)?,
            shift: 0.0,
            scratch: layout.device.zeros(layout.values_in(layout.block_rows))?,
            result: layout.device.zeros(1)?,
        })
    }

    /// An error unless the diagonal blocks are positive definite.
    ///
    /// # Safety
    ///
    /// `layout` is the one that was analysed, and `values` has a block for each slot.
    unsafe fn check_diagonal(&self, layout: &Layout, values: Ptr<T>) -> Result<()> {
        let kernel = FindIndefinite {
            matrix: Sliced { layout: layout.arrays(), values },
            scratch: self.scratch.ptr(),
            result: self.result.ptr(),
        };
        let launch = Launch::new(kernel, layout.block_rows).block_size(layout.block_size);
        // SAFETY: the caller's contract.
        unsafe { launch.run(&layout.device)? };
        let failed = first_marked(self.result.first()?.0[0]);
        failed.map_or(Ok(()), |block_row| Err(Error::IndefiniteBlock { block_row }))
    }

    /// Factors with the current shift. Returns whether no pivot was lost in rounding.
    fn attempt(&mut self, matrix: &Matrix<T>) -> Result<bool> {
        let replaced = self.ilu.factor_shifted(matrix, self.shift)?;
        // SAFETY: the factor has the matrix's layout. It holds `D^-1`, which is definite as `D` is.
        unsafe { self.check_diagonal(&matrix.layout, self.ilu.values())? };
        Ok(replaced == 0)
    }
}

impl<T: Scalar> Preconditioner<T> for Ic0<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        // SAFETY: this matrix was analysed.
        unsafe { self.check_diagonal(&matrix.layout, matrix.values.ptr())? };
        // With this shift a positive definite matrix is diagonally dominant, and cannot fail.
        let sure_shift = matrix.layout.block_rows as f64;
        self.shift = 0.0;
        loop {
            match self.attempt(matrix) {
                Ok(true) => return Ok(Some(0)),
                Err(error) if error.is_device_or_memory() || self.shift > sure_shift => {
                    return Err(error);
                }
                _ => self.shift = FIRST_SHIFT.max(2.0 * self.shift),
            }
        }
    }

    fn reset(&mut self) -> Result<()> {
        self.ilu.reset()
    }

    fn shift(&self) -> Option<f64> {
        Some(self.shift)
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.ilu.apply(matrix, input, output, halt) }
    }
}
