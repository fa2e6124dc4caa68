"""The summary that a finished run prints in the terminal, cut down to fit on one screen.

It is the report's first screen without the picture. If that is too long, the table is cut to its
first rows, the lines that are left go to the most important statements, and a closing note says
where to find the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import Console

from harness.analysis.causes import conclusions, with_same_answer
from harness.analysis.concerns import reasons
from harness.analysis.machines import machine_headline, machine_statements
from harness.analysis.standings import as_shown
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.model.units import counted
from harness.views.causes import show_observations
from harness.views.first_screen import FirstScreen, first_screen
from harness.views.sections import main_tables
from harness.views.table import Table
from harness.views.tables import machines
from harness.views.terminal import draw, draw_headline

SCREEN_LINES = 48
_MAX_TABLE_LINES = 31  # enough for four frameworks on five models
_CLOSING_NOTE_LINES = 2
_MAX_ANSWERS_OBSERVED = 2  # with more answers from --explain, only --verbose prints the evidence


def show(runs: Sequence[Results], console: Console, verbose: bool = False) -> None:
    """Print the summary of one run, or of a cluster's runs, one for each machine.

    With `verbose`, the summary is printed whole however long it is, and the main tables follow.
    """
    runs = [as_shown(run) for run in runs]
    screen = _cluster_screen(runs) if len(runs) > 1 else _run_screen(runs[0])
    _draw_screen(screen if verbose else _shortened(screen, console), console)
    if verbose and len(runs) == 1:
        draw(main_tables(runs[0], without=screen.table), [], console)
    for results in runs:
        if verbose or len(with_same_answer(results)) <= _MAX_ANSWERS_OBSERVED:
            show_observations(results, console)


def _run_screen(results: Results) -> FirstScreen:
    screen = first_screen(results)
    return replace(screen, remarks=[*screen.remarks, *reasons(results, failures=False)])


def _cluster_screen(runs: Sequence[Results]) -> FirstScreen:
    guidance = []
    for results in runs:
        for conclusion in conclusions(results):
            topic = f"{conclusion.topic}, on {results.machine.name}"
            guidance.append(replace(conclusion, topic=topic))
    table = machines.fastest_on_each_machine(runs)
    return FirstScreen(machine_headline(runs), machine_statements(runs), guidance, table, [])


def _draw_screen(screen: FirstScreen, console: Console) -> None:
    draw_headline(screen.headline, console)
    draw([], [*screen.alarms, *screen.guidance], console)
    draw([screen.table], screen.remarks, console)


def _shortened(screen: FirstScreen, console: Console) -> FirstScreen:
    """Return the screen with as many of its rows and statements as there is room for."""
    table = _truncated(screen.table, console)
    bare = FirstScreen(screen.headline, [], [], table, [])
    with console.capture() as captured:
        _draw_screen(bare, console)
    # Two more lines are for the blank ones above the two groups of statements.
    free_lines = SCREEN_LINES - captured.get().count("\n") - _CLOSING_NOTE_LINES - 2
    chosen = _choose_statements(screen, free_lines, console)
    omitted = [statement for statement in screen.statements if statement not in chosen]
    alarms, guidance, remarks = (
        [statement for statement in group if statement in chosen]
        for group in (screen.alarms, screen.guidance, screen.remarks)
    )
    if omitted:
        remarks.append(_closing_note(omitted))
    return FirstScreen(screen.headline, alarms, guidance, table, remarks)


def _truncated(table: Table, console: Console) -> Table:
    """Return the table cut to its first rows, with a note that says so, if it is too long."""
    shown = table
    count = min(len(table.rows), _MAX_TABLE_LINES)
    while count:
        if count < len(table.rows):
            note = f"These are the first {count} of {len(table.rows):,} rows. {table.note}"
            shown = replace(table, rows=table.rows[:count], note=note)
        if _count_lines([shown], [], console) <= _MAX_TABLE_LINES:
            break
        count -= 1
    return shown


def _choose_statements(screen: FirstScreen, free_lines: int, console: Console) -> set[Statement]:
    """Take alarms, then guidance, then warnings, then the rest, while each fits.

    Failures matter too much to leave out, so they may overrun `free_lines` by one more screen.
    """
    warnings = [each for each in screen.remarks if each.tone in ("bad", "warn")]
    chosen = set()
    for statement in dict.fromkeys([*screen.alarms, *screen.guidance, *warnings, *screen.remarks]):
        # One line less, for the blank line that `draw` prints once above all the statements.
        lines = _count_lines([], [statement], console) - 1
        allowed_overrun = SCREEN_LINES if statement.tone == "bad" else 0
        if lines <= free_lines + allowed_overrun:
            chosen.add(statement)
            free_lines -= lines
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
