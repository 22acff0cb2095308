"""Whole solves from CuPy's arrays, beside its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from problems import system
from setting import Setting
from table import Rows, pair
from timing import in_turns, once_ms

import axeb

DEFINITE = [
    "poisson2d:10",
    "poisson2d:320",
    "poisson2d:1000",
    "poisson3d:47",
    "poisson3d:100",
    "elasticity3d:32",
    "elasticity3d:45",
    "mesh2d:100000",
    "mesh3d:200000",
    "shuffled:poisson3d:83",
    "ragged:1000000",
]
#: `spsolve` takes seconds on these, so it is timed once.
GENERAL = ["poisson2d:320", "convdiff3d:31"]


def whole_solves(_: Setting) -> Rows:
    import cupy
    from cupyx.scipy import sparse
    from cupyx.scipy.sparse import linalg

    def finished(solve: Callable[..., Any], *arguments: Any) -> None:
        solve(*arguments)
        cupy.cuda.runtime.deviceSynchronize()

    def calls(name: str, peer: Callable[..., Any]) -> list[Callable[[], None]]:
        a, b = system(name)
        given = sparse.csr_matrix(a.tocsr()), cupy.asarray(b)
        return [partial(finished, solve, *given) for solve in [axeb.solve, peer]]

    yield ["Problem", "Whole solve"]
    for name in DEFINITE:
        times = in_turns(*calls(name, partial(linalg.cg, rtol=1e-8)))
        yield [f"{name}, beside cg", pair(*times)]
    calls(DEFINITE[0], linalg.spsolve)[1]()
    for name in GENERAL:
        ours, theirs = calls(name, linalg.spsolve)
        yield [f"{name}, beside spsolve", pair(in_turns(ours)[0], once_ms(theirs))]
