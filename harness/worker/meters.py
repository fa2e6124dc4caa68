"""The operating system's counters for this process: page faults, CPU time, queueing and memory.

A thread is "queued" while it is ready to run and has no core. Only Linux reports queueing and
memory. Elsewhere the parent measures the peak of this process's memory.
"""

import mmap
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.wire.messages import WatchMemory
from harness.worker.allocator import release_free_memory

if sys.platform != "win32":
    import resource

HAS_PROC = sys.platform == "linux"
PROC_SELF = Path("/proc/self")
COUNTS_PAGE_FAULTS = sys.platform != "win32"
RESET_PEAK_COMMAND = "5"  # for /proc/self/clear_refs: see proc(5)

ask_memory_watcher: Callable[[WatchMemory], int | None] | None = None
"""The function that passes a message to the parent's `MemoryWatcher`, and returns its answer."""


def page_faults() -> int:
    """Return how many pages this process has touched for the first time, or 0 on Windows."""
    if sys.platform == "win32":
        return 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def cpu_seconds() -> float:
    """Return the CPU time of this process, and of the child processes that it has waited for."""
    if sys.platform == "win32":
        return time.process_time()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _second_number_in(path: str) -> int:
    """Return the second number in a /proc file, or 0 if the file cannot be read.

    In `schedstat` that is the nanoseconds spent queued, and in `statm` the resident pages.
    """
    if not HAS_PROC:
        return 0
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return int(file.read(99).split()[1])  # 99 bytes hold the first two numbers
    return 0


def process_seconds_queued() -> float | None:
    """Return how long this process's threads have been queued in all, or None if it is unknown."""
    if not (HAS_PROC and (PROC_SELF / "schedstat").exists()):
        return None
    nanoseconds = 0
    for thread_id in os.listdir(PROC_SELF / "task"):
        nanoseconds += _second_number_in(f"{PROC_SELF}/task/{thread_id}/schedstat")
    return nanoseconds / 1e9


def thread_seconds_queued() -> float:
    """Return how long the calling thread has been queued, or 0 if it is unknown."""
    return _second_number_in("/proc/thread-self/schedstat") / 1e9


def resident_bytes() -> int:
    """Return the memory that this process holds now, or 0 if it is unknown."""
    return _second_number_in("/proc/self/statm") * mmap.PAGESIZE


def _status_bytes(field: str) -> int:
    """Return a memory field of /proc/self/status in bytes, or 0 if it is missing."""
    match = re.search(rf"{field}:\s+(\d+) kB", (PROC_SELF / "status").read_text())
    return int(match[1]) * 1024 if match else 0


def reset_peak_memory() -> int | None:
    """Restart the record of peak memory. Return the bytes in use now, or None if that failed."""
    # Freed memory that the allocator kept would be used again without raising the peak.
    release_free_memory()
    if not HAS_PROC:
        return ask_memory_watcher(WatchMemory("start", os.getpid())) if ask_memory_watcher else None
    try:
        (PROC_SELF / "clear_refs").write_text(RESET_PEAK_COMMAND)
    except OSError:
        return None
    return _status_bytes("VmRSS")  # the resident memory


def peak_memory(idle_bytes: int | None) -> int | None:
    """Return the peak since the last reset, in bytes above `idle_bytes`.

    `idle_bytes` is usually what `reset_peak_memory` returned. If it is None, so is the result.
    """
    if idle_bytes is None:
        return None
    peak_bytes = None
    if HAS_PROC:
        peak_bytes = _status_bytes("VmHWM")  # the high-water mark of resident memory
    elif ask_memory_watcher:
        peak_bytes = ask_memory_watcher(WatchMemory("stop", os.getpid()))
    return None if peak_bytes is None else max(peak_bytes - idle_bytes, 0)


class PeakMemory:
    """A context that measures the most memory in use within it, above the level at its start."""

    bytes: int | None = None
    """The result. It is None until the context ends, and where it cannot be measured."""

    def __enter__(self) -> None:
        self.idle_bytes = reset_peak_memory()

    def __exit__(self, *_: object) -> None:
        self.bytes = peak_memory(self.idle_bytes)
