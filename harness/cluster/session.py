"""The client's end of one agent: a thread that sends it jobs, and renews its lease.

The *client* is this process, in which the user started the run. An *agent* is the process that runs
its jobs on one of the cluster's machines, and is reached through the functions of `relay` in a Dask
worker there. The agent exits when its *lease* runs out, which is `relay.LEASE_S` after it last
heard from us. The *bundle* holds the options, data and source files that it needs.
"""

import json
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.cluster import relay
from harness.cluster.connection import ANSWER_S, Cluster, ClusterMachine, ConnectionLost
from harness.cluster.jobs import CaseReply, Job, R, reply_adapter
from harness.wire.errors import InputError

POLL_S = 1.0  # each poll costs the Dask worker about a millisecond, on the cores being measured
REJOIN_S = 10.0  # how long to wait for a lost machine: Dask's nanny restarts a worker in seconds
REJOIN_POLL_S = 0.5
TRANSFER_S = 60.0  # the time limit for one call that carries data
RENEW_EVERY_S = relay.LEASE_S / 5  # how often an idle agent's lease is renewed
RENEW_WAIT_S = 0.01  # a renewal expects no reply, so it hardly waits for one


class Session:
    """The client's connection to the agent on one machine, which it starts at the first job.

    `progress` is called with a step and a detail to show, such as "sending files" and "40%".

    `earlier_loss` is the error that ended this machine's previous session, if it had one. This
    session then begins by waiting for a Dask worker to appear on the same host and cores.
    """

    def __init__(
        self,
        cluster: Cluster,
        machine: ClusterMachine,
        bundle_file: Path,
        progress: Callable[[str, str], None],
        earlier_loss: ConnectionLost | None = None,
    ) -> None:
        self.cluster = cluster
        self.machine = machine
        self.bundle_file = bundle_file
        self.progress = progress
        self.earlier_loss = earlier_loss
        self.token = uuid.uuid4().hex
        """The name by which `relay` knows our agent."""
        self.worker = machine.workers[0]
        """The address of the Dask worker through which the agent is reached."""
        self.outputs_folder: Path | None = None
        """The folder for the files of --save-outputs. It must be set before a Measure job."""
        self.jobs: queue.SimpleQueue[tuple[Job[Any], Future[Any]] | None] = queue.SimpleQueue()
        """The submitted jobs with their futures. None wakes the thread, to notice `closing`."""
        self.closing = threading.Event()
        self.agent_started = False
        self.lost: ConnectionLost | None = None
        """The error with which the agent was lost. Every later job fails with it too."""
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def submit(self, job: Job[R]) -> Future[R]:
        """Queue a job. Its future fails with ConnectionLost, or InputError if it is refused."""
        future: Future[R] = Future()
        self.jobs.put((job, future))
        return future

    def close(self) -> None:
        """Ask the thread to stop the agent and end. To wait for that, join `thread`."""
        self.closing.set()
        self.jobs.put(None)

    def _serve(self) -> None:
        """Run jobs until the session closes, and renew the lease while there are none."""
        while not self.closing.is_set():
            try:
                submitted = self.jobs.get(timeout=RENEW_EVERY_S)
            except queue.Empty:
                self._renew_lease()
                continue
            if submitted:
                self._resolve(*submitted)
        self._stop_agent()

    def _renew_lease(self) -> None:
        """Send the agent an empty request, which keeps it alive. A failure is kept in `lost`."""
        if self.agent_started and not self.lost:
            try:
                self._exchange(b"", RENEW_WAIT_S)
            except ConnectionLost as error:
                self.lost = error
            except InputError:  # the session has just been closed, and must still stop its agent
                return

    def _resolve(self, job: Job[R], future: Future[R]) -> None:
        """Run a job, and put its reply or its error in `future`."""
        if self.lost:
            future.set_exception(self.lost)
            return
        try:
            future.set_result(self._run(job))
        except Exception as error:
            if isinstance(error, ConnectionLost):
                self.lost = error
            future.set_exception(error)

    def _stop_agent(self) -> None:
        """Stop the agent, unless it never started or was lost together with its Dask worker."""
        if not self.agent_started:
            return
        with suppress(ConnectionLost):  # its lease will then run out
            if not self.lost or self.worker in self.cluster.workers():
                self.cluster.call(self.worker, relay.stop, self.token)

    def _call(self, function: Any, *arguments: Any, limit_s: float = TRANSFER_S) -> Any:
        """Call a function of `relay` in the Dask worker, with our token as its first argument."""
        if self.closing.is_set():
            raise InputError("the run has ended")
        return self.cluster.call(self.worker, function, self.token, *arguments, limit_s=limit_s)

    def _wait_for_worker(self) -> str:
        """Return the address of a Dask worker on our host and cores, once there is one.

        Raise InputError if none appears within REJOIN_S, or if the session closes first.
        """
        deadline = time.monotonic() + REJOIN_S
        known_workers: set[str] = set()
        while not self.closing.wait(REJOIN_POLL_S) and time.monotonic() < deadline:
            workers = set(self.cluster.workers())
            if workers == known_workers:
                continue
            known_workers = workers
            machines, _ = self.cluster.find_machines()
            for machine in machines:
                if machine.host == self.machine.host and machine.cores == self.machine.cores:
                    return machine.workers[0]
        raise InputError(f"{self.earlier_loss}, and did not come back")

    def _start_agent(self) -> None:
        """Start the agent, and upload the bundle to it."""
        if self.earlier_loss:
            self.worker = self._wait_for_worker()
        self.agent_started = True
        self._call(relay.start, limit_s=ANSWER_S)
        total_bytes = self.bundle_file.stat().st_size
        with self.bundle_file.open("rb") as file:
            while chunk := file.read(relay.CHUNK_BYTES):
                self.progress("sending files", f"{file.tell() / total_bytes:.0%}")
                self._call(relay.upload, chunk)

    def _exchange(self, request: bytes, wait_s: float) -> tuple[bytes, bytes]:
        """Send the agent a request, and return its reply and its latest line of progress.

        An empty request only polls. The reply is empty if none comes within `wait_s` seconds. Raise
        ConnectionLost if the agent has ended.
        """
        reply, progress_line = self._call(relay.exchange, request, wait_s)
        if reply.startswith(b"ended "):
            raise ConnectionLost(reply.removeprefix(b"ended ").decode(errors="replace"))
        return bytes(reply), progress_line

    def _send_and_wait(self, request: bytes) -> bytes:
        """Send an encoded job, and show its progress until its reply comes."""
        reply, progress_line = self._exchange(request, POLL_S)
        while not reply:
            if progress_line:
                self.progress(*json.loads(progress_line.removeprefix(b"progress ")))
            reply, progress_line = self._exchange(b"", POLL_S)
        return reply

    def _run(self, job: Job[R]) -> R:
        """Run a job on the machine, download any outputs that it saved, and return its reply."""
        if not self.agent_started:
            self._start_agent()
        # The agent answers "done JSON" or "refused JSON".
        status, _, payload = self._send_and_wait(job.encode()).partition(b" ")
        if status == b"refused":
            raise InputError(json.loads(payload))
        # The JSON is parsed into the type that the job's `do` method returns.
        reply: R = reply_adapter(type(job).do).validate_json(payload)
        if isinstance(reply, CaseReply):
            for name in reply.outputs:
                self._download_output(Path(name).name)  # the file's name, without any folder
        return reply

    def _download_output(self, name: str) -> None:
        """Copy the agent's saved output file of this name into `outputs_folder`."""
        assert self.outputs_folder
        self.outputs_folder.mkdir(exist_ok=True)
        # The agent's folder of outputs has the same name as ours.
        remote_path = f"{self.outputs_folder.name}/{name}"
        with (self.outputs_folder / name).open("wb") as file:
            while chunk := self._call(relay.download, remote_path, file.tell()):
                file.write(chunk)
