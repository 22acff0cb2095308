"""Times reading and writing Matrix Market files beside SciPy, on the same cores.

    cargo build --release -p axeb-io --example files
    python bench/files.py FOLDER [ROWS]

FOLDER takes the files, of about 1 GB each at the default size.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

OURS = Path(__file__).parent.parent / "target/release/examples/files"
RUNS = 5
DEFAULT_ROWS = 4_200_000


def orders(rows: int) -> Iterator[tuple[str, Any, str]]:
    """A seven-point matrix with random values, listed in each common way."""
    random = np.random.default_rng(0)
    side = round(rows ** (1 / 3))
    offsets = [sign * step for step in (1, side, side * side) for sign in (1, -1)] + [0]
    diagonals = [random.standard_normal(rows - abs(offset)) for offset in offsets]
    a = sp.diags_array(diagonals, offsets=offsets).tocsr()
    yield "by rows", a, "general"
    yield "by columns", a.tocsc(), "general"
    upwind = sp.diags_array(
        [diagonals[0][1:], *diagonals[1:]], offsets=[-2, *offsets[1:]]
    )
    yield "by columns, unsymmetric pattern", upwind.tocsc(), "general"
    yield "symmetric, by columns", sp.tril(a).tocsc(), "symmetric"
    entries, order = a.tocoo(), random.permutation(a.nnz)
    places = (entries.row[order], entries.col[order])
    yield (
        "shuffled",
        sp.coo_array((entries.data[order], places), shape=a.shape),
        "general",
    )


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def read(path: Path) -> Any:
    return scipy.io.mmread(path).tocsr()


def ours(*paths: Path) -> list[float]:
    """The seconds to read and to write, and the peak bytes."""
    return [float(word) for word in subprocess.check_output([OURS, *paths]).split()]


def medians(runs: list[list[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main() -> None:
    folder = Path(sys.argv[1])
    rows = int(sys.argv[2]) if len(sys.argv) > 2 else DEFAULT_ROWS
    source, target = folder / "source.mtx", folder / "target.mtx"
    print(
        "| Entries | MB | axeb | SciPy | Ratio | Peak over result |\n"
        + "|---" * 6
        + "|"
    )
    for name, listed, symmetry in orders(rows):
        scipy.io.mmwrite(source, listed, symmetry=symmetry)
        subprocess.run(["sync"], check=True)
        a = read(source)
        result = a.data.nbytes + a.indices.nbytes + a.indptr.nbytes
        own, _, peak, peer = medians(
            [[*ours(source), seconds(read, source)] for _ in range(RUNS)]
        )
        times = f"{source.stat().st_size / 1e6:.0f} | {own:.3f} | {peer:.3f} | {peer / own:.2f}"
        print(f"| {name} | {times} | {peak / result:.2f} |", flush=True)

    runs = []
    for _ in range(RUNS):
        target.unlink(missing_ok=True)
        own = ours(source, target)[1]
        target.unlink()
        runs.append(
            [own, seconds(lambda: scipy.io.mmwrite(target, a, symmetry="general"))]
        )
    own, peer = medians(runs)
    times = (
        f"{target.stat().st_size / 1e6:.0f} | {own:.3f} | {peer:.3f} | {peer / own:.2f}"
    )
    print(f"| writing | {times} | |")
    source.unlink()
    target.unlink()


if __name__ == "__main__":
    main()
