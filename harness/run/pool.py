"""The pool that holds a run's workers, runs jobs on them side by side, and ends them all.

A "contender" is a framework under test, and a "worker" is a process that runs one. A "case" is one
problem to time. A "cell" is one case run by one contender with one choice of device, dtype and so
on. An "implementation" is one of several ways in which a contender computes a case.

On the CPU, a worker forks a "template" once it has imported its framework. The "timing processes",
in which cells are timed, are forks of that template. `accept` is a function with which the user
decides whether a result is close enough to the right one.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from harness.model.results import Settings
from harness.planning.contenders import ContenderSpec
from harness.run import gpus
from harness.run.in_caller import InCaller, OtherThreads
from harness.run.machine import physical_cores, usable_cores
from harness.run.process import HelperProcess, Process, ask_once
from harness.run.worker_handle import CallerWorker, Worker, WorkerKey
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import R
from harness.wire.observations import Peaks

DEFAULT_TIMEOUT_S = 120.0
# An import is allowed at least this long: a short --timeout is meant for calls.
IMPORT_S = 30.0
T = TypeVar("T")


class Pool:
    """The workers of one run. Leaving it as a context manager ends every process of the run."""

    def __init__(self, scratch: Path, log: Path | None, settings: Settings) -> None:
        """`scratch` is a folder for arrays, and `log` a file for what workers print, or None."""
        self.scratch = scratch.absolute()  # an adapter may change its working folder
        self.log = log
        self.settings = settings
        self.threads = settings.threads[0]
        """The thread count for workers that do general jobs, such as looking for GPUs."""
        self.call_limit_s = settings.timeout or DEFAULT_TIMEOUT_S
        """The longest that one call may take."""
        self.start_limit_s = max(self.call_limit_s, IMPORT_S)
        """The longest that an import may take."""
        self.hidden_values: dict[str, str] = {}
        """The values of --env that may be secrets, each with the hash to show in its place."""

        self.workers: dict[WorkerKey, Worker] = {}
        self.helper = HelperProcess()
        """The process that runs the user's `accept` function."""
        self._timed_importers: dict[WorkerKey, Worker] = {}
        """The workers that `start_single_cell_workers` started alone, by key without its cell."""

        # Work in the process that called `harness.compare`. `placing.py` decides on it by case.
        self.in_caller_reason: str | None = None
        """Why the current case runs in the caller's process, or None if it runs in workers."""
        self.accept_in_caller = False
        """Whether the user's `accept` function cannot be sent, and so runs in the caller."""
        self.callers_threads = OtherThreads()
        self._caller_workers: dict[WorkerKey, Worker] = {}

        # Every process of the run: workers, templates and timing processes.
        self._processes: list[Process] = []
        self._processes_lock = threading.Lock()
        self._ended_cpu_s = 0.0
        """The CPU time of the processes that have ended and left that list."""
        self._has_ended = False

        self.cards = {card.record.device: card for card in gpus.nvidia().cards}
        """The NVIDIA GPUs by device name, such as "gpu:0"."""
        self.gpu_bytes_free_at_start = {
            device: card.free_bytes() for device, card in self.cards.items()
        }

        self.max_parallel = max(usable_cores(), 2)
        """The most jobs that `side_by_side` runs at once."""
        self.is_side_by_side = False
        """Whether such jobs are running now, which makes an import slower."""
        # Linux ends a worker with the thread that started it, so these last as long as the pool.
        self._executor = ThreadPoolExecutor(self.max_parallel)

        self.peaks: Peaks | None = None
        """The most that the CPU can do, once `--explain` has measured it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._end_all(is_orderly=error_type is None)

    @property
    def may_use_gpus(self) -> bool:
        """Whether --devices leaves room for a GPU, as it does when it is not given."""
        return self.settings.devices != ["cpu"]

    @cached_property
    def catalog(self) -> list[messages.Description]:
        """The descriptions of the harness's own adapters, installed or not."""
        return ask_once(messages.ListAdapters(), self.start_limit_s, self.log)

    # Finding a worker. None of these starts a process.

    def __getitem__(self, key: WorkerKey) -> Worker:
        """Return the worker with this key, adding it if it is new."""
        worker = self.workers.setdefault(key, Worker(key, self))
        # An equal key may carry a newer label: a contender that is given as a .py file is labelled
        # with the file's name until its adapter has reported its own.
        worker.key = key
        return worker

    def cpu_worker(self, spec: ContenderSpec) -> Worker:
        """Return the contender's general worker on the CPU, which answers questions about it."""
        return self[WorkerKey(spec, "cpu", self.threads)]

    def worker_for(self, key: WorkerKey, implementation: str | None) -> Worker:
        """Return the worker that runs an implementation in the current case.

        Each implementation has its own, unless the case runs in the caller's process, or on a card
        that takes only one process.
        """
        if self.in_caller_reason:
            return self._caller_workers.setdefault(key, CallerWorker(key, self))
        card = self.cards.get(key.device)
        if card and card.exclusive:
            return self[key]
        return self[replace(key, implementation=implementation or "")]

    # Running and starting.

    @property
    def _works_in_caller(self) -> bool:
        return bool(self.in_caller_reason) or self.accept_in_caller

    def ask_accept(self, request: messages.Request[R]) -> R:
        """Send a request to whichever process can run the user's `accept` function."""
        if self._works_in_caller:
            # InCaller ignores the time limit.
            return InCaller(physical_cores(), self.callers_threads).ask(request, limit_s=0)
        return self.helper(request)

    def side_by_side(self, work: Callable[[T], R], items: Collection[T], most: int) -> list[R]:
        """Return `work(item)` for each item, running up to `most` of them at once, in threads.

        Never call this while anything is being timed. An error in a thread ends the whole pool.
        """
        if len(items) < 2 or most == 1 or self._works_in_caller:
            return [work(item) for item in items]
        slots = threading.Semaphore(min(most, self.max_parallel))

        def work_in_a_slot(item: T) -> R:
            with slots:
                return work(item)

        self.is_side_by_side = True
        try:
            return list(self._executor.map(work_in_a_slot, items))
        except BaseException:
            self._end_all(is_orderly=False)  # or the other threads would go on waiting for replies
            raise
        finally:
            self.is_side_by_side = False

    def start(self, workers: Iterable[Worker], together: bool = True) -> None:
        """Start those of the workers that are not running, side by side if `together`."""

        def start_quietly(worker: Worker) -> None:
            with suppress(Failure):  # it will say why when it is next asked
                worker.start()

        distinct = dict.fromkeys(workers)
        unstarted = [worker for worker in distinct if not worker.running and not worker.failure]
        self.side_by_side(start_quietly, unstarted, self.max_parallel if together else 1)

    def start_single_cell_workers(self, workers: Sequence[Worker]) -> None:
        """Start workers that each serve one cell, and give them import times that were taken alone.

        Each cell of a training case has such a worker. Starting them side by side is quicker, but
        inflates their import times. So of the workers whose keys differ only in the cell, the first
        starts alone. The rest start side by side, and report the first one's import time.
        """
        for worker in workers:
            kind = replace(worker.key, cell="")
            if self._timed_importers.setdefault(kind, worker) is worker:
                self.start([worker])
        self.start(workers)
        for worker in workers:
            timed = self._timed_importers[replace(worker.key, cell="")]
            if not timed.failure:
                worker.import_s = timed.import_s
                worker.import_alone = timed.import_alone

    # Keeping track of processes, and ending them.

    def adopt(self, process: Process) -> Process:
        """Count a new process's CPU time as the run's own, end it with the run, and return it."""
        with self._processes_lock:
            self._processes.append(process)
        if self._has_ended:
            process.close()
            raise Failure("skipped", "the run has ended")
        return process

    def cpu_s(self) -> float:
        """Return the CPU time that all the run's processes have used, the parent excepted."""
        with self._processes_lock:
            ended = [process for process in self._processes if not process.alive]
            self._ended_cpu_s += sum(process.cpu_s for process in ended)
            self._processes = [process for process in self._processes if process.alive]
            return self._ended_cpu_s + sum(process.cpu_s for process in self._processes)

    def close_contender(self, spec: ContenderSpec) -> None:
        """End one contender's workers. They start again if they are asked for anything."""
        for key, worker in self.workers.items():
            if key.spec == spec:
                worker.close()

    def clear_device(self, device: str, keep: Collection[Worker] = ()) -> None:
        """End the workers on a device, except those to `keep`.

        A worker that had been granted the whole of that GPU's memory loses the grant.
        """
        for key, worker in self.workers.items():
            if key.device == device and worker not in keep:
                worker.close()
                worker.has_whole_gpu = False

    def _end_all(self, is_orderly: bool) -> None:
        """End every process, newest first, so that forks end before their templates.

        If `is_orderly`, each is first asked to clear away its ended forks. That is skipped after an
        error, when a process may be in the midst of another request.
        """
        self._has_ended = True  # a process that a thread starts from now on is ended in `adopt`
        for process in reversed(self._processes):
            if is_orderly:
                process.reap_forks()
            process.close()
        for worker in self._caller_workers.values():
            worker.close()
        self.helper.close()
        self._executor.shutdown(cancel_futures=True)
