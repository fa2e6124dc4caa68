"""Forking this process, so that a fresh timing process costs milliseconds and not an import.

A "timing process" does nothing but time one function. The "parent" is the harness's main process,
which asks for the fork and then sends requests to it.

A fork has only the thread that made it, and does not own the original's child processes. So a
process is forked only if it has started neither, which also rules out one that has opened a GPU.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.wire import messages
from harness.worker.state import State

# PyArrow's allocator starts this thread on import, and is written to work without it after a fork.
HARMLESS_THREADS = {"jemalloc_bg_thd"}
THREAD_EXIT_S = 0.05  # how long threads are given to end after a fork
STDOUT, STDERR = 1, 2


class Forked(BaseException):
    """Raised in a new fork, to make the server's loop switch to the fork's own pipes.

    It is no Exception, so that the server does not report it as a failed request.
    """

    def __init__(self, requests_fd: int, replies_fd: int) -> None:
        super().__init__()
        self.requests_fd = requests_fd
        self.replies_fd = replies_fd


def _has_children() -> bool:
    """Return whether this process has any child process, without waiting for or reaping one."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _other_threads() -> list[str]:
    """Return the names of the threads that a fork would lack and might need."""
    names = []
    for thread_folder in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has just ended
            if int(thread_folder.name) != os.getpid():
                names.append((thread_folder / "comm").read_text().strip())
    return [name for name in names if name not in HARMLESS_THREADS]


def _threads_outlast_fork() -> bool:
    """Return whether other threads are still running shortly after this process has forked.

    Counting threads before the fork would refuse too much. OpenBLAS has threads, but is safe
    because it ends them when the process forks, and they take a moment to go.
    """
    deadline = time.monotonic() + THREAD_EXIT_S
    while _other_threads():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.001)
    return False


def fork(state: State, request: messages.Fork) -> int | None:
    """Fork this process and return the fork's id, or None if forking is unsafe.

    The request has the paths of the fork's two pipes and of its log. In the fork itself, this
    raises Forked.
    """
    if sys.platform != "linux":
        return None
    # Refuse if a library has started a child process. Earlier forks are children too, so that can
    # be told only while there are none.
    if not state.forks and _has_children():
        return None
    reap(state, messages.Reap())

    requests_fd = os.open(request.requests, os.O_RDONLY)
    replies_fd = os.open(request.replies, os.O_WRONLY)
    log_fd = os.open(request.log, os.O_WRONLY)
    pid = os.fork()
    if pid == 0:
        os.dup2(log_fd, STDOUT)
        os.dup2(log_fd, STDERR)
        os.close(log_fd)
        state.forks.clear()
        # Linux sends SIGHUP to a paused process when the one that forked it dies. Ignore that.
        signal.signal(signal.SIGHUP, lambda *_: None)
        raise Forked(requests_fd, replies_fd)

    for descriptor in (requests_fd, replies_fd, log_fd):
        os.close(descriptor)
    state.forks.append(pid)
    os.setpgid(pid, pid)  # the parent pauses and ends whole process groups, so it needs its own
    if _threads_outlast_fork():
        os.kill(pid, signal.SIGKILL)
        os.waitpid(state.forks.pop(), 0)
        return None
    return pid


def reap(state: State, request: messages.Reap) -> None:
    """Collect the forks that have ended, so that they do not stay behind as zombies."""
    if sys.platform == "linux":
        running = []
        for pid in state.forks:
            ended_pid, _ = os.waitpid(pid, os.WNOHANG)
            if ended_pid == 0:
                running.append(pid)
        state.forks[:] = running
