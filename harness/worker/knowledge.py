"""Finding the adapters whose knowledge applies to this process."""

import sys
from contextlib import suppress

from frameworks import Adapter
from harness.worker.adapters import built_in_names, find_adapter


def built_in_classes() -> list[type[Adapter]]:
    """Return our adapters. Call it before loading a user's code, which may have a `frameworks`."""
    classes = []
    for name in built_in_names():
        with suppress(ImportError):  # in the caller's process, theirs has that name already
            classes.append(find_adapter(name))
    return classes


def adapters_in_use(adapter: Adapter, classes: list[type[Adapter]]) -> list[Adapter]:
    """Return the worker's adapter, and one of each other class whose framework has been imported.

    A user's function may call any framework, whichever one's arrays it is given.
    """
    adapters = [adapter]
    for cls in classes:
        is_imported = cls.requires and all(module in sys.modules for module in cls.requires)
        if is_imported and not isinstance(adapter, cls):
            adapters.append(cls())
    return adapters
