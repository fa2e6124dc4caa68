"""What `harness diff` prints: the differences between two runs, as tables and statements.

A machine's speed moves between runs, which is called *drift*. `harness.analysis.diff` removes it
from each cell's time by comparing the cell with its *controls*: cells of the same case whose code
did not change. What is left is the cell's `shift`.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *contender* is
a framework in one Python interpreter. An *audit* is a run that puts questions with known answers to
the frameworks, and their answers are its *findings*.

Throughout, `margin` is the least change of time that counts as slower or faster, as a fraction:
0.05 for 5%.
"""

from collections.abc import Iterator
from statistics import median

from harness.analysis import diff
from harness.analysis.changes import setup_changes, unchanged_cells
from harness.analysis.contests import change_text, speed_factor
from harness.analysis.grouping import grouped
from harness.analysis.naming import Names
from harness.analysis.wording import Statement, Tone, listed, percent, times
from harness.model.results import Results
from harness.model.units import counted
from harness.views.table import Table
from harness.views.tables import changes as change_tables

_MAX_CELLS_NAMED = 3


def tables(
    old: Results, new: Results, changes: list[diff.CellChange], margin: float
) -> list[Table]:
    """Return the tables of what changed. Some of them may have no rows."""
    return [
        change_tables.setup(old, new),
        change_tables.speed(changes, margin),
        change_tables.status_and_accuracy(changes),
        change_tables.findings(old, new),
    ]


def headline(old: Results, new: Results, changes: list[diff.CellChange], margin: float) -> str:
    """Say in a sentence or two what got worse from the old run to the new, or that nothing did."""
    if new.kind == "audit":
        changed_count = len(diff.finding_changes(old, new))
        return (
            f"{counted(changed_count, 'answer')} changed."
            if changed_count
            else "No answer changed."
        )
    names = Names([change.cell for change in changes])
    sentences = []
    if stopped := [change.cell for change in changes if change.stopped]:
        who = listed(map(names.cell, stopped), _MAX_CELLS_NAMED)
        cases = counted(len({cell.case for cell in stopped}), "case")
        sentences.append(f"In {cases}, {who} had a time before and not now.")
    by_verdict = grouped(changes, lambda change: change.speed(margin))
    if "slower" not in by_verdict:
        is_comparable = any(change.shift and not change.shift.doubt for change in changes)
        nothing_slower = f"Nothing is clearly more than {percent(margin)} slower."
        sentences.append(nothing_slower if is_comparable else "No times can be compared.")
    for verdict in ("slower", "faster"):
        if verdict in by_verdict:
            sentences.append(_largest_change(by_verdict[verdict], names))
    return " ".join(sentences)


def _largest_change(changes: list[diff.CellChange], names: Names) -> str:
    """Give the largest of some changes of speed that all go one way."""
    ratios = [(change.shift.ratio, change.cell) for change in changes if change.shift]
    ratio, cell = max(ratios, key=lambda item: speed_factor(item[0]))
    text = f"{names.cell(cell)} became {change_text(ratio)} {names.where([cell], dtype=True)}"
    if len(changes) > 1:
        text += f", the largest of {len(changes)} {'slowdowns' if ratio > 1 else 'gains'}"
    return f"{text}."


def statements(
    old: Results, new: Results, changes: list[diff.CellChange], margin: float
) -> Iterator[Statement]:
    """Yield the statements that follow the headline, for two comparisons or two audits."""
    changed = listed(change.what for change in setup_changes(old, new))
    yield Statement("Set-up", f"Changed: {changed}." if changed else "The same in both runs.")
    if new.kind == "audit":
        yield from _audit_statements(old, new)
        return

    if old.timing == new.timing:  # times that were taken by different methods cannot show drift
        yield from _measured_drift(changes, unchanged_cells(old, new))
        yield from _unknown_drift(changes)
    yield from _verdict_counts(changes, margin)
    yield _status_and_accuracy(changes)
    yield from _doubts(changes)
    yield Statement(
        "For finer differences",
        "Run both versions in one comparison, where they share rounds: "
        "compare --frameworks old=NAME@path/to/python,new=NAME --fail-slower 10%",
        "quiet",
    )


def gate_statements(
    fired: list[str], undecided: list[diff.CellChange], margin: float, unsure_fails: bool
) -> list[Statement]:
    """Return the statements on the gate, the check that `--fail-slower` asks for.

    `fired` has a sentence for each reason why the gate failed. `undecided` has the cells that it
    could neither fail nor clear, and `unsure_fails` says whether those count as a failure too.
    """
    if not fired and not undecided:
        text = f"No cell stopped running, and none can be {percent(margin)} slower."
        return [Statement("Gate passed", text, "good")]

    outcome = [Statement("Gate fired", reason, "bad") for reason in fired]
    if undecided:
        text = _describe_undecided(undecided)
        if unsure_fails:
            outcome.append(Statement("Gate fired, with --unsure fail", text, "bad"))
        elif fired:
            outcome.append(Statement("Gate undecided", text, "warn"))
        else:
            outcome.append(Statement("Gate passed, undecided", text, "warn"))
    return outcome


def _describe_undecided(undecided: list[diff.CellChange]) -> str:
    """Name the undecided cells, and say how large a slowdown they could hide if that is known."""
    shifts = [change.shift for change in undecided if change.shift]
    slowdown = "A slowdown"
    # The interval of a shift that is in doubt cannot be trusted as a limit.
    if not any(shift.doubt for shift in shifts):
        largest = max((shift.high for shift in shifts), default=0)
        slowdown += f" of up to {times(largest)}"
    cell_count = counted(len(undecided), "cell")
    cell_ids = listed((change.cell.id for change in undecided), _MAX_CELLS_NAMED)
    return f"{slowdown} could hide in the {cell_count} that it could not decide: {cell_ids}."


def _audit_statements(old: Results, new: Results) -> Iterator[Statement]:
    if only_old := _contenders_only_in(old, other=new):
        yield Statement("Not compared", f"Only the old audit has {only_old}.", "warn")
    if only_new := _contenders_only_in(new, other=old):
        yield Statement("Not compared", f"Only the new audit has {only_new}.", "warn")


def _contenders_only_in(audit: Results, other: Results) -> str:
    """List in prose the contenders that `audit` has and `other` lacks. Return "" for none."""
    in_other = {finding.contender for finding in other.findings}
    labels = [finding.contender for finding in audit.findings]
    return listed(label for label in labels if label not in in_other)


def _measured_drift(changes: list[diff.CellChange], unchanged_ids: set[str]) -> Iterator[Statement]:
    """Yield a statement of how far the times of the unchanged cells moved, if there are any."""
    ratios = []
    for change in changes:
        # `has_one_subject` is false for a plain function whose arguments differ between the runs.
        if change.pair and change.cell.id in unchanged_ids and change.pair.has_one_subject:
            ratios.append(change.pair.ratio)
    if ratios:
        yield Statement(
            "Drift",
            f"The unchanged contenders took {times(median(ratios))} as long as before, "
            "which is put down to the machine.",
        )


def _unknown_drift(changes: list[diff.CellChange]) -> Iterator[Statement]:
    """Yield a warning if some cells had no control. `_doubts` covers the cells in doubt."""
    shifts = [change.shift for change in changes if change.shift]
    without_control = [shift for shift in shifts if not shift.doubt and not shift.controls]
    if without_control:
        cell_count = counted(len(without_control), "cell")
        yield Statement(
            "Drift unknown",
            f"For {cell_count}, no unchanged contender was timed steadily alongside, "
            "so only a change of over 2× can show. Keep one, such as numpy, in both runs; "
            "an edited workload file or other data leaves none.",
            "warn",
        )


def _verdict_counts(changes: list[diff.CellChange], margin: float) -> Iterator[Statement]:
    """Yield a count of the cells with each verdict on speed, if any was timed in both runs."""
    verdicts = [change.speed(margin) for change in changes]
    counts = []
    for verdict in ("slower", "faster", "unsure", "same"):
        if verdict in verdicts:
            counts.append(f"{verdicts.count(verdict)} {verdict}")
    if counts:
        tone: Tone = "bad" if "slower" in verdicts else "plain"
        yield Statement(
            "Speed", f"Counting changes over {percent(margin)}: {listed(counts)}.", tone
        )


def _status_and_accuracy(changes: list[diff.CellChange]) -> Statement:
    topic = "Status, error and precision"
    changed_count = len(change_tables.status_and_accuracy(changes).rows)
    if changed_count:
        return Statement(topic, f"Changed in {counted(changed_count, 'cell')}.", "warn")
    return Statement(topic, "No change.", "good")


def _doubts(changes: list[diff.CellChange]) -> Iterator[Statement]:
    """Yield a warning with the reasons why some cells' shifts cannot be trusted, if any."""
    doubts = [change.shift.doubt for change in changes if change.shift and change.shift.doubt]
    if doubts:
        yield Statement("Unsure", f"In {counted(len(doubts), 'cell')}, {listed(doubts)}.", "warn")
