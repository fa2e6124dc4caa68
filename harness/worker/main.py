"""A worker's entry point, run by file location in the contender's interpreter."""

import ctypes
import faulthandler
import importlib.util
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

PR_SET_PDEATHSIG = 1


def tie_to_parent() -> None:
    if sys.platform == "linux":
        # SIGKILL, because a paused process handles no other signal.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        with suppress(OSError):  # when memory runs out, the kernel should take us, not the run
            Path("/proc/self/oom_score_adj").write_text("1000")


def load_package(folder: Path) -> None:
    """Import one package without its neighbours, which are the parent's site-packages."""
    spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
    assert spec and spec.loader
    sys.modules[folder.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def main() -> None:
    started = time.perf_counter()
    tie_to_parent()
    faulthandler.enable()
    # The control pipes move aside, so that whatever a framework prints lands in the log.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    load_package(here.parent)
    load_package(here.parent.parent / "frameworks")
    from harness.worker.server import serve

    serve(requests, replies, started)
    os._exit(0)  # some frameworks take seconds to shut down, and nothing here needs saving


if __name__ == "__main__":
    main()
