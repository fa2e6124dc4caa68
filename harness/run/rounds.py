"""Sampling in shuffled rounds, for as long as a cell's samples can still change the answer."""

import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import fmean, median

from harness.analysis.grouping import grouped
from harness.model.key import CellKey
from harness.model.results import Settings
from harness.run.cell import Measurement
from harness.run.machine import Neighbours, stolen_s
from harness.stats.estimates import MIN_ROUNDS, UNEVEN, median_ratio, paired_ratio, typical_times
from harness.stats.gate import gate_pairs
from harness.stats.verdicts import MAX_CORE_WAIT, MAX_STOLEN
from harness.wire.messages import TakeTurn

NARROW = 0.02  # twice this, once a pair has had QUICK_S with no --budget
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


def is_known(cell: Measurement, other: Measurement, settings: Settings, line: float = 1.0) -> bool:
    """Whether their ratio is known closely enough, for how far it lies from `line`.

    A cell paired with itself stands for the interval of its own median.
    """
    if len(cell.turns) < MIN_ROUNDS:
        return False
    ratio = median_ratio(cell.samples_s) if cell is other else paired_ratio(cell, other)
    if ratio is None or ratio.rounds < MIN_ROUNDS:
        return False
    # One long turn of the quicker cell may be chance, or work that it does on every tenth call.
    quicker = (cell if ratio.value < 1 else other).samples_s
    if len(quicker) < 3 * STEADY_ROUNDS and fmean(quicker) > UNEVEN * median(quicker):
        return False
    distance = 0.0 if cell is other else abs(math.log(ratio.value / line))
    hurried = not settings.budget and sum(turn.wall_s for turn in cell.turns.values()) > QUICK_S
    if hurried and line == 1 and distance + ratio.half_width <= CLOSE:
        return True
    # An interval can be lopsided, and its end towards the line is the one that decides.
    near = math.log(ratio.value / ratio.low if ratio.value > line else ratio.high / ratio.value)
    return max(near, ratio.half_width) <= max(NARROW * (1 + hurried), ROUGH_SHARE * distance)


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


def take_turn(
    number: int, cell: Measurement, warm: bool = True, unseen: bool = False
) -> Measurement:
    turn = cell.remote.ask(TakeTurn(cell.remote.id, number, warm, unseen), TakeTurn.MOST_CALLS)
    if card := cell.remote.worker.card:
        cell = replace(cell, readings=[*cell.readings, card.read_clocks()])
    remembering = turn.remembering or cell.remembering
    return replace(cell, turns=cell.turns | {number: turn}, remembering=remembering)


def _warmed(cells: Sequence[Measurement]) -> set[CellKey]:
    """Those that make untimed calls first. It is decided together, so close rivals fare alike."""
    least = min((cell.call_s for cell in cells), default=0.0)
    longest = max(3 * least, WARMED_S) if least < WARMED_S else 0.0
    return {cell.remote.key for cell in cells if cell.call_s < longest}


def _undisturbed(cell: Measurement, stolen: Mapping[int, float]) -> Measurement:
    """Without the rounds in which a hypervisor took the cores."""
    turns = {n: turn for n, turn in cell.turns.items() if stolen.get(n, 0.0) <= MAX_STOLEN}
    return replace(cell, turns=turns)


def sample_in_rounds(
    group: Sequence[Measurement], numbers: Iterator[int], settings: Settings, unseen: bool = False
) -> list[Measurement]:
    cells, shuffler = {cell.remote.key: cell for cell in group}, random.Random(settings.seed)
    # A baseline that serves several groups has its budget anew in each.
    earlier = {key: cell.turns for key, cell in cells.items()}

    stolen: dict[int, float] = {}

    def has_budget(key: CellKey) -> bool:
        turns = list(cells[key].turns.values())[len(earlier[key]) :]
        spent = sum(turn.wall_s + turn.setup_s for turn in turns)
        if settings.budget:
            return spent < settings.budget
        short = len(_undisturbed(cells[key], stolen).turns) - len(earlier[key]) < STEADY_ROUNDS
        reachable = spent / len(turns) * STEADY_ROUNDS <= SLOW_BUDGET_S
        return spent < DEFAULT_BUDGET_S or (short and reachable and len(turns) < 2 * STEADY_ROUNDS)

    active = [key for key, cell in cells.items() if not cell.failure]
    warmed, neighbours = _warmed([cells[key] for key in active]), Neighbours()
    while active:
        number, start, stolen_before = next(numbers), time.monotonic(), stolen_s()
        for key in shuffler.sample(active, len(active)):
            step = partial(take_turn, number, warm=key in warmed, unseen=unseen)
            cells[key] = cell = cells[key].then(step)
            if cell.remembering and not unseen:  # all start again, so that all are timed alike
                again = [replace(c, turns=earlier[k]) for k, c in cells.items()]
                return sample_in_rounds(again, numbers, settings, unseen=True)
            if turn := cell.turns.get(number):
                neighbours.note(cell.remote.process, turn.cpu_total_s, turn.cpu_s)
        stolen[number] = (stolen_s() - stolen_before) / (time.monotonic() - start)
        running = [_undisturbed(cell, stolen) for cell in cells.values() if not cell.failure]
        # Nothing will be ranked on a busy machine, so more rounds are of no use.
        late = not settings.budget and time.monotonic() - neighbours.start > BUSY_S
        queued = (c.queued or 0 for c in running if len(c.turns) >= MIN_ROUNDS)
        if late and neighbours.cores() > BUSY_CORES and max(queued, default=0) > MAX_CORE_WAIT:
            break
        pairs = [(a.remote.key, b.remote.key) for a, b in _open_pairs(running, settings)]
        wanted = {key for pair in pairs if all(map(has_budget, pair)) for key in pair}
        active = [key for key in cells if key in wanted]

    done, busy = [], neighbours.cores()
    for cell in cells.values():
        kept = _undisturbed(cell, stolen)
        cell = kept if len(kept.turns) >= MIN_ROUNDS else cell
        taken = median(stolen.get(number, 0.0) for number in cell.turns) if cell.turns else 0.0
        done.append(replace(cell, neighbours=max(cell.neighbours, busy), stolen=taken))
    return done
