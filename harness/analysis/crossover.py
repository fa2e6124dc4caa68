"""From which size a GPU beats the CPU, counted in three ways."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, get_args

from harness.analysis.bracket import Bracket, bracket
from harness.analysis.grouping import grouped, on_gpu, series, timed, work
from harness.analysis.naming import Namer, shape_name
from harness.analysis.wording import listed
from harness.model.key import same_but
from harness.model.results import Cell, Results, Verdict
from harness.stats.verdicts import versus, waited_for_a_core

Counting = Literal["data already there", "with copies", "one-off script"]
COUNTINGS: tuple[Counting, ...] = get_args(Counting)

# End-to-end samples are not taken in rounds, so drift does not cancel and the margins are wide.
FEW_SAMPLES = 3
FEW_SAMPLES_MARGIN = 1.25
SINGLE_SAMPLE_MARGIN = 2.0  # a shared machine moves this much within minutes


@dataclass(frozen=True)
class DevicePair:
    """One size, on the GPU and on the CPU. One of the two may have been skipped as too slow."""

    gpu: Cell
    cpu: Cell

    @property
    def projected(self) -> bool:
        return self.gpu.status != "ok" or self.cpu.status != "ok"

    def verdict(self, counting: Counting) -> Verdict:
        """The GPU's."""
        if counting == "data already there" and not self.projected:
            return versus(self.gpu, self.cpu).verdict
        if waited_for_a_core(self.gpu) or waited_for_a_core(self.cpu):
            return "unsure"
        found = _apart(_times(self.gpu, counting), _times(self.cpu, counting))
        if self.projected:
            # A projection leaves out copies and start-up, so it can only lose.
            winner = self.gpu if found == "faster" else self.cpu
            return found if winner.status == "ok" else "unsure"
        alone = all(cell.phases and cell.phases.import_alone for cell in (self.gpu, self.cpu))
        return found if alone or counting == "with copies" else "unsure"

    def speed_up(self, counting: Counting) -> float | None:
        """The CPU's time over the GPU's."""
        ours, theirs = _times(self.gpu, counting), _times(self.cpu, counting)
        return median(theirs) / median(ours) if ours and theirs else None

    def calls_to_repay_upload(self) -> int | None:
        """None unless each call surely saves time."""
        saved = _call_s(self.cpu) - _call_s(self.gpu)
        if not self.gpu.phases or saved <= 0 or self.verdict("data already there") != "faster":
            return None
        return max(1, math.ceil(self.gpu.phases.upload_s / saved))


@dataclass(frozen=True)
class Crossover:
    pairs: list[DevicePair]
    """Smallest first. They share a workload, its parameters and a dtype."""
    of_the_best: bool = False
    """Whether each side is the best of any contender. If not, all share one, a mode and a GPU."""

    def name(self, name: Namer) -> str:
        gpus = listed((name(pair.gpu) for pair in self.pairs), 3)
        cpus = listed((name(pair.cpu) for pair in self.pairs), 3)
        both = f"the best on a GPU ({gpus}) against the best on the CPU ({cpus})"
        return both if self.of_the_best else gpus

    def bracket(self, counting: Counting) -> Bracket:
        return bracket([(shape_name(pair.gpu), pair.verdict(counting)) for pair in self.pairs])

    def where(self, counting: Counting) -> str:
        """Ends the sentence "The GPU pays ..."."""
        found, note = self.bracket(counting), ""
        if found.wins_from and found.loses_at:
            text = f"from a size between {found.loses_at} and {found.wins_from}"
        elif found.wins_from:
            smallest = found.wins_from == shape_name(self.pairs[0].gpu)
            text = f"from {found.wins_from}"
            note = "the smallest measured" if smallest else "unsure below"
        elif not found.loses_at:
            return "from a size that this run could not tell: every one was unsure"
        else:
            wins = listed(found.stray_wins)
            text = f"only at {wins}" if wins else "not in the range measured"
            note = f"unsure at {listed(found.unsure, 3)}" if found.unsure else ""
        ends = (found.loses_at, found.wins_from, *([] if found.wins_from else found.stray_wins))
        sizes = (shape_name(pair.gpu) for pair in self.pairs if pair.projected)
        if projected := listed(size for size in sizes if size in ends):
            note += f"{'; ' * bool(note)}projected at {projected}"
        return f"{text} ({note})" if note else text


def crossovers(results: Results) -> list[Crossover]:
    """Each GPU against the same contender on the CPU. Each device gets its best thread count."""
    pairs = _pairs(results.cells, same_but("device", "threads"), lambda cell: cell.device)
    groups = grouped(pairs, lambda pair: _curve(pair.gpu))
    return [Crossover(groups[key]) for key in sorted(groups, key=str)]


def curves(results: Results) -> list[Crossover]:
    """The best GPU cell against the best CPU cell, where that is news, and each contender's own."""
    own = crossovers(results)
    pairs = _pairs(results.cells, lambda cell: (cell.case, cell.dtype), on_gpu)
    best = grouped(pairs, lambda pair: (series(pair.gpu), pair.gpu.dtype)).values()
    news = [each for each in best if not any(each == curve.pairs for curve in own)]
    return [*(Crossover(each, of_the_best=True) for each in news), *own]


def _pairs(
    cells: Iterable[Cell], alike: Callable[[Cell], Hashable], side: Callable[[Cell], Hashable]
) -> list[DevicePair]:
    """Of cells that are `alike`, the best on each `side` of the GPUs with the best on the CPU."""
    known = (cell for cell in cells if cell.status == "ok" or _too_slow(cell))
    pairs = []
    for own in grouped(known, alike).values():
        own.sort(key=lambda cell: (_too_slow(cell), _call_s(cell)))
        cpu = next((cell for cell in own if not on_gpu(cell)), None)
        for gpu, *_ in grouped(filter(on_gpu, own), side).values():
            if cpu and not (_too_slow(gpu) and _too_slow(cpu)):
                pairs.append(DevicePair(gpu, cpu))
    return sorted(pairs, key=lambda pair: work(pair.gpu))


def _too_slow(cell: Cell) -> bool:
    return cell.status == "skipped" and bool(cell.projected_s)


def _call_s(cell: Cell) -> float:
    return cell.median_s or cell.projected_s or 0.0


def _times(cell: Cell, counting: Counting) -> list[float]:
    if counting == "data already there" or _too_slow(cell):
        return [_call_s(cell)]
    if not cell.phases:
        return []
    copying = counting == "with copies"
    return cell.phases.end_to_end_samples_s if copying else [cell.phases.one_off_s]


def _curve(cell: Cell) -> Hashable:
    """What the cells of one curve share, as the size grows."""
    return series(cell), same_but("case", "threads")(cell)


def _apart(ours: Sequence[float], theirs: Sequence[float]) -> Verdict:
    """A winner's slowest sample must beat the loser's fastest, by a margin."""
    if not ours or not theirs:
        return "unsure"
    enough = min(len(ours), len(theirs)) >= FEW_SAMPLES
    margin = FEW_SAMPLES_MARGIN if enough else SINGLE_SAMPLE_MARGIN
    if max(ours) * margin < min(theirs):
        return "faster"
    return "slower" if max(theirs) * margin < min(ours) else "unsure"


@dataclass(frozen=True)
class Capacity:
    too_big: Cell
    """The smallest case that ran out of memory."""
    largest_fitted: Cell | None


def capacities(results: Results) -> list[Capacity]:
    """For each series that ran out of a GPU's memory, the largest size that did not."""
    on_gpus = sorted(filter(on_gpu, results.cells), key=work)
    found = []
    for cells in grouped(on_gpus, _curve).values():
        too_big = next((cell for cell in cells if cell.status == "out_of_memory"), None)
        if too_big:
            found.append(Capacity(too_big, next(reversed(timed(cells)), None)))
    return found
