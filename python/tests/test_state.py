"""States, beside explicit Kronecker products."""

import numpy as np
import pytest
import scipy.sparse.linalg
from circuits import random_gates, random_matrix, whole_matrix

import axeb

FLIP = [[0, 1], [1, 0]]


@pytest.fixture
def random():
    return np.random.default_rng(2)


def assert_close(found, expected, tolerance=1e-12):
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("complex128", 1e-12), ("complex64", 1e-5)]
)
def test_circuits_and_readings(device, random, dtype, tolerance):
    state, x = axeb.State(8, device=device, dtype=dtype), np.eye(256)[0]
    for gate in random_gates(random, 8, 30, 7):
        state.apply(*gate)
        x = whole_matrix(8, *gate) @ x
    phases = np.exp(1j * random.standard_normal(256))
    state.apply(phases)
    x = phases * x
    assert state.to_numpy().dtype == dtype and state.devices[0].startswith(device)
    assert_close(state.to_numpy(), x, tolerance)
    assert_close(state.to_numpy(5, 9), x[5:9], tolerance)
    assert_close([state.norm(), state.inner_product(state)], 1, tolerance)
    weights = (np.abs(x) ** 2).reshape(2, 64, 2).sum(axis=1)
    assert_close(state.probabilities([7, 0]), weights.T.ravel(), tolerance)
    observable = random_matrix(random, 4, 4)
    expected = np.vdot(x, whole_matrix(8, observable, [5, 2]) @ x)
    assert_close(state.expectation(observable, [5, 2]), expected, tolerance)

    other = axeb.State(8, dtype=dtype)
    other.copy_from(state, 100, 200, to=1)
    assert_close(
        other.inner_product(state), x[0] + np.vdot(x[100:200], x[1:101]), tolerance
    )


@pytest.mark.parametrize("dtype", [int, complex])
def test_a_matrix_is_taken_in_any_layout(random, dtype):
    matrix = random.integers(-3, 4, (4, 4)).astype(dtype)
    for given in [
        matrix,
        np.asfortranarray(matrix),
        matrix.tolist(),
        scipy.sparse.csr_array(matrix),
    ]:
        for targets in [np.array([0, 1]), [0, 1]]:
            state = axeb.State(2)
            state.write([0, 1, 0, 0])
            state.apply(given, targets)
            assert_close(state.to_numpy(), matrix[:, 1])


def test_density_matrices_take_channels(device, random):
    state, rho = (
        axeb.State(3, density_matrix=True, device=device),
        random_matrix(random, 8, 8),
    )
    state.write(rho)
    kraus = random_matrix(random, 3, 4, 4)
    wholes = [whole_matrix(3, matrix, [2, 0]) for matrix in kraus]
    stacked = sum(np.kron(matrix.conj(), matrix) for matrix in kraus)
    for gate in [
        axeb.Gate.kraus(kraus, [2, 0]),
        axeb.Gate.superoperator(stacked, [2, 0]),
    ]:
        state.apply(gate)
        rho = sum(matrix @ rho @ matrix.conj().T for matrix in wholes)
        assert_close(state.to_numpy(), rho)
    state.apply(kraus[0], [2, 0])
    rho = wholes[0] @ rho @ wholes[0].conj().T
    assert_close(state.expectation(kraus[1], [2, 0]), np.trace(wholes[1] @ rho))
    assert_close(state.probabilities(), np.diag(rho).real)


def test_a_sum_serves_our_solver_and_scipy(device, random):
    gates = list(random_gates(random, 6, 5, 3))
    terms = [
        (0.1j, axeb.Gate.diagonal(*gate) if gate[0].ndim == 1 else axeb.Gate(*gate))
        for gate in gates
    ]
    total = axeb.GateSum(6, [*terms, axeb.Gate(np.eye(2), 0)])
    matrix = np.eye(64) + 0.1j * sum(whole_matrix(6, *gate) for gate in gates)
    b = random_matrix(random, 64)
    assert_close(total @ b, matrix @ b)
    assert_close(matrix @ axeb.solve(total, b, device=device, rtol=1e-13), b)
    assert_close(matrix @ scipy.sparse.linalg.gmres(total, b, rtol=1e-13)[0], b)
    state = axeb.State(6, device=device)
    state.write(b)
    assert_close(state.expectation(total), np.vdot(b, matrix @ b))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(4), [1, 1]), "named twice"),
        ((FLIP, [0], [0]), "named twice"),
        ((np.ones((1, 4), complex), [0]), "two equal axes"),
        ((np.eye(2, dtype=complex), [3]), "qubit 3 is out of range"),
        ((np.full((2, 2), np.nan, complex), [0]), "not finite"),
        ((FLIP, [3]), "qubit 3 is out of range"),
        ((FLIP, [-1]), "cannot be -1"),
        ((FLIP, [0.5]), "must be an integer"),
        ((np.eye(4), {0, 1}), "in an order"),
        ((FLIP, [0, 1]), "16 entries, not 4"),
        ((np.ones((1, 4)), [0]), "two equal axes"),
        (([[1, 0], [0]], [0]), "array of numbers"),
        (([[np.nan, 0], [0, 1]], [0]), "not finite"),
        ((FLIP,), "needs its targets"),
        (([1, -1],), "for a state of 1 qubit"),
    ],
)
def test_a_bad_gate_changes_nothing(arguments, message):
    state = axeb.State(3)
    state.apply(FLIP, 1)
    with pytest.raises(axeb.InputError, match=message):
        state.apply(*arguments)
    assert state.to_numpy().tolist() == np.eye(8)[2].tolist()


def test_other_refusals(device):
    with pytest.raises(axeb.OutOfMemoryError):
        axeb.State(45, device=device)
    with pytest.raises(axeb.InputError, match="are complex"):
        axeb.State(3, dtype=float)
    with pytest.raises(axeb.InputError, match="contiguous, writable"):
        axeb.State(3).read(np.empty(16, complex)[::2])
    with pytest.raises(axeb.InputError, match="differ in precision"):
        axeb.State(3).copy_from(axeb.State(3, precision="f32"))


@pytest.mark.parametrize("name", ["cupy", "torch"])
@pytest.mark.parametrize("device", ["cpu", "gpu", "gpu:0,0"])
def test_amplitudes_come_and_go_on_a_gpu(gpu, random, name, device):
    library, x = pytest.importorskip(name), random_matrix(random, 8)
    given = library.asarray(x) if name == "cupy" else library.asarray(x, device="cuda")
    state, out = axeb.State(3, device=device), library.empty_like(given)
    state.write(given)
    state.apply(FLIP, 2)
    state.read(out)
    assert out.tolist() == np.roll(x, 4).tolist()
    assert (axeb.GateSum(3, [axeb.Gate(FLIP, 2)]) @ out).tolist() == x.tolist()


def test_a_state_is_split_over_ranks(on_ranks):
    on_ranks("state_ranks.py", 4)
