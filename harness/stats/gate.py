"""Which cells the gate, --fail-slower, compares. `analysis.gate` judges them and words the outcome.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *contender* is
a framework in one Python interpreter.
"""

from collections.abc import Sequence
from typing import TypeVar

from harness.model.key import CellKey, same_but
from harness.model.results import Cell

CellOrKey = TypeVar("CellOrKey", Cell, CellKey)


def asked_for(cells: Sequence[CellOrKey]) -> list[CellOrKey]:
    """Return the cells, less any variants of a model that the harness added."""
    return [
        cell
        for cell in cells
        if not (isinstance(cell, Cell) and cell.serving and cell.serving.proposed)
    ]


def gate_pairs(cells: Sequence[CellOrKey]) -> list[tuple[CellOrKey, CellOrKey]]:
    """Return the (cell, baseline) pairs that the gate compares, among the cells of one case.

    The baseline is the first contender's cell with the same device, dtype, mode and threads. Of
    that contender's implementations it is the one of the same name, or else the first. If there is
    only one contender, its later implementations are compared with its first.

    A model has its own dtype, and its runtime has its own modes. So one that has no such baseline
    is compared with the first cell.
    """
    cells = asked_for(cells)
    # The possible baselines are the first contender's cells.
    candidates = [cell for cell in cells if cell.contender == cells[0].contender]
    has_other_contenders = len(candidates) < len(cells)
    # `same_but` makes a key function that ignores the named fields.
    key_with_implementation = same_but("contender")
    key_without_implementation = same_but("contender", "implementation")

    same_implementation = {}
    if has_other_contenders:
        same_implementation = {key_with_implementation(cell): cell for cell in candidates}
    # Reversed, so that the first implementation overwrites the later ones.
    first_implementation = {key_without_implementation(cell): cell for cell in reversed(candidates)}

    pairs = []
    for cell in cells:
        baseline = same_implementation.get(key_with_implementation(cell))
        if baseline is None:
            baseline = first_implementation.get(key_without_implementation(cell))
        if isinstance(cell, Cell) and cell.serving and baseline in (None, cell):
            is_first_model = _code(cell) == _code(cells[0])
            baseline = None if is_first_model else cells[0]
        if baseline is not None and baseline is not cell:
            pairs.append((cell, baseline))
    return pairs


def _code(cell: Cell | CellKey) -> tuple[str, str | None]:
    return cell.contender, cell.implementation
