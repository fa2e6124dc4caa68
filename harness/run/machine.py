"""The machine, and the share of it that this process may use."""

import math
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from harness.model.results import Machine
from harness.run import gpus

CGROUPS = Path("/sys/fs/cgroup")
CPUS = Path("/sys/devices/system/cpu")


def _read_or_empty(path: Path) -> str:
    """Return a file's stripped text, or "" if it cannot be read."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of the control groups that may limit this process's "cpu" or "memory".

    Those are its own group and that group's ancestors, in cgroups version 2 and version 1.
    """
    for line in _read_or_empty(Path("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2 has one tree for all controllers
            root = CGROUPS
        elif controller in controllers.split(","):
            root = CGROUPS / controller
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            yield root / folder


def _cpu_quota(cgroup: Path) -> int | None:
    """Return the whole cores that a control group allows, at least 1, or None for no limit."""
    if version_2 := _read_or_empty(cgroup / "cpu.max"):
        quota, period = version_2.split()
    else:
        quota = _read_or_empty(cgroup / "cpu.cfs_quota_us")
        period = _read_or_empty(cgroup / "cpu.cfs_period_us")
    if not quota.isdecimal():  # "max", "-1" or no file
        return None
    return max(math.floor(int(quota) / int(period)), 1)


def usable_cores() -> int:
    """Return the logical cores that this process may use, within its affinity and its quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for cgroup in _cgroups("cpu"):
        if quota := _cpu_quota(cgroup):
            limits.append(quota)
    return min(limits)


def physical_cores() -> int:
    """Return the usable cores, with the hyperthreads of one core counted once."""
    usable = usable_cores()
    if not hasattr(os, "sched_getaffinity"):
        return min(psutil.cpu_count(logical=False) or usable, usable)
    cores = set()
    for number in os.sched_getaffinity(0):
        # The hyperthreads of one core all have the same list of siblings.
        siblings = _read_or_empty(CPUS / f"cpu{number}/topology/thread_siblings_list")
        cores.add(siblings or str(number))
    return min(len(cores), usable)


def _memory_left(cgroup: Path) -> int | None:
    """Return the bytes left under a control group's memory limit, or None if it has no limit."""
    limit = _read_or_empty(cgroup / "memory.max")
    if not limit:
        limit = _read_or_empty(cgroup / "memory.limit_in_bytes")  # version 1
    if not limit.isdecimal():
        return None
    # Cached files count against the limit too, but are given up when memory is wanted.
    # So only anonymous memory is counted: "anon" in version 2, and "total_rss" in version 1.
    held = re.search(r"^(?:anon|total_rss) (\d+)", _read_or_empty(cgroup / "memory.stat"), re.M)
    held_bytes = int(held[1]) if held else 0
    return int(limit) - held_bytes


def free_memory() -> int:
    """Return the bytes of memory that this process and its children can still take."""
    limits = [psutil.virtual_memory().available]
    for cgroup in _cgroups("memory"):
        left = _memory_left(cgroup)
        if left is not None:
            limits.append(left)
    return min(limits)


class Neighbours:
    """Measures how many cores other programs keep busy, from the moment that it is made.

    Their CPU time is the total time of all the cores, less the idle time and the run's own.
    """

    TICK_S = 0.01  # the system counts idle time in steps of this, so an error of one is ignored

    def __init__(self, workers_cpu_s: Callable[[], float]) -> None:
        """`workers_cpu_s` returns the CPU time that the run's other processes have used so far."""
        self.workers_cpu_s = workers_cpu_s
        self.start = time.monotonic()
        self.idle_at_start_s = self._idle_s()
        self.run_cpu_at_start_s = self._run_cpu_s()

    def _idle_s(self) -> float:
        """Return the seconds for which no program ran, summed over all cores, since boot.

        That includes waiting for I/O, and time that a hypervisor gave to other machines.
        """
        times = psutil.cpu_times()
        linux_only_s = getattr(times, "iowait", 0) + getattr(times, "steal", 0)
        return float(times.idle + linux_only_s)

    def _run_cpu_s(self) -> float:
        return time.process_time() + self.workers_cpu_s()

    def cores(self) -> float:
        """Return the mean number of cores that other programs have kept busy so far."""
        wall_s = time.monotonic() - self.start
        if not wall_s:
            return 0.0
        idle_s = self._idle_s() - self.idle_at_start_s
        run_cpu_s = self._run_cpu_s() - self.run_cpu_at_start_s
        busy_s = (os.cpu_count() or 1) * wall_s - idle_s
        return max(busy_s - run_cpu_s - self.TICK_S, 0.0) / wall_s


def stolen_s() -> float:
    """Return the seconds per core that a hypervisor has given to other machines, since boot."""
    return float(getattr(psutil.cpu_times(), "steal", 0)) / (os.cpu_count() or 1)


def _processor_name() -> str:
    if sys.platform == "darwin":  # where Python calls every one of Apple's chips "arm"
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    model = re.search(r"^model name\s*: (.*)", _read_or_empty(Path("/proc/cpuinfo")), re.M)
    return model[1] if model else platform.processor()


def describe() -> Machine:
    """Describe this machine, naming no host, user or path, so that results can be passed on."""
    return Machine(
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu=_processor_name() or platform.machine(),
        cores=usable_cores(),
        physical_cores=physical_cores(),
        memory_bytes=psutil.virtual_memory().total,
        python=platform.python_version(),
        gpus=[card.record for card in gpus.nvidia().cards],
    )
