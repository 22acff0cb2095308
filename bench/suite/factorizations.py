"""Whole solves on the CPU, beside the direct solvers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg
from direct_peers import PEERS, NotSolved, Vector, kind_of
from problems import label, relative_residual, system
from setting import Setting
from table import Rows, figure, pair
from timing import Call, in_turns

import axeb

GOOD_RESIDUAL = 1e-8
#: Past this, SuperLU would take most of the benchmark's time.
MOST_SUPERLU_ROWS = 40_000

LARGE = [
    "poisson2d:1000",
    "poisson3d:64",
    "elasticity3d:25",
    "mesh2d:300000",
    "kkt:40",
    "convdiff3d:64",
    "helmholtz3d:64",
    "shuffled:poisson2d:531",
    "ragged:50000",
    "chain:1000000",
    "arrow:1000000",
]
SMALL = [
    "poisson2d:10",
    "mesh2d:100",
    "convdiff3d:5",
    "helmholtz3d:5",
    "kkt:3",
    "poisson2d:32",
    "mesh2d:1000",
    "convdiff3d:10",
    "kkt:7",
    "poisson2d:100",
    "elasticity3d:14",
]
DENSE = [
    ("dense:100", 1),
    ("dense:317", 1),
    ("dense:1000", 1),
    ("dense:4000", 1),
    ("single:dense:1501", 1),
    ("cdense:300", 1),
    ("cdense:2000", 1),
    ("dense:2000", 200),
]
TRIANGLES = [
    "lower:poisson2d:10",
    "lower:poisson3d:128",
    "lower:mesh3d:1000000",
    "lower:helmholtz3d:41",
    "factor:poisson2d:500",
    "factor:poisson3d:32",
]


def _peers(a: sp.csr_array, b: Vector) -> dict[str, Call]:
    """Those that solve the system, each in the first of its ways that does."""
    calls: dict[str, Call] = {}
    kind = kind_of(a)
    for name, ways in PEERS.items():
        if name == "SuperLU" and a.shape[0] > MOST_SUPERLU_ROWS:
            continue
        for first_solution in ways(a, kind).values():
            call = partial(first_solution, b)
            try:
                if relative_residual(a, call(), b) <= GOOD_RESIDUAL:
                    calls[name] = call
                    break
            except NotSolved:
                continue
    return calls


def _beside_direct(problems: Sequence[str | Path], method: str) -> Rows:
    yield ["Problem", "Rows", "First solution", "Best peer", *PEERS]
    for name in problems:
        a, b = system(name)
        peers = _peers(sp.csr_array(a), b)
        ours = partial(axeb.solve, a, b, method=method, device="cpu")
        own, *others = in_turns(ours, *peers.values())
        times = dict(zip(peers, others, strict=True))
        best = min(times, key=times.__getitem__, default="none solves it")
        both = pair(own, times[best]) if times else figure(own)
        each = [figure(times[peer]) if peer in times else "" for peer in PEERS]
        yield [label(name), str(len(b)), both, best, *each]


def large(_: Setting) -> Rows:
    return _beside_direct(LARGE, "direct")


def small(_: Setting) -> Rows:
    return _beside_direct(SMALL, "auto")


def public(setting: Setting) -> Rows:
    collection = setting.public("collection/*.mtx*")
    matrices = [path for path in collection if not label(path).endswith("_b")]
    return _beside_direct(
        matrices + setting.public("reservoir/*newton0_matrix.*"), "auto"
    )


def dense(_: Setting) -> Rows:
    yield ["Problem", "Whole solve"]
    for name, count in DENSE:
        a, b = system(name, count)
        ours = partial(axeb.solve, a, b, device="cpu")
        times = in_turns(ours, partial(scipy.linalg.solve, a, b))
        yield [f"{name}, {count} columns" if count > 1 else name, pair(*times)]


def triangular(_: Setting) -> Rows:
    yield ["Triangle", "Analysis and a solve", "A later solve", "8 columns"]
    for name in TRIANGLES:
        a, many = system(name, 8)
        b, solver = many[:, 0].copy(), axeb.TriangularSolver(a, device="cpu")
        first, later, ours_many, theirs, theirs_many = in_turns(
            partial(axeb.solve_triangular, a, b, device="cpu"),
            partial(solver.solve, b),
            partial(solver.solve, many),
            partial(scipy.sparse.linalg.spsolve_triangular, a, b),
            partial(scipy.sparse.linalg.spsolve_triangular, a, many),
        )
        yield [
            name,
            pair(first, theirs),
            pair(later, theirs),
            pair(ours_many, theirs_many),
        ]
