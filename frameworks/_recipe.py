"""The constants and helpers that the adapters' cosines share.

An adapter is the plugin for one framework. Its `unit_rows` divides every row by its norm, in a way
that is right at any scale. A norm is the root of a sum of squares, which overflows or underflows
long before the row itself does. So a row is first divided by its largest magnitude. That divisor is
clamped between the smallest normal number, `TINY`, and its inverse, which keeps a zero row zero and
a reciprocal from being flushed to zero. Where it is cheap to look at the norms, as on a CPU, that
step is skipped if they pass `norms_are_safe`.

For gradients, the divisor is treated as a constant. A zero row is divided by infinity, and then by
1 in place of its norm, so that its gradient is 0 and not NaN.
"""

from typing import Any

import numpy as np

# Both tables are keyed by the dtype's size in bytes. Half types are normalised in float32.
TINY = {4: 2.0**-126, 8: 2.0**-1022}
# The range of norms that can be computed directly from the squares.
SAFE = {4: (2.0**-45, 2.0**60), 8: (2.0**-470, 2.0**500)}

# The number of scores that a nearest-neighbour search holds at once. A score is the cosine of one
# query with one row of the corpus, the matrix that is searched.
CPU_BLOCK_SCORES, GPU_BLOCK_SCORES = 2**23, 2**27
MIN_BLOCK_QUERIES = 128  # so that a block still makes an efficient matmul


def norms_are_safe(norms: Any) -> bool:
    """Return whether these norms, a NumPy array, lost nothing to overflow or underflow."""
    low, high = SAFE[norms.itemsize]
    return bool(np.min(norms) > low and np.max(norms) < high)


def query_blocks(queries: int, corpus: int, on_gpu: bool) -> list[slice]:
    """Split the queries into blocks whose scores against the corpus take a bounded memory.

    `queries` and `corpus` are numbers of rows.
    """
    block_scores = GPU_BLOCK_SCORES if on_gpu else CPU_BLOCK_SCORES
    step = max(block_scores // corpus, MIN_BLOCK_QUERIES)
    return [slice(start, min(start + step, queries)) for start in range(0, queries, step)]
