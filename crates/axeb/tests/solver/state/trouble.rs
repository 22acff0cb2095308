//! Bad gates, too little memory, and cancelled work.

use axeb::{Budget, C64, ErrorKind, Gate, GateSum, Options, Random, State, StateKind};

use super::{Plain, assert_close, scramble};
use crate::{ALL, GPUS, Target, tests};

tests! {
    ALL => [
        bad_gates_are_refused_and_change_nothing,
        a_state_that_cannot_fit_is_refused,
        a_cancelled_state_goes_on_where_it_stopped,
    ],
    GPUS => [a_wide_gate_without_memory_changes_nothing],
}

#[track_caller]
fn assert_refused<R>(result: axeb::Result<R>, words: &str) {
    let error = result.err().expect("it should have been refused");
    assert!(error.kind() == ErrorKind::BadInput && error.to_string().contains(words), "{error}");
}

fn bad_gates_are_refused_and_change_nothing(target: Target) {
    let ones = |len| vec![C64::ONE; len];
    let small = || Gate::dense(ones(4), &[1]).unwrap();
    let channel = || Gate::superoperator(ones(16), &[1]).unwrap();
    assert_refused(Gate::dense(ones(16), &[2, 2]), "qubit 2 is named twice");
    assert_refused(small().controlled(&[0, 1]), "qubit 1 is named twice");
    assert_refused(Gate::dense(ones(4), &[0, 1]), "a matrix on 2 qubits has 16 entries, not 4");
    assert_refused(Gate::diagonal(ones(4), &[0]), "a diagonal on 1 qubit has 2 entries, not 4");
    assert_refused(Gate::dense(ones(1), &[]), "at least one target");
    assert_refused(Gate::dense(ones(4), &[usize::MAX]), "out of range");
    assert_refused(Gate::dense(ones(4), &Vec::from_iter(0..40)), "entries, not 4");
    assert_refused(
        Gate::diagonal([C64::ONE, f64::NAN.into()], &[0]),
        "entry 1 of a diagonal is not finite",
    );
    assert_refused(Gate::whole_diagonal(ones(6)), "not 6");
    assert_refused(
        Gate::kraus(&[ones(4), ones(3)], &[0]),
        "a Kraus matrix on 1 qubit has 4 entries, not 3",
    );
    assert_refused(channel().controlled(&[0]), "takes no controls");

    let mut state = State::<C64>::new(3, &target.options()).unwrap();
    let mut matrix = State::<C64>::density_matrix(3, &target.options()).unwrap();
    let before = scramble(&mut state, &mut Random::new(1));
    assert_refused(
        state.apply(&small().controlled(&[3]).unwrap()),
        "qubit 3 is out of range: the state has 3",
    );
    assert_refused(state.apply(&channel()), "needs a density matrix");
    assert_refused(state.apply(&Gate::whole_diagonal(ones(4)).unwrap()), "for a state of 2 qubits");
    assert_refused(state.probabilities(&[1, 1]), "named twice");
    assert_refused(state.write(7, &ones(2)), "7..9 are outside");
    assert_refused(state.write(0, &[C64::ONE, f64::INFINITY.into()]), "not finite");
    assert_refused(state.copy_from(0, &mut matrix, 0..9), "outside");
    assert_refused(state.inner_product(&mut matrix), "with a density matrix of 3 qubits");
    assert_refused(
        state.expectation_of_sum(&GateSum::new(StateKind::Vector, 2).unwrap()),
        "is for 2 qubits",
    );
    assert_refused(matrix.expectation(&channel()), "no expectation value");
    assert_eq!(state.to_vec().unwrap(), before);

    let (devices, options) = (target.devices::<4>(), Options::default());
    let mut split = State::<C64>::on_devices(&devices, StateKind::Vector, 3, &options).unwrap();
    assert_refused(
        split.apply(&Gate::dense(ones(16), &[0, 1]).unwrap()),
        "each device or rank has only 1",
    );
    assert_refused(State::<C64>::on_devices(&devices, StateKind::Vector, 2, &options), "too few");
    assert_refused(State::<C64>::new(0, &options), "from 1 to 50 qubits");
    assert_refused(State::<C64>::density_matrix(26, &options), "from 1 to 25 qubits");
}

fn a_state_that_cannot_fit_is_refused(target: Target) {
    let error = State::<C64>::new(45, &target.options()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
}

fn a_wide_gate_without_memory_changes_nothing(target: Target) {
    let (random, mut state) =
        (&mut Random::new(2), State::<C64>::new(10, &target.options()).unwrap());
    let (before, gate) = (scramble(&mut state, random), Plain::random(random, 10, [9, 0], false));
    let device = &state.devices()[0];
    device.set_budget(Budget::of_bytes(2 << 20)).unwrap();
    assert_eq!(state.apply(&gate.gate()).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(state.to_vec().unwrap(), before);
    device.set_budget(Budget::default()).unwrap();
    state.apply(&gate.gate()).unwrap();
    assert_close(&state.to_vec().unwrap(), &gate.times(&before));
    assert!(device.memory_use().scratch_bytes > 0);
}

fn a_cancelled_state_goes_on_where_it_stopped(target: Target) {
    let (random, options) = (&mut Random::new(3), target.options());
    let mut state = State::<C64>::new(8, &options).unwrap();
    let mut expected = scramble(&mut state, random);
    for gate in Plain::circuit(random, 8, 3, 20) {
        state.apply(&gate.gate()).unwrap();
        expected = gate.times(&expected);
    }
    options.cancel.cancel();
    assert!(state.norm().unwrap_err().is_cancelled());
    options.cancel.reset();
    assert_close(&state.to_vec().unwrap(), &expected);
}
