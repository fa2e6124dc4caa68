"""The --frameworks option: [LABEL=]ADAPTER[@PYTHON]."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.model.results import Contender
from harness.wire.errors import Failure, InputError
from harness.wire.messages import Description

ALL = "all"


@dataclass(frozen=True)
class ContenderSpec:
    """A contender as it was asked for: an adapter, in an interpreter, under a label."""

    text: str
    label: str = field(compare=False)
    """A file's adapter gives its name only once its worker runs, and keeps that worker."""
    adapter: str
    python: str | None = None
    gpu_build: str | None = None
    """The interpreter of its framework's GPU build, which serves where none is typed."""
    named: bool = field(default=True, compare=False)
    """Whether the user asked for it, so that its absence is an error."""
    labelled: bool = False
    handicap: float = field(default=0.0, compare=False)
    """The share by which `calibrate` slows it on purpose."""
    variation_seed: int = 0
    """The seed with which `calibrate` makes its processes unlike any other's."""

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
        return os.path.abspath(found) if found else self.gpu_build


@dataclass
class DiscoveredContender:
    """A contender as its worker found it. `record` is the part that results keep."""

    spec: ContenderSpec
    record: Contender
    failure: Failure | None = None
    adapter: Description | None = None
    why_no_gpu: str | None = None

    @property
    def modes(self) -> Sequence[str]:
        return self.adapter.modes if self.adapter else ()

    @property
    def gpus(self) -> list[str]:
        return [device for device in self.record.devices if device != "cpu"]

    def relabel(self, label: str) -> None:
        self.spec, self.record.label = replace(self.spec, label=label), label

    def refusal(self, device: str) -> Failure | None:
        if self.failure or device in self.record.devices:
            return self.failure
        why = f": {self.why_no_gpu}" if self.why_no_gpu and device != "cpu" else ""
        return Failure("unavailable", f"it has no {device}{why}")


def split_contender(text: str) -> ContenderSpec:
    """Without looking for its interpreter, which may be another machine's."""
    label, equals, rest = text.partition("=")
    if not equals or os.path.isfile(os.path.expanduser(text)):
        label, rest = "", text
    # A name has no @ of its own; a file's path may, so there the .py marks the end.
    match = re.fullmatch(r"([\w-]+|.+?\.py)(?:@(.+))?", rest, re.S)
    if not match or (rest != text and not label):
        raise InputError(f"--frameworks takes [LABEL=]NAME[@PYTHON] or a .py file, not {text!r}")
    adapter, python = match.groups()
    spec = ContenderSpec(text, label or Path(adapter).stem, adapter, python, labelled=bool(label))
    if spec.is_file and not Path(spec.location).is_file():
        raise InputError(f"there is no adapter file {adapter}")
    return spec


def parse_contender(text: str) -> ContenderSpec:
    if (spec := split_contender(text)).python and not spec.interpreter:
        remedy = "give the path of an environment's python"
        raise InputError(f"{spec.python} is not a program: {remedy}")
    return spec
