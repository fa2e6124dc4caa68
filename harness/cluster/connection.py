"""Reaching a scheduler, finding its machines, and calling the relay in one of their workers.

The scheduler and the workers are Dask's, and a `worker` argument is a Dask worker's address. The
*relay* is the module of ours whose functions Dask runs inside a worker. A *greeting* is a worker's
description of its machine and of its release of the harness.
"""

import asyncio
import json
import logging
import os
import re
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.analysis.grouping import grouped
from harness.cluster import relay
from harness.wire.errors import InputError

CONNECT_S = 4  # the time limit for an answer from the scheduler
ANSWER_S = 10.0  # the default time limit for a call to a Dask worker
NOTICE_S = 1.0  # how long the scheduler is given to notice that a Dask worker has died
GREETING_THREADS = 32  # how many Dask workers are greeted at once
MAX_NAME_LENGTH = 100  # in characters, of a machine's name, which also names its folder
INSTALL = 'pip install ".[cluster]" in a clone of the harness'

Greeting = dict[str, Any]
"""A Dask worker's reply to `relay.greet`."""


class ConnectionLost(Exception):
    """A machine can no longer be reached. It may come back."""


class SchedulerLost(ConnectionLost):
    """The scheduler can no longer be reached, so no machine can come back."""


@dataclass(frozen=True)
class ClusterMachine:
    """A machine: a host, with the cores that its Dask workers may use."""

    name: str
    host: str
    """An identifier of the host, which all of the host's containers share."""
    cores: tuple[int, ...]
    workers: tuple[str, ...]
    """The addresses of its Dask workers. Only the first is used, as they would share cores."""


def core_list(cores: tuple[int, ...]) -> str:
    """Format sorted core numbers as taskset takes them, such as "0-3,8"."""
    ranges: list[list[int]] = []
    for core in cores:
        if ranges and core == ranges[-1][-1] + 1:
            ranges[-1].append(core)
        else:
            ranges.append([core])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)


def _cause(error: BaseException) -> str:
    """Return an error's message on one line, without the reprs of Dask's connections."""
    message = re.sub(r"in <.*?>:", "", str(error))
    return " ".join(message.split()).rstrip(".") or "no answer"


class Cluster:
    """A wrapper of a Dask Client in which every call has a time limit."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def _wait(self, start: Callable[[], Awaitable[Any]], limit_s: float) -> Any:
        """Await `start()` on the Client's event loop, since its blocking calls have no limit."""

        async def within_the_loop() -> Any:
            return await start()

        return self.client.sync(within_the_loop, callback_timeout=limit_s)

    def workers(self) -> dict[str, str]:
        """Return each Dask worker's name by its address, or "" if the user did not name it."""
        try:
            # n_workers=-1 asks for all of the workers.
            identity = self._wait(lambda: self.client.scheduler.identity(n_workers=-1), CONNECT_S)
        except Exception:
            raise SchedulerLost("the scheduler no longer answers") from None
        names = {}
        for address in sorted(identity["workers"]):
            name = str(identity["workers"][address]["name"])
            is_default = name == address or name.isdecimal()
            names[address] = "" if is_default else name
        return names

    def _run(self, worker: str, function: Any, *arguments: Any, limit_s: float = ANSWER_S) -> Any:
        """Call a function in a Dask worker, and let Dask's errors through."""
        # Unlike a task, `Client.run` waits behind nobody's work, and fails at once if the Dask
        # worker dies.
        start = partial(self.client.run, function, *arguments, workers=[worker])
        return self._wait(start, limit_s)[worker]

    def call(self, worker: str, function: Any, *arguments: Any, limit_s: float = ANSWER_S) -> Any:
        """Call a function in the Dask worker at this address. Any failure is a ConnectionLost."""
        try:
            return self._run(worker, function, *arguments, limit_s=limit_s)
        except Exception as error:
            reason = "its Dask worker has gone" if self._has_gone(worker) else _cause(error)
            raise ConnectionLost(reason) from None

    def _has_gone(self, worker: str) -> bool:
        """Return whether the scheduler drops this Dask worker within NOTICE_S."""
        # A call to a dead worker can fail a moment before the scheduler has noticed its death.
        deadline = time.monotonic() + NOTICE_S
        while worker in self.workers():
            if time.monotonic() > deadline:
                return False
            time.sleep(NOTICE_S / 20)
        return True

    def _greet(self, worker: str, our_release: str) -> Greeting | str:
        """Return a Dask worker's greeting, or else the reason why it cannot take part."""
        remedy = (
            f"run {INSTALL} at this release, in its Dask worker's environment, and restart that"
        )
        try:
            greeting: Greeting = self._run(worker, relay.greet)
        except Exception as error:
            # Dask passes on only the text of an error in loading a function.
            missing = re.search(r"No module named \W*harness(\.?)", str(error))
            if not missing:
                return f"its Dask worker does not answer: {_cause(error)}"
            if missing[1]:  # a dot follows, so only a submodule is missing
                return f"it has a harness without --cluster: {remedy}"
            return f"it has no harness: {remedy}"
        if greeting["release"] != our_release:
            return f"its harness is {greeting['release']}, and this one is {our_release}: {remedy}"
        return greeting

    def find_machines(self) -> tuple[list[ClusterMachine], dict[str, str]]:
        """Return the usable machines, and the reason why each other Dask worker is left out.

        The reasons are keyed by the Dask worker's name, or by its address if it has none.
        """
        names = self.workers()
        greet = partial(self._greet, our_release=relay.release())
        with ThreadPoolExecutor(GREETING_THREADS) as threads:
            replies = list(threads.map(greet, names))
        greetings, left_out = {}, {}
        for address, reply in zip(names, replies, strict=True):
            if isinstance(reply, str):
                left_out[names[address] or address] = reply
            else:
                greetings[address] = reply
        return _group_into_machines(greetings, names), left_out


def _group_into_machines(
    greetings: dict[str, Greeting], names: dict[str, str]
) -> list[ClusterMachine]:
    """Return one machine for the Dask workers that share a host and cores, sorted by name.

    Both arguments are keyed by the Dask workers' addresses.
    """

    def named_first(address: str) -> tuple[bool, str, str]:
        """Sort the workers that the user named first, so that a machine takes such a name."""
        return not names[address], names[address], greetings[address]["host"]

    def host_and_cores(address: str) -> tuple[str, tuple[int, ...]]:
        return greetings[address]["host"], tuple(greetings[address]["cores"])

    machines = []
    taken: set[str] = set()
    groups = grouped(sorted(greetings, key=named_first), host_and_cores)
    for (host, cores), addresses in groups.items():
        greeting = greetings[addresses[0]]
        default_name = greeting["name"]  # the host's name
        if not greeting["whole"]:  # the worker may use only some of the host's cores
            default_name += f"-cores-{core_list(cores)}"
        name = _unique_folder_name(names[addresses[0]] or default_name, taken)
        taken.add(name.lower())
        machines.append(ClusterMachine(name, host, cores, tuple(addresses)))
    return sorted(machines, key=lambda machine: machine.name)


def _unique_folder_name(wanted: str, taken: set[str]) -> str:
    """Return a name like `wanted` that suits a folder, and whose lower case is not in `taken`."""
    # Replace a leading dot, and anything but letters, digits, "_", "." and "-".
    name = re.sub(r"^\.|[^\w.-]+", "_", wanted)[:MAX_NAME_LENGTH]
    if name.lower() in taken:
        name = f"{name}-{len(taken) + 1}"
    while name.lower() in taken:
        name += "+"
    return name


def _scheduler_address(text: str) -> str:
    """Return the address that --cluster gives, directly or in a scheduler file.

    The file is read here because Dask would wait for ever for a missing one.
    """
    if ":" in Path(text).name and not os.path.exists(text):  # it is HOST:PORT
        return text.rstrip("/")
    try:
        return str(json.loads(Path(text).read_bytes())["address"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it holds no address"
        raise InputError(
            f"--cluster takes HOST:PORT or a scheduler file, and {text} is neither: {cause}"
        ) from None


def _open_client(address: str) -> Any:
    """Return a Dask Client that is connected to `address`, or raise InputError."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"--cluster needs Dask: run {INSTALL}") from None
    connecting: Future[Any] = Future()
    # Disable __del__, in which a Client that failed to connect would hang when Python exits.
    client_class = type("Client", (Client,), {"__del__": lambda self: None})

    def open_client() -> None:
        try:
            connecting.set_result(client_class(address, timeout=CONNECT_S, set_as_default=False))
        except Exception as error:
            connecting.set_exception(error)

    # Dask's timeout does not cover a port that accepts and then says nothing.
    threading.Thread(target=open_client, daemon=True).start()
    try:
        return connecting.result(CONNECT_S + 2)  # a little longer, so that Dask's error comes first
    except Exception as error:
        cause = _cause(error.__cause__ or error)
        raise InputError(f"no Dask scheduler answers at {address}: {cause}") from None


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Drop what a client logs, at some time after it is closed, if it was trying to reconnect."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


@contextmanager
def connect(cluster: Any) -> Iterator[Cluster]:
    """Connect to an address or a scheduler file, or wrap the caller's Client, which stays open."""
    if not isinstance(cluster, (str, os.PathLike)):
        yield Cluster(cluster)
        return
    client = _open_client(_scheduler_address(os.fspath(cluster)))
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL)  # a lost connection is ours to explain
    logging.getLogger("distributed.client").addFilter(_is_no_cancellation)
    try:
        yield Cluster(client)
    finally:
        with suppress(Exception):
            client.close(timeout=2)
        log.setLevel(level)
