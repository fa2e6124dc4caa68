"""File locks that give a host's cores and GPU to one measurement at a time, whoever runs it."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

# Every process on the host must see the same lock files. So their folder is not TMPDIR, which each
# user and each Dask worker may have to itself.
FOLDER = Path("/tmp" if os.name == "posix" else tempfile.gettempdir())
POLL_S = 0.2  # polling is rare, because it runs on the cores that are being measured


def _lock(name: str) -> FileLock:
    """Return the lock of this name. Its file is writable by all, so that any user can take it."""
    return FileLock(FOLDER / f".framework-harness-{name}.lock", mode=0o666)


@contextmanager
def hold(names: Iterable[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the named locks for the context, calling `on_wait` whenever one is taken already.

    To avoid deadlock, every process must name its locks in the same order. The system frees the
    locks of a process that dies.
    """
    with ExitStack() as stack:
        for name in names:
            # Whoever is next in line holds the queue lock while it waits. So a run that releases
            # the lock between two cases cannot take it straight back.
            queue_lock, lock = _lock(f"{name}-queue"), _lock(name)
            _acquire(queue_lock, on_wait)
            _acquire(lock, on_wait)
            stack.callback(lock.release)
            queue_lock.release()
        yield


def _acquire(lock: FileLock, on_wait: Callable[[], None]) -> None:
    """Take the lock, first calling `on_wait` if another process holds it."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire(poll_interval=POLL_S)
