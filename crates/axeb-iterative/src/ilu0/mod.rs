//! Block ILU(0) and DILU: the memory and the launches of the kernels in `axeb_kernels::ilu`.

mod factorization;
mod sweeps;

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Halt};
use axeb_kernels::Ptr;
use axeb_kernels::ilu::SLACK_SLOTS;

use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;
use factorization::Factorization;
use sweeps::Sweeps;

pub(crate) struct Ilu0<T> {
    factor: Buffer<T>,
    factorization: Factorization<T>,
    sweeps: Sweeps<T>,
}

impl<T: Scalar> Ilu0<T> {
    pub fn analyze(matrix: &Matrix<T>, relaxation: f64) -> Result<Self> {
        Self::new(matrix, relaxation, false)
    }

    /// DILU.
    pub fn analyze_diagonal_only(matrix: &Matrix<T>, relaxation: f64) -> Result<Self> {
        Self::new(matrix, relaxation, true)
    }

    fn new(matrix: &Matrix<T>, relaxation: f64, diagonal_only: bool) -> Result<Self> {
        let layout = &matrix.layout;
        let slack = layout.tiles().map_or(0, |_| layout.values_in(SLACK_SLOTS));
        Ok(Self {
            factor: layout.device.zeros(layout.value_count().saturating_add(slack))?,
            factorization: Factorization::analyze(layout, diagonal_only)?,
            sweeps: Sweeps::analyze(layout, relaxation)?,
        })
    }

    /// Factors the analysed matrix with its diagonal blocks times `1 + shift`. Returns how many
    /// diagonal entries were replaced.
    pub fn factor_shifted(&mut self, matrix: &Matrix<T>, shift: f64) -> Result<usize> {
        self.sweeps.reset()?;
        // SAFETY: all was sized for this matrix in `new`.
        unsafe { self.factorization.run(matrix, shift, &mut self.factor) }
    }

    /// The factor, in the matrix's layout.
    pub fn values(&self) -> Ptr<T> {
        self.factor.ptr()
    }
}

impl<T: Scalar> Preconditioner<T> for Ilu0<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        self.factor_shifted(matrix, 0.0).map(Some)
    }

    fn reset(&mut self) -> Result<()> {
        self.sweeps.reset()
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract, and as above.
        unsafe { self.sweeps.run(&matrix.layout, self.factor.ptr(), [input, output], halt) }
    }
}
