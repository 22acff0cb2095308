//! One cycle of multigrid as a preconditioner.

use axeb_amg::{Finest, Hierarchy, Tuning, Vectors};
use axeb_core::{Result, Scalar};
use axeb_device::Halt;
use axeb_kernels::Ptr;
use axeb_kernels::amg::Rows;
use axeb_kernels::sliced::UnloadValues;

use crate::Multigrid;
use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

/// A hierarchy on the pattern of a matrix, with blocks of any size.
pub(crate) fn hierarchy_on<T: Scalar>(
    matrix: &Matrix<T>,
    block_size: usize,
    recipe: &Multigrid<T>,
) -> Result<Hierarchy<T>> {
    let arrays = matrix.layout.arrays();
    let finest = Finest {
        rows: Rows { starts: arrays.row_starts, columns: arrays.row_columns },
        nodes: matrix.layout.block_rows,
        blocks: matrix.pattern.columns().len(),
        block_size,
        modes: recipe.modes.clone(),
    };
    // SAFETY: a preconditioner is used only with the matrix that was analysed.
    unsafe { Hierarchy::new(&matrix.layout.device, finest, &recipe.cancel) }
}

/// Two vectors in the layout's order.
pub(crate) fn vectors_of<T: Scalar>(
    matrix: &Matrix<T>,
    input: Ptr<T>,
    output: Ptr<T>,
) -> Vectors<T> {
    let arrays = matrix.layout.arrays();
    Vectors { input, weights: None, output, position_of: arrays.position_of, row_at: arrays.row_at }
}

impl<T: Scalar> Preconditioner<T> for Hierarchy<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let kernel = UnloadValues { matrix: matrix.sliced(), target: self.values() };
        // SAFETY: the hierarchy has room for this matrix.
        unsafe { matrix.layout.over_rows(kernel).run(&matrix.layout.device)? };
        let tuning =
            || Ok(matrix.find_asymmetry(true)?.map_or(Tuning::HERMITIAN, |_| Tuning::GENERAL));
        Hierarchy::update(self, tuning).map(|()| None)
    }

    fn hierarchy(&mut self) -> Option<&mut Hierarchy<T>> {
        Some(self)
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { Hierarchy::apply(self, vectors_of(matrix, input, output), halt) }
    }
}
