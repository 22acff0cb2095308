"""Whatever SciPy and NumPy can hold."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from residuals import assert_solves

import axeb


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_sparse_form_solves_and_is_left_alone(a, b, form, kind):
    given = getattr(sp, f"{form}_{kind}")(a)
    before = pickle.dumps((given, b))
    assert_solves(a, axeb.solve(given, b), b)
    assert pickle.dumps((given, b)) == before


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_unsorted_and_repeated_entries_are_summed_in_updates_too(index, device):
    a = sp.csr_array((2, 2))
    a.indptr, a.indices = np.array([0, 3, 4], index), np.array([1, 0, 1, 1], index)
    a.data = np.array([1.0, 2.0, 3.0, 4.0])
    solver = axeb.Solver(a, device=device)
    assert solver.solve([6, 4]) == pytest.approx([1, 1])
    solver.update(np.array([1.0, 1.0, 1.0, 1.0]))
    assert solver.solve([3, 1]) == pytest.approx([1, 1])
    solver.update(sp.csc_array([[5.0, 1.0], [0.0, 2.0]]))
    assert solver.solve([6, 2]) == pytest.approx([1, 1])
    assert a.indices.tolist() == [1, 0, 1, 1]


def test_small_integers_do_not_overflow_when_summed():
    a = sp.coo_array((np.array([100, 100], np.int8), ([0, 0], [0, 0])))
    assert axeb.solve(a, [400]) == pytest.approx([2])


@pytest.mark.parametrize(
    ("of_a", "of_b", "of_x"),
    [
        ("i4", "?", "f8"),
        ("f4", "f2", "f4"),
        ("f4", "f8", "f8"),
        ("f8", "c8", "c16"),
        ("c8", "f4", "c8"),
        (">f8", "g", "f8"),
    ],
)
def test_the_wider_type_is_used(of_a, of_b, of_x, device):
    a, b = np.array([[4, 1], [2, 3]], of_a), np.array([1, 0], of_b)
    x = axeb.solve(a, b, device=device)
    assert x.dtype == of_x
    assert x == pytest.approx([0.3, -0.2], rel=1e-5)


def test_the_result_has_the_kind_and_shape_of_b(a, device):
    solver = axeb.Solver(a, device=device)
    wide = np.random.default_rng(2).standard_normal((250, 6))
    unaligned = np.frombuffer(b"0" + wide[:125, 0].tobytes(), offset=1)
    columns = wide[:125]
    for b in [
        wide[::2, 0],
        wide[::-2, 1:4],
        columns.copy("F"),
        columns[:, :1],
        columns[:, :0],
        unaligned,
        columns * (1 + 2j),
        columns.view(np.matrix),
    ]:
        x = solver.solve(b)
        assert (type(x), x.shape) == (type(b), b.shape)
        assert_solves(a, x, b)
    x = solver.solve(sp.csc_matrix(columns))
    assert isinstance(x, sp.csc_matrix)
    assert_solves(a, x.toarray(), columns)


def test_blocks_are_kept_or_made():
    a = axeb.gallery("reservoir:4x3x2:3")
    b = a @ np.ones(72)
    for given, options, size in [
        (a, {}, 3),
        (a.tocsr(), {"block_size": 3}, 3),
        (a.tobsr((3, 6)), {}, 1),
        (a, {"block_size": 2}, 2),
        (a, {"block_size": 6}, 6),
        (a, {"block_size": 1}, 1),
    ]:
        solver = axeb.Solver(given, precond="ilu0", **options)
        solver.update(2 * given)
        assert_solves(2 * a, solver.solve(b), b)
        assert solver.report.block_size == size


def test_a_regrouped_matrix_takes_its_own_values_or_blocks():
    a = axeb.gallery("poisson2d:6")
    b = a @ np.arange(36.0)
    solver = axeb.Solver(a, block_size=3)
    solver.update(2 * a.data)
    assert_solves(2 * a, solver.solve(b), b)
    solver.update(3 * a.tobsr((3, 3)))
    assert_solves(3 * a, solver.solve(b), b)


def test_an_empty_system_has_an_empty_solution():
    assert axeb.solve(sp.csr_array((0, 0)), np.zeros(0)).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a, b: axeb.solve(a[:3], b), "must be square"),
        (lambda a, b: axeb.solve(b, a), "must have two axes"),
        (lambda a, b: axeb.solve(a, b[1:]), "has 125 rows"),
        (lambda a, b: axeb.solve(a, b * np.nan), "not a finite"),
        (lambda a, b: axeb.solve(a * np.inf, b), "not a finite"),
        (lambda a, b: axeb.solve(a, b.astype(str)), "not one of numbers"),
        (lambda a, b: axeb.solve(a, np.ma.masked_less(b, 0)), "masked"),
        (lambda a, b: axeb.solve(a, b, x0=b[1:]), "x0 has the shape"),
        (lambda a, b: axeb.solve(a, b, tol=1), 'no option "tol"'),
        (lambda a, b: axeb.solve(a, b, rtol=-1), "rtol must be"),
        (lambda a, b: axeb.solve(a, b, method="cholesky"), "not symmetric"),
        (lambda a, b: axeb.solve(a, b, block_size=2), "does not divide"),
        (lambda a, b: axeb.Solver(a).update(a * 1j), "is complex"),
        (lambda a, b: axeb.Solver(a).update(sp.eye(125)), "another pattern"),
        (lambda a, b: axeb.Solver(a).update(a.data[1:]), "are needed"),
        (lambda a, b: axeb.Solver(a.tocsc()).update(a.data), "give the whole matrix"),
    ],
)
def test_mistakes_are_named(a, b, call, message):
    with pytest.raises(axeb.InputError, match=message):
        call(a, b)


def test_broken_indices_are_refused(a, b):
    a.indices[3] = -1
    with pytest.raises(ValueError, match=r"indices\[3\] is -1"):
        axeb.solve(a, b)
