"""Pausing and killing a worker, and making sure that it does not outlive the parent.

A worker's *group* is the worker with every process that it starts. On Windows that is a job object,
and elsewhere a process group.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from harness.run.jobs import Job

# A worker gets a group of its own, or the shell's `fg` would wake it and Ctrl-C would reach it.
if sys.platform == "win32":
    # It starts suspended, so that it is in its job before it can start another process. The
    # python.exe of a virtual environment is only a launcher, which does so at once.
    CREATE_SUSPENDED = 0x4  # from <winbase.h>
    CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | CREATE_SUSPENDED
    PROCESS_GROUP = None
else:
    CREATION_FLAGS = 0
    PROCESS_GROUP = 0


class PosixGroup:
    """The process group that a worker leads, with a shell that kills it once the parent has ended.

    The shell waits to read from a pipe of ours, which the system closes when we are gone.
    """

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read line; kill -s KILL -- -{leader}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def set_paused(self, paused: bool, worker: int) -> None:
        """Pause or wake the whole group, which includes the process with the id `worker`."""
        self._signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self.watchdog.kill()
        self.watchdog.communicate()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader, number)


class WindowsGroup:
    """The job object of a worker that was started with CREATION_FLAGS."""

    def __init__(self, leader: int) -> None:
        self.job = Job()
        self.job.add(leader)
        psutil.Process(leader).resume()

    def set_paused(self, paused: bool, worker: int) -> None:
        """Pause or wake the process with the id `worker`. Windows cannot pause a whole job."""
        with suppress(psutil.Error):
            if paused:
                psutil.Process(worker).suspend()
            else:
                psutil.Process(worker).resume()

    def kill(self) -> None:
        self.job.close()


Group: type[PosixGroup | WindowsGroup] = WindowsGroup if sys.platform == "win32" else PosixGroup
