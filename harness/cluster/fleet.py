"""Giving jobs to a cluster's machines, and going on without those that drop out."""

import pickle
import queue
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.cluster.connection import ANSWER_S, Cluster, Lost, SchedulerLost, connect
from harness.cluster.jobs import Delivery, Job, Measure, Prepare, R
from harness.cluster.parcel import pack
from harness.cluster.session import Session
from harness.commands.publish import uninterrupted
from harness.planning.experiment import Experiment
from harness.run.discovery import Progress
from harness.wire.errors import InputError

TRIES = 2  # of a case, so that one which kills its machine does not go on to kill them all
RETURNS = 3
TICK_S = 0.25


class Fleet:
    """Its methods are for one thread."""

    def __init__(self, cluster: Cluster, parcel: Path, progress: Progress) -> None:
        self.cluster, self.parcel, self.progress = cluster, parcel, progress
        found, self.left_out = cluster.stations()
        if not found and not self.left_out:
            raise InputError("the scheduler has no workers: start one with `dask worker ADDRESS`")
        self.stations = {each.name: each for each in found}
        self.opened: list[Session] = []
        self.sessions: dict[str, Session] = {}
        self.events: queue.SimpleQueue[Callable[[], None] | tuple[str, Future[Any]]]
        self.events = queue.SimpleQueue()
        for name in self.stations:
            self._open(name)

    def _open(self, name: str, returning: Lost | None = None) -> None:
        def progress(step: str, detail: str) -> None:
            self.events.put(partial(self.progress, step, detail, name))

        session = Session(self.cluster, self.stations[name], self.parcel, progress, returning)
        self.sessions[name] = session
        self.opened.append(session)

    def _send(self, name: str, job: Job[Any]) -> None:
        reply = self.sessions[name].ask(job)
        reply.add_done_callback(lambda _: self.events.put((name, reply)))

    def _reply(self) -> tuple[str, Future[Any]] | None:
        try:
            event = self.events.get(timeout=TICK_S)
        except queue.Empty:
            return None
        return event() if callable(event) else event

    def release(self, name: str, why: str | None = None) -> None:
        self.sessions.pop(name).close()
        self.progress(f"left out: {why}" if why else "finished", "", name)
        if why:
            self.left_out[name] = why

    def ask(self, jobs: Mapping[str, Job[R]]) -> dict[str, R]:
        """The machines' replies, less those of any that must be left out."""
        for name, job in jobs.items():
            self._send(name, job)
        waiting, found = set(jobs), {}
        while waiting:
            if event := self._reply():
                waiting.remove(name := event[0])
                try:
                    found[name] = event[1].result()
                except (Lost, InputError) as error:
                    self.release(name, str(error))
        if not self.sessions:
            raise InputError(f"no machine can run this. {self.reasons()}")
        return {name: found[name] for name in jobs if name in found}

    def reasons(self) -> str:
        alike = grouped(sorted(self.left_out), self.left_out.__getitem__)
        return " ".join(f"{listed(names)}: {why}." for why, names in alike.items())

    def measure(
        self,
        queues: Mapping[str, deque[str]],
        title: Callable[[str, str], str],
        outputs: Callable[[str], Path],
        again: Callable[[str], Prepare],
    ) -> Iterator[tuple[str, Delivery] | None]:
        """Each case as it comes home, and None now and then. Machines may share a queue."""
        idle, tries, returns = list(self.sessions), Counter[tuple[int, str]](), Counter[str]()
        measuring: dict[str, str] = {}
        returning: set[str] = set()
        while True:
            for name in idle[:]:
                if queues[name]:
                    idle.remove(name)
                    measuring[name] = queues[name].popleft()
                    self.progress(title(name, measuring[name]), "", name)
                    self.sessions[name].outputs = outputs(name)
                    self._send(name, Measure(measuring[name]))
            if not measuring and not any(queues[name] for name in returning):
                return
            if not (event := self._reply()):
                yield None
                continue
            (name, reply), case = event, measuring.pop(event[0], None)
            returning.discard(name)
            try:
                found = reply.result()
            except (Lost, InputError) as error:
                if case:
                    tries[id(queues[name]), case] += 1
                    queues[name].extendleft([case] * (tries[id(queues[name]), case] < TRIES))
                self.release(name, str(error))
                returns[name] += 1
                if type(error) is Lost and returns[name] <= RETURNS:
                    self._open(name, error)
                    self._send(name, again(name))
                    returning.add(name)
                continue
            idle.append(name)
            if case:
                if not queues[name]:
                    self.progress("finished", "", name)
                yield name, found
            else:
                del self.left_out[name]

    def close(self) -> None:
        """An agent that cannot be reached ends by itself, as its lease runs out."""
        for session in self.opened:
            session.close()
        deadline = time.monotonic() + ANSWER_S
        for session in self.opened:
            session.thread.join(max(deadline - time.monotonic(), 0))


@contextmanager
def fleet_for(cluster: Any, experiment: Experiment, progress: Progress) -> Iterator[Fleet]:
    """Nothing of ours is left on the machines after the context."""
    parcel = pack(experiment)
    with connect(cluster) as connected, tempfile.TemporaryDirectory(prefix="harness-") as folder:
        with (packed := Path(folder, "parcel")).open("wb") as file:
            pickle.dump(parcel, file, protocol=5)
        try:
            fleet = Fleet(connected, packed, progress)
        except SchedulerLost as error:
            raise InputError(str(error)) from None
        try:
            yield fleet
        finally:
            with uninterrupted():
                fleet.close()
