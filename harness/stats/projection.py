"""From the times of a loop's first pairs to the time of all of them."""

from dataclasses import dataclass

import numpy as np

from harness.wire.arrays import Array

GROWTH = 1.1  # a smaller rise from the first quarter to the last is taken for noise


@dataclass(frozen=True)
class Projection:
    steady_s: float
    """If every later pair costs the sample's mean."""
    early_pair_s: float | None = None
    late_pair_s: float | None = None
    growing_s: float | None = None
    """If the cost of a pair rose in the sample, and goes on rising at that rate."""


def project(finished_s: Array, pairs: int) -> Projection:
    """`finished_s` is when each sampled pair was done, counted from the start of the loop.

    The first pair pays for set-up, so it is counted once and says nothing about the others.
    """
    spent, left, costs = float(finished_s[-1]), pairs - len(finished_s), np.diff(finished_s)
    steady_s = spent + left * float(costs.mean()) if left else spent
    if not (quarter := len(costs) // 4):
        return Projection(steady_s)
    early, late = float(np.median(costs[:quarter])), float(np.median(costs[-quarter:]))
    if not left or late < GROWTH * early:
        return Projection(steady_s, early, late)
    slope = (late - early) / (len(costs) - quarter)
    # `late` stands in the middle of the last quarter, and the mean pair to come halfway to the end.
    growing_s = spent + left * (late + slope * (quarter + left) / 2)
    return Projection(steady_s, early, late, growing_s)
