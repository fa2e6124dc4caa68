"""Finding an adapter, describing it and starting its framework."""

import gc
import hashlib
import importlib.util
import inspect
import os
import pkgutil
import platform
import re
import sys
import textwrap
import time
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import frameworks
from frameworks import Adapter, Settings, Unsupported
from harness.wire import messages
from harness.wire.errors import Failure
from harness.wire.messages import ENTRY_POINTS
from harness.wire.pipe import as_text
from harness.worker.history import make_history
from harness.worker.state import State

USER_MODULE = "harness_user_"


def import_file(path: str) -> ModuleType:
    """A user's file, under a name that cannot shadow a framework's."""
    name = USER_MODULE + hashlib.sha256(path.encode()).hexdigest()[:12]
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


def describe(cls: type[Adapter], variables: dict[str, str]) -> messages.Description:
    return messages.Description(
        name=cls.name,
        requires=list(cls.requires),
        installed=all(importlib.util.find_spec(module) for module in cls.requires),
        install=cls.install,
        joins=cls.joins,
        position=cls.position,
        modes=list(cls.modes),
        masks_gpus=cls.masks_gpus,
        splits_half_sums=cls.splits_half_sums,
        methods=[name for name in dir(cls) if callable(getattr(cls, name))],
        sha256=hashlib.sha256(Path(inspect.getfile(cls)).read_bytes()).hexdigest(),
        environment={name: str(value) for name, value in variables.items()},
    )


def catalog(state: State, request: messages.ListAdapters) -> list[messages.Description]:
    """The built-in adapters, in the order of a default run."""
    return sorted((describe(find(n), {}) for n in built_in()), key=lambda a: (a.position, a.name))


def load(state: State, request: messages.LoadAdapter) -> messages.Description:
    if request.history:
        state.leftovers = make_history(request.history)
    cls = find(request.adapter)
    state.adapter = cls()
    given = {k: v for k, v in vars(request).items() if k not in ("adapter", "history")}
    state.adapter.settings = Settings(**given)
    described = describe(cls, state.adapter.environment(state.adapter.settings) or {})
    # A built-in adapter's variables are for its framework alone, so they need no new process.
    built = cls.environment.__module__.startswith("frameworks.")
    if built and not any(module in sys.modules for module in cls.requires):
        os.environ.update(described.environment)
        described.environment = {}
    return described


def setup(state: State, request: messages.ImportFramework) -> float:
    adapter, settings = state.adapter, state.adapter.settings
    if settings.gpu_memory and not adapter.limits_gpu_memory:
        raise Failure("unsupported", "it cannot be held to --gpu-memory")
    adapter.setup(settings)
    seconds = time.perf_counter() - state.started
    gc.freeze()  # a framework's million objects would make each collection a pause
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


def user_function(adapter: Adapter, file: str) -> Callable[..., Any]:
    """The function under the adapter's name, or under the name of an adapter that it extends."""
    functions: dict[str, Callable[..., Any]] = import_file(file).FUNCTIONS
    for cls in type(adapter).__mro__:
        if getattr(cls, "name", None) in functions:
            return functions[cls.name]  # type: ignore[attr-defined]
    raise Unsupported(
        f"the workload's FUNCTIONS has no entry for {adapter.name}, only for {', '.join(functions)}"
    )


def source(state: State, request: messages.ReadSource) -> str:
    """The user's function, or the task's methods and the adapter's others that they call."""
    if request.task.file:
        function = user_function(state.adapter, request.task.file)
        return inspect.getsource(function) if inspect.isfunction(function) else repr(function)
    texts: dict[str, str] = {}
    queue = list(filter(None, [request.task.index, request.task.method]))
    for name in queue:
        method = getattr(type(state.adapter), name, None)
        if name not in texts and inspect.isfunction(method):
            try:
                texts[name] = textwrap.dedent(inspect.getsource(method))
            except OSError:  # made at run time, or shipped without its source
                continue
            queue += re.findall(r"self\.(\w+)\(", texts[name])
    return "\n".join(texts.values())
