"""A worker for each contender, device and set of settings, started when it is first needed."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from harness.model.results import Settings
from harness.planning.contenders import ContenderSpec
from harness.run import gpus
from harness.run.in_caller import InCaller, OtherThreads
from harness.run.machine import physical_cores, usable_cores
from harness.run.process import Log, OnDemand, Process, ask_once
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import R

DEFAULT_TIMEOUT_S = 120.0
IMPORT_S = 30.0  # a short --timeout is meant for calls, and must not fail a slow import
EVERY_DEVICE = "any"  # for the worker that only looks for GPUs
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
PRECISION_OVERRIDES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
PARENT_PACKAGES = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
T = TypeVar("T")


@dataclass(frozen=True)
class WorkerKey:
    """What a framework reads only once, and so needs a process of its own."""

    spec: ContenderSpec
    device: str
    threads: int
    precision: str = "strict"
    cell: str = ""
    """If it serves that cell alone."""
    implementation: str = ""
    """If it serves that one of the contender's alone, so that no other's threads can slow it."""


class Worker:
    """A framework in a process, which is started again if a cell crashes it.

    It makes the first calls and those for the checks. On the CPU it also gives out the fresh
    processes in which cells are timed: forks of a template, which it forks before it runs anything.
    """

    def __init__(self, key: WorkerKey, pool: "Pool") -> None:
        self.key, self.pool = key, pool
        self.process: Process | None = None
        self.template: Process | None = None
        self.lock = threading.Lock()
        self.failure: Failure | None = None
        self.description: messages.Description | None = None
        self.masks_gpus, self.import_s = True, 0.0
        self.import_alone = True
        self.startup_s: float | None = None
        self.rates: dict[tuple[object, ...], float] = {}
        """Seconds an operation at the latest size, by workload, dtype and mode."""
        self.alone = False
        """Whether it has its GPU to itself, and may take all of its memory."""
        self.has_tf32: bool | None = None

    @property
    def on_gpu(self) -> bool:
        return self.key.device.startswith("gpu")

    @property
    def card(self) -> gpus.Card | None:
        return self.pool.cards.get(self.key.device) if self.masks_gpus else None

    @property
    def running(self) -> bool:
        return bool(self.process and self.process.alive)

    @property
    def source(self) -> "Worker":
        """The worker whose import this one shares, which is the contender's own on the CPU."""
        if self.on_gpu or self.key.cell:
            return self
        return self.pool[replace(self.key, implementation="")]

    def fresh_process(self) -> Process:
        """Return a new process that has imported the framework, and has run nothing."""
        source = self.source
        with source.lock:  # the workers of several implementations may ask at once
            source.start()
            process = source.template and source.template.fork()
        if process:
            return self.pool.adopt(process)
        process = source.spawn()
        try:
            process.send(source.loading)(self.pool.start_limit_s)
            process.send(messages.ImportFramework())(self.pool.start_limit_s)
        except BaseException:
            process.close()
            raise
        return process

    def spawn(self) -> Process:
        return self.pool.adopt(Process(self.key.spec.interpreter, self.environment, self.log))

    def note_startup(self, seconds: float) -> None:
        """What the process's very first call cost beyond a repeat of it."""
        if self.startup_s is None:
            self.startup_s = max(seconds, 0.0)

    def request(self, request: messages.Request[R], limit_s: float | None = None) -> R:
        process = self.start()
        try:
            return process.send(request)(limit_s or self.pool.start_limit_s)
        except Failure as failure:
            if failure.status in ("error", "out_of_memory") and self.key.device != "cpu":
                self.close()  # a GPU context does not recover from most errors, nor a full pool
            raise

    def start(self) -> Process:
        """The live process. A start that failed is not tried again for every cell."""
        if self.failure:
            raise self.failure
        if not self.running:
            try:
                self._start()
            except Failure as failure:
                self.close()
                if failure.status == "out_of_memory":  # there may be room later
                    raise
                broken = failure.status in ("error", "timeout")
                reason = f"it failed to start: {failure.reason}" if broken else failure.reason
                self.failure = Failure(failure.status, reason)
                raise self.failure from None
        assert self.process
        return self.process

    def describe(self) -> messages.Description:
        """What the adapter says of itself, without importing its framework."""
        try:
            return self._load("", {})
        finally:
            self.close()

    def _start(self) -> None:
        if (source := self.source) is not self:
            self.process, self.startup_s = self.fresh_process(), None
            self.description, self.masks_gpus = source.description, source.masks_gpus
            self.import_s, self.import_alone = source.import_s, source.import_alone
            return
        if self.card and self.card.exclusive:
            self.pool.clear(self.key.device, but=[self])
        self.startup_s, self.import_alone = None, not self.pool.crowded
        cache = tempfile.mkdtemp(prefix="cache-", dir=self.pool.scratch)
        masked, loaded = self.masks_gpus, self._load(cache, {})
        if not loaded.installed:
            pip = f"{self.key.spec.python} -m pip" if self.key.spec.python else "pip"
            raise Failure("unavailable", f"not installed: {pip} install {loaded.install}")
        if loaded.environment or self.masks_gpus != masked:
            # Loading the adapter has imported NumPy, if no more: too late to set variables there.
            self._load(cache, loaded.environment)
        assert self.process
        self.import_s = self.process.send(messages.ImportFramework())(self.pool.start_limit_s)
        if self.key.device == "cpu" and (template := self.process.fork()):
            self.template = self.pool.adopt(template)
            self.template.pause()

    def _load(self, cache: str, variables: dict[str, str]) -> messages.Description:
        """Start a process and load the adapter."""
        key, masks, on_gpu = self.key, self.masks_gpus, self.on_gpu
        dropped: tuple[str, ...] = PARENT_PACKAGES if key.spec.python else ()
        dropped += PRECISION_OVERRIDES if key.precision != "default" else ()
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(key.threads))
        environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        if masks and key.device != EVERY_DEVICE:
            environment |= gpus.mask(key.device)
        self.loading = messages.LoadAdapter(
            key.spec.location,
            device=("gpu:0" if masks else key.device) if on_gpu else "cpu",
            threads=key.threads,
            precision=key.precision,
            gpu_memory=self.pool.settings.gpu_memory if on_gpu else None,
            gpu_total_memory=(self.card.record.memory_bytes or None) if self.card else None,
            cache=cache,
            alone=self.alone,
            variation_seed=key.spec.variation_seed,
        )
        self.close()
        self.environment = environment | variables
        self.log = Log(self.pool.log, f"{key.spec.label} on {key.device}")
        self.process = self.spawn()
        self.description = self.process.send(self.loading)(self.pool.start_limit_s)
        self.masks_gpus = self.description.masks_gpus
        return self.description

    def close(self) -> None:
        for process in filter(None, [self.template, self.process]):
            process.close()
        self.template = None


class CallerWorker(Worker):
    """Stands for a worker, and does its work in the caller's own process."""

    def _start(self) -> None:
        key, source = self.key, self.source
        if key.spec.python:
            raise Failure(
                "unavailable", f"{self.pool.in_caller}, so no other interpreter can run it"
            )
        self.process = InCaller(key.threads, self.pool.other_threads)
        loading = messages.LoadAdapter(
            key.spec.location, key.device, key.threads, "default", None, None, "", borrowed=True
        )
        self.description = self.process.send(loading)(0)
        self.process.send(messages.ImportFramework())(0)
        self.import_s, self.import_alone = source.import_s, source.import_alone

    @property
    def source(self) -> Worker:
        return self.pool[WorkerKey(self.key.spec, "cpu", self.pool.threads)]


class Pool:
    """The workers of one run."""

    def __init__(self, scratch: Path, log: Path | None, settings: Settings) -> None:
        self.scratch = scratch.absolute()  # an adapter may change its working folder
        self.log, self.settings, self.threads = log, settings, settings.threads[0]
        self.call_limit_s = settings.timeout or DEFAULT_TIMEOUT_S
        self.start_limit_s = max(self.call_limit_s, IMPORT_S)
        self.workers: dict[WorkerKey, Worker] = {}
        self.in_caller: str | None = None
        """Why the case in hand is run in the caller's own process, if it is."""
        self.accept_stays = False
        """Whether the caller's function of `accept` cannot be sent."""
        self.caller_workers: dict[WorkerKey, Worker] = {}
        self.other_threads, self.helper = OtherThreads(), OnDemand()
        self.processes: list[Process] = []
        """Every process of the run: workers, templates and timing processes."""
        self.ended_cpu_s, self.lock = 0.0, threading.Lock()
        self.timed_imports: dict[WorkerKey, Worker] = {}
        self.cards = {card.record.device: card for card in gpus.nvidia().cards}
        self.free_at_start = {device: card.free_bytes() for device, card in self.cards.items()}
        self.at_once, self.crowded, self.closed = max(usable_cores(), 2), False, False
        # Linux ends a worker with the thread that started it, so these last as long as the pool.
        self.executor = ThreadPoolExecutor(self.at_once)

    def __getitem__(self, key: WorkerKey) -> Worker:
        worker = self.workers.setdefault(key, Worker(key, self))
        worker.key = key  # equal, but a file's label changes once its adapter has given its name
        return worker

    def serving(self, key: WorkerKey, implementation: str | None) -> Worker:
        """Return an implementation's own worker, unless its card takes only one process."""
        if self.in_caller:
            return self.caller_workers.setdefault(key, CallerWorker(key, self))
        card = self.cards.get(key.device)
        if card and card.exclusive:
            return self[key]
        return self[replace(key, implementation=implementation or "")]

    def ask_accept(self, request: messages.Request[R]) -> R:
        """Ask where the caller's function of `accept` can be run."""
        if self.in_caller or self.accept_stays:
            return InCaller(physical_cores(), self.other_threads).send(request)(0)
        return self.helper(request)

    def adopt(self, process: Process) -> Process:
        """Count a new process's CPU time as the run's own, and end it with the run."""
        with self.lock:
            self.processes.append(process)
        if self.closed:
            process.close()
            raise Failure("skipped", "the run has ended")
        return process

    def cpu_s(self) -> float:
        """Return the CPU time that all the run's processes have used."""
        with self.lock:
            self.ended_cpu_s += sum(each.cpu_s for each in self.processes if not each.alive)
            self.processes = [each for each in self.processes if each.alive]
            return self.ended_cpu_s + sum(each.cpu_s for each in self.processes)

    @cached_property
    def catalog(self) -> list[messages.Description]:
        return ask_once(messages.ListAdapters(), self.start_limit_s, self.log)

    def side_by_side(self, work: Callable[[T], R], items: Collection[T], most: int) -> list[R]:
        """Never call this while anything is being timed."""
        if len(items) < 2 or most == 1 or self.in_caller or self.accept_stays:
            return list(map(work, items))
        room = threading.Semaphore(min(most, self.at_once))

        def when_there_is_room(item: T) -> R:
            with room:
                return work(item)

        self.crowded = True
        try:
            return list(self.executor.map(when_there_is_room, items))
        except BaseException:
            self.end(is_orderly=False)
            raise
        finally:
            self.crowded = False

    def start(self, workers: Iterable[Worker], together: bool = True) -> None:
        """Those that are not running. One that fails says so when it is next asked."""

        def start(worker: Worker) -> None:
            with suppress(Failure):
                worker.start()

        unstarted = [w for w in dict.fromkeys(workers) if not (w.running or w.failure)]
        self.side_by_side(start, unstarted, self.at_once if together else 1)

    def start_timing_one_of_each(self, workers: Sequence[Worker]) -> None:
        """Cells' own workers. Those of one kind are given the import time of one started alone."""
        for worker in workers:
            if self.timed_imports.setdefault(replace(worker.key, cell=""), worker) is worker:
                self.start([worker])
        self.start(workers)
        for worker in workers:
            timed = self.timed_imports[replace(worker.key, cell="")]
            if not timed.failure:
                worker.import_s, worker.import_alone = timed.import_s, timed.import_alone

    def close(self, spec: ContenderSpec) -> None:
        for key, worker in self.workers.items():
            if key.spec == spec:
                worker.close()

    def clear(self, device: str, but: Collection[Worker] = ()) -> None:
        for key, worker in self.workers.items():
            if key.device == device and worker not in but:
                worker.close()
                worker.alone = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.end(is_orderly=error_type is None)

    def end(self, is_orderly: bool) -> None:
        """End every process, forks first. After an error some may be in the midst of a request."""
        self.closed = True
        for process in reversed(self.processes):  # one that a thread starts now ends in `adopt`
            if is_orderly:
                process.reap_forks()
            process.close()
        for worker in self.caller_workers.values():
            worker.close()
        self.helper.close()
        self.executor.shutdown(cancel_futures=True)
