"""The code that this process runs: for the report, and so that a later run can tell a change."""

import hashlib
import inspect
import re
import sys
import textwrap
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from frameworks import Unsupported
from harness.wire import messages
from harness.wire.paths import INSTALLED
from harness.wire.source_text import source_of
from harness.wire.tasks import CallableTask, FileTask, MethodTask, SearchTask
from harness.worker.adapters import USER_MODULE, method
from harness.worker.loading import from_file
from harness.worker.state import State
from harness.worker.user_files import FOLDERS


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]


def _import_expected(expected: Sequence[str]) -> None:
    for text in (each for each in expected if " " in each or not each.endswith(".py")):
        name = text.partition(" ")[0]
        for folder in FOLDERS.first_files:
            if name + FOLDERS.suffix(folder) == text:
                FOLDERS.open(folder)
        with suppress(Exception):  # one that has gone fails the cells that need it
            import_module(name)


def _with_files() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Each module that is not Python's or ours: its name, its suffix, its file and its contents."""
    for name, suffix, module in FOLDERS.modules():
        package, facts = name.partition(".")[0], getattr(module, "__dict__", {})
        if package in sys.stdlib_module_names or package in ("harness", "__main__", "__mp_main__"):
            continue
        if isinstance(file := facts.get("__file__"), str) and not name.startswith("_sysconfigdata"):
            yield name, suffix, file, facts


def _homes(state: State) -> set[str]:
    return {cls.__module__.partition(".")[0] for cls in type(state.adapter).__mro__}


def modules(state: State, request: messages.ListModules) -> dict[str, str]:
    _import_expected(request.expected)
    homes, found = _homes(state), {}
    for name, suffix, file, facts in _with_files():
        package = name.partition(".")[0]
        with suppress(OSError):
            if name.startswith(USER_MODULE):
                if name in homes:  # a workload file's hash is among the run's inputs
                    found[Path(file).name] = _digest(file)
            elif package in homes or INSTALLED.isdisjoint(Path(file).parts):
                found[name + suffix] = _digest(file)
            elif name == package and not name.startswith("_"):
                version = facts.get("__version__")
                found[name] = version if isinstance(version, str) else _digest(file)
    return found


def own_code(state: State, request: messages.ReadOwnCode) -> messages.OwnCode:
    """Only a file that the user named is quoted: any other may hold a password."""
    homes, found = _homes(state), messages.OwnCode({}, {})
    for name, suffix, file, _ in _with_files():
        path = Path(file)
        if name.partition(".")[0] in homes or path.suffix != ".py" or INSTALLED & set(path.parts):
            continue
        with suppress(OSError, SyntaxError, ValueError):
            if name.startswith(USER_MODULE):
                with tokenize.open(file) as text:
                    found.sources[path.name] = text.read().strip()
            else:
                found.hashes[name + suffix] = _digest(file)
    return found


def source(state: State, request: messages.ReadSource) -> str:
    """The user's function, or the task's methods and the adapter's others that they call."""
    task = request.task
    match task:
        case CallableTask():
            return task.pickled.source
        case FileTask():
            return source_of(from_file(task))
        case SearchTask():
            names = [task.INDEX_METHOD, task.SEARCH_METHOD]
        case MethodTask():
            names = [task.method]
    texts: dict[str, str] = {}
    queue = [(name, task.implementation) for name in names]
    for name, implementation in queue:
        with suppress(Unsupported, OSError, TypeError):  # not there, or not with its source
            found = method(state.adapter, name, implementation)
            if inspect.ismethod(found) and found.__qualname__ not in texts:
                texts[found.__qualname__] = text = textwrap.dedent(inspect.getsource(found))
                queue += [(called, None) for called in re.findall(r"self\.(\w+)[(,]", text)]
    return "\n".join(texts.values())
