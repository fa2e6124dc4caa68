"""Taking turns at a host's cores, among all the runs of all its users."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

# Not TMPDIR, which each user and each Dask worker may have to itself.
FOLDER = Path("/tmp" if os.name == "posix" else tempfile.gettempdir())
POLL_S = 0.2  # whoever waits does so on the cores that are being measured


def _lock(name: str) -> FileLock:
    return FileLock(FOLDER / f".framework-harness-{name}.lock", mode=0o666)


@contextmanager
def held(names: Iterable[str], waiting: Callable[[], None]) -> Iterator[None]:
    """All take them in the same order. The system frees those of a process that dies."""
    with ExitStack() as stack:
        for name in names:
            # The next in line holds the queue, so a run cannot go on from case to case past it.
            queue, lock = _lock(f"{name}-queue"), _lock(name)
            for each in (queue, lock):
                try:
                    each.acquire(blocking=False)
                except Timeout:
                    waiting()
                    each.acquire(poll_interval=POLL_S)
            stack.callback(lock.release)
            queue.release()
        yield
