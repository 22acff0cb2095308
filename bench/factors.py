"""Writes the Cholesky factors that the triangular benchmark uses, and times SciPy on triangles.

python bench/factors.py write FOLDER
python bench/factors.py time FILE.npz...
"""

import statistics
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LaplacianNd, splu, spsolve_triangular

GRIDS = {"poisson2d_500": (500, 500), "poisson3d_32": (32, 32, 32)}


def write_factor(folder: Path, name: str) -> None:
    """L of the grid's Laplacian, in SuperLU's minimum-degree order."""
    laplacian = LaplacianNd(
        GRIDS[name], boundary_conditions="dirichlet", dtype=np.float64
    )
    lu = splu(
        sparse.csc_array(-laplacian.tosparse()),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    factor = sparse.csr_array(lu.L @ sparse.diags_array(np.sqrt(lu.U.diagonal())))
    factor.sort_indices()
    sparse.save_npz(folder / f"{name}_factor.npz", factor, compressed=False)


def median_ms(triangle: sparse.csr_array, count: int, *, lower: bool) -> float:
    b = np.random.default_rng(0).random((triangle.shape[0], count))
    times = timeit.repeat(
        lambda: spsolve_triangular(triangle, b, lower=lower), repeat=3, number=1
    )
    return 1e3 * statistics.median(times)


def time_scipy(path: str) -> None:
    lower = sparse.tril(sparse.load_npz(path), format="csr")
    for triangle, is_lower in [(lower, True), (lower.T, False)]:
        times = [
            f"{count}: {median_ms(triangle, count, lower=is_lower):.1f}"
            for count in (1, 8)
        ]
        print(path, "plain" if is_lower else "transposed", *times, "ms")


def main() -> None:
    match sys.argv[1:]:
        case ["write", folder]:
            with ProcessPoolExecutor() as pool:
                list(pool.map(write_factor, [Path(folder)] * len(GRIDS), GRIDS))
        case ["time", *paths]:
            for path in paths:
                time_scipy(path)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
