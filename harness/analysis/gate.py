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

from harness.analysis.grouping import grouped
from harness.analysis.naming import Names
from harness.analysis.wording import precise_factor, times
from harness.model.results import Cell, Settings
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.gate import asked_for, gate_pairs
from harness.stats.verdicts import MORE_TIME, is_unfair, versus

_OUTCOMES = {"mismatch": "gives a wrong answer", "error": "fails", "timeout": "times out"}


@dataclass
class _Findings:
    """The gate's messages about one case."""

    fired: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)


def apply_gate(cells: Sequence[Cell], settings: Settings) -> tuple[list[str], list[str]]:
    """Apply the gate to the cells of one case. Return its failure messages and its warnings."""
    if settings.fail_slower is None:
        return [], []
    cells = asked_for(cells)
    findings, names = _Findings(), Names(cells)
    for cell, baseline in gate_pairs(cells):
        _judge_pair(cell, baseline, settings.fail_slower, names, findings)
    findings.fired += _describe_missing_cells(cells, names)

    if settings.unsure == "fail":
        undecided = [f"undecided, with --unsure fail: {line}" for line in findings.undecided]
        return findings.fired + undecided, []
    warnings = [f"the gate is undecided, so it passes: {line}" for line in findings.undecided]
    return findings.fired, warnings


def _where(cell: Cell, names: Names) -> str:
    """Name a cell's case. The id is given too, since another case may have the same name."""
    return f"{names.where([cell])} ({cell.case})" if cell.case_name else names.where([cell])


def _outcome(cell: Cell) -> str:
    """Say what became of a cell that has no time: "is unsupported"."""
    return _OUTCOMES.get(cell.status, f"is {cell.status.replace('_', ' ')}")


def _judge_pair(
    cell: Cell, baseline: Cell, limit: float, names: Names, findings: _Findings
) -> None:
    """Add a message to `findings` unless `cell` passes. A `limit` of 0.1 allows 10% more time."""
    subject = f"{_where(cell, names)}, {names.cell_in_dtype(cell)}"
    baseline_name = names.cell_in_dtype(baseline)

    if baseline.status != "ok":
        if cell.status == "ok":
            findings.undecided.append(
                f"{subject} is untested: {baseline_name} {_outcome(baseline)} there"
            )
        return
    if cell.status != "ok":
        findings.fired.append(f"{subject} {_outcome(cell)}, where {baseline_name} runs")
        return

    comparison = versus(cell, baseline)
    summary = (
        f"{subject} takes {times(comparison.ratio)} as long as {baseline_name} "
        f"(between {precise_factor(comparison.low)}× and {precise_factor(comparison.high)}×)"
    )
    # It is unfair if the machine was busy, or if one of the two had extra threads running.
    is_reliable = not is_unfair([cell, baseline]) and comparison.rounds >= MIN_ROUNDS
    if is_reliable and comparison.low > 1 + limit:
        findings.fired.append(f"{summary}, surely over the limit of {limit * 100:g}%")
    elif not is_reliable or comparison.high > 1 + limit:
        doubt = comparison.doubt or f"that may be over the limit or under it: {MORE_TIME}"
        findings.undecided.append(f"{summary}; {doubt}")


def _describe_missing_cells(cells: Sequence[Cell], names: Names) -> list[str]:
    """Return a message for each device or mode that the first contender runs and another lacks.

    A contender that lacks one has no cell there, so no pair would show the loss.
    """
    if not cells or cells[0].serving:  # each of a model's cells has a pair
        return []
    first_contender, first_name = cells[0].contender, names.contender(cells[0])
    working = [cell for cell in cells if cell.contender == first_contender and cell.status == "ok"]
    required_devices = {cell.device for cell in working}
    required_modes = {cell.mode for cell in working}

    messages = []
    for own in grouped(cells, lambda cell: cell.contender).values():
        subject = f"{_where(own[0], names)}, {names.contender(own[0])}"
        devices = {cell.device for cell in own}
        modes = {cell.mode for cell in own}
        for device in sorted(required_devices - devices):
            messages.append(f"{subject} has no {device}, where {first_name} runs")
        for mode in sorted(required_modes - modes):
            messages.append(f"{subject} has no mode {mode}, where {first_name} runs")
    return messages
