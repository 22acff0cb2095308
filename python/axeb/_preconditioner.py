"""A preconditioner for another library's Krylov method."""

from typing import Any

from scipy.sparse.linalg import LinearOperator

from . import _inputs
from ._engine import Engine
from ._libraries import NUMPY, library_of


class Preconditioner(LinearOperator):  # type: ignore[misc]
    """The inverse of a preconditioner of `A`, to be the `M` of SciPy's or CuPy's Krylov methods.

    `precond` is "ilu0", "dilu", "ic0", "jacobi", "amg", "cpr", "cpr-dilu" or "schwarz". The options are
    those of `Solver`. With method="cg", Schwarz is symmetric.

    Examples
    --------
    >>> import axeb, numpy as np, scipy.sparse.linalg
    >>> a = axeb.gallery("poisson3d:8")
    >>> scipy.sparse.linalg.cg(a, np.ones(512), M=axeb.Preconditioner(a, "ic0"))[1]
    0
    """

    def __init__(self, A: Any, precond: str = "ilu0", **options: Any) -> None:
        rows, options = _inputs.rows_of(A), options | {"precond": precond}
        dtype = _inputs.dtype_of(A)
        vectors = _inputs.take_vectors(options, rows, dtype)
        self._engine = Engine(
            A, rows, dtype, options, is_preconditioner=True, **vectors
        )
        super().__init__(self._engine.dtype, (rows, rows))

    def update(self, A: Any) -> None:
        """Takes a matrix with the same pattern and new values, or just the `data` of a CSR or BSR one."""
        self._engine.update(A)

    def set_pressure_weights(self, weights: Any) -> None:
        """Gives "cpr" a new weight for each equation, from the next update on."""
        self._engine.set_pressure_weights(weights)

    def matvec(self, x: Any) -> Any:
        """Applies it to a vector, or to columns, of NumPy, CuPy or PyTorch."""
        return self._engine.solve(x, "N")

    _matvec = _matmat = matmat = matvec

    def __matmul__(self, other: Any) -> Any:
        return (
            super().__matmul__(other)
            if library_of(other) is NUMPY
            else self.matvec(other)
        )
