"""Turns matrices, operators and options into what the native module takes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._errors import InputError
from ._libraries import NUMPY, Dtype, Library, library_of, working_dtype

_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))


class Parts(NamedTuple):
    """A square matrix, or one rank's rows of one, as CSR or BSR."""

    rows: int
    block_size: int
    regroup_to: int | None
    row_starts: Any
    columns: Any
    values: Any


VECTORS = {
    "nullspace": "the null space",
    "near_nullspace": "the near-null space",
    "pressure_weights": "the pressure weights",
}


def is_operator(a: Any) -> bool:
    return hasattr(a, "matvec")


def shape_of(a: Any) -> tuple[int, int]:
    shape = tuple(a.shape if hasattr(a, "shape") else np.shape(a))
    if len(shape) != 2:
        raise InputError(f"the matrix has the shape {shape}, but must have two axes")
    return int(shape[0]), int(shape[1])


def rows_of(a: Any) -> int:
    rows, columns = shape_of(a)
    if rows != columns:
        raise InputError(
            f"the matrix has the shape {rows, columns}, but must be square"
        )
    return rows


def dtype_of(data: Any) -> Dtype:
    """The type that it would be solved in."""
    return working_dtype(
        library_of(data).dtype(data if hasattr(data, "dtype") else np.asarray(data))
    )


def check_real(name: str, given: Dtype, dtype: Dtype) -> None:
    if given.kind == "c" and dtype.kind != "c":
        raise InputError(f"{name} is complex, but the first matrix was real")


def parts_of(
    a: Any, dtype: Dtype, block_size: int | None, is_for_host: bool
) -> tuple[Parts, bool]:
    """Also returns whether the values are in the order of `a`'s own."""
    rows_of(a)
    return rows_as_parts(a, dtype, block_size, is_for_host)


def rows_as_parts(
    a: Any, dtype: Dtype, block_size: int | None, is_for_host: bool
) -> tuple[Parts, bool]:
    """The same for a matrix that need not be square."""
    (rows, _), library = shape_of(a), library_of(a)
    size, starts, columns, values, is_own = library.compressed(a)
    check_real("the matrix", library.dtype(values), dtype)
    arrays = [
        _indices(library, starts),
        _indices(library, columns),
        library.flat(values, dtype),
    ]
    if block_size is not None and block_size < 1:
        raise InputError(f"the block size {block_size} does not divide the {rows} rows")
    if is_for_host:
        arrays = [library.to_host(array) for array in arrays]
    return Parts(rows, size, block_size, *arrays), is_own


def _indices(library: Library, indices: Any) -> Any:
    dtype = library.dtype(indices)
    return library.flat(indices, dtype if dtype in _INDEX_TYPES else _INDEX_TYPES[1])


def on_host(data: Any, dtype: Dtype) -> Any:
    """Columns of any library, flat."""
    library = library_of(data)
    array = library.array(data)
    check_real("a vector", library.dtype(array), dtype)
    return library.to_host(library.flat(array, dtype))


def indices_on_host(name: str, indices: Any) -> Any:
    library = library_of(indices)
    array = library.array(indices)
    if array.ndim != 1 or (len(array) > 0 and library.dtype(array).kind not in "iu"):
        raise InputError(f"{name} must be a list of integers")
    return on_host(array, _INDEX_TYPES[1])


def take_partition(options: dict[str, Any]) -> Any:
    """Removes a partition that is not a name, and returns a host copy of it."""
    if isinstance(options.get("partition"), str | None):
        return None
    return indices_on_host("the partition", options.pop("partition"))


def functions_of(
    operator: Any, rows: int, dtype: Dtype
) -> tuple[Callable[[], Any], Callable[[Any], Any], bool] | _native.GateSum:
    """Those with which the native module calls a LinearOperator, unless that is its own."""
    if rows_of(operator) != rows:
        raise InputError(
            f"an operator has {rows_of(operator)} rows, but the system has {rows}"
        )
    if isinstance(own := getattr(operator, "_native", None), _native.GateSum):
        return own
    library = library_of(operator)

    def apply(x: Any) -> Any:
        image = library.array(operator.matvec(x))
        check_real("an operator's result", library.dtype(image), dtype)
        return library.flat(image, dtype)

    return lambda: library.empty(rows, dtype), apply, library is not NUMPY


def named(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Options as text. None stands for the default, and PyTorch's "cuda" for "gpu"."""
    texts = ((name, str(value)) for name, value in options.items() if value is not None)
    return [
        (name, text.replace("cuda", "gpu") if name == "device" else text)
        for name, text in texts
    ]


def is_for_host(options: Mapping[str, Any], gpu: int | None) -> bool:
    """Whether data on this GPU must leave it, as the options name another device."""
    if gpu is None:
        return False
    device = dict(named(options)).get("device", "auto").lower()
    return device not in ("auto", "gpu", f"gpu:{gpu}")


def take_vectors(options: dict[str, Any], rows: int, dtype: Dtype) -> dict[str, Any]:
    """Removes the options that are in `VECTORS`, and returns host copies of them."""
    vectors = {}
    for keyword, name in VECTORS.items():
        if (given := options.pop(keyword, None)) is None:
            continue
        if np.shape(given)[:1] != (rows,):
            raise InputError(f"each vector of {name} must be a column of {rows} rows")
        vectors[keyword] = on_host(given, dtype)
    return vectors
