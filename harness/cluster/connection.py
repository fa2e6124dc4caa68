"""Reaching a scheduler, finding its machines, and calling the relay in one of their workers."""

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
from pathlib import Path
from typing import Any

from harness.analysis.grouping import grouped
from harness.cluster import relay
from harness.wire.errors import InputError

CONNECT_S = 4
ANSWER_S = 10.0
NOTICE_S = 1.0
INSTALL = 'pip install ".[cluster]" in a clone of the harness'


class Lost(Exception):
    """A machine can no longer be reached. It may come back."""


class SchedulerLost(Lost):
    pass


@dataclass(frozen=True)
class Station:
    """A machine: a host, with the cores that its Dask workers may use."""

    name: str
    host: str
    cores: tuple[int, ...]
    workers: tuple[str, ...]
    """Their addresses. Only the first is used, as they would share cores."""


def core_list(cores: tuple[int, ...]) -> str:
    """As taskset takes it: 0-3,8."""
    runs = grouped(enumerate(cores), lambda pair: pair[1] - pair[0]).values()
    return ",".join("-".join(map(str, dict.fromkeys([own[0][1], own[-1][1]]))) for own in runs)


def _cause(error: BaseException) -> str:
    return " ".join(re.sub(r"in <.*?>:", "", str(error)).split()).rstrip(".") or "no answer"


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def _wait(self, start: Callable[[], Awaitable[Any]], limit_s: float) -> Any:
        """The client's own blocking calls have no time limit."""

        async def within_the_loop() -> Any:
            return await start()

        return self.client.sync(within_the_loop, callback_timeout=limit_s)

    def workers(self) -> dict[str, str]:
        """By address, the name that each was given, if it was given one."""
        try:
            found = self._wait(lambda: self.client.scheduler.identity(n_workers=-1), CONNECT_S)
        except Exception:
            raise SchedulerLost("the scheduler no longer answers") from None
        names = {address: str(facts["name"]) for address, facts in found["workers"].items()}
        return {at: "" if n == at or n.isdecimal() else n for at, n in sorted(names.items())}

    def _run(self, worker: str, function: Any, *arguments: Any, limit_s: float = ANSWER_S) -> Any:
        """Not as a task: it waits behind nobody's work, and fails at once if its worker dies."""
        found = self._wait(lambda: self.client.run(function, *arguments, workers=[worker]), limit_s)
        return found[worker]

    def call(self, worker: str, function: Any, *arguments: Any, limit_s: float = ANSWER_S) -> Any:
        try:
            return self._run(worker, function, *arguments, limit_s=limit_s)
        except Exception as error:
            gone = self._has_gone(worker)
            raise Lost("its Dask worker has gone" if gone else _cause(error)) from None

    def _has_gone(self, worker: str) -> bool:
        """A call to a dead worker can fail a moment before the scheduler has noticed its death."""
        until = time.monotonic() + NOTICE_S
        while worker in self.workers():
            if time.monotonic() > until:
                return False
            time.sleep(NOTICE_S / 20)
        return True

    def _greet(self, worker: str, ours: str) -> dict[str, Any] | str:
        """Or why it cannot take part."""
        remedy = (
            f"run {INSTALL} at this release, in its Dask worker's environment, and restart that"
        )
        try:
            facts: dict[str, Any] = self._run(worker, relay.greet)
        except Exception as error:
            # Dask passes on only the text of an error in loading a function.
            if not (missing := re.search(r"No module named \W*harness(\.?)", str(error))):
                return f"its Dask worker does not answer: {_cause(error)}"
            return (
                f"it has {'a harness without --cluster' if missing[1] else 'no harness'}: {remedy}"
            )
        if facts["release"] != ours:
            return f"its harness is {facts['release']}, and this one is {ours}: {remedy}"
        return facts

    def stations(self) -> tuple[list[Station], dict[str, str]]:
        """The machines, and by name, why each other worker cannot take part."""
        names, ours = self.workers(), relay.release()
        with ThreadPoolExecutor(32) as pool:
            greeted = dict(zip(names, pool.map(lambda w: self._greet(w, ours), names), strict=True))
        able = {worker: facts for worker, facts in greeted.items() if not isinstance(facts, str)}
        unable = {names[w] or w: why for w, why in greeted.items() if isinstance(why, str)}
        found: dict[str, Station] = {}
        ordered = sorted(able, key=lambda w: (not names[w], names[w], able[w]["host"]))
        places = grouped(ordered, lambda w: (able[w]["host"], tuple(able[w]["cores"])))
        for (host, cores), workers in places.items():
            facts = able[workers[0]]
            own = facts["name"] + ("" if facts["whole"] else f"-cores-{core_list(cores)}")
            name = stem = re.sub(r"^\.|[^\w.-]+", "_", names[workers[0]] or own)[:100]  # a folder's
            while name.lower() in found:
                name = f"{stem}-{len(found) + 1}" if name == stem else f"{name}+"
            found[name.lower()] = Station(name, host, cores, tuple(workers))
        return sorted(found.values(), key=lambda each: each.name), unable


def _from_file(text: str) -> str:
    """Dask itself would wait for ever for a missing file."""
    if ":" in Path(text).name and not os.path.exists(text):
        return text.rstrip("/")
    try:
        return str(json.loads(Path(text).read_bytes())["address"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it holds no address"
        raise InputError(
            f"--cluster takes HOST:PORT or a scheduler file, and {text} is neither: {cause}"
        ) from None


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(f"--cluster needs Dask: run {INSTALL}") from None
    made: Future[Any] = Future()
    # One that failed to connect would hang at the exit, trying to close.
    closed_by_us = type("Client", (Client,), {"__del__": lambda self: None})

    def make() -> None:
        try:
            made.set_result(closed_by_us(address, timeout=CONNECT_S, set_as_default=False))
        except Exception as error:
            made.set_exception(error)

    # Dask's timeout does not cover a port that accepts and then says nothing.
    threading.Thread(target=make, daemon=True).start()
    try:
        return made.result(CONNECT_S + 2)
    except Exception as error:
        cause = _cause(error.__cause__ or error)
        raise InputError(f"no Dask scheduler answers at {address}: {cause}") from None


@contextmanager
def connect(cluster: Any) -> Iterator[Cluster]:
    """A Client that is given stays open."""
    if not isinstance(cluster, (str, os.PathLike)):
        yield Cluster(cluster)
        return
    client = _client(_from_file(os.fspath(cluster)))
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL)  # a lost connection is ours to explain
    try:
        yield Cluster(client)
    finally:
        with suppress(Exception):
            client.close(timeout=2)
        log.setLevel(level)
