//! A preconditioner for the caller's own Krylov method.

use std::ffi::c_void;

use axeb::Part;
use axeb_foreign::{Kind, Request};

use crate::data::{axeb_location, axeb_matrix};
use crate::handle::Handle;
use crate::options::axeb_options;
use crate::status::{axeb_status, create, destroy, given, guard};

/// A preconditioner of a matrix.
pub struct axeb_preconditioner(Handle);

/// Analyses and factors a matrix: by block ILU(0), unless the option "precond" names another.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_preconditioner_create(
    matrix: *const axeb_matrix,
    options: *const axeb_options,
    preconditioner: *mut *mut axeb_preconditioner,
) -> axeb_status {
    create(preconditioner, || {
        Handle::of_matrix(Kind::Preconditioner, matrix, options).map(axeb_preconditioner)
    })
}

/// Takes new values, in the order of the first, and factors them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_preconditioner_update(
    preconditioner: *mut axeb_preconditioner,
    values: *const c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| given("preconditioner", preconditioner)?.0.update(values, location, None))
}

/// As axeb_solver_set_pressure_weights.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_preconditioner_set_pressure_weights(
    preconditioner: *mut axeb_preconditioner,
    weights: *const c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| given("preconditioner", preconditioner)?.0.set_pressure_weights(weights, location))
}

/// x = inv(M) b, for `count` columns. x may be b. On a GPU it is queued on the stream, and not waited for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_preconditioner_apply(
    preconditioner: *mut axeb_preconditioner,
    b: *const c_void,
    x: *mut c_void,
    count: i64,
    location: axeb_location,
) -> axeb_status {
    guard(|| {
        given("preconditioner", preconditioner)?.0.solve(
            b,
            x,
            count,
            location,
            Request::Solve(Part::Whole),
        )
    })
}

/// Frees a preconditioner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_preconditioner_destroy(preconditioner: *mut axeb_preconditioner) {
    destroy(preconditioner);
}
