//! A solver that is analysed once and used many times.

use std::ffi::{CString, c_char, c_void};
use std::sync::Mutex;

use axeb::Part;
use axeb_core::lock;
use axeb_foreign::{Kind, Request};
use serde_json::{Value, json};

use crate::data::{SCALARS, axeb_location, axeb_matrix, axeb_operation, axeb_scalar, choice, size};
use crate::handle::Handle;
use crate::options::axeb_options;
use crate::status::{
    Result, axeb_status, bad_input, c_string, create, destroy, given, guard, store, text,
};

/// A matrix, analysed and factored.
pub struct axeb_solver {
    pub(crate) handle: Handle,
    /// What was last given out of the report.
    text: Mutex<CString>,
}

impl axeb_solver {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, text: Mutex::default() }
    }

    /// An empty name is the whole report.
    fn field(&self, name: &str) -> Result<Value> {
        let report = json!(self.handle.engine()?.report());
        let found = name.split_terminator('.').try_fold(&report, |object, key| object.get(key));
        found.cloned().ok_or_else(|| bad_input(format!("the report has no field {name:?}")))
    }
}

/// Analyses and factors a matrix. The options may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_create(
    matrix: *const axeb_matrix,
    options: *const axeb_options,
    solver: *mut *mut axeb_solver,
) -> axeb_status {
    create(solver, || Handle::of_matrix(Kind::Solver, matrix, options).map(axeb_solver::new))
}

/// Makes a solver from the operator of the options, with no matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_create_matrix_free(
    rows: i64,
    scalar: axeb_scalar,
    options: *const axeb_options,
    solver: *mut *mut axeb_solver,
) -> axeb_status {
    create(solver, || {
        let (vector, options) = (
            (size("rows", rows)?, choice("scalar", scalar, &SCALARS)?),
            given("options", options)?,
        );
        Handle::new(Kind::Solver, vector, None, Some(options), options.settle(false, 0)?)
            .map(axeb_solver::new)
    })
}

/// Takes new values, in the order of the first, and factors them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_update(
    solver: *mut axeb_solver,
    values: *const c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| given("solver", solver)?.handle.update(values, location, None))
}

/// axeb_solver_update for A + shift I.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_update_shifted(
    solver: *mut axeb_solver,
    values: *const c_void,
    location: axeb_location,
    shift: f64,
) -> axeb_status {
    guard(|| given("solver", solver)?.handle.update(values, location, Some(shift)))
}

/// Gives cpr the weight of each equation in its cell's pressure equation, from the next update on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_set_pressure_weights(
    solver: *mut axeb_solver,
    weights: *const c_void,
    location: axeb_location,
) -> axeb_status {
    guard(|| given("solver", solver)?.handle.set_pressure_weights(weights, location))
}

/// Solves A x = b for `count` columns that follow one another, and checks each. x may be b.
/// It returns when x is ready, also on a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_solve(
    solver: *mut axeb_solver,
    b: *const c_void,
    x: *mut c_void,
    count: i64,
    location: axeb_location,
) -> axeb_status {
    guard(|| {
        given("solver", solver)?.handle.solve(b, x, count, location, Request::Solve(Part::Whole))
    })
}

/// axeb_solver_solve, starting from what x holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_solve_from(
    solver: *mut axeb_solver,
    b: *const c_void,
    x: *mut c_void,
    count: i64,
    location: axeb_location,
) -> axeb_status {
    guard(|| given("solver", solver)?.handle.solve(b, x, count, location, Request::Improve))
}

/// axeb_solver_solve with the transpose or the adjoint, by a complete factor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_solve_with(
    solver: *mut axeb_solver,
    operation: axeb_operation,
    b: *const c_void,
    x: *mut c_void,
    count: i64,
    location: axeb_location,
) -> axeb_status {
    guard(|| {
        let part = choice("operation", operation, &[Part::Whole, Part::Transpose, Part::Adjoint])?;
        given("solver", solver)?.handle.solve(b, x, count, location, Request::Solve(part))
    })
}

/// Ends the call that is running, or else the next. Any thread may call it at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_cancel(solver: *mut axeb_solver) -> axeb_status {
    guard(|| given("solver", solver).map(|solver| solver.handle.cancel.cancel()))
}

/// A number of the report, such as "iterations", "relative_residual" or "ms.solve". True is 1, false
/// is 0, and a field that does not apply is NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_report_number(
    solver: *mut axeb_solver,
    name: *const c_char,
    value: *mut f64,
) -> axeb_status {
    let number = || match given("solver", solver)?.field(text("name", name)?)? {
        Value::Null => Ok(f64::NAN),
        Value::Bool(flag) => Ok(f64::from(flag)),
        other => {
            other.as_f64().ok_or_else(|| bad_input(format!("the field is {other}, not a number")))
        }
    };
    guard(|| store("value", value, number))
}

/// A field of the report as text, such as "method" or "why", or with the name "" the whole as JSON.
/// It lasts until the next call of this function on the solver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_report_text(
    solver: *mut axeb_solver,
    name: *const c_char,
    value: *mut *const c_char,
) -> axeb_status {
    let field = || {
        let solver = given("solver", solver)?;
        let (field, mut kept) = (solver.field(text("name", name)?)?, lock(&solver.text));
        *kept = c_string(&field.as_str().map_or_else(|| field.to_string(), str::to_owned));
        Ok(kept.as_ptr())
    };
    guard(|| store("value", value, field))
}

/// Frees a solver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_destroy(solver: *mut axeb_solver) {
    destroy(solver);
}
