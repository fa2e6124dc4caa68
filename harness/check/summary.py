"""The suite's marks as a table and a few sentences."""

from collections.abc import Iterator, Sequence

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement, counted, listed
from harness.check.suite import DECLINED, Mark
from harness.results import Contender
from harness.views.table import Entry, Row, Table, table


def conforms(marks: Sequence[Mark]) -> bool:
    return any(mark.status == "ok" for mark in marks) and not any(mark.failed for mark in marks)


def _entry(marks: Sequence[Mark]) -> Entry:
    ran = [mark for mark in marks if mark.status not in DECLINED]
    if failed := sum(mark.failed for mark in ran):
        return Entry(f"{failed} of {len(ran)} failed", tone="bad")
    return Entry(f"{len(ran)} passed") if ran else Entry(marks[0].status, tone="quiet")


def overview(contender: Contender, marks: Sequence[Mark]) -> Table:
    dtypes = list(dict.fromkeys(mark.dtype for mark in marks))
    rows: list[Row] = [
        [*where, *(_entry([mark for mark in own if mark.dtype == dtype]) for dtype in dtypes)]
        for where, own in grouped(marks, lambda m: (m.workload, m.device, m.mode)).items()
    ]
    title = f"{contender.label} {contender.version}"
    return table(title, ["workload", "device", "mode", *dtypes], rows)


def statements(contender: Contender, marks: Sequence[Mark]) -> Iterator[Statement]:
    declined = (mark for mark in marks if mark.status in DECLINED)
    for (status, reason), own in grouped(declined, lambda m: (m.status, m.reason)).items():
        what = f"{listed(m.workload for m in own)} in {listed(m.dtype for m in own)}"
        yield Statement(status.capitalize(), f"{what}: {reason}", "quiet")
    failed = [mark for mark in marks if mark.failed]
    for mark in failed:
        where = f"{mark.workload}, {mark.device}, {mark.dtype}, {mark.mode}"
        yield Statement(
            mark.status.capitalize(), f"{mark.question} [{where}]: {mark.reason}", "bad"
        )
    passed = sum(mark.status == "ok" for mark in marks)
    if conforms(marks):
        yield Statement("Passed", f"{contender.label} passes {counted(passed, 'check')}.", "good")
    elif failed:
        total = counted(passed + len(failed), "check")
        yield Statement("Failed", f"{contender.label} fails {len(failed)} of {total}.", "bad")
    else:
        why = contender.problem or "it ran none of the workloads"
        yield Statement("Failed", f"{contender.label}: {why}", "bad")
