"""The tables of docs/performance.md, and what measures each."""

from collections.abc import Callable
from typing import NamedTuple

import beside_cupy
import circuits
import factorizations
import files
import growth
import interfaces
import iterations
import native
import soak
from setting import Setting
from table import Rows


class Section(NamedTuple):
    #: It begins with the device.
    name: str
    measure: Callable[[Setting], Rows]
    #: What the chart and the list of losses call it, and the columns that they show.
    title: str = ""
    compared: tuple[str, ...] = ()
    #: The Python packages whose versions count.
    packages: tuple[str, ...] = ()

    @property
    def device(self) -> str:
        return self.name.partition("-")[0]


_DIRECT = ("scikit-sparse", "mkl", "scipy")
_FIRST = ("First solution",)
_PROCESSES = ("The command", "A Python script")

SECTIONS = [
    Section(
        "gpu-direct",
        native.direct,
        "Sparse factors / cuDSS",
        ("First solution", "Refactor", "Solve 1", "Solve 32", "Peak MB"),
    ),
    Section(
        "gpu-ilu",
        native.incomplete,
        "ILU(0) / cuSPARSE",
        ("Analysis", "Refactor", "Apply", "SpMV", "Iteration"),
    ),
    Section(
        "gpu-triangular",
        native.triangular,
        "Triangles / cuSPARSE",
        ("Analysis", "1", "8 by rows", "64 by rows", "8 by columns", "64 by columns"),
    ),
    Section("gpu-dense", native.dense, "Dense / cuSOLVER", ("Both",)),
    Section(
        "gpu-multigrid",
        native.multigrid,
        "Multigrid / hypre",
        ("Set-up and solve", "Update and solve"),
    ),
    Section("gpu-states", native.states, "Gates / QuEST", ("C64",)),
    Section(
        "gpu-cupy",
        beside_cupy.whole_solves,
        "Python / CuPy",
        ("Whole solve",),
        ("cupy-cuda13x",),
    ),
    Section("gpu-choice", native.choice),
    Section("gpu-interfaces", interfaces.repeated),
    Section(
        "gpu-process",
        interfaces.whole_process,
        "File to file / SciPy",
        _PROCESSES,
        ("scipy",),
    ),
    Section("gpu-copies", native.copies),
    Section("gpu-growth", growth.tenfold),
    Section("gpu-soak", soak.mixed_work),
    Section("cpu-direct", factorizations.large, "Large factors", _FIRST, _DIRECT),
    Section("cpu-small", factorizations.small, "Small systems", _FIRST, _DIRECT),
    Section("cpu-public", factorizations.public, "Real matrices", _FIRST, _DIRECT),
    Section(
        "cpu-dense", factorizations.dense, "Dense / SciPy", ("Whole solve",), ("scipy",)
    ),
    Section(
        "cpu-triangular",
        factorizations.triangular,
        "Triangles / SciPy",
        ("Analysis and a solve", "A later solve", "8 columns"),
        ("scipy",),
    ),
    Section(
        "cpu-krylov",
        iterations.krylov,
        "Krylov / PETSc",
        ("Set-up", "An iteration"),
        ("petsc4py",),
    ),
    Section(
        "cpu-multigrid",
        iterations.multigrid,
        "Multigrid / hypre",
        ("Set-up", "Solve"),
        ("petsc4py",),
    ),
    Section(
        "cpu-schwarz",
        iterations.schwarz,
        "Schwarz / PETSc",
        ("Set-up and solve",),
        ("petsc4py",),
    ),
    Section(
        "cpu-circuits", circuits.beside_qulacs, "Gates / qulacs", ("Run",), ("qulacs",)
    ),
    Section("cpu-files", files.beside_scipy, "Files / SciPy", ("Time",), ("scipy",)),
    Section("cpu-choice", native.choice),
    Section("cpu-interfaces", interfaces.repeated),
    Section(
        "cpu-process",
        interfaces.whole_process,
        "File to file / SciPy",
        _PROCESSES,
        ("scipy",),
    ),
    Section("cpu-growth", growth.tenfold),
    Section("cpu-soak", soak.mixed_work),
]
