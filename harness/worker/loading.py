"""Loading a user's function: from a workload file, or as the caller of harness.compare has it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.wire import pickles
from harness.wire.errors import Failure
from harness.wire.tasks import FileTask, Pickled
from harness.worker.user_files import import_workload, table, yield_to_own_frameworks

LOADED: dict[str, Callable[..., Any]] = {}
"""By the path of its pickle. Each is loaded once, and keeps its state as the caller's does."""


def from_file(task: FileTask) -> Callable[..., Any]:
    entry = table(import_workload(task.file))[task.entry]
    function: Callable[..., Any] = entry[task.implementation] if task.implementation else entry
    return function


def from_caller(pickled: Pickled, is_timed: bool = False) -> Callable[..., Any]:
    """Return the caller's function, having imported what its arguments need too."""
    path = pickled.function.path
    function: Callable[..., Any] | None = pickles.KEPT.get(path, LOADED.get(path))
    if function is None:
        function = LOADED[path] = _unpickled(pickled, is_timed)
    for name in pickled.modules:
        with suppress(ImportError):  # unpickling the arguments will say what is missing
            import_module(name)
    return function


def _unpickled(pickled: Pickled, is_timed: bool) -> Callable[..., Any]:
    if list(sys.version_info[:2]) != list(pickled.python) or not find_spec("cloudpickle"):
        version = ".".join(map(str, pickled.python))
        reason = f"plain functions need cloudpickle and Python {version} in its interpreter too"
        raise Failure("unavailable", f"{reason}: a workload file needs neither")
    # Another interpreter's own packages come first, since they may be what is compared.
    at = 0 if pickled.prefix == sys.prefix else len(sys.path)
    sys.path[at:at] = [entry for entry in pickled.path if entry not in sys.path]
    yield_to_own_frameworks(pickled.path)
    objects = pickles.objects_in(pickled.function, is_timed)
    function: Callable[..., Any] = next(objects)
    if all(_is_from(name, file) for name, file in pickled.own_files.items()):
        for restore_state in objects:
            restore_state()
    return function


def _is_from(module: str, file: str) -> bool:
    """Whether it is the caller's own file, and not another version. A cluster moves its root."""
    parts = Path(file).parts[1:]
    return Path(import_module(module).__file__ or "").parts[-len(parts) :] == parts
