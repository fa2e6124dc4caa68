"""The three ways to fail: bad input, a cell that gets no time, and a failed write."""

import signal
from typing import Literal

# The signals that end a run as Ctrl-C does: a cancelled CI job sends SIGTERM, and a terminal that
# closes sends SIGHUP. Windows lacks that, and has SIGBREAK for Ctrl-Break.
ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
Status = Literal[
    "ok",
    "mismatch",
    "invalid",
    "unsupported",
    "unavailable",
    "skipped",
    "out_of_memory",
    "timeout",
    "error",
]
"""How a cell or a request ended. Anything but "ok" is a reason for a cell to get no time."""


class InputError(ValueError):
    """Bad options or a bad file. The message names the cause and, if there is one, the remedy."""


class Failure(Exception):
    """An error that leaves one cell without a time. The run goes on with the other cells."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


class WriteFailed(OSError):
    """A file could not be written. That is no contender's fault, so it ends the run."""
