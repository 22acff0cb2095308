"""A long run of mixed work, in which memory must stay flat."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from memory import resident_megabytes
from problems import relative_residual, system
from setting import Setting
from table import Rows, figure

import axeb

SECONDS = {"cpu": 600, "gpu": 90}
READINGS = 5
#: A problem with a place for its size, the least and the most of that, and the options.
JOBS: list[tuple[str, int, int, dict[str, Any]]] = [
    ("poisson2d:{}", 5, 150, {"method": "cholesky"}),
    ("kkt:{}", 3, 12, {"method": "ldlt"}),
    ("convdiff3d:{}", 3, 20, {"method": "lu"}),
    ("helmholtz3d:{}", 3, 14, {}),
    ("mesh3d:{}", 100, 30_000, {"method": "cg", "precond": "amg"}),
    ("elasticity3d:{}", 2, 12, {"method": "cg", "precond": "ic0"}),
    ("reservoir:{}x9x7:3", 3, 60, {"method": "bicgstab", "precond": "cpr"}),
    ("single:convdiff3d:{}", 3, 25, {"method": "gmres", "precond": "ilu0"}),
    ("poisson2d:{}", 20, 100, {"precond": "schwarz", "subdomains": 4}),
    ("lower:poisson3d:{}", 3, 30, {"method": "triangular"}),
    ("dense:{}", 10, 500, {}),
]


def _solve(name: str, options: dict[str, Any]) -> None:
    """With a call that fails between two that succeed."""
    a, b = system(name, 2)
    solver = axeb.Solver(a, **options)
    solver.solve(b)
    with suppress(axeb.InputError):
        solver.update(a * np.nan)
    solver.update(2 * a)
    if not relative_residual(2 * a, solver.solve(b), b) < 1e-3:
        raise AssertionError(f"{name} is not solved")


def _apply_gates(qubits: int, device: str) -> None:
    state = axeb.State(qubits, device=device)
    for qubit in range(qubits - 1):
        state.apply(np.array([[1, 1], [1, -1]]) / np.sqrt(2), [qubit])
        state.apply([[0, 1], [1, 0]], [qubit + 1], [qubit])
    np.testing.assert_allclose(state.norm(), 1.0)


def _round_trip(setting: Setting, side: int) -> None:
    path = setting.scratch / "soak.mtx"
    axeb.write(path, axeb.gallery(f"poisson2d:{side}"))
    axeb.read(path)


def _jobs(setting: Setting) -> Iterator[Callable[[], None]]:
    size = np.random.default_rng(0).integers
    while True:
        for name, least, most, options in JOBS:
            given = options | {"device": setting.device}
            yield partial(_solve, name.format(size(least, most)), given)
        yield partial(_apply_gates, int(size(2, 18)), setting.device)
        yield partial(_round_trip, setting, int(size(5, 100)))


def mixed_work(setting: Setting) -> Rows:
    is_gpu = setting.device == "gpu"
    yield ["Seconds", "Jobs", "Resident MB", *["MB in use on the GPU"] * is_gpu]
    jobs, count, began = _jobs(setting), 0, time.monotonic()
    for reading in range(1, READINGS + 1):
        until = SECONDS[setting.device] * reading / READINGS
        while time.monotonic() - began < until:
            next(jobs)()
            count += 1
        used = [resident_megabytes()]
        if is_gpu:
            used.append(axeb.devices()["gpus"][0]["used_bytes"] / 1e6)
        yield [f"{until:.0f}", str(count), *map(figure, used)]
