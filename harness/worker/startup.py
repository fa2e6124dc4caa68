"""The requests that start a worker: loading an adapter, and importing its framework."""

import gc
import os
import platform
import re
import sys
import time

from frameworks import Adapter, Settings
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.pipe import as_text
from harness.worker.adapters import built_in, describe, find
from harness.worker.state import State
from harness.worker.variation import vary_process


def catalog(state: State, request: messages.ListAdapters) -> list[messages.Description]:
    """The built-in adapters, in the order of a default run."""
    return sorted((describe(find(n), {}) for n in built_in()), key=lambda a: (a.position, a.name))


def load(state: State, request: messages.LoadAdapter) -> messages.Description:
    if request.variation_seed:
        state.leftovers.append(vary_process(request.variation_seed))
    cls = find(request.adapter)
    state.adapter = cls()
    given = {k: v for k, v in vars(request).items() if k not in ("adapter", "variation_seed")}
    state.adapter.settings = Settings(**given)
    described = describe(cls, state.adapter.environment(state.adapter.settings) or {})
    # A built-in adapter's variables are for its framework alone, so they need no new process.
    built = cls.environment.__module__.startswith("frameworks.")
    if built and not request.borrowed and not any(module in sys.modules for module in cls.requires):
        os.environ.update(described.environment)
        described.environment = {}
    return described


def setup(state: State, request: messages.ImportFramework) -> float:
    adapter, settings = state.adapter, state.adapter.settings
    if settings.gpu_memory and not adapter.limits_gpu_memory:
        raise Failure("unsupported", "it cannot be held to --gpu-memory")
    adapter.setup(settings)
    seconds = time.perf_counter() - state.started
    gc.collect()  # or the full collection that importing has made due would fall in every fork
    return seconds


def build(state: State, request: messages.DescribeBuild) -> messages.Build:
    adapter = state.adapter
    devices = {}
    for device in adapter.devices():
        if not re.fullmatch(r"cpu|gpu:[0-9]+", str(device)):
            raise Failure("error", f"its devices() must give cpu or gpu:N, not {device!r}")
        devices[device] = as_text(adapter.device_name(device) or "")
    # An adapter that leaves `devices` alone never meant to use a GPU.
    lacks_gpus = type(adapter).devices is not Adapter.devices and set(devices) <= {"cpu"}
    details = {as_text(key): as_text(value) for key, value in adapter.details().items()}
    details["python"] = platform.python_version()
    why_no_gpu = as_text(adapter.why_no_gpu() or "") if lacks_gpus else None
    return messages.Build(as_text(adapter.version()), details, devices, why_no_gpu)
