"""The parent's handle on one worker: a process in which one contender runs on one device.

A worker makes the first calls of its cells, and the calls for their checks. On the CPU it also
supplies the fresh processes in which cells are timed. For that it forks a *template* as soon as it
has imported its framework, before it runs anything. Each fresh process is a fork of the template.
"""

import os
import tempfile
import threading
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from harness.model.results import Settings
from harness.planning.contenders import ContenderSpec
from harness.run import gpus
from harness.run.in_caller import InCaller, OtherThreads
from harness.run.process import Log, Process
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import R

EVERY_DEVICE = "any"  # the device of a worker that only looks for GPUs
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# These would override the precision that a dtype asks for.
PRECISION_VARIABLES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")
# These would lead another interpreter to the parent's packages.
PACKAGE_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "__PYVENV_LAUNCHER__")


@dataclass(frozen=True)
class WorkerKey:
    """What tells one worker from another.

    A framework reads its device, threads and precision only once, so each choice needs a process.
    """

    spec: ContenderSpec
    device: str
    threads: int
    precision: str = "strict"
    cell: str = ""
    """The id of the only cell that it serves, or "" if cells share it."""
    implementation: str = ""
    """The only implementation that it serves, so that no other's threads can slow it, or ""."""
    modules: tuple[str, ...] = ()
    """The modules that it imports together with its framework."""


class WorkerPool(Protocol):
    """What a worker needs of the pool that holds it. `pool.Pool` explains each member."""

    scratch: Path
    log: Path | None
    settings: Settings
    start_limit_s: float
    hidden_values: dict[str, str]
    cards: dict[str, gpus.Card]
    is_side_by_side: bool
    in_caller_reason: str | None
    callers_threads: OtherThreads

    def __getitem__(self, key: WorkerKey) -> "Worker": ...

    def cpu_worker(self, spec: ContenderSpec) -> "Worker": ...

    def adopt(self, process: Process) -> Process: ...

    def clear_device(self, device: str, keep: Collection["Worker"] = ()) -> None: ...


class Worker:
    """A framework in a process, which starts at the first request, and again after a crash."""

    def __init__(self, key: WorkerKey, pool: WorkerPool) -> None:
        self.key = key
        self.pool = pool

        # Its processes.
        self.process: Process | None = None
        self.template: Process | None = None
        """The process from which fresh ones are forked. None if it cannot fork, or is on a GPU."""
        self.fork_lock = threading.Lock()
        self.failure: Failure | None = None
        """Why it could not start, if it could not. Every later request then fails at once."""
        self.has_whole_gpu = False
        """Whether it has its GPU to itself, and may take all of that GPU's memory."""

        # What its adapter has said.
        self.description: messages.Description | None = None
        """None until the adapter has been loaded."""
        self.masks_gpus = True
        """Whether a variable such as CUDA_VISIBLE_DEVICES picks its GPU, as is assumed at first."""

        # What has been measured in it.
        self.import_s = 0.0
        self.import_alone = True
        """Whether that import had the machine to itself."""
        self.startup_s: float | None = None
        """What the process's very first call cost beyond a repeat of it. None before that call."""
        self.seconds_per_flop: dict[Hashable, float] = {}
        """The speed of the latest cell of each `CellKind`."""
        self.has_tf32: bool | None = None
        """Whether its device computes in TF32 when that is allowed. None until it is tested."""

    @property
    def on_gpu(self) -> bool:
        return self.key.device.startswith("gpu")

    @property
    def serves_one_cell(self) -> bool:
        return bool(self.key.cell)

    @property
    def card(self) -> gpus.Card | None:
        """Its NVIDIA card. None on the CPU, or if its framework numbers GPUs in its own way."""
        return self.pool.cards.get(self.key.device) if self.masks_gpus else None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.alive

    @property
    def importer(self) -> "Worker":
        """The worker that imports the framework for this one, which may be this one itself.

        On the CPU, the workers of a contender's implementations all share one import.
        """
        if self.on_gpu or self.serves_one_cell:
            return self
        return self.pool[replace(self.key, implementation="")]

    def request(self, request: messages.Request[R], limit_s: float | None = None) -> R:
        """Send a request, starting the worker if need be. Return the reply, or raise Failure.

        With no `limit_s`, the request is allowed as long as an import is.
        """
        process = self.start()
        try:
            return process.ask(request, limit_s or self.pool.start_limit_s)
        except Failure as failure:
            if failure.status in ("error", "out_of_memory") and self.key.device != "cpu":
                self.close()  # a GPU context does not recover from most errors, or from full memory
            raise

    def start(self) -> Process:
        """Return its process, starting one if none is running. Raises Failure if it cannot."""
        if self.failure:
            raise self.failure
        if not self.running:
            try:
                self._start_process()
            except Failure as failure:
                self.close()
                if failure.status == "out_of_memory":  # there may be room later
                    raise
                reason = failure.reason
                if failure.status in ("error", "timeout"):
                    reason = f"it failed to start: {reason}"
                self.failure = Failure(failure.status, reason)
                raise self.failure from None
        assert self.process
        return self.process

    def describe(self) -> messages.Description:
        """Return what the adapter says of itself, without importing its framework."""
        try:
            return self._load_adapter(cache="", adapter_variables={})
        finally:
            self.close()

    def fresh_process(self) -> Process:
        """Return a new process that has imported the framework, and has run nothing."""
        importer = self.importer
        with importer.fork_lock:  # the workers of several implementations may ask at once
            importer.start()
            fork = importer.template.fork() if importer.template else None
        if fork:
            return self.pool.adopt(fork)
        process = importer._spawn()
        try:
            process.ask(importer._load_request, self.pool.start_limit_s)
            process.ask(messages.ImportFramework(self.key.modules), self.pool.start_limit_s)
        except BaseException:
            process.close()
            raise
        return process

    def note_startup(self, seconds: float) -> None:
        """Set `startup_s`, unless an earlier call in this process has set it."""
        if self.startup_s is None:
            self.startup_s = max(seconds, 0.0)

    def close(self) -> None:
        """End its process and its template. The next request starts new ones."""
        if self.template:
            self.template.close()
        if self.process:
            self.process.close()
        self.template = None

    def _start_process(self) -> None:
        importer = self.importer
        if importer is self:
            self._start_and_import()
            return
        self.process = self.fresh_process()
        self.startup_s = None
        self.description = importer.description
        self.masks_gpus = importer.masks_gpus
        self.import_s = importer.import_s
        self.import_alone = importer.import_alone

    def _start_and_import(self) -> None:
        """Start a new interpreter, import the framework in it, and fork the template."""
        if self.card and self.card.exclusive:
            self.pool.clear_device(self.key.device, keep=[self])
        self.startup_s = None
        self.import_alone = not self.pool.is_side_by_side
        cache = tempfile.mkdtemp(prefix="cache-", dir=self.pool.scratch)
        started_masked = self.masks_gpus
        adapter = self._load_adapter(cache, adapter_variables={})
        if not adapter.installed:
            pip = f"{self.key.spec.python} -m pip" if self.key.spec.python else "pip"
            raise Failure("unavailable", f"not installed: {pip} install {adapter.install}")
        if adapter.environment or adapter.masks_gpus != started_masked:
            # The adapter wants another environment. Loading it has imported NumPy, if no more, so
            # it is too late to set variables in that process.
            self._load_adapter(cache, adapter.environment)
        assert self.process
        self.import_s = self.process.ask(
            messages.ImportFramework(self.key.modules), self.pool.start_limit_s
        )
        if self.key.device == "cpu" and (template := self.process.fork()):
            self.template = self.pool.adopt(template)
            self.template.pause()

    def _load_adapter(self, cache: str, adapter_variables: dict[str, str]) -> messages.Description:
        """Replace its process with a new one that has loaded the adapter, and describe that.

        `cache` is a folder for the framework's compiled code. The request, the environment and the
        log are kept, so that `fresh_process` can start more processes like this one.
        """
        self._environment = self._base_environment() | adapter_variables
        self._load_request = self._make_load_request(cache)
        self.close()
        title = f"{self.key.spec.label} on {self.key.device}"
        self._log = Log(self.pool.log, title, self.pool.hidden_values)
        self.process = self._spawn()
        self.description = self.process.ask(self._load_request, self.pool.start_limit_s)
        self.masks_gpus = self.description.masks_gpus
        return self.description

    def _spawn(self) -> Process:
        return self.pool.adopt(Process(self.key.spec.interpreter, self._environment, self._log))

    def _base_environment(self) -> dict[str, str]:
        """Return the parent's environment variables, set to this worker's threads and device."""
        key = self.key
        dropped: list[str] = []
        if key.spec.python:
            dropped += PACKAGE_VARIABLES
        if key.precision != "default":
            dropped += PRECISION_VARIABLES
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(key.threads))
        environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as the driver numbers them
        if self.masks_gpus and key.device != EVERY_DEVICE:
            environment |= gpus.mask(key.device)
        for name, value in key.spec.environment:
            if value is None:
                environment.pop(name, None)
            else:
                environment[name] = value
        return environment

    def _make_load_request(self, cache: str) -> messages.LoadAdapter:
        key = self.key
        if not self.on_gpu:
            device = "cpu"
        elif self.masks_gpus:
            device = "gpu:0"  # the only one that it sees
        else:
            device = key.device
        card_bytes = self.card.record.memory_bytes if self.card else 0
        return messages.LoadAdapter(
            key.spec.location,
            device=device,
            threads=key.threads,
            precision=key.precision,
            gpu_memory=self.pool.settings.gpu_memory if self.on_gpu else None,
            gpu_total_memory=card_bytes or None,
            cache=cache,
            alone=self.has_whole_gpu,
            variation_seed=key.spec.variation_seed,
            contender_variables=[name for name, _ in key.spec.environment],
        )


class CallerWorker(Worker):
    """A stand-in for a worker, which does its work in the process that called `harness.compare`."""

    @property
    def importer(self) -> Worker:
        """The contender's real worker, whose import time is reported for this one."""
        return self.pool.cpu_worker(self.key.spec)

    def _start_process(self) -> None:
        key, importer = self.key, self.importer
        if key.spec.python:
            reason = f"{self.pool.in_caller_reason}, so no other interpreter can run it"
            raise Failure("unavailable", reason)
        if key.spec.environment:
            raise Failure(
                "error",
                "it can run only in your own process, where it cannot have variables of its own, "
                f"because {self.pool.in_caller_reason}",
            )
        self.process = InCaller(key.threads, self.pool.callers_threads)
        load_request = messages.LoadAdapter(
            key.spec.location,
            device=key.device,
            threads=key.threads,
            precision="default",
            gpu_memory=None,
            gpu_total_memory=None,
            cache="",
            borrowed=True,
        )
        self.description = self.process.ask(load_request, limit_s=0)  # InCaller ignores limits
        self.process.ask(messages.ImportFramework(), limit_s=0)
        self.import_s = importer.import_s
        self.import_alone = importer.import_alone
