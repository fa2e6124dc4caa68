"""A worker for each contender, device and set of settings, started when it is first needed."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness import gpus
from harness.contenders import Spec
from harness.run.process import Process
from harness.worker.protocol import Failure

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


@dataclass(frozen=True)
class Key:
    """What a framework reads only once, and so needs a process of its own."""

    spec: Spec
    device: str
    threads: int
    precision: str = "strict"


class Worker:
    def __init__(self, key: Key, pool: "Pool") -> None:
        self.key, self.pool = key, pool
        self.process: Process | None = None
        self.failure: Failure | None = None
        self.description: dict[str, Any] = {}
        self.import_s = 0.0
        self.startup_s: float | None = None
        self.rates: dict[tuple[str, ...], float] = {}
        """Seconds an operation at the latest size, by workload, dtype and mode."""

    def request(self, call: str, limit_s: float, /, **arguments: Any) -> Any:
        process = self.start()
        try:
            return process.request(call, limit_s, **arguments)
        except Failure as failure:
            if failure.status == "error" and self.key.device != "cpu":
                self.close()  # a GPU context does not recover from most errors
            raise

    def start(self) -> Process:
        """The live process. A start that failed is not tried again for every cell."""
        if self.failure:
            raise self.failure
        if self.process is None or not self.process.alive:
            try:
                self._start()
            except Failure as failure:
                self.close()
                broken = failure.status in ("error", "timeout")
                reason = f"it failed to start: {failure.reason}" if broken else failure.reason
                self.failure = Failure(failure.status, reason)
                raise self.failure from None
        assert self.process
        return self.process

    def _start(self) -> None:
        self.startup_s = None
        cache = tempfile.mkdtemp(prefix="cache-", dir=self.pool.scratch)
        masks = self.description.get("masks_gpus", True)
        variables = self._load(cache, masks, {})
        if not self.description["installed"]:
            python = self.key.spec.python
            pip = f"{python} -m pip" if python else "pip"
            raise Failure(
                "unavailable", f"not installed: {pip} install {self.description['install']}"
            )
        if variables or self.description["masks_gpus"] != masks:
            # Loading the adapter has imported NumPy, if no more: too late to set variables there.
            self._load(cache, self.description["masks_gpus"], variables)
        assert self.process
        self.import_s = self.process.request("adapters.setup", self.pool.start_limit_s)

    def _load(self, cache: str, masks: bool, variables: dict[str, str]) -> dict[str, str]:
        """Start a process and load the adapter. Returns the variables that the adapter wants."""
        key = self.key
        dropped: tuple[str, ...] = PARENT_PACKAGES if key.spec.python else ()
        dropped += PRECISION_OVERRIDES if key.precision != "default" else ()
        environment = {name: value for name, value in os.environ.items() if name not in dropped}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(key.threads))
        environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        if masks and key.device != EVERY_DEVICE:
            environment |= gpus.mask(key.device)
        settings: dict[str, Any] = {
            "threads": key.threads,
            "precision": key.precision,
            "cache": cache,
        }
        if key.device.startswith("gpu"):
            settings["device"] = "gpu:0" if masks else key.device
            settings["gpu_memory"] = self.pool.gpu_memory
            settings["gpu_total_memory"] = gpus.total_memory(key.device) if masks else None
        self.close()
        title = f"{key.spec.label} on {key.device}"
        self.process = Process(key.spec.interpreter, environment | variables, self.pool.log, title)
        loaded = self.process.request(
            "adapters.load", self.pool.start_limit_s, adapter=key.spec.location, settings=settings
        )
        self.description = loaded["description"]
        return dict(loaded["environment"])

    def close(self) -> None:
        if self.process:
            self.process.close()


class Pool:
    def __init__(
        self,
        scratch: Path,
        log: Path | None = None,
        timeout: float | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        self.scratch = scratch.absolute()  # an adapter may change its working folder
        self.log, self.gpu_memory = log, gpu_memory
        self.call_limit_s = timeout or DEFAULT_TIMEOUT_S
        self.start_limit_s = max(self.call_limit_s, IMPORT_S)
        self.workers: dict[Key, Worker] = {}

    def __getitem__(self, key: Key) -> Worker:
        if key not in self.workers:
            self.workers[key] = Worker(key, self)
        return self.workers[key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers.values():
            worker.close()
