"""Sorting cells into the groups, and the order of sizes, in which they are compared."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from harness.model.results import Cell, Results

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def timed(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.status == "ok"]


def present(results: Results) -> list[Cell]:
    """The cells, less those that one line explains: no such framework, or no GPU."""
    absent = {contender.label for contender in results.contenders if contender.problem}
    return [
        cell
        for cell in results.cells
        if cell.status == "ok"
        or not (
            cell.contender in absent
            or (results.machine.no_gpu and cell.status == "unavailable" and on_gpu(cell))
        )
    ]


def on_gpu(cell: Cell) -> bool:
    return cell.device.startswith("gpu")


def work(cell: Cell) -> float:
    """A number that orders one workload's cases from least arithmetic to most."""
    factors = (cell.params.get(key, 1) for key in ("batch", "density", "queries"))
    return cell.operations or math.prod(cell.shape) * math.prod(
        each for each in factors if not isinstance(each, str)
    )


def series(cell: Cell) -> tuple[str, str]:
    """What cases must share to differ in size alone: the workload and its parameters."""
    return cell.workload, ",".join(f"{key}={value}" for key, value in sorted(cell.params.items()))
