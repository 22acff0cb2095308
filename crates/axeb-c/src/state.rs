//! State vectors and density matrices.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};

use axeb::{C64, Communicator, Device};
use axeb_foreign::{AnyState, Array, ranks_of, with_state};

use crate::data::{SCALARS, array, axeb_location, axeb_scalar, choice, device_at, size};
use crate::distributed::shared;
use crate::gates::{axeb_gate, axeb_gate_sum, axeb_state_kind, qubit_list, state_shape};
use crate::handle::claim;
use crate::options::{Settled, axeb_options};
use crate::status::{Result, axeb_status, create, destroy, given, guard, place, store};

/// The state of some qubits. Qubit 0 is the least significant bit of an amplitude's index.
pub struct axeb_state {
    state: Mutex<AnyState>,
    stream: Option<Device>,
}

/// Claims a state, and checks the arguments of a call that other ranks may be making too.
unsafe fn prepared<'a, R>(
    state: *mut axeb_state,
    check: impl FnOnce() -> Result<R>,
) -> Result<(MutexGuard<'a, AnyState>, R)> {
    let state = claim(&given("state", state)?.state)?;
    shared(Some(&state.ranks()), check()).map(|arguments| (state, arguments))
}

unsafe fn create_on(
    ranks: &Communicator,
    (kind, qubits, scalar): (axeb_state_kind, i32, axeb_scalar),
    options: *const axeb_options,
) -> Result<axeb_state> {
    let check = || {
        let settled = options.as_ref().unwrap_or(&axeb_options::default()).settle(false, 0)?;
        Ok((state_shape(kind, qubits)?, choice("scalar", scalar, &SCALARS)?, settled))
    };
    let (shape, element, Settled { options, stream }) = shared(Some(ranks), check())?;
    Ok(axeb_state { state: Mutex::new(AnyState::new(ranks, shape, element, &options)?), stream })
}

/// Makes the state in which all qubits are 0. The scalar is AXEB_C64 or AXEB_C32. Of the options, which may be
/// null, it takes the stream, "device", "threads" and "gpu-memory". A list of GPUs splits it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_create(
    kind: axeb_state_kind,
    qubits: i32,
    scalar: axeb_scalar,
    options: *const axeb_options,
    state: *mut *mut axeb_state,
) -> axeb_status {
    create(state, || create_on(&Communicator::alone(), (kind, qubits, scalar), options))
}

/// The same, split over a power of two of ranks, whose communicator is given as MPI_Comm_c2f(comm). All
/// make each call on it together, with the same gates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_create_distributed(
    communicator: i32,
    kind: axeb_state_kind,
    qubits: i32,
    scalar: axeb_scalar,
    options: *const axeb_options,
    state: *mut *mut axeb_state,
) -> axeb_status {
    create(state, || create_on(&ranks_of(communicator)?, (kind, qubits, scalar), options))
}

/// Queues a gate. An operator U takes a density matrix X to U X U'.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_apply(
    state: *mut axeb_state,
    gate: *const axeb_gate,
) -> axeb_status {
    guard(|| {
        let (mut state, gate) = prepared(state, || given("gate", gate))?;
        Ok(with_state!(&mut *state, |state| state.apply(&gate.0))?)
    })
}

/// Runs the queue, and waits for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_synchronize(state: *mut axeb_state) -> axeb_status {
    guard(|| Ok(with_state!(&mut *prepared(state, || Ok(()))?.0, |state| state.synchronize())?))
}

/// Drops the queue, and puts all qubits back to 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_reset(state: *mut axeb_state) -> axeb_status {
    guard(|| Ok(with_state!(&mut *prepared(state, || Ok(()))?.0, |state| state.reset())?))
}

/// Gives the 2-norm of the amplitudes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_norm(state: *mut axeb_state, norm: *mut f64) -> axeb_status {
    guard(|| {
        let (mut state, ()) = prepared(state, || place("norm", norm))?;
        store("norm", norm, || Ok(with_state!(&mut *state, |state| state.norm())?))
    })
}

/// Stores a complex number that follows from a state and from one more argument.
unsafe fn measure<R>(
    state: *mut axeb_state,
    value: *mut f64,
    argument: impl FnOnce() -> Result<R>,
    work: impl FnOnce(&mut AnyState, R) -> axeb::Result<C64>,
) -> axeb_status {
    guard(|| {
        let (mut state, argument) =
            prepared(state, || place("value", value).and_then(|()| argument()))?;
        store("value", value.cast(), || Ok(work(&mut state, argument)?))
    })
}

/// Gives <state|other> as two doubles. For density matrices it is trace(state' other).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_inner_product(
    state: *mut axeb_state,
    other: *mut axeb_state,
    value: *mut f64,
) -> axeb_status {
    let other = || (state != other).then(|| claim(&given("other", other)?.state)).transpose();
    measure(state, value, other, |state, other| match other {
        Some(mut other) => state.inner_product(&mut other),
        None => with_state!(state, |state| state.norm()).map(|norm| C64::from(norm * norm)),
    })
}

/// Gives <x|A|x> as two doubles, or for a density matrix trace(A X).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_expectation(
    state: *mut axeb_state,
    gate: *const axeb_gate,
    value: *mut f64,
) -> axeb_status {
    measure(
        state,
        value,
        || given("gate", gate),
        |state, gate| with_state!(state, |state| state.expectation(&gate.0)),
    )
}

/// The same for a sum.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_expectation_of_sum(
    state: *mut axeb_state,
    sum: *const axeb_gate_sum,
    value: *mut f64,
) -> axeb_status {
    measure(
        state,
        value,
        || given("sum", sum),
        |state, sum| with_state!(state, |state| state.expectation_of_sum(&sum.0)),
    )
}

/// Gives the 2^count probabilities of the values of some qubits, of which the first is the least significant bit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_probabilities(
    state: *mut axeb_state,
    qubits: *const i32,
    count: i32,
    probabilities: *mut f64,
) -> axeb_status {
    guard(|| {
        let check = || {
            place("probabilities", probabilities).and_then(|()| qubit_list("qubits", qubits, count))
        };
        let (mut state, qubits) = prepared(state, check)?;
        let found = with_state!(&mut *state, |state| state.probabilities(&qubits))?;
        probabilities.copy_from(found.as_ptr(), found.len());
        Ok(())
    })
}

/// Gives the first of the amplitudes that this rank has, and their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_own_range(
    state: *mut axeb_state,
    first: *mut i64,
    count: *mut i64,
) -> axeb_status {
    guard(|| {
        let range = with_state!(&*claim(&given("state", state)?.state)?, |state| state.own_range());
        store("first", first, || Ok(range.start as i64))?;
        store("count", count, || Ok(range.len() as i64))
    })
}

unsafe fn copy(
    state: *mut axeb_state,
    (first, count): (i64, i64),
    (amplitudes, location): (*const c_void, axeb_location),
    work: impl FnOnce(&mut AnyState, usize, &mut Array) -> axeb::Result<()>,
) -> axeb_status {
    guard(|| {
        let handle = given("state", state)?;
        let element = claim(&handle.state)?.element();
        let (mut state, (first, mut amplitudes)) = prepared(state, || {
            let device = device_at(location, handle.stream.as_ref())?;
            Ok((
                size("first", first)?,
                array("amplitudes", amplitudes, size("count", count)?, element, device)?,
            ))
        })?;
        Ok(work(&mut state, first, &mut amplitudes)?)
    })
}

/// Copies out `count` amplitudes from `first` on. Each rank may name any range, but on a GPU only its own. There
/// the copy is queued on the stream, and not waited for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_read(
    state: *mut axeb_state,
    first: i64,
    count: i64,
    amplitudes: *mut c_void,
    location: axeb_location,
) -> axeb_status {
    copy(state, (first, count), (amplitudes, location), AnyState::read)
}

/// Overwrites amplitudes in the same way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_write(
    state: *mut axeb_state,
    first: i64,
    count: i64,
    amplitudes: *const c_void,
    location: axeb_location,
) -> axeb_status {
    copy(state, (first, count), (amplitudes, location), |state, first, array| {
        state.write(first, array)
    })
}

/// Overwrites `count` amplitudes from `first` on with those of another state from `source_first` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_copy(
    state: *mut axeb_state,
    first: i64,
    count: i64,
    source: *mut axeb_state,
    source_first: i64,
) -> axeb_status {
    guard(|| {
        let (mut state, (first, mut source, range)) = prepared(state, || {
            let (start, count) = (size("source_first", source_first)?, size("count", count)?);
            Ok((
                size("first", first)?,
                claim(&given("source", source)?.state)?,
                start..start + count,
            ))
        })?;
        Ok(state.copy_from(first, &mut source, range)?)
    })
}

/// Frees a state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_state_destroy(state: *mut axeb_state) {
    destroy(state);
}
