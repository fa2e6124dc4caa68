"""Which framework and device to use for a computation, and whether they all agree."""

from importlib import import_module
from importlib.util import find_spec

TYPE_CHECKING = False  # not typing's: until __main__ has run, a user's typing.py would be imported
if TYPE_CHECKING:
    from harness.api import compare
    from harness.model.results import Results
    from harness.model.storage import load
    from harness.wire.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "compare", "load"]

# Imported on first use: workers import this package too, and have only NumPy.
_HOMES = {
    "compare": "api",
    "InputError": "wire.errors",
    "Results": "model.results",
    "load": "model.storage",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    if (spec := find_spec("numpy")) and not spec.submodule_search_locations:
        raise ImportError(f"{spec.origin} hides NumPy: rename it")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)
