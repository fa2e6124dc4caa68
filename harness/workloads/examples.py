"""The examples on which a model is timed and judged, and the batches that they make.

An *example* is one input of a model, such as a sentence's tokens or an image. A *batch* is the
arguments of one call. Its arrays have a row for each example, along their first axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.wire.arrays import Array, Pickle


@dataclass(frozen=True, eq=False)
class Batch:
    """The arguments of one call."""

    arrays: Sequence[Array]
    call: Pickle
    """The pickle of the other arguments, with a placeholder for each array."""
    repeats: int = 0
    """How many of the last rows only fill the batch up, with examples that were seen before."""
    is_one_example: bool = False
    """Whether its arrays have no axis of examples, as with a model that takes one vector."""

    @property
    def size(self) -> int:
        """The number of rows, which is the length of the first array that has any axis."""
        if self.is_one_example:
            return 1
        return next((len(array) for array in self.arrays if array.ndim), 1)

    def has_rows(self, array: Array) -> bool:
        """Return whether one of its arrays has a row for each example, and is not shared by all."""
        return not self.is_one_example and array.ndim > 0 and len(array) == self.size

    def regrouped(self, size: int) -> list["Batch"]:
        """Return its examples in batches of `size`. The last is filled up from the first rows."""
        batches = []
        for start in range(0, self.size, size):
            is_whole = start + size <= self.size
            rows = slice(start, start + size) if is_whole else (start + np.arange(size)) % self.size
            arrays = [array[rows] if self.has_rows(array) else array for array in self.arrays]
            batches.append(replace(self, arrays=arrays, repeats=max(start + size - self.size, 0)))
        return batches


def free_axes(traced: Batch, others: Sequence[Batch]) -> list[list[int]]:
    """Return, for each array of `traced`, the axes that an exported file must leave open.

    Those are the axis of the examples, and any whose length differs in one of the `others`.
    """
    axes_by_array = []
    for position, array in enumerate(traced.arrays):
        axes = {0} if traced.has_rows(array) else set()
        for other in others:
            if len(other.arrays) == len(traced.arrays):
                lengths = zip(array.shape, other.arrays[position].shape, strict=False)
                axes.update(axis for axis, (ours, theirs) in enumerate(lengths) if ours != theirs)
        axes_by_array.append(sorted(axes))
    return axes_by_array
