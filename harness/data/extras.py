"""The libraries that only some formats need, and that users install on request."""

from importlib import import_module
from typing import Any

from harness.wire.errors import InputError


def import_extra(module: str, package: str, format_name: str) -> Any:
    """Import `module`, or refuse the file with the command that installs `package`."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"is {format_name}, which needs: pip install {package}") from None
