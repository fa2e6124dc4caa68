"""A cell's identity. A new axis is a field here and in results.Cell."""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from harness.model.results import Cell

EAGER, DENSE = "eager", "dense"  # the modes that are not compiled
Axis = Literal["case", "contender", "device", "dtype", "mode", "threads"]


class CellKey(NamedTuple):
    case: str
    contender: str
    device: str
    dtype: str
    mode: str
    threads: int

    @property
    def id(self) -> str:
        return (
            f"{self.case}/{self.contender}/{self.device}/{self.dtype}/{self.mode}/t{self.threads}"
        )


def same_but(*axes: Axis) -> Callable[[Cell | CellKey], Hashable]:
    """A key that cells share if they differ in nothing but these axes."""
    kept = [axis for axis in CellKey._fields if axis not in axes]
    return lambda cell: tuple(getattr(cell, axis) for axis in kept)
