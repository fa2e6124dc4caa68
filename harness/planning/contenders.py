"""Contenders: parsing them from --frameworks [LABEL=]ADAPTER[@PYTHON], and what workers report."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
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
    """The entry of --frameworks, as it was typed."""
    label: str = field(compare=False)
    """Its name in the results. Equality ignores it, because an adapter file reports its name only
    once its worker runs, and must keep that worker when it is relabelled."""
    adapter: str
    """The name of an adapter, or the path of a .py file."""
    python: str | None = None
    """The interpreter that was typed after the @, if any."""
    gpu_build: str | None = None
    """The interpreter of its framework's GPU build, which is used if none was typed."""
    named: bool = field(default=True, compare=False)
    """Whether the user asked for it, so that its absence is an error."""
    labelled: bool = False
    """Whether the user typed the label."""
    handicap: float = field(default=0.0, compare=False)
    """The fraction by which `calibrate` slows it on purpose."""
    variation_seed: int = 0
    """The seed with which `calibrate` varies its workers' imports and allocations."""
    environment: tuple[tuple[str, str | None], ...] = ()
    """The variables that its processes are started with, by name. None removes one."""

    def with_environment(self, variables: Mapping[str, str | None]) -> "ContenderSpec":
        """Return this contender with further variables, which replace any of the same names."""
        merged = {**dict(self.environment), **variables}
        return replace(self, environment=tuple(sorted(merged.items())))

    @property
    def is_file(self) -> bool:
        return self.adapter.endswith(".py")

    @property
    def location(self) -> str:
        """The adapter file's absolute path, or the adapter's name if it is not a file."""
        return str(Path(self.adapter).expanduser().resolve()) if self.is_file else self.adapter

    @property
    def interpreter(self) -> str | None:
        """The absolute path of `python` if that is a program, or else `gpu_build`, often None."""
        program = shutil.which(os.path.expanduser(self.python)) if self.python else None
        # Links are not resolved: an environment's python is a link that leads out of it.
        return os.path.abspath(program) if program else self.gpu_build


@dataclass
class DiscoveredContender:
    """A contender as its worker found it. `record` is the part that results keep."""

    spec: ContenderSpec
    record: Contender
    failure: Failure | None = None
    """Why it cannot run at all, or None if it can."""
    adapter: Description | None = None
    """What its adapter offers, or None if no worker has described it."""
    why_no_gpu: str | None = None
    function_environments: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    """The further variables of the processes that run a plain function, by the function's name."""

    @property
    def modes(self) -> Sequence[str]:
        return self.adapter.modes if self.adapter else ()

    @property
    def graph_modes(self) -> Sequence[str]:
        """Its modes that record a GPU's kernels and replay them."""
        return self.adapter.graph_modes if self.adapter else ()

    @property
    def gpus(self) -> list[str]:
        return [device for device in self.record.devices if device != "cpu"]

    def relabel(self, label: str) -> None:
        self.spec = replace(self.spec, label=label)
        self.record.label = label

    def refusal(self, device: str) -> Failure | None:
        """Return why it cannot run on this device, or None if it can."""
        if self.failure:
            return self.failure
        if device in self.record.devices:
            return None
        why = f": {self.why_no_gpu}" if self.why_no_gpu and device != "cpu" else ""
        return Failure("unavailable", f"it has no {device}{why}")


def split_contender(text: str) -> ContenderSpec:
    """Parse a contender without looking for its interpreter, which may be another machine's."""
    label, equals, rest = text.partition("=")
    if not equals or os.path.isfile(os.path.expanduser(text)):  # a file's name may hold a =
        label, rest = "", text
    # A name has no @ of its own; a file's path may, so there the .py marks the end.
    match = re.fullmatch(r"([\w-]+|.+?\.py)(?:@(.+))?", rest, re.S)
    has_empty_label = rest != text and not label
    if not match or has_empty_label:
        raise InputError(f"--frameworks takes [LABEL=]NAME[@PYTHON] or a .py file, not {text!r}")
    adapter, python = match.groups()
    spec = ContenderSpec(text, label or Path(adapter).stem, adapter, python, labelled=bool(label))
    if spec.is_file and not Path(spec.location).is_file():
        raise InputError(f"there is no adapter file {adapter}")
    return spec


def parse_contender(text: str) -> ContenderSpec:
    """Parse a contender, and raise InputError if its interpreter is not on this machine."""
    spec = split_contender(text)
    if spec.python and not spec.interpreter:
        remedy = "give the path of an environment's python"
        raise InputError(f"{spec.python} is not a program: {remedy}")
    return spec
