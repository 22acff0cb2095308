"""Solves once, or many times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dense, _inputs
from ._distributed import DistributedEngine, common_dtype
from ._engine import Engine, in_precision, is_ready, solve_ready
from ._errors import InputError
from ._factor import Factor
from ._libraries import Dtype, library_of
from ._report import Report


class Solver:
    """A square matrix, analysed and factored once for any number of updates and solves.

    Parameters
    ----------
    A : sparse or dense matrix of SciPy, NumPy, CuPy or PyTorch, or a LinearOperator
        It is never changed. If it is on a GPU, the solver runs there.
    precond : str or LinearOperator
        The name of one of axeb's preconditioners, or your own inverse of M.
    precond_matrix : matrix, optional
        Where `A` is an operator, a matrix near it to make the preconditioner from.
    nullspace : array, optional
        Columns n with A n = 0, which solutions are then orthogonal to.
    near_nullspace : array, optional
        For "amg": columns that A takes nearly to 0, such as the rigid motions of a solid.
    pressure_weights : array, optional
        For "cpr": the weight of each equation in its cell's pressure equation.
    dtype : dtype, optional
        The type to solve in. By default it is `A`'s, or float64 for integers.
    comm : mpi4py communicator, optional
        `A` is then this rank's rows, with the columns of the whole matrix, and vectors have the
        same rows. All ranks make each call together. It needs a build with MPI.
    **options
        Those of the command line, with underscores: method, device, precision, rtol, atol,
        max_iter, restart, block_size, triangle, shift, ordering, permutation, fill_level,
        precond_precision, factor_precision, pressure_index, relaxation, threads, gpu_memory,
        tile_size, subdomains, overlap, partition (a name, or the subdomain of each row),
        local_solver, coarse_space, asynchronous; and expected_solves and reanalyze.

    Examples
    --------
    >>> import axeb, numpy as np
    >>> a = axeb.gallery("convdiff3d:8")
    >>> solver = axeb.Solver(a, precond="ilu0", rtol=1e-6)
    >>> solver.update(2 * a)
    >>> x = solver.solve(np.ones(512))
    >>> solver.report.relative_residual <= 1e-6
    True
    """

    def __init__(
        self,
        A: Any,
        *,
        precond: Any = None,
        precond_matrix: Any = None,
        dtype: Any = None,
        comm: Any = None,
        **options: Any,
    ) -> None:
        if comm is not None:
            if precond_matrix is not None or _inputs.is_operator(precond):
                raise InputError("a distributed solver takes no operator")
            dtype = common_dtype(comm, A if dtype is None else np.empty(0, dtype))
            dtype = in_precision(dtype, options.pop("precision", None))
            options["precond"] = precond
            self._engine: Engine = DistributedEngine(comm, A, dtype, options)
            return
        rows = _inputs.rows_of(A)
        dtype = _inputs.dtype_of(A if dtype is None else np.empty(0, dtype))
        dtype = in_precision(dtype, options.pop("precision", None))
        operators = {"operator": A, "preconditioner": precond}
        operators = {
            name: value
            for name, value in operators.items()
            if _inputs.is_operator(value)
        }
        extras: dict[str, Any] = {
            name: _inputs.functions_of(value, rows, dtype)
            for name, value in operators.items()
        }
        if "preconditioner" not in extras:
            options["precond"] = precond
        if "operator" not in extras and precond_matrix is not None:
            raise InputError("precond_matrix is for an A that is a LinearOperator")
        for operator in operators.values():
            _follow(options, library_of(operator).gpu)
        extras |= _inputs.take_vectors(options, rows, dtype)
        if not extras and _dense.suits(A, options):
            self._engine = _dense.DenseEngine(A, rows, dtype, options)
            return
        self._engine = Engine(
            precond_matrix if "operator" in extras else A,
            rows,
            dtype,
            options,
            **extras,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix."""
        return self._engine.rows, self._engine.columns

    @property
    def dtype(self) -> Dtype:
        """The type that it solves in."""
        return self._engine.dtype

    def solve(self, b: Any, x0: Any = None, trans: str = "N") -> Any:
        """Returns the x of A x = b, as the kind of array that `b` is, and in its shape.

        `b` is a vector, or one a column. `x0` is where to start. With `trans` "T" or "C" it solves
        with the transpose or the adjoint, by a complete factor.

        Raises a `NumericalError`, which has the report and the best x, unless every column is solved.
        """
        if trans != "N" and (trans not in ("T", "C") or x0 is not None):
            raise InputError('trans must be "N", or with no x0 "T" or "C"')
        return self._engine.solve(b, trans, x0)

    def update(self, A: Any, shift: float | None = None) -> None:
        """Takes a matrix with the same pattern and new values, or just the `data` of a CSR or BSR one.

        With `shift`, the system is A + shift I. Beside an operator, it is the `precond_matrix`.
        """
        self._engine.update(A, shift)

    def set_pressure_weights(self, weights: Any) -> None:
        """Gives "cpr" a new weight for each equation, from the next update on."""
        self._engine.set_pressure_weights(weights)

    @property
    def report(self) -> Report:
        """What has been done so far."""
        return Report(self._engine.native.report())

    @property
    def history(self) -> NDArray[np.float64]:
        """A row of the iteration and the relative residual for each step of the last solve."""
        return np.array(self._engine.native.history()).reshape(-1, 2)

    @property
    def factor(self) -> Factor:
        """The complete factor. If "auto" has chosen an iteration, using this turns it to one."""
        return Factor(self._engine)

    def __repr__(self) -> str:
        report = self.report
        return f"<axeb.Solver of {self.shape[0]} {self.dtype} unknowns: {report.method} on {report.device}>"


def _follow(options: dict[str, Any], gpu: int | None) -> None:
    """Leaves the device to data that are on a GPU, unless another is named."""
    if gpu is not None and not _inputs.is_for_host(options, gpu):
        options["device"] = f"gpu:{gpu}"


def solve(A: Any, b: Any, *, x0: Any = None, **options: Any) -> Any:
    """Returns the x of A x = b, as the kind of array that `b` is, and in its shape.

    It takes the arguments of `Solver`, and works in the wider of the types of `A` and `b`.
    Raises a `NumericalError`, which has the report and the best x, unless every column is solved.
    """
    if x0 is None and is_ready(A, b, options):
        return solve_ready(A, b, options)
    b = b if hasattr(b, "shape") else np.asarray(b)
    if options.get("comm") is not None:
        options.setdefault("dtype", common_dtype(options["comm"], A, b))
    options.setdefault(
        "dtype", np.promote_types(_inputs.dtype_of(A), _inputs.dtype_of(b))
    )
    options.setdefault(
        "expected_solves", max(b.shape[1], 1) if len(b.shape) == 2 else 1
    )
    if library_of(A).gpu is None:
        _follow(options, library_of(b).gpu)
    return Solver(A, **options).solve(b, x0)
