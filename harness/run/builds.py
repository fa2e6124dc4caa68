"""The GPU builds of frameworks that bootstrap.py has installed.

bootstrap.py is the project's installer. Each build has a virtual environment of its own, inside
the harness's environment.
"""

import sys
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from harness.model.results import Gpu
from harness.wire.errors import InputError


class GpuBuild(BaseModel):
    """One framework's entry in the builds.json that bootstrap.py writes."""

    python: str | None = None
    """Its interpreter, relative to the harness's environment. None if it was not installed."""
    capabilities: tuple[float, float] = (0, 0)
    """The lowest and highest CUDA compute capability that it supports."""
    problem: str | None = None
    """Why it could not be installed, or None if it was."""

    @property
    def interpreter(self) -> str | None:
        """The absolute path of its interpreter, or None if it has none."""
        if not self.python:
            return None
        return str(Path(sys.prefix, self.python))

    @property
    def display_path(self) -> str:
        """The interpreter's path as results show it, without the machine's own folders."""
        return Path(Path(sys.prefix).name, self.python or "").as_posix()

    def why_unsupported(self, gpu: Gpu) -> str | None:
        """Return why this build cannot run on the GPU, or None if nothing says that it cannot."""
        low, high = self.capabilities
        if gpu.capability is None or low <= gpu.capability <= high:
            return None
        return (
            f"its build is for compute capability {low} to {high}, and {gpu.device} "
            f"({gpu.name}) has {gpu.capability}"
        )


def installed() -> dict[str, GpuBuild]:
    """Return the GPU builds by the name of the framework's module, such as "torch"."""
    file = Path(sys.prefix, "gpu", "builds.json")
    try:
        return TypeAdapter(dict[str, GpuBuild]).validate_json(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        remedy = "delete it, and run python3 bootstrap.py install gpu"
        raise InputError(f"{file} is broken: {remedy}") from None
