"""Ratios, their intervals, verdicts and ranks, from samples paired by round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median
from typing import Protocol

from harness.model.results import Cell, Verdict, Versus

CONFIDENCE = 0.99
MIN_ROUNDS = 8  # with fewer, not even the extremes make a 99% interval for a median
WINNING_MARGIN = 0.03  # each process has a bias of its own, measured at up to 2%
TIE_MARGIN = 0.05
MAX_CORE_WAIT = 0.25  # one busy neighbour measured 1.0; a quiet machine, under 0.1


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


def paired_ratio(cell: Sampled, other: Sampled) -> Ratio | None:
    """`cell`'s time over `other`'s, or None if they shared no round."""
    theirs = dict(zip(other.rounds, other.samples_s, strict=True))
    ours = zip(cell.rounds, cell.samples_s, strict=True)
    ratios = [seconds / theirs[number] for number, seconds in ours if number in theirs]
    return median_ratio(ratios) if ratios else None


def _unpaired_ratio(cell: Cell, other: Cell) -> Ratio:
    """For cells that ran in different groups: through their baseline, at both intervals' width."""
    ours, theirs = cell.versus, other.versus
    if ours and theirs and ours.baseline == theirs.baseline:
        rounds = min(ours.rounds, theirs.rounds)
        return Ratio(
            ours.ratio / theirs.ratio, ours.low / theirs.high, ours.high / theirs.low, rounds
        )
    a, b = cell.samples_s, other.samples_s
    return Ratio(median(a) / median(b), min(a) / max(b), max(a) / min(b), rounds=0)


def waited_for_a_core(cell: Cell) -> bool:
    return (cell.core_wait or 0.0) > MAX_CORE_WAIT


def versus(cell: Cell, baseline: Cell) -> Versus:
    """Compare any two ok cells of one case."""
    ratio = paired_ratio(cell, baseline) or _unpaired_ratio(cell, baseline)
    verdict: Verdict = "unsure"
    doubt = None
    if waited_for_a_core(cell) or waited_for_a_core(baseline):
        doubt = "threads waited for a core: stop other programs, or lower --threads"
    elif ratio.rounds < MIN_ROUNDS:
        doubt = f"fewer than {MIN_ROUNDS} rounds fitted in the budget: raise --budget"
    elif ratio.low > 1 + WINNING_MARGIN:
        verdict = "slower"
    elif ratio.high < 1 - WINNING_MARGIN:
        verdict = "faster"
    elif max(ratio.high, 1 / ratio.low) <= 1 + TIE_MARGIN:  # whichever of the two is the baseline
        verdict = "tie"
    else:
        doubt = "the difference is within this machine's noise: raise --budget"
    return Versus(
        baseline=baseline.id,
        ratio=ratio.value,
        low=ratio.low,
        high=ratio.high,
        verdict=verdict,
        rounds=ratio.rounds,
        doubt=doubt,
    )


def tiers(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The ok cells of one case, fastest first, in groups that cannot be told from their first."""
    left = [cell for cell in cells if cell.status == "ok"]
    left.sort(key=lambda cell: cell.versus.ratio if cell.versus else 1.0)
    groups: list[list[Cell]] = []
    for cell in left:
        if groups and versus(cell, groups[-1][0]).verdict != "slower":
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return groups


def settle(cells: Sequence[Cell]) -> None:
    """Fill in `versus` and `rank` for the cells of one case, given in the options' order."""
    ok = [cell for cell in cells if cell.status == "ok"]
    for cell in ok[1:]:
        cell.versus = versus(cell, ok[0])
    rank = 1
    for group in tiers(ok):
        for cell in group:
            cell.rank = rank
        rank += len(group)
