"""Estimating a time for each cell, and a confidence interval for the ratio of two cells' times.

In a *round*, every cell of a case takes one *turn*, which gives one sample of its time. Two cells
are compared by the ratio of their samples in each round that they share, so that changes in the
machine's speed cancel. The estimate is the median of those ratios. If a cell does extra work in
only some of its turns, a median would hide that work, and the ratio of the means is used instead.

The rounds that one process took are not independent, since each process has its own luck in memory
layout and threads. So the rounds are grouped by process, and the interval is taken across the
processes. If there are too few processes, it is taken across the rounds and widened to reach any
process that stands apart, and `verdicts` adds a larger allowance to it.

A *cell* is one implementation run on one *case*, which is a workload at one shape. Its turns are
usually spread over several fresh processes, one after another.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist, fmean, median, stdev
from typing import Protocol

CONFIDENCE = 0.99
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)  # an interval's half-width, in standard deviations
MIN_ROUNDS = 8  # with fewer, not even the extremes make a 99% interval for a median
MIN_PROCESSES = MIN_ROUNDS  # the fewest across which an interval is taken, for the same reason
# A process that stands apart in fewer rounds than this may only have been interrupted.
MIN_OUTLIER_ROUNDS = 3
# A mean of over this many times the median is taken for occasional work, not for noise.
UNEVEN_FACTOR = 1.25

Pairs = Sequence[tuple[float, float]]
"""Two cells' samples in seconds, one pair for each shared round. A ratio is first over second."""


class Sampled(Protocol):
    """A cell's samples. The three lists have one entry for each turn."""

    @property
    def rounds(self) -> list[int]:
        """The number of the round in which each sample was taken."""

    @property
    def samples_s(self) -> list[float]:
        """The time of one call in each turn, in seconds."""

    @property
    def processes(self) -> list[int]:
        """Which process took each sample. It is empty in older results, which had only one."""


@dataclass(frozen=True)
class Ratio:
    """One cell's time divided by another's, with a 99% interval from `low` to `high`."""

    value: float
    low: float
    high: float
    rounds: int
    """The number of rounds that the two cells shared."""
    processes: int = 1
    """The number of processes that took those rounds, for the cell that had fewer."""

    @property
    def half_width(self) -> float:
        """Half the interval's width on a log scale: 0.02 means about ±2%."""
        return math.log(self.high / self.low) / 2


def typical_times(cells: Sequence[Sampled]) -> list[float]:
    """Return a time in seconds for each cell of a case, as if all had run in the same rounds.

    The cell with the most rounds gets the median of its own samples, or their mean if they are
    uneven (see `is_uneven`). The others follow, from the most rounds to the fewest. Each gets the
    time of the earlier cell with which it shared the most rounds, multiplied by their ratio, so
    that the machine's drift cancels.
    """
    most_rounds_first = sorted(range(len(cells)), key=lambda index: -len(cells[index].rounds))
    times: dict[int, float] = {}
    for index in most_rounds_first:
        cell = cells[index]
        # The loop below replaces this time if the cell shared a round with an earlier one.
        time = fmean(cell.samples_s) if is_uneven(cell.samples_s) else median(cell.samples_s)
        most_shared_rounds = 0
        for earlier_index, earlier_time in times.items():
            ratio = paired_ratio(cell, cells[earlier_index])
            if ratio and ratio.rounds > most_shared_rounds:
                most_shared_rounds = ratio.rounds
                time = ratio.value * earlier_time
        times[index] = time
    return [times[index] for index in range(len(cells))]


def paired_ratio(cell: Sampled, other: Sampled) -> Ratio | None:
    """Return `cell`'s time divided by `other`'s, or None if they shared no round."""
    pairs_by_process = _group_pairs_by_process(cell, other)
    if not pairs_by_process:
        return None
    cell_samples, other_samples = zip(*_all_pairs(pairs_by_process), strict=True)
    if is_uneven(cell_samples) or is_uneven(other_samples):
        ratio = _mean_across_processes(pairs_by_process)
    else:
        ratio = _median_across_processes(pairs_by_process)
    return replace(ratio, processes=len(pairs_by_process))


def median_ratio(ratios: Sequence[float]) -> Ratio:
    """Return the median of independent ratios, with its sign-test interval.

    That interval runs between two of the sorted ratios, and assumes nothing about the noise. It
    serves for any positive values, so it is also used for one cell's samples.
    """
    ordered = sorted(ratios)
    excluded = _count_outside_interval(len(ordered))
    low, high = ordered[excluded], ordered[-1 - excluded]
    # On a log scale, so that swapping the two cells gives the reciprocal for an even count too.
    value = math.exp(median(map(math.log, ordered)))
    value = min(max(value, low), high)  # rounding in exp and log could put it just outside
    return Ratio(value, low, high, len(ordered))


def has_long_turn(samples: Sequence[float]) -> bool:
    """Return whether some turn was so long that it may be work which is done only occasionally."""
    return bool(samples) and fmean(samples) > UNEVEN_FACTOR * median(samples)


def is_uneven(samples: Sequence[float]) -> bool:
    """Return whether a median would hide work that only some turns do.

    The longest turn is ignored, because a single long turn may be chance.
    """
    if len(samples) < MIN_ROUNDS:
        return False
    without_longest = sorted(samples)[:-1]
    return has_long_turn(without_longest)


# Pairing two cells' samples


def _group_pairs_by_process(cell: Sampled, other: Sampled) -> list[Pairs]:
    """Pair the two cells' samples by round, and group the pairs by process.

    Each cell has its own processes. The grouping is by those of the cell that had fewer.
    """
    other_turns = _turns_by_round(other)
    by_cell_process: dict[int, list[tuple[float, float]]] = {}
    by_other_process: dict[int, list[tuple[float, float]]] = {}
    for round_number, (cell_sample, cell_process) in _turns_by_round(cell).items():
        if round_number in other_turns:
            other_sample, other_process = other_turns[round_number]
            pair = (cell_sample, other_sample)
            by_cell_process.setdefault(cell_process, []).append(pair)
            by_other_process.setdefault(other_process, []).append(pair)

    def count_then_sizes(groups: list[Pairs]) -> tuple[int, list[int]]:
        # The sizes break a tie, so that it does not matter which cell was passed first.
        return len(groups), [len(group) for group in groups]

    cell_groups: list[Pairs] = list(by_cell_process.values())
    other_groups: list[Pairs] = list(by_other_process.values())
    return min(cell_groups, other_groups, key=count_then_sizes)


def _turns_by_round(cell: Sampled) -> dict[int, tuple[float, int]]:
    """Return the cell's sample and process for each round, by the round's number."""
    processes = cell.processes or [1] * len(cell.rounds)
    turns = zip(cell.samples_s, processes, strict=True)
    return dict(zip(cell.rounds, turns, strict=True))


def _all_pairs(pairs_by_process: Sequence[Pairs]) -> Pairs:
    all_pairs: list[tuple[float, float]] = []
    for pairs in pairs_by_process:
        all_pairs.extend(pairs)
    return all_pairs


def _ratios(pairs: Pairs) -> list[float]:
    return [first / second for first, second in pairs]


def _swap_cells(pairs: Pairs) -> Pairs:
    return [(second, first) for first, second in pairs]


# Intervals


def _median_across_processes(pairs_by_process: Sequence[Pairs]) -> Ratio:
    """Return the median ratio of all the rounds, with an interval across the processes."""
    ratio = median_ratio(_ratios(_all_pairs(pairs_by_process)))
    if len(pairs_by_process) < MIN_PROCESSES:
        return _widen_to_outlying_processes(ratio, pairs_by_process)

    low = _sign_test_lower_limit(pairs_by_process)
    # The upper limit is the reciprocal of the lower limit for the inverse ratio.
    high = 1 / _sign_test_lower_limit([_swap_cells(pairs) for pairs in pairs_by_process])
    # With this many processes, the extremes of their own medians make an interval too. That is the
    # narrower one if the processes took very different numbers of rounds.
    process_medians = [median_ratio(_ratios(pairs)).value for pairs in pairs_by_process]
    low = max(low, min(process_medians))
    high = min(high, max(process_medians))
    return replace(ratio, low=min(low, ratio.value), high=max(high, ratio.value))


def _mean_across_processes(pairs_by_process: Sequence[Pairs]) -> Ratio:
    """Return the ratio of the two cells' means, with an interval across the processes."""
    ratio = _ratio_of_means(_all_pairs(pairs_by_process))
    if len(pairs_by_process) < MIN_PROCESSES:
        return _widen_to_outlying_processes(ratio, pairs_by_process)

    process_totals = []
    for pairs in pairs_by_process:
        first_samples, second_samples = zip(*pairs, strict=True)
        process_totals.append((sum(first_samples), sum(second_samples)))
    return replace(_ratio_of_means(process_totals), rounds=ratio.rounds)


def _ratio_of_means(pairs: Pairs) -> Ratio:
    """Return the ratio of the two cells' means, with Student's interval on a log scale."""
    count = len(pairs)
    first_mean = fmean([first for first, _ in pairs])
    second_mean = fmean([second for _, second in pairs])
    # To first order, the error of the log ratio is the mean of these relative differences.
    differences = [first / first_mean - second / second_mean for first, second in pairs]
    standard_error = stdev(differences) / math.sqrt(count)
    # This approximates Student's t to within 1%, from 8 pairs on.
    t = Z / (1 - (Z * Z + 1) / (4 * count - 4))
    value = first_mean / second_mean
    factor = math.exp(t * standard_error)
    return Ratio(value, value / factor, value * factor, count)


def _widen_to_outlying_processes(ratio: Ratio, pairs_by_process: Sequence[Pairs]) -> Ratio:
    """Widen the interval to reach the nearest ratio of any process that lies wholly outside it.

    A process is wholly outside if all of its ratios are above the interval, or all below. Any other
    process leaves the interval as it is.
    """
    low, high = ratio.low, ratio.high
    for pairs in pairs_by_process:
        if len(pairs) >= MIN_OUTLIER_ROUNDS:
            process_ratios = _ratios(pairs)
            low = min(low, max(process_ratios))
            high = max(high, min(process_ratios))
    return replace(ratio, low=low, high=high)


def _sign_test_lower_limit(pairs_by_process: Sequence[Pairs]) -> float:
    """Return the lower end of the interval for the median ratio, by a sign test on processes.

    For a candidate median, a process's score is how many more of its ratios lie above the
    candidate than below it. At the true median each score is as likely to be negative as positive,
    so the scores' sum has a mean of zero, and the root of the sum of their squares estimates its
    standard deviation. A candidate is rejected as too low if the sum is over Z such deviations. The
    candidate starts just above zero and rises through the sorted ratios, until it is not rejected.
    """
    ratios_with_process = []
    for process, pairs in enumerate(pairs_by_process):
        ratios_with_process += [(ratio, process) for ratio in _ratios(pairs)]

    candidate = sys.float_info.min
    scores = [len(pairs) for pairs in pairs_by_process]
    score_sum = sum(scores)
    sum_of_squares = sum(score**2 for score in scores)
    for ratio, process in sorted(ratios_with_process):
        if score_sum <= Z * math.sqrt(sum_of_squares):
            break
        # This ratio now counts as below the candidate, not above, so its process loses 2.
        candidate = ratio
        old_score = scores[process]
        scores[process] = old_score - 2
        score_sum -= 2
        sum_of_squares += scores[process] ** 2 - old_score**2
    return candidate


@cache
def _count_outside_interval(count: int) -> int:
    """Return how many of `count` sorted values lie beyond each end of their median's interval.

    Each value falls below the true median as a fair coin falls heads. The answer is the largest n
    for which n or fewer heads have a probability of at most 0.5%, or 0 if there is no such n.
    """
    # Count outcomes among the 2**count possible ones, so that the arithmetic is exact.
    max_tail_outcomes = 2**count // round(2 / (1 - CONFIDENCE))
    heads = 0
    outcomes = 1  # with exactly `heads` heads: the binomial coefficient
    tail_outcomes = 1  # with at most `heads` heads
    while tail_outcomes <= max_tail_outcomes:
        outcomes = outcomes * (count - heads) // (heads + 1)
        heads += 1
        tail_outcomes += outcomes
    return max(heads - 1, 0)
