"""What a complete factorisation can tell."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _native
from ._engine import Engine, in_precision
from ._files import imported
from ._libraries import library_of


class Inertia(NamedTuple):
    """How many eigenvalues have each sign."""

    positive: int
    negative: int
    zero: int


class Factor:
    """A solver's complete factor, of its latest values. A figure in doubt is a `NotSolvedError`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def slogdet(self) -> tuple[float | complex, float]:
        """The sign of the determinant, and the natural logarithm of its modulus."""
        real, imaginary, logarithm = self._engine.native.determinant()
        return complex(
            real, imaginary
        ) if self._engine.dtype.kind == "c" else real, logarithm

    def inertia(self) -> Inertia:
        """That of a symmetric or Hermitian matrix."""
        return Inertia(*self._engine.native.inertia())

    def condition_estimate(self) -> float:
        """An estimate of the condition number in the 1-norm."""
        return self._engine.native.condition()

    def permutation(self) -> NDArray[np.intp]:
        """p, the order in which the columns are eliminated."""
        return np.array(self._engine.native.permutation(), np.intp)

    def lower(self) -> Any:
        """Cholesky's L, where L L' = A[p][:, p], as a SciPy array, or a NumPy one if A is dense."""
        return imported(self._engine.native.lower())

    def solve_lower(self, b: Any) -> Any:
        """The x of L x = b, with no permutation and no check of the residual."""
        return self._engine.solve(b, "lower")

    def solve_upper(self, b: Any) -> Any:
        """The same for L' x = b."""
        return self._engine.solve(b, "upper")


def schur_complement(A: Any, unknowns: Any, **options: Any) -> Any:
    """S = A22 - A21 inv(A11) A12, checked, where block 2 is the `unknowns` in the order given.

    It is a dense array of `A`'s library. The options are those of `Solver`.
    """
    library = library_of(A)
    dtype = in_precision(_inputs.dtype_of(A), options.pop("precision", None))
    is_for_host = _inputs.is_for_host(options, library.gpu)
    parts, _ = _inputs.parts_of(A, dtype, options.pop("block_size", None), is_for_host)
    unknowns = _inputs.indices_on_host("the unknowns", unknowns)
    complement = imported(
        _native.schur_complement(parts, unknowns, _inputs.named(options))
    )
    return library.shaped(
        library.from_host(complement.ravel(order="F")), complement.shape
    )
