"""Dense matrices, against SciPy's LAPACK."""

import numpy as np
import pytest
import scipy.linalg

import axeb


def random(shape, dtype="f8"):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    values = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return values.astype(dtype)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_a_dense_matrix_is_factored_as_it_is(order, dtype, device):
    a, b = np.asarray(random((70, 70), dtype), order=order), random((70, 3), dtype)
    solver = axeb.Solver(a, device=device)
    assert solver.report.method == "lu" and "dense" in solver.report.why
    for trans, matrix in [("N", a), ("T", a.T), ("C", a.conj().T)]:
        assert np.abs(matrix @ solver.solve(b, trans=trans) - b).max() < 1e-10
    assert solver.factor.slogdet() == pytest.approx(tuple(np.linalg.slogdet(a)))
    assert 0.3 < solver.factor.condition_estimate() / np.linalg.cond(a, 1).real < 1.001

    definite = a @ a.conj().T
    solver.update(definite.T.conj())
    assert solver.report.method == "cholesky"
    assert np.abs(definite @ solver.solve(b, x0=b) - b).max() < 1e-7
    assert np.allclose(solver.factor.lower(), np.linalg.cholesky(definite))
    assert solver.factor.inertia() == (70, 0, 0)


@pytest.mark.parametrize("shape", [(50, 50), (70, 33), (33, 70)])
def test_factors_and_pivots_are_lapacks(shape, device):
    a = random(shape, "c16")
    packed, pivots = axeb.lu_factor(a, device=device)
    expected, expected_pivots = scipy.linalg.lu_factor(a)
    assert pivots.tolist() == expected_pivots.tolist()
    assert np.abs(packed - expected).max() < 1e-12


def test_a_singular_matrix_names_its_column(device):
    with pytest.raises(axeb.SingularMatrixError, match="column 0 is zero"):
        axeb.solve([[0, 1], [0, 1]], [1, 2], device=device)
    with pytest.warns(axeb.SingularMatrixWarning, match="column 0"):
        axeb.lu_factor([[0, 1], [0, 1]], device=device)


def test_an_option_for_sparse_matrices_makes_it_one():
    solver = axeb.Solver(np.diag([1.0, -2.0]), method="ldlt")
    assert solver.factor.inertia() == (1, 1, 0)
    assert axeb.solve(np.eye(2), [2, 4], shift=1) == pytest.approx([1, 2])


def test_columns_are_dealt_out_to_several_devices(gpu):
    a, b = random((300, 300)), random((300,))
    solver = axeb.Solver(a, device="gpu:0,0", tile_size=37)
    assert solver.report.device == "gpu:0,0" and len(solver.report.device_bytes) == 2
    assert np.abs(a @ solver.solve(b) - b).max() < 1e-9


def test_a_factor_in_single_precision_is_refined(device):
    a, b = random((90, 90)), np.ones(90)
    solver = axeb.Solver(a, factor_precision="f32", device=device)
    assert np.abs(a @ solver.solve(b) - b).max() < 1e-12
    assert solver.report.factor_precision == "f32"
    assert solver.factor.slogdet() == pytest.approx(
        tuple(np.linalg.slogdet(a)), rel=1e-12
    )
