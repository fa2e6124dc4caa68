"""Giving jobs to a cluster's machines, and going on without those that drop out.

On each machine, a process called the *agent* runs the jobs. A *session* is our connection to one
agent, with a thread of its own. The *bundle* holds the options, data and source files that every
agent needs. A *case* is a workload at one size, such as matmul:256, and is given by that text.
"""

import pickle
import queue
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.cluster.bundle import pack
from harness.cluster.connection import ANSWER_S, Cluster, ConnectionLost, SchedulerLost, connect
from harness.cluster.jobs import CaseReply, Job, Measure, Prepare, R
from harness.cluster.session import Session
from harness.commands.publish import uninterrupted
from harness.planning.experiment import Experiment
from harness.run.context import Progress
from harness.wire.errors import InputError

MAX_TRIES = 2  # of one case, so that a case which kills its machine does not kill them all
MAX_REJOINS = 3  # how many times one machine may come back after it was lost
TICK_S = 0.25  # the longest wait for an event, after which the results get a chance to be saved

FinishedJob = tuple[str, Future[Any]]
"""A machine's name, and the future that holds its reply or its error."""


@dataclass
class _Schedule:
    """The state of `MachinePool.measure`. Machines appear in it by name."""

    queues: Mapping[str, deque[str]]
    """The cases that each machine has left. Several machines may share one queue."""
    idle: list[str]
    """The machines that are ready for a case."""
    measuring: dict[str, str] = field(default_factory=dict)
    """The case that each busy machine has."""
    rejoining: set[str] = field(default_factory=set)
    """The lost machines that we are waiting for."""
    losses: Counter[str] = field(default_factory=Counter)
    """How many times each machine has dropped out."""
    failed_tries: Counter[tuple[int, str]] = field(default_factory=Counter)
    """How many times each case has failed, by the `id` of its queue and the case.

    Machines that share a queue thus share the count, and the others each have their own."""

    def is_finished(self) -> bool:
        """Return whether no case is running, and none waits for a machine that may come back."""
        return not self.measuring and not any(self.queues[name] for name in self.rejoining)

    def retry(self, name: str, case: str) -> None:
        """Put a failed case back at the front of the machine's queue, if it has tries left."""
        cases = self.queues[name]
        self.failed_tries[id(cases), case] += 1
        if self.failed_tries[id(cases), case] < MAX_TRIES:
            cases.appendleft(case)


class MachinePool:
    """The machines of one run, with a session for each one that is still taking part.

    Call its methods from one thread only. The sessions' threads reach that one through `events`.
    """

    def __init__(self, cluster: Cluster, bundle_file: Path, progress: Progress) -> None:
        self.cluster = cluster
        self.bundle_file = bundle_file
        self.progress = progress
        machines, left_out = cluster.find_machines()
        if not machines and not left_out:
            raise InputError("the scheduler has no workers: start one with `dask worker ADDRESS`")
        self.machines = {machine.name: machine for machine in machines}
        self.left_out = left_out
        """Why each machine that takes no part was left out, by name."""
        self.sessions: dict[str, Session] = {}
        """The session of each machine that takes part, by name."""
        self.all_sessions: list[Session] = []
        """Every session that was opened, closed ones too, so that `close` can wait for them."""
        self.events = queue.SimpleQueue[Callable[[], None] | FinishedJob]()
        """Finished jobs, and calls that update the progress line."""
        for name in self.machines:
            self._open_session(name)

    def _open_session(self, name: str, earlier_loss: ConnectionLost | None = None) -> None:
        """Open a session. `earlier_loss` is what ended the machine's last one, if it had one."""

        def progress(step: str, detail: str) -> None:
            self.events.put(partial(self.progress, step, detail, name))

        machine = self.machines[name]
        session = Session(self.cluster, machine, self.bundle_file, progress, earlier_loss)
        self.sessions[name] = session
        self.all_sessions.append(session)

    def _submit(self, name: str, job: Job[Any]) -> None:
        """Give a machine a job. When it finishes, a FinishedJob appears in `events`."""
        future = self.sessions[name].submit(job)
        future.add_done_callback(lambda _: self.events.put((name, future)))

    def _poll(self) -> FinishedJob | None:
        """Wait up to TICK_S for one event, and return it if it is a finished job.

        A progress update is shown at once. After that, or after a timeout, None is returned.
        """
        try:
            event = self.events.get(timeout=TICK_S)
        except queue.Empty:
            return None
        if callable(event):
            event()
            return None
        return event

    def release(self, name: str, reason: str | None = None) -> None:
        """Close a machine's session. With a reason, record the machine as left out."""
        self.sessions.pop(name).close()
        self.progress(f"left out: {reason}" if reason else "finished", "", name)
        if reason:
            self.left_out[name] = reason

    def run_jobs(self, jobs: Mapping[str, Job[R]]) -> dict[str, R]:
        """Run one job on each named machine, all at once, and return the replies by name.

        A machine that is lost or refuses its job is left out. Raise InputError if none remains.
        """
        for name, job in jobs.items():
            self._submit(name, job)
        waiting = set(jobs)
        replies = {}
        while waiting:
            finished = self._poll()
            if finished is None:
                continue
            name, future = finished
            waiting.remove(name)
            try:
                replies[name] = future.result()
            except (ConnectionLost, InputError) as error:
                self.release(name, str(error))
        if not self.sessions:
            raise InputError(f"no machine can run this. {self._describe_left_out()}")
        return {name: replies[name] for name in jobs if name in replies}

    def _describe_left_out(self) -> str:
        by_reason = grouped(sorted(self.left_out), lambda name: self.left_out[name])
        return " ".join(f"{listed(names)}: {reason}." for reason, names in by_reason.items())

    def measure(
        self,
        queues: Mapping[str, deque[str]],
        title: Callable[[str, str], str],
        outputs_folder: Callable[[str], Path],
        rejoin_job: Callable[[str], Prepare],
    ) -> Iterator[tuple[str, CaseReply] | None]:
        """Measure the queued cases, and yield the machine's name and its reply as each finishes.

        None is yielded while waiting, so that the consumer can do other work. `queues` holds each
        machine's cases, and machines may share a queue. The callbacks take a machine's name:
        `title` also takes a case and gives its progress line, `outputs_folder` gives the folder
        for --save-outputs, and `rejoin_job` gives the job that readies a machine after a loss.
        """
        schedule = _Schedule(queues, idle=list(self.sessions))
        while True:
            self._start_cases(schedule, title, outputs_folder)
            if schedule.is_finished():
                return
            finished = self._poll()
            if finished is None:
                yield None
                continue
            name, future = finished
            case = schedule.measuring.pop(name, None)  # None if the job was a rejoin_job
            schedule.rejoining.discard(name)
            try:
                reply = future.result()
            except (ConnectionLost, InputError) as error:
                if case:
                    schedule.retry(name, case)
                self._handle_dropout(schedule, name, error, rejoin_job)
                continue
            schedule.idle.append(name)
            if case:
                if not queues[name]:
                    self.progress("finished", "", name)
                yield name, reply
            else:
                del self.left_out[name]  # the lost machine has come back

    def _start_cases(
        self,
        schedule: _Schedule,
        title: Callable[[str, str], str],
        outputs_folder: Callable[[str], Path],
    ) -> None:
        """Give each idle machine the next case of its queue, if there is one."""
        for name in list(schedule.idle):
            if not schedule.queues[name]:
                continue
            case = schedule.queues[name].popleft()
            schedule.idle.remove(name)
            schedule.measuring[name] = case
            self.progress(title(name, case), "", name)
            self.sessions[name].outputs_folder = outputs_folder(name)
            self._submit(name, Measure(case))

    def _handle_dropout(
        self, schedule: _Schedule, name: str, error: Exception, rejoin_job: Callable[[str], Prepare]
    ) -> None:
        """Leave out a machine whose job failed, and start waiting for it if it may come back."""
        self.release(name, str(error))
        schedule.losses[name] += 1
        # Not isinstance: SchedulerLost is a ConnectionLost too, but nothing comes back after it.
        if type(error) is ConnectionLost and schedule.losses[name] <= MAX_REJOINS:
            self._open_session(name, error)
            self._submit(name, rejoin_job(name))
            schedule.rejoining.add(name)

    def close(self) -> None:
        """Stop the agents. One that cannot be reached ends by itself, after `relay.LEASE_S`."""
        for session in self.all_sessions:
            session.close()
        deadline = time.monotonic() + ANSWER_S
        for session in self.all_sessions:
            session.thread.join(max(deadline - time.monotonic(), 0))


@contextmanager
def open_pool(cluster: Any, experiment: Experiment, progress: Progress) -> Iterator[MachinePool]:
    """Connect to a cluster's machines. Nothing of ours is left on them after the context.

    `cluster` is a scheduler's address, a scheduler file or a Dask Client. `experiment` is what to
    run, from which the bundle is packed.
    """
    bundle = pack(experiment)
    with connect(cluster) as connected, tempfile.TemporaryDirectory(prefix="harness-") as folder:
        bundle_file = Path(folder, "bundle")
        with bundle_file.open("wb") as file:
            pickle.dump(bundle, file, protocol=5)
        try:
            pool = MachinePool(connected, bundle_file, progress)
        except SchedulerLost as error:
            raise InputError(str(error)) from None
        try:
            yield pool
        finally:
            with uninterrupted():
                pool.close()
