"""Dense matrices, which are factored as they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _native
from ._engine import Engine, in_precision
from ._errors import InputError, SingularMatrixWarning, warn
from ._files import imported
from ._libraries import Dtype, library_of

_FOR_SPARSE = ("block_size", "permutation", "partition")


def _named(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    return _inputs.named({**options, "precision": None})


def suits(a: Any, options: Mapping[str, Any]) -> bool:
    """Whether it is dense, and no option needs it to be taken as sparse."""
    return (
        library_of(a).is_dense(a)
        and all(options.get(name) is None for name in _FOR_SPARSE)
        and _native.suits_dense(_named(options))
    )


def _parts(
    a: Any, dtype: Dtype, is_for_host: bool, is_by_rows: bool | None = None
) -> tuple[tuple[int, int], bool, Any]:
    """The shape, whether the values lie by rows, and the values. By default they are not copied."""
    library = library_of(a)
    array = library.array(a)
    if array.ndim != 2:
        raise InputError(f"the matrix has {array.ndim} dimensions, not 2")
    _inputs.check_real("the matrix", library.dtype(array), dtype)
    if is_by_rows is None:
        is_by_rows = library.is_by_rows(array)
    flat = library.flat(array.T if is_by_rows else array, dtype)
    rows, columns = array.shape
    return (rows, columns), is_by_rows, library.to_host(flat) if is_for_host else flat


class DenseEngine(Engine):
    def __init__(
        self, matrix: Any, rows: int, dtype: Dtype, options: Mapping[str, Any]
    ) -> None:
        self.rows, self.columns, self.dtype = rows, rows, dtype
        is_for_host = _inputs.is_for_host(options, library_of(matrix).gpu)
        parts = _parts(matrix, dtype, is_for_host)
        self._is_by_rows = parts[1]
        self.native = _native.Engine.dense(parts, _named(options))

    def update(self, a: Any, shift: float | None = None) -> None:
        if _inputs.rows_of(a) != self.rows:
            raise InputError(
                f"the matrix has {_inputs.rows_of(a)} rows, but the first had {self.rows}"
            )
        is_for_host = self._is_elsewhere(library_of(a))
        values = _parts(a, self.dtype, is_for_host, self._is_by_rows)[2]
        self.native.update_values(values, shift)


def lu_factor(A: Any, **options: Any) -> tuple[Any, NDArray[np.int32]]:
    """The factors and pivots of a matrix of any shape, as `scipy.linalg.lu_factor` gives them.

    The factors are a dense array of `A`'s library. The options are device, precision, threads,
    gpu_memory and tile_size. A column with no pivot gives a `SingularMatrixWarning`.
    """
    library = library_of(A)
    dtype = in_precision(_inputs.dtype_of(A), options.get("precision"))
    parts = _parts(A, dtype, _inputs.is_for_host(options, library.gpu))
    export, pivots, column = _native.lu(parts, _named(options))
    if column is not None:
        warn(SingularMatrixWarning(f"column {column} has no pivot"))
    packed = library.from_host(imported(export).ravel(order="F"))
    return library.shaped(packed, parts[0]), np.array(pivots, np.int32)
