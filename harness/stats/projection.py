"""Projecting the total time of a slow loop from the time of its first iterations.

The `pitfalls` command times Python loops that compute one cosine for each pair of rows. They can
be too slow to finish, so only a sample of the first pairs is run. The steady projection assumes
that every later pair costs the sample's mean. If the cost of a pair rose during the sample, a
second projection assumes that it goes on rising in a straight line.
"""

from dataclasses import dataclass

import numpy as np

from harness.wire.arrays import Array

# A rise in the cost of a pair, from the sample's first quarter to its last, counts as noise if it
# is by less than this factor.
MIN_GROWTH = 1.1


@dataclass(frozen=True)
class Projection:
    """The projected time of a whole loop. All the fields are in seconds."""

    steady_s: float
    """The total, if every later pair costs the sample's mean."""
    early_pair_s: float | None = None
    """The median cost of a pair in the sample's first quarter. None if the sample is too short."""
    late_pair_s: float | None = None
    """The median cost of a pair in the sample's last quarter. None if the sample is too short."""
    growing_s: float | None = None
    """The total, if the cost goes on rising. None if it did not rise, or if the loop finished."""


def project(finished_s: Array, pairs: int) -> Projection:
    """Project the time of a loop over `pairs` pairs.

    `finished_s` holds the time at which each sampled pair was done, in seconds from the start of
    the loop. The first pair includes set-up, so it counts in the total but not in the mean cost.
    """
    elapsed_s = float(finished_s[-1])
    remaining_pairs = pairs - len(finished_s)
    costs_s = np.diff(finished_s)
    steady_s = elapsed_s
    if remaining_pairs:
        steady_s += remaining_pairs * float(costs_s.mean())

    quarter = len(costs_s) // 4
    if not quarter:
        return Projection(steady_s)
    early_pair_s = float(np.median(costs_s[:quarter]))
    late_pair_s = float(np.median(costs_s[-quarter:]))
    if not remaining_pairs or late_pair_s < MIN_GROWTH * early_pair_s:
        return Projection(steady_s, early_pair_s, late_pair_s)

    # Each median stands for the pair in the middle of its quarter. From the later of those, the
    # average remaining pair is half a quarter plus half of the remaining pairs away.
    rise_per_pair_s = (late_pair_s - early_pair_s) / (len(costs_s) - quarter)
    remaining_pair_s = late_pair_s + rise_per_pair_s * (quarter + remaining_pairs) / 2
    growing_s = elapsed_s + remaining_pairs * remaining_pair_s
    return Projection(steady_s, early_pair_s, late_pair_s, growing_s)
