"""What runs inside a Dask worker: starting an agent, and passing bytes to it and back.

Dask calls these by name, so the client's Python need not be the worker's. They run on the worker's
event loop, and so must not block.
"""

import asyncio
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import __version__

PACKAGE = Path(__file__).resolve().parent.parent
PARCEL, ERRORS = "parcel", "errors"
CHUNK_BYTES = 2**20
LEASE_S = 20.0  # an agent that hears nothing for this long ends
_START = "import sys; sys.path.insert(0, sys.argv[1]); import harness.cluster.agent as a; a.main()"


def release() -> str:
    """With a hash of the source, since two checkouts of one version may time in different ways."""
    digest = hashlib.sha256()
    for file in sorted(PACKAGE.rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text("utf-8").encode())
    return f"{__version__} ({digest.hexdigest()[:8]})"


def cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def greet() -> dict[str, Any]:
    """Every release must answer with its `release`."""
    name = host = socket.gethostname()
    with suppress(OSError):  # the containers of one host have their own names, and one kernel
        host = Path("/proc/sys/kernel/random/boot_id").read_text()
    whole = len(cores()) == os.cpu_count()
    return {"release": release(), "name": name, "host": host, "cores": cores(), "whole": whole}


def _environment(folder: Path) -> dict[str, str]:
    """Without what Dask's nanny sets for its own worker, such as the allocator's limits."""
    import dask

    dasks = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    own = {name: value for name, value in os.environ.items() if value != str(dasks.get(name))}
    return own | {"TMPDIR": str(folder)}


class Agent:
    def __init__(self, token: str, home: str) -> None:
        self.token, self.loop = token, asyncio.get_running_loop()
        self.folder = Path(tempfile.mkdtemp(prefix="harness-", dir=home)).resolve()
        self.replies: asyncio.Queue[bytes] = asyncio.Queue()
        self.progress, self.ended = b"", asyncio.Event()
        with (self.folder / ERRORS).open("wb") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(PACKAGE.parent), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=_environment(self.folder),
                start_new_session=True,  # it outlives a killed worker long enough to clear up
            )
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with suppress(RuntimeError), self.process.stdout as lines:  # the loop may have closed
            for line in lines:
                if line.startswith(b"progress "):
                    self.progress = line
                elif line.endswith(b"\n"):
                    self.loop.call_soon_threadsafe(self.replies.put_nowait, line)
            why = f"its agent ended with status {self.process.wait()}".encode()
            with suppress(OSError):
                why = b": ".join([why, *(self.folder / ERRORS).read_bytes().splitlines()[-1:]])
            shutil.rmtree(self.folder, ignore_errors=True)
            self.loop.call_soon_threadsafe(self._end, why)

    def _end(self, why: bytes) -> None:
        self.replies.put_nowait(b"ended " + why)
        self.ended.set()
        self.loop.call_later(LEASE_S, AGENTS.pop, self.token, None)

    def tell(self, line: bytes) -> None:
        """An empty line only renews its lease."""
        assert self.process.stdin
        with suppress(OSError, ValueError):  # it has ended, which the reply will show
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()


AGENTS: dict[str, Agent] = {}


async def start(token: str, dask_worker: Any) -> None:
    AGENTS[token] = Agent(token, dask_worker.local_directory)


async def upload(token: str, chunk: bytes) -> None:
    AGENTS[token].tell(b"")
    with (AGENTS[token].folder / PARCEL).open("ab") as file:
        file.write(chunk)


async def download(token: str, name: str, offset: int) -> bytes:
    AGENTS[token].tell(b"")
    with (AGENTS[token].folder / name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


async def exchange(token: str, request: bytes, wait_s: float) -> tuple[bytes, bytes]:
    """The reply, if there is one in time, and what the agent last said that it was doing."""
    if not (agent := AGENTS.get(token)):
        return b"ended its agent heard nothing from us for too long", b""
    if request:
        agent.progress = b""
    agent.tell(request)
    try:
        return await asyncio.wait_for(agent.replies.get(), wait_s), agent.progress
    except TimeoutError:
        return b"", agent.progress


async def stop(token: str) -> None:
    """Returns once its processes and files are gone."""
    if agent := AGENTS.get(token):
        assert agent.process.stdin
        with suppress(OSError):
            agent.process.stdin.close()
        await agent.ended.wait()
