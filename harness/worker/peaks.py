"""Measuring the most arithmetic, and the most memory traffic, that the CPU can do in a second.

The rate of arithmetic is that of a large product by NumPy's BLAS, which comes close to what the
hardware allows. The bandwidth is that of arrays too large for a cache, copied or read by all cores.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from harness.wire.observations import MeasurePeaks, Peaks
from harness.worker.program import clock
from harness.worker.state import State
from harness.worker.timer import spread_threads

PRODUCT_SIDE = 1536
STREAMED_BYTES = 2**28
# The best of so many tries is taken. A product's rate varied by a fifth from one to the next.
PRODUCT_TRIES, STREAM_TRIES = 8, 3


def measure_peaks(state: State, request: MeasurePeaks) -> Peaks:
    # The bandwidth comes first, since the threads of a BLAS spin for a while after a product.
    bandwidth = _bandwidth(request.threads)
    return Peaks(_flops(np.float32), _flops(np.float64), bandwidth)


def _best_s(work: Callable[[], object], tries: int) -> float:
    times = []
    for _ in range(tries):
        spread_threads()
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def _flops(dtype: Any) -> float:
    a, b, out = np.ones((3, PRODUCT_SIDE, PRODUCT_SIDE), dtype)
    return 2 * PRODUCT_SIDE**3 / _best_s(lambda: np.matmul(a, b, out=out), PRODUCT_TRIES)


def _bandwidth(threads: int) -> float:
    """Return the bytes a second of copying, or of only reading, whichever is more."""
    sources, targets = np.ones((2, threads, STREAMED_BYTES // threads), np.uint8)
    with ThreadPoolExecutor(threads) as pool:  # NumPy lets other threads run during both
        copying_s = _best_s(lambda: list(pool.map(np.copyto, targets, sources)), STREAM_TRIES)
        reading_s = _best_s(lambda: list(pool.map(np.max, sources)), STREAM_TRIES)
    return max(2 * sources.nbytes / copying_s, sources.nbytes / reading_s)
