"""Times a Krylov method in PETSc, and prints the milliseconds and the iterations as JSON.

PETSC_OPTIONS can tune it. The preconditioner amg is hypre's BoomerAMG, and schwarz is ASM with
an overlap of 2. Under `mpirun`, each rank has a run of the rows.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from petsc4py import PETSc

TIMED_SOLVES = 3
MAX_ITERATIONS = 10_000
# From axeb's names to PETSc's.
METHODS = {"bicgstab": "bcgs", "cg": "cg", "gmres": "gmres"}
PRECONDITIONERS = {"ilu0": "ilu", "jacobi": "jacobi", "amg": "hypre", "schwarz": "asm"}


def read_matrix(path: Path) -> Any:
    """As BSR, with blocks of 1 for CSR."""
    matrix = scipy.sparse.load_npz(path)
    return matrix if matrix.format == "bsr" else matrix.tobsr((1, 1))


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
    parser.add_argument("matrix", type=Path, help="SciPy .npz")
    parser.add_argument("rhs", type=Path, help="NumPy .npy")
    parser.add_argument("--rtol", type=float, default=1e-6, help="default: 1e-6")
    parser.add_argument("--method", choices=METHODS, default="bicgstab")
    parser.add_argument("--precond", choices=PRECONDITIONERS, default="ilu0")
    arguments = parser.parse_args()

    a = read_matrix(arguments.matrix)
    b = np.load(arguments.rhs).ravel()
    began = time.perf_counter()
    matrix = to_petsc(a)
    matrix.comm.barrier()
    assembly = (time.perf_counter() - began) * 1e3
    began = time.perf_counter()
    solver = set_up_solver(matrix, arguments.method, arguments.precond, arguments.rtol)
    set_up = (time.perf_counter() - began) * 1e3
    x, rhs = matrix.createVecs()
    rhs.setArray(b[slice(*rhs.getOwnershipRange())])
    best = min(timed_solve(solver, rhs, x) for _ in range(TIMED_SOLVES))

    figures = {"assembly": assembly, "set_up": set_up, "solve": best}
    PETSc.Sys.Print(json.dumps(figures | {"iterations": solver.getIterationNumber()}))
    if (reason := solver.getConvergedReason()) < 0:
        raise SystemExit(f"not converged: KSPConvergedReason {reason}")


if __name__ == "__main__":
    main()
