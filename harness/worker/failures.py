"""Turning an exception in a worker into the status and reason of a cell."""

import traceback
from contextlib import suppress

from frameworks import Adapter, Unsupported
from harness.wire.errors import Failure
from harness.wire.paths import without_folders

LONGEST_REASON = 600


def in_one_line(error: BaseException) -> str:
    """Return an exception in one line, with no folder's name. The log has the whole of it."""
    line = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    return without_folders(line)[:LONGEST_REASON]


def as_failure(adapter: Adapter, error: Exception) -> Failure:
    """Return the failure that an exception stands for, and log it if it was not intended."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, Unsupported):
        return Failure("unsupported", str(error) or "the adapter declined it")
    traceback.print_exception(error)
    reason = in_one_line(error)
    with suppress(Exception):  # its framework may not have been imported
        if isinstance(error, MemoryError) or adapter.is_out_of_memory(error):
            return Failure("out_of_memory", reason)
    return Failure("error", reason)
