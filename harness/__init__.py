"""Which framework and device to use for a computation, and whether they all agree."""

__version__ = "0.1.0"
