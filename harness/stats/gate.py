"""The gate, --fail-slower, which fails a run if a contender is slower than the first contender.

Each cell is compared with its baseline, the matching cell of the first contender. The gate *fires*
if the ratio's whole interval is over the limit, or if the cell does not run where its baseline
does. A comparison is *undecided* if the limit is inside the interval, or if the measurement cannot
be trusted. An undecided comparison passes with a warning, unless --unsure fail is given.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *contender* is
a framework in one Python interpreter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from harness.model.key import CellKey, same_but
from harness.model.results import Cell, Settings
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import is_unfair, versus

CellOrKey = TypeVar("CellOrKey", Cell, CellKey)


@dataclass
class _Findings:
    """The gate's messages about one case."""

    fired: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)


def apply_gate(cells: Sequence[Cell], settings: Settings) -> tuple[list[str], list[str]]:
    """Apply the gate to the cells of one case. Return its failure messages and its warnings."""
    if settings.fail_slower is None:
        return [], []
    cells = _asked_for(cells)
    findings = _Findings()
    for cell, baseline in gate_pairs(cells):
        _judge_pair(cell, baseline, settings.fail_slower, findings)
    findings.fired += _describe_missing_cells(cells)

    if settings.unsure == "fail":
        undecided = [f"undecided, with --unsure fail: {line}" for line in findings.undecided]
        return findings.fired + undecided, []
    warnings = [f"the gate passes undecided: {line}" for line in findings.undecided]
    return findings.fired, warnings


def _asked_for(cells: Sequence[CellOrKey]) -> list[CellOrKey]:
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
    cells = _asked_for(cells)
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


def _judge_pair(cell: Cell, baseline: Cell, limit: float, findings: _Findings) -> None:
    """Add a message to `findings` unless `cell` passes. A `limit` of 0.1 allows 10% more time."""
    baseline_name = baseline.contender
    if baseline.implementation:
        baseline_name += f" {baseline.implementation}"

    if baseline.status != "ok":
        if cell.status == "ok":
            findings.undecided.append(
                f"{cell.id} is untested: {baseline_name} is {baseline.status} there"
            )
        return
    if cell.status != "ok":
        findings.fired.append(f"{cell.id} is {cell.status}, where {baseline_name} runs")
        return

    comparison = versus(cell, baseline)
    summary = (
        f"{cell.id} takes {comparison.ratio:.2f}× {baseline_name}'s time "
        f"({comparison.low:.2f} to {comparison.high:.2f})"
    )
    # It is unfair if the machine was busy, or if one of the two had extra threads running.
    is_reliable = not is_unfair([cell, baseline]) and comparison.rounds >= MIN_ROUNDS
    if is_reliable and comparison.low > 1 + limit:
        findings.fired.append(f"{summary}, surely over the limit of {limit * 100:g}%")
    elif not is_reliable or comparison.high > 1 + limit:
        doubt = comparison.doubt or "the limit is inside the interval: raise --budget"
        findings.undecided.append(f"{summary}; {doubt}")


def _describe_missing_cells(cells: Sequence[Cell]) -> list[str]:
    """Return a message for each device or mode that the first contender runs and another lacks.

    A contender that lacks one has no cell there, so no pair would show the loss.
    """
    if not cells or cells[0].serving:  # each of a model's cells has a pair
        return []
    case, first_contender = cells[0].case, cells[0].contender
    working = [cell for cell in cells if cell.contender == first_contender and cell.status == "ok"]
    required_devices = {cell.device for cell in working}
    required_modes = {cell.mode for cell in working}

    messages = []
    for contender in dict.fromkeys(cell.contender for cell in cells):
        devices = {cell.device for cell in cells if cell.contender == contender}
        modes = {cell.mode for cell in cells if cell.contender == contender}
        for device in sorted(required_devices - devices):
            messages.append(f"{case}: {contender} has no {device}, where {first_contender} runs")
        for mode in sorted(required_modes - modes):
            messages.append(f"{case}: {contender} has no mode {mode}, where {first_contender} runs")
    return messages
