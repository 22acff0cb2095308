"""CuPy's arrays, which stay on the GPU."""

import numpy as np
import pytest
from residuals import assert_solves

import axeb

cupy = pytest.importorskip("cupy")
sparse = pytest.importorskip("cupyx.scipy.sparse")
linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")
pytestmark = pytest.mark.usefixtures("gpu")


def on_gpu(a):
    return sparse.csr_matrix(
        tuple(map(cupy.asarray, (a.data, a.indices, a.indptr))), shape=a.shape
    )


@pytest.mark.parametrize("method", ["auto", "cg", "cholesky", "lu"])
@pytest.mark.parametrize("convert", ["tocsr", "tocsc", "tocoo", "toarray"])
def test_every_form_solves_and_updates(b, convert, method):
    a = axeb.gallery("poisson3d:5")
    given, columns = getattr(on_gpu(a), convert)(), np.stack([b, b[::-1]], axis=1)
    solver = axeb.Solver(given, method=method)
    solver.update(given * 2)
    x = solver.solve(cupy.asarray(columns))
    assert isinstance(x, cupy.ndarray)
    assert solver.report.device == "gpu:0"
    assert_solves(2 * a, x.get(), columns)


@pytest.mark.parametrize(
    ("columns", "x"), [([1, 0, 1, 0], [1, 1]), ([1, 0, 1, 1], [2 / 3, 1.0])]
)
def test_entries_in_any_order_are_left_alone(columns, x):
    arrays = (
        cupy.array([1.0, 3.0, 5.0, 2.0]),
        cupy.array(columns, "i4"),
        cupy.array([0, 2, 4], "i4"),
    )
    a = sparse.csr_matrix(arrays, shape=(2, 2))
    b = cupy.array([3.0 * x[0] + 1, 7.0])
    assert axeb.solve(a, b).get() == pytest.approx(x)
    assert a.indices.tolist() == columns


@pytest.mark.skipif(not hasattr(sparse, "csr_array"), reason="this CuPy has no arrays")
def test_a_sparse_array_takes_values_alone(a, b):
    given = sparse.csr_array(on_gpu(a))
    solver = axeb.Solver(given)
    solver.update(given.data * 2)
    assert_solves(2 * a, solver.solve(cupy.asarray(b)).get(), b)


def test_data_go_where_the_solver_is(a, b):
    assert_solves(a, axeb.solve(a, cupy.asarray(b)).get(), b)
    assert_solves(a, axeb.solve(on_gpu(a), b), b)
    solver = axeb.Solver(on_gpu(a), device="cpu")
    solver.update(on_gpu(a).data * 2)
    assert_solves(2 * a, solver.solve(cupy.asarray(b)).get(), b)
    assert solver.report.device == "cpu"


def test_cupys_methods_take_a_preconditioner(b):
    a = axeb.gallery("poisson3d:5")
    counts = []
    for m in (None, axeb.Preconditioner(on_gpu(a), "ic0")):
        steps = []
        x, status = linalg.cg(on_gpu(a), cupy.asarray(b), M=m, callback=steps.append)
        assert status == 0
        assert_solves(a, x.get(), b, 1e-4)
        counts.append(len(steps))
    assert counts[1] < 0.6 * counts[0]


def test_an_operator_and_a_triangle_work_on_the_gpu(a, b):
    matrix = on_gpu(a)
    operator = linalg.LinearOperator(a.shape, lambda x: matrix @ x + x, dtype=float)
    x = axeb.solve(operator, cupy.asarray(b), precond_matrix=matrix)
    assert_solves(a.toarray() + np.eye(125), x.get(), b)
    x = axeb.solve_triangular(sparse.tril(matrix), cupy.asarray(b))
    assert_solves(np.tril(a.toarray()), x.get(), b)


def test_a_solve_waits_for_the_current_stream(a, b):
    solver = axeb.Solver(on_gpu(a))
    source, late, busy = cupy.asarray(b), cupy.zeros(125), cupy.zeros(1 << 27)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(100):
            busy += 1
        late += source
        assert_solves(a, solver.solve(late).get(), b)


def test_whole_blocks_are_found():
    a = axeb.gallery("elasticity3d:16").tocsr()
    b = np.random.default_rng(0).standard_normal(a.shape[0])
    solver = axeb.Solver(on_gpu(a))
    assert solver.report.block_size == 3
    solver.update(on_gpu(2 * a))
    assert_solves(2 * a, solver.solve(b), b)


@pytest.mark.parametrize("options", [{"block_size": 5}, {"shift": 0.5}])
def test_regrouped_or_shifted_values_are_updated_on_the_gpu(a, b, options):
    given = on_gpu(a)
    solver = axeb.Solver(given, **options)
    solver.update(2 * given.data)
    whole = 2 * a.toarray() + options.get("shift", 0.0) * np.eye(125)
    assert_solves(whole, solver.solve(b), b)
    assert solver.report.block_size == options.get("block_size", 1)
