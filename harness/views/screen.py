"""What a finished run prints: as much as a screen holds, the most needed first."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.console import Console

from harness.analysis.answer import answer, decision
from harness.analysis.concerns import reasons
from harness.analysis.machines import across_machines
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.model.units import counted
from harness.views.sections import main_tables
from harness.views.table import Table, filled
from harness.views.tables import machines, speed
from harness.views.terminal import draw, fits

LINES, ROWS = 48, 16
_NEED = {"bad": 0, "good": 2, "warn": 3, "plain": 4, "quiet": 5}
_DECISION = 1


def show(runs: Sequence[Results], console: Console, verbose: bool = False) -> None:
    """One run, or those of a cluster's machines."""
    if len(runs) > 1:
        statements, first = across_machines(runs), []
        tables = brief = [machines.at_their_best(runs)]
    else:
        (run,) = runs
        statements = [*answer(run), *reasons(run, failures=False)]
        first, tables = decision(run), main_tables(run)
        brief = [
            each if fits(each, console) else speed.at_a_glance(run, stacked=True)
            for each in filled([speed.at_a_glance(run)])
        ]

    def height(tables: Sequence[Table], statements: Sequence[Statement]) -> int:
        with console.capture() as captured:
            draw(tables, statements, console)
        return captured.get().count("\n")

    few_rows = sum(len(each.rows) for each in tables) <= LINES
    if verbose or (few_rows and height(tables, statements) <= LINES):
        return draw(tables, statements, console)
    brief = [_first_rows(each) for each in brief]
    kept = _fitting(statements, first, LINES - height(brief, []) - 2, lambda s: height([], [s]) - 1)
    rest = [each for each in statements if each not in kept]
    doubts = sum(each.tone in ("bad", "warn") for each in rest)
    more = f", with {counted(doubts, 'more warning')}," * bool(doubts)
    note = Statement("More", f"The rest{more} is in the report, and --verbose prints it.", "quiet")
    return draw(brief, [*kept, note], console)


def _first_rows(table: Table) -> Table:
    if len(table.rows) <= ROWS:
        return table
    note = f"The first {ROWS} of {len(table.rows):,} rows. {table.note}"
    return replace(table, rows=table.rows[:ROWS], note=note)


def _fitting(
    statements: Sequence[Statement],
    first: Sequence[Statement],
    room: int,
    height: Callable[[Statement], int],
) -> list[Statement]:
    """In their own order. Failures are printed whether they fit or not, up to a screen more."""
    kept = set()
    for each in sorted(
        statements, key=lambda s: min(_NEED[s.tone], _DECISION if s in first else 9)
    ):
        if (room := room - height(each)) + LINES * (each.tone == "bad") < 0:
            break
        kept.add(each)
    return [each for each in statements if each in kept]
