"""From which size a GPU beats the CPU, and at which size it runs out of memory.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.

At each size, a GPU cell is paired with a CPU cell. The pair gets a verdict under each of three ways
of counting the time:

    data already there    the call alone, timed in rounds in which the cells take turns
    with copies           a call from host array to host array
    one-off script        the import, start-up, copies and first call of a new process

The pairs of one series of sizes form a curve, and the crossover is the point on it where the
verdicts turn in the GPU's favour (see `bracket`). A size that one device skipped as too slow takes
part through its projected time.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, get_args

from harness.analysis.bracket import Bracket, bracket
from harness.analysis.grouping import arithmetic_size, grouped, on_gpu, series, timed
from harness.analysis.naming import Namer, shape_name
from harness.analysis.wording import listed
from harness.model.key import same_but
from harness.model.results import Cell, Results, Verdict
from harness.stats.verdicts import versus, waited_for_a_core

Counting = Literal["data already there", "with copies", "one-off script"]
COUNTINGS: tuple[Counting, ...] = get_args(Counting)

# End-to-end samples are not taken in rounds, so drift does not cancel, and a winner must lead by a
# wide factor. The narrower one applies if each side has at least FEW_SAMPLES samples.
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
        """Whether one of the two cells has only a projected time."""
        return self.gpu.status != "ok" or self.cpu.status != "ok"

    def verdict(self, counting: Counting) -> Verdict:
        """Return the verdict on the GPU: "faster" means that it surely beats the CPU."""
        if counting == "data already there" and not self.projected:
            return versus(self.gpu, self.cpu).verdict
        if waited_for_a_core(self.gpu) or waited_for_a_core(self.cpu):  # the machine was busy
            return "unsure"
        verdict = _unpaired_verdict(_samples_s(self.gpu, counting), _samples_s(self.cpu, counting))
        if self.projected:
            # A projection leaves out copies and start-up, so it is too low. It can show that the
            # projected cell loses, but not that it wins.
            winner = self.gpu if verdict == "faster" else self.cpu
            return verdict if winner.status == "ok" else "unsure"
        if counting == "one-off script":
            # This time includes the import, which other imports at the same moment slow down.
            imported_alone = _imported_alone(self.gpu) and _imported_alone(self.cpu)
            return verdict if imported_alone else "unsure"
        return verdict

    def speed_up(self, counting: Counting) -> float | None:
        """Return the CPU's time over the GPU's, or None if either was not measured in this way."""
        gpu_samples, cpu_samples = _samples_s(self.gpu, counting), _samples_s(self.cpu, counting)
        if not gpu_samples or not cpu_samples:
            return None
        return median(cpu_samples) / median(gpu_samples)

    def calls_to_repay_upload(self) -> int | None:
        """Return the number of calls after which the GPU has saved the time of the upload.

        Return None if the GPU is not surely faster, or its upload was not measured.
        """
        saved_per_call_s = _call_s(self.cpu) - _call_s(self.gpu)
        if not self.gpu.phases or saved_per_call_s <= 0:
            return None
        if self.verdict("data already there") != "faster":
            return None
        return max(1, math.ceil(self.gpu.phases.upload_s / saved_per_call_s))


@dataclass(frozen=True)
class Crossover:
    """One curve: a GPU against the CPU over a series of sizes."""

    pairs: list[DevicePair]
    """The pair at each size, smallest first. They share a workload, its parameters and a dtype."""
    across_contenders: bool = False
    """Whether each side of a pair is the best cell of any contender. If not, all the pairs have
    the same contender, mode and GPU."""

    def name(self, name: Namer) -> str:
        """Name the curve by its cells, each of which is named by the function `name`."""
        gpus = listed((name(pair.gpu) for pair in self.pairs), most=3)
        if not self.across_contenders:
            return gpus
        cpus = listed((name(pair.cpu) for pair in self.pairs), most=3)
        return f"the best on a GPU ({gpus}) against the best on the CPU ({cpus})"

    def bracket(self, counting: Counting) -> Bracket:
        """Return the sizes between which the GPU starts to win."""
        return bracket([(shape_name(pair.gpu), pair.verdict(counting)) for pair in self.pairs])

    def where(self, counting: Counting) -> str:
        """Return the words that end the sentence "The GPU wins ..."."""
        ends = self.bracket(counting)
        notes = []
        if ends.wins_from and ends.loses_at:
            text = f"from a size between {ends.loses_at} and {ends.wins_from}"
            deciding_sizes = [ends.loses_at, ends.wins_from]
        elif ends.wins_from:
            text = f"from {ends.wins_from}"
            deciding_sizes = [ends.wins_from]
            is_smallest = ends.wins_from == shape_name(self.pairs[0].gpu)
            notes.append("the smallest measured" if is_smallest else "unsure below")
        elif ends.loses_at:
            wins = listed(ends.stray_wins)  # the wins at sizes below the last loss
            text = f"only at {wins}" if wins else "at no size measured"
            deciding_sizes = [ends.loses_at, *ends.stray_wins]
            if ends.unsure:
                notes.append(f"unsure at {listed(ends.unsure, most=3)}")
        else:
            return "at no size for certain (every one was unsure)"

        # The reader is told if a size that the text rests on has only a projected time.
        projected_sizes = [shape_name(pair.gpu) for pair in self.pairs if pair.projected]
        decided_by_projection = listed(size for size in projected_sizes if size in deciding_sizes)
        if decided_by_projection:
            notes.append(f"projected at {decided_by_projection}")
        return f"{text} ({'; '.join(notes)})" if notes else text


def crossovers(results: Results) -> list[Crossover]:
    """Return the curves of each GPU against the same contender on the CPU.

    Each device is taken at its best thread count.
    """
    pairs = _device_pairs(
        results.cells, group_key=same_but("device", "threads"), gpu_key=lambda cell: cell.device
    )
    by_curve = grouped(pairs, lambda pair: _curve_key(pair.gpu))
    return [Crossover(by_curve[key]) for key in sorted(by_curve, key=str)]


def curves(results: Results) -> list[Crossover]:
    """Return the curves of the best GPU cell against the best CPU cell, then each contender's.

    A curve of the best cells is left out if it is the same as one contender's curve.
    """
    contender_curves = crossovers(results)
    best_pairs = _device_pairs(
        results.cells,
        group_key=lambda cell: (cell.case, cell.dtype),
        gpu_key=lambda cell: "any GPU",  # a constant key, so all GPUs compete for one pair
    )
    best_curves = []
    for pairs in grouped(best_pairs, lambda pair: (series(pair.gpu), pair.gpu.dtype)).values():
        if not any(pairs == curve.pairs for curve in contender_curves):
            best_curves.append(Crossover(pairs, across_contenders=True))
    return best_curves + contender_curves


def _device_pairs(
    cells: Iterable[Cell],
    group_key: Callable[[Cell], Hashable],
    gpu_key: Callable[[Cell], Hashable],
) -> list[DevicePair]:
    """Pair the best GPU cells of each group with its best CPU cell, smallest size first.

    Cells with the same `group_key` form a group. It gives one pair for each `gpu_key` among its
    GPU cells. A measured cell counts as better than any that has only a projected time.
    """
    usable = [cell for cell in cells if cell.status == "ok" or _skipped_as_too_slow(cell)]
    pairs = []
    for group in grouped(usable, group_key).values():
        best_first = sorted(group, key=lambda cell: (_skipped_as_too_slow(cell), _call_s(cell)))
        cpu_cells = [cell for cell in best_first if not on_gpu(cell)]
        gpu_cells = [cell for cell in best_first if on_gpu(cell)]
        if not cpu_cells:
            continue
        for candidates in grouped(gpu_cells, gpu_key).values():
            gpu, cpu = candidates[0], cpu_cells[0]
            if gpu.status == "ok" or cpu.status == "ok":
                pairs.append(DevicePair(gpu, cpu))
    return sorted(pairs, key=lambda pair: arithmetic_size(pair.gpu))


def _skipped_as_too_slow(cell: Cell) -> bool:
    return cell.status == "skipped" and bool(cell.projected_s)


def _imported_alone(cell: Cell) -> bool:
    """Return whether no other framework was being imported while this cell's was."""
    return cell.phases is not None and cell.phases.import_alone


def _call_s(cell: Cell) -> float:
    """Return the measured or else the projected seconds of one call, or 0 if there is neither."""
    return cell.median_s or cell.projected_s or 0.0


def _samples_s(cell: Cell, counting: Counting) -> list[float]:
    """Return a cell's times under one way of counting, or [] if it was not measured so."""
    if counting == "data already there" or _skipped_as_too_slow(cell):
        return [_call_s(cell)]
    if not cell.phases:
        return []
    if counting == "with copies":
        return cell.phases.end_to_end_samples_s
    return [cell.phases.one_off_s]


def _curve_key(cell: Cell) -> Hashable:
    """Return a key that cells share if they differ only in size and thread count."""
    return series(cell), same_but("case", "threads")(cell)


def _unpaired_verdict(gpu_samples: Sequence[float], cpu_samples: Sequence[float]) -> Verdict:
    """Return the verdict on the GPU from samples that were not taken in shared rounds.

    The winner's slowest sample must beat the loser's fastest by a margin.
    """
    if not gpu_samples or not cpu_samples:
        return "unsure"
    enough_samples = min(len(gpu_samples), len(cpu_samples)) >= FEW_SAMPLES
    margin = FEW_SAMPLES_MARGIN if enough_samples else SINGLE_SAMPLE_MARGIN
    if max(gpu_samples) * margin < min(cpu_samples):
        return "faster"
    if max(cpu_samples) * margin < min(gpu_samples):
        return "slower"
    return "unsure"


@dataclass(frozen=True)
class Capacity:
    """The point at which one contender ran out of a GPU's memory, in one series of sizes."""

    too_big: Cell
    """The cell of the smallest size that ran out of memory."""
    largest_fitted: Cell | None
    """The cell of the largest size that was timed, or None if none was."""


def capacities(results: Results) -> list[Capacity]:
    """Return the capacity for each series of sizes that ran out of a GPU's memory."""
    gpu_cells = sorted(filter(on_gpu, results.cells), key=arithmetic_size)
    limits = []
    for cells in grouped(gpu_cells, _curve_key).values():
        out_of_memory = [cell for cell in cells if cell.status == "out_of_memory"]
        if out_of_memory:
            fitted = timed(cells)
            limits.append(Capacity(out_of_memory[0], fitted[-1] if fitted else None))
    return limits
