"""The tables of the benchmarks in Rust, which time NVIDIA's libraries in the same process."""

from collections.abc import Sequence

from problems import NORNE, stored
from setting import Setting, output_of
from table import Rows, Table, pair

#: hypre 3.1's BoomerAMG on an H100, with the best of 8 to 15 settings: milliseconds to set up and to solve.
HYPRE_MS = {
    "poisson3d:128": (36.7, 16.7),
    "poisson3d:256": (163.0, 124.0),
    "mesh3d:1000000": (24.9, 14.5),
    "elasticity3d:64": (29.4, 88.2),
    "reservoir:60x220x85:1": (26.3, 14.3),
}
#: QuEST 4.1 on an H100, for 28 qubits in double precision, on the targets that suit it best.
QUEST_MS = {
    "dense on 1": 3.0,
    "dense on 2": 3.0,
    "dense on 4": 20.0,
    "dense on 6": 140.0,
    "diagonal on 2": 6.25,
    "QFT, 420 gates": 775.0,
    "brickwork, 830 gates": 2105.0,
}

INCOMPLETE = [
    "reservoir:100x37x61:5@3",
    "reservoir:23x19x13:11",
    "reservoir:5x4x2:3",
    "elasticity3d:40",
    "convdiff3d:100",
]
DIRECT = ["poisson2d:10", "kkt:31@2", "convdiff3d:90", "helmholtz3d:41/f32"]
DENSE = ["dense:100", "dense:2500", "dense:7001", "dense:5003/f32", "cdense:2777"]
MULTIGRID = ["poisson2d:1500", "convdiff3d:100"]
CHOICE = [
    "poisson2d:90",
    "poisson2d:700",
    "poisson3d:33",
    "poisson3d:90",
    "elasticity3d:13",
    "convdiff3d:29",
    "helmholtz3d:22",
    "mesh2d:90000@9",
    "mesh3d:40000@9",
    "kkt:19@9",
    "reservoir:35x21x6:3@9",
    "reservoir:33x45x13:1@9",
]


def _capitalized(heading: str) -> str:
    is_name = heading.startswith(("axeb", "cu", "nnz", "ms", "auto"))
    return heading if is_name else heading[0].upper() + heading[1:]


def _table(setting: Setting, program: str, *arguments: object) -> Table:
    table = Table.last_in(output_of(setting.program(program), *arguments))
    return Table(list(map(_capitalized, table.headings)), table.rows)


def _widened(setting: Setting, mode: Sequence[object], more: Sequence[object]) -> Table:
    """The standard set, and then problems that nothing was tuned on."""
    standard = _table(setting, "axeb-bench", *mode)
    others = _table(setting, "axeb-bench", *mode, *more)
    return Table(standard.headings, standard.rows + others.rows)


def _files(setting: Setting, *names: str) -> list[object]:
    return [stored(setting, name)[0] for name in names]


def _rows(table: Table) -> Rows:
    return iter([table.headings, *table.rows])


def incomplete(setting: Setting) -> Rows:
    mode = ["--matrices", setting.public(NORNE)[0].parent]
    files = _files(setting, "shuffled:reservoir:61x59x47:2", "ragged:50000")
    return _rows(_widened(setting, mode, [*INCOMPLETE, *files]))


def direct(setting: Setting) -> Rows:
    files = _files(setting, "shuffled:poisson2d:531", "ragged:50000")
    more = [*DIRECT, *files, *setting.public(NORNE)]
    return _rows(_widened(setting, ["--direct"], more))


def dense(setting: Setting) -> Rows:
    return _rows(_widened(setting, ["--dense"], DENSE))


def triangular(setting: Setting) -> Rows:
    factors = _files(setting, "factor:poisson2d:500", "factor:poisson3d:32")
    problems = ["poisson3d:128", *factors, "mesh3d:1000000", "elasticity3d:40"]
    return _rows(_table(setting, "axeb-bench", "--triangular", *problems))


def multigrid(setting: Setting) -> Rows:
    more = [*MULTIGRID, *setting.public(NORNE)]
    table = _widened(setting, ["--multigrid"], more)
    yield [*table.headings, "Set-up and solve", "Update and solve"]
    for row in table.rows:
        set_up, update, solve = map(float, row[2:5])
        peer = sum(HYPRE_MS.get(row[0], ()))
        yield row + [pair(ms + solve, peer) if peer else "" for ms in [set_up, update]]


def states(setting: Setting) -> Rows:
    double = _table(setting, "axeb-bench-state")
    single = _table(setting, "axeb-bench-state", "--single")
    yield ["Work", "C64", "C32"]
    for (work, times), (_, single_times) in zip(double.rows, single.rows, strict=True):
        if work in QUEST_MS:
            times = pair(float(times.split()[-1]), QUEST_MS[work])
        yield [work, times, single_times]


def choice(setting: Setting) -> Rows:
    on_cpu = ["--cpu"] if setting.device == "cpu" else []
    return _rows(_table(setting, "axeb-bench", "--choice", *on_cpu, *CHOICE))


def copies(setting: Setting) -> Rows:
    return _rows(_table(setting, "axeb-bench-device"))
