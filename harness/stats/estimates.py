"""From samples paired by round to one time for each cell, and an interval for each ratio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, median, stdev
from typing import Protocol

CONFIDENCE = 0.99
MIN_ROUNDS = 8  # with fewer, not even the extremes make a 99% interval for a median
UNEVEN = 1.25  # a mean this far over the median is taken for work, not for noise


class Sampled(Protocol):
    @property
    def rounds(self) -> list[int]: ...
    @property
    def samples_s(self) -> list[float]: ...


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float
    rounds: int

    @property
    def half_width(self) -> float:
        """In logarithms, so about a share."""
        return math.log(self.high / self.low) / 2


@cache
def _outside(count: int) -> int:
    """How many of `count` sorted values lie beyond each end of the interval for their median."""
    allowed = 2**count // round(2 / (1 - CONFIDENCE))
    tail, term, outside = 0, 1, -1
    while (tail := tail + term) <= allowed:
        outside += 1
        term = term * (count - outside) // (outside + 1)
    return max(outside, 0)


def median_ratio(ratios: Sequence[float]) -> Ratio:
    """The median with its sign-test interval, which assumes nothing about the noise's shape."""
    ordered = sorted(ratios)
    outside = _outside(len(ordered))
    value = math.exp(median(map(math.log, ordered)))
    low, high = ordered[outside], ordered[-1 - outside]
    return Ratio(min(max(value, low), high), low, high, len(ordered))


def is_uneven(samples: Sequence[float]) -> bool:
    """Whether a median would hide work that only some turns do. The worst turn may be chance."""
    usual = sorted(samples)[:-1]
    return len(samples) >= MIN_ROUNDS and fmean(usual) > UNEVEN * median(usual)


def _mean_ratio(pairs: Sequence[tuple[float, float]]) -> Ratio:
    """The ratio of the two totals, with Student's interval."""
    ours, theirs = (fmean(side) for side in zip(*pairs, strict=True))
    error = stdev(a / ours - b / theirs for a, b in pairs) / math.sqrt(len(pairs))
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    t = z / (1 - (z * z + 1) / (4 * len(pairs) - 4))  # within 1% of Student's, from 8 rounds on
    value, spread = ours / theirs, math.exp(t * error)
    return Ratio(value, value / spread, value * spread, len(pairs))


def paired_ratio(cell: Sampled, other: Sampled) -> Ratio | None:
    """`cell`'s time over `other`'s, or None if they shared no round."""
    theirs = dict(zip(other.rounds, other.samples_s, strict=True))
    ours = zip(cell.rounds, cell.samples_s, strict=True)
    pairs = [(seconds, theirs[number]) for number, seconds in ours if number in theirs]
    if any(map(is_uneven, zip(*pairs, strict=True))):
        return _mean_ratio(pairs)
    return median_ratio([a / b for a, b in pairs]) if pairs else None


def typical_times(cells: Sequence[Sampled]) -> list[float]:
    """A time for each cell of a case, as if all had run in the same rounds.

    The most sampled cell gets its own median. Each other gets its paired ratio to the cell already
    placed with which it shared the most rounds, so that the machine's drift cancels.
    """
    times: dict[int, float] = {}
    for place in sorted(range(len(cells)), key=lambda place: -len(cells[place].rounds)):
        cell = cells[place]
        ratios = ((paired_ratio(cell, cells[other]), time) for other, time in times.items())
        through = [(ratio.rounds, ratio.value * time) for ratio, time in ratios if ratio]
        own = (fmean if is_uneven(cell.samples_s) else median)(cell.samples_s)
        times[place] = max(through, key=lambda each: each[0], default=(0, own))[1]
    return [times[place] for place in range(len(cells))]
