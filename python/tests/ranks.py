"""Runs on three ranks, of which the second has no rows."""

import numpy as np
import pytest
from mpi4py import MPI
from residuals import assert_solves

import axeb

comm = MPI.COMM_WORLD
a = axeb.gallery("convdiff3d:6")
b = np.random.default_rng(0).standard_normal((216, 2))
own = [slice(0, 100), slice(100, 100), slice(100, 216)][comm.rank]
rows, is_last = a[own], comm.rank == 2


def whole(x):
    return np.concatenate(comm.allgather(x))


solver = axeb.Solver(rows, comm=comm, local_solver="lu")
assert solver.shape == rows.shape and solver.report.method == "gmres"
assert_solves(a, whole(solver.solve(b[own])), b)
assert [rank["rows"] for rank in solver.report.ranks] == [100, 0, 116]
solver.update(2 * rows)
assert_solves(2 * a, whole(solver.solve(b[own, 0], x0=b[own, 1])), b[:, 0])
solver.update(rows.data)

with pytest.raises(axeb.InputError, match="b has the shape"):
    solver.solve(b if is_last else b[own])
with pytest.raises(axeb.InputError, match="rank 2: there are|rank 2: the values"):
    solver.update(rows.data[1:] if is_last else rows.data)
with pytest.raises(axeb.InputError, match="no option"):
    axeb.Solver(rows, comm=comm, **({"tolerance": 1} if is_last else {}))
with pytest.raises(axeb.InputError, match="216 rows in all"):
    axeb.Solver(rows[:, :200], comm=comm)
with pytest.raises(axeb.NumericalError) as raised:
    axeb.solve(rows, b[own], comm=comm, max_iter=1)
assert raised.value.x.shape == b[own].shape
assert_solves(a, whole(solver.solve(b[own])), b)

# Only one rank's part is complex.
mixed = 1j * b[own, 0] if is_last else b[own, 0]
x = axeb.solve(rows, mixed, comm=comm, asynchronous=True, block_size=2)
assert_solves(a, whole(x), whole(mixed))

alone = comm.Split(comm.rank)
assert_solves(a, axeb.solve(a, b, comm=alone), b)
if comm.rank == 0:
    print("checked")
