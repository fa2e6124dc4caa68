"""Finding out whether a function remembers its results.

A timed loop passes the same operands again and again, so a function with a cache would look quicker
than it is. This compares calls on unseen values with calls on values that the function has just
had. An upload comes before both kinds of call, so that they find the CPU's caches equally cold.
"""

import math
import random
from statistics import median

from harness.worker.program import clock
from harness.worker.timer import Timer

# A function remembers if it is more than this many times as quick on values that it has had.
# Honest kernels of four frameworks measured up to 1.06, a cache of cosine's unit rows from 1.19.
GAIN_LIMIT = 1.12
# Copying a large dict disturbs the next call: an honest 8 µs look-up measured 1.26.
GAIN_LIMIT_WITH_CONTAINERS = 2.0
LEAST_TRIES = 2
MOST_TRIES = 7
TRIES_S = 0.1  # no further try begins after this long
MOST_SPARE_BYTES = 2**24  # operands larger than this get no spare upload


def gain_from_remembering(timer: Timer, rng: random.Random) -> float | None:
    """Return how many times as quick a call is on repeated operands, or None if within noise."""
    unseen_s: list[float] = []
    repeated_s: list[float] = []
    deadline = clock() + TRIES_S
    while len(unseen_s) < LEAST_TRIES or (len(unseen_s) < MOST_TRIES and clock() < deadline):
        unseen_s.append(timer.call_on_unseen(rng).seconds)
        timer.run(2)  # a cache may store a result only once its operands have come back
        timer.last_result = None
        if timer.source.dense_bytes <= MOST_SPARE_BYTES:
            _upload_spares(timer, rng)
        repeated_s.append(timer.run(1))
    timer.release()

    gain = min(unseen_s) / median(repeated_s)
    has_containers = timer.source.program.takes_containers()
    limit = GAIN_LIMIT_WITH_CONTAINERS if has_containers else GAIN_LIMIT
    return gain if gain > limit else None


def _upload_spares(timer: Timer, rng: random.Random) -> None:
    """Prepare another set of arguments and drop it, only to disturb the CPU's caches.

    On a GPU, an operand is uploaded only if it fits in the room that the last result has left.
    """
    program = timer.source.program
    room_bytes = timer.output_bytes if program.adapter.settings.on_gpu else math.inf
    for host in timer.source.unseen_hosts(rng):
        if getattr(host, "nbytes", math.inf) <= room_bytes:  # a sparse matrix has no `nbytes`
            program.upload(host)
    program.bind(timer.operands, "unseen")
