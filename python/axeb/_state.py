"""State vectors and density matrices of qubits."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _native
from ._distributed import agreed
from ._engine import in_precision
from ._errors import InputError
from ._gates import Gate, GateSum, Qubits, array_of, qubit_list, whole_number
from ._libraries import Dtype, library_of

_Value = TypeVar("_Value")


class State:
    """The state of some qubits, which all start at 0.

    Qubit 0 is the least significant bit of an amplitude's index. Gates are queued, and run many to a
    pass when a result is read.

    Parameters
    ----------
    qubits : int
    density_matrix : bool
        Whether it is one. Its amplitudes are then counted column after column.
    dtype : complex128 or complex64
    comm : mpi4py communicator, optional
        Splits it over a power of two of ranks. All make each call together, with the same gates.
    **options
        device ("gpu:0,1" splits it), precision, threads and gpu_memory.

    Examples
    --------
    >>> import axeb, numpy as np
    >>> state = axeb.State(2)
    >>> state.apply(np.array([[1, 1], [1, -1]]) / np.sqrt(2), [0])
    >>> state.apply([[0, 1], [1, 0]], [1], controls=[0])
    >>> state.probabilities([0, 1]).round(6).tolist()
    [0.5, 0.0, 0.0, 0.5]
    """

    def __init__(
        self,
        qubits: int,
        *,
        density_matrix: bool = False,
        dtype: Any = np.complex128,
        comm: Any = None,
        **options: Any,
    ) -> None:
        def settle() -> tuple[int, Dtype]:
            return whole_number("qubits", qubits), in_precision(
                np.dtype(dtype), options.pop("precision", None)
            )

        settled = [settle()] if comm is None else agreed(comm, settle)
        self._qubits, self._dtype = settled[0 if comm is None else comm.rank]
        self._is_matrix = bool(density_matrix)
        self._native = _native.State(
            self._qubits,
            self._is_matrix,
            self._dtype,
            _inputs.named(options),
            None if comm is None else comm.py2f(),
        )

    def _prepared(self, prepare: Callable[[], _Value]) -> _Value:
        """If that raises, so does the call that the other ranks are in."""
        try:
            return prepare()
        except Exception as error:
            self._native.abandon(str(error))
            raise

    @property
    def qubits(self) -> int:
        """Their number."""
        return self._qubits

    @property
    def dtype(self) -> Dtype:
        """That of the amplitudes."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the whole vector or matrix."""
        return (1 << self._qubits,) * (2 if self._is_matrix else 1)

    @property
    def size(self) -> int:
        """The number of amplitudes."""
        return 1 << (self._qubits * len(self.shape))

    @property
    def devices(self) -> list[str]:
        """Where this rank's amplitudes are."""
        return self._native.placement()[0]

    @property
    def why(self) -> str:
        """Why they are there."""
        return self._native.placement()[1]

    @property
    def own_range(self) -> range:
        """The amplitudes that this rank has."""
        return range(*self._native.placement()[2:])

    def apply(
        self, matrix: Any, targets: Qubits | None = None, controls: Qubits = ()
    ) -> None:
        """Queues a `Gate`, or the one that these arguments make. A matrix with one axis is a diagonal.

        An operator U takes a density matrix X to U X U'.
        """
        if self._native.try_queue(matrix, targets, controls):
            return
        self._native.apply(
            self._prepared(lambda: _gate_of(matrix, targets, controls))._native
        )

    def synchronize(self) -> None:
        """Runs the queue, and waits for it."""
        self._native.synchronize()

    def reset(self) -> None:
        """Drops the queue, and puts all qubits back to 0."""
        self._native.reset()

    def norm(self) -> float:
        """The 2-norm of the amplitudes. For a density matrix, that is the root of its purity."""
        return self._native.norm()

    def inner_product(self, other: "State") -> complex:
        """<self|other>, or for density matrices trace(self' other)."""
        if other is self:
            return complex(self.norm() ** 2)
        return complex(
            *self._native.inner_product(self._prepared(lambda: _native_of(other)))
        )

    def probabilities(self, qubits: Qubits | None = None) -> NDArray[np.float64]:
        """That of each value of some qubits, or of all. The first is the least significant bit."""
        chosen = range(self._qubits) if qubits is None else qubits
        return self._native.probabilities(self._prepared(lambda: qubit_list(chosen)))

    def expectation(
        self, observable: Any, targets: Qubits | None = None, controls: Qubits = ()
    ) -> complex:
        """<x|A|x>, or for a density matrix trace(A X), for a `GateSum` or for what `apply` takes."""

        def as_sum() -> GateSum:
            if (
                isinstance(observable, GateSum)
                and targets is None
                and not qubit_list(controls)
            ):
                return observable
            gate = _gate_of(observable, targets, controls)
            return GateSum(self._qubits, [gate], density_matrix=self._is_matrix)

        return complex(*self._native.expectation(self._prepared(as_sum)._native))

    def _range(self, start: int, stop: int | None) -> range:
        ends = (
            whole_number("start", start),
            whole_number("stop", self.size if stop is None else stop),
        )
        if not ends[0] <= ends[1] <= self.size:
            raise InputError(
                f"the amplitudes {ends[0]}..{ends[1]} are outside a state that has {self.size}"
            )
        return range(*ends)

    def to_numpy(
        self, start: int | None = None, stop: int | None = None
    ) -> NDArray[Any]:
        """A copy of the whole vector or matrix, or of a range of the amplitudes."""
        first = 0 if start is None else start
        flat = self._prepared(
            lambda: np.empty(len(self._range(first, stop)), self._dtype)
        )
        self._native.read(first, flat)
        return (
            flat.reshape(self.shape, order="F")
            if start is None and stop is None
            else flat
        )

    def read(self, out: Any, start: int = 0) -> None:
        """Fills a contiguous vector of NumPy, CuPy or PyTorch with the amplitudes from `start` on."""

        def prepare() -> tuple[int, Any]:
            library = library_of(out)
            if not (
                hasattr(out, "dtype")
                and library.is_output(out)
                and library.dtype(out) == self._dtype
            ):
                raise InputError(
                    f"the output must be a contiguous, writable vector of {self._dtype}"
                )
            return whole_number("start", start), library.flat(out, self._dtype)

        self._native.read(*self._prepared(prepare))

    def write(self, amplitudes: Any, start: int = 0) -> None:
        """Overwrites the amplitudes from `start` on with a vector, or all with a matrix, of any library."""

        def prepare() -> tuple[int, Any]:
            library, array = (
                library_of(amplitudes),
                array_of(amplitudes, "the amplitudes"),
            )
            if array.ndim != 1 and tuple(array.shape) != self.shape:
                raise InputError(
                    f"the amplitudes have the shape {tuple(array.shape)}, but the state has {self.shape}"
                )
            return whole_number("start", start), library.flat(array, self._dtype)

        self._native.write(*self._prepared(prepare))

    def copy_from(
        self,
        source: "State",
        start: int = 0,
        stop: int | None = None,
        to: int | None = None,
    ) -> None:
        """Copies a range of another state's amplitudes, to the same place or to `to` on."""

        def prepare() -> tuple[int, _native.State, int, int]:
            if source is self:
                raise InputError("a state cannot be copied to itself")
            native, given = _native_of(source), source._range(start, stop)
            return (
                whole_number("to", start if to is None else to),
                native,
                given.start,
                given.stop,
            )

        self._native.copy_from(*self._prepared(prepare))

    def __repr__(self) -> str:
        kind = "density matrix" if self._is_matrix else "vector"
        return f"<axeb.State: {self._dtype} {kind} of {self._qubits} qubits on {', '.join(self.devices)}>"


def _native_of(state: Any) -> _native.State:
    if not isinstance(state, State):
        raise InputError(f"the other must be a State, not {type(state).__name__}")
    return state._native


def _gate_of(matrix: Any, targets: Qubits | None, controls: Qubits) -> Gate:
    if isinstance(matrix, Gate):
        if targets is not None or qubit_list(controls):
            raise InputError("a Gate has its own targets and controls")
        return matrix
    if isinstance(matrix, GateSum):
        raise InputError("a GateSum takes no targets, and cannot be applied to a State")
    if (matrix := array_of(matrix, "the matrix")).ndim == 1:
        return Gate.diagonal(matrix, targets, controls)
    if targets is None:
        raise InputError("a matrix needs its targets")
    return Gate(matrix, targets, controls)
