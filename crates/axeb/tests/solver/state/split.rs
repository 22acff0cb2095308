//! States on several devices, and on several ranks.

use axeb::{C64, Communicator, Gate, Options, Random, State, StateKind};

use super::reading::{check_copies, check_readings};
use super::{Plain, check_circuit};
use crate::{ALL, Target, on, tests};

tests! {
    ALL => [a_state_is_split_over_devices, a_state_is_split_over_ranks, ranks_refuse_different_gates],
}

/// For states in `2^split` parts, which `new` makes.
fn check_split(split: usize, largest: usize, new: impl Fn(StateKind, usize) -> State<C64>) {
    let random = &mut Random::new(split as u64);
    let (vector, matrix) = (StateKind::Vector, StateKind::DensityMatrix);
    for (kind, qubits, widest) in
        [(vector, split + 1, 1), (vector, 7, 4), (vector, largest, 7), (matrix, 4, 3)]
    {
        let [mut state, mut other] = [(); 2].map(|()| new(kind, qubits));
        check_readings(&mut state, &mut other, widest.min(4), random);
        let mut circuit = Plain::circuit(random, qubits, widest, 30);
        circuit.push(Plain::random(random, qubits, [widest, 1], false));
        circuit.push(Plain::random(random, qubits, [qubits, 0], true));
        check_circuit(&mut state, &circuit, random);
        check_copies(&mut state, &mut new(vector, 6), random);
    }
}

fn a_state_is_split_over_devices(target: Target) {
    let (devices, options) = (target.devices::<8>(), Options::default());
    for split in 1..=3 {
        let new = |kind, qubits| {
            State::on_devices(&devices[..1 << split], kind, qubits, &options).unwrap()
        };
        check_split(split, target.size(13, 17), new);
    }
}

fn on_ranks(target: Target, count: usize, work: impl Fn(&Communicator, &Options) + Sync) {
    std::thread::scope(|scope| {
        for ranks in Communicator::threads(count) {
            let work = &work;
            scope.spawn(move || work(&ranks, &on(&target.device())));
        }
    });
}

fn a_state_is_split_over_ranks(target: Target) {
    for split in 1..=2 {
        on_ranks(target, 1 << split, |ranks, options| {
            let new = |kind, qubits| State::on_ranks(ranks, kind, qubits, options).unwrap();
            check_split(split, target.size(11, 16), new);

            let (mut state, rank) = (new(StateKind::Vector, 5), ranks.rank());
            state.write(31 - 3 * rank, &[C64::from(rank as f64 + 1.0)]).unwrap();
            let (next, mut found) = ((rank + 1) % ranks.size(), [C64::ZERO]);
            state.read(31 - 3 * next, &mut found).unwrap();
            assert_eq!(found[0], C64::from(next as f64 + 1.0));
        });
    }
}

fn ranks_refuse_different_gates(target: Target) {
    on_ranks(target, 2, |ranks, options| {
        let mut state = State::<C64>::on_ranks(ranks, StateKind::Vector, 4, options).unwrap();
        let flip = |qubit| Gate::dense([0.0, 1.0, 1.0, 0.0].map(C64::from), &[qubit]).unwrap();
        let mut refusal = |qubit| state.apply(&flip(qubit)).unwrap_err().to_string();
        assert!(refusal(ranks.rank()).contains("each gate must be the same on all ranks"));
        assert!(refusal(4 * ranks.rank()).contains("qubit 4 is out of range"));
        state.apply(&flip(3)).unwrap();
        assert_eq!(state.probabilities(&[0, 3]).unwrap(), [0.0, 0.0, 1.0, 0.0]);
    });
    on_ranks(target, 3, |ranks, options| {
        let error = State::<C64>::on_ranks(ranks, StateKind::Vector, 4, options).err().unwrap();
        assert!(error.to_string().contains("a power of two of devices or ranks, not 3"));
    });
}
