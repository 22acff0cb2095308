//! Block matrices: `bsrilu02`, `bsrsv2` and `bsrmv`.
//!
//! SAFETY, throughout: the arrays are those of one valid matrix, vectors have its size, and each
//! workspace has the size that cuSPARSE asked for and lives as long as its analysis.

use axeb::Buffer;

use super::cusparse::{DIRECTION_ROW, NON_TRANSPOSE, NON_UNIT_UPPER, Shape, UNIT_LOWER, USE_LEVEL};
use super::library::{Owned, call};
use super::matrix::{Matrix, new_description};
use super::{Ilu, Product, Real};
use crate::Result;

pub struct BlockProduct<'a, T>(pub &'a Matrix<T>);

impl<T: Real> Product<T> for BlockProduct<'_, T> {
    #[rustfmt::skip]
    fn multiply(&self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        let a = self.0;
        let (row_starts, columns) = a.indices();
        unsafe {
            call!(a.api, bsrmv(
                a.handle.raw, DIRECTION_ROW, NON_TRANSPOSE, a.block_rows, a.block_rows, a.blocks,
                &T::ONE, a.general.raw, a.values.ptr().0, row_starts, columns, a.block_size,
                x.ptr().0, &T::ZERO, y.ptr().0,
            ))
        }
    }
}

pub struct BlockIlu<'a, T> {
    a: &'a Matrix<T>,
    info: Owned,
    workspace: Buffer<u8>,
    lower: Triangle,
    upper: Triangle,
}

impl<'a, T: Real> BlockIlu<'a, T> {
    #[rustfmt::skip]
    pub fn analyze(a: &'a Matrix<T>) -> Result<Self> {
        let (api, (row_starts, columns)) = (&a.api, a.indices());
        let mut bytes = 0;
        unsafe {
            let info =
                Owned::new(|out| call!(api, create_bsrilu02_info(out)), api.destroy_bsrilu02_info)?;
            call!(api, bsrilu02_buffer_size(
                a.handle.raw, DIRECTION_ROW, a.block_rows, a.blocks, a.general.raw,
                a.factor.ptr().0, row_starts, columns, a.block_size, info.raw, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes.try_into()?)?;
            call!(api, bsrilu02_analysis(
                a.handle.raw, DIRECTION_ROW, a.block_rows, a.blocks, a.general.raw,
                a.factor.ptr().0, row_starts, columns, a.block_size, info.raw, USE_LEVEL,
                workspace.ptr().0.cast(),
            ))?;
            let lower = Triangle::analyze(a, UNIT_LOWER)?;
            let upper = Triangle::analyze(a, NON_UNIT_UPPER)?;
            Ok(Self { a, info, workspace, lower, upper })
        }
    }
}

impl<T: Real> Ilu<T> for BlockIlu<'_, T> {
    #[rustfmt::skip]
    fn refactor(&self) -> Result<()> {
        let (a, (row_starts, columns)) = (self.a, self.a.indices());
        a.reset_factor()?;
        unsafe {
            call!(a.api, bsrilu02(
                a.handle.raw, DIRECTION_ROW, a.block_rows, a.blocks, a.general.raw,
                a.factor.ptr().0, row_starts, columns, a.block_size, self.info.raw, USE_LEVEL,
                self.workspace.ptr().0.cast(),
            ))
        }
    }

    fn apply(&self, d: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.lower.solve(self.a, d, &self.a.between)?;
        self.upper.solve(self.a, &self.a.between, output)
    }
}

/// One triangle of the factor, analysed.
struct Triangle {
    description: Owned,
    info: Owned,
    workspace: Buffer<u8>,
}

impl Triangle {
    #[rustfmt::skip]
    fn analyze<T: Real>(a: &Matrix<T>, shape: Shape) -> Result<Self> {
        let (api, (row_starts, columns)) = (&a.api, a.indices());
        let description = new_description(api)?;
        let mut bytes = 0;
        unsafe {
            call!(api, set_mat_fill_mode(description.raw, shape.fill_mode))?;
            call!(api, set_mat_diag_type(description.raw, shape.diag_type))?;
            let info =
                Owned::new(|out| call!(api, create_bsrsv2_info(out)), api.destroy_bsrsv2_info)?;
            call!(api, bsrsv2_buffer_size(
                a.handle.raw, DIRECTION_ROW, NON_TRANSPOSE, a.block_rows, a.blocks, description.raw,
                a.factor.ptr().0, row_starts, columns, a.block_size, info.raw, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes.try_into()?)?;
            call!(api, bsrsv2_analysis(
                a.handle.raw, DIRECTION_ROW, NON_TRANSPOSE, a.block_rows, a.blocks, description.raw,
                a.factor.ptr().0, row_starts, columns, a.block_size, info.raw, USE_LEVEL,
                workspace.ptr().0.cast(),
            ))?;
            Ok(Self { description, info, workspace })
        }
    }

    #[rustfmt::skip]
    fn solve<T: Real>(&self, a: &Matrix<T>, rhs: &Buffer<T>, x: &Buffer<T>) -> Result<()> {
        let (row_starts, columns) = a.indices();
        unsafe {
            call!(a.api, bsrsv2_solve(
                a.handle.raw, DIRECTION_ROW, NON_TRANSPOSE, a.block_rows, a.blocks, &T::ONE,
                self.description.raw, a.factor.ptr().0, row_starts, columns, a.block_size,
                self.info.raw, rhs.ptr().0, x.ptr().0, USE_LEVEL, self.workspace.ptr().0.cast(),
            ))
        }
    }
}
