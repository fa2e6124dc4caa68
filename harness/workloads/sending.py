"""The caller's own functions and arguments, on their way to a worker."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from harness.wire import pickles
from harness.wire.arrays import Pickle, Stored
from harness.wire.errors import WriteFailed
from harness.wire.nests import gradient_of
from harness.wire.paths import without_folders
from harness.wire.source_text import source_of
from harness.wire.tasks import Pickled
from harness.workloads.origins import can_be_imported, file_of, installed_modules
from harness.workloads.reach import Reach

LONGEST_REASON = 200  # the characters of a pickling error that are shown


def callers_search_path() -> list[str]:
    """Return the folders of `sys.path` that hold the caller's own modules.

    Python's library and installed packages are left out, since each interpreter has its own.
    """
    libraries = (f"{sys.prefix}{os.sep}lib", f"{sys.base_prefix}{os.sep}lib")
    return [
        os.path.abspath(entry)
        for entry in sys.path
        if "-packages" not in entry and not entry.startswith(libraries)
    ]


def _importable_name(value: Any) -> tuple[ModuleType, str] | None:
    """Return a module that a worker can import a value from, and its name there, or else None."""
    for module in list(sys.modules.values()):
        if type(module) is not ModuleType:
            continue
        for name, attribute in list(vars(module).items()):
            if attribute is value and can_be_imported(module):
                return module, name
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A cloudpickle pickler that also handles sentinels, cached properties and gradients."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is object:  # a sentinel is compared with `is`, so a copy would not do
            module_and_name = _importable_name(value)
            if module_and_name:
                return getattr, module_and_name
        if type(value) is cached_property:  # before Python 3.12 it holds a lock
            return cached_property, (value.func,), {"attrname": value.attrname}
        gradient = gradient_of(value)
        if gradient is None:
            return super().reducer_override(value)
        rebuild, arguments, *rest = value.__reduce_ex__(self.proto)
        return pickles.with_gradient, (rebuild, arguments, gradient), *rest


class Outbox:
    """The pickles of one call of harness.compare, and where a worker finds the caller's modules."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        self.search_path = callers_search_path()
        self.prefix = sys.prefix
        self.problem: str | None = None
        """Why something could not be pickled, so that it all has to run in the caller's process."""

    def put(self, what: str, objects: list[Any], reach: Reach) -> Pickle:
        """Pickle some objects. The first is also kept alive, in case no worker can load it.

        If pickling fails, `problem` says so, with `what` as the objects' name.
        """
        self.count += 1
        path = self.folder / f"{self.count}.pickle"
        pickles.KEPT[str(path)] = objects[0]
        with ExitStack() as stack:
            # What a worker can import goes by name, so that another interpreter runs its own.
            # The caller's other modules are pickled whole.
            registered = cloudpickle.list_registry_pickle_by_value()
            for name, module in reach.modules.items():
                is_loaded = sys.modules.get(name) is module
                if is_loaded and name not in registered and not can_be_imported(module):
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                return pickles.write(path, objects, _Pickler)
            except WriteFailed:
                raise
            except Exception as error:
                why = without_folders(" ".join(str(error).split()))[:LONGEST_REASON]
                self.problem = self.problem or f"{what} cannot be pickled ({why})"
                return Pickle(str(path))

    def files(self) -> list[Path]:
        """Return every file that has been written: the pickles, and their large arrays."""
        return [*self.folder.glob("*.pickle"), *self.folder.glob("*.npy")]

    def located(self, pickle: Pickle) -> Pickle:
        """Return a pickle with its paths in `folder`, which differs on a cluster's machine."""

        def in_folder(path: str) -> str:
            return str(self.folder / Path(path).name)

        return Pickle(
            in_folder(pickle.path), [Stored(in_folder(buffer.path)) for buffer in pickle.buffers]
        )

    def close(self) -> None:
        """Let go of the objects that were kept alive for this outbox."""
        for path in list(pickles.KEPT):
            if path.startswith(str(self.folder)):
                del pickles.KEPT[path]


class SentFunction:
    """One of the caller's functions, pickled into an outbox with the state that it depends on."""

    def __init__(
        self,
        outbox: Outbox,
        name: str,
        function: Callable[..., Any],
        code_in_arguments: Iterable[Any] = (),
    ) -> None:
        """Pickle the function, with the state that it and the code in its arguments can reach."""
        reach = Reach([function, *code_in_arguments])
        self.outbox = outbox
        self.name = name
        self.digest = reach.fingerprint.hash.hexdigest()
        """A hash of the function and of all that it can reach."""
        self.installed_modules = installed_modules(reach.fingerprint.code.values())
        """The installed modules that its classes and functions come from."""
        self.skipped_state: list[int] = []
        """The positions in the function's state of the calls that a worker is not to make."""
        pickle = outbox.put(f"the function {name}", [function, *reach.state], reach)
        own_files = {}
        for module_name, module in reach.modules.items():
            if can_be_imported(module):
                own_files[module_name] = str(file_of(module))
        self._without_paths = Pickled(
            pickle,
            own_files=own_files,
            marks=reach.marks,
            python=sys.version_info[:2],
            path=[],
            prefix="",
            source=source_of(function),
        )

    @property
    def pickled(self) -> Pickled:
        """What a worker needs to load the function, with the outbox's paths on this machine."""
        outbox = self.outbox
        return replace(
            self._without_paths,
            function=outbox.located(self._without_paths.function),
            path=outbox.search_path,
            prefix=outbox.prefix,
            skipped_state=tuple(self.skipped_state),
        )
