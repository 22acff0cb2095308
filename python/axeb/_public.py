"""The names that `axeb` offers."""

from ._dense import lu_factor
from ._devices import devices, release_gpu
from ._errors import (
    DeviceError,
    Error,
    InputError,
    NotPositiveDefiniteError,
    NotSolvedError,
    NumericalError,
    OutOfMemoryError,
    SingularMatrixError,
    SingularMatrixWarning,
)
from ._factor import Factor, Inertia, schur_complement
from ._files import gallery, read, read_system, read_vectors, write
from ._gates import Gate, GateSum
from ._native import __version__
from ._preconditioner import Preconditioner
from ._report import Report
from ._solver import Solver, solve
from ._state import State
from ._triangular import TriangularSolver, solve_triangular

__all__ = [
    "DeviceError",
    "Error",
    "Factor",
    "Gate",
    "GateSum",
    "Inertia",
    "InputError",
    "NotPositiveDefiniteError",
    "NotSolvedError",
    "NumericalError",
    "OutOfMemoryError",
    "Preconditioner",
    "Report",
    "SingularMatrixError",
    "SingularMatrixWarning",
    "Solver",
    "State",
    "TriangularSolver",
    "__version__",
    "devices",
    "gallery",
    "lu_factor",
    "read",
    "read_system",
    "read_vectors",
    "release_gpu",
    "schur_complement",
    "solve",
    "solve_triangular",
    "write",
]
