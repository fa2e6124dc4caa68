"""A cell's identity: its value on each axis along which the cells of a run can differ.

A new axis needs a field both in `CellKey` and in `Cell`.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *contender* is
a framework in one Python interpreter. A *mode* is a way of running the code, such as eager or
compiled.
"""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from harness.model.results import Cell

# The two modes that compile nothing.
EAGER = "eager"  # the framework's ordinary way of running
DENSE = "dense"  # a sparse product computed with dense matrices, for comparison

Axis = Literal["case", "contender", "device", "dtype", "mode", "threads", "implementation"]


class CellKey(NamedTuple):
    """The values that identify a cell within a run."""

    case: str
    contender: str
    device: str
    dtype: str
    mode: str
    threads: int
    implementation: str | None = None
    """Which of the contender's ways to compute the workload it is. None if there is only one."""

    @property
    def id(self) -> str:
        """The cell's id, such as matmul:256/numpy/cpu/float32/eager/t2."""
        parts = [self.case, self.contender, self.device, self.dtype, self.mode, f"t{self.threads}"]
        if self.implementation is not None:
            parts.append(self.implementation)
        return "/".join(parts)


def same_but(*axes: Axis) -> Callable[[Cell | CellKey], Hashable]:
    """Return a key function under which cells are equal if they differ only in these axes.

    For example, grouping by `same_but("dtype")` gathers each cell with its runs in other dtypes.
    """
    other_axes = [axis for axis in CellKey._fields if axis not in axes]
    return lambda cell: tuple(getattr(cell, axis) for axis in other_axes)
