"""The process that serves one run on one machine, for as long as it hears from the client."""

import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from harness.cluster import locks, relay

# The pause lets its workers die, which they do as their pipes close.
_CLEAR = "import shutil, sys, time; time.sleep(0.1); shutil.rmtree(sys.argv[1], True)"


def _end(folder: Path) -> NoReturn:
    """Becoming another program stops every thread at once, whatever it is in the middle of."""
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _CLEAR, str(folder)])


def _listen(requests: queue.SimpleQueue[bytes], alive: queue.SimpleQueue[bool]) -> None:
    for line in sys.stdin.buffer:
        alive.put(True)
        if line.strip():
            requests.put(line)
    alive.put(False)


def _keep_lease(alive: queue.SimpleQueue[bool], folder: Path) -> None:
    with suppress(queue.Empty):
        while alive.get(timeout=relay.LEASE_S):
            pass
    _end(folder)


def _serve(folder: Path, requests: queue.SimpleQueue[bytes], say: Callable[[bytes], None]) -> None:
    def progress(step: str, detail: str = "", machine: str = "") -> None:
        say(b"progress " + json.dumps([step, detail]).encode())

    desk, waiting = None, partial(progress, "waiting for another measurement on its cores")
    while request := requests.get():
        with locks.held((f"core-{core}" for core in relay.cores()), waiting):
            from harness.cluster.jobs import Desk  # its imports would disturb another measurement

            desk = desk or Desk(folder, progress)
            reply = desk.answer(request)
        say(reply)


def main() -> None:
    folder, replies = Path(sys.argv[2]), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests, alive = queue.SimpleQueue[bytes](), queue.SimpleQueue[bool]()
    signal.signal(signal.SIGTERM, lambda *_: alive.put(False))
    threading.Thread(target=_listen, args=(requests, alive), daemon=True).start()
    threading.Thread(target=_keep_lease, args=(alive, folder), daemon=True).start()

    def say(line: bytes) -> None:
        with suppress(OSError):  # the Dask worker has died, and so will we
            replies.write(line + b"\n")
            replies.flush()

    try:
        _serve(folder, requests, say)
    except Exception:
        traceback.print_exc()
        os._exit(1)  # Python cannot shut down while a thread reads standard input
