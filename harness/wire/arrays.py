"""Arrays in files: how inputs and outputs pass between processes.

A message between processes names a file, and never holds an array. Large arrays are read and
compared a block at a time, so that no second copy is needed. This code also runs in the processes
that time a function, where one more large allocation can change how the allocator treats it.

An *operand* is one input of a call, and its *outputs* are the arrays in its result. To *map* a file
is to open it as a memory map, which reads only the parts that are used. A `Change` rounds an
input's floats to another dtype or alters them slightly. It is applied as the file is read, so that
a variant of an input needs no file of its own.
"""

from __future__ import annotations

import json
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.wire.changes import Change, dtype_named
from harness.wire.errors import WriteFailed

Array = NDArray[Any]
BLOCK = 2**22  # the most elements in a block
# The same, while a `Change` is applied. It makes a dozen temporaries, which should stay in cache.
CHANGED_BLOCK = 2**16
# NumPy parses a file's header with `ast`, which in Python 3.11 can raise SystemError if two threads
# use it at once.
_HEADER_LOCK = threading.RLock()

LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "plain": lambda array: array,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "transposed": lambda array: array.T.copy().T,
    "Fortran-order": np.asfortranarray,
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "read-only": lambda array: np.broadcast_to(array, array.shape),
}
"""Functions that keep an array's values and change only how they lie in memory, by name."""


def blocks(rows: int, width: int, elements: int = BLOCK) -> Iterator[slice]:
    """Return slices that cover `rows` rows of `width` elements each, in order.

    A slice spans at most `elements` elements, but always at least one row.
    """
    step = max(elements // max(width, 1), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True)
class Stored:
    """An array in an .npy file. It is mapped only while in use, and otherwise takes no memory.

    An array of objects holds text, and its file is JSON.
    """

    path: str
    strides: Sequence[int] = ()
    """The strides, in elements, of the original array. Empty if that was C-contiguous.

    The file holds the values in C order either way.
    """
    changes: Sequence[Change] = ()
    """The changes that are applied, in order, to the file's values as they are read."""

    @classmethod
    def write(cls, path: str | Path, array: Array) -> Stored:
        """Write an array to `path`, or an array of text to that path with the ending .json."""
        try:
            if array.dtype == object:
                path = Path(path).with_suffix(".json")
                path.write_text(json.dumps([array.shape, array.reshape(-1).tolist()]))
            else:
                np.save(path, np.asarray(array, order="C"), allow_pickle=False)
        except OSError as error:
            raise WriteFailed(f"cannot write {path} (is the disk full?): {error}") from None
        return cls(str(path))

    @property
    def is_text(self) -> bool:
        return self.path.endswith(".json")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._file_values().shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values as they are read, after any changes."""
        return dtype_named(self.changes[-1].dtype) if self.changes else self._file_values().dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def _file_values(self) -> Array:
        """Return the file's array without the changes. Numbers are mapped, and text is parsed."""
        if self.is_text:
            shape, texts = json.loads(Path(self.path).read_text())
            return np.array(texts, object).reshape(shape)
        with _HEADER_LOCK:
            array = np.asarray(np.load(self.path, mmap_mode="r"))
        # .npy has no name for bfloat16, which it stores as raw bytes (kind "V").
        return array.view(dtype_named("bfloat16")) if array.dtype.kind == "V" else array

    def mapped(self) -> Array:
        """Return the values in C order: a map of the file, or a new array if there are changes.

        Every part of a map that is read stays in memory for as long as the map does.
        """
        if self.changes:
            return self.read_into(np.empty(self.shape, self.dtype))
        return self._file_values()

    def pieces(self) -> Iterator[tuple[slice, Array]]:
        """Yield (slice, values) for each block of the flattened array, with any changes applied.

        The file is mapped anew for each block, so that only one is in memory.
        """
        block_size = CHANGED_BLOCK if self.changes else BLOCK
        for part in blocks(math.prod(self.shape), width=1, elements=block_size):
            values = self._file_values().reshape(-1)[part]
            for change in self.changes:
                values = change.applied(values)
            yield part, values

    def read_into(self, target: Array) -> Array:
        """Fill `target` with the values, and return it."""
        for part, values in self.pieces():
            in_c_order(target)[part] = values
        return target

    def read(self) -> Array:
        """Return a private copy with the original's strides.

        It is a plain ndarray, because passing a memmap costs a framework time.
        """
        return self.read_into(self._empty())

    def _empty(self) -> Array:
        """Return an array to fill, with the shape, dtype and strides of the original."""
        shape, dtype = self.shape, self.dtype
        if not self.strides:
            return np.empty(shape, dtype)
        # Along each axis, how many elements the last index lies beyond the first in memory.
        spans = [(side - 1) * step for side, step in zip(shape, self.strides, strict=True)]
        memory = np.zeros(sum(map(abs, spans)) + 1, dtype)
        # A negative stride runs backwards, so the first element needs room before it.
        offset = -sum(span for span in spans if span < 0) * dtype.itemsize
        byte_strides = [step * dtype.itemsize for step in self.strides]
        return np.ndarray(shape, dtype, memory.view(np.uint8), offset, byte_strides)

    def with_original_strides(self, values: Array) -> Array:
        """Return a copy of `values` with the original's strides, or `values` if none are kept."""
        if not self.strides:
            return values
        view = self._empty()
        view[...] = values
        return view

    def rows(self, index: slice | Array) -> Array:
        """Return the rows at `index` in float64, after flattening all axes but the last."""
        array = self.mapped()
        return array.reshape(-1, array.shape[-1])[index].astype(np.float64)

    def equals(self, array: Array) -> bool:
        """Return whether `array` has the same shape, dtype and values, bit for bit."""
        if self.is_text:
            return np.array_equal(self.mapped(), array)
        if (self.shape, self.dtype) != (array.shape, array.dtype):
            return False
        return all(
            np.array_equal(values.view(np.uint8), in_c_order(array)[part].view(np.uint8))
            for part, values in self.pieces()
        )


def in_c_order(array: Array) -> Any:
    """Return a flat view or iterator that can be sliced in C order without copying the array."""
    return array.reshape(-1) if array.flags.c_contiguous else array.flat


@dataclass(frozen=True)
class StoredCsr:
    """A sparse matrix, as the three arrays of its compressed rows."""

    data: Stored
    indices: Stored
    indptr: Stored
    shape: Sequence[int]


@dataclass(frozen=True)
class Pickle:
    """A file of pickled Python objects.

    As the last of a call's operands, it holds the call's arguments, with a placeholder wherever one
    of the other operands belongs (see `Call` in nests.py).
    """

    path: str
    buffers: Sequence[Stored] = ()
    """The data of the large arrays among the objects, which is kept in separate files."""


Operand = Stored | StoredCsr | Pickle
Outputs = dict[str, Stored]
"""A call's arrays by name. A lone array's name is empty."""

# An output of a user's function may come with further arrays that describe it. The name of each is
# the output's name followed by one of these endings.
SEPARATOR = "\x1f"
LABELS = f"{SEPARATOR}labels"  # a label for each row of a table
# Labels that are the rows' earlier positions. With these, the order of the rows matters.
ROW_NUMBERS = f"{SEPARATOR}row numbers"
FLAT_INDICES = f"{SEPARATOR}places"  # the flat index, in C order, of each value of a sparse output
SHAPE = f"{SEPARATOR}shape"  # the shape of a sparse output
AS_RETURNED = f"{SEPARATOR}as returned"  # the whole result, pickled for the user's own check
# For a function that returned None: the arguments that it changed, which are checked instead.
CHANGED = f"{SEPARATOR}changed"
IS_SIMPLE = f"{SEPARATOR}is simple"  # whether the result is an array, or one container of arrays

OPAQUE = "⟨opaque "  # starts the text of an object whose contents cannot be seen
KINDS = "kinds of value"  # names the output that lists the kind of each member of a mixed container


def member_name(container: str, key: object) -> str:
    """Return the name of an output that lies inside another, such as `grads.w`."""
    return f"{container}.{key}" if container else str(key)


def store(arrays: dict[str, Array], stem: str) -> Outputs:
    """Write arrays to files whose paths start with `stem`, and return the files by name.

    An array that has several names, as a table's labels do, is written once.
    """
    files: dict[int, Stored] = {}
    for array in arrays.values():
        if id(array) not in files:
            files[id(array)] = Stored.write(f"{stem}-{len(files)}.npy", array)
    return {name: files[id(array)] for name, array in arrays.items()}


def is_float(dtype: np.dtype[Any]) -> bool:
    """Return whether a dtype is real or complex floating point, counting bfloat16."""
    return dtype.kind in "fc" or dtype.name == "bfloat16"


def is_number(dtype: np.dtype[Any]) -> bool:
    """Return whether a dtype is boolean, integer or floating point."""
    return dtype.kind in "biu" or is_float(dtype)


def store_operand(array: Any, stem: str) -> Operand:
    """Store a user's NumPy array, with its strides, or a SciPy sparse matrix.

    The files' paths start with `stem`.
    """
    if hasattr(array, "tocsr"):
        return _store_sparse(array, stem)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    path = Stored.write(f"{stem}.npy", native).path
    return Stored(path, _strides_to_keep(array))


def _store_sparse(matrix: Any, stem: str) -> StoredCsr:
    """Store a sparse matrix as compressed rows, with sorted columns and no duplicates."""
    csr = matrix.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy()  # it may still be the user's own matrix
        csr.sum_duplicates()
    parts = store({"data": csr.data, "indices": csr.indices, "indptr": csr.indptr}, stem)
    return StoredCsr(parts["data"], parts["indices"], parts["indptr"], list(map(int, csr.shape)))


def _strides_to_keep(array: Array) -> list[int]:
    """Return the strides in elements. Empty for C order, or if they are not whole elements."""
    if array.flags.c_contiguous or any(stride % array.itemsize for stride in array.strides):
        return []
    return [stride // array.itemsize for stride in array.strides]


def values_in(operands: Sequence[Operand]) -> list[Stored]:
    """Return each dense operand, and the stored values of each sparse one. Skip pickles."""
    arrays = (operand for operand in operands if not isinstance(operand, Pickle))
    return [array if isinstance(array, Stored) else array.data for array in arrays]
