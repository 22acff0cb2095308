"""What a solver, a preconditioner and a triangular solver have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from . import _inputs, _native
from ._errors import InputError, NumericalError, SingularMatrixWarning, warn
from ._libraries import Dtype, Library, library_of, working_dtype

_PRECISIONS = {"f64": (np.float64, np.complex128), "f32": (np.float32, np.complex64)}
_READY_TYPES = tuple(np.dtype(code) for code in "dDfF")
_ARRAY_OPTIONS = frozenset(
    [
        "dtype",
        "precision",
        "block_size",
        "permutation",
        "partition",
        "comm",
        "precond_matrix",
        *_inputs.VECTORS,
    ]
)


def in_precision(dtype: Dtype, precision: str | None) -> Dtype:
    if precision is None:
        return dtype
    if precision not in _PRECISIONS:
        raise InputError(
            f"there is no precision {precision!r}; the choices are f64, f32"
        )
    return np.dtype(_PRECISIONS[precision][dtype.kind == "c"])


class Engine:
    """Analyses a matrix, and then takes values and vectors of any library."""

    def __init__(
        self,
        matrix: Any,
        rows: int,
        dtype: Dtype,
        options: dict[str, Any],
        **extras: Any,
    ) -> None:
        options = dict(options)
        self.rows = self.columns = rows
        self.dtype = in_precision(dtype, options.pop("precision", None))
        self._block_size = options.pop("block_size", None)
        permutation = options.pop("permutation", None)
        parts, self._takes_values = None, False
        if matrix is not None:
            is_for_host = _inputs.is_for_host(options, library_of(matrix).gpu)
            parts, self._takes_values = self._parts_of(matrix, is_for_host)
        if permutation is not None:
            extras["permutation"] = _inputs.indices_on_host(
                "the permutation", permutation
            )
        extras["parts"] = _inputs.take_partition(options)
        self.native = _native.Engine(
            rows, self.dtype, parts, _inputs.named(options), **extras
        )

    def _parts_of(self, a: Any, is_for_host: bool) -> tuple[_inputs.Parts, bool]:
        return _inputs.parts_of(a, self.dtype, self._block_size, is_for_host)

    def _is_elsewhere(self, library: Library) -> bool:
        return library.gpu is not None and library.gpu != self.native.gpu()

    def update(self, a: Any, shift: float | None = None) -> None:
        self._prepare_update(a, shift)()

    def _prepare_update(self, a: Any, shift: float | None) -> Callable[[], None]:
        library = library_of(a)
        is_for_host = self._is_elsewhere(library)
        if len(a.shape if hasattr(a, "shape") else np.shape(a)) == 2:
            parts, _ = self._parts_of(a, is_for_host)
            return lambda: self.native.update(parts, shift)
        if not self._takes_values:
            raise InputError(
                "values alone serve only for a CSR or BSR matrix: give the whole matrix"
            )
        values = library.array(a).reshape(-1)
        _inputs.check_real("the data", library.dtype(values), self.dtype)
        flat = library.flat(values, self.dtype)
        flat = library.to_host(flat) if is_for_host else flat
        return lambda: self.native.update_values(flat, shift)

    def set_pressure_weights(self, weights: Any) -> None:
        self.native.set_pressure_weights(_inputs.on_host(weights, self.dtype))

    def solve(self, b: Any, request: str, x0: Any = None) -> Any:
        """The result is of the kind and shape that `b` is."""
        library = library_of(b)
        if (
            x0 is None
            and library.is_ready(b, self.rows, self.dtype)
            and not self._is_elsewhere(library)
        ):
            x = library.empty(self.rows, self.dtype)
            return _solved(self.native, b, x, request, lambda: x)
        columns = b if type(b) is np.ndarray else library.array(b)
        shape = tuple(columns.shape)
        self._check_shape(shape)
        given = library.dtype(columns)
        start = None if x0 is None else self._start(library, x0, shape)
        if (
            given != self.dtype
            and working_dtype(given).kind == "c"
            and self.dtype.kind != "c"
        ):
            starts = (
                (None, None)
                if start is None
                else (
                    start.real,
                    start.imag if library.dtype(start).kind == "c" else None,
                )
            )
            x = self._solve(library, columns.real, request, starts[0])
            x = x + 1j * self._solve(library, columns.imag, request, starts[1])
        else:
            x = self._solve(library, columns, request, start)
        return x if columns is b else library.like(b, x)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if not 1 <= len(shape) <= 2 or shape[0] != self.rows:
            raise InputError(
                f"b has the shape {shape}, but the matrix has {self.rows} rows"
            )

    def _start(self, library: Library, x0: Any, shape: tuple[int, ...]) -> Any:
        """`x0` as an array of `b`'s library."""
        own = library_of(x0)
        start = own.array(x0)
        if tuple(start.shape) != shape:
            raise InputError(
                f"x0 has the shape {tuple(start.shape)}, but b has {shape}"
            )
        if type(own) is type(library) and own.gpu == library.gpu:
            return start
        return library.shaped(
            library.from_host(_inputs.on_host(start, _inputs.dtype_of(start))), shape
        )

    def _solve(self, library: Library, columns: Any, request: str, start: Any) -> Any:
        b = library.flat(columns, self.dtype)
        x = library.empty(len(b), self.dtype)
        if start is not None:
            _inputs.check_real("x0", library.dtype(start), self.dtype)
            x[:], request = library.flat(start, self.dtype), "improve"
        is_staged = self._is_elsewhere(library)
        if is_staged:
            b, x = library.to_host(b), library.to_host(x)

        def result() -> Any:
            return library.shaped(
                library.from_host(x) if is_staged else x, columns.shape
            )

        return _solved(self.native, b, x, request, result)


def _solved(
    native: _native.Engine, b: Any, x: Any, request: str, result: Callable[[], Any]
) -> Any:
    try:
        is_singular = native.solve(b, x, request)
    except NumericalError as error:
        error.x = result() if error._has_best_x else None
        raise
    if is_singular:
        warn(SingularMatrixWarning(SingularMatrixWarning.__doc__))
    return result()


def is_ready(a: Any, b: Any, options: dict[str, Any]) -> bool:
    """Whether a system needs no conversion. On a hundred unknowns, even looking for one would show."""
    return (
        type(a) in (sp.csr_array, sp.csr_matrix)
        and type(b) is np.ndarray
        and a.shape == (b.size, b.size) == 2 * b.shape
        and a.data.dtype == b.dtype in _READY_TYPES
        and b.flags.carray
        and a.data.flags.carray
        and a.indices.flags.carray
        and a.indptr.flags.carray
        and _ARRAY_OPTIONS.isdisjoint(options)
        and isinstance(options.get("precond", ""), str)
    )


def solve_ready(a: Any, b: Any, options: dict[str, Any]) -> Any:
    rows, x = len(b), np.empty_like(b)
    named = [("expected_solves", "1"), *_inputs.named(options)]
    native = _native.Engine(
        rows, b.dtype, (rows, 1, None, a.indptr, a.indices, a.data), named
    )
    return _solved(native, b, x, "N", lambda: x)
