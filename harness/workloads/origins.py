"""Where code comes from, and whether a worker can find it by name.

A module is installed (it lies in site-packages), or is the caller's own (the user wrote it), or
belongs to Python or to the harness. The caller is the process that called `harness.compare`. A
worker is another process, which must import or be sent the caller's functions in order to run them.
"""

import inspect
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from harness.wire.paths import INSTALLED

HARNESS_FOLDERS = Path(__file__).parents[1], Path(__file__).parents[2] / "frameworks"


def file_of(module: ModuleType | None) -> Path | None:
    """Return the path of a module's file, or None if it has none."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file) if isinstance(file, str) else None


def is_installed(module: ModuleType | None) -> bool:
    """Return whether a module's file lies in a folder of installed packages."""
    file = file_of(module)
    return file is not None and not INSTALLED.isdisjoint(file.parts)


def installed_modules(code: Iterable[Any]) -> list[str]:
    """Return the names of the installed modules that define these classes and functions."""
    names = dict.fromkeys(getattr(item, "__module__", "") for item in code)
    return [name for name in names if is_installed(sys.modules.get(name))]


def is_callers_own(module: ModuleType | None) -> bool:
    """Return whether the user wrote a module.

    None stands for code that belongs to no module, as from `exec`, which is the user's too.
    """
    if not isinstance(module, ModuleType) or module.__name__ == "__main__":
        return True
    file = file_of(module)
    if not file or file.suffix != ".py" or is_installed(module):
        return False
    standard_library = Path(inspect.__file__).parent
    return not any(file.is_relative_to(folder) for folder in (*HARNESS_FOLDERS, standard_library))


def can_be_imported(module: ModuleType | None) -> bool:
    """Return whether a worker can import a module by its name.

    A test module does not count: pytest imports it by rules of its own.
    """
    if not isinstance(module, ModuleType) or module.__name__ == "__main__":
        return False
    if _belongs_to_pytest(vars(module).get("__loader__")):
        return False
    if sys.modules.get(module.__name__) is not module:
        return False
    package = module.__name__.partition(".")[0]
    finders = (finder for finder in sys.meta_path if not _belongs_to_pytest(finder))
    return any(finder.find_spec(package, None) for finder in finders)


def _belongs_to_pytest(importer: object) -> bool:
    return type(importer).__module__.startswith("_pytest")


def module_of(owner: Any) -> ModuleType | None:
    """Return the module that defines a class or function, or None. A module gives itself."""
    if isinstance(owner, ModuleType):
        return owner
    if not isinstance(owner, FunctionType):
        return sys.modules.get(owner.__module__)
    module = sys.modules.get(owner.__globals__.get("__name__", ""))
    # A function made by `exec` may have a module's name in its globals without belonging to it.
    return module if getattr(module, "__dict__", None) is owner.__globals__ else None


def address_of(owner: Any) -> str | None:
    """Return "MODULE:NAME", by which a worker finds a class or function, or None if it cannot.

    A module's address is "MODULE:".
    """
    module = module_of(owner)
    if not (module and can_be_imported(module)):
        return None
    if owner is module:
        return f"{module.__name__}:"
    with suppress(AttributeError):
        if reduce(getattr, owner.__qualname__.split("."), module) is owner:
            return f"{module.__name__}:{owner.__qualname__}"
    return None
