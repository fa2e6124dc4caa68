"""Choosing where arrays lie in memory.

A computation can be a third slower when its output does not start on a 64-byte cache line, and a
process gives the output the same address call after call. Forks of one process would all get the
same address too. So that no function is lucky for a whole run, addresses are varied on purpose from
one timed sample to the next, in the same way for all the functions that are being compared.

Nothing here may free a large block: `allocator` says why.
"""

import math
import random
from typing import Any

import numpy as np

from harness.wire.arrays import Array
from harness.worker.allocator import GLIBC, LARGEST_IN_HEAP, LEAST_MAPPED

# These sizes are in bytes.
CACHE_LINE = 64
PAGE = 4096
MALLOC_ALIGNMENT = 16  # malloc's blocks start at multiples of this
MALLOC_HEADER = 8  # each block takes this much more than was asked for
POOLED_BYTES = 512  # Python's own allocator has a pool for each size of object up to this

SCATTERED_BLOCKS = 16  # how many blocks `scatter_heap` puts in the heap
MOST_BLOCKS_PER_POOL = 7  # the most objects of one size that it puts in Python's pools
LARGEST_STUB = 2 * CACHE_LINE  # no stub left by `steer_next_block` is larger than this


def empty_at_random_line(shape: tuple[int, ...], dtype: np.dtype[Any], rng: random.Random) -> Array:
    """Return an uninitialised array that starts on a random cache line of a page."""
    size = math.prod(shape) * dtype.itemsize
    block = np.empty(size + PAGE, np.uint8)
    address = int(block.__array_interface__["data"][0])
    offset_in_page = rng.randrange(0, PAGE, CACHE_LINE)
    start = (offset_in_page - address) % PAGE
    return block[start : start + size].view(dtype).reshape(shape)


def is_allocated_by_numpy(output: object) -> bool:
    """Return whether NumPy allocated an output's memory.

    NumPy's arrays may start at any multiple of 16 bytes, whereas other frameworks align theirs.
    """
    while isinstance(output, np.ndarray) and output.base is not None:
        output = output.base
    return isinstance(output, np.ndarray)


def steer_next_block(size: int, offset: int) -> None:
    """Make malloc's next block of `size` bytes start `offset` bytes past a cache line.

    This allocates a block of that size, and shrinks it to a small stub that is never freed. The
    next block should go right after the stub, so the stub's length decides where it starts.

    It is done twice, because the free gap in which the first stub lies may then be too small for
    the next block, which would go elsewhere. Nothing is done for a block that is no larger than a
    stub, or too large to come from the heap.
    """
    if not (GLIBC and LARGEST_STUB < size < LARGEST_IN_HEAP):
        return
    for _ in range(2):
        address = GLIBC.malloc(size)
        # The extra cache line keeps the stub above malloc's least size, and changes no offset.
        distance_to_next = CACHE_LINE + (offset - address) % CACHE_LINE
        GLIBC.realloc(address, distance_to_next - MALLOC_HEADER)


def scatter_heap(rng: random.Random) -> list[bytes]:
    """Allocate small blocks of random sizes, so that later objects get other addresses.

    The blocks are returned for the caller to keep, because freeing them would undo that.
    """
    # The first blocks are too large for Python's pools and too small for mmap, so are in the heap.
    # Their sizes are drawn on a log scale, and stay at least a page below mmap's limit.
    log_least = math.floor(math.log2(POOLED_BYTES))
    log_most = math.floor(math.log2(LEAST_MAPPED - PAGE))
    blocks = [bytes(int(2 ** rng.uniform(log_least, log_most))) for _ in range(SCATTERED_BLOCKS)]
    # The rest go to Python's pools, whose sizes are 16 bytes apart, so each size picks another.
    for size in range(2, POOLED_BYTES, MALLOC_ALIGNMENT):
        blocks += [bytes(size) for _ in range(rng.randrange(MOST_BLOCKS_PER_POOL + 1))]
    return blocks
