"""The same work through each interface, and whole processes from file to file."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from problems import stored
from setting import ROOT, Setting, output_of
from table import Rows, figure, pair
from timing import in_turns

import axeb

REPEATED = [
    ("poisson2d:10", "cholesky"),
    ("reservoir:10x9x3:3", "bicgstab"),
    ("kkt:15", "ldlt"),
    ("poisson3d:100", "cg"),
    ("reservoir:46x112x22:3", "bicgstab"),
    ("poisson2d:700", "cholesky"),
]
WHOLE = ["poisson2d:10", "poisson2d:100", "convdiff3d:25", "mesh2d:100000"]

WITH_AXEB = """import sys, axeb
a, b, x, device = sys.argv[1:]
axeb.write(x, axeb.solve(axeb.read(a), axeb.read_vectors(b), device=device))"""
WITH_SCIPY = """import sys, numpy, scipy.io, scipy.sparse.linalg
a, b, x, _ = sys.argv[1:]
a = scipy.io.mmread(a, spmatrix=False).tocsc()
numpy.save(x, scipy.sparse.linalg.spsolve(a, numpy.load(b)))"""


def _c_program(setting: Setting) -> Path:
    library, program = setting.program("libaxeb_c.so"), setting.scratch / "solve"
    compiler = ["nvcc", "-x", "cu"] if setting.device == "gpu" else ["cc"]
    flags = ["-O2", "-I", ROOT / "crates/axeb-c/include", "-o", program]
    output_of(*compiler, ROOT / "bench/solve.c", *flags, "-Xlinker", library)
    return program


def _from_python(setting: Setting, files: list[Path], method: str) -> list[float]:
    a = axeb.read(files[0])
    solver = axeb.Solver(a, method=method, device=setting.device)
    arrays: list[Any] = [a.data, axeb.read_vectors(files[1])]
    if setting.device == "gpu":
        import cupy

        arrays = [cupy.asarray(array) for array in arrays]
    values, b = arrays
    calls = partial(solver.update, values), partial(solver.solve, b)
    return [in_turns(call)[0] for call in calls]


def repeated(setting: Setting) -> Rows:
    yield ["Problem", "Update: Rust", "C", "Python", "Solve: Rust", "C", "Python"]
    program = _c_program(setting)
    for name, method in REPEATED:
        files = stored(setting, name)
        rust = setting.report("bench", *files, "--method", method)["ms"]
        sides = [
            [rust["refactor"], rust["solve"]],
            [float(word) for word in output_of(program, *files, method).split()],
            _from_python(setting, files, method),
        ]
        times = [figure(ms) for phase in zip(*sides, strict=True) for ms in phase]
        yield [f"{name}, {method}", *times]


def whole_process(setting: Setting) -> Rows:
    yield ["Problem", "The command", "A Python script"]
    command, x = setting.program("axeb"), setting.scratch / "x.npy"
    device = setting.device
    for name in WHOLE:
        files = stored(setting, name, ".mtx")
        line, script, theirs = in_turns(
            partial(output_of, command, "solve", *files, "-o", x, "--device", device),
            partial(output_of, sys.executable, "-c", WITH_AXEB, *files, x, device),
            partial(output_of, sys.executable, "-c", WITH_SCIPY, *files, x, device),
        )
        yield [name, pair(line, theirs), pair(script, theirs)]
