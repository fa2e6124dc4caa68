"""Saying what a run is doing, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text


def plain(message: str) -> Text:
    """Users' text, with nothing in it that a terminal would obey."""
    return Text("".join(c if c.isprintable() else " " for c in message))


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line that is rewritten, or in a log a line a step.

    It is drawn only when it changes: a spinner's thread would take a core from what is timed.
    """
    console = Console(stderr=True)
    if not console.is_terminal:
        said = [""]

        def log(message: str) -> None:
            if (step := message.partition(": ")[0]) != said[0]:
                said[0] = step
                console.print(plain(step), soft_wrap=True)

        yield log
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        console.show_cursor()  # or Ctrl-Z and kill -9 would leave the shell without one
        yield lambda message: live.update(plain(message), refresh=True)
