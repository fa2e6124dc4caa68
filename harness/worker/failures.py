"""Turning an exception in a worker into the status and reason of a cell."""

import traceback
from contextlib import suppress

from frameworks import Adapter, Unsupported
from harness.wire.errors import Failure
from harness.wire.paths import without_folders

LONGEST_REASON = 600  # characters


def in_one_line(error: BaseException) -> str:
    """Return an exception's type and message as one short line, with no folders in its paths."""
    words = f"{type(error).__name__}: {error}".split()
    line = " ".join(words).removesuffix(":")  # the message may be empty
    return without_folders(line)[:LONGEST_REASON]


def as_failure(adapter: Adapter, error: Exception) -> Failure:
    """Return the Failure that an exception stands for. An unexpected one is also logged in full."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, Unsupported):
        return Failure("unsupported", str(error) or "the adapter declined it")
    traceback.print_exception(error)
    reason = in_one_line(error)
    with suppress(Exception):  # the adapter's check can raise if its framework is not imported
        if isinstance(error, MemoryError) or adapter.is_out_of_memory(error):
            return Failure("out_of_memory", reason)
    return Failure("error", reason)
