"""Times CHOLMOD and MKL PARDISO, for comparison with `axeb-bench --cholesky --cpu`."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

Vector = NDArray[np.float64]
TIMED_RUNS = 3
POSITIVE_DEFINITE = 2


def cholmod(a: Any) -> Callable[[Vector], Vector]:
    from sksparse.cholmod import cholesky

    columns = scipy.sparse.csc_matrix(a)
    return lambda b: cholesky(columns).solve_A(b)


def pardiso(a: Any) -> Callable[[Vector], Vector]:
    from pypardiso import PyPardisoSolver

    upper = scipy.sparse.csr_matrix(scipy.sparse.triu(a))

    def first_solution(b: Vector) -> Vector:
        solver = PyPardisoSolver(mtype=POSITIVE_DEFINITE)
        x: Vector = solver.solve(upper, b)
        solver.free_memory(everything=True)
        return x

    return first_solution


PEERS = {"cholmod": cholmod, "pardiso": pardiso}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("matrices", nargs="+", type=Path, help="SciPy .npz files")
    arguments = parser.parse_args()
    for path in arguments.matrices:
        a = scipy.sparse.load_npz(path).tocsr()
        b = a @ np.random.default_rng(0).standard_normal(a.shape[0])
        first_solution, times = PEERS[arguments.peer](a), []
        for _ in range(TIMED_RUNS):
            began = time.perf_counter()
            x = first_solution(b)
            times.append(1e3 * (time.perf_counter() - began))
        residual = np.linalg.norm(b - a @ x) / np.linalg.norm(b)
        print(
            f"{path.stem}: first solution {np.median(times):.0f} ms, residual {residual:.0e}"
        )


if __name__ == "__main__":
    main()
