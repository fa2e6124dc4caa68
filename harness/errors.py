"""The failures that reach a user as one line."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.results import Results


class InputError(ValueError):
    """Bad options or a bad file. The message names the cause and, if there is one, the remedy."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. What had finished is in `results`, and is written to `folder`."""

    def __init__(self, results: Results, folder: Path) -> None:
        super().__init__()
        self.results, self.folder = results, folder
