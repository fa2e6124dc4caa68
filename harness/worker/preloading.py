"""Checking that the libraries of LD_PRELOAD are in this process."""

import ctypes
import os
import sys

from harness.wire.errors import Failure


def require_preloaded() -> None:
    """Raise Failure unless every library that LD_PRELOAD names has been loaded.

    The loader only prints a warning about one that it cannot load, and runs the program without it.
    """
    for library in os.environ.get("LD_PRELOAD", "").replace(":", " ").split():
        if sys.platform in ("darwin", "win32"):
            raise Failure("error", "this system ignores LD_PRELOAD")
        try:
            ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
        except OSError:
            raise Failure(
                "error",
                f"the loader could not load {library} from LD_PRELOAD: give a shared library for "
                "this machine, by a path without spaces or colons",
            ) from None
