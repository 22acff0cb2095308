"""The gallery's problems, and some of shapes that it lacks."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
from setting import Setting

import axeb

NORNE = "reservoir/norne_*_matrix.*"


def shuffled(name: str) -> Any:
    """With its blocks numbered at random."""
    a = matrix(name)
    size = a.blocksize[0] if a.format == "bsr" else 1
    blocks = np.random.default_rng(0).permutation(a.shape[0] // size)
    order = (size * blocks[:, None] + np.arange(size)).ravel()
    a = a.tocsr()[order][:, order].sorted_indices()
    return a.tobsr((size, size)) if size > 1 else a


def laplacian(rows: int, first: Any, second: Any) -> Any:
    """That of a graph with these edges, plus 0.001 I."""
    edges = sp.csr_array((np.ones(len(first)), (first, second)), shape=(rows, rows))
    edges = edges + edges.T
    return (sp.diags_array(edges.sum(axis=1) + 1e-3) - edges).tocsr()


def ragged(size: str) -> Any:
    """A band of 1,000, whose rows have from a few entries to hundreds."""
    rows, random = int(size), np.random.default_rng(0)
    counts = np.minimum(random.zipf(2.0, rows), 300)
    first = np.repeat(np.arange(rows), counts)
    second = np.abs(first - random.integers(1, 1000, len(first)))
    return laplacian(rows, first, second % rows)


def chain(size: str) -> Any:
    later = np.arange(1, int(size))
    return laplacian(int(size), later - 1, later)


def arrow(size: str) -> Any:
    later = np.arange(1, int(size))
    return laplacian(int(size), np.zeros_like(later), later)


def lower(name: str) -> Any:
    return sp.tril(matrix(name), format="csr")


def factor(name: str) -> Any:
    """L of Cholesky, in SuperLU's minimum-degree order."""
    lu = scipy.sparse.linalg.splu(
        sp.csc_array(matrix(name)),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    roots = sp.diags_array(np.sqrt(lu.U.diagonal()))
    return sp.csr_array(lu.L @ roots).sorted_indices()


def single(name: str) -> Any:
    a = matrix(name)
    return a.astype(np.complex64 if a.dtype.kind == "c" else np.float32)


_SHAPES = {
    make.__name__: make
    for make in [shuffled, ragged, chain, arrow, lower, factor, single]
}


def matrix(name: str | Path) -> Any:
    """A file, a name of the gallery's, or one such as `shuffled:poisson3d:40`."""
    if isinstance(name, Path):
        return axeb.read(name)
    shape, _, rest = name.partition(":")
    return _SHAPES[shape](rest) if shape in _SHAPES else axeb.gallery(name)


def system(name: str | Path, count: int = 1) -> tuple[Any, Any]:
    """With the right-hand sides of random solutions."""
    a = matrix(name)
    shape = (a.shape[0], count) if count > 1 else a.shape[0]
    return a, a @ np.random.default_rng(0).standard_normal(shape).astype(a.dtype)


def label(name: str | Path) -> str:
    if isinstance(name, Path):
        return name.name.partition(".")[0].removesuffix("_matrix")
    return name


def stored(setting: Setting, name: str | Path, suffix: str = ".npz") -> list[Path]:
    """The files of its matrix and its right-hand side, for another program."""
    stem = setting.scratch / label(name)
    files = [Path(f"{stem}_matrix{suffix}"), Path(f"{stem}_b.npy")]
    if not files[0].exists():
        for file, data in zip(files, system(name), strict=True):
            axeb.write(file, data)
    return files


def relative_residual(a: Any, x: Any, b: Any) -> float:
    return float(np.linalg.norm(b - a @ x) / np.linalg.norm(b))
