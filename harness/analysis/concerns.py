"""The statements that say whether a run can be trusted, and what it lacks.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count. The *reference* is the trusted answer against which
outputs are checked. A *pitfall*, or *slow way*, is a deliberately slow loop that --preset pitfalls
times. `results.ways` holds those.
"""

from collections.abc import Iterator

from harness.analysis.claims import Advice, Tie, Unsure, advise
from harness.analysis.contests import contests
from harness.analysis.grouping import finished_cells, grouped, reportable_cells, timed
from harness.analysis.naming import Names, contender_name
from harness.analysis.warnings import cell_warnings
from harness.analysis.wording import Statement, Tone, capitalised, listed
from harness.model.accept import distance_text
from harness.model.results import FAILURES, Cell, Results
from harness.model.units import counted
from harness.stats.verdicts import too_busy, versus

GAPS = "Gaps and warnings"  # the title of the report's section that lists the cells with no time
MOST_GROUPS = 4  # in a list of cells; the cells of further groups are only counted
LOOSE_BOUND = 0.1  # a tie that could hide a larger gain than this is reported as a doubt
COMMAND = "python -m harness "  # how the command at the end of a wrong answer's reason begins
FAILURE_TOPICS = {
    "mismatch": "Wrong answer",
    "invalid": "Invalid timing",
    "timeout": "Timed out",
    "error": "Error",
}


def alarms(results: Results) -> Iterator[Statement]:
    """Yield the statements on what failed or is incomplete. They go before any advice."""
    cells = reportable_cells(results)
    for line in results.gate:  # the slowdowns that made --fail-slower fail the run
        yield Statement("Gate fired", line, "bad", is_prose=True)
    yield from _failed_cells(cells)
    for pitfall in results.ways:
        if pitfall.status in FAILURES:
            text = f"“{pitfall.name}” in {contender_name(pitfall)}: {pitfall.reason}"
            yield Statement("Failed", text, "bad")
    yield from _busy_cases(results)
    if not results.complete:
        yield _unfinished_run(results)


def _failed_cells(cells: list[Cell]) -> Iterator[Statement]:
    """Yield a statement for each way in which each contender failed, quoting its first reason."""
    names = Names(cells)
    failed = [cell for cell in cells if cell.status in FAILURES]
    groups = grouped(failed, lambda cell: (cell.status, names.cell(cell)))
    for (status, who), group in groups.items():
        first = group[0]
        text = f"{who} {names.where(group)}"
        if names.several_dtypes:
            text += f", in {listed(cell.dtype for cell in group)}"
        if any(cell.reason != first.reason for cell in group):
            # The reasons differ, so say whose is quoted.
            text += f". {capitalised(names.where([first], dtype=True))}"
        text += f": {first.reason}"
        if status == "mismatch":
            yield _wrong_answer(text)
        else:
            yield Statement(FAILURE_TOPICS[status], text, "bad", see=GAPS)


def _wrong_answer(text: str) -> Statement:
    """Return the statement of a wrong answer, with the command that repeats it set apart."""
    prose, found, arguments = text.partition(f" {COMMAND}")
    command = f"{COMMAND}{arguments}" if found else ""
    return Statement(FAILURE_TOPICS["mismatch"], prose, "bad", GAPS, command, is_prose=True)


def _busy_cases(results: Results) -> Iterator[Statement]:
    """Yield a warning if other programs disturbed any case too much for it to be ranked."""
    cases = results.by_case().values()
    busy = [cells[0] for cells in cases if too_busy(cells)]
    if not busy:
        return
    where = "" if len(busy) == len(cases) else f" {Names.of(results).where(busy)}"
    text = (
        f"Other programs took the cores, so nothing is ranked{where}. "
        "Stop them or lower --threads, and run it again."
    )
    yield Statement("Too busy to tell", text, "warn")


def _unfinished_run(results: Results) -> Statement:
    text = ""
    if results.pending:
        text += f"Not measured: {listed(results.pending)}. "
    if results.kind == "compare":
        text += "Finish it with --resume and the same --out."
    return Statement("Unfinished run", text or "It was interrupted.", "warn")


def run_warnings(results: Results) -> Iterator[Statement]:
    """Yield the warnings that concern the whole run."""
    for warning in results.warnings:
        yield Statement("Warning", warning, "warn")


def left_out(results: Results) -> Iterator[Statement]:
    """Yield a warning for each reason why some of a cluster's machines were left out."""
    by_reason = grouped(sorted(results.left_out), lambda machine: results.left_out[machine])
    for reason, machines in by_reason.items():
        yield Statement("Left out", f"{listed(machines)}: {reason}.", "warn")


def _cases_per_machine(results: Results) -> Iterator[Statement]:
    """Yield a statement of how many cases each machine ran, if --spread shared them out."""
    machine_by_case = {cell.case: cell.machine for cell in results.cells if cell.machine}
    if results.settings.spread and machine_by_case:
        cases_by_machine = grouped(machine_by_case, lambda case: machine_by_case[case])
        shares = [f"{len(cases)} on {machine}" for machine, cases in cases_by_machine.items()]
        text = f"The cases were shared out: {listed(shares)}. Each ran whole on one machine."
        yield Statement("Machines", text, "quiet")


def agreement(results: Results) -> Iterator[Statement]:
    """Yield the statements on outputs that were not simply held to a known truth.

    Approximate searches are left out, since they are judged by their recall.
    """
    exact_cells = [cell for cell in timed(results.cells) if not cell.approximate]
    names = Names.of(results)
    yield from _unchecked_outputs(exact_cells, names)
    # The table of a model's variants has each one's accuracy already.
    yield from _accepted_outputs([cell for cell in exact_cells if not cell.serving], names)


def _unchecked_outputs(cells: list[Cell], names: Names) -> Iterator[Statement]:
    """Yield a warning for each reason why outputs went unchecked, in whole or in part."""
    by_reason = grouped(cells, lambda cell: cell.agreement.unchecked if cell.agreement else None)
    for reason, group in by_reason.items():
        if reason:
            partly_checked = all(cell.agreement and cell.agreement.checks for cell in group)
            topic = "Checked only in part" if partly_checked else "Not checked"
            yield Statement(topic, f"{_list_cells(group, names)}: {reason}.", "warn")


def _accepted_outputs(cells: list[Cell], names: Names) -> Iterator[Statement]:
    """Yield a statement for each --accept rule: which cells it passed, and how far off they are.

    An --accept rule is the user's own test of whether an output is close enough.
    """
    cases = {cell.case for cell in cells if cell.agreement and cell.agreement.accept}
    entries_by_method: dict[str, list[str]] = {}
    for cell in cells:
        check = cell.agreement
        if not (check and check.accept and check.checks):
            continue
        entry = names.cell_in_dtype(cell)
        if len(cases) > 1:
            entry += f" {names.where([cell])}"
        if check.measured:  # the figures that the rule looked at
            entry += f" ({distance_text(check.measured)})"
        entries_by_method.setdefault(check.method, []).append(entry)
    for method, entries in entries_by_method.items():
        yield Statement("Accepted", f"Close enough {method}: {listed(entries, most=6)}.", "good")


def caveats(results: Results) -> Iterator[Statement]:
    """Yield the lesser reasons for doubt: unsure verdicts, warnings, and what did not take part."""
    cells = reportable_cells(results)
    names = Names.of(results)
    doubted = [claim for claim in map(advise, contests(results)) if _doubt(claim)]
    for group in grouped(doubted, lambda claim: (isinstance(claim, Tie), _doubt(claim))).values():
        topic = "Close call" if isinstance(group[0], Tie) else "Unsure"
        where = capitalised(names.where([claim.cell for claim in group]))
        yield Statement(topic, f"{where}, {_doubt(group[0])}.", "warn")
    yield from left_out(results)
    yield from _cases_per_machine(results)
    yield from run_warnings(results)
    for warned_cells, text in cell_warnings(cells):
        yield Statement("Warning", _warning_text(warned_cells, text, names), "warn")
    # A framework that is merely missing fails no cell, but one that is broken does.
    failed_contenders = {cell.contender for cell in results.cells if cell.status in FAILURES}
    for contender in results.contenders:
        if contender.problem:
            tone: Tone = "bad" if contender.label in failed_contenders else "quiet"
            yield Statement(f"{names.label(contender.label)} did not run", contender.problem, tone)
    if results.machine.no_gpu:
        yield Statement("No GPU", results.machine.no_gpu, "quiet")


def _warning_text(cells: list[Cell], text: str, names: Names) -> str:
    """Put the cells that a warning concerns in front of its text, which speaks of one of them."""
    by_name = grouped(cells, names.cell_in_dtype)
    if len(by_name) > 1 and text.startswith("it "):
        text = f"each {text.removeprefix('it ')}"
    case_lists = {tuple(cell.case for cell in group) for group in by_name.values()}
    if len(case_lists) > 1:  # the report's table of warnings says which cases
        return f"{listed(by_name, most=4)}, in some cases: {text}."
    return f"{_list_cells(cells, names)}: {text}."


def _doubt(claim: Advice) -> str | None:
    """Return why the advice on a case is missing or loose, with the remedy, or else None."""
    if isinstance(claim, Tie) and claim.within > LOOSE_BOUND:
        gaps = [versus(other, claim.cell) for other in claim.level]
        return min(gaps, key=lambda gap: gap.low).doubt
    return claim.doubt if isinstance(claim, Unsure) else None


def reasons(results: Results, failures: bool = True) -> Iterator[Statement]:
    """Yield the reasons why cells have no time, for views with no room for a table of them.

    Pass `failures=False` to leave out the failed cells, which `alarms` also reports.
    """
    cells = finished_cells(results)
    names = Names(cells)
    # A model's variant that is not accurate enough has a time, and a statement of its own.
    untimed = [c for c in cells if c.status != "ok" and not (c.serving and c.serving.unranked_s)]
    if not failures:
        untimed = [cell for cell in untimed if cell.status not in FAILURES]
    for (status, reason), group in grouped(untimed, lambda c: (c.status, c.reason)).items():
        topic = status.replace("_", " ").capitalize()
        tone: Tone = "bad" if status in FAILURES else "quiet"
        yield Statement(topic, f"{_list_cells(group, names)}: {reason}", tone)
    not_run = [way for way in results.ways if way.status != "ok" and way.status not in FAILURES]
    for reason, ways in grouped(not_run, lambda way: way.reason).items():
        yield Statement(f"{counted(len(ways), 'slow way')} not run", reason or "", "quiet")


def _list_cells(cells: list[Cell], names: Names) -> str:
    """List cells briefly, grouping the names that have the same cases.

    For example: "numpy and torch at matmul:64; jax at matmul:64 and matmul:256".
    """
    by_name = grouped(cells, names.cell_in_dtype)
    groups = list(grouped(by_name, lambda name: tuple(c.case for c in by_name[name])).values())
    parts = [
        f"{listed(group, most=4)} {names.where(by_name[group[0]])}"
        for group in groups[:MOST_GROUPS]
    ]
    unlisted = sum(len(by_name[name]) for group in groups[MOST_GROUPS:] for name in group)
    if unlisted:
        parts.append(f"and {unlisted:,} more")
    return "; ".join(parts)
