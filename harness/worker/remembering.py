"""Finding out whether a function remembers its results.

A timed loop passes the same operands (input arrays) again and again, so a function with a cache
would look quicker than it is. Each "try" here times one call on "unseen" values, which no call has
had, and one on values that the function has just had. Unseen values have to be uploaded to the
framework first, which leaves the CPU's caches cold. So a "spare" set is uploaded and dropped before
the repeated call too.
"""

import math
import random
from statistics import median

from harness.worker.program import clock
from harness.worker.timer import Timer

# A function remembers if it is more than this many times as quick on values that it has had.
# Functions with no cache, in four frameworks, measured up to 1.06. A cosine that cached its
# normalised rows measured 1.19 or more.
GAIN_LIMIT = 1.12
# The limit for a function that also takes containers, which are copied to make them unseen. Copying
# a large dict disturbs the next call: an honest 8 µs look-up measured 1.26.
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
        timer.run(calls=2)  # a cache may store a result only when it sees the same operands again
        timer.last_result = None
        if timer.source.dense_bytes <= MOST_SPARE_BYTES:
            _upload_spares(timer, rng)
        repeated_s.append(timer.run(calls=1))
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
