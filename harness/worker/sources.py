"""Which code this process has loaded, so that a later run can tell whether any of it changed."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from harness.wire import messages
from harness.worker.adapters import USER_MODULE
from harness.worker.state import State

INSTALLED = {"site-packages", "dist-packages"}


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]


def modules(state: State, request: messages.ListModules) -> dict[str, str]:
    for name in request.expected:
        if not name.endswith(".py"):
            with suppress(Exception):  # one that has gone fails the cells that need it
                import_module(name)
    homes = {cls.__module__.partition(".")[0] for cls in type(state.adapter).__mro__}
    found = {}
    for name, module in list(sys.modules.items()):
        package, facts = name.partition(".")[0], getattr(module, "__dict__", {})
        file = facts.get("__file__")
        if package in sys.stdlib_module_names or package in ("harness", "__main__", "__mp_main__"):
            continue
        if not isinstance(file, str) or name.startswith("_sysconfigdata"):
            continue
        with suppress(OSError):
            if name.startswith(USER_MODULE):
                if name in homes:  # a workload file's hash is among the run's inputs
                    found[Path(file).name] = _digest(file)
            elif package in homes or INSTALLED.isdisjoint(Path(file).parts):
                found[name] = _digest(file)
            elif name == package and not name.startswith("_"):
                version = facts.get("__version__")
                found[name] = version if isinstance(version, str) else _digest(file)
    return found
