"""What is not worth starting: cells that would not fit in memory, or would take too long.

All sizes here are in bytes. They are estimates from the sizes of a cell's operands and output.

A *cell* is one implementation run on one *case*, which is a workload at one shape. Its *operands*
are its input arrays. It runs in a *worker*, a process of its framework, which is paused while other
cells run. A *probe* is an extra input on which its output is checked, and a *pilot* is a trial call
at a smaller size.
"""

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
from harness.planning.presets import SCALE_TIMEOUT_S
from harness.run.pool import DEFAULT_TIMEOUT_S
from harness.wire.errors import Failure
from harness.workloads.base import Case

USABLE_MEMORY_SHARE = 0.9
PROCESS_BYTES = 8e8  # the memory of a process that has loaded a framework and its compiler
# A cell that needs no more disk than this is never skipped for it. That way a disk that is simply
# full is reported as a failed write, and not as cells that are too big.
SMALL_DISK_BYTES = 1e9
SLOWEST_FLOPS = 1e7  # operations a second: slower than any kernel measured, pure Python included
SMALLEST_PILOT_FLOPS = 1e6


def patience_s(settings: Settings) -> float:
    """Return the seconds that one call may be expected to take, and still be worth starting."""
    if settings.timeout:
        return settings.timeout
    return SCALE_TIMEOUT_S if settings.preset == "scale" else DEFAULT_TIMEOUT_S


@dataclass(frozen=True)
class SpaceNeeded:
    """The bytes of host memory, disk and GPU memory that one cell needs."""

    paused: float
    """The host memory that its worker holds even while paused: the operands and the last output."""
    running: float
    """The further host memory for a probe: its operands as read and as uploaded, and its output."""
    disk: float
    """The space for the files in which its inputs and outputs pass between processes."""
    device: float
    """The memory on its GPU, which is 0 for a cell on the CPU."""


def space_needed(case: Case, cell: CellKey) -> SpaceNeeded:
    """Estimate the space that a cell needs, from the number of elements in its arrays."""
    itemsize = DTYPES[cell.dtype].storage.itemsize
    input_elements, output_elements = case.workload.elements(case, cell.mode)
    array_bytes = input_elements * itemsize + output_elements * itemsize
    on_cpu = cell.device == "cpu"
    paused: float = array_bytes if on_cpu else 0
    if case.has_own_workers:
        paused += PROCESS_BYTES
    return SpaceNeeded(
        paused=paused,
        running=2 * array_bytes,
        disk=4 * array_bytes,
        device=0 if on_cpu else case.workload.gpu_elements(case, cell.mode) * itemsize,
    )


def too_big(case: Case, cell: CellKey, memory: float, scratch: Path) -> Failure | None:
    """Return why the cell does not fit in memory or on disk, or None if it does.

    `memory` is the free host memory, and `scratch` is the folder to which its arrays are written.
    """
    needed = space_needed(case, cell)
    free_disk = shutil.disk_usage(scratch).free
    host_bytes = needed.paused + needed.running
    if host_bytes > USABLE_MEMORY_SHARE * memory:
        return Failure(
            "skipped",
            f"it would need {size(host_bytes)} of memory, checks included, "
            f"and {size(memory)} is free: {case.workload.too_big}",
        )
    if needed.disk > max(free_disk, SMALL_DISK_BYTES):
        return Failure(
            "skipped",
            f"it would need {size(needed.disk)} of disk under --out, and {size(free_disk)} is free",
        )
    return None


def count_fitting(case: Case, cells: Sequence[CellKey], memory: float) -> int:
    """Return how many of these cells, from the first, fit in memory while one of them runs.

    Two are always taken to fit, since fewer could not be compared.
    """
    running = max(space_needed(case, cell).running for cell in cells)
    paused = 0.0
    for index, cell in enumerate(cells):
        paused += space_needed(case, cell).paused
        if sys.platform != "linux" and cell.device == "cpu":
            paused += PROCESS_BYTES  # only on Linux is it timed in a fork, which shares memory
        if paused + running > USABLE_MEMORY_SHARE * memory:
            return max(index, 2)
    return len(cells)


def count_checked_at_once(case: Case, cells: Sequence[CellKey], memory: float) -> int:
    """Return how many of these cells have the memory to run probes at the same time: at least 1."""
    needs = [space_needed(case, cell) for cell in cells]
    spare = USABLE_MEMORY_SHARE * memory - sum(need.paused for need in needs)
    largest = max(need.running for need in needs)
    return max(int(spare / max(largest, 1)), 1)


def pilot_factors(flops: float) -> list[float]:
    """Return the factors by which to shrink each side of a case for trial calls, smallest first.

    They double, from a case of about a million operations up to 1/2. Halving each side of a matrix
    product divides its operations by 8.
    """
    halvings = max(math.ceil(math.log(flops / SMALLEST_PILOT_FLOPS, 8)), 1)
    return [2.0**-power for power in range(halvings, 0, -1)]
