//! What gates do to a state.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use axeb::{C32, C64, Gate, Options, Random, State};
use axeb_device::{Emulator, Specification, Version};

use super::{Plain, assert_close, check_circuit, phases, scramble, unitary};
use crate::{ALL, EMULATOR, Target, check_property, on, tests};

tests! {
    ALL => [
        gates_agree_with_kronecker_products,
        one_gate_of_every_width_matches_the_oracle,
        random_circuits_match_the_oracle,
        a_fourier_transform_has_its_closed_form,
        long_queues_and_wide_diagonals_are_right,
        density_matrices_take_gates_and_channels,
    ],
    EMULATOR => [a_gpu_without_tensor_cores_takes_wide_gates],
    &[Target::Cpu] => [a_circuit_has_the_same_bits_on_any_threads],
}

fn kronecker(a: &[C64], b: &[C64]) -> Vec<C64> {
    let (n, m) = (a.len().isqrt(), b.len().isqrt());
    let entry = |i: usize, j: usize| a[i / m * n + j / m] * b[i % m * m + j % m];
    (0..a.len() * b.len()).map(|place| entry(place / (n * m), place % (n * m))).collect()
}

fn multiply(matrix: &[C64], x: &[C64]) -> Vec<C64> {
    matrix.chunks(x.len()).map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
}

fn gates_agree_with_kronecker_products(target: Target) {
    let random = &mut Random::new(1);
    let [identity, zero, one] = [[1.0, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]]
        .map(|matrix| matrix.map(C64::from).to_vec());
    let (a, b, pair) = (unitary(random, 2), unitary(random, 2), unitary(random, 4));
    // The last factor is that of qubit 0.
    let whole = |factors: &[&Vec<C64>]| {
        factors.iter().fold(vec![C64::ONE], |all, factor| kronecker(&all, factor))
    };
    let when_zero = whole(&[&identity, &identity, &identity, &zero]);
    let when_one = whole(&[&identity, &a, &identity, &one]);
    for (gate, matrix) in [
        (Gate::dense(a.clone(), &[1]), whole(&[&identity, &identity, &a, &identity])),
        (Gate::dense(pair.clone(), &[1, 2]), whole(&[&identity, &pair, &identity])),
        (Gate::dense(kronecker(&a, &b), &[3, 0]), whole(&[&b, &identity, &identity, &a])),
        (
            Gate::dense(a.clone(), &[2]).unwrap().controlled(&[0]),
            when_zero.iter().zip(&when_one).map(|(a, b)| a + b).collect(),
        ),
    ] {
        let mut state = State::<C64>::new(4, &target.options()).unwrap();
        let before = scramble(&mut state, random);
        state.apply(&gate.unwrap()).unwrap();
        assert_close(&state.to_vec().unwrap(), &multiply(&matrix, &before));
    }
}

fn check_every_width(options: &Options, sizes: &[usize]) {
    let random = &mut Random::new(2);
    for &qubits in sizes {
        let mut double = State::<C64>::new(qubits, options).unwrap();
        let mut single = State::<C32>::new(qubits, options).unwrap();
        for width in 1..=qubits.min(7) {
            for controls in [0, (qubits - width).min(1 + width % 3)] {
                let gate = [Plain::random(random, qubits, [width, controls], false)];
                check_circuit(&mut double, &gate, random);
                check_circuit(&mut single, &gate, random);
            }
        }
    }
}

fn one_gate_of_every_width_matches_the_oracle(target: Target) {
    check_every_width(
        &target.options(),
        target.size(&[1, 7, 10, 13], &[1, 2, 7, 9, 10, 11, 12, 16]),
    );
    if target != Target::Emulator {
        let (random, mut state) =
            (&mut Random::new(3), State::<C64>::new(21, &target.options()).unwrap());
        check_circuit(&mut state, &[Plain::random(random, 21, [7, 0], false)], random);
    }
}

fn a_gpu_without_tensor_cores_takes_wide_gates(_: Target) {
    let old = Specification { capability: Version(7, 5), ..Default::default() };
    check_every_width(&on(&Emulator::new(old).device().unwrap()), &[12]);
}

fn random_circuits_match_the_oracle(target: Target) {
    let (cases, most) = target.size((10, 14), (40, 17));
    check_property(cases, (1usize..=most, 0u64..1 << 32), |(qubits, seed)| {
        let random = &mut Random::new(seed);
        let circuit = Plain::circuit(random, qubits, qubits.min(6), 60);
        check_circuit(&mut State::<C64>::new(qubits, &target.options()).unwrap(), &circuit, random);
        check_circuit(&mut State::<C32>::new(qubits, &target.options()).unwrap(), &circuit, random);
    });
}

fn a_fourier_transform_has_its_closed_form(target: Target) {
    let (qubits, start) = (target.size(14, 20), 0b10_1101_0011_0101);
    let mut state = State::<C64>::new(qubits, &target.options()).unwrap();
    state.write(0, &[C64::ZERO]).unwrap();
    state.write(start, &[C64::ONE]).unwrap();
    let turn = |share: f64| C64::new((TAU * share).cos(), (TAU * share).sin());
    let hadamard = [1.0, 1.0, 1.0, -1.0].map(|entry| C64::from(entry * FRAC_1_SQRT_2));
    for qubit in (0..qubits).rev() {
        state.apply(&Gate::dense(hadamard, &[qubit]).unwrap()).unwrap();
        for control in (0..qubit).rev() {
            let phase = Gate::diagonal(
                [C64::ONE, turn(0.5f64.powi((qubit - control + 1) as i32))],
                &[qubit],
            );
            state.apply(&phase.unwrap().controlled(&[control]).unwrap()).unwrap();
        }
    }
    let swap =
        Vec::from_iter((0..16).map(|place| C64::from(f64::from([0, 6, 9, 15].contains(&place)))));
    for qubit in 0..qubits / 2 {
        state.apply(&Gate::dense(swap.clone(), &[qubit, qubits - 1 - qubit]).unwrap()).unwrap();
    }
    let len = 1usize << qubits;
    let amplitude =
        |index: usize| turn((index * start % len) as f64 / len as f64) / (len as f64).sqrt();
    assert_close(&state.to_vec().unwrap(), &Vec::from_iter((0..len).map(amplitude)));
}

fn long_queues_and_wide_diagonals_are_right(target: Target) {
    let (random, options) = (&mut Random::new(4), target.options());
    let long = Plain::circuit(random, 7, 6, target.size(500, 9000));
    check_circuit(&mut State::<C64>::new(7, &options).unwrap(), &long, random);

    let mut state = State::<C64>::new(14, &options).unwrap();
    let shapes = [[12, 2], [13, 1], [14, 0], [1, 13], [3, 9]];
    let diagonals = shapes.map(|shape| Plain::random(random, 14, shape, true));
    check_circuit(
        &mut state,
        &[&diagonals[..], &[Plain::random(random, 14, [1, 13], false)]].concat(),
        random,
    );

    let (before, entries) = (scramble(&mut state, random), phases(random, 1 << 14));
    let gate = Gate::whole_diagonal(entries.clone()).unwrap();
    (0..2).for_each(|_| state.apply(&gate).unwrap());
    let expected = Vec::from_iter(before.iter().zip(&entries).map(|(x, entry)| entry * entry * x));
    assert_close(&state.to_vec().unwrap(), &expected);
}

fn density_matrices_take_gates_and_channels(target: Target) {
    let random = &mut Random::new(5);
    let mut state = State::<C64>::density_matrix(7, &target.options()).unwrap();
    let mut circuit = Plain::circuit(random, 7, 4, 20);
    circuit.push(Plain::random(random, 7, [7, 0], false));
    let mut expected = check_circuit(&mut state, &circuit, random);
    for targets in [vec![4], vec![6, 1], vec![0, 5, 3, 2]] {
        let matrices = [0.6, 0.8].map(|weight| {
            Vec::from_iter(unitary(random, 1 << targets.len()).iter().map(|entry| entry * weight))
        });
        state.apply(&Gate::kraus(&matrices, &targets).unwrap()).unwrap();
        let [a, b] = matrices.map(|entries| {
            Plain { entries, targets: targets.clone(), controls: vec![] }.around(&expected)
        });
        expected = a.iter().zip(&b).map(|(a, b)| a + b).collect();
        assert_close(&state.to_vec().unwrap(), &expected);
    }

    let mut state = State::<C64>::density_matrix(1, &target.options()).unwrap();
    let (before, matrix) = (scramble(&mut state, random), unitary(random, 4));
    state.apply(&Gate::superoperator(matrix.clone(), &[0]).unwrap()).unwrap();
    assert_close(&state.to_vec().unwrap(), &multiply(&matrix, &before));
}

fn a_circuit_has_the_same_bits_on_any_threads(_: Target) {
    let outcomes = [1, 2, 4].map(|threads| {
        let options = on(&axeb::Device::cpu(Some(threads)).unwrap());
        let (random, mut state) = (&mut Random::new(6), State::<C64>::new(17, &options).unwrap());
        scramble(&mut state, random);
        let mut circuit = Plain::circuit(random, 17, 5, 40);
        circuit.push(Plain::random(random, 17, [7, 0], false));
        circuit.iter().for_each(|gate| state.apply(&gate.gate()).unwrap());
        (state.to_vec().unwrap(), state.norm().unwrap(), state.probabilities(&[3]).unwrap())
    });
    assert!(outcomes[0] == outcomes[1] && outcomes[0] == outcomes[2]);
}
