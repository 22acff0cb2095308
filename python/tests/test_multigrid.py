"""Multigrid and CPR."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg

import axeb


def iterations(a, **options):
    b = a @ np.random.default_rng(0).standard_normal(a.shape[0])
    solver = axeb.Solver(a, **options)
    assert np.linalg.norm(a @ solver.solve(b) - b) <= 1e-8 * np.linalg.norm(b)
    return solver.report.iterations, solver.report


def test_multigrid_reports_its_levels_and_serves_scipy(device):
    a = axeb.gallery("poisson3d:20")
    count, report = iterations(a, precond="amg", device=device)
    assert count <= 14 and report.method == "cg"
    assert report.levels[0] == 8000 and 1 < report.operator_complexity < 2
    inverse = axeb.Preconditioner(a, "amg", device=device)
    assert scipy.sparse.linalg.cg(a, np.ones(8000), M=inverse, maxiter=14)[1] == 0


def test_a_near_null_vector_undoes_a_change_of_signs(device):
    signs = np.random.default_rng(1).choice([-1.0, 1.0], 3600)
    flip = sp.diags_array(signs)
    a = (flip @ axeb.gallery("poisson2d:60") @ flip).tocsr()
    count = iterations(a, near_nullspace=signs, device=device)[0]
    without = iterations(a, method="cg", precond="amg", device=device)[0]
    assert count <= min(18, 0.7 * without)
    inverse = axeb.Preconditioner(a, "amg", near_nullspace=signs, device=device)
    assert scipy.sparse.linalg.cg(a, signs, M=inverse, maxiter=18)[1] == 0
    with pytest.raises(axeb.InputError, match="near-null space must be a column"):
        axeb.solve(a, signs, near_nullspace=signs[1:])


def test_cpr_takes_an_index_and_weights(device):
    a = axeb.gallery("reservoir:20x20x6:3")
    plain = iterations(a, precond="ilu0", device=device)[0]
    weights = np.tile([1.0, 0.0, 0.0], 2400)
    for options in [
        {"precond": "cpr"},
        {"pressure_index": 0},
        {"pressure_weights": weights},
    ]:
        count, report = iterations(a, device=device, **options)
        assert count <= plain / 2 and (report.precond, report.pressure_index) == (
            "cpr",
            0,
        )


def test_new_weights_count_from_the_next_update(device):
    a = axeb.gallery("reservoir:8x8x4:2")
    weights, d = np.tile([1.0, 0.2], 256), np.ones(512)
    inverse = axeb.Preconditioner(a, "cpr", device=device)
    before = inverse @ d
    inverse.set_pressure_weights(weights)
    assert np.array_equal(inverse @ d, before)
    inverse.update(a)
    assert not np.allclose(inverse @ d, before)

    solver = axeb.Solver(a, precond="cpr", device=device)
    solver.set_pressure_weights(weights)
    solver.update(a)
    assert np.linalg.norm(a @ solver.solve(d) - d) <= 1e-8 * np.linalg.norm(d)
    with pytest.raises(axeb.InputError, match="for the preconditioner cpr"):
        axeb.Solver(a, precond="ilu0").set_pressure_weights(weights)
