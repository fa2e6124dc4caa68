"""Showing a run's progress on standard error, and then printing its results."""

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
from harness.model.shell import shell_word
from harness.run.context import Progress
from harness.run.folder import REPORT
from harness.views.screen import show

INTERRUPTED_STATUS = 130  # as a shell reports Ctrl-C


def _printable(message: str) -> Text:
    """Return the message with spaces for control characters, which a terminal would obey."""
    return Text("".join(c if c.isprintable() else " " for c in message))


def announce(message: str) -> None:
    """Print a message on standard output."""
    Console().print(_printable(message), soft_wrap=True)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Yield a callback that shows progress on standard error.

    The callback takes a `step`, such as a case's title, a `detail` within that step, and the name
    of a cluster's `machine`. In a terminal, each machine has one line that is rewritten. Elsewhere
    each new step prints a line, without the detail.

    A line is drawn only when it changes: a spinner's thread would take a core from what is timed.
    """
    console = Console(stderr=True)
    lines: dict[str, str] = {}

    def update_line(machine: str, step: str, detail: str = "") -> bool:
        """Set a machine's line, and return whether it changed. The local machine has no name."""
        previous = lines.get(machine)
        lines[machine] = ": ".join(part for part in (machine, step, detail) if part)
        return lines[machine] != previous

    def log(step: str, detail: str = "", machine: str = "") -> None:
        if update_line(machine, step):
            console.print(_printable(lines[machine]), soft_wrap=True)

    def redraw(step: str, detail: str = "", machine: str = "") -> None:
        if update_line(machine, step, detail):
            shown = islice(lines.values(), console.height)
            live.update(Group(*map(_printable, shown)), refresh=True)

    if not console.is_terminal:
        yield log
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        console.show_cursor()  # Live hides it, and after Ctrl-Z or kill -9 it would stay hidden
        yield redraw


def run_and_exit(
    run: Callable[[Progress, Callable[[str], None]], tuple[Sequence[Results], Path]],
    verbose: bool,
) -> NoReturn:
    """Call `run`, print its results and where its report is, and exit with its status.

    `run` takes a progress callback and `announce`. It returns the results, one for each machine,
    and the folder that holds them. `verbose` prints every table, however long.
    """
    try:
        with progress_line() as progress:
            runs, folder = run(progress, announce)
        status = exit_status(runs)
    except Interrupted as stop:  # Ctrl-C, with the results so far
        runs, folder, status = stop.runs, stop.folder, INTERRUPTED_STATUS
    show(runs, Console(), verbose)
    announce(f"Report: {folder / REPORT}")
    if runs[0].kind == "compare" and not all(results.complete for results in runs):
        command = f"python -m harness compare --resume --out {shell_word(str(folder))}"
        state = "Interrupted" if status == INTERRUPTED_STATUS else "Unfinished"
        announce(f"{state}. To finish: {command}")
    raise typer.Exit(status)
