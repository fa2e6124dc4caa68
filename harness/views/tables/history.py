"""The steps in one machine's runs, and what changed between the runs."""

from harness.analysis.history import History, causes, direction, when
from harness.analysis.naming import namer
from harness.analysis.standings import undisturbed
from harness.model.results import FAILURES
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def steps(found: History) -> Table:
    name, rows = namer(line[0].cell for line in found.lines.values()), list[Row]()
    for step in found.steps:
        cell, shift = step.after.cell, step.after.shift
        assert shift
        became = Entry(direction(step), shift.ratio, "warn" if shift.ratio > 1 else "good")
        figures = [became, entries.interval(shift.ratio, shift.low, shift.high)]
        named: Row = [when(found, step), cell.case, entries.who(cell, name)]
        rows.append([*named, *figures, causes(found, step)])
    columns = ["when", "case", "contender", "became", "time over before", "what changed"]
    return table("Steps that are more than noise", columns, rows, grouped=True)


def changes(found: History) -> Table:
    rows = [
        [found.names[run], each.what, each.old, each.new]
        for run, own in found.changes.items()
        for each in own
    ]
    return table("Changes of versions and code", ["run", "what", "from", "to"], rows, grouped=True)


def runs(found: History) -> Table:
    rows: list[Row] = []
    for place, (name, run) in enumerate(zip(found.names, found.runs, strict=True), start=1):
        failed = sum(cell.status in FAILURES for cell in run.cells)
        busy = len(run.by_case()) - len(undisturbed(run).by_case())
        counts = [number(failed or None, str, "bad"), number(busy or None, str, "warn")]
        started = f"{run.started:%Y-%m-%d %H:%M}"
        rows.append([number(place, str), name, started, number(len(run.cells), str), *counts])
    columns = ["#", "run", "started", "cells", "failed", "cases too busy to draw"]
    return table("The runs", columns, rows)
