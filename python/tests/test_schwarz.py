"""Schwarz in one process, and on the ranks of mpi4py."""

import numpy as np
import pytest
import scipy.sparse.linalg
from residuals import assert_solves

import axeb


def test_schwarz_takes_a_name_or_a_partition(a, b, device):
    solver = axeb.Solver(a, precond="schwarz", partition="grid", device=device)
    assert_solves(a, solver.solve(b), b)
    assert solver.report.subdomains == 4 and solver.report.coarse_rows > 0
    parts = np.arange(len(b)) // 50
    for options in [{"method": "schwarz"}, {"asynchronous": True}, {}]:
        x = axeb.solve(a, b, partition=parts, overlap=1, device=device, **options)
        assert_solves(a, x, b)
    assert_solves(a, axeb.solve(a.toarray(), b, partition=list(parts)), b)
    with pytest.raises(axeb.InputError, match="partition has 2 entries"):
        axeb.solve(a, b, partition=[0, 1])


def test_schwarz_serves_scipy(device):
    a = axeb.gallery("poisson2d:50")
    inverse = axeb.Preconditioner(a, "schwarz", method="cg", device=device)
    assert scipy.sparse.linalg.cg(a, np.ones(2500), M=inverse, maxiter=30)[1] == 0


def test_ranks_give_their_own_rows(on_ranks):
    on_ranks("ranks.py", 3)
