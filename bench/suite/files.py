"""Reading and writing Matrix Market files, beside SciPy."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp
from memory import with_peak
from setting import Setting
from table import Rows, figure, pair
from timing import in_new_process, in_turns

import axeb

#: Files of about 100 MB and 1 GB.
ROWS = [420_000, 4_200_000]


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


def read_with_scipy(path: Path) -> Any:
    return scipy.io.mmread(path, spmatrix=False).tocsr()


def relative_peak(path: Path) -> float:
    a, megabytes = with_peak(partial(axeb.read, path))
    return float(1e6 * megabytes / (a.data.nbytes + a.indices.nbytes + a.indptr.nbytes))


def write(writer: Any, path: Path, a: Any) -> None:
    path.unlink(missing_ok=True)
    writer(path, a)


def beside_scipy(setting: Setting) -> Rows:
    yield ["Entries", "MB", "Time", "Peak memory over the matrix's"]
    path = setting.scratch / "file.mtx"

    def row(case: str, times: list[float], peak: str = "") -> list[str]:
        return [case, figure(path.stat().st_size / 1e6), pair(*times), peak]

    for rows in ROWS:
        for name, listed, symmetry in orders(rows):
            scipy.io.mmwrite(path, listed, symmetry=symmetry)
            os.sync()
            readers = [axeb.read, read_with_scipy]
            times = in_turns(*(partial(read, path) for read in readers))
            peak = figure(in_new_process(relative_peak, path))
            yield row(f"{name}, {rows} rows", times, peak)
        a = axeb.read(path)
        writers = [axeb.write, partial(scipy.io.mmwrite, symmetry="general")]
        times = in_turns(*(partial(write, writer, path, a) for writer in writers))
        yield row(f"writing, {rows} rows", times)
