//! Dense matrices.

use std::ffi::c_void;

use axeb::Storage;
use axeb_foreign::{DenseView, Element};

use crate::data::{
    SCALARS, array, axeb_location, axeb_scalar, choice, device_at, is_on_device, size,
};
use crate::handle::Handle;
use crate::options::{Settled, axeb_options};
use crate::solver::axeb_solver;
use crate::status::{Result, axeb_status, bad_input, counting_from, create, given, guard};

/// A dense matrix in the caller's array. Fields that are left 0 mean doubles on the host, column by
/// column and with no gaps.
#[repr(C)]
pub struct axeb_dense {
    /// The number of rows.
    pub rows: i64,
    /// The number of columns.
    pub columns: i64,
    /// The entries.
    pub values: *const c_void,
    /// The scalars from the start of one column to that of the next, or of one row.
    pub stride: i64,
    /// 1 if the entries lie row by row.
    pub is_by_rows: i32,
    /// Their type.
    pub scalar: axeb_scalar,
    /// What pivots, and the rows in messages, count from: 0 or 1.
    pub index_base: i32,
    /// Where the entries are.
    pub location: axeb_location,
}

/// The matrix, its options and its index base. Null options are the defaults.
unsafe fn dense_with_options(
    matrix: *const axeb_dense,
    options: *const axeb_options,
) -> Result<(DenseView, Settled, u32)> {
    let (matrix, defaults) = (given("matrix", matrix)?, axeb_options::default());
    let (options, base) =
        (options.as_ref().unwrap_or(&defaults), choice("index_base", matrix.index_base, &[0, 1])?);
    if options.operator.is_some()
        || options.preconditioner.is_some()
        || !options.vectors()?.is_empty()
    {
        return Err(bad_input(
            "a dense matrix takes no operator, preconditioner, null space or pressure weights"
                .to_owned(),
        ));
    }
    let settled = options.settle(is_on_device(matrix.location)?, base)?;
    let shape = (size("rows", matrix.rows)?, size("columns", matrix.columns)?);
    let given_stride = size("stride", matrix.stride)?;
    let stride = |line: usize| if given_stride == 0 { line } else { given_stride };
    let storages = [Storage::ByColumns(stride(shape.0)), Storage::ByRows(stride(shape.1))];
    let storage = choice("is_by_rows", matrix.is_by_rows, &storages)?;
    let (element, device) = (
        choice("scalar", matrix.scalar, &SCALARS)?,
        device_at(matrix.location, settled.stream.as_ref())?,
    );
    let values = array("values", matrix.values, storage.extent(shape), element, device)?;
    Ok((DenseView { shape, storage, values }, settled, base))
}

/// Factors a square dense matrix, by LU or Cholesky. Updates take values that lie as the first did.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_create_dense(
    matrix: *const axeb_dense,
    options: *const axeb_options,
    solver: *mut *mut axeb_solver,
) -> axeb_status {
    create(solver, || {
        let (view, settled, base) = dense_with_options(matrix, options)?;
        let engine = view.solver(&settled.options).map_err(counting_from(base))?;
        Ok(axeb_solver::new(Handle::of_engine(engine, settled, base)))
    })
}

/// Factors a dense matrix of any shape as LAPACK's getrf does, and writes the result to the host:
/// rows x columns scalars, column by column, and min(rows, columns) pivots. A singular matrix is no
/// error here: U then has 0 on its diagonal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_lu(
    matrix: *const axeb_dense,
    options: *const axeb_options,
    factors: *mut c_void,
    pivots: *mut i32,
) -> axeb_status {
    guard(|| {
        let (view, settled, base) = dense_with_options(matrix, options)?;
        let (rows, columns) = view.shape;
        let mut factors =
            array("factors", factors, rows.saturating_mul(columns), view.values.element(), None)?;
        let mut pivots = array("pivots", pivots.cast(), rows.min(columns), Element::I32, None)?;
        let (packed, mut found, _) = view.lu(&settled.options).map_err(counting_from(base))?;
        found.iter_mut().for_each(|pivot| *pivot += base);
        pivots.copy_from(&array(
            "the pivots",
            found.as_ptr().cast(),
            found.len(),
            Element::I32,
            None,
        )?)?;
        Ok(factors.copy_from(&packed.values)?)
    })
}
