"""One rank's part of a solver that the ranks of an mpi4py communicator share."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _inputs, _native
from ._engine import Engine
from ._errors import InputError
from ._libraries import Dtype, library_of

_Value = TypeVar("_Value")


def agreed(comm: Any, prepare: Callable[[], _Value]) -> list[_Value]:
    """What `prepare` gives on each rank. If it raises on any, all raise."""
    try:
        own: tuple[Any, str | None] = prepare(), None
    except Exception as error:
        comm.allgather((None, str(error)))
        raise
    outcomes = comm.allgather(own)
    for rank, (_, message) in enumerate(outcomes):
        if message is not None:
            raise InputError(f"rank {rank}: {message}")
    return [value for value, _ in outcomes]


def common_dtype(comm: Any, *data: Any) -> Dtype:
    """The widest among all ranks."""
    dtypes = agreed(comm, lambda: np.result_type(*map(_inputs.dtype_of, data)))
    return np.result_type(*dtypes)


class DistributedEngine(Engine):
    """Checks on all ranks together what could fail on one before the native call."""

    def __init__(
        self, comm: Any, matrix: Any, dtype: Dtype, options: dict[str, Any]
    ) -> None:
        self._comm, self.dtype, options = comm, dtype, dict(options)
        self._block_size = options.pop("block_size", None)
        arguments: list[Any] = []

        def prepare() -> tuple[int, int]:
            labels = _inputs.take_partition(options)
            is_for_host = _inputs.is_for_host(options, library_of(matrix).gpu)
            parts, self._takes_values = self._parts_of(matrix, is_for_host)
            arguments.extend([parts, _inputs.named(options), labels])
            return _inputs.shape_of(matrix)

        shapes = agreed(comm, prepare)
        self.rows, self.columns = shapes[comm.rank]
        total = sum(rows for rows, _ in shapes)
        for rank, (_, columns) in enumerate(shapes):
            if columns != total:
                raise InputError(
                    f"the ranks have {total} rows in all, but the matrix of rank {rank} has {columns} columns"
                )
        self.native = _native.Engine.distributed(comm.py2f(), *arguments)

    def _parts_of(self, a: Any, is_for_host: bool) -> tuple[_inputs.Parts, bool]:
        return _inputs.rows_as_parts(a, self.dtype, self._block_size, is_for_host)

    def update(self, a: Any, shift: float | None = None) -> None:
        calls: list[Callable[[], None]] = []
        agreed(self._comm, lambda: calls.append(self._prepare_update(a, shift)))
        calls[0]()

    def solve(self, b: Any, request: str, x0: Any = None) -> Any:
        def prepare() -> tuple[tuple[int, ...], bool]:
            library = library_of(b)
            columns = library.array(b)
            self._check_shape(tuple(columns.shape))
            _inputs.check_real("b", _inputs.dtype_of(columns), self.dtype)
            if x0 is not None:
                start = self._start(library, x0, tuple(columns.shape))
                _inputs.check_real("x0", library.dtype(start), self.dtype)
            return tuple(columns.shape[1:]), x0 is None

        if len(set(agreed(self._comm, prepare))) > 1:
            raise InputError(
                "b must have as many columns on all ranks, and all or none must give x0"
            )
        return super().solve(b, request, x0)
