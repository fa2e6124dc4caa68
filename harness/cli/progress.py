"""Saying what a run is doing, on standard error, and then what it found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from harness.commands.publish import Interrupted
from harness.model.results import Results
from harness.planning.options import quoted
from harness.run.discovery import Progress
from harness.run.folder import REPORT
from harness.views.terminal import show


def plain(message: str) -> Text:
    """Users' text, with nothing in it that a terminal would obey."""
    return Text("".join(c if c.isprintable() else " " for c in message))


def announce(message: str) -> None:
    Console().print(plain(message), soft_wrap=True)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line that is rewritten, or in a log a line a step.

    It is drawn only when it changes: a spinner's thread would take a core from what is timed.
    """
    console = Console(stderr=True)
    if not console.is_terminal:
        said = [""]

        def log(step: str, detail: str = "") -> None:
            if step != said[0]:
                said[0] = step
                console.print(plain(step), soft_wrap=True)

        yield log
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        console.show_cursor()  # or Ctrl-Z and kill -9 would leave the shell without one
        yield lambda step, detail="": live.update(
            plain(f"{step}: {detail}" if detail else step), refresh=True
        )


def conclude(run: Callable[[Progress, Callable[[str], None]], tuple[Results, Path]]) -> NoReturn:
    """Make a run that writes a folder. Print its table and where its report is, and exit."""
    try:
        with progress_line() as progress:
            results, folder = run(progress, announce)
        status = results.exit_status
    except Interrupted as stop:
        results, folder, status = stop.results, stop.folder, 130
    show(results, Console())
    announce(f"Report: {folder / REPORT}")
    if status == 130 and results.kind == "compare":
        again = f"python -m harness compare --resume --out {quoted(str(folder))}"
        announce(f"Interrupted. To finish: {again}")
    raise typer.Exit(status)
