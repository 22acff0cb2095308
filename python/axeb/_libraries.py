"""The few things that axeb needs of NumPy, CuPy and PyTorch, neither of which it imports first."""

import functools
import sys
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from ._errors import InputError

Dtype: TypeAlias = np.dtype[Any]


class Library:
    """NumPy, and what the others have in common with it."""

    #: The number of the GPU that its arrays are on.
    gpu: int | None = None
    _plain_type: Any = np.ndarray

    def array(self, data: Any) -> Any:
        if np.ma.is_masked(data):
            raise InputError("an array has masked entries, which stand for no number")
        return data.toarray() if sp.issparse(data) else np.asarray(data)

    def is_dense(self, data: Any) -> bool:
        return not sp.issparse(data)

    def is_by_rows(self, array: Any) -> bool:
        return bool(array.flags.c_contiguous)

    def is_output(self, data: Any) -> bool:
        """Whether it is a vector that `flat` would not copy, and that may be written."""
        return bool(data.ndim == 1 and data.flags.carray)

    def is_ready(self, data: Any, rows: int, dtype: Dtype) -> bool:
        """Whether it is a vector that needs no conversion, nor does its solution."""
        return (
            type(data) is self._plain_type
            and data.shape == (rows,)
            and data.dtype == dtype
            and self.is_output(data)
        )

    def dtype(self, array: Any) -> Dtype:
        dtype: Dtype = array.dtype
        return dtype

    def flat(self, array: Any, dtype: Dtype) -> Any:
        """The columns one after another, contiguous, and not copied if they are so already."""
        flat = np.asarray(array, dtype, order="F").ravel(order="F")
        return flat if flat.flags.aligned else flat.copy()

    def empty(self, size: int, dtype: Dtype) -> Any:
        """An array such as `flat` gives."""
        return np.empty(size, dtype)

    def shaped(self, flat: Any, shape: tuple[int, ...]) -> Any:
        """Undoes `flat`."""
        return flat if len(shape) == 1 else flat.reshape(shape[::-1]).T

    def like(self, given: Any, result: Any) -> Any:
        """A result of the same class as what the caller gave."""
        if sp.issparse(given):
            return type(given)(result)
        return result.view(np.matrix) if isinstance(given, np.matrix) else result

    def to_host(self, flat: Any) -> Any:
        return flat

    def from_host(self, flat: Any) -> Any:
        return flat

    def compressed(self, a: Any) -> tuple[int, Any, Any, Any, bool]:
        """The block size, row starts, columns and values, and whether those are `a`'s own."""
        if not sp.issparse(a):
            dense = self.array(a)
            return self._csr(
                sp.csr_array(dense.astype(working_dtype(dense.dtype), copy=False)),
                False,
            )
        if a.format == "bsr" and a.blocksize[0] == a.blocksize[1]:
            return a.blocksize[0], *self._csr(a, True)[1:]
        if a.format == "coo":
            # Duplicates are summed here, where a small integer type would overflow.
            data = a.data.astype(working_dtype(a.dtype), copy=False)
            return self._csr(
                sp.coo_array((data, (a.row, a.col)), shape=a.shape).tocsr(), False
            )
        return self._csr(a.tocsr(), a.format == "csr")

    @staticmethod
    def _csr(a: Any, is_own: bool) -> tuple[int, Any, Any, Any, bool]:
        return 1, a.indptr, a.indices, a.data.reshape(-1), is_own


class CuPy(Library):
    def __init__(self, gpu: int) -> None:
        self.gpu = gpu
        self._cupy = sys.modules["cupy"]
        self._plain_type = self._cupy.ndarray

    @property
    def _device(self) -> Any:
        """A new one each time, as each remembers the device to go back to."""
        return self._cupy.cuda.Device(self.gpu)

    def array(self, data: Any) -> Any:
        return data if isinstance(data, self._cupy.ndarray) else data.toarray()

    def is_dense(self, data: Any) -> bool:
        return isinstance(data, self._cupy.ndarray)

    def is_output(self, data: Any) -> bool:
        return bool(self.is_dense(data) and data.ndim == 1 and data.flags.c_contiguous)

    def flat(self, array: Any, dtype: Dtype) -> Any:
        if array.dtype == dtype and self.is_output(array):
            return array
        with self._device:
            return self._cupy.asarray(array, dtype, order="F").ravel(order="F")

    def empty(self, size: int, dtype: Dtype) -> Any:
        if self._cupy.cuda.runtime.getDevice() == self.gpu:
            return self._cupy.ndarray(size, dtype)
        with self._device:
            return self._cupy.empty(size, dtype)

    def like(self, given: Any, result: Any) -> Any:
        return result if isinstance(given, self._cupy.ndarray) else type(given)(result)

    def to_host(self, flat: Any) -> Any:
        return flat.get()

    def from_host(self, flat: Any) -> Any:
        with self._device:
            return self._cupy.asarray(flat)

    def compressed(self, a: Any) -> tuple[int, Any, Any, Any, bool]:
        from cupyx.scipy.sparse import csr_matrix

        if getattr(a, "format", None) == "csr":
            return self._csr(a, True)
        # CuPy's conversions may sort and sum their source in place.
        copy = (
            a.astype(working_dtype(a.dtype))
            if isinstance(a, self._cupy.ndarray)
            else a.copy()
        )
        with self._device:
            return self._csr(csr_matrix(copy), False)


class Torch(Library):
    """On the CPU, axeb is given NumPy's view of each tensor."""

    def __init__(self, device: Any) -> None:
        if device.type not in ("cpu", "cuda"):
            raise InputError(
                f"a tensor is on {device}, but must be on the CPU or an NVIDIA GPU"
            )
        self.gpu = device.index if device.type == "cuda" else None
        self._torch, self._device = sys.modules["torch"], device

    def array(self, data: Any) -> Any:
        return self._plain(data).to_dense()

    def is_dense(self, data: Any) -> bool:
        return bool(data.layout == self._torch.strided)

    def is_by_rows(self, array: Any) -> bool:
        return bool(array.is_contiguous())

    def is_output(self, data: Any) -> bool:
        is_lazy = data.is_conj() or data.is_neg() or data.requires_grad
        return bool(
            self.is_dense(data)
            and data.ndim == 1
            and data.is_contiguous()
            and not is_lazy
        )

    def _plain(self, tensor: Any) -> Any:
        if tensor.requires_grad and self._torch.is_grad_enabled():
            raise InputError(
                "a tensor requires gradients: use axeb.torch.solve, or detach it"
            )
        return tensor.detach()

    def dtype(self, array: Any) -> Dtype:
        name = str(array.dtype).removeprefix("torch.")
        return np.dtype(
            {"bfloat16": "float32", "complex32": "complex64"}.get(name, name)
        )

    def flat(self, array: Any, dtype: Dtype) -> Any:
        columns = (
            array.t().to(getattr(self._torch, dtype.name)).resolve_conj().resolve_neg()
        )
        flat = columns.contiguous().view(-1)
        return flat.numpy() if self.gpu is None else flat

    def empty(self, size: int, dtype: Dtype) -> Any:
        if self.gpu is None:
            return np.empty(size, dtype)
        return self._torch.empty(
            size, dtype=getattr(self._torch, dtype.name), device=self._device
        )

    def shaped(self, flat: Any, shape: tuple[int, ...]) -> Any:
        return super().shaped(self._torch.as_tensor(flat), shape)

    def like(self, given: Any, result: Any) -> Any:
        return (
            result
            if given.layout == self._torch.strided
            else result.to_sparse(layout=given.layout)
        )

    def to_host(self, flat: Any) -> Any:
        return flat if self.gpu is None else flat.cpu().numpy()

    def from_host(self, flat: Any) -> Any:
        return (
            flat
            if self.gpu is None
            else self._torch.as_tensor(flat, device=self._device)
        )

    def compressed(self, a: Any) -> tuple[int, Any, Any, Any, bool]:
        a, torch = self._plain(a), self._torch
        is_blocked = (
            a.layout == torch.sparse_bsr and a.values().shape[1] == a.values().shape[2]
        )
        is_own = is_blocked or a.layout == torch.sparse_csr
        if not is_own:
            a = a.to_sparse_coo().coalesce().to_sparse_csr()
        size = a.values().shape[1] if is_blocked else 1
        return size, a.crow_indices(), a.col_indices(), a.values().reshape(-1), is_own


NUMPY = Library()
_cupy_on = functools.cache(CuPy)


def library_of(data: Any) -> Library:
    if type(data) is np.ndarray:
        return NUMPY
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if cupy is not None and type(data) is cupy.ndarray:
        return _cupy_on(data.data.device_id)
    if torch is not None and isinstance(data, torch.Tensor):
        return Torch(data.device)
    if cupy is not None and any(
        kind.__module__.startswith("cupy") for kind in type(data).__mro__
    ):
        holder = data if isinstance(data, cupy.ndarray) else getattr(data, "data", None)
        return _cupy_on(cupy.cuda.Device().id if holder is None else holder.device.id)
    return NUMPY


def working_dtype(dtype: Dtype) -> Dtype:
    """Single precision stays, half is raised to it, and all else is solved in double."""
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    if dtype.kind not in "fiub":
        raise InputError(f"the dtype {dtype} is not one of numbers")
    return np.dtype(
        np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64
    )
