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
IS_LINUX = sys.platform == "linux"
# Windows counts a process's CPU time in steps of this. Other systems count it exactly.
CPU_TICK_S = 1 / 64 if sys.platform == "win32" else 0.0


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

    Their CPU time is the time for which the cores were busy, less the run's own.
    """

    TICK_S = max(0.01, CPU_TICK_S)  # the cores' times move in such steps, so one is ignored

    def __init__(self, workers_cpu_s: Callable[[], float]) -> None:
        """`workers_cpu_s` returns the CPU time that the run's other processes have used so far."""
        self.workers_cpu_s = workers_cpu_s
        self.start = time.perf_counter()
        self.busy_at_start_s = _busy_s(self.start)
        self.run_cpu_at_start_s = self._run_cpu_s()

    def _run_cpu_s(self) -> float:
        return time.process_time() + self.workers_cpu_s()

    def cores(self) -> float:
        """Return the mean number of cores that other programs have kept busy so far."""
        now = time.perf_counter()
        busy_s = _busy_s(now) - self.busy_at_start_s
        run_cpu_s = self._run_cpu_s() - self.run_cpu_at_start_s
        return max(busy_s - run_cpu_s - self.TICK_S, 0.0) / (now - self.start)


def _busy_s(now: float) -> float:
    """Return a clock that counts the seconds for which programs ran, summed over all cores.

    `now` is the present `time.perf_counter`.
    """
    if not IS_LINUX:
        # Each core is asked, since macOS gives the same total for a second if it is asked often.
        cores = psutil.cpu_times(percpu=True)
        return sum(core.user + core.system + getattr(core, "nice", 0.0) for core in cores)
    # Linux measures idle time, but may only sample busy time. No program runs either while a core
    # waits for I/O, or while a hypervisor has given it to another machine.
    times = psutil.cpu_times()
    idle_s = times.idle + getattr(times, "iowait", 0.0) + getattr(times, "steal", 0.0)
    return (os.cpu_count() or 1) * now - idle_s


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
