"""CHOLMOD, MKL PARDISO and SuperLU, each from a matrix to its first solution."""

import ctypes
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

Vector = NDArray[Any]
FirstSolution = Callable[[Vector], Vector]
ROUNDING = 1e-12


class NotSolved(Exception):
    """A peer does not take the matrix, or fails on it."""


class Kind(Enum):
    """The values are PARDISO's matrix types: real, complex."""

    POSITIVE_DEFINITE = (2, 4)
    HERMITIAN = (-2, -4)
    COMPLEX_SYMMETRIC = (-2, 6)
    GENERAL = (11, 13)


def kind_of(a: Any) -> Kind:
    """A positive diagonal only suggests that a Hermitian matrix is definite."""

    def equals(other: Any) -> bool:
        return bool((abs(a - other) - ROUNDING * abs(a)).max() <= 0)

    if equals(a.conj().T):
        is_positive = (a.diagonal().real > 0).all()
        return Kind.POSITIVE_DEFINITE if is_positive else Kind.HERMITIAN
    return Kind.COMPLEX_SYMMETRIC if equals(a.T) else Kind.GENERAL


def cholmod(a: Any, kind: Kind) -> dict[str, FirstSolution]:
    from sksparse.cholmod import CholmodError, cho_factor

    columns = scipy.sparse.csc_array(a)

    def first_solution(b: Vector) -> Vector:
        if kind is not Kind.POSITIVE_DEFINITE:
            raise NotSolved("not positive definite")
        try:
            return np.asarray(cho_factor(columns).solve(b))
        except CholmodError as error:
            raise NotSolved(error) from error

    return {"cholesky": first_solution}


def splu(a: Any, kind: Kind) -> dict[str, FirstSolution]:
    columns = scipy.sparse.csc_array(a)

    def first_solution(b: Vector) -> Vector:
        try:
            return np.asarray(scipy.sparse.linalg.splu(columns).solve(b))
        except RuntimeError as error:
            raise NotSolved(error) from error

    return {"lu": first_solution}


def upper_triangle(a: Any) -> Any:
    """With every diagonal entry stored, as PARDISO requires."""
    upper, places = scipy.sparse.triu(a, format="coo"), np.arange(a.shape[0])
    values = np.append(upper.data, np.zeros(len(places)))
    rows, columns = np.append(upper.row, places), np.append(upper.col, places)
    return scipy.sparse.csr_matrix((values, (rows, columns)), shape=a.shape)


def address(array: Vector) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int32(value))


class Pardiso:
    """Calls MKL directly, as pypardiso, which finds the library, takes only real matrices."""

    SOLVE, RELEASE = 13, -1
    SCALING, MATCHING = 10, 12

    def __init__(self, a: Any, kind: Kind, with_matching: bool = False) -> None:
        from pypardiso import PyPardisoSolver

        # Looked up by index, the functions lack the argument types that pypardiso declares.
        mkl = PyPardisoSolver().libmkl
        self.pardiso, self.set_defaults = mkl["pardiso"], mkl["pardisoinit"]
        self.type: int = kind.value[np.iscomplexobj(a)]
        self.with_matching = with_matching
        given = a if kind is Kind.GENERAL else upper_triangle(a)
        # Indices count from 1.
        indices = [
            (part + 1).astype(np.int32) for part in (given.indptr, given.indices)
        ]
        self.arrays = [given.data, *indices]

    def __call__(self, b: Vector) -> Vector:
        handle, x = np.zeros(64, np.intp), np.zeros_like(b)
        # All zeros ask for the defaults.
        settings = np.zeros(64, np.int32)
        if self.with_matching:
            self.set_defaults(address(handle), integer(self.type), address(settings))
            settings[[self.SCALING, self.MATCHING]] = 1
        error = self.run(self.SOLVE, handle, settings, b, x)
        self.run(self.RELEASE, handle, settings, b, x)
        if error:
            raise NotSolved(f"PARDISO's error {error}")
        return x

    def run(
        self, phase: int, handle: Vector, settings: Vector, b: Vector, x: Vector
    ) -> int:
        error, one, silent = ctypes.c_int32(), integer(1), integer(0)
        job = [address(handle), one, one, integer(self.type), integer(phase)]
        matrix = [integer(len(b)), *map(address, self.arrays), None]
        sides = [one, address(settings), silent, address(b), address(x)]
        self.pardiso(*job, *matrix, *sides, ctypes.byref(error))
        return error.value


def pardiso(a: Any, kind: Kind) -> dict[str, FirstSolution]:
    if kind is Kind.GENERAL:
        return {"lu": Pardiso(a, kind)}
    ways: dict[str, FirstSolution] = {}
    if kind is Kind.POSITIVE_DEFINITE:
        ways["cholesky"], kind = Pardiso(a, kind), Kind.HERMITIAN
    ways["ldlt"] = Pardiso(a, kind)
    ways["ldlt with matching"] = Pardiso(a, kind, with_matching=True)
    return ways


# Each gives its ways to solve, to be tried in order until one has a good residual.
PEERS = {"CHOLMOD": cholmod, "PARDISO": pardiso, "SuperLU": splu}
