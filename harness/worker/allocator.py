"""Controlling glibc's malloc. With any other C library, freed memory cannot be kept.

glibc gets each large block from the system with mmap, so the block's first use pays for page
faults. When such a block is freed, glibc raises the size that counts as large, and with it the
amount of free memory that it keeps. One large block freed by the harness would therefore spare the
timed function page faults that it pays in a user's program. So in a process that times a
function, the harness frees no large block of its own: it keeps them, or shrinks them.
"""

import ctypes
import os
import sys
from contextlib import suppress

# Freeing a block changes glibc's limits only if its size, in bytes, lies between these two.
LEAST_MAPPED = 2**17  # a smaller block comes from the heap
LARGEST_IN_HEAP = 2**25  # a larger block is always mapped
# How much freed memory to keep for a measurement that page faults must not disturb.
AMPLE_KEPT_BYTES = 16 * LARGEST_IN_HEAP

# The parameters of mallopt, from <malloc.h>.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


def _load_glibc() -> ctypes.CDLL | None:
    """Return the process's C library if it is glibc, and otherwise None."""
    with suppress(AttributeError, OSError, ValueError):
        if os.confstr("CS_GNU_LIBC_VERSION"):
            library = ctypes.CDLL(None)
            library.malloc.restype = ctypes.c_void_p
            library.malloc.argtypes = [ctypes.c_size_t]
            library.realloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
            return library
    return None


GLIBC = _load_glibc()


def keep_freed_memory(most_bytes: int) -> None:
    """Make malloc keep up to `most_bytes` of freed memory, so that reusing it takes no page faults.

    It has the effect of the variables MALLOC_MMAP_MAX_=0 and MALLOC_TRIM_THRESHOLD_=`most_bytes`.
    """
    if GLIBC:
        GLIBC.mallopt(M_MMAP_MAX, 0)
        GLIBC.mallopt(M_TRIM_THRESHOLD, most_bytes)


def release_free_memory() -> None:
    """Make malloc give the free memory that it holds back to the system."""
    if GLIBC:
        GLIBC.malloc_trim(0)
    elif sys.platform == "darwin":  # the arguments mean: from every zone, as much as possible
        ctypes.CDLL(None).malloc_zone_pressure_relief(None, ctypes.c_size_t(0))
