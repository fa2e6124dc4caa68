"""The statements that say whether a run can be trusted, and what it lacks.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count. The *reference* is the trusted answer against which
outputs are checked. A *pitfall*, or *slow way*, is a deliberately slow loop that --preset pitfalls
times. `results.ways` holds those.
"""

from collections.abc import Iterator

from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import Namer, contender_name, namer
from harness.analysis.standings import standings
from harness.analysis.warnings import cell_warnings
from harness.analysis.wording import Statement, Tone, listed
from harness.model.accept import distance_text
from harness.model.results import FAILURES, Cell, Results
from harness.model.units import counted
from harness.stats.verdicts import too_busy

GAPS = "Gaps and warnings"  # the title of the report's section that lists the cells with no time
MOST_GROUPS = 4  # in a list of cells; the cells of further groups are only counted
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
        yield Statement("Gate fired", line, "bad")
    yield from _failed_cells(cells)
    for pitfall in results.ways:
        if pitfall.status in FAILURES:
            text = f"“{pitfall.name}” in {contender_name(pitfall)}: {pitfall.reason}"
            yield Statement("Failed", text, "bad")
    if results.kind == "compare" and not timed(cells) and not results.ways:
        yield Statement("Nothing was timed", "No cell ran to the end and passed its checks.", "bad")
    yield from _busy_cases(results)
    if not results.complete:
        yield _unfinished_run(results)


def _failed_cells(cells: list[Cell]) -> Iterator[Statement]:
    """Yield a statement for each way in which each contender failed, quoting its first reason."""
    full_name = namer(cells)
    name_without_dtype = namer(cells, dtype=False)
    failed = [cell for cell in cells if cell.status in FAILURES]
    groups = grouped(failed, lambda cell: (cell.status, name_without_dtype(cell)))
    for (status, who), group in groups.items():
        first = group[0]
        text = f"{who} at {listed((cell.case for cell in group), most=3)}"
        if full_name(first) != who:  # the run has several dtypes
            text += f", in {listed(cell.dtype for cell in group)}"
        if any(cell.reason != first.reason for cell in group):
            text += f". At {first.case}"  # the reasons differ, so say whose is quoted
        yield Statement(FAILURE_TOPICS[status], f"{text}: {first.reason}", "bad", see=GAPS)


def _busy_cases(results: Results) -> Iterator[Statement]:
    """Yield a warning if other programs disturbed any case too much for it to be ranked."""
    cases = results.by_case()
    busy = [case for case, cells in cases.items() if too_busy(cells)]
    if not busy:
        return
    all_of_several = len(cases) > 1 and len(busy) == len(cases)
    where = "any case" if all_of_several else listed(busy, most=4)
    text = (
        f"Threads waited for a core, so nothing is ranked in {where}: "
        "stop other programs, or lower --threads."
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
    """Yield the statements on whether the timed outputs agree with the reference.

    Approximate searches are left out, since they are judged by their recall.
    """
    exact_cells = [cell for cell in timed(results.cells) if not cell.approximate]
    name = namer(reportable_cells(results))
    yield from _unchecked_outputs(exact_cells, name)
    yield from _accepted_outputs(exact_cells, name)
    yield from _agreeing_outputs(exact_cells, results)


def _unchecked_outputs(cells: list[Cell], name: Namer) -> Iterator[Statement]:
    """Yield a warning for each reason why outputs went unchecked, in whole or in part."""
    by_reason = grouped(cells, lambda cell: cell.agreement.unchecked if cell.agreement else None)
    for reason, group in by_reason.items():
        if reason:
            partly_checked = all(cell.agreement and cell.agreement.checks for cell in group)
            topic = "Checked only in part" if partly_checked else "Not checked"
            yield Statement(topic, f"{_list_cells(group, name)}: {reason}.", "warn")


def _accepted_outputs(cells: list[Cell], name: Namer) -> Iterator[Statement]:
    """Yield a statement for each --accept rule: which cells it passed, and how far off they are.

    An --accept rule is the user's own test of whether an output is close enough.
    """
    cases = {cell.case for cell in cells if cell.agreement and cell.agreement.accept}
    entries_by_method: dict[str, list[str]] = {}
    for cell in cells:
        check = cell.agreement
        if not (check and check.accept and check.checks):
            continue
        entry = f"{name(cell)} at {cell.case}" if len(cases) > 1 else name(cell)
        if check.measured:  # the figures that the rule looked at
            entry += f" ({distance_text(check.measured)})"
        entries_by_method.setdefault(check.method, []).append(entry)
    for method, entries in entries_by_method.items():
        yield Statement("Accepted", f"Close enough {method}: {listed(entries, most=6)}.", "good")


def _agreeing_outputs(exact_cells: list[Cell], results: Results) -> Iterator[Statement]:
    """Yield a statement that counts the outputs that passed the harness's own checks in full."""
    agreements = [cell.agreement for cell in exact_cells if cell.agreement]
    judged_by_harness = [check for check in agreements if not check.accept]
    passed = [check for check in judged_by_harness if not check.unchecked]
    if not passed:
        return
    mismatches = sum(1 for cell in results.cells if cell.status == "mismatch")
    total = len(judged_by_harness) + mismatches
    if len(passed) < total:
        text = f"{len(passed)} of {total} outputs agree with the reference."
    else:
        if len(judged_by_harness) < len(agreements):  # the "Accepted" statement has the rest
            outputs = "other output"
        elif len(exact_cells) < len(timed(results.cells)):  # there are approximate searches too
            outputs = "exact output"
        else:
            outputs = "output"
        text = f"Every timed {outputs} agrees with the reference ({counted(len(passed), 'cell')})."
    # `bound_used` is an output's error as a share of the largest error that is allowed.
    shares = [check.bound_used for check in passed if check.bound_used is not None]
    if shares:
        text += f" The least exact of them used {100 * max(shares):.2g}% of its error bound."
    lines = [text, *_describe_check_methods(results)]
    yield Statement("Agreement", "\n".join(lines), "warn" if mismatches else "good")


def _describe_check_methods(results: Results) -> Iterator[str]:
    """Yield a line for each workload file, and for `train`, that says how it was checked."""
    input_names = {file.name for file in results.inputs}
    methods_by_workload: dict[str, list[str]] = {}
    for cell in timed(results.cells):
        check = cell.agreement
        if not check or not check.checks or check.accept:
            continue
        is_training = bool(cell.texts)  # `texts` counts the examples in a training step
        if is_training or f"{cell.workload}.py" in input_names:
            methods_by_workload.setdefault(cell.workload, []).append(check.method)
    for workload, methods in methods_by_workload.items():
        line = f"For {workload}, the check is of {methods[0]}."
        if len(set(methods)) > 1:
            line += " It varies by cell: see the report's Agreement section."
        yield line


def caveats(results: Results) -> Iterator[Statement]:
    """Yield the lesser reasons for doubt: unsure verdicts, warnings, and what did not take part."""
    cells = reportable_cells(results)
    name = namer(cells)
    # A standing is the choice of the fastest cell in one case and dtype.
    for doubt, group in grouped(standings(results), lambda standing: standing.doubt).items():
        if doubt:
            cases = listed((standing.fastest.case for standing in group), most=4)
            yield Statement("Unsure", f"In {cases}, {doubt}.", "warn")
    yield from left_out(results)
    yield from _cases_per_machine(results)
    yield from run_warnings(results)
    for warned_cells, text in cell_warnings(cells):
        yield Statement("Warning", f"{_list_cells(warned_cells, name)}: {text}.", "warn")
    # A framework that is merely missing fails no cell, but one that is broken does.
    failed_contenders = {cell.contender for cell in results.cells if cell.status in FAILURES}
    for contender in results.contenders:
        if contender.problem:
            tone: Tone = "bad" if contender.label in failed_contenders else "quiet"
            yield Statement(f"{contender.label} did not run", contender.problem, tone)
    if results.machine.no_gpu:
        yield Statement("No GPU", results.machine.no_gpu, "quiet")


def reasons(results: Results, failures: bool = True) -> Iterator[Statement]:
    """Yield the reasons why cells have no time, for views with no room for a table of them.

    Pass `failures=False` to leave out the failed cells, which `alarms` also reports.
    """
    pending = set(results.pending)
    cells = [cell for cell in reportable_cells(results) if cell.case not in pending]
    name = namer(cells)
    untimed = [cell for cell in cells if cell.status != "ok"]
    if not failures:
        untimed = [cell for cell in untimed if cell.status not in FAILURES]
    for (status, reason), group in grouped(untimed, lambda c: (c.status, c.reason)).items():
        topic = status.replace("_", " ").capitalize()
        tone: Tone = "bad" if status in FAILURES else "quiet"
        yield Statement(topic, f"{_list_cells(group, name)}: {reason}", tone)
    not_run = [way for way in results.ways if way.status != "ok" and way.status not in FAILURES]
    for reason, ways in grouped(not_run, lambda way: way.reason).items():
        yield Statement(f"{counted(len(ways), 'slow way')} not run", reason or "", "quiet")


def _list_cells(cells: list[Cell], name: Namer) -> str:
    """List cells briefly, grouping the names that have the same cases.

    For example: "numpy and torch at matmul:64; jax at matmul:64 and matmul:256".
    """
    names_by_cases: dict[tuple[str, ...], list[str]] = {}
    for cell_name, named_cells in grouped(cells, name).items():
        cases = tuple(cell.case for cell in named_cells)
        names_by_cases.setdefault(cases, []).append(cell_name)
    groups = list(names_by_cases.items())
    parts = [
        f"{listed(names, most=4)} at {listed(cases, most=3)}"
        for cases, names in groups[:MOST_GROUPS]
    ]
    unlisted = sum(len(cases) * len(names) for cases, names in groups[MOST_GROUPS:])
    if unlisted:
        parts.append(counted(unlisted, "more cell"))
    return "; ".join(parts)
