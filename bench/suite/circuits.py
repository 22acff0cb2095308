"""Circuits from Python on the CPU, gate by gate, beside qulacs."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import unitary_group
from setting import Setting
from table import Rows, figure, pair
from timing import Call, in_turns, turn_ms

import axeb

QUBITS = [8, 12, 16, 22]
BRICKWORK_LAYERS = 20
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


def run_axeb(state: axeb.State, steps: list[Step]) -> None:
    state.reset()
    for step in steps:
        state.apply(*step)
    state.synchronize()


def their_circuit(qubits: int, steps: list[Step]) -> Any:
    import qulacs

    circuit = qulacs.QuantumCircuit(qubits)
    for matrix, targets, controls in steps:
        if controls:
            (circuit.add_CZ_gate if matrix is Z else circuit.add_CNOT_gate)(
                *controls, *targets
            )
        else:
            circuit.add_dense_matrix_gate(targets, matrix)
    return circuit


def with_qulacs(qubits: int, steps: list[Step]) -> tuple[Call, Any]:
    """A run of the best of its fused circuits, whose making is not timed, and its state."""
    import qulacs

    given, state = their_circuit(qubits, steps), qulacs.QuantumState(qubits)
    fused = [given.copy() for _ in PEER_BLOCKS]
    for circuit, block in zip(fused, PEER_BLOCKS, strict=True):
        qulacs.circuit.QuantumCircuitOptimizer().optimize(circuit, block)

    def run(circuit: Any) -> None:
        state.set_zero_state()
        circuit.update_quantum_state(state)

    return min((partial(run, circuit) for circuit in fused), key=turn_ms), state


def beside_qulacs(_: Setting) -> Rows:
    yield ["Circuit", "Gates", "Run", "qulacs accepting the gates"]
    for qubits in QUBITS:
        for make in [brickwork, random_pairs, random_cnots]:
            steps = list(make(qubits, np.random.default_rng(0)))
            state = axeb.State(qubits, device="cpu")
            theirs, their_state = with_qulacs(qubits, steps)
            accept = partial(their_circuit, qubits, steps)
            *times, accepting = in_turns(
                partial(run_axeb, state, steps), theirs, accept
            )
            np.testing.assert_allclose(
                state.to_numpy(), their_state.get_vector(), atol=1e-12
            )
            case = f"{make.__name__.replace('_', ' ')}, {qubits} qubits"
            yield [case, str(len(steps)), pair(*times), figure(accepting)]
