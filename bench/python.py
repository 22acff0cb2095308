"""Times the Python interface beside SciPy, and with a GPU beside CuPy.

    python bench/python.py small | dense | cupy | AXEB DEVICE

The last compares with the `axeb` command at that path, whose times are those of Rust.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

import axeb

SMALL = ["poisson2d:10", "convdiff3d:5", "mesh2d:100", "kkt:3", "helmholtz3d:5"]
DEFINITE = [
    "poisson2d:320",
    "poisson2d:1000",
    "poisson3d:47",
    "poisson3d:100",
    "elasticity3d:32",
    "elasticity3d:45",
    "mesh2d:100000",
    "mesh3d:200000",
]
GENERAL = ["poisson2d:320", "mesh2d:100000", "poisson3d:47", "convdiff3d:47"]
DENSE = [
    ("dense:100", 1),
    ("dense:1000", 1),
    ("dense:4000", 1),
    ("cdense:2000", 1),
    ("dense:2000", 200),
]
LARGE = [
    ("poisson3d:100", "cg"),
    ("reservoir:46x112x22:3", "bicgstab"),
    ("poisson2d:700", "cholesky"),
]


def median_ms(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - began))
    return statistics.median(times)


def system(name: str) -> tuple[Any, Any]:
    a = axeb.gallery(name)
    return a, a @ np.random.default_rng(0).standard_normal(a.shape[0])


def small() -> None:
    print("| Problem | solve, us | spsolve | Solver.solve | Of which in Rust |")
    for name in SMALL:
        a, b = system(name)
        solver, inner = axeb.Solver(a), []
        for _ in range(2001):
            solver.solve(b)
            inner.append(solver.report.ms["solve"] or 0.0)
        calls = [
            partial(axeb.solve, a, b),
            partial(scipy.sparse.linalg.spsolve, a, b),
            partial(solver.solve, b),
        ]
        # Taking turns spreads the machine's changes of speed over all the calls.
        rounds = [[median_ms(call, 51) for call in calls] for _ in range(41)]
        times = [*np.median(rounds, axis=0), statistics.median(inner)]
        print(f"| {name} | " + " | ".join(f"{1e3 * ms:.1f}" for ms in times) + " |")


def dense() -> None:
    print("| Problem | Right-hand sides | solve, ms | scipy.linalg.solve |")
    for name, count in DENSE:
        a = axeb.gallery(name)
        b = a @ np.random.default_rng(0).standard_normal((len(a), count))
        calls = [
            partial(axeb.solve, a, b, device="cpu"),
            partial(scipy.linalg.solve, a, b),
        ]
        times = [f"{median_ms(call, 5):.3g}" for call in calls]
        print(f"| {name} | {count} | " + " | ".join(times) + " |")


def beside_cupy() -> None:
    import cupy
    from cupyx.scipy import sparse
    from cupyx.scipy.sparse import linalg

    def finished(solve: Callable[[], Any]) -> Callable[[], object]:
        return lambda: (solve(), cupy.cuda.runtime.deviceSynchronize())

    def cg(a: Any, b: Any) -> Any:
        return linalg.cg(a, b, rtol=1e-8)[0]

    print("| Problem | Peer | axeb.solve, ms | CuPy | Ratio | Residuals |")
    for name, peer in [(name, cg) for name in DEFINITE] + [
        (name, linalg.spsolve) for name in GENERAL
    ]:
        a, b = system(name)
        a, b = sparse.csr_matrix(a.tocsr()), cupy.asarray(b)
        ours, theirs = partial(axeb.solve, a, b), partial(peer, a, b)
        began = time.perf_counter()
        solutions = [theirs(), ours()]
        first_ms = 1e3 * (time.perf_counter() - began)
        residuals = [
            float(cupy.linalg.norm(a @ x - b) / cupy.linalg.norm(b)) for x in solutions
        ]
        own = median_ms(finished(ours), 7)
        other = median_ms(finished(theirs), 7) if first_ms < 3000 else first_ms - own
        figures = f"{own:.1f} | {other:.1f} | {other / own:.2f} | {residuals[1]:.0e}, {residuals[0]:.0e}"
        print(f"| {name} | {peer.__name__} | {figures} |", flush=True)


def beside_rust(command: str, device: str) -> None:
    print("| Problem | Update, ms | In Rust | Solve | In Rust |")
    for name, method in LARGE:
        a, b = system(name)
        path = Path(tempfile.gettempdir(), f"axeb-{method}.npy")
        axeb.write(path, b)
        line = [
            command,
            "bench",
            f"gallery:{name}",
            str(path),
            "--json",
            "--method",
            method,
            "--device",
            device,
        ]
        rust = json.loads(subprocess.check_output(line))["ms"]
        solver, values = axeb.Solver(a, method=method, device=device), a.data
        if device == "gpu":
            import cupy

            b, values = cupy.asarray(b), cupy.asarray(values)
        update, solve = (
            median_ms(partial(solver.update, values), 9),
            median_ms(partial(solver.solve, b), 9),
        )
        print(
            f"| {name}, {method} | {update:.3f} | {rust['refactor']:.3f} | {solve:.3f} | {rust['solve']:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["small"]:
        small()
    elif sys.argv[1:] == ["dense"]:
        dense()
    elif sys.argv[1:] == ["cupy"]:
        beside_cupy()
    else:
        beside_rust(*sys.argv[1:])
