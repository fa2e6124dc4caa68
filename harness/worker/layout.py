"""Where arrays land in memory.

A kernel can be a third slower when its output starts off a 64-byte line, and a process gives it the
same address call after call. Which one depends on all that the process allocated before, so it is
chosen here instead, anew for each round and alike for every cell.
"""

import ctypes
import random
from contextlib import suppress

import numpy as np

from harness.wire.arrays import Array

LINE, PAGE = 64, 4096
GRAIN = 16  # malloc's blocks start at multiples of this
LARGEST_IN_HEAP = 2**25  # glibc maps larger blocks one by one, always at the same offset
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
ATTEMPTS = 24


def settle_allocator() -> None:
    """Fix the limits that glibc otherwise raises as large blocks happen to be freed.

    Under them memory is reused; over them each call pays for its page faults again.
    """
    with suppress(AttributeError, OSError, TypeError):  # only glibc has these
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 16 * LARGEST_IN_HEAP)


def release_free_memory() -> None:
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def placed(array: Array, rng: random.Random) -> Array:
    """A copy that starts on a random line of a page."""
    block = np.empty(array.nbytes + PAGE, np.uint8)
    start = (rng.randrange(0, PAGE, LINE) - _address(block)) % PAGE
    copy = block[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def steer(size: int, offset: int) -> list[Array]:
    """Blocks to hold, so that the next allocation of `size` bytes starts `offset` past a line."""
    held: list[Array] = []
    for attempt in range(ATTEMPTS if size < LARGEST_IN_HEAP else 0):
        block = np.empty(size, np.uint8)
        if not (miss := (offset - _address(block)) % LINE):
            break
        if attempt % 2:  # it lay in a gap too small for the longer block
            held.append(block)
        else:
            del block
            taken = -(-(size + 8) // GRAIN) * GRAIN  # with malloc's header
            held.append(np.empty(size + (miss - taken) % LINE, np.uint8))
    return held


def scatter(sizes: list[int], rng: random.Random) -> list[Array]:
    """Blocks to hold, so that temporaries of about these sizes move too."""
    small = (size for size in sizes if size < LARGEST_IN_HEAP // 8)
    return [np.empty(size + rng.randrange(PAGE), np.uint8) for size in small]
