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

__all__ = ["Adapter", "Approximate", "Csr", "Settings", "Unsupported", "plain", "whole_device"]
