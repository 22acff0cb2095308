"""Random gates, and what NumPy makes of them."""

import numpy as np


def random_matrix(random, *shape):
    return (
        random.standard_normal(shape) + 1j * random.standard_normal(shape)
    ) / np.sqrt(2 * shape[0])


def whole_matrix(qubits, matrix, targets, controls=()):
    """By a Kronecker product, whose axes are then put in the order of the qubits."""
    matrix = np.diag(matrix) if np.ndim(matrix) == 1 else np.asarray(matrix)
    block = np.eye(len(matrix) << len(controls), dtype=complex)
    block[-len(matrix) :, -len(matrix) :] = matrix
    listed = [*targets, *controls]
    listed += [qubit for qubit in range(qubits) if qubit not in listed]
    whole = np.kron(np.eye((1 << qubits) // len(block)), block).reshape(
        [2] * 2 * qubits
    )
    axes = [qubits - 1 - listed.index(qubit) for qubit in reversed(range(qubits))]
    return whole.transpose(axes + [qubits + axis for axis in axes]).reshape(
        1 << qubits, -1
    )


def random_gates(random, qubits, count, widest):
    for _ in range(count):
        width, controls = random.integers(1, widest + 1), random.integers(2)
        chosen = random.permutation(qubits).tolist()
        matrix = np.linalg.qr(random_matrix(random, 1 << width, 1 << width))[0]
        entries = matrix if random.integers(3) else np.exp(1j * matrix[0].real)
        yield entries, chosen[:width], chosen[width : width + controls]
