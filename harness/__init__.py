"""Which framework and device to use for a computation, and whether they all agree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api import compare
    from harness.errors import InputError
    from harness.results import Results
    from harness.storage import load

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "compare", "load"]

# Imported on first use: workers import this package too, and have only NumPy.
_HOMES = {"compare": "api", "InputError": "errors", "Results": "results", "load": "storage"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)
