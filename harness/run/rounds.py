"""Sampling in shuffled rounds, until the ratios are known well enough or the budget is spent."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from harness.gate import twins
from harness.results import Cell
from harness.run.trial import Trial
from harness.verdicts import MIN_ROUNDS, median_ratio, paired_ratio

DEFAULT_BUDGET_S = 2.0
STEADY_ROUNDS = 12  # from 12 on, an interval can leave out the worst round at each end
# With no --budget, slow calls get this long to reach the rounds that a verdict needs.
SLOW_BUDGET_S = 30.0
NARROW = 0.02
# A ratio far from 1 is known well enough sooner: to within this share of its logarithm.
NARROW_SHARE = 0.3


def is_narrow(cell: Cell, other: Cell) -> bool:
    """A cell paired with itself stands for the interval of its own median."""
    ratio = median_ratio(cell.samples_s) if cell is other else paired_ratio(cell, other)
    if ratio is None or ratio.rounds < MIN_ROUNDS:
        return False
    distance = 0.0 if cell is other else abs(math.log(ratio.value))
    return math.log(ratio.high / ratio.low) / 2 <= max(NARROW, NARROW_SHARE * distance)


def _pairs(cells: Sequence[Cell], gated: bool) -> list[tuple[Cell, Cell]]:
    """The comparisons that will be reported: with the baseline, the next in rank, the gate's."""
    if len(cells) == 1:
        return [(cells[0], cells[0])]
    by_time = sorted(cells, key=lambda cell: median(cell.samples_s))
    with_baseline = [(cell, cells[0]) for cell in cells[1:]]
    return [*with_baseline, *pairwise(by_time), *(twins(cells) if gated else [])]


def sample_in_rounds(
    trials: Sequence[Trial], numbers: Iterator[int], budget: float | None, gated: bool, seed: int
) -> None:
    shuffler = random.Random(seed)
    # A baseline that serves several groups has its budget anew in each.
    before = {trial: (trial.spent_s, len(trial.cell.rounds)) for trial in trials}

    def has_budget(trial: Trial) -> bool:
        spent, rounds = trial.spent_s - before[trial][0], len(trial.cell.rounds) - before[trial][1]
        if budget:
            return spent < budget
        reachable = spent / rounds * STEADY_ROUNDS <= SLOW_BUDGET_S
        return spent < DEFAULT_BUDGET_S or (rounds < STEADY_ROUNDS and reachable)

    active = [trial for trial in trials if trial.ok]
    while active:
        number = next(numbers)
        for trial in shuffler.sample(active, len(active)):
            trial.sample(number)
        funded = [trial for trial in trials if trial.ok and has_budget(trial)]
        pairs = _pairs([trial.cell for trial in funded], gated) if funded else []
        wanted = {cell.id for pair in pairs if not is_narrow(*pair) for cell in pair}
        alone = len(funded) == 1 and sum(trial.ok for trial in trials) > 1
        enough = alone and len(funded[0].cell.rounds) >= STEADY_ROUNDS
        active = [trial for trial in funded if trial.cell.id in wanted and not enough]
