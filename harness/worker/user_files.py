"""Importing the user's files, so that each workload file sees only the modules beside it.

A workload file is a Python file in which a user defines functions to be timed, and their inputs.
Two such files in different folders may each import a `utils.py` of their own, but Python has one
`sys.modules`. So one folder is current at a time. It is on `sys.path`, and the modules that came
from the other folders are set aside until their folder is current again.
"""

import hashlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

USER_MODULE_PREFIX = "harness_user_"
OUR_PACKAGES = ("harness", "frameworks")
STARTING_FOLDER = os.getcwd()


def import_file(path: str) -> ModuleType:
    """Import a user's file once, under a name made from its path, which can hide no package."""
    name = USER_MODULE_PREFIX + hashlib.sha256(path.encode()).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class LabelledModule(NamedTuple):
    """A loaded module, with its name in Python and its label from `WorkloadFolders.label`."""

    name: str
    label: str
    module: ModuleType


class WorkloadFolders:
    """The folders from which workload files have been imported, of which one is current."""

    def __init__(self) -> None:
        self.current: Path | None = None
        self.first_files: dict[Path, str] = {}
        """The name of each folder's first workload file, in import order, for use in labels."""
        self.set_aside: dict[Path, dict[str, ModuleType]] = {}
        """The modules of each folder that is not current, by name."""

    def switch_to(self, folder: Path) -> None:
        """Make `folder` current, in `sys.path` and in `sys.modules`."""
        if folder == self.current:
            return
        if self.current:
            names = _modules_imported_from(self.current)
            self.set_aside[self.current] = {name: sys.modules.pop(name) for name in names}
            del sys.path[_last_index_in_path(str(self.current))]
        else:
            sys.path.append(STARTING_FOLDER)  # for the project in which the command is run
        self.current = folder
        sys.modules.update(self.set_aside.pop(folder, {}))
        # The folder comes after installed packages, so that a numpy.py in it hides nothing.
        sys.path.insert(_last_index_in_path(STARTING_FOLDER), str(folder))

    def _is_later_folder(self, folder: Path) -> bool:
        """Return whether a folder is any but the first from which a workload file was imported."""
        return folder != next(iter(self.first_files), None)

    def label(self, module_name: str, folder: Path) -> str:
        """Return a name for one of a folder's modules that differs from any other folder's.

        It is "utils" in the first folder, and "utils beside b.py" in a later one that holds b.py.
        """
        if self._is_later_folder(folder):
            return f"{module_name} beside {self.first_files[folder]}"
        return module_name

    def all_modules(self) -> Iterator[LabelledModule]:
        """Yield every loaded module, including those that are set aside."""
        labels = {}
        if self.current and self._is_later_folder(self.current):
            for name in _modules_imported_from(self.current):
                labels[name] = self.label(name, self.current)
        for name, module in list(sys.modules.items()):
            yield LabelledModule(name, labels.get(name, name), module)
        for folder, modules in self.set_aside.items():
            for name, module in modules.items():
                yield LabelledModule(name, self.label(name, folder), module)


WORKLOAD_FOLDERS = WorkloadFolders()


def _last_index_in_path(entry: str) -> int:
    """Return the index of the last occurrence of `entry` in `sys.path`."""
    return len(sys.path) - 1 - sys.path[::-1].index(entry)


def _modules_imported_from(folder: Path) -> list[str]:
    """Return the names in `sys.modules` that were found through `folder` on `sys.path`."""
    names = []
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        path = _location(module)
        if path is None or package in OUR_PACKAGES:
            continue
        is_in_package_there = path.is_relative_to(folder / package)
        is_file_there = path.parent == folder and path.name.partition(".")[0] == package
        if is_in_package_there or is_file_there:
            names.append(name)
    return names


def _location(module: ModuleType) -> Path | None:
    """Return a module's file, or a namespace package's first folder, or None if it has neither."""
    attributes = getattr(module, "__dict__", {})  # asking a lazy module itself could run its code
    location = attributes.get("__file__")
    if not location:
        package_folders = attributes.get("__path__") or []
        location = next(iter(package_folders), None)
    return Path(location) if isinstance(location, str) else None


def prefer_users_frameworks(folders: Sequence[str]) -> None:
    """If these folders hold a package of the user's called `frameworks`, import it over ours.

    Our package of that name holds the adapters, which are the plugins for each framework. It is no
    longer needed, since this process's adapter has been loaded.
    """
    spec = PathFinder.find_spec("frameworks", list(folders))
    if not (spec and spec.origin and spec.loader):
        return
    imported_file = Path(sys.modules["frameworks"].__file__ or "")
    if Path(spec.origin).resolve() == imported_file.resolve():
        return
    if Path(spec.origin).with_name("_adapter.py").exists():  # it is another clone of ours
        return
    for name in list(sys.modules):
        if name.partition(".")[0] == "frameworks":
            del sys.modules[name]
    module = importlib.util.module_from_spec(spec)
    sys.modules["frameworks"] = module
    spec.loader.exec_module(module)


def import_workload(file: str) -> ModuleType:
    """Make a workload file's folder current, and return the file as a module."""
    folder = Path(file).parent
    if folder not in WORKLOAD_FOLDERS.first_files:
        prefer_users_frameworks([str(folder), STARTING_FOLDER])
        WORKLOAD_FOLDERS.first_files[folder] = Path(file).name
    WORKLOAD_FOLDERS.switch_to(folder)
    return import_file(file)


def function_table(module: ModuleType) -> Any:
    """Return a workload file's FUNCTIONS, or else its SETUPS, or None if it has neither.

    FUNCTIONS lists functions to be timed. SETUPS lists functions that each return a step to be
    timed, such as a training step.
    """
    if hasattr(module, "FUNCTIONS"):
        return module.FUNCTIONS
    return getattr(module, "SETUPS", None)


def keyword_names(function: Callable[..., Any]) -> set[str]:
    """Return the names of the parameters that a function can take by keyword."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # a function written in C may have no signature
        return set()
    return {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def with_keys(function: Callable[..., Any], keys: Mapping[str, Any]) -> Callable[..., Any]:
    """Return the function with each item of `keys` bound as a keyword, if it takes that keyword."""
    taken = {key: value for key, value in keys.items() if key in keyword_names(function)}
    return partial(function, **taken) if taken else function
