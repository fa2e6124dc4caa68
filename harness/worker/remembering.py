"""Finding out whether a function remembers its results.

A timed loop passes the same operands (input arrays) again and again, so a function with a cache
would look quicker than it is. Each "try" here times one call on "unseen" values, which no call has
had, and one on values that the function has just had. Unseen values have to be uploaded to the
framework first, which leaves the caches cold and a GPU idle: that alone made PyTorch's launch of a
150 µs kernel look 1.5 to 1.8 times as slow, on the tests' stand-in card. So a gain counts only if
it is still there when a "spare" set is uploaded and dropped before the repeated call too.
"""

import random
from statistics import median

import numpy as np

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
REPEATS_PER_TRY = 4  # the most calls of a try that are on values which the function has had
TRIES_S = 0.1  # the time for further tries: see `_needs_another_try`


def gain_from_remembering(timer: Timer, rng: random.Random) -> float | None:
    """Return how many times as quick a call is on repeated operands, or None if within noise."""
    has_containers = timer.source.program.takes_containers()
    limit = GAIN_LIMIT_WITH_CONTAINERS if has_containers else GAIN_LIMIT
    unseen_s: list[float] = []
    repeated_s: list[float] = []
    while _needs_another_try(unseen_s, repeated_s, limit):
        unseen_s.append(timer.call_on_unseen(rng).seconds)
        timer.run(calls=2)  # a cache may store a result only when it sees the same operands again
        call_s = timer.run(calls=1)
        if unseen_s[-1] > limit * call_s:  # but this call had warm caches, unlike the first
            timer.last_result = None
            _upload_spares(timer, rng)
            call_s = timer.run(calls=1)
        repeated_s.append(call_s)
    timer.release()

    gain = _gain(unseen_s, repeated_s)
    return gain if gain > limit else None


def _gain(unseen_s: list[float], repeated_s: list[float]) -> float:
    return min(unseen_s) / median(repeated_s)


def _needs_another_try(unseen_s: list[float], repeated_s: list[float], limit: float) -> bool:
    """Return whether too few tries have been made, or they show a gain and more are affordable.

    Only the calls count towards TRIES_S. Those of a GPU are far shorter than their uploads, and
    vary too much to be judged on LEAST_TRIES.
    """
    if len(unseen_s) < LEAST_TRIES:
        return True
    spent_s = sum(unseen_s) + REPEATS_PER_TRY * sum(repeated_s)
    is_affordable = len(unseen_s) < MOST_TRIES and spent_s < TRIES_S
    return is_affordable and _gain(unseen_s, repeated_s) > limit


def _upload_spares(timer: Timer, rng: random.Random) -> None:
    """Prepare another set of arguments and drop it, only to disturb the caches.

    A GPU gets only as many of an operand's rows as fit in the room that the last result has left.
    """
    program = timer.source.program
    for host in timer.source.unseen_hosts(rng):
        if not program.adapter.settings.on_gpu:
            program.upload(host)
        elif isinstance(host, np.ndarray) and host.ndim and host.size:
            rows = timer.output_bytes // host[:1].nbytes
            program.upload(host[:rows] if rows else host.flat[:1])
    program.bind(timer.operands, "unseen")
