//! The part of `cusparse.h` that is used, as of CUDA 13.0.

use std::ffi::{c_int, c_void};

use super::Real;
use super::library::{self, Opaque, functions};
use crate::Result;

pub const NON_TRANSPOSE: c_int = 0;
pub const TRANSPOSE: c_int = 1;
pub const ORDER_COLUMN: c_int = 1;
pub const ORDER_ROW: c_int = 2;
pub const DIRECTION_ROW: c_int = 0;
pub const USE_LEVEL: c_int = 1;
pub const INDEX_32I: c_int = 2;
pub const INDEX_BASE_ZERO: c_int = 0;
pub const SPMAT_FILL_MODE: c_int = 0;
pub const SPMAT_DIAG_TYPE: c_int = 1;
pub const ALG_DEFAULT: c_int = 0;
pub const SPSV_UPDATE_GENERAL: c_int = 0;

/// A `cusparseFillMode_t` with a `cusparseDiagType_t`.
#[derive(Clone, Copy)]
pub struct Shape {
    pub fill_mode: c_int,
    pub diag_type: c_int,
}

pub const UNIT_LOWER: Shape = Shape { fill_mode: 0, diag_type: 1 };
pub const NON_UNIT_LOWER: Shape = Shape { fill_mode: 0, diag_type: 0 };
pub const NON_UNIT_UPPER: Shape = Shape { fill_mode: 1, diag_type: 0 };

impl<T: Real> Cusparse<T> {
    pub fn load() -> Result<Self> {
        // The loader may not find this dependency alone. If it is missing, the next load fails.
        let _ = library::open("libnvJitLink.so.13");
        Self::find_in(library::open("libcusparse.so.12")?)
    }
}

functions! {
    /// cuSPARSE in the precision `T`.
    Cusparse {
        create = "cusparseCreate"(handle: *mut Opaque);
        destroy = "cusparseDestroy"(handle: Opaque);

        create_mat_descr = "cusparseCreateMatDescr"(descr: *mut Opaque);
        destroy_mat_descr = "cusparseDestroyMatDescr"(descr: Opaque);
        set_mat_fill_mode = "cusparseSetMatFillMode"(descr: Opaque, fill_mode: c_int);
        set_mat_diag_type = "cusparseSetMatDiagType"(descr: Opaque, diag_type: c_int);

        bsrmv = "cusparse?bsrmv"(
            handle: Opaque, direction: c_int, operation: c_int, mb: c_int, nb: c_int, nnzb: c_int,
            alpha: *const T, descr: Opaque, values: *const T, row_starts: *const c_int,
            columns: *const c_int, block_size: c_int, x: *const T, beta: *const T, y: *mut T,
        );

        create_bsrilu02_info = "cusparseCreateBsrilu02Info"(info: *mut Opaque);
        destroy_bsrilu02_info = "cusparseDestroyBsrilu02Info"(info: Opaque);
        bsrilu02_buffer_size = "cusparse?bsrilu02_bufferSize"(
            handle: Opaque, direction: c_int, mb: c_int, nnzb: c_int, descr: Opaque,
            values: *mut T, row_starts: *const c_int, columns: *const c_int, block_size: c_int,
            info: Opaque, bytes: *mut c_int,
        );
        bsrilu02_analysis = "cusparse?bsrilu02_analysis"(
            handle: Opaque, direction: c_int, mb: c_int, nnzb: c_int, descr: Opaque,
            values: *mut T, row_starts: *const c_int, columns: *const c_int, block_size: c_int,
            info: Opaque, policy: c_int, buffer: *mut c_void,
        );
        bsrilu02 = "cusparse?bsrilu02"(
            handle: Opaque, direction: c_int, mb: c_int, nnzb: c_int, descr: Opaque,
            values: *mut T, row_starts: *const c_int, columns: *const c_int, block_size: c_int,
            info: Opaque, policy: c_int, buffer: *mut c_void,
        );

        create_bsrsv2_info = "cusparseCreateBsrsv2Info"(info: *mut Opaque);
        destroy_bsrsv2_info = "cusparseDestroyBsrsv2Info"(info: Opaque);
        bsrsv2_buffer_size = "cusparse?bsrsv2_bufferSize"(
            handle: Opaque, direction: c_int, operation: c_int, mb: c_int, nnzb: c_int,
            descr: Opaque, values: *mut T, row_starts: *const c_int, columns: *const c_int,
            block_size: c_int, info: Opaque, bytes: *mut c_int,
        );
        bsrsv2_analysis = "cusparse?bsrsv2_analysis"(
            handle: Opaque, direction: c_int, operation: c_int, mb: c_int, nnzb: c_int,
            descr: Opaque, values: *const T, row_starts: *const c_int, columns: *const c_int,
            block_size: c_int, info: Opaque, policy: c_int, buffer: *mut c_void,
        );
        bsrsv2_solve = "cusparse?bsrsv2_solve"(
            handle: Opaque, direction: c_int, operation: c_int, mb: c_int, nnzb: c_int,
            alpha: *const T, descr: Opaque, values: *const T, row_starts: *const c_int,
            columns: *const c_int, block_size: c_int, info: Opaque, rhs: *const T, x: *mut T,
            policy: c_int, buffer: *mut c_void,
        );

        create_csrilu02_info = "cusparseCreateCsrilu02Info"(info: *mut Opaque);
        destroy_csrilu02_info = "cusparseDestroyCsrilu02Info"(info: Opaque);
        csrilu02_buffer_size = "cusparse?csrilu02_bufferSize"(
            handle: Opaque, m: c_int, nnz: c_int, descr: Opaque, values: *mut T,
            row_starts: *const c_int, columns: *const c_int, info: Opaque, bytes: *mut c_int,
        );
        csrilu02_analysis = "cusparse?csrilu02_analysis"(
            handle: Opaque, m: c_int, nnz: c_int, descr: Opaque, values: *const T,
            row_starts: *const c_int, columns: *const c_int, info: Opaque, policy: c_int,
            buffer: *mut c_void,
        );
        csrilu02 = "cusparse?csrilu02"(
            handle: Opaque, m: c_int, nnz: c_int, descr: Opaque, values: *mut T,
            row_starts: *const c_int, columns: *const c_int, info: Opaque, policy: c_int,
            buffer: *mut c_void,
        );

        create_csr = "cusparseCreateCsr"(
            matrix: *mut Opaque, rows: i64, column_count: i64, nnz: i64, row_starts: *mut c_void,
            columns: *mut c_void, values: *mut c_void, row_start_type: c_int, column_type: c_int,
            index_base: c_int, value_type: c_int,
        );
        destroy_sp_mat = "cusparseDestroySpMat"(matrix: Opaque);
        sp_mat_set_attribute = "cusparseSpMatSetAttribute"(
            matrix: Opaque, attribute: c_int, data: *mut c_void, bytes: usize,
        );
        create_dn_vec = "cusparseCreateDnVec"(
            vector: *mut Opaque, len: i64, values: *mut c_void, value_type: c_int,
        );
        destroy_dn_vec = "cusparseDestroyDnVec"(vector: Opaque);
        dn_vec_set_values = "cusparseDnVecSetValues"(vector: Opaque, values: *mut c_void);

        spmv_buffer_size = "cusparseSpMV_bufferSize"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            beta: *const T, y: Opaque, compute_type: c_int, algorithm: c_int, bytes: *mut usize,
        );
        spmv_preprocess = "cusparseSpMV_preprocess"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            beta: *const T, y: Opaque, compute_type: c_int, algorithm: c_int, buffer: *mut c_void,
        );
        spmv = "cusparseSpMV"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            beta: *const T, y: Opaque, compute_type: c_int, algorithm: c_int, buffer: *mut c_void,
        );

        create_spsv_descr = "cusparseSpSV_createDescr"(descr: *mut Opaque);
        destroy_spsv_descr = "cusparseSpSV_destroyDescr"(descr: Opaque);
        spsv_buffer_size = "cusparseSpSV_bufferSize"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            y: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque, bytes: *mut usize,
        );
        spsv_analysis = "cusparseSpSV_analysis"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            y: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque, buffer: *mut c_void,
        );
        spsv_solve = "cusparseSpSV_solve"(
            handle: Opaque, operation: c_int, alpha: *const T, matrix: Opaque, x: Opaque,
            y: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque,
        );
        spsv_update_matrix = "cusparseSpSV_updateMatrix"(
            handle: Opaque, descr: Opaque, values: *mut c_void, part: c_int,
        );

        create_dn_mat = "cusparseCreateDnMat"(
            matrix: *mut Opaque, rows: i64, columns: i64, stride: i64, values: *mut c_void,
            value_type: c_int, order: c_int,
        );
        destroy_dn_mat = "cusparseDestroyDnMat"(matrix: Opaque);
        create_spsm_descr = "cusparseSpSM_createDescr"(descr: *mut Opaque);
        destroy_spsm_descr = "cusparseSpSM_destroyDescr"(descr: Opaque);
        spsm_buffer_size = "cusparseSpSM_bufferSize"(
            handle: Opaque, operation: c_int, b_operation: c_int, alpha: *const T, matrix: Opaque,
            b: Opaque, x: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque,
            bytes: *mut usize,
        );
        spsm_analysis = "cusparseSpSM_analysis"(
            handle: Opaque, operation: c_int, b_operation: c_int, alpha: *const T, matrix: Opaque,
            b: Opaque, x: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque,
            buffer: *mut c_void,
        );
        spsm_solve = "cusparseSpSM_solve"(
            handle: Opaque, operation: c_int, b_operation: c_int, alpha: *const T, matrix: Opaque,
            b: Opaque, x: Opaque, compute_type: c_int, algorithm: c_int, descr: Opaque,
        );
    }
}
