"""A worker's entry point.

A worker is the process that runs one framework for the parent, which is the harness's main process.
The parent runs this file by its path, in the framework's own interpreter, where the harness may not
be installed. Requests arrive on standard input and replies leave on standard output. Standard error
is the log.
"""

import ctypes
import faulthandler
import importlib.util
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

PR_SET_PDEATHSIG = 1  # from <linux/prctl.h>
STDIN, STDOUT, STDERR = 0, 1, 2


def tie_to_parent() -> None:
    """On Linux, have this process killed when the parent dies.

    Also make it the kernel's first choice to kill if the machine runs out of memory.
    """
    if sys.platform == "linux":
        # It must be SIGKILL, because a paused process handles no other signal.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")  # the highest there is


def take_over_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Return the pipes for requests and replies, after moving them out of a framework's reach.

    From then on standard input is empty, and whatever is printed goes to the log.
    """
    requests = os.fdopen(os.dup(STDIN), "rb")
    replies = os.fdopen(os.dup(STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    os.dup2(STDERR, STDOUT)
    for stream in (sys.stdout, sys.stderr):
        # On Windows a pipe gets the system's code page, in which printing "→" would raise.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    return requests, replies


def load_package(folder: Path) -> None:
    """Import the package in `folder` without putting the folder that holds it on `sys.path`.

    The outer folder may be the parent's site-packages, whose other packages were not installed for
    this interpreter.
    """
    spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[folder.name] = module
    spec.loader.exec_module(module)


def main() -> None:
    started = time.perf_counter()
    tie_to_parent()
    faulthandler.enable()
    requests, replies = take_over_pipes()

    # Python puts a script's folder on the path, where our modules could hide a user's.
    worker_folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != worker_folder]
    harness_folder = worker_folder.parent
    load_package(harness_folder)
    load_package(harness_folder.parent / "frameworks")
    from harness.worker.server import serve

    serve(requests, replies, started)
    os._exit(0)  # some frameworks take seconds to shut down, and nothing here needs saving


if __name__ == "__main__":
    main()
