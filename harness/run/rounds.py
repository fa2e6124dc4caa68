"""Sampling in shuffled rounds, until the ratios are known well enough or the budget is spent."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median

from harness.model.results import Settings
from harness.run.cell import Measurement
from harness.stats.gate import gate_pairs
from harness.stats.verdicts import MIN_ROUNDS, median_ratio, paired_ratio
from harness.wire.messages import TakeTurn

DEFAULT_BUDGET_S = 2.0
STEADY_ROUNDS = 12  # from 12 on, an interval can leave out the worst round at each end
# With no --budget, slow calls get this long to reach the rounds that a verdict needs.
SLOW_BUDGET_S = 30.0
NARROW = 0.02
# A ratio far from 1 is known well enough sooner: to within this share of its logarithm.
NARROW_SHARE = 0.3


def is_narrow(cell: Measurement, other: Measurement) -> bool:
    """A cell paired with itself stands for the interval of its own median."""
    ratio = median_ratio(cell.samples_s) if cell is other else paired_ratio(cell, other)
    if ratio is None or ratio.rounds < MIN_ROUNDS:
        return False
    distance = 0.0 if cell is other else abs(math.log(ratio.value))
    return math.log(ratio.high / ratio.low) / 2 <= max(NARROW, NARROW_SHARE * distance)


def _pairs(cells: Sequence[Measurement], gated: bool) -> list[tuple[Measurement, Measurement]]:
    """The comparisons that will be reported: with the baseline, the next in rank, the gate's."""
    if len(cells) == 1:
        return [(cells[0], cells[0])]
    by_time = sorted(cells, key=lambda cell: median(cell.samples_s))
    with_baseline = [(cell, cells[0]) for cell in cells[1:]]
    by_key = {cell.remote.key: cell for cell in cells}
    gates = [(by_key[a], by_key[b]) for a, b in gate_pairs(list(by_key)) if gated]
    return [*with_baseline, *pairwise(by_time), *gates]


def take_turn(number: int, cell: Measurement) -> Measurement:
    return replace(cell, turns=cell.turns | {number: cell.remote.ask(TakeTurn(cell.remote.id))})


def sample_in_rounds(
    group: Sequence[Measurement], numbers: Iterator[int], settings: Settings
) -> list[Measurement]:
    cells, shuffler = {cell.remote.key: cell for cell in group}, random.Random(settings.seed)
    # A baseline that serves several groups has its budget anew in each.
    earlier = {key: len(cell.turns) for key, cell in cells.items()}

    def has_budget(cell: Measurement) -> bool:
        turns = list(cell.turns.values())[earlier[cell.remote.key] :]
        spent = sum(turn.wall_s for turn in turns)
        if settings.budget:
            return spent < settings.budget
        reachable = spent / len(turns) * STEADY_ROUNDS <= SLOW_BUDGET_S
        return spent < DEFAULT_BUDGET_S or (len(turns) < STEADY_ROUNDS and reachable)

    active = [key for key, cell in cells.items() if not cell.failure]
    while active:
        step = partial(take_turn, next(numbers))
        for key in shuffler.sample(active, len(active)):
            cells[key] = cells[key].then(step)
        running = [cell for cell in cells.values() if not cell.failure]
        in_budget = list(filter(has_budget, running))
        pairs = _pairs(in_budget, settings.fail_slower is not None) if in_budget else []
        wanted = {cell.remote.key for pair in pairs if not is_narrow(*pair) for cell in pair}
        enough = len(running) > len(in_budget) == 1 and len(in_budget[0].turns) >= STEADY_ROUNDS
        active = [key for key in cells if key in wanted and not enough]
    return list(cells.values())
