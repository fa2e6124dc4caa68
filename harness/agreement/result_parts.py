"""A user's result as the harness's main process sees it: a dict of named arrays, called parts.

The user's function runs in another process, a *worker*. That unfolds whatever the function returns
into arrays of numbers or of text, and writes each to a file (see `worker/values.py`). A lone array
has the empty name, and a member of a container is named by its path, such as `grads.w`. Further
files hold metadata, such as a table's row labels. Each is named by its array's name and a suffix,
such as `LABELS`. `read_result` joins each array with its metadata into a `Part`.

Before a part is compared with the *truth*, the result that is taken to be right, it is *aligned*:
its values are put in the truth's order (see `alignment.py`).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.agreement.quoting import quote
from harness.wire.arrays import (
    CHANGED,
    FLAT_INDICES,
    IS_SIMPLE,
    LABELS,
    ROW_NUMBERS,
    SEPARATOR,
    SHAPE,
    Array,
    Outputs,
    Stored,
    blocks,
)
from harness.wire.changes import widened

SMALL_BYTES = 2**20  # a larger array stays in its file, and is read a piece at a time
PIECE_SIZE = 2**18  # elements
SAMPLE_SIZE = 2**16  # roughly how many elements of a large array `Part.sample` takes


@dataclass(frozen=True, eq=False)
class Part:
    """One array of a result, dense or sparse, of numbers or of text."""

    source: Array | Stored
    """The values, in memory or in a file. A sparse part holds only those that are not zero."""
    labels: Array | None = None
    """A label for each row, as from a pandas index. It is None if the rows have no labels."""
    has_row_numbers: bool = False
    """Whether the labels are an unnamed integer index, which only says where the rows were before,
    as after sorting a table. If the truth's are too, the rows must come in the same order."""
    flat_indices: Array | None = None
    """The index of each value in the flattened dense array. It is None for a dense part."""
    dense_shape: tuple[int, ...] | None = None
    """The shape of a sparse part. It is None for a dense part."""
    extra_values: "Part | None" = None
    """After aligning with a sparse truth, this part's non-zero values where the truth is zero."""
    is_reordered: bool = False
    """Whether aligning with the truth changed the order of the rows."""
    changed_arguments: str = ""
    """If the function returned nothing, the names of the changed arguments that serve as its
    result, such as "argument 1 and out"."""
    is_of_simple_result: bool = False
    """Whether the whole result is one dense array or one small container of them, so that a
    one-line function that compares two such results can be suggested to the user."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    @cached_property
    def size(self) -> int:
        """The number of stored values, which for a sparse part leaves out the zeros."""
        return math.prod(self.source.shape)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array that the part stands for, with a sparse part's zeros."""
        return self.source.shape if self.dense_shape is None else self.dense_shape

    @property
    def is_text(self) -> bool:
        return bool(self.dtype == object)

    @property
    def values(self) -> Array:
        """The stored values. Those in a file are memory-mapped anew on each use."""
        return self.source.mapped() if isinstance(self.source, Stored) else self.source

    @property
    def pieces(self) -> Iterator[slice]:
        """Slices that cover the flattened values, each small enough to work on in memory."""
        return blocks(self.size, width=1, elements=PIECE_SIZE)

    def piece(self, indices: slice) -> Array:
        """Return a slice of the flattened values."""
        return self.values.reshape(-1)[indices]

    @cached_property
    def sample(self) -> Array:
        """An evenly spaced sample of the values, in float64 or complex128. It is empty for text.

        Parts of the same size are sampled at the same indices, so their samples can be compared.
        """
        if self.is_text or self.size == 0:
            return np.zeros(0)
        step = self.size // SAMPLE_SIZE
        # An odd step is never 0, and does not keep to a few columns if the width is a power of two.
        if step % 2 == 0:
            step += 1
        return np.concatenate([widened(self.piece(piece)[::step]) for piece in self.pieces])

    def dense(self) -> Array:
        """Return the whole array, with a sparse part's zeros filled in."""
        if self.flat_indices is None:
            return self.values
        array = np.zeros(self.shape, self.dtype)
        array.flat[self.flat_indices] = self.values
        return array

    def subscript(self, index: int) -> str:
        """Return how a user would reach the `index`th stored value: "[2, 0]" or "['alice']"."""
        flat_index = index if self.flat_indices is None else self.flat_indices[index]
        coordinates = [int(coordinate) for coordinate in np.unravel_index(flat_index, self.shape)]
        keys = [str(coordinate) for coordinate in coordinates]
        if self.labels is not None:
            keys[0] = quote(self.labels[coordinates[0]])
        return f"[{', '.join(keys)}]"


Result = dict[str, Part]
"""The parts of what one call returned, by name."""


def is_table(result: Result) -> bool:
    """Return whether all parts are columns of one table, which share one array of row labels."""
    if "" in result:
        return False
    labels = [part.labels for part in result.values()]
    return all(row_labels is not None and row_labels is labels[0] for row_labels in labels)


def read_result(outputs: Outputs) -> Result:
    """Return the result whose files a worker wrote. Large numeric arrays stay in their files."""
    # Each file is loaded once, so a table's columns get the same labels object: see `is_table`.
    arrays_by_path: dict[str, Array] = {}

    def load(name: str) -> Array | None:
        stored = outputs.get(name)
        if stored is None:
            return None
        if stored.path not in arrays_by_path:
            arrays_by_path[stored.path] = stored.mapped() if stored.is_text else stored.read()
        return arrays_by_path[stored.path]

    changed_arguments = load(CHANGED)
    result = {}
    for name, stored in outputs.items():
        if SEPARATOR in name:  # metadata
            continue
        values = load(name) if stored.is_text or stored.nbytes < SMALL_BYTES else None
        dense_shape = load(name + SHAPE)
        has_row_numbers = name + ROW_NUMBERS in outputs
        labels_suffix = ROW_NUMBERS if has_row_numbers else LABELS
        result[name] = Part(
            stored if values is None else values,
            labels=load(name + labels_suffix),
            has_row_numbers=has_row_numbers,
            flat_indices=load(name + FLAT_INDICES),
            dense_shape=None if dense_shape is None else tuple(dense_shape.tolist()),
            changed_arguments="" if changed_arguments is None else " and ".join(changed_arguments),
            is_of_simple_result=bool(load(IS_SIMPLE)),
        )
    return result
