"""The parent's view of a process that a worker has forked. Only Linux has these.

The *parent* is the harness's main process, and a *worker* is a child of it that has imported a
framework. So a fork is a descendant of the parent, but not its child.
"""

import os
import subprocess
import time
from pathlib import Path

from harness.wire.messages import Fork

# Positions in /proc/PID/stat, counted from the first field after the program's name.
STATE_FIELD = 0
EXIT_STATUS_FIELD = 49
ENDED_STATES = (b"Z", b"X")  # zombie, dead
POLL_INTERVAL_S = 0.0005


class ForkedChild:
    """The part of `subprocess.Popen` that `Process` uses, for a process that is not our child.

    It is made before the fork, to hold the pipes. Send the worker `request`, with which the fork
    opens its ends of them through /proc, and then pass the reply to `attach`.
    """

    def __init__(self) -> None:
        requests_read, requests_write = os.pipe()
        replies_read, replies_write = os.pipe()
        log_read, log_write = os.pipe()
        self.stdin = os.fdopen(requests_write, "wb")
        self.stdout = os.fdopen(replies_read, "rb")
        self.stderr = os.fdopen(log_read, "rb")
        self.forks_ends = [requests_read, replies_write, log_write]
        """The descriptors of the pipes' other ends, held open until the fork has its own."""
        self.pid = 0
        self.returncode: int | None = None

    @property
    def request(self) -> Fork:
        """The request that makes a worker fork, and tells the fork to use these pipes."""
        paths = [f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self.forks_ends]
        return Fork(*paths)

    def attach(self, pid: int | None) -> None:
        """Record the fork's process id, and close our copies of its ends of the pipes.

        None means that the worker did not fork, and closes our ends too.
        """
        for descriptor in self.forks_ends:
            os.close(descriptor)
        if pid:
            self.pid = pid
            return
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()

    def poll(self) -> int | None:
        """Return its exit status, or None if it is still running.

        Only a process's own parent can wait for it, but its status is in /proc until it is reaped.
        """
        if self.returncode is not None:
            return self.returncode
        try:
            stat = Path(f"/proc/{self.pid}/stat").read_bytes()
        except OSError:  # the worker that forked it has gone too, and its status with it
            self.returncode = 1
            return self.returncode
        fields = stat.rpartition(b")")[2].split()  # the name is in brackets, and may hold spaces
        if fields[STATE_FIELD] in ENDED_STATES:
            self.returncode = os.waitstatus_to_exitcode(int(fields[EXIT_STATUS_FIELD]))
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        """Return its exit status once it has ended, or raise TimeoutExpired as `Popen` does."""
        start = time.monotonic()
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - start > timeout:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(POLL_INTERVAL_S)
        return status
