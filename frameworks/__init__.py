"""The adapters: one module for each framework, and the public names for writing another.

This package needs only NumPy, so that it runs in any contender's interpreter.
"""

from frameworks._adapter import (
    Adapter,
    Approximate,
    Csr,
    Settings,
    Unsupported,
    plain,
    whole_device,
)
from frameworks._knowledge import Library, Operation, Remedy, Suspect

__all__ = [
    "Adapter",
    "Approximate",
    "Csr",
    "Library",
    "Operation",
    "Remedy",
    "Settings",
    "Suspect",
    "Unsupported",
    "plain",
    "whole_device",
]
