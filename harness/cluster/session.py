"""The client's end of one agent: a thread that sends it jobs, and keeps its lease."""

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
from harness.cluster.connection import ANSWER_S, Cluster, Lost, Station
from harness.cluster.jobs import Delivery, Job, R, reply_form
from harness.wire.errors import InputError

POLL_S = 1.0  # each costs the Dask worker about a millisecond, on the cores being measured
RETURN_S = 10.0  # a nanny restarts its worker within a few seconds
TRANSFER_S = 60.0


class Session:
    """`returning` looks first for a new worker on the machine. `outputs` gets --save-outputs'."""

    def __init__(
        self,
        cluster: Cluster,
        station: Station,
        parcel: Path,
        progress: Callable[[str, str], None],
        returning: Lost | None = None,
    ) -> None:
        self.cluster, self.station, self.parcel, self.progress = cluster, station, parcel, progress
        self.token, self.worker, self.returning = uuid.uuid4().hex, station.workers[0], returning
        self.outputs: Path | None = None
        self.jobs: queue.SimpleQueue[tuple[Job[Any], Future[Any]] | None] = queue.SimpleQueue()
        self.closing, self.started = threading.Event(), False
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def ask(self, job: Job[R]) -> Future[R]:
        """It fails with Lost, or with the InputError for which the machine refuses."""
        reply: Future[R] = Future()
        self.jobs.put((job, reply))
        return reply

    def close(self) -> None:
        """Does not wait: join `thread` for that."""
        self.closing.set()
        self.jobs.put(None)

    def _serve(self) -> None:
        lost: Lost | None = None
        while not self.closing.is_set():
            try:
                asked = self.jobs.get(timeout=relay.LEASE_S / 5)
            except queue.Empty:
                try:
                    self._exchange(b"", 0.01) if self.started and not lost else None
                except Lost as error:
                    lost = error
                continue
            if asked:
                try:
                    if lost:
                        raise lost
                    asked[1].set_result(self._do(asked[0]))
                except Exception as error:
                    lost = error if isinstance(error, Lost) else None
                    asked[1].set_exception(error)
        if self.started:
            with suppress(Lost):  # its lease will then run out
                if not lost or self.worker in self.cluster.workers():
                    self.cluster.call(self.worker, relay.stop, self.token)

    def _call(self, function: Any, *arguments: Any, limit_s: float = TRANSFER_S) -> Any:
        if self.closing.is_set():
            raise InputError("the run has ended")
        return self.cluster.call(self.worker, function, self.token, *arguments, limit_s=limit_s)

    def _returned(self, lost: Lost) -> str:
        deadline, place = time.monotonic() + RETURN_S, (self.station.host, self.station.cores)
        seen: set[str] = set()
        while not self.closing.wait(0.5) and time.monotonic() < deadline:
            if (workers := set(self.cluster.workers())) != seen:
                seen = workers
                for each in self.cluster.stations()[0]:
                    if (each.host, each.cores) == place:
                        return each.workers[0]
        raise InputError(f"{lost}, and did not come back")

    def _start(self) -> None:
        if self.returning:
            self.worker = self._returned(self.returning)
        self.started = True
        self._call(relay.start, limit_s=ANSWER_S)
        with self.parcel.open("rb") as file:
            while chunk := file.read(relay.CHUNK_BYTES):
                self.progress("sending files", f"{file.tell() / self.parcel.stat().st_size:.0%}")
                self._call(relay.upload, chunk)

    def _exchange(self, line: bytes, wait_s: float) -> bytes:
        reply, doing = self._call(relay.exchange, line, wait_s)
        if reply.startswith(b"ended "):
            raise Lost(reply.removeprefix(b"ended ").decode(errors="replace"))
        if doing and wait_s == POLL_S and not reply:
            self.progress(*json.loads(doing.removeprefix(b"progress ")))
        return bytes(reply)

    def _do(self, job: Job[R]) -> R:
        if not self.started:
            self._start()
        line = job.line()
        while not (reply := self._exchange(line, POLL_S)):
            line = b""
        kind, _, text = reply.partition(b" ")
        if kind == b"refused":
            raise InputError(json.loads(text))
        found: R = reply_form(type(job).do).validate_json(text)
        for name in found.outputs if isinstance(found, Delivery) else ():
            self._fetch(Path(name).name)
        return found

    def _fetch(self, name: str) -> None:
        assert self.outputs
        self.outputs.mkdir(exist_ok=True)
        with (self.outputs / name).open("wb") as file:
            while chunk := self._call(relay.download, f"{self.outputs.name}/{name}", file.tell()):
                file.write(chunk)
