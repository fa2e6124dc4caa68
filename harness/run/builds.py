"""The GPU builds that bootstrap.py has installed, each in an environment inside the harness's."""

import sys
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from harness.model.results import Gpu
from harness.wire.errors import InputError


class GpuBuild(BaseModel):
    python: str | None = None
    """Within the harness's environment."""
    capabilities: tuple[float, float] = (0, 0)
    problem: str | None = None

    @property
    def interpreter(self) -> str | None:
        return self.python and str(Path(sys.prefix, self.python))

    @property
    def shown(self) -> str:
        """For results, which name no path of the machine's."""
        return Path(Path(sys.prefix).name, self.python or "").as_posix()

    def why_not(self, gpu: Gpu) -> str | None:
        low, high = self.capabilities
        if gpu.capability is None or low <= gpu.capability <= high:
            return None
        return (
            f"its build is for compute capability {low} to {high}, and {gpu.device} "
            f"({gpu.name}) has {gpu.capability}"
        )


def installed() -> dict[str, GpuBuild]:
    """By the framework's module."""
    file = Path(sys.prefix, "gpu", "builds.json")
    try:
        return TypeAdapter(dict[str, GpuBuild]).validate_json(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        remedy = "delete it, and run python3 bootstrap.py install gpu"
        raise InputError(f"{file} is broken: {remedy}") from None
