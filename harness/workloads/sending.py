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
from harness.workloads.reach import Reach, can_be_imported, file_of


def own_path() -> list[str]:
    """Without Python's own library and installed packages, which are each interpreter's own."""
    theirs = (sys.prefix, sys.base_prefix)
    return [
        os.path.abspath(entry)
        for entry in sys.path
        if "-packages" not in entry
        and not any(entry.startswith(f"{top}{os.sep}lib") for top in theirs)
    ]


def _home_of(value: Any) -> tuple[ModuleType, str] | None:
    """Return the module that a worker can import it from, and its name there."""
    for module in (each for each in list(sys.modules.values()) if type(each) is ModuleType):
        for name in (name for name, each in list(vars(module).items()) if each is value):
            if can_be_imported(module):
                return module, name
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is object and (home := _home_of(value)):  # a sentinel must stay itself
            return getattr, home
        if type(value) is cached_property:  # before Python 3.12 it holds a lock
            return cached_property, (value.func,), {"attrname": value.attrname}
        if (gradient := gradient_of(value)) is None:
            return super().reducer_override(value)
        rebuild, arguments, *rest = value.__reduce_ex__(self.proto)
        return pickles.with_gradient, (rebuild, arguments, gradient), *rest


class Outbox:
    """The pickles of one call of harness.compare, and where a worker finds the caller's modules."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.count = folder, 0
        self.search_path, self.prefix = own_path(), sys.prefix
        self.problem: str | None = None
        """Why something could not be pickled, so that it all has to run in the caller's process."""

    def put(self, what: str, objects: list[Any], reach: Reach) -> Pickle:
        """Pickle some objects. The first is also kept, for the case that no worker can have it."""
        self.count += 1
        path = self.folder / f"{self.count}.pickle"
        pickles.KEPT[str(path)] = objects[0]
        with ExitStack() as stack:
            # What a worker can import goes by name, so that another interpreter runs its own.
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
                why = without_folders(" ".join(str(error).split()))[:200]
                self.problem = self.problem or f"{what} cannot be pickled ({why})"
                return Pickle(str(path))

    def files(self) -> list[Path]:
        return [*self.folder.glob("*.pickle"), *self.folder.glob("*.npy")]

    def located(self, pickle: Pickle) -> Pickle:
        """Return it where the folder is now. A cluster's machine has a copy elsewhere."""

        def here(path: str) -> str:
            return str(self.folder / Path(path).name)

        return Pickle(here(pickle.path), [Stored(here(each.path)) for each in pickle.buffers])

    def close(self) -> None:
        for key in [key for key in list(pickles.KEPT) if key.startswith(str(self.folder))]:
            del pickles.KEPT[key]


class SentFunction:
    def __init__(
        self, outbox: Outbox, name: str, function: Callable[..., Any], beside: Iterable[Any] = ()
    ) -> None:
        """`beside` are the classes and functions among its arguments, whose state it needs too."""
        reach = Reach([function, *beside])
        self.outbox, self.name, self.digest = outbox, name, reach.fingerprint.hash.hexdigest()
        files = {name: file_of(module) for name, module in reach.modules.items()}
        self.sent = Pickled(
            outbox.put(f"the function {name}", [function, *reach.state], reach),
            own_files={n: str(f) for n, f in files.items() if can_be_imported(reach.modules[n])},
            marks=reach.marks,
            python=sys.version_info[:2],
            path=[],
            prefix="",
            source=source_of(function),
        )

    @property
    def pickled(self) -> Pickled:
        outbox = self.outbox
        function = outbox.located(self.sent.function)
        return replace(self.sent, function=function, path=outbox.search_path, prefix=outbox.prefix)
