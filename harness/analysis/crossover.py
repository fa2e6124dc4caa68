"""From which size a GPU beats the same framework's CPU, counted in three ways."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from harness.analysis.bracket import Bracket, bracket
from harness.analysis.grouping import grouped, on_gpu, series, timed, work
from harness.analysis.naming import shape_name
from harness.analysis.wording import listed
from harness.model.key import same_but
from harness.model.results import Cell, Results, Verdict, seconds
from harness.stats.verdicts import fastest_first, versus, waited_for_a_core

Counting = Literal["data already there", "with copies", "one-off script"]
COUNTINGS: tuple[Counting, ...] = get_args(Counting)

# End-to-end samples are not taken in rounds, so drift does not cancel and the margins are wide.
FEW_SAMPLES = 3
FEW_SAMPLES_MARGIN = 1.25
SINGLE_SAMPLE_MARGIN = 2.0  # a shared machine moves this much within minutes


@dataclass(frozen=True)
class DevicePair:
    """One size, on the GPU and on the CPU."""

    gpu: Cell
    cpu: Cell

    def verdict(self, counting: Counting) -> Verdict:
        """The GPU's."""
        if counting == "data already there":
            return versus(self.gpu, self.cpu).verdict
        ours, theirs = self.gpu.phases, self.cpu.phases
        if not ours or not theirs or waited_for_a_core(self.gpu) or waited_for_a_core(self.cpu):
            return "unsure"
        if counting == "with copies":
            return _apart(ours.end_to_end_samples_s, theirs.end_to_end_samples_s)
        if not (ours.import_alone and theirs.import_alone):
            return "unsure"
        return _apart([ours.one_off_s], [theirs.one_off_s])

    def speed_up(self, counting: Counting) -> float | None:
        """The CPU's time over the GPU's."""
        if counting == "data already there":
            return 1 / versus(self.gpu, self.cpu).ratio
        ours, theirs = self.gpu.phases, self.cpu.phases
        if not ours or not theirs:
            return None
        if counting == "with copies":
            return theirs.end_to_end_s / ours.end_to_end_s
        return theirs.one_off_s / ours.one_off_s

    def calls_to_repay_upload(self) -> int | None:
        """None unless each call surely saves time."""
        saved = seconds(self.cpu) - seconds(self.gpu)
        if not self.gpu.phases or saved <= 0 or self.verdict("data already there") != "faster":
            return None
        return max(1, math.ceil(self.gpu.phases.upload_s / saved))


@dataclass(frozen=True)
class Crossover:
    pairs: list[DevicePair]
    """Smallest first. They share a contender, workload, parameters, dtype, mode and GPU."""

    def bracket(self, counting: Counting) -> Bracket:
        return bracket([(shape_name(pair.gpu), pair.verdict(counting)) for pair in self.pairs])

    def where(self, counting: Counting) -> str:
        """Ends the sentence "The GPU pays ..."."""
        found = self.bracket(counting)
        if found.wins_from and found.loses_at:
            return f"from a size between {found.loses_at} and {found.wins_from}"
        if found.wins_from:
            smallest = found.wins_from == shape_name(self.pairs[0].gpu)
            below = "the smallest measured" if smallest else "unsure below"
            return f"from {found.wins_from} ({below})"
        if not found.loses_at:
            return "from a size that this run could not tell: every one was unsure"
        text = (
            f"only at {listed(found.stray_wins)}"
            if found.stray_wins
            else "not in the range measured"
        )
        return f"{text} (unsure at {listed(found.unsure, 3)})" if found.unsure else text


def crossovers(results: Results) -> list[Crossover]:
    pairs = []
    for cells in grouped(timed(results.cells), same_but("device", "threads")).values():
        on_cpu = [cell for cell in cells if not on_gpu(cell)]
        for on_one_gpu in grouped(filter(on_gpu, cells), lambda cell: cell.device).values():
            if on_cpu:
                # Of several thread counts, each device gets its best.
                pairs.append(DevicePair(fastest_first(on_one_gpu)[0], fastest_first(on_cpu)[0]))
    pairs.sort(key=lambda pair: work(pair.gpu))
    groups = grouped(pairs, lambda pair: _curve(pair.gpu))
    return [Crossover(groups[key]) for key in sorted(groups, key=str)]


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
