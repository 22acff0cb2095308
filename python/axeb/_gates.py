"""Operators on a few qubits, and sums of them."""

import operator
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from . import _inputs, _native
from ._errors import InputError
from ._libraries import library_of

Qubits: TypeAlias = int | Iterable[int]

_COMPLEX = np.dtype(np.complex128)


class _Form(IntEnum):
    DENSE = 0
    DIAGONAL = 1
    WHOLE_DIAGONAL = 2
    SUPEROPERATOR = 3
    KRAUS = 4


def whole_number(name: str, given: Any) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        raise InputError(f"{name} must be an integer, not {given!r}") from None
    if not 0 <= number < 2**63:
        raise InputError(f"{name} cannot be {number}")
    return number


def _is_plain_qubit(qubit: Any) -> bool:
    return type(qubit) is int and 0 <= qubit < 64


def qubit_list(qubits: Any) -> list[int]:
    if type(qubits) in (list, tuple) and all(map(_is_plain_qubit, qubits)):
        return list(qubits)
    if isinstance(qubits, set | frozenset):
        raise InputError("qubits must be given in an order, which a set does not have")
    listed = qubits if np.iterable(qubits) else [qubits]
    return [whole_number("a qubit", qubit) for qubit in listed]


def array_of(given: Any, what: str) -> Any:
    """Dense numbers, in their own library."""
    if type(given) is np.ndarray and given.dtype.kind in "fc":
        return given
    try:
        array = library_of(given).array(given)
        _inputs.dtype_of(array)
    except ValueError as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None
    return array


def _entries(given: Any, axes: int, what: str) -> Any:
    """Flat on the host, with the last axis the fastest."""
    array = array_of(given, what)
    shape = tuple(array.shape)
    if len(shape) != axes or (axes > 1 and shape[-1] != shape[-2]):
        wanted = ["one axis", "two equal axes"][axes - 1]
        raise InputError(f"{what} has the shape {shape}, but must have {wanted}")
    if type(array) is np.ndarray and array.flags.aligned:
        return np.asarray(array, _COMPLEX).ravel()
    return _inputs.on_host(array.reshape(-1), _COMPLEX)


class Gate:
    """A matrix on some qubits, which need not be unitary. It keeps a copy of the entries.

    Parameters
    ----------
    matrix : array of shape (2**k, 2**k)
    targets : int or list of k ints
        The first is the least significant bit of the matrix's index.
    controls : int or list of ints, optional
        The gate acts only where all these qubits are 1.
    """

    def __init__(self, matrix: Any, targets: Qubits, controls: Qubits = ()) -> None:
        self._set(_Form.DENSE, _entries(matrix, 2, "the matrix"), targets, controls)

    def _set(
        self, form: _Form, entries: Any, targets: Qubits, controls: Qubits = ()
    ) -> "Gate":
        self._targets, self._controls = qubit_list(targets), qubit_list(controls)
        self._form, self._native = (
            form,
            _native.Gate(form, entries, self._targets, self._controls),
        )
        return self

    @classmethod
    def diagonal(
        cls, entries: Any, targets: Qubits | None = None, controls: Qubits = ()
    ) -> "Gate":
        """A diagonal matrix on some targets. Without them, it has an entry for each basis state."""
        form = _Form.WHOLE_DIAGONAL if targets is None else _Form.DIAGONAL
        flat = _entries(entries, 1, "the diagonal")
        return cls.__new__(cls)._set(
            form, flat, () if targets is None else targets, controls
        )

    @classmethod
    def superoperator(cls, matrix: Any, targets: Qubits) -> "Gate":
        """A matrix of 4**k rows, which acts on the stacked columns of a density matrix of k targets."""
        flat = _entries(matrix, 2, "the superoperator")
        return cls.__new__(cls)._set(_Form.SUPEROPERATOR, flat, targets)

    @classmethod
    def kraus(cls, matrices: Any, targets: Qubits) -> "Gate":
        """The superoperator that takes X to the sum of all K X K'."""
        listed = qubit_list(targets)
        flat = [_entries(matrix, 2, "a Kraus matrix") for matrix in matrices]
        for matrix in flat:
            if len(matrix) != 4 ** len(listed):
                raise InputError(
                    f"a Kraus matrix on the qubits {listed} has {4 ** len(listed)} entries, not {len(matrix)}"
                )
        return cls.__new__(cls)._set(
            _Form.KRAUS, np.concatenate([*flat, []], dtype=_COMPLEX), listed
        )

    def __repr__(self) -> str:
        targets = f" on {self._targets}" if self._targets else ""
        controls = f", controlled by {self._controls}" if self._controls else ""
        return f"<axeb.Gate: {self._form.name.lower().replace('_', ' ')}{targets}{controls}>"


class GateSum:
    """A sum of gates: an observable, or an `A` for `Solver` and for SciPy's Krylov methods.

    Parameters
    ----------
    qubits : int
    terms : iterable of gates, or of pairs of a coefficient and a gate
    density_matrix : bool
        Whether it acts on the stacked columns of a density matrix. A gate that is no superoperator
        then multiplies from the left.
    """

    dtype = _COMPLEX

    def __init__(
        self,
        qubits: int,
        terms: Iterable[Gate | tuple[complex, Gate]],
        *,
        density_matrix: bool = False,
    ) -> None:
        pairs = [(1, term) if isinstance(term, Gate) else term for term in terms]
        if not all(
            isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[1], Gate)
            for pair in pairs
        ):
            raise InputError(
                "each term must be a Gate, or a tuple of a coefficient and a Gate"
            )
        parts = [
            (complex(factor).real, complex(factor).imag, gate._native)
            for factor, gate in pairs
        ]
        self._native = _native.GateSum(
            whole_number("qubits", qubits), density_matrix, parts
        )

    @property
    def shape(self) -> tuple[int, int]:
        """That of its matrix."""
        return self._native.rows(), self._native.rows()

    def matvec(self, x: Any) -> Any:
        """The product with a vector of NumPy, CuPy or PyTorch, as one of the same kind and shape."""
        library = library_of(x)
        array, rows = library.array(x), self._native.rows()
        if tuple(array.shape) not in ((rows,), (rows, 1)):
            raise InputError(
                f"x has the shape {tuple(array.shape)}, but the sum has {rows} columns"
            )
        dtype = np.promote_types(_inputs.dtype_of(array), np.complex64)
        image = library.empty(rows, dtype)
        self._native.multiply(library.flat(array, dtype), image)
        return library.shaped(image, tuple(array.shape))

    __matmul__ = matvec

    def __repr__(self) -> str:
        return f"<axeb.GateSum of {self.shape[0]} rows>"
