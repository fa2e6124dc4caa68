"""The tables of what changed between two runs, for `harness diff`.

A *cell* is one computation at one size, run one way by one *contender* (a framework or a function).
*Drift* is a change in the machine's own speed between the runs. It is measured on *controls*: cells
whose code did not change.
"""

from harness.analysis import diff
from harness.analysis.changes import setup_changes
from harness.analysis.contests import change_text
from harness.analysis.naming import namer
from harness.analysis.wording import Tone
from harness.model.results import Finding, Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import audit, entries
from harness.views.tables.entries import CellRow

_TONE_BY_VERDICT: dict[str, Tone] = {
    "slower": "bad",
    "faster": "good",
    "unsure": "warn",
    "same": "quiet",
}


def setup(old: Results, new: Results) -> Table:
    """Tabulate the changes in versions, machine and inputs."""
    rows = [[change.what, change.old, change.new] for change in setup_changes(old, new)]
    return make_table("Changes in set-up", ["what", "old", "new"], rows)


def speed(changes: list[diff.CellChange], margin: float) -> Table:
    """Tabulate the old and the new time of each cell that was timed in both runs.

    `margin` is the least change that counts as slower or faster, as a fraction: 0.05 for 5%.
    """
    rows: list[CellRow] = []
    for change in changes:
        shift = change.shift  # the new time over the old, less the change in the machine's speed
        verdict = change.speed(margin)
        if not (change.old and change.new and shift and verdict):
            continue
        row: Row = [
            number(change.old.median_s, duration),
            number(change.new.median_s, duration),
            Entry(change_text(shift.ratio), shift.ratio),
            entries.bounds(shift.low, shift.high),
            Entry(verdict, tone=_TONE_BY_VERDICT[verdict]),
        ]
        rows.append((change.cell, row))

    note = "The machine's own change of speed, which the unchanged contenders show, is taken out."
    if any(change.shift and not change.shift.controls for change in changes):
        note += " Where none was timed steadily alongside, the machine's change is still in it."
    cell_name = namer(change.cell for change in changes)
    columns = ["old", "new", "change", "could be", "verdict"]
    return entries.cell_table("Speed", cell_name, columns, rows, note)


def status_and_accuracy(changes: list[diff.CellChange]) -> Table:
    """Tabulate the cells whose status changed, or whose precision, error or recall did."""
    rows: list[CellRow] = []
    for change in changes:
        old_status, new_status = change.statuses
        status_change = f"{old_status} → {new_status}" if old_status != new_status else ""
        accuracy_change = change.accuracy()
        if status_change or accuracy_change:
            row: Row = [
                # `stopped` means that the cell was timed in the old run, but not in the new.
                Entry(status_change, tone="bad" if change.stopped else "plain"),
                accuracy_change,
                change.new.reason if change.new else None,
            ]
            rows.append((change.cell, row))
    cell_name = namer(change.cell for change in changes)
    columns = ["status", "accuracy", "why"]
    return entries.cell_table("Status, error and precision", cell_name, columns, rows)


def findings(old: Results, new: Results) -> Table:
    """Tabulate the findings (answers to an audit's questions) that differ between two audits."""
    rows = []
    for old_finding, new_finding in diff.finding_changes(old, new):
        finding = new_finding or old_finding
        assert finding  # at least one of the audits has it
        row: Row = [
            f"{finding.topic}: {finding.question}",
            entries.contender_label(finding),
            finding.dtype,
            finding.expected,
            _outcome_or_absent(old_finding),
            _outcome_or_absent(new_finding),
        ]
        rows.append(row)
    columns = ["question", "contender", "dtype", "true", "old", "new"]
    return make_table("Findings", columns, rows, grouped=True)


def _outcome_or_absent(finding: Finding | None) -> Entry:
    return audit.outcome(finding) if finding else Entry("absent", tone="quiet")
