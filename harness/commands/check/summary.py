"""The suite's checks as a table and a few sentences."""

from collections.abc import Iterator, Sequence

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement, listed
from harness.commands.check.suite import DECLINED, CheckResult
from harness.model.results import Contender
from harness.model.units import counted
from harness.views.table import Entry, Row, Table, table


def conforms(checks: Sequence[CheckResult]) -> bool:
    return any(check.status == "ok" for check in checks) and not any(
        check.failed for check in checks
    )


def _entry(checks: Sequence[CheckResult]) -> Entry:
    ran = [check for check in checks if check.status not in DECLINED]
    if failed := sum(check.failed for check in ran):
        return Entry(f"{failed} of {len(ran)} failed", tone="bad")
    return Entry(f"{len(ran)} passed") if ran else Entry(checks[0].status, tone="quiet")


def overview(contender: Contender, checks: Sequence[CheckResult]) -> Table:
    dtypes = list(dict.fromkeys(check.dtype for check in checks))
    rows: list[Row] = [
        [*where, *(_entry([check for check in own if check.dtype == dtype]) for dtype in dtypes)]
        for where, own in grouped(checks, lambda m: (m.workload, m.device, m.mode)).items()
    ]
    title = f"{contender.label} {contender.version}"
    return table(title, ["workload", "device", "mode", *dtypes], rows)


def statements(contender: Contender, checks: Sequence[CheckResult]) -> Iterator[Statement]:
    declined = (check for check in checks if check.status in DECLINED)
    for (status, reason), own in grouped(declined, lambda m: (m.status, m.reason)).items():
        what = f"{listed(m.workload for m in own)} in {listed(m.dtype for m in own)}"
        yield Statement(status.capitalize(), f"{what}: {reason}", "quiet")
    failed = [check for check in checks if check.failed]
    for check in failed:
        where = f"{check.workload}, {check.device}, {check.dtype}, {check.mode}"
        yield Statement(check.status.capitalize(), f"{check.name} [{where}]: {check.reason}", "bad")
    passed = sum(check.status == "ok" for check in checks)
    if conforms(checks):
        yield Statement("Passed", f"{contender.label} passes {counted(passed, 'check')}.", "good")
    elif failed:
        total = counted(passed + len(failed), "check")
        yield Statement("Failed", f"{contender.label} fails {len(failed)} of {total}.", "bad")
    else:
        why = contender.problem or "it ran none of the workloads"
        yield Statement("Failed", f"{contender.label}: {why}", "bad")
