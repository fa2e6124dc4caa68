"""The results of the conformance suite, as a table and a few sentences.

The suite is what the `check` command runs to test one framework's adapter, here called the
*contender*. A check is *declined* if it was unsupported, unavailable or skipped, which counts as
neither a pass nor a failure.
"""

from collections.abc import Iterator, Sequence

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement, listed
from harness.commands.check.suite import DECLINED, CheckResult
from harness.model.results import Contender
from harness.model.units import counted
from harness.views.table import Entry, Row, Table, make_table


def conforms(checks: Sequence[CheckResult]) -> bool:
    """Return whether at least one check passed and none failed."""
    any_passed = any(check.status == "ok" for check in checks)
    any_failed = any(check.failed for check in checks)
    return any_passed and not any_failed


def overview_table(contender: Contender, checks: Sequence[CheckResult]) -> Table:
    """Return a table with a row for each workload, device and mode, and a column for each dtype."""
    dtypes = list(dict.fromkeys(check.dtype for check in checks))
    checks_by_row = grouped(checks, lambda check: (check.workload, check.device, check.mode))
    rows: list[Row] = []
    for labels, row_checks in checks_by_row.items():
        tallies = []
        for dtype in dtypes:
            tallies.append(_tally([check for check in row_checks if check.dtype == dtype]))
        rows.append([*labels, *tallies])
    title = f"{contender.label} {contender.version}"
    return make_table(title, ["workload", "device", "mode", *dtypes], rows)


def _tally(checks: Sequence[CheckResult]) -> Entry:
    """Return a table entry that says how many checks failed or passed, or else why none ran."""
    ran = [check for check in checks if check.status not in DECLINED]
    if not ran:
        return Entry(checks[0].status, tone="quiet")
    failures = sum(check.failed for check in ran)
    if failures:
        return Entry(f"{failures} of {len(ran)} failed", tone="bad")
    return Entry(f"{len(ran)} passed")


def summary_statements(contender: Contender, checks: Sequence[CheckResult]) -> Iterator[Statement]:
    """Yield a sentence for each reason to decline, one for each failure, and then the verdict."""
    declined = [check for check in checks if check.status in DECLINED]
    declined_by_cause = grouped(declined, lambda check: (check.status, check.reason))
    for (status, reason), group in declined_by_cause.items():
        workloads = listed(check.workload for check in group)
        dtypes = listed(check.dtype for check in group)
        yield Statement(status.capitalize(), f"{workloads} in {dtypes}: {reason}", "quiet")
    for check in checks:
        if check.failed:
            where = f"{check.workload}, {check.device}, {check.dtype}, {check.mode}"
            text = f"{check.name} [{where}]: {check.reason}"
            yield Statement(check.status.capitalize(), text, "bad")
    yield _verdict(contender, checks)


def _verdict(contender: Contender, checks: Sequence[CheckResult]) -> Statement:
    """Return the closing statement, which says whether the contender passed as a whole."""
    passes = sum(check.status == "ok" for check in checks)
    failures = sum(check.failed for check in checks)
    if conforms(checks):
        return Statement("Passed", f"{contender.label} passes {counted(passes, 'check')}.", "good")
    if failures:
        total = counted(passes + failures, "check")
        return Statement("Failed", f"{contender.label} fails {failures} of {total}.", "bad")
    reason = contender.problem or "it ran none of the workloads"
    return Statement("Failed", f"{contender.label}: {reason}", "bad")
