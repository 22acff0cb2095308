//! State vectors, beside a plain serial simulator and explicit Kronecker products.

pub mod gates;
pub mod reading;
pub mod split;
pub mod trouble;

use axeb::{Amplitude, C64, Gate, Random, Scalar, State};

/// A gate as the oracle knows it.
#[derive(Clone, Debug)]
struct Plain {
    /// Row by row, or only the diagonal.
    entries: Vec<C64>,
    targets: Vec<usize>,
    controls: Vec<usize>,
}

fn bits_of(index: usize, qubits: &[usize]) -> usize {
    qubits.iter().enumerate().map(|(bit, qubit)| (index >> qubit & 1) << bit).sum()
}

fn with_bits(index: usize, qubits: &[usize], bits: usize) -> usize {
    let set =
        |index, (bit, qubit): (usize, &usize)| index & !(1 << qubit) | (bits >> bit & 1) << qubit;
    qubits.iter().enumerate().fold(index, set)
}

fn distinct(random: &mut Random, qubits: usize, count: usize) -> Vec<usize> {
    let mut all = Vec::from_iter(0..qubits);
    (0..count).map(|_| all.swap_remove(random.below(all.len()))).collect()
}

fn unit_vector(random: &mut Random, len: usize) -> Vec<C64> {
    let vector = random.vector::<C64>(len).unwrap();
    let norm = axeb::norm(&vector);
    vector.iter().map(|entry| entry / norm).collect()
}

/// A reflection, with a phase on each row.
fn unitary(random: &mut Random, size: usize) -> Vec<C64> {
    let (normal, phases) = (unit_vector(random, size), phases(random, size));
    let entry =
        |i: usize, j: usize| phases[i] * (f64::from(i == j) - 2.0 * normal[i] * normal[j].conj());
    (0..size * size).map(|place| entry(place / size, place % size)).collect()
}

fn phases(random: &mut Random, len: usize) -> Vec<C64> {
    random.vector::<C64>(len).unwrap().iter().map(|&entry| entry / Scalar::abs(entry)).collect()
}

impl Plain {
    fn random(
        random: &mut Random,
        qubits: usize,
        [width, controls]: [usize; 2],
        is_diagonal: bool,
    ) -> Self {
        let mut targets = distinct(random, qubits, width + controls);
        let controls = targets.split_off(width);
        let entries =
            if is_diagonal { phases(random, 1 << width) } else { unitary(random, 1 << width) };
        Self { entries, targets, controls }
    }

    /// Mostly small ones, with a few as wide as `widest`.
    fn circuit(random: &mut Random, qubits: usize, widest: usize, len: usize) -> Vec<Self> {
        let gate = |_| {
            let most = if random.below(6) == 0 { widest } else { widest.min(2) };
            let width = 1 + random.below(most);
            let controls = random.below(6).saturating_sub(3).min(qubits - width);
            let is_diagonal = random.below(3) == 0;
            Self::random(random, qubits, [width, controls], is_diagonal)
        };
        (0..len).map(gate).collect()
    }

    fn is_diagonal(&self) -> bool {
        self.entries.len() == 1 << self.targets.len()
    }

    fn gate(&self) -> Gate {
        let new = if self.is_diagonal() { Gate::diagonal } else { Gate::dense };
        new(self.entries.clone(), &self.targets).unwrap().controlled(&self.controls).unwrap()
    }

    fn times(&self, x: &[C64]) -> Vec<C64> {
        let size = 1 << self.targets.len();
        let entry = |index: usize| {
            let row = bits_of(index, &self.targets);
            let term = |column| {
                self.entries[row * size + column] * x[with_bits(index, &self.targets, column)]
            };
            match self.controls.iter().all(|control| index >> control & 1 == 1) {
                false => x[index],
                true if self.is_diagonal() => self.entries[row] * x[index],
                true => (0..size).map(term).sum(),
            }
        };
        (0..x.len()).map(entry).collect()
    }

    /// `U X U'`, for a matrix that is stored by columns.
    fn around(&self, matrix: &[C64]) -> Vec<C64> {
        let size = matrix.len().isqrt();
        let half = |matrix: &[C64]| {
            let product = Vec::from_iter(matrix.chunks(size).flat_map(|column| self.times(column)));
            Vec::from_iter(
                (0..size * size).map(|place| product[place % size * size + place / size].conj()),
            )
        };
        half(&half(matrix))
    }
}

fn dot(a: &[C64], b: &[C64]) -> C64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

/// Gives a state random amplitudes, and returns them.
fn scramble<T: Amplitude>(state: &mut State<T>, random: &mut Random) -> Vec<C64> {
    let amplitudes = unit_vector(random, state.amplitude_count());
    let given = Vec::from_iter(amplitudes.iter().map(|entry| entry.cast::<T>()));
    state.write(0, &given).unwrap();
    given.iter().map(|entry| entry.cast()).collect()
}

/// The whole error, of vectors near 1 in norm, is within 1e-12 in double precision.
#[track_caller]
fn assert_close<T: Amplitude>(found: &[T], expected: &[C64]) {
    assert_eq!(found.len(), expected.len());
    let errors = Vec::from_iter(found.iter().zip(expected).map(|(a, b)| a.cast::<C64>() - b));
    let error = axeb::norm(&errors);
    assert!(error <= f64::max(1e-12, 100.0 * T::EPSILON), "the error is {error:e}");
}

/// Runs a circuit from random amplitudes, and returns the last ones.
#[track_caller]
fn check_circuit<T: Amplitude>(
    state: &mut State<T>,
    circuit: &[Plain],
    random: &mut Random,
) -> Vec<C64> {
    let mut expected = scramble(state, random);
    for gate in circuit {
        state.apply(&gate.gate()).unwrap();
        expected = match state.kind() {
            axeb::StateKind::Vector => gate.times(&expected),
            axeb::StateKind::DensityMatrix => gate.around(&expected),
        };
    }
    assert_close(&state.to_vec().unwrap(), &expected);
    expected
}
