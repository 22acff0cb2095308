//! What is read off a state, and sums of gates.

use axeb::{C32, C64, Extras, GateSum, Method, Options, Random, Solver, State, StateKind};

use super::{Plain, assert_close, bits_of, check_circuit, distinct, dot, scramble, unit_vector};
use crate::{ALL, Target, on, tests};

tests! {
    ALL => [
        a_state_starts_at_zero,
        norms_probabilities_and_expectations_match_the_oracle,
        any_range_of_amplitudes_is_copied,
        a_sum_of_gates_is_an_operator_for_krylov_methods,
    ],
}

fn a_state_starts_at_zero(target: Target) {
    let zero = |len| Vec::from_iter((0..len).map(|index| C64::from(f64::from(index == 0))));
    let mut matrix = State::<C32>::density_matrix(3, &target.options()).unwrap();
    assert_close(&matrix.to_vec().unwrap(), &zero(64));
    let (random, mut vector) =
        (&mut Random::new(1), State::<C64>::new(10, &target.options()).unwrap());
    assert_close(&vector.to_vec().unwrap(), &zero(1024));
    scramble(&mut vector, random);
    vector.apply(&Plain::random(random, 10, [2, 0], false).gate()).unwrap();
    vector.reset().unwrap();
    assert_eq!(vector.to_vec().unwrap(), zero(1024));
}

/// A random sum, and its terms.
fn random_sum(
    kind: StateKind,
    qubits: usize,
    widest: usize,
    random: &mut Random,
) -> (GateSum, Vec<(C64, Plain)>) {
    let gates = Plain::circuit(random, qubits, widest, 9);
    let terms = Vec::from_iter(unit_vector(random, 9).into_iter().zip(gates));
    let mut sum = GateSum::new(kind, qubits).unwrap();
    terms.iter().for_each(|(factor, gate)| sum.add(*factor, &gate.gate()).unwrap());
    (sum, terms)
}

fn sum_times(terms: &[(C64, Plain)], x: &[C64]) -> Vec<C64> {
    let add = |sum: Vec<C64>, (factor, gate): &(C64, Plain)| {
        sum.iter().zip(gate.times(x)).map(|(sum, term)| sum + factor * term).collect()
    };
    terms.iter().fold(vec![C64::ZERO; x.len()], add)
}

/// Reads all there is to read off a state, with gates of up to `widest` targets. The other is of its shape.
pub(super) fn check_readings(
    state: &mut State<C64>,
    other: &mut State<C64>,
    widest: usize,
    random: &mut Random,
) {
    let (qubits, size) = (state.qubits(), 1usize << state.qubits());
    let x = check_circuit(state, &Plain::circuit(random, qubits, widest, 25), random);
    let (y, last) = (scramble(other, random), Plain::random(random, qubits, [1, 0], false));
    other.apply(&last.gate()).unwrap();
    let is_vector = state.kind() == StateKind::Vector;
    let y = if is_vector { last.times(&y) } else { last.around(&y) };
    assert_close(
        &[state.inner_product(other).unwrap(), state.norm().unwrap().into()],
        &[dot(&x, &y), C64::ONE],
    );

    for count in [0, 1, qubits.min(3), qubits] {
        let (chosen, mut expected) = (distinct(random, qubits, count), vec![C64::ZERO; 1 << count]);
        for index in 0..size {
            let weight = if is_vector { x[index].norm_sqr() } else { x[index * (size + 1)].re };
            expected[bits_of(index, &chosen)] += weight;
        }
        let found =
            Vec::from_iter(state.probabilities(&chosen).unwrap().into_iter().map(C64::from));
        assert_close(&found, &expected);
    }

    let (sum, terms) = random_sum(state.kind(), qubits, widest, random);
    let expected = |terms: &[(C64, Plain)]| match is_vector {
        true => dot(&x, &sum_times(terms, &x)),
        false => {
            x.chunks(size).enumerate().map(|(row, column)| sum_times(terms, column)[row]).sum()
        }
    };
    let found = [state.expectation_of_sum(&sum).unwrap(), state.expectation(&last.gate()).unwrap()];
    assert_close(&found, &[expected(&terms), expected(&[(C64::ONE, last.clone())])]);

    state.apply(&last.gate()).unwrap();
    assert_close(
        &state.to_vec().unwrap(),
        &if is_vector { last.times(&x) } else { last.around(&x) },
    );
}

fn norms_probabilities_and_expectations_match_the_oracle(target: Target) {
    let random = &mut Random::new(2);
    for qubits in [1, 5, target.size(11, 19)] {
        let [mut state, mut other] =
            [target, Target::Cpu].map(|target| State::new(qubits, &target.options()).unwrap());
        check_readings(&mut state, &mut other, qubits.min(4), random);
    }
    for qubits in [1, 5] {
        let [mut state, mut other] =
            target.devices().map(|device| State::density_matrix(qubits, &on(&device)).unwrap());
        check_readings(&mut state, &mut other, qubits.min(3), random);
    }
}

/// Copies random ranges in every way, between states of any sizes.
pub(super) fn check_copies(state: &mut State<C64>, other: &mut State<C64>, random: &mut Random) {
    let (mut x, y) = (scramble(state, random), scramble(other, random));
    for _ in 0..6 {
        let len = random.below(x.len().min(y.len()) + 1);
        let [first, second, source] =
            [x.len(), x.len(), y.len()].map(|all| random.below(all - len + 1));
        state.copy_from(first, other, source..source + len).unwrap();
        x[first..first + len].copy_from_slice(&y[source..source + len]);
        let mut part = vec![C64::ZERO; len];
        state.read(second, &mut part).unwrap();
        assert_eq!(part, x[second..second + len]);
        state.write(first, &part).unwrap();
        x[first..first + len].copy_from_slice(&part);
        assert_eq!(state.to_vec().unwrap(), x);
    }
    let own = state.own_range();
    let mut buffer = other.devices()[0].zeros(own.len() - 1).unwrap();
    state.read_on_device(own.start + 1, &mut buffer).unwrap();
    state.write_on_device(own.start, &buffer).unwrap();
    assert_eq!(state.to_vec().unwrap()[own.start..own.end - 1], x[own.start + 1..own.end]);
}

fn any_range_of_amplitudes_is_copied(target: Target) {
    let mut state = State::new(10, &target.options()).unwrap();
    let mut other = State::density_matrix(4, &Target::Cpu.options()).unwrap();
    check_copies(&mut state, &mut other, &mut Random::new(3));
    check_copies(&mut other, &mut state, &mut Random::new(4));
}

fn a_sum_of_gates_is_an_operator_for_krylov_methods(target: Target) {
    let (random, qubits) = (&mut Random::new(5), target.size(6, 12));
    let (mut sum, mut terms) = random_sum(StateKind::Vector, qubits, 3, random);
    let identity = Plain { entries: vec![C64::ONE; 2], targets: vec![0], controls: vec![] };
    sum.add(4.0, &identity.gate()).unwrap();
    terms.push((4.0.into(), identity));
    let b = unit_vector(random, sum.rows());
    let options = Options { method: Method::Gmres, rtol: Some(1e-13), ..target.options() };
    let mut solver =
        Solver::matrix_free(&sum.operator::<C64>(), &options, &Extras::default()).unwrap();
    assert_close(&sum_times(&terms, &solver.solve(&b).unwrap()), &b);
}
