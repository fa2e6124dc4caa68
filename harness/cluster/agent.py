"""The agent: the process that runs one client's jobs on one machine.

`relay.py` starts it. It reads one job a line from standard input, and writes its replies to
standard output. It exits when its input closes, on SIGTERM, or when its lease runs out.

The *client* is the process in which the user started the run. A *lease* is the time for which an
agent lives on without hearing from its client, so that a client that dies leaves nothing running.
"""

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

# The pause gives the frameworks' processes time to die, which they do as their pipes close. The
# True is rmtree's `ignore_errors`.
_DELETE_FOLDER = "import shutil, sys, time; time.sleep(0.1); shutil.rmtree(sys.argv[1], True)"


def _delete_folder_and_exit(folder: Path) -> NoReturn:
    """Replace this process with a small program that deletes `folder`."""
    # An exec stops every thread at once, whatever it is in the middle of. With -I and -S, the new
    # Python ignores the PYTHON* variables and site-packages.
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _DELETE_FOLDER, str(folder)])


def _read_requests(requests: queue.SimpleQueue[bytes], alive: queue.SimpleQueue[bool]) -> None:
    """Queue each job from standard input. Every line, even an empty one, renews the lease.

    `alive` is read by `_watch_lease`. True renews the lease, and False ends the agent.
    """
    for line in sys.stdin.buffer:
        alive.put(True)
        if line.strip():
            requests.put(line)
    alive.put(False)


def _watch_lease(alive: queue.SimpleQueue[bool], folder: Path) -> None:
    """End the agent when `alive` receives False, or receives nothing for the length of a lease."""
    with suppress(queue.Empty):
        while alive.get(timeout=relay.LEASE_S):
            pass
    _delete_folder_and_exit(folder)


def _serve(folder: Path, requests: queue.SimpleQueue[bytes], send: Callable[[bytes], None]) -> None:
    """Run the jobs one by one, each with the machine's cores locked, and send their replies."""

    def progress(step: str, detail: str = "", machine: str = "") -> None:
        send(b"progress " + json.dumps([step, detail]).encode())

    on_wait = partial(progress, "waiting for another measurement on its cores")
    state = None  # what the agent keeps from one job to the next
    while request := requests.get():
        core_locks = [f"core-{core}" for core in relay.cores()]
        with locks.hold(core_locks, on_wait):
            # This is imported under the locks, as its imports would disturb another measurement.
            from harness.cluster.jobs import AgentState

            if state is None:
                state = AgentState(folder, progress)
            reply = state.answer(request)
        send(reply)


def main() -> None:
    """Run the agent in the temporary folder that the second argument names."""
    folder = Path(sys.argv[2])  # the first argument is where `relay` has us import the harness from
    # Keep the real standard output for replies, and send whatever is printed to standard error.
    # File descriptor 1 is standard output, and 2 is standard error.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = queue.SimpleQueue[bytes]()
    alive = queue.SimpleQueue[bool]()  # True renews the lease, and False ends the agent
    signal.signal(signal.SIGTERM, lambda *_: alive.put(False))
    threading.Thread(target=_read_requests, args=(requests, alive), daemon=True).start()
    threading.Thread(target=_watch_lease, args=(alive, folder), daemon=True).start()

    def send(line: bytes) -> None:
        with suppress(OSError):  # the Dask worker has died, so our input closes too, which ends us
            replies.write(line + b"\n")
            replies.flush()

    try:
        _serve(folder, requests, send)
    except Exception:
        traceback.print_exc()
        os._exit(1)  # Python cannot shut down while a thread reads standard input
