"""The numbers that the adapters' cosine recipes share.

A row's norm is a sum of squares, which overflows or underflows long before the row does. So a row
is first divided by its largest magnitude, held between the smallest normal number and its inverse:
that keeps a zero row zero, and a reciprocal from being flushed. Where looking at the norms is
cheap, as on a CPU, rows whose norms are `SAFE` skip that step.

That scale has no gradient. A zero row is divided by infinity, and then by 1, so its gradient is 0.
"""

from typing import Any

import numpy as np

# By the bytes of a number. Half types are normalised in float32.
TINY = {4: 2.0**-126, 8: 2.0**-1022}
SAFE = {4: (2.0**-45, 2.0**60), 8: (2.0**-470, 2.0**500)}


def safe(norms: Any) -> bool:
    """Whether these norms, on the host, lost nothing to overflow or underflow."""
    low, high = SAFE[norms.itemsize]
    return bool(np.min(norms) > low and np.max(norms) < high)


def query_blocks(queries: int, corpus: int, on_gpu: bool) -> list[slice]:
    """Blocks of queries whose scores take a fixed amount of memory, and still fill a matmul."""
    step = max((2**27 if on_gpu else 2**23) // corpus, 128)
    return [slice(start, min(start + step, queries)) for start in range(0, queries, step)]
