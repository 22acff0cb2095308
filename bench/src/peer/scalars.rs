//! Scalar matrices: `csrilu02`, SpSV and SpMV.
//!
//! SAFETY, throughout: as for block matrices.

use std::ffi::c_int;

use axeb::Buffer;

use super::cusparse::{
    ALG_DEFAULT, INDEX_32I, INDEX_BASE_ZERO, NON_TRANSPOSE, NON_UNIT_UPPER, SPMAT_DIAG_TYPE,
    SPMAT_FILL_MODE, SPSV_UPDATE_GENERAL, Shape, UNIT_LOWER, USE_LEVEL,
};
use super::library::{Owned, call};
use super::matrix::Matrix;
use super::{Ilu, Product, Real};
use crate::Result;

/// The descriptors of a matrix, its input `x` and its output `y`, for the generic interface.
pub struct Operands {
    pub matrix: Owned,
    x: Owned,
    y: Owned,
}

impl Operands {
    /// The vectors stand in for the real ones until [`Operands::point_at`].
    #[rustfmt::skip]
    fn new<T: Real>(a: &Matrix<T>, values: &Buffer<T>) -> Result<Self> {
        let (api, (row_starts, columns)) = (&a.api, a.indices());
        let rows = i64::from(a.block_rows);
        let vector = |vector: &Buffer<T>| unsafe {
            let values = vector.ptr().0.cast();
            let create = |out| call!(api, create_dn_vec(out, rows, values, T::DATA_TYPE));
            Owned::new(create, api.destroy_dn_vec)
        };
        let matrix = unsafe {
            let create = |out| call!(api, create_csr(
                out, rows, rows, a.blocks.into(), row_starts.cast(), columns.cast(),
                values.ptr().0.cast(), INDEX_32I, INDEX_32I, INDEX_BASE_ZERO, T::DATA_TYPE,
            ));
            Owned::new(create, api.destroy_sp_mat)?
        };
        Ok(Self { matrix, x: vector(&a.spare)?, y: vector(&a.between)? })
    }

    /// For one triangle of the factor.
    pub fn of_triangle<T: Real>(a: &Matrix<T>, shape: Shape) -> Result<Self> {
        let operands = Self::new(a, &a.factor)?;
        let attributes = [(SPMAT_FILL_MODE, shape.fill_mode), (SPMAT_DIAG_TYPE, shape.diag_type)];
        for (attribute, mut value) in attributes {
            let (matrix, value) = (operands.matrix.raw, (&raw mut value).cast());
            unsafe {
                call!(a.api, sp_mat_set_attribute(matrix, attribute, value, size_of::<c_int>()))?
            };
        }
        Ok(operands)
    }

    fn point_at<T: Real>(&self, a: &Matrix<T>, x: &Buffer<T>, y: &Buffer<T>) -> Result<()> {
        unsafe {
            call!(a.api, dn_vec_set_values(self.x.raw, x.ptr().0.cast()))?;
            call!(a.api, dn_vec_set_values(self.y.raw, y.ptr().0.cast()))
        }
    }
}

pub struct ScalarProduct<'a, T> {
    a: &'a Matrix<T>,
    operands: Operands,
    workspace: Buffer<u8>,
}

impl<'a, T: Real> ScalarProduct<'a, T> {
    #[rustfmt::skip]
    pub fn new(a: &'a Matrix<T>) -> Result<Self> {
        let operands = Operands::new(a, &a.values)?;
        let Operands { matrix, x, y } = &operands;
        let mut bytes = 0;
        unsafe {
            call!(a.api, spmv_buffer_size(
                a.handle.raw, NON_TRANSPOSE, &T::ONE, matrix.raw, x.raw, &T::ZERO, y.raw,
                T::DATA_TYPE, ALG_DEFAULT, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes)?;
            call!(a.api, spmv_preprocess(
                a.handle.raw, NON_TRANSPOSE, &T::ONE, matrix.raw, x.raw, &T::ZERO, y.raw,
                T::DATA_TYPE, ALG_DEFAULT, workspace.ptr().0.cast(),
            ))?;
            Ok(Self { a, operands, workspace })
        }
    }
}

impl<T: Real> Product<T> for ScalarProduct<'_, T> {
    #[rustfmt::skip]
    fn multiply(&self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        self.operands.point_at(self.a, x, y)?;
        let Operands { matrix, x, y } = &self.operands;
        unsafe {
            call!(self.a.api, spmv(
                self.a.handle.raw, NON_TRANSPOSE, &T::ONE, matrix.raw, x.raw, &T::ZERO, y.raw,
                T::DATA_TYPE, ALG_DEFAULT, self.workspace.ptr().0.cast(),
            ))
        }
    }
}

pub struct ScalarIlu<'a, T> {
    a: &'a Matrix<T>,
    info: Owned,
    workspace: Buffer<u8>,
    triangles: [Triangle; 2],
}

impl<'a, T: Real> ScalarIlu<'a, T> {
    #[rustfmt::skip]
    pub fn analyze(a: &'a Matrix<T>) -> Result<Self> {
        let (api, (row_starts, columns)) = (&a.api, a.indices());
        let mut bytes = 0;
        unsafe {
            let info =
                Owned::new(|out| call!(api, create_csrilu02_info(out)), api.destroy_csrilu02_info)?;
            call!(api, csrilu02_buffer_size(
                a.handle.raw, a.block_rows, a.blocks, a.general.raw, a.factor.ptr().0, row_starts,
                columns, info.raw, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes.try_into()?)?;
            call!(api, csrilu02_analysis(
                a.handle.raw, a.block_rows, a.blocks, a.general.raw, a.factor.ptr().0, row_starts,
                columns, info.raw, USE_LEVEL, workspace.ptr().0.cast(),
            ))?;
            let triangle = |shape| Triangle::analyze(a, shape, NON_TRANSPOSE);
            let triangles = [triangle(UNIT_LOWER)?, triangle(NON_UNIT_UPPER)?];
            Ok(Self { a, info, workspace, triangles })
        }
    }
}

impl<T: Real> Ilu<T> for ScalarIlu<'_, T> {
    #[rustfmt::skip]
    fn refactor(&self) -> Result<()> {
        let (a, (row_starts, columns)) = (self.a, self.a.indices());
        a.reset_factor()?;
        unsafe {
            call!(a.api, csrilu02(
                a.handle.raw, a.block_rows, a.blocks, a.general.raw, a.factor.ptr().0, row_starts,
                columns, self.info.raw, USE_LEVEL, self.workspace.ptr().0.cast(),
            ))?;
            // SpSV solves with its own copy of the values.
            for triangle in &self.triangles {
                call!(a.api, spsv_update_matrix(
                    a.handle.raw, triangle.analysis.raw, a.factor.ptr().0.cast(),
                    SPSV_UPDATE_GENERAL,
                ))?;
            }
        }
        Ok(())
    }

    fn apply(&self, d: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        let [lower, upper] = &self.triangles;
        lower.solve(self.a, d, &self.a.between)?;
        upper.solve(self.a, &self.a.between, output)
    }
}

/// One triangle of the factor, analysed.
pub struct Triangle {
    operation: c_int,
    analysis: Owned,
    operands: Operands,
    _workspace: Buffer<u8>,
}

impl Triangle {
    #[rustfmt::skip]
    pub fn analyze<T: Real>(a: &Matrix<T>, shape: Shape, operation: c_int) -> Result<Self> {
        let (api, operands) = (&a.api, Operands::of_triangle(a, shape)?);
        let Operands { matrix, x, y } = &operands;
        let mut bytes = 0;
        unsafe {
            let analysis =
                Owned::new(|out| call!(api, create_spsv_descr(out)), api.destroy_spsv_descr)?;
            call!(api, spsv_buffer_size(
                a.handle.raw, operation, &T::ONE, matrix.raw, x.raw, y.raw, T::DATA_TYPE,
                ALG_DEFAULT, analysis.raw, &mut bytes,
            ))?;
            let workspace = a.workspace(bytes)?;
            call!(api, spsv_analysis(
                a.handle.raw, operation, &T::ONE, matrix.raw, x.raw, y.raw, T::DATA_TYPE,
                ALG_DEFAULT, analysis.raw, workspace.ptr().0.cast(),
            ))?;
            Ok(Self { operation, analysis, operands, _workspace: workspace })
        }
    }

    #[rustfmt::skip]
    pub fn solve<T: Real>(&self, a: &Matrix<T>, b: &Buffer<T>, x: &Buffer<T>) -> Result<()> {
        self.operands.point_at(a, b, x)?;
        let operation = self.operation;
        let Operands { matrix, x, y } = &self.operands;
        unsafe {
            call!(a.api, spsv_solve(
                a.handle.raw, operation, &T::ONE, matrix.raw, x.raw, y.raw, T::DATA_TYPE,
                ALG_DEFAULT, self.analysis.raw,
            ))
        }
    }
}
