"""Which framework and device to use for a computation, and whether they all agree."""

from importlib import import_module
from importlib.util import find_spec

# This is not imported from typing: until __main__ has taken the current folder off sys.path, that
# could import a typing.py of the user's.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness.api import compare
    from harness.model.results import Results
    from harness.model.storage import load
    from harness.wire.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "Results", "compare", "load"]

# The public names are imported on first use: workers import this package too, and have only NumPy.
_MODULE_BY_NAME = {
    "compare": "api",
    "InputError": "wire.errors",
    "Results": "model.results",
    "load": "model.storage",
}


def __getattr__(name: str) -> object:
    """Import and return one of the public names."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    numpy_spec = find_spec("numpy")
    if numpy_spec and not numpy_spec.submodule_search_locations:  # a lone numpy.py, not the package
        raise ImportError(f"{numpy_spec.origin} hides NumPy: rename it")
    return getattr(import_module(f"harness.{_MODULE_BY_NAME[name]}"), name)
