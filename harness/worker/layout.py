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

    This allocates such a block, and shrinks it to a stub after which the next block will start at
    that offset. The stub is never freed. It is done twice, because the first stub may leave too
    little of a gap in the heap, which sends the next block elsewhere. A block that does not come
    from the heap cannot be steered.
    """
    if not (GLIBC and 2 * CACHE_LINE < size < LARGEST_IN_HEAP):
        return
    for _ in range(2):
        address = GLIBC.malloc(size)
        distance_to_next = CACHE_LINE + (offset - address) % CACHE_LINE
        GLIBC.realloc(address, distance_to_next - MALLOC_HEADER)


def scatter_heap(rng: random.Random) -> list[bytes]:
    """Allocate small blocks of random sizes, to shift later objects. They must be kept alive."""
    # The first blocks are too large for Python's pools and too small for mmap, so are in the heap.
    # Their sizes are drawn on a log scale, between these powers of two.
    least_bits = POOLED_BYTES.bit_length() - 1
    most_bits = (LEAST_MAPPED - PAGE).bit_length() - 1
    blocks = [bytes(int(2 ** rng.uniform(least_bits, most_bits))) for _ in range(SCATTERED_BLOCKS)]
    # The rest take up to seven places in each of Python's pools.
    for size in range(2, POOLED_BYTES, MALLOC_ALIGNMENT):
        blocks += [bytes(size) for _ in range(rng.randrange(8))]
    return blocks
