"""Times a Krylov method in PETSc, for comparison with `axeb bench --device cpu`.

PETSC_OPTIONS can tune it. The preconditioner amg is hypre's BoomerAMG, and schwarz is ASM with
an overlap of 2. Under `mpirun`, each rank has a run of the rows.
"""

import argparse
import gzip
import lzma
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray
from petsc4py import PETSc

TIMED_SOLVES = 3
MAX_ITERATIONS = 10_000
# From axeb's names to PETSc's.
METHODS = {"bicgstab": "bcgs", "cg": "cg", "gmres": "gmres"}
PRECONDITIONERS = {"ilu0": "ilu", "jacobi": "jacobi", "amg": "hypre", "schwarz": "asm"}


def open_market(path: Path) -> Any:
    if path.suffix == ".xz":
        return lzma.open(path)
    if path.suffix == ".gz":
        return gzip.open(path)
    return path.open("rb")


def read_market(path: Path) -> Any:
    with open_market(path) as file:
        return scipy.io.mmread(file, spmatrix=False)


def declared_block_size(path: Path) -> int:
    """The size in the `% ISTL_STRUCT blocked B B` comment, or 1 without one."""
    with open_market(path) as file:
        for line in file:
            if line.strip() and not line.startswith(b"%"):
                break
            if found := re.match(rb"%\s*ISTL_STRUCT\s+blocked\s+(\d+)\s+\1\b", line):
                return int(found[1])
    return 1


def read_matrix(path: Path) -> Any:
    """A BSR matrix with sorted columns."""
    if path.suffix == ".npz":
        matrix = scipy.sparse.load_npz(path)
        size = matrix.blocksize[0] if matrix.format == "bsr" else 1
    else:
        matrix = scipy.sparse.csr_array(read_market(path))
        size = declared_block_size(path)
    matrix = matrix.tobsr(blocksize=(size, size))
    matrix.sort_indices()
    return matrix


def read_vector(path: Path) -> NDArray[np.float64]:
    vector = np.load(path) if path.suffix == ".npy" else read_market(path)
    if scipy.sparse.issparse(vector):
        vector = vector.toarray()
    return np.asarray(vector, dtype=np.float64).ravel()


def to_petsc(matrix: Any) -> Any:
    """BAIJ, or AIJ at block size 1."""
    size, world = matrix.blocksize[0], PETSc.COMM_WORLD
    first, end = (
        (len(matrix.indptr) - 1) * rank // world.size
        for rank in (world.rank, world.rank + 1)
    )
    own = slice(matrix.indptr[first], matrix.indptr[end])
    arrays = (
        (matrix.indptr[first : end + 1] - own.start).astype(PETSc.IntType),
        matrix.indices[own].astype(PETSc.IntType),
        matrix.data[own].ravel(),
    )
    rows = ((end - first) * size, matrix.shape[0])
    create = PETSc.Mat().createBAIJ if size > 1 else PETSc.Mat().createAIJ
    converted = create((rows, rows), bsize=size, csr=arrays, comm=world)
    converted.assemble()
    return converted


def set_up_solver(matrix: Any, method: str, precond: str, rtol: float) -> Any:
    solver = PETSc.KSP().create(matrix.comm)
    solver.setOperators(matrix)
    solver.setType(METHODS[method])
    # Like axeb, both stop on the residual of the system itself.
    if method == "cg":
        solver.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
    else:
        solver.setPCSide(PETSc.PC.Side.RIGHT)
    is_block_jacobi = precond == "jacobi" and matrix.getBlockSize() > 1
    solver.getPC().setType("pbjacobi" if is_block_jacobi else PRECONDITIONERS[precond])
    if precond == "schwarz":
        solver.getPC().setASMOverlap(2)
        if method == "cg":
            solver.getPC().setASMType(PETSc.PC.ASMType.BASIC)
    # BiCGStab's residual may rise far before it falls, so that alone must not end the solve.
    solver.setTolerances(rtol=rtol, atol=0.0, divtol=1e300, max_it=MAX_ITERATIONS)
    solver.setFromOptions()
    solver.setUp()
    solver.setUpOnBlocks()
    solver.comm.barrier()
    return solver


def timed_solve(solver: Any, b: Any, x: Any) -> float:
    """Milliseconds for one solve from x = 0."""
    began = time.perf_counter()
    solver.solve(b, x)
    return (time.perf_counter() - began) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", type=Path, help="SciPy .npz, or Matrix Market")
    parser.add_argument("rhs", type=Path, nargs="?", help="default: b = A 1")
    parser.add_argument("--rtol", type=float, default=1e-6, help="default: 1e-6")
    parser.add_argument("--method", choices=METHODS, default="bicgstab")
    parser.add_argument("--precond", choices=PRECONDITIONERS, default="ilu0")
    arguments = parser.parse_args()

    a = read_matrix(arguments.matrix)
    b = read_vector(arguments.rhs) if arguments.rhs else a @ np.ones(a.shape[1])
    matrix = to_petsc(a)
    matrix.comm.barrier()
    began = time.perf_counter()
    solver = set_up_solver(matrix, arguments.method, arguments.precond, arguments.rtol)
    set_up = (time.perf_counter() - began) * 1e3
    x, rhs = matrix.createVecs()
    rhs.setArray(b[slice(*rhs.getOwnershipRange())])
    best = min(timed_solve(solver, rhs, x) for _ in range(TIMED_SOLVES))

    iterations = solver.getIterationNumber()
    residual = (rhs - matrix @ x).norm() / rhs.norm()
    version = ".".join(map(str, PETSc.Sys.getVersion()))
    PETSc.Sys.Print(
        f"PETSc {version}, {matrix.getType()}, block size {matrix.getBlockSize()}: "
        f"{iterations} iterations, true residual {residual:.2e}, "
        f"{best / max(iterations, 1):.3g} ms an iteration, "
        f"{set_up:.0f} ms to set up and {best:.0f} to solve"
    )
    if (reason := solver.getConvergedReason()) < 0:
        raise SystemExit(f"not converged: KSPConvergedReason {reason}")


if __name__ == "__main__":
    main()
