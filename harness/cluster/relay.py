"""What runs inside a Dask worker: starting an agent, and passing bytes to it and back.

Dask calls these functions by name, so the client's Python need not be the Dask worker's. They run
on its event loop, and so must not block. A `token` is the random string that identifies one agent.

The *client* is the process in which the user started the run. An *agent* is a child process of the
Dask worker that runs one client's jobs. It exits when its *lease* runs out, which is LEASE_S after
the last line that it was sent. The *bundle* holds the options, data and source files that it needs.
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

PACKAGE = Path(__file__).resolve().parent.parent  # the folder of the `harness` package
# The names of two files in the agent's folder. The second receives its standard error.
BUNDLE_FILE = "bundle"
ERRORS_FILE = "errors"
CHUNK_BYTES = 2**20  # how much of a file one call uploads or downloads
LEASE_S = 20.0  # an agent that hears nothing for this long ends
# The agent's program. Its arguments are the folder to import the harness from, and its own folder.
_START = "import sys; sys.path.insert(0, sys.argv[1]); import harness.cluster.agent as a; a.main()"


def release() -> str:
    """Return the harness's version with a hash of its source.

    The hash is there because two checkouts of one version may time in different ways.
    """
    digest = hashlib.sha256()
    for file in sorted(PACKAGE.rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text("utf-8").encode())
    return f"{__version__} ({digest.hexdigest()[:8]})"


def cores() -> list[int]:
    """Return the numbers of the cores that this process may use, in order."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def greet() -> dict[str, Any]:
    """Describe this Dask worker's machine to the client.

    Releases recognise each other by this function, so its name and its reply's keys must not
    change. "name" is the host's name, "host" identifies the host across its containers, and "whole"
    says whether "cores" are all that the host has.
    """
    name = host = socket.gethostname()
    with suppress(OSError):  # the containers of one host have their own names, and one kernel
        host = Path("/proc/sys/kernel/random/boot_id").read_text()
    whole = len(cores()) == os.cpu_count()
    return {"release": release(), "name": name, "host": host, "cores": cores(), "whole": whole}


def _environment(folder: Path) -> dict[str, str]:
    """Return the agent's environment: ours, without what Dask sets, such as allocator limits."""
    import dask

    set_by_dask = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    kept = {name: text for name, text in os.environ.items() if text != str(set_by_dask.get(name))}
    return kept | {"TMPDIR": str(folder)}


class AgentProcess:
    """The Dask worker's handle on one agent: its process, its folder and its unread replies."""

    def __init__(self, token: str, parent_folder: str) -> None:
        self.token = token
        self.loop = asyncio.get_running_loop()
        self.folder = Path(tempfile.mkdtemp(prefix="harness-", dir=parent_folder)).resolve()
        self.replies: asyncio.Queue[bytes] = asyncio.Queue()
        self.progress = b""
        """The last "progress" line of the current job."""
        self.ended = asyncio.Event()
        with (self.folder / ERRORS_FILE).open("wb") as errors:
            # -P keeps the working folder off the agent's sys.path.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(PACKAGE.parent), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=_environment(self.folder),
                start_new_session=True,  # it outlives a killed worker long enough to clear up
            )
        threading.Thread(target=self._read_output, daemon=True).start()

    def _read_output(self) -> None:
        """Pass the agent's lines to the event loop until it exits, and then delete its folder."""
        assert self.process.stdout
        with suppress(RuntimeError), self.process.stdout as lines:  # the loop may have closed
            for line in lines:
                if line.startswith(b"progress "):
                    self.progress = line
                elif line.endswith(b"\n"):  # a partial line means that the agent died mid-write
                    self.loop.call_soon_threadsafe(self.replies.put_nowait, line)
            reason = f"its agent ended with status {self.process.wait()}".encode()
            with suppress(OSError):
                error_lines = (self.folder / ERRORS_FILE).read_bytes().splitlines()
                if error_lines:
                    reason += b": " + error_lines[-1]
            shutil.rmtree(self.folder, ignore_errors=True)
            self.loop.call_soon_threadsafe(self._mark_ended, reason)

    def _mark_ended(self, reason: bytes) -> None:
        """Queue an "ended" reply, and forget the agent once the client has had time to read it."""
        self.replies.put_nowait(b"ended " + reason)
        self.ended.set()
        self.loop.call_later(LEASE_S, AGENTS.pop, self.token, None)

    def send(self, line: bytes) -> None:
        """Write a line to the agent. An empty line only renews its lease."""
        assert self.process.stdin
        with suppress(OSError, ValueError):  # it has ended, which the reply will show
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()


AGENTS: dict[str, AgentProcess] = {}
"""This Dask worker's agents, by token."""


async def start(token: str, dask_worker: Any) -> None:
    """Start an agent. Dask itself supplies the argument that is called `dask_worker`."""
    AGENTS[token] = AgentProcess(token, dask_worker.local_directory)


async def upload(token: str, chunk: bytes) -> None:
    """Append a chunk to the agent's bundle file, and renew its lease."""
    AGENTS[token].send(b"")
    with (AGENTS[token].folder / BUNDLE_FILE).open("ab") as file:
        file.write(chunk)


async def download(token: str, name: str, offset: int) -> bytes:
    """Return a chunk of a file in the agent's folder, empty at the end, and renew its lease."""
    AGENTS[token].send(b"")
    with (AGENTS[token].folder / name).open("rb") as file:
        file.seek(offset)
        return file.read(CHUNK_BYTES)


async def exchange(token: str, request: bytes, wait_s: float) -> tuple[bytes, bytes]:
    """Send the agent a job, and return its reply and its last "progress" line.

    An empty `request` only polls. The reply is empty if none comes within `wait_s` seconds. If the
    agent has exited, the reply is "ended " and the reason.
    """
    if not (agent := AGENTS.get(token)):  # it ended, and has since been forgotten
        return b"ended its agent heard nothing from us for too long", b""
    if request:
        agent.progress = b""
    agent.send(request)
    try:
        return await asyncio.wait_for(agent.replies.get(), wait_s), agent.progress
    except TimeoutError:
        return b"", agent.progress


async def stop(token: str) -> None:
    """Stop an agent, and return once its processes and files are gone."""
    if agent := AGENTS.get(token):
        assert agent.process.stdin
        with suppress(OSError):
            agent.process.stdin.close()
        await agent.ended.wait()
