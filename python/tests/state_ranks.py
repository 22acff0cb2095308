"""Runs on four ranks."""

import numpy as np
import pytest
from circuits import random_gates, random_matrix, whole_matrix
from mpi4py import MPI

import axeb

comm, random = MPI.COMM_WORLD, np.random.default_rng(0)
state, x = axeb.State(8, comm=comm), random_matrix(random, 256)
own = state.own_range
assert own == range(64 * comm.rank, 64 * comm.rank + 64)
state.write(x[own.start : own.stop], own.start)
for gate in random_gates(random, 8, 40, 3):
    state.apply(*gate)
    x = whole_matrix(8, *gate) @ x

with pytest.raises(axeb.InputError, match="named twice"):
    state.apply(np.eye(4), [1, 1 if comm.rank == 2 else 0])
with pytest.raises(axeb.InputError, match="the same on all ranks"):
    state.apply([1, np.exp(1j * comm.rank)], [0])
np.testing.assert_allclose(state.to_numpy(), x, atol=1e-12, rtol=0)
assert state.norm() == pytest.approx(np.linalg.norm(x), abs=1e-12)
if comm.rank == 0:
    print("checked")
