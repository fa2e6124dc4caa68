"""Several runs in one table."""

from collections.abc import Sequence

from harness.analysis.across import matched, parted_by_threads, run_names
from harness.analysis.changes import machine_facts
from harness.analysis.naming import namer
from harness.analysis.wording import times
from harness.model.results import Cell, Results
from harness.model.units import duration
from harness.views.table import Entry, Table, number, table
from harness.views.tables import entries


def side_by_side(runs: Sequence[Results]) -> Table:
    found = matched(runs)
    firsts = [next(cell for cell in cells if cell) for cells in found]
    name = namer(firsts, threads=parted_by_threads(runs))
    rows = [
        (first, [*map(_time, cells), *(_ratio(cell, cells[0]) for cell in cells[1:])])
        for first, cells in zip(firsts, found, strict=True)
    ]
    numbers = range(1, len(runs) + 1)
    columns = [f"run {n}" for n in numbers] + [f"{n} over 1 (unpaired)" for n in numbers[1:]]
    note = (
        "These ratios are not paired: the runs shared no rounds, so they have no interval and no "
        "verdict. A shared machine alone can move a time by 2× within minutes."
    )
    return entries.cell_table("Times", name, columns, rows, note)


def setups(runs: Sequence[Results]) -> Table:
    facts = [
        machine_facts(run)
        | {"threads": ", ".join(map(str, run.settings.threads))}
        | {each.label: each.version or "" for each in run.contenders}
        | {f"file {each.name}": each.sha256[:12] for each in run.inputs}
        for run in runs
    ]
    keys = dict.fromkeys(key for each in facts for key in each)
    rows = [[key, *(each.get(key) for each in facts)] for key in keys]
    return table("Machines and versions", ["what", *run_names(runs)], rows)


def _time(cell: Cell | None) -> Entry:
    if cell and cell.status != "ok":
        return entries.status(cell.status)
    return number(cell.median_s if cell else None, duration)


def _ratio(cell: Cell | None, first: Cell | None) -> Entry:
    if cell and first and cell.median_s and first.median_s:
        return number(cell.median_s / first.median_s, times)
    return Entry()
