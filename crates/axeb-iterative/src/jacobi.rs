//! Jacobi and block Jacobi.

use axeb_core::{Error, Result, Scalar};
use axeb_device::{Buffer, Halt, Launch};
use axeb_kernels::ilu::{ApplyDiagonal, Factor, InvertDiagonal};
use axeb_kernels::krylov::Preconditioned;
use axeb_kernels::{Ptr, Sums, first_marked};

use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

pub(crate) struct Jacobi<T> {
    /// Of the inverses: the matrix's, or 1.
    block_size: usize,
    relaxation: f64,
    takes_moduli: bool,
    inverses: Buffer<T>,
    scratch: Buffer<T>,
    result: Buffer<Sums>,
}

impl<T: Scalar> Jacobi<T> {
    pub fn analyze(matrix: &Matrix<T>, relaxation: f64, takes_moduli: bool) -> Result<Self> {
        let (layout, device) = (&matrix.layout, &matrix.layout.device);
        let block_size = if takes_moduli { 1 } else { layout.block_size };
        let scratch_each = if block_size > 1 { Factor::<T>::scratch_len(block_size) } else { 0 };
        Ok(Self {
            block_size,
            relaxation,
            takes_moduli,
            inverses: device.zeros(layout.rows().saturating_mul(block_size))?,
            scratch: device.zeros(layout.block_rows.saturating_mul(scratch_each))?,
            result: device.zeros(1)?,
        })
    }

    /// As in [`InvertDiagonal`].
    pub fn inverses(&self) -> Ptr<T> {
        self.inverses.ptr()
    }
}

impl<T: Scalar> Preconditioner<T> for Jacobi<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let layout = &matrix.layout;
        let kernel = InvertDiagonal {
            matrix: matrix.sliced(),
            weights: matrix.weights.ptr(),
            rows: layout.rows(),
            relaxation: self.relaxation,
            takes_moduli: self.takes_moduli,
            scratch: self.scratch.ptr(),
            inverses: self.inverses.ptr(),
            result: self.result.ptr(),
        };
        let launch = Launch::new(kernel, layout.rows() / self.block_size);
        // SAFETY: all was sized for this matrix in `analyze`.
        unsafe { launch.block_size(layout.block_size).run(&layout.device)? };
        let Sums([singular, replaced, ..]) = self.result.first()?;
        match first_marked(singular) {
            Some(block_row) => Err(Error::SingularBlock { block_row }),
            None => Ok(Some(replaced as usize)),
        }
    }

    fn in_passing(&self, _: &Matrix<T>) -> Option<Preconditioned<T>> {
        (self.block_size == 1).then(|| Preconditioned::by_diagonal(self.inverses.ptr()))
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let rows = matrix.layout.rows();
        let kernel = ApplyDiagonal { inverses: self.inverses.ptr(), rows, input, output };
        let launch = Launch::new(kernel, rows).block_size(self.block_size).unless(halt);
        // SAFETY: the caller's contract, and as above.
        unsafe { launch.run(&matrix.layout.device) }
    }
}
