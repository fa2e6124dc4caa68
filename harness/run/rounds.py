"""Sampling in shuffled rounds, for as long as a cell's samples can still change the answer."""

import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median

from harness.analysis.grouping import grouped
from harness.model.key import CellKey
from harness.model.results import Settings
from harness.run import turns
from harness.run.cell import Measurement
from harness.run.machine import Neighbours, stolen_s
from harness.stats.estimates import (
    MIN_PROCESSES,
    MIN_ROUNDS,
    has_long_turn,
    median_ratio,
    paired_ratio,
    typical_times,
)
from harness.stats.gate import gate_pairs
from harness.stats.verdicts import MAX_CORE_WAIT, MAX_STOLEN
from harness.wire.messages import Renewal
from harness.wire.tasks import FunctionTask

# The half-width to which a ratio's interval is to be narrowed.
DEFAULT_WIDTH = 0.02
HURRIED_WIDTH = 0.04  # once a pair has had QUICK_S, with no --budget
BUDGETED_WIDTH = 0.005
# With no --budget, a pair that has had QUICK_S needs only to be shown closer than this, which
# leaves room for a bound of 10%, and does not take a 10% difference for none.
CLOSE = 0.08
QUICK_S, DEFAULT_BUDGET_S = 0.4, 2.5
STEADY_ROUNDS = 12  # from 12 on, an interval can leave out the worst round at each end
SLOW_BUDGET_S = 30.0  # slow calls get this long to reach those rounds
# A ratio far from 1 is known well enough sooner: to within this share of its logarithm.
ROUGH_SHARE = 0.5
BUSY_S, BUSY_CORES = 1.0, 0.3
LEVEL = 0.03  # a cell that may be within this of the fastest is still in the race
WARMED_S = 0.008  # unwarmed, a call of 10 ms read 2 to 3% slow, and one of 4 ms up to 30%


def _needs_processes(cell: Measurement, settings: Settings) -> bool:
    """Whether it has had too few processes to show how they differ, and has time for more."""
    if len(set(cell.processes)) >= MIN_PROCESSES:
        return False
    if not turns.can_change_process(cell, settings.budget or DEFAULT_BUDGET_S):
        return False
    spent = sum(turn.wall_s for turn in cell.turns.values()) + sum(cell.starts.values())
    # Users' functions have temporaries, on which one process takes page faults and the next none.
    return bool(settings.budget) or isinstance(cell.remote.task, FunctionTask) or spent < QUICK_S


def is_known(cell: Measurement, other: Measurement, settings: Settings, line: float = 1.0) -> bool:
    """Whether their ratio is known closely enough, for how far it lies from `line`.

    A cell paired with itself stands for the interval of its own median.
    """
    if len(cell.turns) < MIN_ROUNDS:
        return False
    if _needs_processes(cell, settings) or _needs_processes(other, settings):
        return False
    ratio = median_ratio(cell.samples_s) if cell is other else paired_ratio(cell, other)
    if ratio is None or ratio.rounds < MIN_ROUNDS:
        return False
    # One long turn of the quicker cell may be chance, or work that it does on every tenth call.
    quicker = (cell if ratio.value < 1 else other).samples_s
    if len(quicker) < 3 * STEADY_ROUNDS and has_long_turn(quicker):
        return False
    distance = 0.0 if cell is other else abs(math.log(ratio.value / line))
    hurried = not settings.budget and sum(turn.wall_s for turn in cell.turns.values()) > QUICK_S
    if hurried and line == 1 and distance + ratio.half_width <= CLOSE:
        return True
    # An interval can be lopsided, and its end towards the line is the one that decides.
    near = math.log(ratio.value / ratio.low if ratio.value > line else ratio.high / ratio.value)
    wanted = BUDGETED_WIDTH if settings.budget else HURRIED_WIDTH if hurried else DEFAULT_WIDTH
    return max(near, ratio.half_width) <= max(wanted, ROUGH_SHARE * distance)


def _may_be_fastest(cell: Measurement, fastest: Measurement) -> bool:
    ratio = paired_ratio(cell, fastest)
    return ratio is None or ratio.low <= 1 + LEVEL


def _open_pairs(
    cells: Sequence[Measurement], settings: Settings
) -> Iterator[tuple[Measurement, Measurement]]:
    """Those whose ratio is wanted and not yet known."""
    sampled = [cell for cell in cells if cell.turns]
    times = dict(zip((cell.remote.key for cell in sampled), typical_times(sampled), strict=True))
    by_time = sorted(cells, key=lambda cell: times.get(cell.remote.key, cell.call_s))
    # Each dtype gets its own answer, so each has its own fastest.
    pairs = []
    for fastest, *others in grouped(by_time, lambda cell: cell.remote.key.dtype).values():
        pairs += [(cell, fastest) for cell in others or [fastest]]
        # The table's ratios are to the baseline, so they count too while it may be the fastest.
        if any(cell is cells[0] for cell in others) and _may_be_fastest(cells[0], fastest):
            pairs += [(cell, cells[0]) for cell in others if cell is not cells[0]]
    if settings.budget:  # time that is asked for goes to the rest of the table too
        pairs += [*((cell, cells[0]) for cell in cells[1:]), *pairwise(by_time)]
    yield from (pair for pair in pairs if not is_known(*pair, settings))
    if settings.fail_slower is not None:
        by_key = {cell.remote.key: cell for cell in cells}
        gated = ((by_key[new], by_key[old]) for new, old in gate_pairs(list(by_key)))
        yield from (
            pair for pair in gated if not is_known(*pair, settings, 1 + settings.fail_slower)
        )


def _warmed(cells: Sequence[Measurement]) -> set[CellKey]:
    """Those that make untimed calls first. It is decided together, so close rivals fare alike."""
    least = min((cell.call_s for cell in cells), default=0.0)
    longest = max(3 * least, WARMED_S) if least < WARMED_S else 0.0
    return {cell.remote.key for cell in cells if cell.call_s < longest}


def _undisturbed(cell: Measurement, stolen: Mapping[int, float]) -> Measurement:
    """Without the rounds in which a hypervisor took the cores."""
    kept = {n: turn for n, turn in cell.turns.items() if stolen.get(n, 0.0) <= MAX_STOLEN}
    return replace(cell, turns=kept)


class Rounds:
    """The rounds of one group of cells."""

    def __init__(self, group: Sequence[Measurement], settings: Settings, renewal: Renewal) -> None:
        self.cells = {cell.remote.key: cell for cell in group}
        self.settings, self.renewal = settings, renewal
        # A baseline that serves several groups has its budget anew in each.
        self.earlier = {key: cell.turns for key, cell in self.cells.items()}
        self.warmed = _warmed([cell for cell in group if not cell.failure])
        self.shuffler = random.Random(settings.seed)
        self.stolen: dict[int, float] = {}
        """By round, the share of its time that a hypervisor took."""

    def apply(self, step: Callable[[Measurement], Measurement], keys: Iterable[CellKey]) -> None:
        for key in keys:
            self.cells[key] = self.cells[key].then(step)

    def play(self, number: int, active: list[CellKey]) -> None:
        """Give each cell a turn. All else comes before or after, so that turns lie close."""
        budget_s = self.settings.budget or DEFAULT_BUDGET_S
        order = self.shuffler.sample(active, len(active))
        due = [key for key in order if turns.is_due_for_a_new_process(self.cells[key], budget_s)]
        start, stolen_before = time.monotonic(), stolen_s()
        self.apply(partial(turns.with_new_process, number), due)
        for key in order:
            warm = key in self.warmed
            self.apply(partial(turns.take_turn, number, warm=warm, renewal=self.renewal), [key])
        self.stolen[number] = (stolen_s() - stolen_before) / (time.monotonic() - start)

    def has_budget(self, key: CellKey) -> bool:
        cell, before = self.cells[key], len(self.earlier[key])
        own = dict(list(cell.turns.items())[before:])
        spent = sum(turn.wall_s + turn.setup_s for turn in own.values())
        # Starting processes must not cost a cell the rounds that any verdict needs.
        spent += sum(cell.starts.get(number, 0.0) for number in list(own)[MIN_ROUNDS:])
        if self.settings.budget:
            return spent < self.settings.budget
        short = len(_undisturbed(cell, self.stolen).turns) - before < STEADY_ROUNDS
        reachable = spent / len(own) * STEADY_ROUNDS <= SLOW_BUDGET_S
        return spent < DEFAULT_BUDGET_S or (short and reachable and len(own) < 2 * STEADY_ROUNDS)

    def running(self) -> list[Measurement]:
        return [_undisturbed(c, self.stolen) for c in self.cells.values() if not c.failure]

    def is_too_busy(self, neighbours: Neighbours) -> bool:
        """Whether to give up: nothing will be ranked on a busy machine, however many rounds."""
        if self.settings.budget or time.monotonic() - neighbours.start <= BUSY_S:
            return False
        queued = (cell.queued or 0 for cell in self.running() if len(cell.turns) >= MIN_ROUNDS)
        return neighbours.cores() > BUSY_CORES and max(queued, default=0) > MAX_CORE_WAIT

    def still_wanted(self) -> list[CellKey]:
        wanted = set()
        for cell, other in _open_pairs(self.running(), self.settings):
            if self.has_budget(cell.remote.key) and self.has_budget(other.remote.key):
                wanted |= {cell.remote.key, other.remote.key}
        return [key for key in self.cells if key in wanted]

    def finished(self, neighbours: float) -> list[Measurement]:
        """Return the cells with what disturbed them, and without the rounds that it spoilt."""
        for key in self.cells:
            warm = key in self.warmed
            self.apply(partial(turns.finish, warm=warm, renewal=self.renewal), [key])
        done = []
        for cell in self.cells.values():
            kept = _undisturbed(cell, self.stolen)
            cell = kept if len(kept.turns) >= MIN_ROUNDS else cell
            taken = median([self.stolen.get(number, 0.0) for number in cell.turns] or [0.0])
            done.append(replace(cell, neighbours=max(cell.neighbours, neighbours), stolen=taken))
        return done


def sample_in_rounds(
    group: Sequence[Measurement],
    numbers: Iterator[int],
    settings: Settings,
    renewal: Renewal = "same",
) -> list[Measurement]:
    """If one cell needs new arguments for every call, all get them, so that all are timed alike."""
    firsts = (cell.first for cell in group if not cell.failure)
    if any(first and first.traits.changes_arguments for first in firsts):
        renewal = "copied"
    rounds, number = Rounds(group, settings, renewal), next(numbers)
    # The first processes may compile for a long while, which says nothing about the rounds.
    rounds.apply(partial(turns.with_a_process, number), rounds.cells)
    active = [key for key, cell in rounds.cells.items() if not cell.failure]
    neighbours = Neighbours(group[0].remote.run.pool.cpu_s)
    while active:
        rounds.play(number, active)
        active = [] if rounds.is_too_busy(neighbours) else rounds.still_wanted()
        if active:
            number = next(numbers)
    done = rounds.finished(neighbours.cores())
    if renewal != "same" or not any(cell.remembering for cell in done):
        return done
    again = [replace(cell, turns=rounds.earlier[cell.remote.key]) for cell in done]
    return sample_in_rounds(again, numbers, settings, "unseen")
