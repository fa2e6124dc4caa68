"""What the operating system says about this process. Each is None where it says nothing."""

import ctypes
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

SELF = Path("/proc/self")


def seconds_queued() -> float | None:
    """How long this process's threads have been ready to run and had no core."""
    if not (SELF / "schedstat").exists():
        return None
    nanoseconds = 0
    for task in (SELF / "task").iterdir():
        with suppress(OSError):  # the thread has just ended
            nanoseconds += int((task / "schedstat").read_bytes().split()[1])
    return nanoseconds / 1e9


def seconds_idle() -> float:
    """Of all the machine's cores together, in steps of a clock tick. Only for Linux."""
    with Path("/proc/stat").open("rb") as file:
        idle, waiting_for_disk = file.readline().split()[4:6]
    return (int(idle) + int(waiting_for_disk)) / os.sysconf("SC_CLK_TCK")


class CoreMeter:
    """How this process fared for cores, from now until `read`."""

    def __init__(self) -> None:
        self.queued = seconds_queued()
        self.idle = 0.0 if self.queued is None else seconds_idle()
        self.cpu, self.start = time.process_time(), time.perf_counter()

    def read(self) -> tuple[float, float, float | None]:
        """Seconds on the clock, on a core, and queued behind other programs."""
        wall, cpu = time.perf_counter() - self.start, time.process_time() - self.cpu
        held_up = None
        if self.queued is not None:
            others = (os.cpu_count() or 1) * wall - cpu - (seconds_idle() - self.idle)
            # TensorFlow's threads queue behind each other on a quiet machine (0.66 of the time at
            # 256×256). That is its own speed, so only what others can have caused is counted.
            held_up = max(min((seconds_queued() or 0.0) - self.queued, others), 0.0)
        return wall, cpu, held_up


def _status_bytes(field: str) -> int:
    match = re.search(rf"{field}:\s+(\d+) kB", (SELF / "status").read_text())
    return int(match[1]) * 1024 if match else 0


def reset_peak_memory() -> int | None:
    """Returns the idle level."""
    if sys.platform != "linux":
        return None
    # Freed memory that the allocator kept would be used again without raising the level.
    with suppress(AttributeError):  # only glibc has this
        ctypes.CDLL(None).malloc_trim(0)
    try:
        (SELF / "clear_refs").write_text("5")
    except OSError:
        return None
    return _status_bytes("VmRSS")


def peak_memory(idle: int | None) -> int | None:
    return None if idle is None else max(_status_bytes("VmHWM") - idle, 0)
