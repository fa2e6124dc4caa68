"""Saying what a run is doing, on standard error, and then what it found."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from harness.analysis.machines import exit_status
from harness.commands.publish import Interrupted
from harness.model.results import Results
from harness.planning.options import quoted
from harness.run.discovery import Progress
from harness.run.folder import REPORT
from harness.views.screen import show


def plain(message: str) -> Text:
    """Users' text, with nothing in it that a terminal would obey."""
    return Text("".join(c if c.isprintable() else " " for c in message))


def announce(message: str) -> None:
    Console().print(plain(message), soft_wrap=True)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """A line for each machine that is rewritten, or in a log a line a step.

    It is drawn only when it changes: a spinner's thread would take a core from what is timed.
    """
    console = Console(stderr=True)
    lines: dict[str, str] = {}

    def changed(machine: str, *parts: str) -> bool:
        before, lines[machine] = lines.get(machine), ": ".join(filter(None, [machine, *parts]))
        return before != lines[machine]

    def log(step: str, detail: str = "", machine: str = "") -> None:
        if changed(machine, step):
            console.print(plain(lines[machine]), soft_wrap=True)

    def redraw(step: str, detail: str = "", machine: str = "") -> None:
        if changed(machine, step, detail):
            shown = islice(lines.values(), console.height)
            live.update(Group(*map(plain, shown)), refresh=True)

    if not console.is_terminal:
        yield log
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        console.show_cursor()  # or Ctrl-Z and kill -9 would leave the shell without one
        yield redraw


def conclude(
    run: Callable[[Progress, Callable[[str], None]], tuple[Sequence[Results], Path]],
    verbose: bool,
) -> NoReturn:
    """Make a run that writes a folder. Print its table and where its report is, and exit."""
    try:
        with progress_line() as progress:
            runs, folder = run(progress, announce)
        status = exit_status(runs)
    except Interrupted as stop:
        runs, folder, status = stop.runs, stop.folder, 130
    show(runs, Console(), verbose)
    announce(f"Report: {folder / REPORT}")
    if runs[0].kind == "compare" and not all(each.complete for each in runs):
        again = f"python -m harness compare --resume --out {quoted(str(folder))}"
        announce(f"{'Interrupted' if status == 130 else 'Unfinished'}. To finish: {again}")
    raise typer.Exit(status)
