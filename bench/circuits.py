"""Times circuits from Python, gate by gate, beside qulacs if it is installed.

python bench/circuits.py [QUBITS [DEVICE]]
"""

import importlib.util
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from python import median_ms
from scipy.stats import unitary_group

import axeb

BRICKWORK_LAYERS = 20
RUNS = 3
#: The widths that qulacs is told to fuse gates to. The quickest counts.
PEER_BLOCKS = [1, 2, 3, 4]

Z = np.diag([1.0 + 0j, -1.0])
X = np.array([[0j, 1.0], [1.0, 0.0]])


class Step(NamedTuple):
    matrix: Any
    targets: list[int]
    controls: list[int]


def unitary(random: np.random.Generator, *targets: int) -> Step:
    return Step(
        unitary_group.rvs(1 << len(targets), random_state=random), list(targets), []
    )


def brickwork(qubits: int, random: np.random.Generator) -> Iterator[Step]:
    for layer in range(BRICKWORK_LAYERS):
        yield from (unitary(random, qubit) for qubit in range(qubits))
        yield from (
            Step(Z, [qubit], [qubit + 1]) for qubit in range(layer % 2, qubits - 1, 2)
        )


def random_pairs(qubits: int, random: np.random.Generator) -> Iterator[Step]:
    for _ in range(10 * qubits):
        yield unitary(random, *random.choice(qubits, 2, replace=False).tolist())


def random_cnots(qubits: int, random: np.random.Generator) -> Iterator[Step]:
    for _ in range(10 * qubits):
        target, control = random.choice(qubits, 2, replace=False).tolist()
        yield from (unitary(random, control), Step(X, [target], [control]))


def with_axeb(qubits: int, steps: list[Step], device: str) -> tuple[float, Any]:
    state = axeb.State(qubits, device=device)

    def run() -> None:
        state.reset()
        for step in steps:
            state.apply(*step)
        state.synchronize()

    return median_ms(run, RUNS), state.to_numpy(0, min(state.size, 1 << 22))


def with_qulacs(qubits: int, steps: list[Step]) -> tuple[list[float], Any]:
    """The time as the gates are given, and the least after its own fusion, which is not timed."""
    import qulacs

    given, state = qulacs.QuantumCircuit(qubits), qulacs.QuantumState(qubits)
    for matrix, targets, controls in steps:
        if controls:
            (given.add_CZ_gate if matrix is Z else given.add_CNOT_gate)(
                *controls, *targets
            )
        else:
            given.add_dense_matrix_gate(targets, matrix)
    fused = [given.copy() for _ in PEER_BLOCKS]
    for circuit, block in zip(fused, PEER_BLOCKS):
        qulacs.circuit.QuantumCircuitOptimizer().optimize(circuit, block)

    def time(circuit: Any) -> float:
        def run() -> None:
            state.set_zero_state()
            circuit.update_quantum_state(state)

        return median_ms(run, RUNS)

    return [time(given), min(map(time, fused))], state.get_vector()


def main(qubits: str = "22", device: str = "cpu") -> None:
    print(
        "| Circuit | Gates | axeb, ms | qulacs | Fused | Ratio | Largest difference |"
    )
    for make in [brickwork, random_pairs, random_cnots]:
        steps = list(make(int(qubits), np.random.default_rng(0)))
        own, amplitudes = with_axeb(int(qubits), steps, device)
        row = f"| {make.__name__} | {len(steps)} | {own:.4g} |"
        if importlib.util.find_spec("qulacs"):
            times, theirs = with_qulacs(int(qubits), steps)
            difference = np.abs(amplitudes - theirs[: len(amplitudes)]).max()
            row += f" {times[0]:.4g} | {times[1]:.4g} | {min(times) / own:.2f} | {difference:.0e} |"
        print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
