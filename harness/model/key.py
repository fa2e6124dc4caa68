"""A cell's identity. A new axis is a field here and in results.Cell."""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from harness.model.results import Cell

EAGER, DENSE = "eager", "dense"  # the modes that are not compiled
Axis = Literal["case", "contender", "device", "dtype", "mode", "threads", "implementation"]


class CellKey(NamedTuple):
    case: str
    contender: str
    device: str
    dtype: str
    mode: str
    threads: int
    implementation: str | None = None

    @property
    def id(self) -> str:
        named = [] if self.implementation is None else [self.implementation]
        return "/".join([*self[:5], f"t{self.threads}", *named])


def same_but(*axes: Axis) -> Callable[[Cell | CellKey], Hashable]:
    """A key that cells share if they differ in nothing but these axes."""
    kept = [axis for axis in CellKey._fields if axis not in axes]
    return lambda cell: tuple(getattr(cell, axis) for axis in kept)
