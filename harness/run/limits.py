"""What is not worth starting: cells that would not fit in memory, or would take too long."""

import math
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.model.dtypes import DTYPES
from harness.model.key import CellKey
from harness.model.results import Settings
from harness.model.units import size
from harness.planning.presets import SCALE_PATIENCE_S
from harness.run.workers import DEFAULT_TIMEOUT_S
from harness.wire.errors import Failure
from harness.workloads.base import Case

MEMORY_SHARE = 0.9
PROCESS_BYTES = 8e8  # a framework with its compiler
SLOWEST_FLOPS = 1e7  # slower than any kernel measured, pure Python included


def patience_s(settings: Settings) -> float:
    """The longest call that is worth starting."""
    return settings.timeout or (
        SCALE_PATIENCE_S if settings.preset == "scale" else DEFAULT_TIMEOUT_S
    )


@dataclass(frozen=True)
class Need:
    """Bytes of host memory, of disk, and of a GPU's memory."""

    paused: float
    """Operands and the last output, which a paused worker keeps."""
    running: float
    """On top of that, for a probe: its operands on the host and as uploaded, and its output."""
    disk: float
    device: float


def need(case: Case, cell: CellKey) -> Need:
    itemsize = DTYPES[cell.dtype].storage.itemsize
    inputs, output = (count * itemsize for count in case.workload.elements(case, cell.mode))
    paused = inputs + output if cell.device == "cpu" else 0
    host = paused + PROCESS_BYTES if case.is_training else paused
    return Need(host, 2 * (inputs + output), 4 * (inputs + output), inputs + output - paused)


def too_big(case: Case, cell: CellKey, memory: float, scratch: Path) -> Failure | None:
    needed, disk = need(case, cell), shutil.disk_usage(scratch).free
    if (total := needed.paused + needed.running) > MEMORY_SHARE * memory:
        reason = f"it would need {size(total)} of memory, checks included, and {size(memory)}"
        return Failure("skipped", f"{reason} is free: {case.workload.too_big}")
    if needed.disk > max(disk, 1e9):  # a disk that is simply full is a failed write, not a skip
        reason = f"it would need {size(needed.disk)} of disk under --out, and {size(disk)} is free"
        return Failure("skipped", reason)
    return None


def room(case: Case, cells: Sequence[CellKey], memory: float) -> int:
    """How many of these cells, from the first, fit in memory together. At least two."""
    running = max(need(case, cell).running for cell in cells)
    paused = 0.0
    for count, cell in enumerate(cells):
        paused += need(case, cell).paused
        if sys.platform != "linux" and cell.device == "cpu":
            paused += PROCESS_BYTES  # its timing process is no fork, and shares nothing
        if paused + running > MEMORY_SHARE * memory:
            return max(count, 2)
    return len(cells)


def checked_at_once(case: Case, cells: Sequence[CellKey], memory: float) -> int:
    """How many of these cells can answer probes at the same time."""
    needs = [need(case, cell) for cell in cells]
    spare = MEMORY_SHARE * memory - sum(each.paused for each in needs)
    return max(int(spare / max(1, *(each.running for each in needs))), 1)


def pilot_factors(flops: float) -> list[float]:
    """Fractions of each side, from about a million operations up to a half, doubling."""
    halvings = max(math.ceil(math.log(flops / 1e6, 8)), 1)
    return [2.0**-power for power in range(halvings, 0, -1)]
