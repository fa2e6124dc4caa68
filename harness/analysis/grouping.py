"""Sorting cells into the groups, and the order of sizes, in which they are compared."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from harness.results import Cell, Results

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def timed(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.status == "ok"]


def seconds(cell: Cell) -> float:
    """The time of one call of an ok cell."""
    assert cell.median_s is not None
    return cell.median_s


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
    amount = float(math.prod(cell.shape))
    if cell.workload in ("gram", "cosine", "cosine_topk"):
        amount *= float(cell.params.get("queries", cell.shape[0]))
    for factor in (cell.params.get("batch"), cell.params.get("density")):
        if isinstance(factor, int | float):
            amount *= factor
    return amount


def series(cell: Cell) -> tuple[str, str]:
    """What cases must share to differ in size alone: the workload and its parameters."""
    return cell.workload, ",".join(f"{key}={value}" for key, value in sorted(cell.params.items()))
