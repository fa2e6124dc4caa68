"""Loading a user's function, from a workload file or from the caller of `harness.compare`.

The *caller* is the user's process that called `harness.compare`. It sends each function as a
`Pickled`. There, `function.path` is the pickle's file, `path` lists the folders of the caller's
modules, and `own_files` gives the file of each module whose state is sent with the function.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.wire import pickles
from harness.wire.errors import Failure
from harness.wire.tasks import FileTask, Pickled
from harness.worker.user_files import function_table, import_workload, prefer_users_frameworks

LOADED_FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""The caller's functions, by the paths of their pickles. Each is unpickled only once, so that it
keeps its state from call to call, as it would in the caller."""


def load_file_function(task: FileTask) -> Callable[..., Any]:
    """Return the function that a task names in a workload file's FUNCTIONS or SETUPS.

    `task.entry` is the key for one framework. Its value is a function, or else a dict of several,
    from which `task.implementation` picks one.
    """
    entry = function_table(import_workload(task.file))[task.entry]
    function: Callable[..., Any] = entry[task.implementation] if task.implementation else entry
    return function


def load_callers_function(pickled: Pickled, is_timed: bool = False) -> Callable[..., Any]:
    """Return the caller's function, and import the modules that its arguments need.

    If it `is_timed`, it gets private copies of the large arrays that it refers to. Otherwise
    those are mapped from their files, and shared with other processes.
    """
    pickle_file = pickled.function.path
    # When this runs in the caller's own process, KEPT holds the function itself.
    function: Callable[..., Any] | None = pickles.KEPT.get(
        pickle_file, LOADED_FUNCTIONS.get(pickle_file)
    )
    if function is None:
        function = _unpickle_function(pickled, is_timed)
        LOADED_FUNCTIONS[pickle_file] = function
    for name in pickled.modules:
        with suppress(ImportError):  # unpickling the arguments will say what is missing
            import_module(name)
    return function


def _unpickle_function(pickled: Pickled, is_timed: bool) -> Callable[..., Any]:
    """Unpickle the caller's function, and give its modules the state that the caller's have."""
    if list(sys.version_info[:2]) != list(pickled.python) or not find_spec("cloudpickle"):
        version = ".".join(map(str, pickled.python))
        reason = f"plain functions need cloudpickle and Python {version} in its interpreter too"
        raise Failure("unavailable", f"{reason}: a workload file needs neither")
    objects = read_function_and_state(pickled, is_timed)
    function: Callable[..., Any] = next(objects)
    if all(_is_imported_from(name, file) for name, file in pickled.own_files.items()):
        for position, restore_state in enumerate(objects):
            if position not in pickled.skipped_state:
                restore_state()
    return function


def read_function_and_state(pickled: Pickled, is_timed: bool) -> Iterator[Any]:
    """Return an iterator over the function, and then the calls that restore its modules' state."""
    _add_callers_folders(pickled)
    prefer_users_frameworks(pickled.path)
    return pickles.read_objects(pickled.function, is_timed)


def _add_callers_folders(pickled: Pickled) -> None:
    """Add the folders that hold the caller's modules to `sys.path`."""
    folders = [folder for folder in pickled.path if folder not in sys.path]
    if pickled.prefix == sys.prefix:
        sys.path[:0] = folders
    else:
        # Another interpreter's own packages come first, since they may be what is compared.
        sys.path.extend(folders)


def _is_imported_from(module_name: str, callers_file: str) -> bool:
    """Return whether a module here is the caller's file, and not another version of it.

    Only the end of its path must match, since a cluster puts the caller's files under another root.
    """
    callers_parts = Path(callers_file).parts[1:]
    local_parts = Path(import_module(module_name).__file__ or "").parts
    return local_parts[-len(callers_parts) :] == callers_parts
