"""The summary that a finished run prints in the terminal, cut down to fit on one screen.

If all the main tables and statements fit, they are all printed. Otherwise one brief table stands in
for the tables, the lines that are left go to the most important statements, and a closing note says
where to find the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.console import Console

from harness.analysis.answer import answer, decision
from harness.analysis.causes import WHY
from harness.analysis.concerns import reasons
from harness.analysis.machines import machine_statements
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.model.units import counted
from harness.views.causes import show_causes
from harness.views.sections import main_tables
from harness.views.table import Table
from harness.views.tables import machines, speed
from harness.views.terminal import draw, fits

SCREEN_LINES = 48
_MAX_BRIEF_ROWS = 16
_CLOSING_NOTE_LINES = 2

# Statements with a lower number get their lines first. Only a failure comes before a headline.
_PRIORITY_BY_TONE = {"bad": 0, "good": 2, "warn": 3, "plain": 4, "quiet": 5}
_HEADLINE_PRIORITY = 1


@dataclass(frozen=True)
class _Summary:
    """Everything that could be printed, before it is cut down to the screen."""

    tables: list[Table]
    brief_tables: list[Table]
    """The tables to print instead of `tables` if the summary is too long."""
    statements: list[Statement]
    headlines: list[Statement]
    """The statements, among `statements`, that give the run's overall result."""


def show(runs: Sequence[Results], console: Console, verbose: bool = False) -> None:
    """Print the summary of one run, or of a cluster's runs, one for each machine.

    With `verbose`, the summary is printed whole however long it is.
    """
    if len(runs) > 1:
        summary = _cluster_summary(runs)
    else:
        (results,) = runs
        summary = _run_summary(results, console)
    if verbose or _fits_on_screen(summary, console):
        draw(summary.tables, summary.statements, console)
    else:
        _draw_shortened(summary, console)
    for results in runs:
        show_causes(results, console)


def _cluster_summary(runs: Sequence[Results]) -> _Summary:
    tables = [machines.fastest_on_each_machine(runs)]
    return _Summary(tables, brief_tables=tables, statements=machine_statements(runs), headlines=[])


def _run_summary(results: Results, console: Console) -> _Summary:
    brief_table = speed.at_a_glance(results)
    if brief_table.rows and not fits(brief_table, console):
        brief_table = speed.at_a_glance(results, stacked=True)
    # What --explain found is printed in full after the summary.
    statements = [statement for statement in answer(results) if statement.see != WHY]
    return _Summary(
        tables=main_tables(results),
        brief_tables=[brief_table],
        statements=[*statements, *reasons(results, failures=False)],
        headlines=decision(results),
    )


def _fits_on_screen(summary: _Summary, console: Console) -> bool:
    # Counting the rows first saves drawing a huge table only to learn that it is too long.
    if sum(len(table.rows) for table in summary.tables) > SCREEN_LINES:
        return False
    return _count_lines(summary.tables, summary.statements, console) <= SCREEN_LINES


def _draw_shortened(summary: _Summary, console: Console) -> None:
    """Print the brief tables, the statements that there is room for, and the closing note."""
    tables = [_truncated(table) for table in summary.brief_tables]
    free_lines = SCREEN_LINES - _count_lines(tables, [], console) - _CLOSING_NOTE_LINES
    chosen = _choose_statements(summary, free_lines, console)
    shown = [statement for statement in summary.statements if statement in chosen]
    omitted = [statement for statement in summary.statements if statement not in chosen]
    draw(tables, [*shown, _closing_note(omitted)], console)


def _truncated(table: Table) -> Table:
    """Return the table cut to its first rows, with a note that says so, if it has too many."""
    if len(table.rows) <= _MAX_BRIEF_ROWS:
        return table
    note = f"The first {_MAX_BRIEF_ROWS} of {len(table.rows):,} rows. {table.note}"
    return replace(table, rows=table.rows[:_MAX_BRIEF_ROWS], note=note)


def _choose_statements(summary: _Summary, free_lines: int, console: Console) -> set[Statement]:
    """Take statements in order of priority, and stop at the first that does not fit.

    Failures matter too much to leave out, so they may overrun `free_lines` by one more screen.
    """

    def priority(statement: Statement) -> int:
        if statement.tone != "bad" and statement in summary.headlines:
            return _HEADLINE_PRIORITY
        return _PRIORITY_BY_TONE[statement.tone]

    chosen = set()
    for statement in sorted(summary.statements, key=priority):
        # One line less, for the blank line that `draw` prints once above all the statements.
        free_lines -= _count_lines([], [statement], console) - 1
        allowed_overrun = SCREEN_LINES if statement.tone == "bad" else 0
        if free_lines < -allowed_overrun:
            break
        chosen.add(statement)
    return chosen


def _closing_note(omitted: list[Statement]) -> Statement:
    warning_count = sum(statement.tone in ("bad", "warn") for statement in omitted)
    subject = "The rest"
    if warning_count:
        subject += f", with {counted(warning_count, 'more warning')},"
    return Statement("More", f"{subject} is in the report, and --verbose prints it.", "quiet")


def _count_lines(tables: Sequence[Table], statements: Sequence[Statement], console: Console) -> int:
    """Return how many lines `draw` would print, without printing them."""
    with console.capture() as captured:
        draw(tables, statements, console)
    return captured.get().count("\n")
