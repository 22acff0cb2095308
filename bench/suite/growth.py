"""What ten times the size costs, beside what the algorithm needs."""

from typing import Any, NamedTuple

from memory import with_peak
from problems import system
from setting import Setting
from table import Rows, figure
from timing import in_new_process, in_turns

import axeb

SQUARE, CUBE = 1 / 2, 1 / 3


class Family(NamedTuple):
    #: With a place for the side of the grid, or for the rows.
    name: str
    #: The power of the size that this grows with.
    power: float
    #: The largest on the CPU, and on a GPU.
    sides: tuple[int, int]
    options: dict[str, Any]


def _with(method: str, precond: str = "auto") -> dict[str, Any]:
    return {"method": method, "precond": precond}


FAMILIES = [
    Family("poisson2d:{0}", SQUARE, (1000, 3000), _with("cholesky")),
    Family("poisson3d:{0}", CUBE, (60, 140), _with("cholesky")),
    Family("kkt:{0}", CUBE, (36, 64), _with("ldlt")),
    Family("convdiff3d:{0}", CUBE, (50, 100), _with("lu")),
    Family("chain:{0}", 1, (1_000_000, 1_000_000), _with("auto")),
    Family("arrow:{0}", 1, (1_000_000, 1_000_000), _with("auto")),
    Family("ragged:{0}", 1, (500_000, 2_000_000), _with("cg", "amg")),
    Family("poisson3d:{0}", CUBE, (90, 256), _with("cg", "ic0")),
    Family("single:poisson3d:{0}", CUBE, (100, 256), _with("minres", "jacobi")),
    Family("helmholtz3d:{0}", CUBE, (36, 64), _with("gmres", "ilu0")),
    Family("mesh3d:{0}", 1, (500_000, 3_000_000), _with("cg", "amg")),
    Family("shuffled:poisson2d:{0}", SQUARE, (800, 1500), _with("cg", "amg")),
    Family("reservoir:{0}x{0}x{0}:3", CUBE, (60, 150), _with("bicgstab", "cpr")),
    Family("poisson2d:{0}", SQUARE, (400, 700), _with("cg", "schwarz")),
    Family("lower:poisson3d:{0}", CUBE, (128, 200), _with("triangular")),
    Family("dense:{0}", SQUARE, (4000, 16000), _with("lu")),
]


class Cost(NamedTuple):
    ms: float
    megabytes: float
    #: The arithmetic and the stored values that the algorithm calls for.
    work: float
    values: float


def _cost(name: str, options: dict[str, Any]) -> Cost:
    """Memory is the GPU's, or else what the process gains."""
    a, b = system(name)

    def solve() -> Any:
        solver = axeb.Solver(a, expected_solves=1, **options)
        solver.solve(b)
        return solver.report

    axeb.solve(*system("poisson2d:30"), device=options["device"])
    report, gained = with_peak(solve)
    passes = 1 + (report.iterations or 0)
    values = report.nnz + (report.factor_nnz or 0)
    return Cost(
        in_turns(solve)[0],
        (report.peak_device_bytes or 0) / 1e6 or gained,
        (report.factor_flops or 0) + passes * values,
        values,
    )


def tenfold(setting: Setting) -> Rows:
    yield ["Problem", "Time", "MB", "Time grows", "Work", "Memory grows", "Values"]
    for name, power, sides, options in FAMILIES:
        side, given = sides[setting.device == "gpu"], {"device": setting.device}
        small, large = (
            in_new_process(_cost, name.format(size), options | given)
            for size in [round(side / 10**power), side]
        )
        used = [value for value in options.values() if value != "auto"]
        grown = [large[field] / small[field] for field in [0, 2, 1, 3]]
        figures = map(figure, [large.ms, large.megabytes, *grown])
        yield [", ".join([name.format(side), *used]), *figures]
