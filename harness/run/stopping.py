"""Deciding which cells need more rounds.

Cells are compared in pairs, by the ratio of their times in the rounds that both took part in. That
ratio has a confidence interval, which narrows as rounds are added. A pair is *open* while the
answer needs its ratio and the interval is still too wide. Widths and distances here are taken
between logarithms, so 0.02 means about 2%.

A *cell* is one implementation run on one input. In a *round*, each cell takes one *turn*, which
gives one sample of its time. The *baseline* is the cell to which the printed table's ratios are
taken. The *gate* is --fail-slower, which fails a run if a cell is slower than a limit allows.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from harness.analysis.grouping import grouped
from harness.model.results import Settings
from harness.run import turns
from harness.run.cell import Measurement
from harness.stats.estimates import (
    MIN_PROCESSES,
    MIN_ROUNDS,
    has_long_turn,
    median_ratio,
    paired_ratio,
    typical_times,
)
from harness.stats.gate import gate_pairs
from harness.wire.tasks import FunctionTask

Pair = tuple[Measurement, Measurement]

# With no --budget, a cell is *hurried* once its turns have taken QUICK_S, and less precision will
# do. It stops at DEFAULT_BUDGET_S, unless it is slow and can reach STEADY_ROUNDS in SLOW_BUDGET_S.
QUICK_S = 0.4
DEFAULT_BUDGET_S = 2.5
SLOW_BUDGET_S = 30.0
STEADY_ROUNDS = 12  # from 12 on, an interval can leave out the worst round at each end
LONG_TURN_ROUNDS = 3 * STEADY_ROUNDS  # rounds in which to see whether a long turn comes again

# The half-width to which a ratio's interval is to be narrowed.
DEFAULT_WIDTH = 0.02
HURRIED_WIDTH = 0.04
BUDGETED_WIDTH = 0.005  # with --budget
# A hurried pair is also known once its whole interval lies within this distance of 1. That leaves
# room to say that the two are within 10%, and does not take a 10% difference for none.
CLOSE_DISTANCE = 0.08
# A ratio far from 1 is known well enough sooner: to within this share of its logarithm.
ROUGH_SHARE = 0.5
LEVEL_SHARE = 0.03  # a cell that may be within this of the fastest may yet turn out the fastest


def open_pairs(cells: Sequence[Measurement], settings: Settings) -> list[Pair]:
    """Return the pairs whose ratio is wanted and not yet known. The first cell is the baseline."""
    pairs = [pair for pair in _wanted_pairs(cells, settings) if not is_known(*pair, settings)]
    if settings.fail_slower is not None:
        # A gate asks on which side of its limit a ratio lies, and not on which side of 1.
        limit = 1 + settings.fail_slower
        by_key = {cell.remote.key: cell for cell in cells}
        for new_key, old_key in gate_pairs(list(by_key)):
            new, old = by_key[new_key], by_key[old_key]
            if not is_known(new, old, settings, threshold=limit):
                pairs.append((new, old))
    return pairs


def _wanted_pairs(cells: Sequence[Measurement], settings: Settings) -> list[Pair]:
    """Return the pairs whose ratios the ranking and the table rest on."""
    if not cells:
        return []
    baseline = cells[0]
    # A variant of a model that is not accurate enough is never the one to beat.
    by_time = sorted(_fastest_first(cells), key=lambda cell: cell.too_inaccurate is not None)
    pairs = []
    for fastest, *others in grouped(by_time, _answer_group).values():
        if not others:
            pairs.append((fastest, fastest))  # with no rival, its own time is to be narrowed
        pairs += [(cell, fastest) for cell in others]
        # The table's ratios are to the baseline, so they count too while it may be the fastest.
        if any(cell is baseline for cell in others) and _may_be_fastest(baseline, fastest):
            pairs += [(cell, baseline) for cell in others if cell is not baseline]
    if settings.budget:  # time that is asked for goes to the rest of the table too
        pairs += [(cell, baseline) for cell in cells[1:]]
        pairs += pairwise(by_time)
    return pairs


def _answer_group(cell: Measurement) -> str:
    """Return a key that is the same for the cells among which one is to be chosen.

    Each dtype gets its own answer, except that a model's dtype is part of the choice.
    """
    return "" if cell.remote.is_model else cell.remote.key.dtype


def _fastest_first(cells: Sequence[Measurement]) -> list[Measurement]:
    """Sort the cells by their times so far. One with no turns goes by its first estimate."""
    sampled = [cell for cell in cells if cell.turns]
    times = dict(zip([cell.remote.key for cell in sampled], typical_times(sampled), strict=True))
    return sorted(cells, key=lambda cell: times.get(cell.remote.key, cell.call_s))


def _may_be_fastest(cell: Measurement, fastest: Measurement) -> bool:
    ratio = paired_ratio(cell, fastest)
    return ratio is None or ratio.low <= 1 + LEVEL_SHARE


def is_known(
    cell: Measurement, other: Measurement, settings: Settings, threshold: float = 1.0
) -> bool:
    """Return whether two cells' ratio is known closely enough to stop sampling them.

    `threshold` is the value that the ratio is to be told from: 1, or the gate's limit. The further
    the ratio is from it, the wider its interval may be.

    A cell paired with itself stands for the interval of its own median.
    """
    if len(cell.turns) < MIN_ROUNDS:
        return False
    if _needs_more_processes(cell, settings) or _needs_more_processes(other, settings):
        return False
    ratio = median_ratio(cell.samples_s) if cell is other else paired_ratio(cell, other)
    if ratio is None or ratio.rounds < MIN_ROUNDS:
        return False
    # One long turn of the quicker cell may be chance, or work that it does on every tenth call.
    quicker = cell if ratio.value < 1 else other
    if len(quicker.turns) < LONG_TURN_ROUNDS and has_long_turn(quicker.samples_s):
        return False

    distance = 0.0 if cell is other else abs(math.log(ratio.value / threshold))
    is_hurried = not settings.budget and cell.turns_wall_s > QUICK_S
    if is_hurried and threshold == 1 and distance + ratio.half_width <= CLOSE_DISTANCE:
        return True

    # An interval can be lopsided, and its end towards the threshold is the one that decides.
    if ratio.value > threshold:
        width_towards_threshold = math.log(ratio.value / ratio.low)
    else:
        width_towards_threshold = math.log(ratio.high / ratio.value)
    width = max(width_towards_threshold, ratio.half_width)
    return width <= max(_wanted_width(settings, is_hurried), ROUGH_SHARE * distance)


def _wanted_width(settings: Settings, is_hurried: bool) -> float:
    if settings.budget:
        return BUDGETED_WIDTH
    return HURRIED_WIDTH if is_hurried else DEFAULT_WIDTH


def _needs_more_processes(cell: Measurement, settings: Settings) -> bool:
    """Return whether the cell should be timed in more processes before its ratios are trusted.

    One process may be quicker than the next by luck, and it takes MIN_PROCESSES to show by how
    much. A cell waits for that many only if it can afford to start them.
    """
    if len(set(cell.processes)) >= MIN_PROCESSES:
        return False
    if not turns.can_change_process(cell, settings.budget or DEFAULT_BUDGET_S):
        return False
    # A user's function always waits: its temporary arrays may cause page faults in one process and
    # none in the next. With no --budget, a built-in one waits only until it has spent QUICK_S.
    if settings.budget or isinstance(cell.remote.task, FunctionTask):
        return True
    return cell.turns_wall_s + sum(cell.starts.values()) < QUICK_S
