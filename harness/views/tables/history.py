"""The tables of one machine's history: its runs, what changed between them, and which times did.

A *case* is one computation at one size, and a *cell* is one case run one way. `History.lines` has,
for each cell, a point for each run that timed it. A case is *busy* in a run if other programs
disturbed its timing.
"""

from harness.analysis.history import History, causes, describe_step, describe_when
from harness.analysis.naming import namer
from harness.analysis.standings import undisturbed
from harness.model.results import FAILURES
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries


def steps(history: History) -> Table:
    """Tabulate the steps: the changes in a cell's time that are more than noise."""
    all_cells = [points[0].cell for points in history.lines.values()]
    name_cell = namer(all_cells)  # gives a cell just enough of a name to tell it from the others
    rows = []
    for step in history.steps:
        cell = step.after.cell
        # `shift.ratio` is the new time over the old. `low` and `high` are the ends of its interval.
        shift = step.after.shift
        assert shift
        row: Row = [
            describe_when(history, step),
            cell.case,
            entries.cell_label(cell, name_cell),
            Entry(describe_step(step), shift.ratio, "warn" if shift.ratio > 1 else "good"),
            entries.bounds(shift.low, shift.high),
            causes(history, step),
        ]
        rows.append(row)
    columns = ["when", "case", "contender", "became", "99% interval", "why"]
    return make_table("Steps that are more than noise", columns, rows, grouped=True)


def changes(history: History) -> Table:
    """Tabulate the changes of versions and code, each under the first run that had it."""
    rows = []
    for run_index, run_changes in history.changes.items():
        for change in run_changes:
            rows.append([history.names[run_index], change.what, change.old, change.new])
    return make_table(
        "Changes of versions and code", ["run", "what", "from", "to"], rows, grouped=True
    )


def runs(history: History) -> Table:
    """Tabulate the runs, oldest first, with how many cells failed and how many cases were busy."""
    rows = []
    for index, (name, run) in enumerate(zip(history.names, history.runs, strict=True)):
        failed_cells = sum(cell.status in FAILURES for cell in run.cells)
        busy_cases = len(run.by_case()) - len(undisturbed(run).by_case())
        row: Row = [
            number(index + 1, str),
            name,
            f"{run.started:%Y-%m-%d %H:%M}",
            number(len(run.cells), str),
            number(failed_cells or None, str, tone="bad"),  # zero is left blank
            number(busy_cases or None, str, tone="warn"),
        ]
        rows.append(row)
    columns = ["#", "run", "started", "results", "failed", "cases too busy to draw"]
    return make_table("The runs", columns, rows)
