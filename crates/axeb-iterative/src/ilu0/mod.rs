//! Block ILU(0): the memory and the launches of the kernels in `axeb_kernels::ilu`.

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
        let layout = &matrix.layout;
        let slack = layout.tiles().map_or(0, |_| layout.values_in(SLACK_SLOTS));
        Ok(Self {
            factor: layout.device.zeros(layout.value_count().saturating_add(slack))?,
            factorization: Factorization::analyze(layout)?,
            sweeps: Sweeps::analyze(layout, relaxation)?,
        })
    }
}

impl<T: Scalar> Preconditioner<T> for Ilu0<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        self.sweeps.reset()?;
        // SAFETY: all was sized for this matrix in `analyze`.
        unsafe { self.factorization.run(matrix, &mut self.factor).map(Some) }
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
