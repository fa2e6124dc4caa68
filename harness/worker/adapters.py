"""Finding an adapter, describing it and starting its framework."""

from __future__ import annotations

import gc
import hashlib
import importlib.util
import inspect
import pkgutil
import platform
import re
import sys
import textwrap
import time
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import frameworks
from frameworks import Adapter, Settings
from harness.worker.protocol import Failure, as_text
from harness.worker.server import State

ENTRY_POINTS = "harness.frameworks"


def import_file(path: str) -> ModuleType:
    """A user's file, under a name that cannot shadow a framework's."""
    name = "harness_user_" + hashlib.sha256(path.encode()).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.path.append(str(Path(path).parent))  # for its own modules, after everything else
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def built_in() -> list[str]:
    return [m.name for m in pkgutil.iter_modules(frameworks.__path__) if not m.name.startswith("_")]


def find(adapter: str) -> type[Adapter]:
    if adapter.endswith(".py"):
        return only_adapter(import_file(adapter))
    if adapter in built_in():
        return only_adapter(import_module(f"frameworks.{adapter}"))
    for entry in metadata.entry_points(group=ENTRY_POINTS, name=adapter):
        found = entry.load()
        return only_adapter(found) if isinstance(found, ModuleType) else found
    known = ", ".join(built_in() + sorted(metadata.entry_points(group=ENTRY_POINTS).names))
    raise Failure("unavailable", f"no such framework: choose from {known}, or give a .py file")


def only_adapter(module: ModuleType) -> type[Adapter]:
    """The module's adapter. Base classes that it defines along the way do not count."""
    own = {
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Adapter)
        if value.__module__ == module.__name__
    }
    leaves = [cls for cls in own if not any(cls in other.__mro__[1:] for other in own)]
    if len(leaves) != 1:
        raise Failure(
            "unavailable", f"it must define one subclass of frameworks.Adapter, not {len(leaves)}"
        )
    if not isinstance(getattr(leaves[0], "name", None), str):
        raise Failure("unavailable", f"its class {leaves[0].__name__} needs a name")
    return leaves[0]


def describe(cls: type[Adapter]) -> dict[str, Any]:
    return {
        "name": cls.name,
        "installed": all(importlib.util.find_spec(module) for module in cls.requires),
        "install": cls.install,
        "joins": cls.joins,
        "position": cls.position,
        "modes": cls.modes,
        "masks_gpus": cls.masks_gpus,
        "methods": [name for name in dir(cls) if callable(getattr(cls, name))],
        "sha256": hashlib.sha256(Path(inspect.getfile(cls)).read_bytes()).hexdigest(),
    }


def catalog(state: State) -> list[dict[str, Any]]:
    """The built-in adapters. Describing them imports no framework."""
    return [describe(find(name)) for name in built_in()]


def load(state: State, adapter: str, settings: dict[str, Any]) -> dict[str, Any]:
    cls = find(adapter)
    state.adapter = cls()
    state.adapter.settings = Settings(**settings)
    variables = state.adapter.environment(state.adapter.settings) or {}
    return {"description": describe(cls), "environment": {k: str(v) for k, v in variables.items()}}


def setup(state: State) -> float:
    """Start the framework. Returns the seconds since the worker began to import anything."""
    adapter, settings = state.adapter, state.adapter.settings
    if settings.gpu_memory and not adapter.limits_gpu_memory:
        raise Failure("unsupported", "it cannot be held to --gpu-memory")
    adapter.setup(settings)
    seconds = time.perf_counter() - state.started
    state.ready = True
    gc.freeze()  # a framework's million objects would make each collection a pause
    return seconds


def survey(state: State) -> dict[str, Any]:
    adapter = state.adapter
    devices = {}
    for device in adapter.devices():
        if not re.fullmatch(r"cpu|gpu:[0-9]+", str(device)):
            raise Failure("error", f"its devices() must give cpu or gpu:N, not {device!r}")
        devices[device] = as_text(adapter.device_name(device) or "")
    # An adapter that leaves `devices` alone never meant to use a GPU.
    lacks_gpus = type(adapter).devices is not Adapter.devices and set(devices) <= {"cpu"}
    return {
        "version": as_text(adapter.version()),
        "details": {
            **{as_text(key): as_text(value) for key, value in adapter.details().items()},
            "python": platform.python_version(),
        },
        "devices": devices,
        "why_no_gpu": as_text(adapter.why_no_gpu() or "") if lacks_gpus else None,
    }


def source(state: State, methods: list[str]) -> str:
    """The source of these methods, and of the adapter's other methods that they call."""
    texts: dict[str, str] = {}
    queue = list(methods)
    for name in queue:
        method = getattr(type(state.adapter), name, None)
        if name not in texts and inspect.isfunction(method):
            try:
                texts[name] = textwrap.dedent(inspect.getsource(method))
            except OSError:  # made at run time, or shipped without its source
                continue
            queue += re.findall(r"self\.(\w+)\(", texts[name])
    return "\n".join(texts.values())
