"""Handlers for the requests that start a worker: loading an adapter and its framework."""

import gc
import os
import platform
import re
import sys
import time
from contextlib import suppress
from importlib import import_module

from frameworks import Adapter, Settings
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.pipe import as_text
from harness.worker.adapters import built_in_names, describe, find_adapter
from harness.worker.preloading import require_preloaded
from harness.worker.state import State
from harness.worker.variation import vary_process


def list_adapters(state: State, request: messages.ListAdapters) -> list[messages.Description]:
    """Describe the built-in adapters, in the order of a default run."""
    descriptions = [describe(find_adapter(name), {}) for name in built_in_names()]
    return sorted(descriptions, key=lambda adapter: (adapter.position, adapter.name))


def load_adapter(state: State, request: messages.LoadAdapter) -> messages.Description:
    """Create the worker's adapter and describe it, without importing its framework.

    The reply's `environment` holds the variables that the adapter wants and that could not be set
    here. They take effect only in a process that is started with them.
    """
    if "LD_PRELOAD" in request.contender_variables:
        require_preloaded()
    if request.variation_seed:
        # `calibrate` times a framework against itself, in processes that must not be exact twins.
        # This makes random imports and allocations, and keeps the memory from being freed.
        state.held_blocks.append(vary_process(request.variation_seed))
    cls = find_adapter(request.adapter)
    state.adapter = cls()
    state.adapter.settings = _settings_in(request)
    wanted = state.adapter.environment(state.adapter.settings) or {}
    variables = {name: wanted[name] for name in wanted if name not in request.contender_variables}
    description = describe(cls, variables)

    # A built-in adapter's variables are read by its framework alone, so it is enough to set them
    # before that is imported. `borrowed` means that this code is running in the user's own process,
    # whose environment must not be changed.
    is_built_in = cls.environment.__module__.startswith("frameworks.")
    is_imported = any(module in sys.modules for module in cls.requires)
    if is_built_in and not request.borrowed and not is_imported:
        os.environ.update(description.environment)
        description.environment = {}
    return description


def _settings_in(request: messages.LoadAdapter) -> Settings:
    """Return the adapter's settings, which are all of the request's fields but three."""
    fields = dict(vars(request))
    del fields["adapter"], fields["variation_seed"], fields["contender_variables"]
    return Settings(**fields)


def import_framework(state: State, request: messages.ImportFramework) -> float:
    """Import the framework, and return the seconds since the worker began to import anything."""
    adapter = state.adapter
    if adapter.settings.gpu_memory and not adapter.limits_gpu_memory:
        raise Failure("unsupported", "it cannot be held to --gpu-memory")
    adapter.setup(adapter.settings)
    for name in request.modules:
        with suppress(ImportError):  # loading what needs the module will say so
            import_module(name)
    seconds = time.perf_counter() - state.started
    gc.collect()  # importing makes a full collection due, which every fork would otherwise run
    return seconds


def describe_build(state: State, request: messages.DescribeBuild) -> messages.Build:
    """Return the framework's version, the details of its build, and the devices that it sees."""
    adapter = state.adapter
    device_names = {}
    for device in adapter.devices():
        if not re.fullmatch(r"cpu|gpu:[0-9]+", str(device)):
            raise Failure("error", f"its devices() must give cpu or gpu:N, not {device!r}")
        device_names[device] = as_text(adapter.device_name(device) or "")

    details = {as_text(key): as_text(value) for key, value in adapter.details().items()}
    details["python"] = platform.python_version()

    # An adapter that does not override `devices` never meant to use a GPU, and need not say why.
    looks_for_gpus = type(adapter).devices is not Adapter.devices
    has_gpu = any(device != "cpu" for device in device_names)
    why_no_gpu = None
    if looks_for_gpus and not has_gpu:
        why_no_gpu = as_text(adapter.why_no_gpu() or "")
    version, slowness = as_text(adapter.version()), as_text(adapter.known_slowness() or "")
    return messages.Build(version, details, device_names, why_no_gpu, slowness or None)
