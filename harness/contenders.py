"""The --frameworks option: [LABEL=]ADAPTER[@PYTHON]."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import InputError

ALL = "all"


@dataclass(frozen=True)
class Spec:
    text: str
    label: str = field(compare=False)
    """A file's adapter gives its name only once its worker runs, and keeps that worker."""
    adapter: str
    python: str | None = None
    named: bool = field(default=True, compare=False)
    """Whether the user asked for it, so that its absence is an error."""
    labelled: bool = False
    handicap: float = 0.0
    """The share by which `calibrate` slows it on purpose."""

    @property
    def is_file(self) -> bool:
        return self.adapter.endswith(".py")

    @property
    def location(self) -> str:
        return str(Path(self.adapter).expanduser().resolve()) if self.is_file else self.adapter

    @property
    def interpreter(self) -> str | None:
        """Not resolved: an environment's python is a link, and following it leaves it."""
        found = self.python and shutil.which(os.path.expanduser(self.python))
        return os.path.abspath(found) if found else None


def parse_contender(text: str) -> Spec:
    label, equals, rest = text.partition("=")
    if not equals or Path(text).is_file():
        label, rest = "", text
    # A name has no @ of its own; a file's path may, so there the .py marks the end.
    match = re.fullmatch(r"([\w-]+|.+?\.py)(?:@(.+))?", rest, re.S)
    if not match or (rest != text and not label):
        raise InputError(f"--frameworks takes [LABEL=]NAME[@PYTHON] or a .py file, not {text!r}")
    adapter, python = match.groups()
    spec = Spec(text, label or Path(adapter).stem, adapter, python, labelled=bool(label))
    if spec.is_file and not Path(spec.location).is_file():
        raise InputError(f"there is no adapter file {adapter}")
    if python and not spec.interpreter:
        raise InputError(f"{python} is not a program: give the path of an environment's python")
    return spec


def require_distinct(specs: Sequence[Spec]) -> None:
    labels = [spec.label for spec in specs]
    for spec in specs:
        if labels.count(spec.label) > 1:
            raise InputError(
                f"two contenders are called {spec.label}: label one, as in old={spec.adapter}"
            )
