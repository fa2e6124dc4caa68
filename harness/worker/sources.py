"""Handlers that report the code which this process runs.

The report shows that code, and a later run compares versions and hashes to tell what has changed.

A handler answers one kind of request from the harness's main process. An "adapter" is the class
through which the harness drives one framework. A "workload file" is a Python file of the user's
that defines a computation to time. Such files in different folders may each import a module of the
same name, so a module also has a "label" to tell them apart.
"""

import hashlib
import inspect
import re
import sys
import textwrap
import tokenize
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from frameworks import Adapter, Unsupported
from harness.wire import messages
from harness.wire.paths import INSTALLED
from harness.wire.source_text import source_of
from harness.wire.tasks import CallableTask, FileTask, MethodTask, ModelFileTask, SearchTask
from harness.worker.adapters import adapter_method
from harness.worker.loading import load_file_function
from harness.worker.state import State
from harness.worker.user_files import USER_MODULE_PREFIX, WORKLOAD_FOLDERS

UNREPORTED_PACKAGES = ("harness", "__main__", "__mp_main__")


@dataclass
class _ModuleFile:
    """A loaded module that has a file."""

    name: str
    label: str
    """Its name in results: "utils", or "utils beside b.py" if it lies beside the workload file
    b.py, in any folder but the first from which a workload file was imported."""
    file: str
    version: object
    """Its `__version__`, which may be anything, or None."""

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_installed(self) -> bool:
        """Whether it lies among installed packages, and not among the user's own code."""
        return not INSTALLED.isdisjoint(Path(self.file).parts)

    @property
    def is_named_by_user(self) -> bool:
        """Whether it is a workload file or an adapter file whose path the user gave."""
        return self.name.startswith(USER_MODULE_PREFIX)


def _loaded_modules() -> Iterator[_ModuleFile]:
    """Yield each loaded module that has a file, except Python's own and the harness's."""
    for name, label, module in WORKLOAD_FOLDERS.all_modules():
        package = name.partition(".")[0]
        is_pythons = package in sys.stdlib_module_names or name.startswith("_sysconfigdata")
        if is_pythons or package in UNREPORTED_PACKAGES:
            continue
        attributes = getattr(module, "__dict__", {})
        file = attributes.get("__file__")
        if isinstance(file, str):
            yield _ModuleFile(name, label, file, attributes.get("__version__"))


@cache
def _short_hash(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]


def _adapter_packages(adapter: Adapter) -> set[str]:
    """Return the top-level packages that define the adapter's class and its base classes."""
    return {cls.__module__.partition(".")[0] for cls in type(adapter).__mro__}


def _import_listed(labels: Sequence[str]) -> None:
    """Import the modules that an earlier reply of `list_modules` had, given that reply's keys."""
    for label in labels:
        is_adapter_file = label.endswith(".py") and " " not in label
        if is_adapter_file:
            continue
        name = label.partition(" ")[0]
        # If the label belongs to a workload folder, import from that folder.
        for folder in WORKLOAD_FOLDERS.first_files:
            if WORKLOAD_FOLDERS.label(name, folder) == label:
                WORKLOAD_FOLDERS.switch_to(folder)
        with suppress(Exception):  # a module that has gone will fail the cells that need it
            import_module(name)


def list_modules(state: State, request: messages.ListModules) -> dict[str, str]:
    """Return the version of each installed package in use, and a hash of each other module.

    The adapter's modules are hashed even if they are installed.
    """
    _import_listed(request.expected)
    adapter_packages = _adapter_packages(state.adapter)
    versions = {}
    for module in _loaded_modules():
        with suppress(OSError):
            if module.is_named_by_user:
                # A workload file is left out, because its hash is among the run's inputs.
                if module.name in adapter_packages:
                    versions[Path(module.file).name] = _short_hash(module.file)
            elif module.package in adapter_packages or not module.is_installed:
                versions[module.label] = _short_hash(module.file)
            elif module.name == module.package and not module.name.startswith("_"):
                # An installed package is listed once, by its public top-level module.
                if isinstance(module.version, str):
                    versions[module.name] = module.version
                else:
                    versions[module.name] = _short_hash(module.file)
    return versions


def read_own_code(state: State, request: messages.ReadOwnCode) -> messages.OwnCode:
    """Return the text of each workload file, and a hash of each other module of the user's.

    Only a file that the user named is quoted, because any other may hold a password.
    """
    adapter_packages = _adapter_packages(state.adapter)
    code = messages.OwnCode(sources={}, hashes={})
    for module in _loaded_modules():
        path = Path(module.file)
        if module.package in adapter_packages or path.suffix != ".py" or module.is_installed:
            continue
        with suppress(OSError, SyntaxError, ValueError):
            if module.is_named_by_user:
                with tokenize.open(module.file) as stream:  # it honours a declared encoding
                    code.sources[path.name] = stream.read().strip()
            else:
                code.hashes[module.label] = _short_hash(module.file)
    return code


def read_source(state: State, request: messages.ReadSource) -> str:
    """Return the source code that a task runs: the user's function, or the adapter's methods."""
    task = request.task
    match task:
        case ModelFileTask():
            return ""
        case CallableTask():
            return task.pickled.source
        case FileTask():
            return source_of(load_file_function(task))
        case SearchTask():
            names = [task.INDEX_METHOD, task.SEARCH_METHOD]
        case MethodTask():
            names = [task.method]
    return _source_of_methods(state.adapter, names, task.implementation)


def _source_of_methods(adapter: Adapter, names: list[str], implementation: str | None) -> str:
    """Return the source of some methods, followed by that of the others which they use."""
    texts: dict[str, str] = {}
    pending = deque((name, implementation) for name in names)
    while pending:
        name, its_implementation = pending.popleft()
        with suppress(Unsupported, OSError, TypeError):  # there is no such method, or no source
            function = adapter_method(adapter, name, its_implementation)
            if inspect.ismethod(function) and function.__qualname__ not in texts:
                text = textwrap.dedent(inspect.getsource(function))
                texts[function.__qualname__] = text
                # This finds `self.name(`, which calls a method, and `self.name,`, which passes one.
                for used_name in re.findall(r"self\.(\w+)[(,]", text):
                    pending.append((used_name, None))
    return "\n".join(texts.values())
