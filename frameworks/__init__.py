"""One adapter a framework. Needs only NumPy, so it runs in any contender's interpreter."""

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
