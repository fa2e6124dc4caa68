"""Selecting cells, grouping them for comparison, and ordering them by size.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from harness.model.results import Cell, Results

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

SCALING_PARAMETERS = ("batch", "density", "queries")  # a case's work is proportional to these


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group the items by their key. Groups, and the items in each, keep their original order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def timed(cells: Iterable[Cell]) -> list[Cell]:
    """Return the cells that passed their checks and have a time."""
    return [cell for cell in cells if cell.status == "ok"]


def reportable_cells(results: Results) -> list[Cell]:
    """Return the cells, less those that did not run for lack of their framework or of a GPU.

    Reports explain each such lack in one line, instead of listing all of its cells.
    """
    # A contender's `problem` is the reason why it could not run at all.
    absent_contenders = {contender.label for contender in results.contenders if contender.problem}

    def is_absent(cell: Cell) -> bool:
        if cell.status == "ok":
            return False
        if cell.contender in absent_contenders:
            return True
        return bool(results.machine.no_gpu) and cell.status == "unavailable" and on_gpu(cell)

    return [cell for cell in results.cells if not is_absent(cell)]


def finished_cells(results: Results) -> list[Cell]:
    """Return the reportable cells, without the cases that an interrupted run did not reach."""
    pending_cases = set(results.pending)
    return [cell for cell in reportable_cells(results) if cell.case not in pending_cases]


def on_gpu(cell: Cell) -> bool:
    return cell.device.startswith("gpu")


def has_several_dtypes(cells: Iterable[Cell]) -> bool:
    """Return whether the cells belong to several dtypes, each of which gets its own answer."""
    return len({answer_dtype(cell) for cell in cells}) > 1


def answer_dtype(cell: Cell) -> str:
    """Return the dtype within which a cell competes, or "" for a model, whose dtypes all do."""
    return "" if cell.serving else cell.dtype


def main_dtype(cells: Iterable[Cell]) -> str | None:
    """Return the dtype that the others are set against: float32, or else the cells' first."""
    dtypes = [cell.dtype for cell in cells]
    return "float32" if "float32" in dtypes else next(iter(dtypes), None)


def arithmetic_size(cell: Cell) -> float:
    """Return a number that orders one workload's cases from the least arithmetic to the most.

    It is the operation count if that is known, and otherwise an estimate from the shape.
    """
    if cell.operations:
        return cell.operations
    values = [cell.params.get(name, 1) for name in SCALING_PARAMETERS]
    factors = [value for value in values if not isinstance(value, str)]  # only numbers count
    return math.prod(cell.shape) * math.prod(factors)


def parameters_text(cell: Cell) -> str:
    """Return the case's parameters in alphabetical order, such as "k=10,queries=100", or ""."""
    return ",".join(f"{name}={value}" for name, value in sorted(cell.params.items()))


def series(cell: Cell) -> tuple[str, str]:
    """Return the workload and its parameters, which cases share if they differ only in size."""
    return cell.workload, parameters_text(cell)
