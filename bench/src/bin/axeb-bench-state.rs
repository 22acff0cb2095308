//! Times gates and circuits on a state vector, beside one copy of it.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use axeb::bench::median_ms;
use axeb::{Amplitude, C32, C64, DeviceChoice, Gate, Options, Random, Result, State};
use clap::Parser;

const BRICKWORK_LAYERS: usize = 20;

#[derive(Parser)]
struct Arguments {
    /// The size of the state
    #[arg(default_value_t = 28)]
    qubits: usize,
    /// As for the axeb command
    #[arg(long, default_value = "gpu")]
    device: DeviceChoice,
    /// In single precision
    #[arg(long)]
    single: bool,
    /// Leave out the lone gates
    #[arg(long)]
    circuits: bool,
}

/// A random reflection times a random phase, which has no zeros.
fn unitary(random: &mut Random, targets: &[usize]) -> Result<Gate> {
    let size = 1 << targets.len();
    let (normal, phase) = (random.vector::<C64>(size)?, turn(random.below(1000) as f64 / 1e3));
    let scale = 2.0 / axeb::norm(&normal).powi(2);
    let entry =
        |i: usize, j: usize| phase * (f64::from(i == j) - scale * normal[i] * normal[j].conj());
    Gate::dense(
        Vec::from_iter((0..size * size).map(|place| entry(place / size, place % size))),
        targets,
    )
}

fn turn(share: f64) -> C64 {
    C64::new((TAU * share).cos(), (TAU * share).sin())
}

fn controlled_phase(share: f64, target: usize, control: usize) -> Result<Gate> {
    Gate::diagonal([C64::ONE, turn(share)], &[target])?.controlled(&[control])
}

fn fourier_transform(qubits: usize) -> Result<Vec<Gate>> {
    let hadamard = [1.0, 1.0, 1.0, -1.0].map(|entry| C64::from(entry * FRAC_1_SQRT_2));
    let swap =
        Vec::from_iter((0..16).map(|place| C64::from(f64::from([0, 6, 9, 15].contains(&place)))));
    let mut gates = Vec::new();
    for qubit in (0..qubits).rev() {
        gates.push(Gate::dense(hadamard, &[qubit]));
        let phase =
            |control| controlled_phase(0.5f64.powi((qubit - control + 1) as i32), qubit, control);
        gates.extend((0..qubit).rev().map(phase));
    }
    gates.extend(
        (0..qubits / 2).map(|qubit| Gate::dense(swap.clone(), &[qubit, qubits - 1 - qubit])),
    );
    gates.into_iter().collect()
}

fn brickwork(qubits: usize, random: &mut Random) -> Result<Vec<Gate>> {
    let mut gates = Vec::new();
    for layer in 0..BRICKWORK_LAYERS {
        gates.extend((0..qubits).map(|qubit| unitary(random, &[qubit])));
        gates.extend(
            (layer % 2..qubits - 1).step_by(2).map(|qubit| controlled_phase(0.5, qubit, qubit + 1)),
        );
    }
    gates.into_iter().collect()
}

fn distinct(random: &mut Random, qubits: usize, count: usize) -> Vec<usize> {
    let mut all = Vec::from_iter(0..qubits);
    (0..count).map(|_| all.swap_remove(random.below(all.len()))).collect()
}

fn random_pairs(qubits: usize, random: &mut Random) -> Result<Vec<Gate>> {
    let pair = |_| {
        let targets = distinct(random, qubits, 2);
        unitary(random, &targets)
    };
    (0..10 * qubits).map(pair).collect()
}

fn time<T: Amplitude>(state: &mut State<T>, gates: &[Gate]) -> Result<f64> {
    median_ms(|| {
        gates.iter().try_for_each(|gate| state.apply(gate))?;
        state.synchronize()
    })
}

/// The least and the most, over the lowest qubits, the highest, and some at random.
fn time_lone_gates<T: Amplitude>(state: &mut State<T>, random: &mut Random) -> Result<()> {
    let qubits = state.qubits();
    for width in [1, 2, 3, 4, 5, 6, 8] {
        let mut choices = vec![Vec::from_iter(0..width), Vec::from_iter(qubits - width..qubits)];
        choices.extend((0..if width > 2 { 2 } else { 8 }).map(|_| distinct(random, qubits, width)));
        let times = choices.iter().map(|targets| time(state, &[unitary(random, targets)?]));
        let mut times = times.collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        println!("| dense on {width} | {:.2} to {:.2} |", times[0], times[times.len() - 1]);
    }
    let diagonal = Gate::diagonal([0.1, 0.2, 0.3, 0.4].map(turn), &[1, qubits - 2])?;
    println!("| diagonal on 2 | {:.2} |", time(state, &[diagonal])?);
    println!("| norm | {:.2} |", median_ms(|| state.norm())?);
    println!(
        "| probabilities of 3 | {:.2} |",
        median_ms(|| state.probabilities(&[0, 5, qubits - 1]))?
    );
    let observable = unitary(random, &[1, qubits - 2])?;
    println!("| expectation on 2 | {:.2} |", median_ms(|| state.expectation(&observable))?);
    Ok(())
}

fn run<T: Amplitude>(arguments: Arguments) -> Result<()> {
    let (qubits, random) = (arguments.qubits, &mut Random::new(0));
    let options = Options { device: arguments.device, ..Options::default() };
    let (mut state, mut copy) = (State::<T>::new(qubits, &options)?, State::new(qubits, &options)?);
    // Zeros would draw less power.
    (0..qubits).try_for_each(|qubit| state.apply(&unitary(random, &[qubit])?))?;
    println!("{:?}, {qubits} qubits, {}\n\n| work | ms |\n|---|---|", state.devices(), T::NAME);
    let all = 0..state.amplitude_count();
    let copy_ms =
        median_ms(|| copy.copy_from(0, &mut state, all.clone()).and_then(|()| copy.synchronize()))?;
    println!("| copy | {copy_ms:.2} |");
    if !arguments.circuits {
        time_lone_gates(&mut state, random)?;
    }
    for (name, gates) in [
        ("QFT", fourier_transform(qubits)?),
        ("brickwork", brickwork(qubits, random)?),
        ("random pairs", random_pairs(qubits, random)?),
    ] {
        println!("| {name}, {} gates | {:.2} |", gates.len(), time(&mut state, &gates)?);
    }
    println!("\nthe norm is off by {:.0e}", state.norm()? - 1.0);
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if arguments.single { run::<C32>(arguments) } else { run::<C64>(arguments) }
}
