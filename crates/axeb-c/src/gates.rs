//! Gates, and sums of them.

use std::ffi::c_void;

use axeb::{C64, Gate, GateSum, StateKind};
use axeb_foreign::{Callback, Element, GateForm, Kind, qubits_of};

use crate::data::{SCALARS, array, axeb_scalar, choice, size};
use crate::handle::Handle;
use crate::options::axeb_options;
use crate::solver::axeb_solver;
use crate::status::{Result, axeb_status, bad_input, create, destroy, given, given_mut, guard};

/// What the entries of a gate on k targets are. Matrices are given row by row.
pub type axeb_gate_form = i32;
/// A matrix of 2^k rows.
pub const AXEB_DENSE_GATE: axeb_gate_form = 0;
/// A diagonal of 2^k entries.
pub const AXEB_DIAGONAL_GATE: axeb_gate_form = 1;
/// A diagonal with an entry for each basis state. It takes no targets or controls.
pub const AXEB_WHOLE_DIAGONAL_GATE: axeb_gate_form = 2;
/// A matrix of 4^k rows, on the stacked columns of a density matrix. It takes no controls.
pub const AXEB_SUPEROPERATOR: axeb_gate_form = 3;
/// The same from Kraus matrices of 2^k rows, one after another.
pub const AXEB_KRAUS: axeb_gate_form = 4;

/// What the amplitudes of n qubits stand for.
pub type axeb_state_kind = i32;
/// A vector of 2^n.
pub const AXEB_STATE_VECTOR: axeb_state_kind = 0;
/// A matrix of 2^n rows, column after column.
pub const AXEB_DENSITY_MATRIX: axeb_state_kind = 1;

/// An operator on some qubits.
pub struct axeb_gate(pub(crate) Gate);

/// A sum of gates: an observable, or the A of a solver.
pub struct axeb_gate_sum(pub(crate) GateSum);

pub(crate) fn state_shape(kind: axeb_state_kind, qubits: i32) -> Result<(StateKind, usize)> {
    let kind = choice("kind", kind, &[StateKind::Vector, StateKind::DensityMatrix])?;
    Ok((kind, size("qubits", qubits.into())?))
}

pub(crate) unsafe fn qubit_list(name: &str, first: *const i32, count: i32) -> Result<Vec<usize>> {
    let list = match size("a count of qubits", count.into())? {
        0 => &[],
        count => std::slice::from_raw_parts(given(name, first).map(|_| first)?, count),
    };
    Ok(qubits_of(list.iter().map(|&qubit| qubit.into()))?)
}

/// Copies `length` complex entries from the host, each a pair of doubles. targets[0] is the least significant
/// bit of their index. The gate acts only where all controls are 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gate_create(
    form: axeb_gate_form,
    entries: *const c_void,
    length: i64,
    targets: *const i32,
    target_count: i32,
    controls: *const i32,
    control_count: i32,
    gate: *mut *mut axeb_gate,
) -> axeb_status {
    create(gate, || {
        let entries = array("entries", entries, size("length", length)?, Element::C64, None)?;
        let targets = qubit_list("targets", targets, target_count)?;
        let controls = qubit_list("controls", controls, control_count)?;
        Ok(axeb_gate(choice("form", form, &GateForm::ALL)?.gate(&entries, &targets, &controls)?))
    })
}

/// Frees a gate. States and sums keep what they need of it. A wide gate has memory on the stream of the state
/// that it was last applied to, so that stream must outlive it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gate_destroy(gate: *mut axeb_gate) {
    destroy(gate);
}

/// Makes a sum with no terms yet, on states of this kind and size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gate_sum_create(
    kind: axeb_state_kind,
    qubits: i32,
    sum: *mut *mut axeb_gate_sum,
) -> axeb_status {
    create(sum, || {
        let (kind, qubits) = state_shape(kind, qubits)?;
        Ok(axeb_gate_sum(GateSum::new(kind, qubits)?))
    })
}

/// Adds (re + i im) times a gate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gate_sum_add(
    sum: *mut axeb_gate_sum,
    re: f64,
    im: f64,
    gate: *const axeb_gate,
) -> axeb_status {
    guard(|| Ok(given_mut("sum", sum)?.0.add(C64::new(re, im), &given("gate", gate)?.0)?))
}

/// Frees a sum.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_gate_sum_destroy(sum: *mut axeb_gate_sum) {
    destroy(sum);
}

/// Makes a matrix-free solver whose A is the sum as it now stands. The scalar is AXEB_C64 or AXEB_C32. The
/// options may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_create_from_gates(
    sum: *const axeb_gate_sum,
    scalar: axeb_scalar,
    options: *const axeb_options,
    solver: *mut *mut axeb_solver,
) -> axeb_status {
    create(solver, || {
        let (sum, element) = (&given("sum", sum)?.0, choice("scalar", scalar, &SCALARS)?);
        let mut options = options.as_ref().cloned().unwrap_or_default();
        if options.operator.is_some() {
            return Err(bad_input("the options have an operator of their own".to_owned()));
        }
        let settled = options.settle(false, 0)?;
        options.operator = Some(Callback::of_sum(sum, element)?);
        Handle::new(Kind::Solver, (sum.rows(), element), None, Some(&options), settled)
            .map(axeb_solver::new)
    })
}
