"""Krylov methods, multigrid and Schwarz on the CPU, beside PETSc."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from problems import NORNE, label, stored
from setting import ROOT, Setting, Unavailable, output_of
from table import Rows, pair
from timing import ROUNDS, in_turns, medians

import axeb

KRYLOV: list[tuple[str | Path, str, str]] = [
    ("reservoir:46x112x22:3", "bicgstab", "ilu0"),
    ("poisson3d:100", "bicgstab", "ilu0"),
    ("elasticity3d:25", "bicgstab", "ilu0"),
    ("poisson3d:100", "cg", "jacobi"),
    ("convdiff3d:61", "gmres", "ilu0"),
    ("reservoir:10x9x3:3", "bicgstab", "ilu0"),
    ("reservoir:31x29x17:7", "bicgstab", "ilu0"),
    ("reservoir:23x19x13:11", "bicgstab", "ilu0"),
    ("shuffled:reservoir:41x37x29:2", "bicgstab", "ilu0"),
    ("ragged:200000", "bicgstab", "ilu0"),
]
MULTIGRID = [
    "poisson3d:100",
    "mesh3d:1000000",
    "reservoir:60x220x85:1",
    "poisson2d:101",
    "shuffled:poisson2d:531",
    "ragged:200000",
]
SCHWARZ = [
    ("poisson3d:50", "cg", "cholesky"),
    ("poisson2d:1000", "cg", "cholesky"),
    ("convdiff3d:80", "bicgstab", "ilu0"),
    ("poisson3d:100", "cg", "ic0"),
]
#: The best of three settings on poisson3d:100, where it takes half the time of the defaults.
BOOMERAMG = [
    "coarsen_type HMIS",
    "interp_type ext+i",
    "P_max 4",
    "agg_nl 1",
    "no_CF",
    "relax_type_down SOR/Jacobi",
    "relax_type_up backward-SOR/Jacobi",
]
LOCAL_SOLVERS = {
    "cholesky": "-sub_pc_type cholesky -sub_pc_factor_mat_solver_type cholmod",
    "ilu0": "-sub_pc_type ilu",
    "ic0": "-sub_pc_type icc",
}


def _petsc(*arguments: object, options: str = "", launch: Sequence[object] = ()) -> Any:
    if not find_spec("petsc4py"):
        raise Unavailable("there is no petsc4py")
    line = [*launch, sys.executable, ROOT / "bench/petsc.py", *arguments]
    return json.loads(output_of(*line, env=os.environ | {"PETSC_OPTIONS": options}))


def _both(files: list[Path], tuning: str = "", **options: Any) -> tuple[Any, Any]:
    """The set-up, the solve and the iterations of each side."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    theirs = _petsc(*files, *flags, options=tuning)
    a, b = axeb.read(files[0]), axeb.read_vectors(files[1])
    set_up = partial(axeb.Solver, a, device="cpu", **options)
    solver = set_up()
    set_up_ms, solve_ms = in_turns(set_up, partial(solver.solve, b))
    ours = {"set_up": set_up_ms, "solve": solve_ms}
    return ours | {"iterations": solver.report.iterations}, theirs


def _iterations(sides: Sequence[Any]) -> str:
    return " / ".join(f"{side['iterations']:g}" for side in sides)


def krylov(setting: Setting) -> Rows:
    yield ["Problem", "Set-up", "An iteration", "Iterations"]
    norne = setting.public(NORNE)[0]
    for name, method, precond in [*KRYLOV, (norne, "bicgstab", "ilu0")]:
        sides = _both(stored(setting, name), method=method, precond=precond, rtol=1e-6)
        yield [
            f"{label(name)}, {method}, {precond}",
            pair(*(side.get("assembly", 0) + side["set_up"] for side in sides)),
            pair(*(side["solve"] / side["iterations"] for side in sides)),
            _iterations(sides),
        ]


def multigrid(setting: Setting) -> Rows:
    yield ["Problem", "Set-up", "Solve", "Both", "Iterations"]
    tuning = " ".join(f"-pc_hypre_boomeramg_{option}" for option in BOOMERAMG)
    for name in MULTIGRID:
        files = stored(setting, name)
        sides = _both(files, tuning, method="cg", precond="amg", rtol=1e-8)
        phases = [
            pair(*(side[phase] for side in sides)) for phase in ["set_up", "solve"]
        ]
        both = pair(*(side["set_up"] + side["solve"] for side in sides))
        yield [name, *phases, both, _iterations(sides)]


def schwarz(setting: Setting) -> Rows:
    """Each side is started by the `mpirun` of its own MPI."""
    if not (ours := shutil.which("mpirun")):
        raise Unavailable("there is no mpirun")
    theirs = shutil.which("mpirun", path=Path(sys.executable).parent) or ours
    yield ["Problem", "Set-up and solve", "Iterations"]
    for name, method, local in SCHWARZ:
        common = [*stored(setting, name), "--method", method, "--rtol", 1e-8]
        common += ["--precond", "schwarz"]
        own = ["--partition", "contiguous", "--local-solver", local, "--json"]
        line = [ours, "-n", 2, setting.program("axeb"), "solve", *common, *own]
        rounds = []
        for _ in range(ROUNDS):
            report = json.loads(output_of(*line, "--device", "cpu"))
            peer = _petsc(
                *common, options=LOCAL_SOLVERS[local], launch=[theirs, "-n", 2]
            )
            ms = sum(report["ms"][phase] for phase in ["analyze", "factor", "solve"])
            rounds.append([ms, peer["set_up"] + peer["solve"]])
        case = f"{name}, {method}, {local}"
        yield [case, pair(*medians(rounds)), _iterations([report, peer])]
