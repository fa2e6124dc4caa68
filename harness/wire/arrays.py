"""Arrays in files: how inputs and outputs pass between processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.wire.errors import WriteFailed

Array = NDArray[Any]
BLOCK = 2**22  # the elements that anything here holds at once, whatever an array's size

# Each keeps the values and changes only how they lie in memory.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "plain": lambda array: array,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "transposed": lambda array: array.T.copy().T,
    "Fortran-order": np.asfortranarray,
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "read-only": lambda array: np.broadcast_to(array, array.shape),
}


def blocks(rows: int, width: int, elements: int = BLOCK) -> Iterator[slice]:
    step = max(elements // max(width, 1), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True)
class Stored:
    """An array in an .npy file. It is mapped only while in use, so it takes no memory between."""

    path: str
    strides: Sequence[int] = ()
    """In elements, if it stands for a view. The file holds its values in C order."""

    @classmethod
    def write(cls, path: str | Path, array: Array) -> Stored:
        try:
            np.save(path, np.asarray(array, order="C"), allow_pickle=False)
        except OSError as error:
            raise WriteFailed(f"cannot write {path} (is the disk full?): {error}") from None
        return cls(str(path))

    def mapped(self) -> Array:
        array = np.asarray(np.load(self.path, mmap_mode="r"))
        if array.dtype.kind == "V":  # .npy has no name for bfloat16
            from ml_dtypes import bfloat16

            array = array.view(bfloat16)
        return array

    def read(self) -> Array:
        """A private copy, as a plain ndarray: passing a memmap costs a framework time."""
        return self.arranged(self.mapped()) if self.strides else self.mapped().copy()

    def arranged(self, values: Array) -> Array:
        """`values`, lying in memory as the view that this stands for did."""
        if not self.strides:
            return values
        reaches = [(side - 1) * step for side, step in zip(values.shape, self.strides, strict=True)]
        memory = np.zeros(sum(map(abs, reaches)) + 1, values.dtype)
        start = -sum(reach for reach in reaches if reach < 0) * values.itemsize
        steps = [step * values.itemsize for step in self.strides]
        view = np.ndarray(values.shape, values.dtype, memory.view(np.uint8), start, steps)
        view[...] = values
        return view

    def rows(self, index: slice | Array) -> Array:
        """Some rows, in float64, with any leading dimensions run together."""
        array = self.mapped()
        return array.reshape(-1, array.shape[-1])[index].astype(np.float64)

    def holds(self, array: Array) -> bool:
        """Whether `array` is this one, bit for bit."""
        own = self.mapped()
        if (own.shape, own.dtype) != (array.shape, array.dtype):
            return False
        ours, theirs = (np.ravel(each).view(np.uint8) for each in (own, array))
        return all(np.array_equal(ours[part], theirs[part]) for part in blocks(len(ours), 1))


@dataclass(frozen=True)
class StoredCsr:
    """A sparse matrix, as the three arrays of its compressed rows."""

    data: Stored
    indices: Stored
    indptr: Stored
    shape: Sequence[int]


Operand = Stored | StoredCsr
Outputs = dict[str, Stored]
"""A call's arrays by name. A lone array's name is empty."""


def store(arrays: dict[str, Array], stem: str) -> Outputs:
    return {name: Stored.write(f"{stem}-{i}.npy", a) for i, (name, a) in enumerate(arrays.items())}


def is_float(dtype: np.dtype[Any]) -> bool:
    """Real or complex. NumPy does not count bfloat16 as either."""
    return dtype.kind in "fc" or dtype.name == "bfloat16"


def is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or is_float(dtype)


def store_operand(array: Any, stem: str) -> Operand:
    """A user's array, which keeps its strides, or a SciPy sparse matrix."""
    if hasattr(array, "tocsr"):
        csr = array.tocsr(copy=True)
        csr.sum_duplicates()
        parts = store({"0": csr.data, "1": csr.indices, "2": csr.indptr}, stem)
        return StoredCsr(parts["0"], parts["1"], parts["2"], list(map(int, csr.shape)))
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    steps = [divmod(step, array.itemsize) for step in array.strides]
    view = not array.flags.c_contiguous and not any(rest for _, rest in steps)
    return Stored(Stored.write(f"{stem}.npy", native).path, [step for step, _ in steps] * view)


def values_of(operand: Operand) -> Array:
    return (operand if isinstance(operand, Stored) else operand.data).mapped()
